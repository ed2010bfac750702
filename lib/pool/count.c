/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counting free objects without a lock. Objects move between CPUs while the count is made, so a sum
 * of what each holds could meet one twice, and Open vSwitch frees a pool that counts as full. But
 * totals of puts and gets only grow. Summing all puts and then all gets can only give too few, and
 * the other order can only give too many.
 */
#include "pool/backend.h"

#define TRIES 4

uint64_t
nuca_backend_total(const struct nuca_backend *backend, bool puts)
{
	unsigned count = __atomic_load_n(&backend->locals_given, __ATOMIC_ACQUIRE);
	uint64_t sum = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct nuca_totals *totals = &backend->locals[i].totals;

		sum += __atomic_load_n(puts ? &totals->puts : &totals->gets, __ATOMIC_ACQUIRE);
	}
	return sum;
}

/*
 * The bounds take turns, until they meet. A caller that is preempted between two sums gets bounds
 * that are far apart, and so tries again.
 */
struct nuca_free_count
nuca_backend_count(const struct nuca_backend *backend)
{
	int64_t least = 0, most = backend->conf.size;
	uint64_t gets = nuca_backend_total(backend, false);

	for (unsigned tries = 0; tries < TRIES && least < most; tries++) {
		uint64_t puts = backend->filled + nuca_backend_total(backend, true);

		most = NUCA_MIN(most, (int64_t)(puts - gets));
		gets = nuca_backend_total(backend, false);
		least = NUCA_MAX(least, (int64_t)(puts - gets));
	}
	return (struct nuca_free_count){NUCA_MIN(least, backend->conf.size), NUCA_MAX(most, 0)};
}

/* Stacks are filled with plain stores, but whatever a slot holds meanwhile is safe to look up. */
__attribute__((no_sanitize("thread"))) static void *
stacked(const struct nuca_local *local, uint32_t slot)
{
	return *(void *const volatile *)&local->stack[slot];
}

static void
count_set(const struct nuca_index *index, const struct nuca_set *set, uint32_t *counts)
{
	for (size_t word = 0; word < set->length; word++)
		for (uint64_t bits = NUCA_READ_ONCE(set->words[word]); bits != 0; bits &= bits - 1)
			counts[(uint8_t)NUCA_READ_ONCE(
				index->entries[word * NUCA_WORD_BITS + __builtin_ctzll(bits)])]++;
}

void
nuca_backend_count_by_tag(const struct nuca_backend *backend, uint32_t *counts)
{
	const struct nuca_index *index = &backend->conf.index;

	for (unsigned llc = 0; llc <= backend->llc_count; llc++)
		count_set(index, &backend->shared[llc].set, counts);
	for (unsigned i = 0; i < __atomic_load_n(&backend->locals_given, __ATOMIC_ACQUIRE); i++) {
		const struct nuca_local *local = &backend->locals[i];

		count_set(index, &local->set, counts);
		for (uint32_t slot = NUCA_READ_ONCE(local->depth); slot-- > 0;) {
			uint64_t tag = nuca_index_tag(index, stacked(local, slot));

			counts[tag < NUCA_MAX_TAGS ? tag : NUCA_TAG_HOMELESS]++;
		}
	}
}
