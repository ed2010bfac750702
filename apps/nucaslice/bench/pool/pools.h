/* SPDX-License-Identifier: BSD-3-Clause */
/* A paired comparison of several pools under one scenario, for `bench pool` and the probe. */
#ifndef BENCH_POOL_POOLS_H
#define BENCH_POOL_POOLS_H

#include "bench/pool/subjects.h"
#include "measure/comparison.h"

#define POOL_ROUNDS_PER_BATCH 8

/*
 * A host may keep two vCPUs near each other for some seconds, and then far apart. Each round is put
 * into one of two classes by the round trip between them. Start it zeroed, and keep it.
 */
struct pool_distances {
	double round_trip_ns[2]; /* the first that was seen of each class; 0 until one is */
};

struct pool_comparison {
	const struct nuca_settings *settings;
	const struct pool_shape *shape;
	const struct pool_scenario *scenario;
	/* NULL, or one that differs only in its `lap`. It is timed on the same pools, as variant 1.
	 */
	const struct pool_scenario *second;
	struct pool_subjects subjects;
	unsigned batches;
	struct pool_distances *distances; /* NULL: all rounds are of class 0 */

	struct nuca_comparison result; /* to be released by the caller, even after a failure */
	struct nuca_mempool_stats stats[POOLS_AT_ONCE]; /* of our own pools, after the last batch */
	double creation_ms[POOLS_AT_ONCE];		/* likewise, of all */
	struct pool_traffic traffic[POOLS_AT_ONCE];
};

int pools_compare(struct pool_comparison *comparison);

#endif
