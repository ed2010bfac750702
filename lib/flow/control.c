/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls on one flow: finding it by key, and setting its timeout class and its second key. A
 * second key is a node of its own in the index, which counts nothing and points to its flow.
 */
#include "flow/table.h"

int
nuca_flow_get(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
	      struct nuca_flow_ref *ref)
{
	struct flow_lookup lookup;
	struct flow_node *found;
	uint32_t position;

	lookup_init_in_tunnel(&lookup, &table->hasher, key, 0);
	position = nuca_flow_index_find(&table->index, &lookup);
	if (position == NO_POSITION) {
		*ref = (struct nuca_flow_ref){.miss = NUCA_MISS_UNKNOWN};
		return -ENOENT;
	}
	found = index_node(&table->index, position);
	*ref = ref_to(table, found, node_flow_side(found, &lookup));
	return 0;
}

uint32_t
nuca_flow_position(const struct nuca_flow_table *table, const struct flow_node *node)
{
	struct flow_lookup lookup;

	lookup_init_node(&lookup, &table->hasher, node);
	return nuca_flow_index_find(&table->index, &lookup);
}

static bool
is_open(const struct flow_node *node)
{
	return node != NULL && !(node->flags & FLAG_ENDED);
}

void
nuca_flow_set_class(struct nuca_flow_table *table, struct flow_node *node, unsigned timeout_class)
{
	bool shorter =
		table->timeouts_ns[timeout_class] < table->timeouts_ns[node_timeout_class(node)];
	struct flow_entry entry;
	uint32_t place;

	node->flags &= ~(uint64_t)TIMEOUT_CLASS_MASK;
	node->flags |= timeout_class << TIMEOUT_CLASS_SHIFT;
	/* Expiry corrects a queue entry whose time is too early, but would miss one too late. */
	if (!shorter)
		return;
	place = nuca_flow_queue_place(table, nuca_flow_position(table, node));
	entry = table->queue.entries[place];
	entry.time_ns = NUCA_MIN(entry.time_ns, queue_time(table, node));
	queue_sift_up(table->queue, place, entry);
}

int
nuca_flow_set_timeout(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
		      unsigned timeout_class)
{
	if (timeout_class >= table->conf.timeout_count)
		return nuca_fail(EINVAL, "the table has no timeout class %u", timeout_class);
	if (!is_open(ref->flow))
		return -ENOENT;
	nuca_flow_set_class(table, ref->flow, timeout_class);
	return 0;
}

void
nuca_flow_drop_second_key(struct nuca_flow_table *table, uint32_t position)
{
	uint32_t key_position = second_key_of(table, position);
	struct flow_node *key = index_node(&table->index, key_position);
	struct flow_lookup lookup;

	lookup_init_node(&lookup, &table->hasher, key);
	nuca_flow_index_remove(&table->index, lookup.hash, key_position);
	forget_candidate(table, key);
	nuca_flow_free(table, key);
	table->second_keys[position] = 0;
	table->second_key_count--;
}

static struct flow_node *
alloc_second_key(struct nuca_flow_table *table, const struct flow_lookup *lookup, uint64_t now_ns)
{
	struct flow_node *key;

	if (!backoff_allows(&table->key_backoff, table->second_key_count, now_ns))
		return NULL;
	key = nuca_flow_alloc(table, lookup, true);
	if (key == NULL)
		backoff_note_failure(&table->key_backoff, table->second_key_count, now_ns);
	return key;
}

int
nuca_flow_set_second_key(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
			 const struct nuca_flow_key *reply)
{
	struct flow_node *node = ref->flow, *key;
	struct flow_lookup lookup;
	uint32_t position;

	if (table->second_keys == NULL)
		return nuca_fail(ENOTSUP, "the table was created without second_keys");
	if (!is_open(node))
		return -ENOENT;
	lookup_init_in_tunnel(&lookup, &table->hasher, reply, 0);
	if (nuca_flow_index_find(&table->index, &lookup) != NO_POSITION)
		return -EEXIST;
	key = alloc_second_key(table, &lookup, node->last_ns);
	if (key == NULL)
		return -ENOMEM;
	key->link = node;
	key->swaps_sides = lookup.side == node_initiator(node);
	/* No time is within a timeout of both of these, so the fast path never counts here. */
	key->last_ns = 0;
	key->first_ns = UINT64_C(1) << 63;

	position = nuca_flow_position(table, node);
	if (second_key_of(table, position) != NO_POSITION)
		nuca_flow_drop_second_key(table, position);
	table->second_keys[position] =
		nuca_flow_index_add(&table->index, lookup.hash, lookup.tag, key) + 1;
	table->second_key_count++;
	return 0;
}
