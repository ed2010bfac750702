/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/set.h"

static uint32_t
summary_length(uint32_t length)
{
	return length / NUCA_WORD_BITS + 1;
}

static uint64_t
bit_of(size_t position)
{
	return (uint64_t)1 << position % NUCA_WORD_BITS;
}

/* The library is built for any x86, but every CPU that runs DPDK has this instruction. */
static inline unsigned
count_bits(uint64_t bits)
{
#ifdef __x86_64__
	__asm__("popcnt %0, %0" : "+r"(bits) : : "cc");
	return (unsigned)bits;
#else
	return (unsigned)__builtin_popcountll(bits);
#endif
}

size_t
nuca_set_bytes(uint32_t length)
{
	return ((size_t)length + summary_length(length)) * sizeof(uint64_t);
}

void
nuca_set_init(struct nuca_set *set, uint32_t length, void *memory)
{
	*set = (struct nuca_set){.lowest = length, .length = length, .words = memory};
	set->summary = set->words + length;
}

/* The first word from `word` on that has a bit set, or the set's length. */
static inline uint32_t
next_word(const struct nuca_set *set, uint32_t word)
{
	uint32_t group = word / NUCA_WORD_BITS;
	uint64_t bits = set->summary[group] & -bit_of(word);

	while (bits == 0) {
		if (++group == summary_length(set->length))
			return set->length;
		bits = set->summary[group];
	}
	return group * NUCA_WORD_BITS + (uint32_t)__builtin_ctzll(bits);
}

/* Returns how many of the bits are new. */
static inline unsigned
add_bits(struct nuca_set *set, uint32_t word, uint64_t bits)
{
	uint64_t before = set->words[word];

	set->lowest = NUCA_MIN(set->lowest, word);
	set->summary[word / NUCA_WORD_BITS] |= bit_of(word);
	__atomic_store_n(&set->words[word], before | bits, __ATOMIC_RELEASE);
	return count_bits(bits & ~before);
}

static inline void
leave_bits(struct nuca_set *set, uint32_t word, uint64_t bits)
{
	NUCA_WRITE_ONCE(set->words[word], bits);
	if (bits == 0)
		set->summary[word / NUCA_WORD_BITS] &= ~bit_of(word);
}

void
nuca_set_repair(struct nuca_set *set)
{
	uint32_t count = 0;

	for (uint32_t word = 0; word < set->length; word++) {
		add_bits(set, word, 0);
		leave_bits(set, word, set->words[word]);
		count += count_bits(set->words[word]);
	}
	NUCA_WRITE_ONCE(set->count, count);
}

/*
 * In a word with no gaps, one product says which object an address is. Its high half is the
 * quotient, and its low half is under `inverse` only if the division leaves nothing over (Lemire,
 * Kaser and Kurz, 2019). That spares the table, which a pipeline would have to fetch from the LLC.
 */
static inline size_t
position_in_word(uintptr_t start, uint64_t inverse, const void *object)
{
	unsigned __int128 product = (unsigned __int128)((uintptr_t)object - start) * inverse;

	return NUCA_LIKELY((uint64_t)product < inverse) ? (size_t)(product >> 64) : SIZE_MAX;
}

/* Objects mostly come back near their neighbours, so each word is gathered in a register. */
unsigned
nuca_set_add(struct nuca_set *set, const struct nuca_index *index, void *const *objects,
	     unsigned count)
{
	void *const *next = objects, *const *end = objects + count;
	struct nuca_index copy = *index;
	unsigned added = 0;
	size_t number;

	while (next < end && (number = nuca_index_number(&copy, index, *next)) != SIZE_MAX) {
		size_t word = number / NUCA_WORD_BITS, position;
		uint64_t start = copy.starts[word], bits = 0;

		for (; start != 0 && next < end &&
		       (position = position_in_word(start, copy.inverse, *next)) < NUCA_WORD_BITS;
		     next++)
			bits |= bit_of(position);
		while (start == 0 && number / NUCA_WORD_BITS == word &&
		       nuca_index_tag_at(&copy, number, *next) < NUCA_TAG_STRAY) {
			bits |= bit_of(number);
			number = ++next < end ? nuca_index_number(&copy, index, *next) : SIZE_MAX;
		}
		if (bits == 0)
			break;
		added += add_bits(set, word, bits);
	}
	NUCA_WRITE_ONCE(set->count, set->count + added);
	return (unsigned)(next - objects);
}

/* Some of the lowest of `bits`: at least one, and no more than `most` or NUCA_MAX_IN_TRANSIT. */
static inline uint64_t
lowest_bits(uint64_t bits, unsigned most)
{
	unsigned end = (unsigned)__builtin_ctzll(bits) + NUCA_MIN(most, NUCA_MAX_IN_TRANSIT);

	return end < NUCA_WORD_BITS ? bits & (bit_of(end) - 1) : bits;
}

uint32_t
nuca_set_move(struct nuca_set *set, struct nuca_set *source, uint32_t from, const uint64_t *mask,
	      struct nuca_search *search)
{
	unsigned removed = 0, added = 0;
	uint32_t word = from;

	while (added < search->missing && (word = next_word(source, word)) < source->length) {
		uint64_t offered = source->words[word], bits;

		offered &= mask != NULL ? NUCA_READ_ONCE(mask[word]) : UINT64_MAX;
		if (offered == 0) {
			if (search->patience == 0)
				break;
			search->patience--;
			word++;
			continue;
		}
		bits = lowest_bits(offered, search->missing - added);
		leave_bits(source, word, source->words[word] & ~bits);
		added += add_bits(set, word, bits);
		removed += count_bits(bits);
		word += bits == offered;
	}
	if (mask == NULL && from <= source->lowest)
		source->lowest = word;
	NUCA_WRITE_ONCE(source->count, source->count - removed);
	__atomic_store_n(&set->count, set->count + added, __ATOMIC_RELEASE);
	search->missing -= added;
	return word;
}

void
nuca_set_take(struct nuca_set *set, const struct nuca_index *index, void **next, ptrdiff_t step,
	      unsigned count)
{
	size_t spacing = index->spacing;

	NUCA_WRITE_ONCE(set->count, set->count - count);
	while (count > 0) {
		uint32_t word = set->lowest = next_word(set, set->lowest);
		const uint64_t *entries = &index->entries[(size_t)word * NUCA_WORD_BITS];
		uint64_t left = set->words[word], start = index->starts[word];

		for (; start != 0 && left != 0 && count > 0;
		     left &= left - 1, count--, next += step)
			*next = (void *)(start + __builtin_ctzll(left) * spacing);
		for (; left != 0 && count > 0; left &= left - 1, count--, next += step)
			*next = nuca_entry_object(&entries[__builtin_ctzll(left)]);
		leave_bits(set, word, left);
	}
}
