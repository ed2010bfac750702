/* SPDX-License-Identifier: BSD-3-Clause */
/* The planner's steps. They work on parts: a tenant, or a group that will share a rectangle. */
#ifndef NUCA_PARTS_H
#define NUCA_PARTS_H

#include "partition/plan.h"

struct nuca_part {
	const double *misses; /* for 0 to all regions */
	unsigned members;
	unsigned min, size;    /* in regions: the least that it may get, and what it should */
	struct nuca_rect old;  /* empty if it had none */
	struct nuca_rect rect; /* the result of a placement */
};

/* Whether a part misses clearly less at its size than with no cache. One that streams does not. */
static inline bool
nuca_part_benefits(const struct nuca_part *part)
{
	return part->misses[part->size] < 0.95 * part->misses[0];
}

/*
 * Qureshi and Patt's lookahead: sets sizes that add up to at most `budget`. `allowed`, if not NULL,
 * says which sizes from 0 to `budget` may be used. False if the minimums do not fit.
 */
bool nuca_lookahead(struct nuca_part *parts, unsigned count, unsigned budget, const bool *allowed);

/* Marks the sizes, from 0 to all regions, that fill whole ways of their SWAP class. */
void nuca_swap_sizes(const struct nuca_grid *grid, bool *allowed);

/* The three placements set each part's rectangle. False if they cannot give all their minimum. */
bool nuca_place_swap(const struct nuca_grid *grid, struct nuca_part *parts, unsigned count);
/* Cuts the grid into bands of at least `min_ways` ways, and each band into runs of colours. */
bool nuca_place_bands(const struct nuca_grid *grid, unsigned min_ways, struct nuca_part *parts,
		      unsigned count);
/* Leaves parts in their old colours where it can. */
bool nuca_place_repair(const struct nuca_grid *grid, struct nuca_part *parts, unsigned count);

#endif
