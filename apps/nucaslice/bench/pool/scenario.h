/* SPDX-License-Identifier: BSD-3-Clause */
/* The traffic that a pool is judged by, and one timed run of it on lcores 0 and 1. */
#ifndef BENCH_POOL_SCENARIO_H
#define BENCH_POOL_SCENARIO_H

#include <rte_launch.h>

#include "bench/pool/loops.h"

enum pool_scenario_id {
	POOL_FORWARD,
	POOL_AGED,
	POOL_BURSTY,
	POOL_PIPELINE,
	POOL_EXCHANGE,
	POOL_UNCACHED,
	POOL_SINGLE,
	POOL_CACHED_SINGLE,
	POOL_OVERSUBSCRIBED,
	POOL_EVICTED, /* this and the next come last, because the pool trial runs them apart */
	POOL_SERIAL,
	POOL_SCENARIOS
};

struct pool_scenario {
	const char *id, *title;
	pool_loop *loops[2]; /* by CPU */
	pool_lap *lap;	     /* if set, this is what is timed, and the loops only warm up */
	bool uncached;
	bool recycles;	     /* DPDK's cache serves the loop, so it never goes round the pool */
	bool oversubscribed; /* threads with no lcore id take turns on the lcores' CPUs */
};

extern const struct pool_scenario pool_scenarios[POOL_SCENARIOS];

struct pool_shape {
	unsigned mbufs, ring, cache, private_size, data_room;
	bool raw;
};

/* One pool under one scenario, and the mbufs that are out of it between trials. */
struct pool_traffic {
	const struct pool_scenario *scenario;
	struct rte_mempool *pool;
	struct rte_ring *rings[2];
	struct pool_worker *workers;
};

/* The fewest mbufs with which a scenario can run. */
unsigned pool_mbufs_needed(const struct pool_scenario *scenario, const struct pool_shape *shape);

/* Takes `pool` over, and fills the RX rings from the main lcore, as starting a port does. */
int pool_traffic_start(struct pool_traffic *traffic, const struct pool_scenario *scenario,
		       const struct pool_shape *shape, struct rte_mempool *pool);
/* Frees the pool too. Call it after a failed start as well. */
void pool_traffic_stop(struct pool_traffic *traffic);

/* Warms up, then runs for a while. Returns nanoseconds per packet, or a negative errno. */
double pool_traffic_run(struct pool_traffic *traffic, unsigned warm_us, unsigned timed_us);

/* Runs `function` on lcore 0 or 1, and waits for it. Returns its result. */
int pool_run_on(unsigned lcore, lcore_function_t *function, void *argument);

/* Nanoseconds for a cache line to go from one lcore to the other and back, or a negative errno. */
double pool_round_trip_ns(void);

#endif
