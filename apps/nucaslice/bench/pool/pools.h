/* SPDX-License-Identifier: BSD-3-Clause */
/* A paired comparison of several pools under one scenario, for `bench pool` and the probe. */
#ifndef BENCH_POOL_POOLS_H
#define BENCH_POOL_POOLS_H

#include "bench/pool/subjects.h"
#include "measure/comparison.h"

#define POOL_ROUNDS_PER_BATCH 8

struct pool_comparison {
	const struct nuca_settings *settings;
	const struct pool_shape *shape;
	const struct pool_scenario *scenario;
	/* NULL, or one that differs only in `lap`. It runs on the same pools, as variant 1. */
	const struct pool_scenario *second;
	struct pool_subjects subjects;
	unsigned batches;
	bool must_steer;	 /* a batch is dropped unless every subject but the first steers */
	unsigned max_creation_s; /* it fails if one pool takes longer to make; 0 for no limit */
	/*
	 * A host may keep two vCPUs near each other for some seconds, and then far apart. Unless
	 * this is NULL, each round is put into one of two classes by the round trip between them.
	 * The array has the first time that was seen of each class. Start it zeroed, and keep it.
	 */
	double *round_trip_ns;

	struct nuca_comparison result;
	/* Cycles from lcore 0 to the packet lines in its RX ring. No rounds if no pool steers. */
	struct nuca_paired *distance;
	bool distance_failed;				/* in some batch */
	struct nuca_mempool_stats stats[POOLS_AT_ONCE]; /* of our own pools, after the last batch */
	double creation_ms[POOLS_AT_ONCE];		/* likewise, of all */
	struct pool_traffic traffic[POOLS_AT_ONCE];
};

/* Release the results afterwards, even after a failure. */
int pools_compare(struct pool_comparison *comparison);
void pools_release(struct pool_comparison *comparison);

#endif
