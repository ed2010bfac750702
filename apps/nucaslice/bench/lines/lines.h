/* SPDX-License-Identifier: BSD-3-Clause */
/* The two halves of `bench lines`: using the lines, and getting them. */
#ifndef LINES_H
#define LINES_H

#include "bench/bench.h"
#include "bench/lines/subjects.h"

#define MAX_SIZES 32

/* Each of the sets has bit i for choice i. */
struct walk_plan {
	unsigned parts;	  /* the walks, the cost of the calls */
	unsigned cores;	  /* one core, all cores */
	unsigned streams; /* without the packet stream, with it */
	size_t sizes[MAX_SIZES];
	unsigned size_count;
	unsigned budget_ms;
};

/* Both add charts to `results`, and pin the calling thread meanwhile. */
int measure_walks(const struct allocators *allocators, const struct walk_plan *plan,
		  struct results *results);
int measure_costs(const struct allocators *allocators, struct results *results);

#endif
