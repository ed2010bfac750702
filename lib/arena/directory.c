/* SPDX-License-Identifier: BSD-3-Clause */
#include "arena/directory.h"

#include <stdlib.h>

/* Leaves are never freed, so that readers need no lock. Each serves 8 GiB of addresses. */
struct nuca_span *_Atomic nuca_directory[NUCA_LEAVES];

static int
make_leaf(uintptr_t address)
{
	struct nuca_span *leaf, *none = NULL;

	if (nuca_span_of(address) != NULL)
		return 0;
	leaf = calloc((size_t)1 << NUCA_LEAF_BITS, sizeof(*leaf));
	if (leaf == NULL)
		return nuca_fail(ENOMEM, "no memory for an arena's directory");
	if (!atomic_compare_exchange_strong(
		    &nuca_directory[address >> (NUCA_CHUNK_SHIFT + NUCA_LEAF_BITS)], &none, leaf))
		free(leaf);
	return 0;
}

static void
enter(const struct nuca_chunk *chunk, struct nuca_chunk *value)
{
	uintptr_t start = (uintptr_t)chunk->start, end = start + chunk->lines * NUCA_LINE;
	uintptr_t aligned = nuca_align_up(start, NUCA_CHUNK_UNIT);

	if (aligned != start) {
		struct nuca_span *span = nuca_span_of(start);

		span->high = value;
		span->boundary = value != NULL ? start : 0;
	}
	for (; aligned < end; aligned += NUCA_CHUNK_UNIT)
		nuca_span_of(aligned)->low = value;
}

int
nuca_directory_add(struct nuca_chunk *chunk)
{
	uintptr_t first = (uintptr_t)chunk->start, last = first + chunk->lines * NUCA_LINE - 1;

	if (last >> NUCA_ADDRESS_BITS != 0)
		return nuca_fail(EINVAL, "an arena cannot use addresses of more than %d bits",
				 NUCA_ADDRESS_BITS);
	/* A chunk is far smaller than what a leaf serves, so there is none between these two. */
	if (make_leaf(first) < 0 || make_leaf(last) < 0)
		return -ENOMEM;
	enter(chunk, chunk);
	return 0;
}

void
nuca_directory_remove(const struct nuca_chunk *chunk)
{
	enter(chunk, NULL);
}
