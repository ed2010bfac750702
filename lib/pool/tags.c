/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/tags.h"

#include <endian.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

/* A shorter gap costs less to cover with unused tags than another region costs to search. */
#define REGION_GAP (32 * NUCA_MIB)

void
nuca_tags_cover(struct nuca_tags *header, uintptr_t object)
{
	struct nuca_region *last = &header->regions[NUCA_MAX(header->region_count, 1) - 1];
	size_t length;

	if (header->region_count == 0 || object - last->start > last->length + REGION_GAP) {
		if (header->region_count == NUCA_MAX_REGIONS)
			return;
		last = &header->regions[header->region_count++];
		last->start = object;
	}
	length = nuca_align_up(object - last->start + 1, (size_t)1 << header->shift);
	header->table_bytes += (length - last->length) >> header->shift;
	last->length = length;
}

struct nuca_tags *
nuca_tags_init(void *memory, const struct nuca_tags *header)
{
	struct nuca_tags *tags = memory;
	uint8_t *next = tags->table;

	memcpy(tags, header, sizeof(*header));
	memset(tags->table, NUCA_TAG_NONE, tags->table_bytes);
	for (unsigned i = 0; i < tags->region_count; i++) {
		tags->regions[i].tags = next;
		next += tags->regions[i].length >> tags->shift;
	}
	return tags;
}

uint8_t *
nuca_tag_slot(const struct nuca_tags *tags, const void *object)
{
	for (unsigned i = 0; i < tags->region_count; i++) {
		size_t offset = (uintptr_t)object - tags->regions[i].start;

		if (offset < tags->regions[i].length)
			return &tags->regions[i].tags[offset >> tags->shift];
	}
	return NULL;
}

void
nuca_tags_read(const struct nuca_tags *tags, void *const *objects, unsigned count, uint8_t *out)
{
	const struct nuca_region first = tags->regions[0];
	const unsigned shift = tags->shift;

#pragma GCC unroll 4
	for (unsigned i = 0; i < count; i++) {
		size_t offset = (uintptr_t)objects[i] - first.start;
		const uint8_t *slot;

		if (__builtin_expect(offset < first.length, 1)) {
			out[i] = first.tags[offset >> shift];
			continue;
		}
		slot = nuca_tag_slot(tags, objects[i]);
		out[i] = slot != NULL ? *slot : NUCA_TAG_NONE;
	}
}

uint64_t
nuca_match_portable(const uint8_t *tags, uint8_t tag)
{
	const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
	uint64_t mask = 0;

	for (unsigned word = 0; word < 8; word++) {
		uint64_t bytes, equal;

		memcpy(&bytes, tags + 8 * word, sizeof(bytes));
		bytes = le64toh(bytes) ^ (tag * ones);
		/* The top bit of every byte that is zero, then those eight bits side by side. */
		equal = ~(((bytes & low_bits) + low_bits) | bytes | low_bits);
		mask |= ((equal >> 7) * 0x0102040810204080 >> 56) << (8 * word);
	}
	return mask;
}

nuca_tag_matcher *nuca_match_tags = nuca_match_portable;

#ifdef __x86_64__
__attribute__((target("avx2"))) static uint64_t
match_avx2(const uint8_t *tags, uint8_t tag)
{
	__m256i wanted = _mm256_set1_epi8((char)tag);
	__m256i low = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)tags), wanted);
	__m256i high = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(tags + 32)), wanted);

	return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

__attribute__((constructor)) static void
choose_matcher(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx2"))
		nuca_match_tags = match_avx2;
}
#endif
