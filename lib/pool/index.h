/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbers a pool's objects in address order, and gives each a tag that says where it belongs. Both
 * follow from the address alone, so that freeing an object never touches its memory.
 *
 * Memory is cut into granules the size of one object, and an object has the number of the granule
 * that it starts in. Where there are gaps between objects, some numbers belong to none.
 */
#ifndef NUCA_INDEX_H
#define NUCA_INDEX_H

#include <nucaslice/settings.h>

#include "util/util.h"

#define NUCA_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define NUCA_WORD_BITS 64
#define NUCA_TAG_BITS 8

/* An object's tag is one of the first three of these, or NUCA_TAG_HOME plus its home's slice. */
enum nuca_tag {
	NUCA_TAG_HOMELESS,
	NUCA_TAG_PARKED,   /* it lies outside the tenant's colours */
	NUCA_TAG_SAMPLED,  /* it is one of the few that sampled tracking follows */
	NUCA_TAG_UNPARKED, /* no object's tag: its mask has every object that is not parked */
	NUCA_TAG_HOME,
	NUCA_MAX_TAGS = NUCA_TAG_HOME + NUCA_MAX_SLICES,
	NUCA_TAG_STRAY = 1 << NUCA_TAG_BITS, /* or higher: the address is not that of an object */
};

/* A stretch of memory with objects in it. Most pools have one. */
struct nuca_region {
	uintptr_t start;
	size_t granules;
	size_t first_number;
};

struct nuca_index {
	uint64_t inverse; /* 2^64 over the bytes of a granule, rounded up */
	struct nuca_region first_region;
	uint64_t *entries; /* by number: an object's address, shifted left, and its tag; or 0 */
	uintptr_t *starts; /* by word: its first object, if it has 64 with no gap; or 0 */
	uint64_t *masks;   /* a bitmap for each of the first `mask_count` tags */
	struct nuca_region *regions;
	unsigned region_count, mask_count;
	uint32_t words; /* in a bitmap that has a bit for each number */
	size_t spacing; /* the bytes of a granule */
	size_t bytes;	/* of the tables */
};

/* Sizes the index of objects that are at least `spacing` bytes apart, given in address order. */
struct nuca_index nuca_index_plan(void *const *objects, uint32_t count, size_t spacing,
				  unsigned mask_count);
/* Puts the tables in `index->bytes` of zeroed memory. All objects are homeless. */
void nuca_index_fill(struct nuca_index *index, void *const *objects, uint32_t count, void *memory);
/* Other threads may use the index meanwhile. */
void nuca_index_set_tag(const struct nuca_index *index, const void *object, unsigned tag);

/* The last region that starts at or below `object`, or else the first. */
const struct nuca_region *nuca_index_region(const struct nuca_index *index, const void *object);

/* A multiplication is far quicker than a division. An address below the region gives a huge one. */
static inline size_t
nuca_granule_of(uint64_t inverse, const struct nuca_region *region, const void *object)
{
	return (size_t)((unsigned __int128)((uintptr_t)object - region->start) * inverse >> 64);
}

/*
 * The number of the granule at any address, or SIZE_MAX. A loop passes its own copy of the index,
 * in which the call keeps the latest region first, so that it seldom has to search.
 */
static inline size_t
nuca_index_number(struct nuca_index *copy, const struct nuca_index *index, const void *object)
{
	size_t granule = nuca_granule_of(copy->inverse, &copy->first_region, object);

	if (__builtin_expect(granule >= copy->first_region.granules, 0)) {
		copy->first_region = *nuca_index_region(index, object);
		granule = nuca_granule_of(copy->inverse, &copy->first_region, object);
		if (granule >= copy->first_region.granules)
			return SIZE_MAX;
	}
	return copy->first_region.first_number + granule;
}

/* The tag of `object`, given its number. Any other address leaves high bits, so it is a stray. */
static inline uint64_t
nuca_index_tag_at(const struct nuca_index *index, size_t number, const void *object)
{
	return NUCA_READ_ONCE(index->entries[number]) ^ (uintptr_t)object << NUCA_TAG_BITS;
}

static inline uint64_t
nuca_index_tag(const struct nuca_index *index, const void *object)
{
	struct nuca_index copy = *index;
	size_t number = nuca_index_number(&copy, index, object);

	return number != SIZE_MAX ? nuca_index_tag_at(index, number, object) : NUCA_TAG_STRAY;
}

static inline void *
nuca_entry_object(const uint64_t *entry)
{
	return (void *)(uintptr_t)(NUCA_READ_ONCE(*entry) >> NUCA_TAG_BITS);
}

static inline uint64_t *
nuca_index_mask(const struct nuca_index *index, unsigned tag)
{
	return &index->masks[(size_t)tag * index->words];
}

#endif
