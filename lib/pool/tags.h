/* SPDX-License-Identifier: BSD-3-Clause */
/* One byte for each object, found from its address alone, that says which stack it belongs in. */
#ifndef NUCA_TAGS_H
#define NUCA_TAGS_H

#include "profile/hash.h"

/* Other tags are slices. */
#define NUCA_TAG_NONE NUCA_SLICE_UNKNOWN /* it has no home: any stack will do */
#define NUCA_TAG_PARKED 254		 /* it lies outside the tenant's colours */
#define NUCA_MAX_REGIONS 64

/* A stretch of memory with objects in it. Most pools have one. */
struct nuca_region {
	uintptr_t start;
	size_t length;
	uint8_t *tags;
};

struct nuca_tags {
	unsigned shift; /* no two objects start in the same 1 << shift bytes */
	unsigned region_count;
	struct nuca_region regions[NUCA_MAX_REGIONS];
	size_t table_bytes;
	uint8_t table[];
};

/* Call nuca_tags_cover() for every object in order of address, on a zeroed header with a shift. */
void nuca_tags_cover(struct nuca_tags *header, uintptr_t object);
/* Makes the tags, all NUCA_TAG_NONE, in sizeof(*header) + header->table_bytes bytes. */
struct nuca_tags *nuca_tags_init(void *memory, const struct nuca_tags *header);

/* Where an object's tag is; NULL if no region covers it. */
uint8_t *nuca_tag_slot(const struct nuca_tags *tags, const void *object);

void nuca_tags_read(const struct nuca_tags *tags, void *const *objects, unsigned count,
		    uint8_t *out);

/* A mask of those among 64 tags that equal `tag`. */
typedef uint64_t nuca_tag_matcher(const uint8_t *tags, uint8_t tag);
nuca_tag_matcher nuca_match_portable;
/* The fastest that this CPU can run. */
extern nuca_tag_matcher *nuca_match_tags;

#endif
