/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hash index, which finds a flow's node. A bucket is one cache line: seven 16-bit tags, which
 * are compared at once, and seven packed node addresses. An entry whose bucket is full goes to the
 * next one, and each bucket that it skips counts an overflow, as in Folly's F14. A search stops at
 * a bucket with no overflows. So entries never move, and removal leaves no tombstones.
 */
#ifndef NUCA_FLOW_INDEX_H
#define NUCA_FLOW_INDEX_H

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "flow/node.h"

#define BUCKET_SLOTS 7
/* The mean flows in a bucket of a full index. One flow in fifty then overflows its bucket. */
#define BUCKET_LOAD 4
#define PACKED_BYTES 6
/* The match bit of an eighth slot, whose node is always NULL. It saves testing for no match. */
#define NO_MATCH (1U << 2 * BUCKET_SLOTS)

struct flow_bucket {
	uint16_t tags[BUCKET_SLOTS]; /* 0 in a free slot */
	uint16_t overflows;
	uint8_t nodes[NUCA_LINE - 16]; /* addresses divided by 64, little-endian */
} __attribute__((aligned(NUCA_LINE)));

/* An entry's position is eight times its bucket's number, plus its slot. */
struct flow_index {
	struct flow_bucket *buckets;
	uint32_t bucket_count;
	struct nuca_arena_memory memory; /* where its arrays come from, if it has a `get` */
};

#define NO_POSITION UINT32_MAX

/* Zeroed memory from `memory`, for the buckets or an array by position; or NULL. */
void *nuca_flow_index_get_block(const struct flow_index *index, size_t bytes);
void nuca_flow_index_put_block(const struct flow_index *index, void *block, size_t bytes);
/* The index must have a free slot. Returns the entry's position. */
uint32_t nuca_flow_index_add(struct flow_index *index, uint32_t hash, uint16_t tag,
			     struct flow_node *node);
void nuca_flow_index_remove(struct flow_index *index, uint32_t hash, uint32_t position);
/* The position of the key's node, or NO_POSITION. */
uint32_t nuca_flow_index_find(const struct flow_index *index, const struct flow_lookup *lookup);

static inline size_t
index_array_bytes(const struct flow_index *index)
{
	return (size_t)index->bucket_count * 8 * sizeof(uint32_t);
}

static inline uint32_t
index_next_bucket(const struct flow_index *index, uint32_t number)
{
	return number + 1 < index->bucket_count ? number + 1 : 0;
}

static inline uint32_t
index_first_bucket(const struct flow_index *index, uint32_t hash)
{
	return (uint32_t)((uint64_t)hash * index->bucket_count >> 32);
}

/* This and bucket_match() return a mask with bit 2i set if slot i has the tag. */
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

/* May also set bit 2i + 1 with bit 2i, and bits from NO_MATCH up. */
static inline unsigned
bucket_match_unmasked(const struct flow_bucket *bucket, uint16_t tag)
{
#ifdef __SSE2__ /* which every x86-64 has */
	__m128i tags = _mm_load_si128((const __m128i *)bucket);

	return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi16(tags, _mm_set1_epi16((short)tag)));
#else
	return bucket_match_portable(bucket, tag);
#endif
}

static inline unsigned
bucket_match(const struct flow_bucket *bucket, uint16_t tag)
{
	return bucket_match_unmasked(bucket, tag) & 0x1555;
}

static inline unsigned
first_slot(unsigned matches)
{
	return (unsigned)__builtin_ctz(matches) / 2;
}

static inline struct flow_node *
unpack_node(const struct flow_bucket *bucket, size_t offset)
{
	uint64_t packed;

	/* One 8-byte load. It starts two bytes early, so that it never runs past the bucket. */
	memcpy(&packed, (const uint8_t *)bucket + offsetof(struct flow_bucket, overflows) + offset,
	       sizeof(packed));
	return (struct flow_node *)(uintptr_t)((le64toh(packed) >> 16) * NUCA_LINE);
}

/* NULL for a free slot. */
static inline struct flow_node *
bucket_node(const struct flow_bucket *bucket, unsigned slot)
{
	return unpack_node(bucket, (size_t)slot * PACKED_BYTES);
}

/* The node of the first slot that has the tag, or NULL. NO_MATCH makes that branch-free. */
static inline struct flow_node *
bucket_first_match(const struct flow_bucket *bucket, uint16_t tag)
{
	unsigned bit = (unsigned)__builtin_ctz(bucket_match_unmasked(bucket, tag) | NO_MATCH);

	return unpack_node(bucket, (size_t)bit * (PACKED_BYTES / 2));
}

static inline void
bucket_set_node(struct flow_bucket *bucket, unsigned slot, const struct flow_node *node)
{
	uint64_t packed = htole64((uintptr_t)node / NUCA_LINE);

	memcpy(&bucket->nodes[slot * PACKED_BYTES], &packed, PACKED_BYTES);
}

static inline struct flow_bucket *
index_bucket(const struct flow_index *index, uint32_t position)
{
	return &index->buckets[position / 8];
}

static inline struct flow_node *
index_node(const struct flow_index *index, uint32_t position)
{
	return bucket_node(index_bucket(index, position), position % 8);
}

#endif
