/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, queries and destroys a flow table. */
#include "flow/table.h"

#include <stdlib.h>
#include <sys/random.h>

#include "flow/trace.h"

#define DEFAULT_IDLE (60 * FLOW_SECOND)
#define DEFAULT_ACTIVE (300 * FLOW_SECOND)
#define FIRST_CAPACITY 1024

static uint64_t
secret_seed(void)
{
	uint64_t seed;

	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) == sizeof(seed))
		return seed;
	return nuca_now_ns() ^ (uintptr_t)&seed; /* early in boot, or under a strict sandbox */
}

/*
 * Timeouts stay below 2^63. When time steps back, the fast path's unsigned difference is then
 * always above the timeout, and the packet takes the slow path.
 */
static uint64_t
timeout_of(uint64_t given_ns, uint64_t default_ns)
{
	return given_ns == 0 ? default_ns : NUCA_MIN(given_ns, (uint64_t)INT64_MAX);
}

static int
check_conf(const struct nuca_flow_conf *conf)
{
	uint32_t limit = conf->second_keys ? NUCA_FLOW_MAX_LIMIT / 2 : NUCA_FLOW_MAX_LIMIT;

	if (conf->max_flows > limit)
		return nuca_fail(EINVAL, "a flow table%s holds at most %u flows",
				 conf->second_keys ? " with second keys" : "", limit);
	if ((unsigned)conf->recolor > NUCA_RECOLOR_REDISTRIBUTE)
		return nuca_fail(EINVAL, "%d is no way to recolour", (int)conf->recolor);
	if (conf->state_bytes > NUCA_FLOW_MAX_STATE)
		return nuca_fail(EINVAL, "state_bytes is %u, but a flow holds at most %u",
				 conf->state_bytes, NUCA_FLOW_MAX_STATE);
	if (conf->direction_times && conf->state_bytes > 0)
		return nuca_fail(EINVAL, "direction_times takes the place of state_bytes");
	if (conf->timeout_count > NUCA_FLOW_MAX_TIMEOUTS)
		return nuca_fail(EINVAL, "timeout_count is %u, but a table has at most %u classes",
				 conf->timeout_count, NUCA_FLOW_MAX_TIMEOUTS);
	if (conf->tcp_end && conf->timeout_count == NUCA_FLOW_MAX_TIMEOUTS)
		return nuca_fail(EINVAL, "tcp_end needs one of the table's %u timeout classes",
				 NUCA_FLOW_MAX_TIMEOUTS);
	if ((conf->timeout_count > 0) != (conf->timeouts_ns != NULL))
		return nuca_fail(EINVAL, "timeouts_ns and timeout_count must be given together");
	return 0;
}

static void
set_timeouts(struct nuca_flow_table *table)
{
	struct nuca_flow_conf *conf = &table->conf;
	uint64_t default_ns = timeout_of(conf->idle_ns, DEFAULT_IDLE);

	conf->timeout_count = NUCA_MAX(conf->timeout_count, 1);
	table->idle_ns = UINT64_MAX;
	for (unsigned i = 0; i < conf->timeout_count; i++) {
		uint64_t idle_ns = timeout_of(conf->timeouts_ns != NULL ? conf->timeouts_ns[i] : 0,
					      default_ns);

		table->timeouts_ns[i] = idle_ns;
		table->idle_ns = NUCA_MIN(table->idle_ns, idle_ns);
		table->longest_idle_ns = NUCA_MAX(table->longest_idle_ns, idle_ns);
	}
	if (conf->tcp_end) {
		table->timeouts_ns[conf->timeout_count] =
			NUCA_MIN(NUCA_FLOW_LINGER_NS, table->timeouts_ns[0]);
		table->idle_ns = NUCA_MIN(table->idle_ns, NUCA_FLOW_LINGER_NS);
	}
	conf->timeouts_ns = table->timeouts_ns;
	table->active_ns = timeout_of(conf->active_ns, DEFAULT_ACTIVE);
}

static int
create_arena(struct nuca_flow_table *table, const struct nuca_arena_conf *given)
{
	struct nuca_arena_conf conf = given != NULL ? *given : (struct nuca_arena_conf){0};
	size_t flow_bytes = table->conf.state_bytes <= NUCA_FLOW_ARENA_STATE
				    ? nuca_flow_bytes(table)
				    : 2 * NUCA_LINE;

	if (table->conf.second_keys)
		flow_bytes += NUCA_LINE;
	if (conf.expected_bytes == 0)
		conf.expected_bytes = table->conf.expected_flows * flow_bytes;
	table->conf.arena = nuca_arena_create(&conf);
	if (table->conf.arena == NULL)
		return -errno;
	table->owns_arena = true;
	table->index.memory = conf.memory;
	return 0;
}

static int
set_up(struct nuca_flow_table *table, const struct nuca_arena_conf *arena_conf)
{
	struct nuca_flow_conf *conf = &table->conf;
	uint64_t random = conf->seed != 0 ? conf->seed : secret_seed();
	struct nuca_arena_info arena;
	int status = check_conf(conf);

	if (status < 0)
		return status;
	if (conf->arena != NULL && arena_conf != NULL)
		return nuca_fail(EINVAL, "a table cannot both use a given arena and make its own");
	if (conf->direction_times)
		conf->state_bytes = 2 * sizeof(struct nuca_flow_times);
	if (conf->max_flows == 0)
		conf->max_flows = NUCA_FLOW_DEFAULT_LIMIT;
	conf->expected_flows = NUCA_MIN(conf->expected_flows, conf->max_flows);
	set_timeouts(table);
	for (size_t i = 0; i < NUCA_COUNT(table->hasher.secrets); i++)
		table->hasher.secrets[i] = nuca_random(&random);
	table->hasher.vlan_mask = conf->ignore_vlan ? 0 : BOTH_VLAN_IDS;
	table->hasher.by_tunnel = conf->by_tunnel;
	table->slow_bits = slow_bits_of(
		&(struct nuca_packet){.tcp_flags = conf->tcp_end ? TCP_SYN | TCP_FIN | TCP_RST : 0,
				      .fragment = UINT8_MAX});

	if (conf->arena == NULL && (status = create_arena(table, arena_conf)) < 0)
		return status;
	nuca_arena_describe(conf->arena, &arena);
	table->sweep.colors = arena.colors;
	nuca_address_slab_init(&table->addresses, conf->arena, &random);
	table->addresses.by_tunnel = conf->by_tunnel;
	return nuca_flow_grow(
		table, NUCA_MIN(NUCA_MAX(conf->expected_flows, FIRST_CAPACITY), conf->max_flows));
}

struct nuca_flow_table *
nuca_flow_table_create_in(const struct nuca_flow_conf *conf, const struct nuca_arena_conf *arena)
{
	size_t bytes = nuca_align_up(sizeof(struct nuca_flow_table), NUCA_LINE);
	struct nuca_flow_table *table = aligned_alloc(NUCA_LINE, bytes);
	int status;

	if (table == NULL)
		return nuca_fail_null(ENOMEM, "no memory for a flow table");
	memset(table, 0, sizeof(*table));
	if (conf != NULL)
		table->conf = *conf;
	status = set_up(table, arena);
	if (status == 0)
		return table;
	nuca_flow_table_destroy(table);
	errno = -status;
	return NULL;
}

struct nuca_flow_table *
nuca_flow_table_create(const struct nuca_flow_conf *conf)
{
	return nuca_flow_table_create_in(conf, NULL);
}

void
nuca_flow_table_destroy(struct nuca_flow_table *table)
{
	if (table == NULL)
		return;
	table->conf.on_end = NULL;
	table->conf.on_end_state = NULL;
	/* Destroying the arena frees all flows at once, unless their state came from malloc. */
	if (!table->owns_arena || table->conf.state_bytes > NUCA_FLOW_ARENA_STATE)
		nuca_flow_end_all(table, 0);
	if (table->owns_arena)
		nuca_arena_destroy(table->conf.arena);
	nuca_flow_free_index(table);
	free(table->queue.entries);
	free(table->deferred.unreported);
	free(table->fragments);
	free(table);
}

bool
nuca_flow_maintain(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps)
{
	bool left;

	end_references(table);
	left = table->fragments != NULL && nuca_flow_expire_fragments(table, now_ns, steps);
	left |= nuca_flow_expire(table, now_ns, steps);
	left |= nuca_flow_recolor(table, now_ns, steps);
	return left;
}

void
nuca_flow_flush(struct nuca_flow_table *table, uint64_t now_ns)
{
	end_references(table);
	nuca_flow_flush_fragments(table);
	nuca_flow_end_all(table, now_ns);
	table->flow_backoff = table->key_backoff = (struct backoff){0};
}

struct nuca_flow_lines
nuca_flow_trace(const struct nuca_flow_table *table, const struct nuca_flow_key *key)
{
	struct nuca_flow_lines lines = {0};
	const struct flow_node *node;
	struct flow_lookup lookup;
	uint32_t position;

	lookup_init_in_tunnel(&lookup, &table->hasher, key, 0);
	lines.bucket = &table->index.buckets[index_first_bucket(&table->index, lookup.hash)];
	position = nuca_flow_index_find(&table->index, &lookup);
	if (position == NO_POSITION)
		return lines;
	lines.node = node = index_node(&table->index, position);
	if (node_is_ipv6(node))
		lines.addresses = line_of(node->ipv6);
	return lines;
}

int
nuca_flow_find(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
	       struct nuca_flow *flow)
{
	struct nuca_flow_ref ref;

	if (nuca_flow_get(table, key, &ref) < 0)
		return -ENOENT;
	nuca_flow_describe(ref.flow, table->conf.by_tunnel, NUCA_FLOW_OPEN, flow);
	return 0;
}

void
nuca_flow_table_stats(const struct nuca_flow_table *table, struct nuca_flow_stats *stats)
{
	uint64_t flows = table->queue.count;
	uint64_t lines =
		table->addresses.lines + table->second_key_count + table->index.bucket_count;
	unsigned arrays = (table->queue.places != NULL) + (table->second_keys != NULL);

	*stats = (struct nuca_flow_stats){
		.open_flows = flows,
		.records = table->records,
		.evicted = table->evicted,
		.moved = table->moved,
		.memory_bytes = flows * (nuca_flow_bytes(table) + sizeof(struct flow_entry)) +
				lines * NUCA_LINE + arrays * index_array_bytes(&table->index) +
				nuca_flow_fragment_bytes(table),
		.untracked = table->untracked,
		.unmatched = table->unmatched,
		.tunnel_fragments = table->tunnel_fragments,
	};
}
