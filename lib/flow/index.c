/* SPDX-License-Identifier: BSD-3-Clause */
/* The hash index's memory, and adding, removing and finding its entries. */
#include "flow/index.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * NUCA_MIB)
#define SMALLEST_PAGE (4 * NUCA_KIB)

/* From half a hugepage up, whole hugepages cost little more, and save the TLB misses. */
static size_t
block_bytes(const struct flow_index *index, size_t bytes)
{
	bool huge = index->memory.get != NULL || bytes >= HUGE_PAGE / 2;

	return nuca_align_up(bytes, huge ? HUGE_PAGE : SMALLEST_PAGE);
}

static void *
alloc_pages(size_t bytes)
{
	void *start = aligned_alloc(bytes >= HUGE_PAGE ? HUGE_PAGE : SMALLEST_PAGE, bytes);

	if (start != NULL && bytes >= HUGE_PAGE)
		madvise(start, bytes, MADV_HUGEPAGE);
	return start;
}

void *
nuca_flow_index_get_block(const struct flow_index *index, size_t bytes)
{
	const struct nuca_arena_memory *memory = &index->memory;
	void *block = memory->get != NULL ? memory->get(block_bytes(index, bytes), memory->context)
					  : alloc_pages(block_bytes(index, bytes));

	/* Also faults the pages in now, on this thread's NUMA node, and not in the packet path. */
	return block != NULL ? memset(block, 0, bytes) : NULL;
}

void
nuca_flow_index_put_block(const struct flow_index *index, void *block, size_t bytes)
{
	const struct nuca_arena_memory *memory = &index->memory;

	if (memory->get == NULL)
		free(block);
	else if (block != NULL && memory->put != NULL)
		memory->put(block, block_bytes(index, bytes), memory->context);
}

uint32_t
nuca_flow_index_add(struct flow_index *index, uint32_t hash, uint16_t tag, struct flow_node *node)
{
	for (uint32_t number = index_first_bucket(index, hash);;
	     number = index_next_bucket(index, number)) {
		struct flow_bucket *bucket = &index->buckets[number];
		unsigned vacant = bucket_match(bucket, 0);

		if (vacant != 0) {
			bucket->tags[first_slot(vacant)] = tag;
			bucket_set_node(bucket, first_slot(vacant), node);
			return number * 8 + first_slot(vacant);
		}
		/* The count saturates and then stays, which only makes some searches longer. */
		bucket->overflows += bucket->overflows < UINT16_MAX;
	}
}

void
nuca_flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t position)
{
	uint32_t number = index_first_bucket(index, hash);

	for (; number != position / 8; number = index_next_bucket(index, number))
		index->buckets[number].overflows -= index->buckets[number].overflows < UINT16_MAX;
	index->buckets[number].tags[position % 8] = 0;
	bucket_set_node(&index->buckets[number], position % 8, NULL);
}

uint32_t
nuca_flow_index_find(const struct flow_index *index, const struct flow_lookup *lookup)
{
	uint32_t first = index_first_bucket(index, lookup->hash), number = first;

	do {
		const struct flow_bucket *bucket = &index->buckets[number];

		for (unsigned left = bucket_match(bucket, lookup->tag); left != 0; left &= left - 1)
			if (node_matches(bucket_node(bucket, first_slot(left)), lookup))
				return number * 8 + first_slot(left);
		if (bucket->overflows == 0)
			break;
		number = index_next_bucket(index, number);
	} while (number != first);
	return NO_POSITION;
}
