/* SPDX-License-Identifier: BSD-3-Clause */
/* Linear algebra over GF(2), on words. */
#ifndef NUCA_SUBSPACE_H
#define NUCA_SUBSPACE_H

#include "util/util.h"

/*
 * A subspace in reduced echelon form, which is the same whichever vectors made it. A value may go
 * with each vector, and the span is then a linear function from its vectors to values.
 */
struct nuca_subspace {
	uint64_t pivots; /* the highest bit of each basis vector */
	uint64_t vectors[64];
	uint32_t values[64];
};

/*
 * Removes from `vector` its part in the span, and returns the rest. Unless `value` is NULL, the
 * value of the removed part is XORed into it.
 */
static inline uint64_t
nuca_subspace_reduce(const struct nuca_subspace *span, uint64_t vector, uint32_t *value)
{
	for (uint64_t bits = vector & span->pivots; bits != 0; bits &= bits - 1) {
		vector ^= span->vectors[__builtin_ctzll(bits)];
		if (value != NULL)
			*value ^= span->values[__builtin_ctzll(bits)];
	}
	return vector;
}

/* Extends the span. False if the vector was in it already. */
bool nuca_subspace_add(struct nuca_subspace *span, uint64_t vector, uint32_t value);

/* The basis, in rising order. Returns its size. */
unsigned nuca_subspace_basis(const struct nuca_subspace *span, uint64_t *vectors);

/* The Walsh-Hadamard transform in place, not normalised. `count` is a power of two. */
void nuca_walsh(float *values, size_t count);

#endif
