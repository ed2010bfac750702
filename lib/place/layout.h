/* SPDX-License-Identifier: BSD-3-Clause */
/* Where in a run of memory a pool's objects should start. Pure: no I/O and no allocation. */
#ifndef NUCA_LAYOUT_H
#define NUCA_LAYOUT_H

#include "place/place.h"

/* An object with its header and trailer is a slot. Offsets are bytes from the start of a slot. */
struct nuca_shape {
	size_t slot;
	size_t page; /* slots stay inside pages of this size; 0 if they may cross */
	unsigned hot_count;
	size_t hot[NUCA_HOT_LINES];
	unsigned weights[NUCA_HOT_LINES];
	size_t align; /* of a slot, where that is more than a line; otherwise 0 will do */
};

/* The slices and colours of the lines from `start`, which is aligned. Either may be NULL. */
struct nuca_run {
	uintptr_t start;
	size_t lines;
	const uint8_t *slices, *colors;
};

/* The slices of a slot's hot lines: the few lines that are touched for every packet. */
struct nuca_footprint {
	uint8_t slices[NUCA_HOT_LINES];
};

/*
 * A home is a slice, together with the objects that belong to it. cost[home][slice] runs from 0,
 * for the nearest slice of the CPU that uses the home, to 1.
 */
struct nuca_homes {
	float demand[NUCA_MAX_SLICES]; /* in proportion to the objects that it should get */
	float cost[NUCA_MAX_SLICES][NUCA_MAX_SLICES];
};

struct nuca_footprint nuca_footprint_at(const struct nuca_shape *shape, const struct nuca_run *run,
					uintptr_t slot);

/* An object's home is the slice of its heaviest hot line, so it does not depend on any pairing. */
unsigned nuca_home_of(const struct nuca_shape *shape, struct nuca_footprint footprint);

/* The colours of a slot's hot lines, or of `whole` slots. 0 if one is unknown. */
uint64_t nuca_colors_at(const struct nuca_shape *shape, const struct nuca_run *run, uintptr_t slot,
			bool whole);

/* Chooses the slots of one pool, run after run. Fill in the first six members; zero the rest. */
struct nuca_carver {
	const struct nuca_shape *shape;
	const struct nuca_homes *homes; /* NULL: no address is better than another */
	uint64_t colors;		/* 0: all */
	bool whole;			/* confine whole slots, not only their hot lines */
	bool strided; /* leave gaps only between groups of objects, each carved for one home */
	double pitch; /* the mean bytes for each object, with its gap */

	double unspent;
	uint64_t seed;
	bool started;
	uint64_t turns, turns_left; /* the colours that slots start in, one after the other */
	uint32_t by_home[NUCA_MAX_SLICES];
	unsigned group_home, group_left; /* of the group that a strided carver is in */
};

/* Whether a slot may start at `slot`: aligned, and in the run, one page and the colours. */
bool nuca_carver_allows(const struct nuca_carver *carver, const struct nuca_run *run,
			uintptr_t slot);

/* The next slot at or after `*cursor`, which moves past it; 0 when the run has no more. */
uintptr_t nuca_carve(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t *cursor);

/*
 * The home of the slot that was carved last; or of any slot, if the carver is not strided.
 * NUCA_SLICE_UNKNOWN if its heaviest hot line is in no known slice.
 */
unsigned nuca_carved_home(const struct nuca_carver *carver, const struct nuca_run *run,
			  uintptr_t slot);

/* What that slot costs the CPU of its home, from 0 to 1. It is 1 if no CPU wants that home. */
float nuca_carved_cost(const struct nuca_carver *carver, const struct nuca_run *run,
		       uintptr_t slot);

/*
 * Call it before nuca_carve(), with `pitch` and `homes` still zero. Returns the bytes that an
 * object takes when no gap is left for the sake of slices, or 0 if no object fits the colours.
 */
double nuca_carver_plan(struct nuca_carver *carver, struct nuca_coloring coloring);

#endif
