/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path of a packet: applies the timeouts to its flow, or starts one, and counts it. */
#include "flow/table.h"

/* One eviction may free too little, since an IPv6 flow takes more memory than an IPv4 one. */
#define MAX_EVICTIONS 2
#define BOTH_FINS (HISTORY_FIN(0) | HISTORY_FIN(1))

static void
add_traffic(struct flow_node *node, bool side, const struct flow_traffic *traffic, bool timed)
{
	if (timed)
		node_note_times(node, side, traffic->first_ns, traffic->last_ns);
	node->first_ns = NUCA_MIN(node->first_ns, traffic->first_ns);
	node->last_ns = NUCA_MAX(node->last_ns, traffic->last_ns);
	side_add(&node->sides[side], traffic->packets, traffic->bytes, traffic->tcp_flags);
}

/* Starts a flow with its first traffic, in a node that has the key already. */
static void
restart(struct flow_node *node, const struct flow_lookup *lookup,
	const struct flow_traffic *traffic, bool timed)
{
	node->first_ns = node->last_ns = traffic->first_ns;
	node->sides[0] = (struct flow_side){0, (lookup->side ? FLAG_SIDE_1_INITIATED : 0) |
						       (lookup->is_ipv6 ? FLAG_IPV6 : 0) |
						       (traffic->held_back ? FLAG_UNANNOUNCED : 0)};
	node->sides[1] =
		(struct flow_side){0, (uint64_t)traffic->tunnel_type << HISTORY_TUNNEL_SHIFT};
	add_traffic(node, lookup->side, traffic, timed);
}

/*
 * For a table with `tcp_end`. A closed flow moves to a short timeout class after the caller's own,
 * so that the last ACK and any repeated FIN or RST still find it.
 */
static void
follow_tcp(struct nuca_flow_table *table, struct flow_node *node, bool side, uint8_t tcp_flags)
{
	if (tcp_flags & TCP_FIN)
		node->sides[1].packets_and_flags |= HISTORY_FIN(side);
	if (!(tcp_flags & TCP_RST) && (node_history(node) & BOTH_FINS) != BOTH_FINS)
		return;
	node->sides[1].packets_and_flags |= HISTORY_CLOSED;
	nuca_flow_set_class(table, node, table->conf.timeout_count);
}

/*
 * A side's own FIN is enough, since a capture may see only one direction. A RST alone is not enough
 * for a SYN-ACK, which a server repeats if it has missed that RST.
 */
static bool
is_reopened(const struct flow_node *node, bool side, const struct flow_traffic *traffic)
{
	uint64_t history = node_history(node);

	if ((traffic->tcp_flags & (TCP_SYN | TCP_FIN | TCP_RST)) != TCP_SYN ||
	    traffic->first_ns < node->last_ns)
		return false;
	return history & HISTORY_FIN(side) ||
	       (history & HISTORY_CLOSED && !(traffic->tcp_flags & TCP_ACK));
}

/* The last things to do for counted traffic: note the end of its connection, and refer to it. */
static void
conclude(struct nuca_flow_table *table, struct flow_node *found, bool side,
	 const struct flow_traffic *traffic, bool started, struct nuca_flow_ref *ref)
{
	struct flow_node *node = node_flow(found);

	if (table->conf.tcp_end && traffic->tcp_flags & (TCP_FIN | TCP_RST))
		follow_tcp(table, node, side, traffic->tcp_flags);
	if (ref == NULL)
		return;
	*ref = ref_to(table, found, side);
	ref->is_new = started || node->flags & FLAG_UNANNOUNCED;
	node->flags &= ~(uint64_t)FLAG_UNANNOUNCED;
}

/* Traffic that cannot get a node is reported as a record of its own, so that none is lost. */
static void
report_untracked(struct nuca_flow_table *table, const struct flow_lookup *lookup,
		 const struct flow_traffic *traffic)
{
	struct flow_node node = {.rest = lookup->rest};
	struct tunnel_key key;

	if (lookup->is_ipv6) {
		key = (struct tunnel_key){lookup->ipv6, lookup->tunnel};
		node.ipv6 = &key.addresses;
	} else {
		node.ipv4 = lookup->ipv4;
	}
	restart(&node, lookup, traffic, false);
	table->untracked += traffic->packets;
	nuca_flow_report(table, &node, NULL,
			 table->conf.refuse_when_full ? NUCA_FLOW_REFUSED : NUCA_FLOW_LIMIT);
}

static bool
is_full(const struct nuca_flow_table *table)
{
	return table->queue.count == table->conf.max_flows;
}

/* The table must not be full. */
static struct flow_node *
allocate(struct nuca_flow_table *table, const struct flow_lookup *lookup, uint64_t now_ns)
{
	uint32_t flows = table->queue.count;
	struct flow_node *node = NULL;

	if (!backoff_allows(&table->flow_backoff, flows, now_ns))
		return NULL;
	if (flows < table->capacity ||
	    nuca_flow_grow(table, NUCA_MIN(2 * table->capacity, table->conf.max_flows)) == 0)
		node = nuca_flow_alloc(table, lookup, false);
	if (node == NULL)
		backoff_note_failure(&table->flow_backoff, flows, now_ns);
	return node;
}

static struct flow_node *
allocate_or_evict(struct nuca_flow_table *table, const struct flow_lookup *lookup, uint64_t now_ns)
{
	if (is_full(table) && !nuca_flow_evict(table, now_ns, false))
		return NULL;
	for (int evictions = 0;; evictions++) {
		struct flow_node *node = allocate(table, lookup, now_ns);

		if (node != NULL || evictions == MAX_EVICTIONS ||
		    !nuca_flow_evict(table, now_ns, true))
			return node;
	}
}

static void
begin(struct nuca_flow_table *table, const struct flow_lookup *lookup,
      const struct flow_traffic *traffic, struct nuca_flow_ref *ref)
{
	struct flow_node *node = allocate_or_evict(table, lookup, traffic->last_ns);
	struct flow_entry entry = {.hash = lookup->hash};

	if (node == NULL) {
		report_untracked(table, lookup, traffic);
		set_miss(ref, is_full(table) && table->conf.refuse_when_full ? NUCA_MISS_FULL
									     : NUCA_MISS_NO_MEMORY);
		return;
	}
	restart(node, lookup, traffic, table->conf.direction_times);
	entry.time_ns = queue_time(table, node);
	entry.position = nuca_flow_index_add(&table->index, lookup->hash, lookup->tag, node);
	queue_push(&table->queue, entry);
	conclude(table, node, lookup->side, traffic, true, ref);
}

void
nuca_flow_end_record(struct nuca_flow_table *table, struct flow_node *node)
{
	if (node_has_packets(node))
		nuca_flow_report(table, node, state_of(table, node), NUCA_FLOW_ACTIVE);
	node->sides[0] = (struct flow_side){.packets_and_flags = node->flags & FLOW_FLAGS};
	node->sides[1] =
		(struct flow_side){.packets_and_flags = node_history(node) | HISTORY_LATER_RECORD};
}

static void
turn_round(const struct nuca_flow_table *table, struct flow_node *node)
{
	node->flags ^= FLAG_SIDE_1_INITIATED;
	if (table->conf.direction_times) {
		struct nuca_flow_times *times = state_of(table, node), forward = times[0];

		times[0] = times[1];
		times[1] = forward;
	}
}

/* Counts traffic that matched `found`, whose flow is not idle. */
static void
carry_on(struct nuca_flow_table *table, struct flow_node *found, const struct flow_lookup *lookup,
	 const struct flow_traffic *traffic, struct nuca_flow_ref *ref)
{
	struct flow_node *node = node_flow(found);
	bool side = node_flow_side(found, lookup);

	if (is_old(table, node, traffic->first_ns)) {
		nuca_flow_end_record(table, node);
		node->first_ns = node->last_ns = traffic->first_ns;
	} else if (table->conf.earliest_is_src && traffic->first_ns < node->first_ns &&
		   !(node_history(node) & HISTORY_LATER_RECORD) && side != node_initiator(node)) {
		turn_round(table, node);
	}
	add_traffic(node, side, traffic, table->conf.direction_times);
	conclude(table, found, side, traffic, false, ref);
}

/* Ends a flow and starts the next with the same key, without touching index or queue. */
static void
begin_in_place(struct nuca_flow_table *table, struct flow_node *node,
	       const struct flow_lookup *lookup, const struct flow_traffic *traffic,
	       enum nuca_flow_end end, struct nuca_flow_ref *ref)
{
	void *state = state_of(table, node);

	nuca_flow_report(table, node, state, end);
	if (table->conf.state_bytes > 0)
		memset(state, 0, table->conf.state_bytes);
	restart(node, lookup, traffic, table->conf.direction_times);
	conclude(table, node, lookup->side, traffic, true, ref);
}

/* Why the flow that `found` leads to cannot take this traffic; NUCA_FLOW_OPEN if it can. */
static enum nuca_flow_end
end_before(const struct nuca_flow_table *table, struct flow_node *found,
	   const struct flow_lookup *lookup, const struct flow_traffic *traffic)
{
	if (is_idle(table, node_flow(found), traffic->first_ns))
		return NUCA_FLOW_IDLE;
	if (table->conf.tcp_end &&
	    is_reopened(node_flow(found), node_flow_side(found, lookup), traffic))
		return NUCA_FLOW_CLOSED;
	return NUCA_FLOW_OPEN;
}

/* Timeouts apply here too, so that records do not depend on how far expiry has got. */
void
nuca_flow_count(struct nuca_flow_table *table, const struct flow_lookup *lookup,
		const struct flow_traffic *traffic, struct nuca_flow_ref *ref)
{
	uint32_t position = nuca_flow_index_find(&table->index, lookup);
	struct flow_node *found =
		position != NO_POSITION ? index_node(&table->index, position) : NULL;
	enum nuca_flow_end end = NUCA_FLOW_OPEN;

	if (found != NULL && (end = end_before(table, found, lookup, traffic)) == NUCA_FLOW_OPEN) {
		carry_on(table, found, lookup, traffic, ref);
	} else if (is_lookup(table, ref)) {
		/* A miss changes nothing, so an idle flow is left for expiry to end. */
		table->unmatched++;
		set_miss(ref, NUCA_MISS_UNKNOWN);
	} else if (found != NULL && table->second_key_count == 0 &&
		   !nuca_flow_is_referenced(table, found)) {
		begin_in_place(table, found, lookup, traffic, end, ref);
	} else if (found == NULL || nuca_flow_end(table, node_flow(found), end)) {
		begin(table, lookup, traffic, ref);
	} else {
		report_untracked(table, lookup, traffic);
		set_miss(ref, NUCA_MISS_NO_MEMORY);
	}
}
