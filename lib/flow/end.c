/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ends flows by timeout, eviction, removal or flush, and reports their records. A flow that the
 * caller has a reference to leaves the index at once, but is freed only in the next call.
 */
#include <stdlib.h>

#include "flow/table.h"

#define FLUSH_AHEAD 8

void
nuca_flow_report(struct nuca_flow_table *table, const struct flow_node *node, void *state,
		 enum nuca_flow_end end)
{
	const struct nuca_flow_conf *conf = &table->conf;
	bool has_packets = node_has_packets(node);
	struct nuca_flow flow;

	if (node_history(node) & HISTORY_CLOSED && end != NUCA_FLOW_ACTIVE &&
	    end != NUCA_FLOW_REMOVED)
		end = NUCA_FLOW_CLOSED;
	table->records += has_packets;
	table->evicted += has_packets && end == NUCA_FLOW_LIMIT;
	if (conf->on_end == NULL && conf->on_end_state == NULL)
		return;
	nuca_flow_describe(node, conf->by_tunnel, end, &flow);
	if (conf->on_end != NULL && has_packets)
		conf->on_end(&flow, conf->context);
	if (conf->on_end_state != NULL)
		conf->on_end_state(&flow, state, conf->context);
}

static inline void
report_and_free(struct nuca_flow_table *table, struct flow_node *node, enum nuca_flow_end end)
{
	nuca_flow_report(table, node, state_of(table, node), end);
	nuca_flow_free(table, node);
}

/* Takes a flow's keys out of the index, after its entry has been taken out of the queue. */
static inline void
unindex(struct nuca_flow_table *table, struct flow_entry entry)
{
	if (second_key_of(table, entry.position) != NO_POSITION)
		nuca_flow_drop_second_key(table, entry.position);
	nuca_flow_index_remove(&table->index, entry.hash, entry.position);
}

static struct flow_entry
take_entry_of(struct nuca_flow_table *table, const struct flow_node *node)
{
	return queue_take(&table->queue,
			  nuca_flow_queue_place(table, nuca_flow_position(table, node)));
}

bool
nuca_flow_is_referenced(const struct nuca_flow_table *table, const struct flow_node *node)
{
	const struct flow_call *call = &table->call;

	if (call->given > MAX_SEARCHED_REFS)
		return node->last_ns >= call->earliest_ns;
	for (unsigned i = 0; i < call->given; i++)
		if (call->refs[i].flow == node)
			return true;
	return false;
}

static bool
defer(struct flow_deferred *deferred, struct flow_node *node, enum nuca_flow_end end)
{
	if (deferred->count == deferred->room) {
		uint32_t room = NUCA_MAX(2 * deferred->room, FLOW_BURST);
		struct ended_flow *larger =
			reallocarray(deferred->unreported, room, sizeof(*larger));

		if (larger == NULL)
			return false;
		deferred->unreported = larger;
		deferred->room = room;
	}
	node->flags |= FLAG_ENDED;
	deferred->unreported[deferred->count++] = (struct ended_flow){node, end};
	return true;
}

void
nuca_flow_free_deferred(struct nuca_flow_table *table)
{
	struct flow_deferred *deferred = &table->deferred;

	for (uint32_t i = 0; i < deferred->count; i++)
		report_and_free(table, deferred->unreported[i].node, deferred->unreported[i].end);
	deferred->count = 0;
	while (deferred->removed != NULL) {
		struct flow_node *node = deferred->removed;

		deferred->removed = node->link;
		nuca_flow_free(table, node);
	}
}

/* Ends a flow whose entry has been taken out of the queue. If it cannot, it puts the entry back. */
static inline bool
end_in_burst(struct nuca_flow_table *table, struct flow_entry entry, enum nuca_flow_end end,
	     bool may_defer)
{
	struct flow_node *node = index_node(&table->index, entry.position);
	bool referenced = nuca_flow_is_referenced(table, node);

	if (referenced && !(may_defer && defer(&table->deferred, node, end))) {
		queue_push(&table->queue, entry);
		return false;
	}
	forget_candidate(table, node);
	unindex(table, entry);
	if (!referenced)
		report_and_free(table, node, end);
	return true;
}

bool
nuca_flow_end(struct nuca_flow_table *table, struct flow_node *node, enum nuca_flow_end end)
{
	return end_in_burst(table, take_entry_of(table, node), end, true);
}

int
nuca_flow_remove(struct nuca_flow_table *table, const struct nuca_flow_key *key)
{
	struct nuca_flow_ref ref;
	struct flow_node *node;

	if (nuca_flow_get(table, key, &ref) < 0)
		return -ENOENT;
	node = ref.flow;
	unindex(table, take_entry_of(table, node));
	nuca_flow_report(table, node, ref.state, NUCA_FLOW_REMOVED);
	node->flags |= FLAG_ENDED;
	node->link = table->deferred.removed;
	table->deferred.removed = node;
	return 0;
}

static struct flow_entry
brought_up_to_date(const struct nuca_flow_table *table, struct flow_entry entry)
{
	entry.time_ns = queue_time(table, index_node(&table->index, entry.position));
	return entry;
}

static struct flow_entry
take_idlest(struct nuca_flow_table *table, uint64_t now_ns)
{
	struct flow_queue *queue = &table->queue;
	uint32_t left = table->conf.max_search - 1; /* 0 wraps round to no limit */
	uint32_t leaf = queue_next_leaf(queue);
	struct flow_entry idlest;

	/*
	 * After the clock steps far back, the flows stamped before the step look the newest, and
	 * would keep the table full. They lie in the heap's leaves, so check one leaf each time.
	 */
	if (has_passed(now_ns, queue->entries[leaf].time_ns, table->longest_idle_ns))
		return queue_take(queue, leaf);
	idlest = brought_up_to_date(table, queue_take(queue, 0));
	for (; left > 0 && queue->count > 0 && queue->entries[0].time_ns < idlest.time_ns; left--) {
		struct flow_entry other = brought_up_to_date(table, queue->entries[0]);

		queue_sift_down(*queue, 0, other.time_ns < idlest.time_ns ? idlest : other);
		if (other.time_ns < idlest.time_ns)
			idlest = other;
	}
	if (queue->count > 0)
		__builtin_prefetch(index_bucket(&table->index, queue->entries[0].position));
	return idlest;
}

static bool
may_have_idle_flows(const struct nuca_flow_table *table, uint64_t now_ns)
{
	return table->queue.count > 0 &&
	       has_passed(table->queue.entries[0].time_ns, now_ns, table->idle_ns);
}

/* A table that refuses new flows still ends one that has timed out. */
bool
nuca_flow_evict(struct nuca_flow_table *table, uint64_t now_ns, bool for_memory)
{
	bool refuses = table->conf.refuse_when_full, idle;
	struct flow_entry entry;

	if (table->queue.count == 0 || (refuses && !may_have_idle_flows(table, now_ns)))
		return false;
	entry = take_idlest(table, now_ns);
	idle = is_idle(table, index_node(&table->index, entry.position), now_ns);
	if (refuses && !idle) {
		queue_push(&table->queue, entry);
		return false;
	}
	return end_in_burst(table, entry, idle ? NUCA_FLOW_IDLE : NUCA_FLOW_LIMIT, !for_memory);
}

bool
nuca_flow_expire(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps)
{
	struct flow_queue *queue = &table->queue;

	while (may_have_idle_flows(table, now_ns)) {
		struct flow_entry top;
		struct flow_node *node;

		if (steps-- == 0)
			return true;
		top = brought_up_to_date(table, queue->entries[0]);
		if (!has_passed(top.time_ns, now_ns, table->idle_ns)) {
			queue_sift_down(*queue, 0, top);
			continue;
		}
		queue_take(queue, 0);
		__builtin_prefetch(index_bucket(&table->index, queue->entries[0].position));
		node = index_node(&table->index, top.position);
		unindex(table, top);
		report_and_free(table, node, NUCA_FLOW_IDLE);
	}
	return false;
}

/* Takes the heap's array in order, so that flows are mostly reported as they started. */
void
nuca_flow_end_all(struct nuca_flow_table *table, uint64_t now_ns)
{
	const struct flow_entry *entries = table->queue.entries;
	const struct flow_index *index = &table->index;

	end_references(table);
	for (uint32_t i = 0; i < table->queue.count; i++) {
		struct flow_node *node = index_node(index, entries[i].position);

		if (i + 2 * FLUSH_AHEAD < table->queue.count) {
			__builtin_prefetch(
				index_bucket(index, entries[i + 2 * FLUSH_AHEAD].position));
			__builtin_prefetch(index_node(index, entries[i + FLUSH_AHEAD].position));
		}
		unindex(table, entries[i]);
		report_and_free(table, node,
				is_idle(table, node, now_ns) ? NUCA_FLOW_IDLE : NUCA_FLOW_FLUSH);
	}
	table->queue.count = 0;
}
