/* SPDX-License-Identifier: BSD-3-Clause */
/* Enforces the ways of a plan through resctrl. */
#ifndef NUCA_WAYS_H
#define NUCA_WAYS_H

#include <hwloc.h>

#include "partition/plan.h"
#include "partition/resctrl.h"

#define NUCA_MAX_CACHES 256

/* What resctrl leaves for a plan. */
struct nuca_ways {
	unsigned all;	/* ways in each cache */
	unsigned first; /* the mask bit that is a plan's way 0 */
	unsigned count; /* the longest run clear of exclusive groups, and if it can be of devices */
	unsigned min_ways;
	unsigned classes;   /* without the default group's, io_alloc's and other people's */
	bool code_and_data; /* mounted with cdp: each cache takes two masks */
	unsigned caches[NUCA_MAX_CACHES], cache_count;
};

/* -ENODEV if the tree is not mounted or cannot allocate the L3 cache. */
int nuca_ways_query(struct nuca_resctrl *tree, struct nuca_ways *ways);

/*
 * Replaces our groups with those of `plan`, or with none if it is NULL or has one way. `tasks` has
 * the thread numbers of each tenant; it or its entries may be NULL. On failure the tree is put back
 * as it was. A plan that does not fit is refused before anything is written.
 */
int nuca_ways_apply(struct nuca_resctrl *tree, const struct nuca_plan *plan,
		    const hwloc_bitmap_t *tasks);

#endif
