/* SPDX-License-Identifier: BSD-3-Clause */
/* Sizes the index, the expiry queue, and the arrays that have an element for each position. */
#include <stdlib.h>

#include "flow/table.h"

#define GROW_AHEAD 16

/* The index with its arrays, each of which is NULL if the table does not need it. */
struct indexed {
	struct flow_index index;
	uint32_t *places, *second_keys;
};

static void
free_indexed(struct indexed *indexed)
{
	const struct flow_index *index = &indexed->index;

	nuca_flow_index_put_block(index, indexed->places, index_array_bytes(index));
	nuca_flow_index_put_block(index, indexed->second_keys, index_array_bytes(index));
	nuca_flow_index_put_block(index, index->buckets, (size_t)index->bucket_count * NUCA_LINE);
}

void
nuca_flow_free_index(struct nuca_flow_table *table)
{
	free_indexed(&(struct indexed){table->index, table->queue.places, table->second_keys});
}

static int
alloc_indexed(const struct nuca_flow_table *table, uint32_t flows, struct indexed *indexed)
{
	const struct nuca_flow_conf *conf = &table->conf;
	bool needs_places = table->queue.places != NULL ||
			    (conf->state_bytes > 0 && !conf->direction_times) ||
			    conf->timeout_count > 1 || conf->second_keys || conf->tcp_end;
	struct flow_index *index = &indexed->index;

	*indexed = (struct indexed){.index.memory = table->index.memory};
	index->bucket_count = (conf->second_keys ? 2 * flows : flows) / BUCKET_LOAD + 1;
	index->buckets = nuca_flow_index_get_block(index, (size_t)index->bucket_count * NUCA_LINE);
	if (needs_places)
		indexed->places = nuca_flow_index_get_block(index, index_array_bytes(index));
	if (conf->second_keys)
		indexed->second_keys = nuca_flow_index_get_block(index, index_array_bytes(index));
	if (index->buckets != NULL && needs_places == (indexed->places != NULL) &&
	    conf->second_keys == (indexed->second_keys != NULL))
		return 0;
	free_indexed(indexed);
	return nuca_fail(ENOMEM, "no memory for an index of %u flows", flows);
}

static uint32_t
copy_second_key(const struct nuca_flow_table *table, uint32_t position, struct flow_index *larger)
{
	struct flow_node *node = index_node(&table->index, position);
	struct flow_lookup lookup;

	lookup_init_node(&lookup, &table->hasher, node);
	return nuca_flow_index_add(larger, lookup.hash, lookup.tag, node);
}

/* Takes each flow's hash from the expiry queue, which saves a cache miss on its node. */
static void
reindex(struct nuca_flow_table *table, struct indexed *larger)
{
	struct flow_entry *entries = table->queue.entries;
	struct flow_index *index = &larger->index;

	for (uint32_t i = 0; i < table->queue.count; i++) {
		struct flow_entry *entry = &entries[i];
		const struct flow_bucket *old = index_bucket(&table->index, entry->position);
		uint32_t second_key = second_key_of(table, entry->position);

		if (i + GROW_AHEAD < table->queue.count) {
			__builtin_prefetch(index_bucket(&table->index, entry[GROW_AHEAD].position));
			__builtin_prefetch(
				&index->buckets[index_first_bucket(index, entry[GROW_AHEAD].hash)]);
		}
		entry->position =
			nuca_flow_index_add(index, entry->hash, old->tags[entry->position % 8],
					    bucket_node(old, entry->position % 8));
		if (larger->places != NULL)
			larger->places[entry->position] = i;
		if (larger->second_keys != NULL && second_key != NO_POSITION)
			larger->second_keys[entry->position] =
				copy_second_key(table, second_key, index) + 1;
	}
}

int
nuca_flow_grow(struct nuca_flow_table *table, uint32_t flows)
{
	struct flow_entry *entries = reallocarray(table->queue.entries, flows, sizeof(*entries));
	struct indexed larger;

	if (entries == NULL)
		return nuca_fail(ENOMEM, "no memory for a queue of %u flows", flows);
	table->queue.entries = entries;
	if (alloc_indexed(table, flows, &larger) < 0)
		return -ENOMEM;
	reindex(table, &larger);
	nuca_flow_free_index(table);
	table->index = larger.index;
	table->queue.places = larger.places;
	table->second_keys = larger.second_keys;
	table->capacity = flows;
	table->sweep.position = 0;
	return 0;
}

uint32_t
nuca_flow_queue_place(struct nuca_flow_table *table, uint32_t position)
{
	struct flow_queue *queue = &table->queue;
	uint32_t place = 0;

	if (queue->places != NULL)
		return queue->places[position];
	/* The array is made on first use. If that fails, the next call searches the queue again. */
	queue->places = nuca_flow_index_get_block(&table->index, index_array_bytes(&table->index));
	for (uint32_t i = 0; i < queue->count; i++) {
		queue_put(*queue, i, queue->entries[i]);
		if (queue->entries[i].position == position)
			place = i;
	}
	return place;
}
