/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A set of free objects, as one bit for each object's number. It gives them back in address order,
 * whatever order they came in, and it can neither overflow nor hold an object twice.
 *
 * The caller supplies the lock. Only `words` says what the set holds, and nuca_set_repair()
 * computes the rest anew after a holder was killed.
 */
#ifndef NUCA_SET_H
#define NUCA_SET_H

#include "pool/index.h"

/* Objects leave one place before they enter the next, so a kill loses so many, and doubles none. */
#define NUCA_MAX_IN_TRANSIT 32

struct nuca_set {
	uint32_t count;	 /* may be read without the lock */
	uint32_t lowest; /* no word below this has a bit set */
	uint32_t length; /* in words */
	uint64_t *words;
	uint64_t *summary; /* a bit for each word that is not 0 */
};

/* What is still to be moved. */
struct nuca_search {
	unsigned missing;
	unsigned patience; /* words that may yet be passed over for having nothing in the mask */
};

/* The memory that a set of `length` words needs, which must be zeroed. */
size_t nuca_set_bytes(uint32_t length);
void nuca_set_init(struct nuca_set *set, uint32_t length, void *memory);
void nuca_set_repair(struct nuca_set *set);

/* Stops at the first address that is no object's, and returns how many came before it. */
unsigned nuca_set_add(struct nuca_set *set, const struct nuca_index *index, void *const *objects,
		      unsigned count);

/*
 * Moves objects from `source`, starting at word `from`, and only those in `mask` unless that is
 * NULL. Returns the word to resume at, which is the set's length if the objects ran out.
 */
uint32_t nuca_set_move(struct nuca_set *set, struct nuca_set *source, uint32_t from,
		       const uint64_t *mask, struct nuca_search *search);

/* Takes the lowest `count` objects, which it must have. `step` is -1 to fill a table backwards. */
void nuca_set_take(struct nuca_set *set, const struct nuca_index *index, void **next,
		   ptrdiff_t step, unsigned count);

#endif
