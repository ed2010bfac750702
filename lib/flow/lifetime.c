/* SPDX-License-Identifier: BSD-3-Clause */
/* How flows begin, renew and end. */
#include "flow/table.h"

#define FLUSH_AHEAD 8

static void
report(struct nuca_flow_table *table, const struct flow_node *node, enum nuca_flow_end end)
{
	struct nuca_flow flow;

	table->records++;
	table->evicted += end == NUCA_FLOW_LIMIT;
	if (table->conf.on_end == NULL)
		return;
	nuca_flow_describe(node, end, &flow);
	table->conf.on_end(&flow, table->conf.context);
}

/* For an entry that has left the queue. */
static void
release(struct nuca_flow_table *table, struct flow_entry entry, struct flow_node *node)
{
	nuca_flow_index_remove(&table->index, entry.hash, entry.place);
	if (node_is_ipv6(node))
		nuca_flow_halves_remove(&table->halves, node->ipv6);
	nuca_free(table->conf.arena, node);
}

static struct flow_entry
refreshed(const struct nuca_flow_table *table, struct flow_entry entry)
{
	entry.time_ns = index_node(&table->index, entry.place)->last_ns;
	return entry;
}

static enum nuca_flow_end
idle_or(const struct nuca_flow_table *table, const struct flow_node *node, uint64_t now_ns,
	enum nuca_flow_end otherwise)
{
	return has_passed(node->last_ns, now_ns, table->idle_ns) ? NUCA_FLOW_IDLE : otherwise;
}

static struct flow_entry
take_idlest(struct nuca_flow_table *table, uint64_t now_ns)
{
	struct flow_queue *queue = &table->queue;
	uint32_t left = table->conf.max_search - 1; /* wraps for "all" */
	uint32_t leaf = queue_next_leaf(queue);
	struct flow_entry idlest;

	/* After a long step back, flows from the future would otherwise keep the table full. */
	if (has_passed(now_ns, queue->entries[leaf].time_ns, table->idle_ns))
		return queue_take_leaf(queue, leaf);
	idlest = refreshed(table, queue_pop(queue));
	for (; left > 0 && queue->count > 0 && queue->entries[0].time_ns < idlest.time_ns; left--) {
		struct flow_entry other = refreshed(table, queue->entries[0]);

		queue_replace_top(queue, other.time_ns < idlest.time_ns ? idlest : other);
		if (other.time_ns < idlest.time_ns)
			idlest = other;
	}
	if (queue->count > 0)
		__builtin_prefetch(index_bucket(&table->index, queue->entries[0].place));
	return idlest;
}

static void
evict(struct nuca_flow_table *table, uint64_t now_ns)
{
	struct flow_entry entry = take_idlest(table, now_ns);
	struct flow_node *node = index_node(&table->index, entry.place);

	for (unsigned i = 0; i < FLOW_BURST; i++)
		if (table->guesses[i] == node)
			table->guesses[i] = NULL;
	report(table, node, idle_or(table, node, now_ns, NUCA_FLOW_LIMIT));
	release(table, entry, node);
}

/* Starts a record with no traffic. */
static void
restart(struct flow_node *node, bool starter, bool is_ipv6, uint64_t now_ns)
{
	node->first_ns = node->last_ns = now_ns;
	node->sides[0] = (struct flow_side){.tally = (starter ? TALLY_STARTED_BY_1 : 0) |
						     (is_ipv6 ? TALLY_IPV6 : 0)};
	node->sides[1] = (struct flow_side){0};
}

static void
add_traffic(struct flow_node *node, unsigned side, const struct flow_traffic *traffic)
{
	node->first_ns = NUCA_MIN(node->first_ns, traffic->first_ns);
	node->last_ns = NUCA_MAX(node->last_ns, traffic->last_ns);
	side_add(&node->sides[side], traffic->packets, traffic->bytes, traffic->tcp_flags);
}

static bool
has_room(struct nuca_flow_table *table)
{
	uint32_t limit = table->conf.max_flows;

	if (table->queue.count < table->capacity)
		return true;
	return table->capacity < limit &&
	       nuca_flow_grow(table, NUCA_MIN(2 * table->capacity, limit)) == 0;
}

static struct flow_node *
allocate(struct nuca_flow_table *table, const struct flow_probe *probe)
{
	struct flow_node *node = has_room(table) ? nuca_alloc(table->conf.arena) : NULL;

	if (node == NULL)
		return NULL;
	if (!probe->is_ipv6) {
		node->ipv4 = probe->ipv4;
	} else if ((node->ipv6 = nuca_flow_halves_add(&table->halves, &probe->ipv6)) == NULL) {
		nuca_free(table->conf.arena, node);
		return NULL;
	}
	node->rest = probe->rest;
	return node;
}

/* With no memory and no flow to end for it, the traffic is a record by itself. */
static void
pass_through(struct nuca_flow_table *table, const struct flow_probe *probe,
	     const struct flow_traffic *traffic)
{
	struct flow_node node = {.rest = probe->rest};
	struct ipv6_pair pair;

	if (probe->is_ipv6) {
		pair = probe->ipv6;
		node.ipv6 = &pair;
	} else {
		node.ipv4 = probe->ipv4;
	}
	restart(&node, probe->side, probe->is_ipv6, traffic->first_ns);
	add_traffic(&node, probe->side, traffic);
	report(table, &node, NUCA_FLOW_LIMIT);
}

static void
begin(struct nuca_flow_table *table, const struct flow_probe *probe,
      const struct flow_traffic *traffic)
{
	struct flow_entry entry = {.time_ns = traffic->last_ns, .hash = probe->hash};
	struct flow_node *node = allocate(table, probe);

	/* An IPv6 flow may need the lines of two others. */
	for (int tries = 0; node == NULL && tries < 2 && table->queue.count > 0; tries++) {
		evict(table, traffic->last_ns);
		node = allocate(table, probe);
	}
	if (node == NULL) {
		pass_through(table, probe, traffic);
		return;
	}
	restart(node, probe->side, probe->is_ipv6, traffic->first_ns);
	add_traffic(node, probe->side, traffic);
	entry.place = nuca_flow_index_add(&table->index, probe->hash, probe->tag, node);
	queue_push(&table->queue, entry);
}

void
nuca_flow_count(struct nuca_flow_table *table, const struct flow_probe *probe,
		const struct flow_traffic *traffic)
{
	struct flow_node *node = nuca_flow_index_find(&table->index, probe);
	uint64_t now_ns = traffic->first_ns;

	if (node == NULL) {
		begin(table, probe, traffic);
		return;
	}
	/* Timeouts are applied here too, so records do not depend on when expiry gets to them. */
	if (has_passed(node->last_ns, now_ns, table->idle_ns)) {
		report(table, node, NUCA_FLOW_IDLE);
		restart(node, probe->side, probe->is_ipv6, now_ns);
	} else if (has_passed(node->first_ns, now_ns, table->active_ns - 1)) {
		report(table, node, NUCA_FLOW_ACTIVE);
		restart(node, node->sides[0].tally & TALLY_STARTED_BY_1, probe->is_ipv6, now_ns);
	}
	add_traffic(node, probe->side, traffic);
}

bool
nuca_flow_expire(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps)
{
	struct flow_queue *queue = &table->queue;

	while (queue->count > 0 && has_passed(queue->entries[0].time_ns, now_ns, table->idle_ns)) {
		struct flow_entry top;
		struct flow_node *node;

		if (steps-- == 0)
			return true;
		top = refreshed(table, queue->entries[0]);
		if (!has_passed(top.time_ns, now_ns, table->idle_ns)) {
			queue_replace_top(queue, top);
			continue;
		}
		queue_pop(queue);
		__builtin_prefetch(index_bucket(&table->index, queue->entries[0].place));
		node = index_node(&table->index, top.place);
		report(table, node, NUCA_FLOW_IDLE);
		release(table, top, node);
	}
	return false;
}

/* In the heap's own order, which is that of the flows' starts until one has been taken out. */
void
nuca_flow_end_all(struct nuca_flow_table *table, uint64_t now_ns, bool reported)
{
	const struct flow_entry *entries = table->queue.entries;
	const struct flow_index *index = &table->index;

	for (uint32_t i = 0; i < table->queue.count; i++) {
		struct flow_node *node = index_node(index, entries[i].place);

		if (i + 2 * FLUSH_AHEAD < table->queue.count) {
			__builtin_prefetch(index_bucket(index, entries[i + 2 * FLUSH_AHEAD].place));
			__builtin_prefetch(index_node(index, entries[i + FLUSH_AHEAD].place));
		}
		if (reported)
			report(table, node, idle_or(table, node, now_ns, NUCA_FLOW_FLUSH));
		release(table, entries[i], node);
	}
	table->queue.count = 0;
}
