/* SPDX-License-Identifier: BSD-3-Clause */
/* From any address to the chunk that contains it, with no lock and without touching the address. */
#ifndef NUCA_DIRECTORY_H
#define NUCA_DIRECTORY_H

#include "arena/heap.h"

#define NUCA_ADDRESS_BITS 48
#define NUCA_LEAF_BITS 12
#define NUCA_LEAVES ((size_t)1 << (NUCA_ADDRESS_BITS - NUCA_CHUNK_SHIFT - NUCA_LEAF_BITS))

/* An aligned 2 MiB of addresses. No chunk is smaller than that, so at most two reach into it. */
struct nuca_span {
	struct nuca_chunk *_Atomic low;	 /* covers its first byte */
	struct nuca_chunk *_Atomic high; /* starts inside it */
	atomic_uintptr_t boundary;	 /* where `high` starts; 0 if there is none */
};

extern struct nuca_span *_Atomic nuca_directory[NUCA_LEAVES] __attribute__((visibility("hidden")));

int nuca_directory_add(struct nuca_chunk *chunk);
void nuca_directory_remove(const struct nuca_chunk *chunk);

static inline struct nuca_span *
nuca_span_of(uintptr_t address)
{
	uintptr_t number = address >> NUCA_CHUNK_SHIFT;
	struct nuca_span *leaf = atomic_load_explicit(
		&nuca_directory[(number >> NUCA_LEAF_BITS) % NUCA_LEAVES], memory_order_acquire);

	return leaf == NULL ? NULL : &leaf[number % (1U << NUCA_LEAF_BITS)];
}

/* NULL for an address outside every chunk. */
static inline struct nuca_chunk *
nuca_chunk_of(const void *pointer)
{
	uintptr_t address = (uintptr_t)pointer, boundary;
	struct nuca_span *span = nuca_span_of(address);
	struct nuca_chunk *chunk;

	if (span == NULL)
		return NULL;
	boundary = atomic_load_explicit(&span->boundary, memory_order_relaxed);
	chunk = atomic_load_explicit(boundary != 0 && address >= boundary ? &span->high
									  : &span->low,
				     memory_order_acquire);
	return chunk != NULL && nuca_chunk_line(chunk, pointer) < chunk->lines ? chunk : NULL;
}

/* For an address that is known to be an object's. */
static inline struct nuca_chunk *
nuca_chunk_of_object(const void *object)
{
	struct nuca_chunk *chunk = nuca_chunk_of(object);

	if (chunk == NULL)
		__builtin_trap();
	return chunk;
}

#endif
