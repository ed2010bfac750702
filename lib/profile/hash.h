/* SPDX-License-Identifier: BSD-3-Clause */
/* A slice hash: slice = table[index], where bit i of index is the parity of address & masks[i]. */
#ifndef NUCA_HASH_H
#define NUCA_HASH_H

#include <nucaslice/settings.h>

#include "util/util.h"

#define NUCA_MAX_MASKS 20
/* Stands for the slice of a line that could not be placed. */
#define NUCA_SLICE_UNKNOWN 255

struct nuca_patterns;

struct nuca_hash {
	unsigned slices; /* 0: no hash is known */
	unsigned mask_count;
	uint64_t masks[NUCA_MAX_MASKS];
	unsigned top_bit; /* the highest address bit that it was validated for; 63 if unlimited */
	uint8_t *table;	  /* 1 << mask_count entries from malloc; NULL if yet to be imported */
	/*
	 * The slices are found by page patterns, and there are no masks and no table. `patterns` is
	 * not owned, and is NULL until nuca_learn_slices() in a profile that came from a file.
	 */
	bool by_patterns;
	struct nuca_patterns *patterns;
};

static inline uint32_t
nuca_hash_index(const struct nuca_hash *hash, uint64_t address)
{
	uint32_t index = 0;

	for (unsigned i = 0; i < hash->mask_count; i++)
		index |= (uint32_t)__builtin_parityll(address & hash->masks[i]) << i;
	return index;
}

static inline unsigned
nuca_hash_slice(const struct nuca_hash *hash, uint64_t address)
{
	return hash->table[nuca_hash_index(hash, address)];
}

/* Every address bit that the hash reads. */
static inline uint64_t
nuca_hash_bits(const struct nuca_hash *hash)
{
	uint64_t bits = 0;

	for (unsigned i = 0; i < hash->mask_count; i++)
		bits |= hash->masks[i];
	return bits;
}

static inline bool
nuca_hash_covers(const struct nuca_hash *hash, uint64_t address)
{
	return address >> hash->top_bit <= 1;
}

/* The slices of `count` lines from the aligned `address`. Far faster than line by line. */
void nuca_hash_lines(const struct nuca_hash *hash, uint64_t address, size_t count, uint8_t *slices);

/* 64-bit FNV-1a. Its values are stored in profiles, so it cannot change. */
uint64_t nuca_checksum(const void *bytes, size_t count);

#endif
