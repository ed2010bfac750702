/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/index.h"

#include <sys/mman.h>

#define HUGE_PAGE (2 * NUCA_MIB)
#define SMALLEST_PAGE (4 * NUCA_KIB)

/* Above half a huge page, a whole one costs little more and saves every TLB miss. */
static size_t
mapped_bytes(const struct flow_index *index)
{
	size_t bytes = index->bucket_count * sizeof(struct flow_bucket);

	return nuca_align_up(bytes, bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : SMALLEST_PAGE);
}

int
nuca_flow_index_init(struct flow_index *index, uint32_t flows)
{
	size_t bytes, slack;
	char *mapping, *start;

	index->bucket_count = flows / BUCKET_LOAD + 1;
	bytes = mapped_bytes(index);
	slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
	mapping = mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		       0);
	if (mapping == MAP_FAILED)
		return nuca_fail(ENOMEM, "no memory for an index of %u flows", flows);
	start = mapping;
	if (slack > 0) {
		start = (char *)nuca_align_up((uintptr_t)mapping, HUGE_PAGE);
		if (start > mapping)
			munmap(mapping, (size_t)(start - mapping));
		munmap(start + bytes, slack - (size_t)(start - mapping));
		madvise(start, bytes, MADV_HUGEPAGE);
	}
	index->buckets = (struct flow_bucket *)start;
	/* Faults them in now, once each, and on this thread's node. */
	memset(start, 0, index->bucket_count * sizeof(struct flow_bucket));
	return 0;
}

void
nuca_flow_index_free(struct flow_index *index)
{
	if (index->buckets != NULL)
		munmap(index->buckets, mapped_bytes(index));
}

static uint32_t
next_bucket(const struct flow_index *index, uint32_t number)
{
	return number + 1 < index->bucket_count ? number + 1 : 0;
}

uint32_t
nuca_flow_index_add(struct flow_index *index, uint32_t hash, uint16_t tag, struct flow_node *node)
{
	for (uint32_t number = index_home(index, hash);; number = next_bucket(index, number)) {
		struct flow_bucket *bucket = &index->buckets[number];
		unsigned vacant = bucket_match(bucket, 0);

		if (vacant != 0) {
			bucket->tags[first_slot(vacant)] = tag;
			bucket_set_node(bucket, first_slot(vacant), node);
			return number * 8 + first_slot(vacant);
		}
		/* A count that reaches its top stays there, which costs only time. */
		bucket->passed += bucket->passed < UINT16_MAX;
	}
}

void
nuca_flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t place)
{
	uint32_t number = index_home(index, hash);

	for (; number != place / 8; number = next_bucket(index, number))
		index->buckets[number].passed -= index->buckets[number].passed < UINT16_MAX;
	index->buckets[number].tags[place % 8] = 0;
	bucket_set_node(&index->buckets[number], place % 8, NULL);
}

struct flow_node *
nuca_flow_index_find(const struct flow_index *index, const struct flow_probe *probe)
{
	uint32_t home = index_home(index, probe->hash), number = home;

	do {
		const struct flow_bucket *bucket = &index->buckets[number];

		for (unsigned left = bucket_match(bucket, probe->tag); left != 0; left &= left - 1)
			if (node_matches(bucket_node(bucket, first_slot(left)), probe))
				return bucket_node(bucket, first_slot(left));
		if (bucket->passed == 0)
			break;
		number = next_bucket(index, number);
	} while (number != home);
	return NULL;
}
