/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/index.h"

/* A gap of fewer granules costs less to number than another region costs to search. */
#define MAX_GAP 4096
/* Beyond this, `inverse` is too coarse to show a remainder. */
#define MAX_SPACING (1UL << 29)
#define LAST_BIT (NUCA_WORD_BITS - 1)

/* Counts the regions and the numbers, and fills the tables too if the index has them. */
static size_t
find_regions(struct nuca_index *index, void *const *objects, uint32_t count)
{
	struct nuca_region last = {0};

	index->region_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		size_t granule = nuca_granule_of(index->inverse, &last, objects[i]), number;
		uintptr_t object = (uintptr_t)objects[i];

		if (i == 0 || granule > last.granules + MAX_GAP) {
			last.start = object;
			last.first_number += last.granules;
			granule = 0;
			index->region_count++;
		}
		last.granules = granule + 1;
		if (index->entries == NULL)
			continue;
		index->regions[index->region_count - 1] = last;
		number = last.first_number + granule;
		index->entries[number] = object << NUCA_TAG_BITS;
		if (number % NUCA_WORD_BITS == 0 && count - i > LAST_BIT &&
		    index->spacing < MAX_SPACING &&
		    (uintptr_t)objects[i + LAST_BIT] == object + LAST_BIT * index->spacing)
			index->starts[number / NUCA_WORD_BITS] = object;
	}
	return last.first_number + last.granules;
}

struct nuca_index
nuca_index_plan(void *const *objects, uint32_t count, size_t spacing, unsigned mask_count)
{
	struct nuca_index index = {
		.inverse = UINT64_MAX / spacing + 1, .spacing = spacing, .mask_count = mask_count};
	size_t numbers = nuca_align_up(find_regions(&index, objects, count), NUCA_WORD_BITS);

	index.words = (uint32_t)(numbers / NUCA_WORD_BITS);
	index.bytes = (numbers + (mask_count + 1UL) * index.words) * sizeof(uint64_t) +
		      index.region_count * sizeof(struct nuca_region);
	return index;
}

void
nuca_index_fill(struct nuca_index *index, void *const *objects, uint32_t count, void *memory)
{
	index->entries = memory;
	index->starts = &index->entries[(size_t)index->words * NUCA_WORD_BITS];
	index->masks = &index->starts[index->words];
	index->regions = (struct nuca_region *)nuca_index_mask(index, index->mask_count);
	find_regions(index, objects, count);
	index->first_region = index->regions[0];
}

static void
set_mask_bit(const struct nuca_index *index, unsigned tag, size_t number, bool value)
{
	uint64_t bit = (uint64_t)1 << number % NUCA_WORD_BITS, *word;

	if (tag >= index->mask_count)
		return;
	word = &nuca_index_mask(index, tag)[number / NUCA_WORD_BITS];
	NUCA_WRITE_ONCE(*word, value ? *word | bit : *word & ~bit);
}

void
nuca_index_set_tag(const struct nuca_index *index, const void *object, unsigned tag)
{
	struct nuca_index copy = *index;
	size_t number = nuca_index_number(&copy, index, object);

	set_mask_bit(index, (uint8_t)index->entries[number], number, false);
	set_mask_bit(index, tag, number, true);
	set_mask_bit(index, NUCA_TAG_UNPARKED, number, tag != NUCA_TAG_PARKED);
	NUCA_WRITE_ONCE(index->entries[number], (uintptr_t)object << NUCA_TAG_BITS | tag);
}

const struct nuca_region *
nuca_index_region(const struct nuca_index *index, const void *object)
{
	unsigned low = 0, high = index->region_count;

	while (high - low > 1) {
		unsigned middle = (low + high) / 2;

		if (index->regions[middle].start <= (uintptr_t)object)
			low = middle;
		else
			high = middle;
	}
	return &index->regions[low];
}
