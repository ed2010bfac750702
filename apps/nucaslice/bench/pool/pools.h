/* SPDX-License-Identifier: BSD-3-Clause */
/* A paired comparison of several pools under one scenario, for `bench pool` and the probe. */
#ifndef BENCH_POOL_POOLS_H
#define BENCH_POOL_POOLS_H

#include <nucaslice/mempool.h>

#include "bench/pool/scenario.h"
#include "measure/comparison.h"

/* So many pools of the default size fit in 1 GiB of hugepages. */
#define POOLS_AT_ONCE 6
#define POOL_ROUNDS_PER_BATCH 8

struct pool_subject {
	const char *name;	   /* for a stock driver, that of its ops */
	const char *policy;	   /* NULL for a stock driver; "" for the settings as they are */
	enum nuca_handoff handoff; /* `auto` for the settings as they are */
	enum nuca_track track;	   /* likewise `off` */
};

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
	const struct pool_subject *subjects[POOLS_AT_ONCE];
	unsigned count, batches;
	struct pool_distances *distances; /* NULL: all rounds are of class 0 */

	struct nuca_comparison result; /* to be released by the caller, even after a failure */
	struct nuca_mempool_stats stats[POOLS_AT_ONCE]; /* of our own pools, after the last batch */
	struct pool_traffic traffic[POOLS_AT_ONCE];
};

/* Starts DPDK on two lcores, with room for `pools` pools. Once in a process. */
int pools_start_dpdk(const struct pool_shape *shape, unsigned pools);

/* NULL with an error. */
struct rte_mempool *pools_make(const struct pool_subject *subject,
			       const struct nuca_settings *settings, const struct pool_shape *shape,
			       bool uncached);

/* The steps of a batch, for a pool_comparison. Subjects beyond its `count` get no pool. */
extern const struct nuca_batch_ops pools_batch_ops;

int pools_compare(struct pool_comparison *comparison);

#endif
