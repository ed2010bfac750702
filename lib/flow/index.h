/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From hashes to nodes. A bucket is one line: seven tags, compared at once, and seven packed
 * addresses. An entry that finds its bucket full goes to the next, and the buckets that it passed
 * count it, as in Folly's F14. So entries never move, and removal leaves no tombstones.
 */
#ifndef NUCA_FLOW_INDEX_H
#define NUCA_FLOW_INDEX_H

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "flow/node.h"

#define BUCKET_SLOTS 7
/* At this many flows a bucket, one in fifty lies outside its own. */
#define BUCKET_LOAD 4
#define PACKED_BYTES 6
/* The match bit of an eighth slot, which is always free. */
#define NO_MATCH (1U << 2 * BUCKET_SLOTS)

struct flow_bucket {
	uint16_t tags[BUCKET_SLOTS]; /* 0: free */
	uint16_t passed;
	uint8_t nodes[NUCA_LINE - 16]; /* line numbers, little-endian */
} __attribute__((aligned(NUCA_LINE)));

/* An entry's place is eight times its bucket's number, plus its slot. */
struct flow_index {
	struct flow_bucket *buckets;
	uint32_t bucket_count;
};

int nuca_flow_index_init(struct flow_index *index, uint32_t flows);
void nuca_flow_index_free(struct flow_index *index);
/* There must be room. Returns the place. */
uint32_t nuca_flow_index_add(struct flow_index *index, uint32_t hash, uint16_t tag,
			     struct flow_node *node);
void nuca_flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t place);
struct flow_node *nuca_flow_index_find(const struct flow_index *index,
				       const struct flow_probe *probe);

static inline uint32_t
index_home(const struct flow_index *index, uint32_t hash)
{
	return (uint32_t)((uint64_t)hash * index->bucket_count >> 32);
}

/* Both set bit 2i where slot i has the tag. */
static inline unsigned
bucket_match_portable(const struct flow_bucket *bucket, uint16_t tag)
{
	const uint64_t lanes = 0x0001000100010001, low_bits = 0x7fff * lanes;
	unsigned matches = 0;

	for (unsigned half = 0; half < 2; half++) {
		uint64_t word;

		memcpy(&word, (const uint8_t *)bucket + 8 * half, sizeof(word));
		word = le64toh(word) ^ htole16(tag) * lanes;
		/* 1 in each lane that is zero; the product gathers those into the top byte. */
		word = ~(((word & low_bits) + low_bits) | word) >> 15 & lanes;
		matches |= (unsigned)(word * 0x0100040010004000 >> 56 & 0x55) << 8 * half;
	}
	return matches & 0x1555;
}

static inline unsigned
bucket_match(const struct flow_bucket *bucket, uint16_t tag)
{
#ifdef __SSE2__ /* which every x86-64 has */
	__m128i tags = _mm_load_si128((const __m128i *)bucket);

	return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi16(tags, _mm_set1_epi16((short)tag))) &
	       0x1555;
#else
	return bucket_match_portable(bucket, tag);
#endif
}

static inline unsigned
first_slot(unsigned matches)
{
	return (unsigned)__builtin_ctz(matches) / 2;
}

/* NULL for a free slot. */
static inline struct flow_node *
bucket_node(const struct flow_bucket *bucket, unsigned slot)
{
	uint64_t packed;

	/* One load, which starts two bytes early so that the last slot's stays in the line. */
	memcpy(&packed,
	       (const uint8_t *)bucket + offsetof(struct flow_bucket, passed) + slot * PACKED_BYTES,
	       sizeof(packed));
	return (struct flow_node *)(uintptr_t)((le64toh(packed) >> 16) * NUCA_LINE);
}

static inline void
bucket_set_node(struct flow_bucket *bucket, unsigned slot, const struct flow_node *node)
{
	uint64_t packed = htole64((uintptr_t)node / NUCA_LINE);

	memcpy(&bucket->nodes[slot * PACKED_BYTES], &packed, PACKED_BYTES);
}

static inline struct flow_bucket *
index_bucket(const struct flow_index *index, uint32_t place)
{
	return &index->buckets[place / 8];
}

static inline struct flow_node *
index_node(const struct flow_index *index, uint32_t place)
{
	return bucket_node(index_bucket(index, place), place % 8);
}

#endif
