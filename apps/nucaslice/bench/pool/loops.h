/* SPDX-License-Identifier: BSD-3-Clause */
/* The packet loops of `bench pool`: what one thread does in each scenario. */
#ifndef BENCH_POOL_LOOPS_H
#define BENCH_POOL_LOOPS_H

#include <rte_mbuf.h>
#include <rte_ring.h>

#include <nucaslice/flow.h>

#define POOL_BURST 32
#define POOL_MAX_RING 8192
#define POOL_MAX_BACKLOG 4096
/* A power of two with room for a full TX ring or backlog, and a burst more. */
#define POOL_QUEUE_SIZE (2 * POOL_MAX_RING)

/* One thread, and the mbufs that it holds. */
struct pool_worker {
	struct rte_mempool *pool;
	bool raw; /* get and put without resetting or checking headers, as vector PMDs do */
	unsigned ring_size, head;
	struct rte_ring *in, *out;     /* from and to the other lcore */
	struct nuca_flow_table *flows; /* borrowed; for lap_serial() */
	uint64_t seed;
	unsigned queue_head, queue_tail;
	unsigned backlog; /* the depth to fill the queue to; 0 while it drains */
	struct rte_mbuf *rx[POOL_MAX_RING] __rte_cache_aligned;
	struct rte_mbuf *queue[POOL_QUEUE_SIZE];
};

/* Runs until the timer reads `deadline`, and returns how many packets it has received. */
typedef uint64_t pool_loop(struct pool_worker *worker, uint64_t deadline);

pool_loop loop_forward, loop_single, loop_aged, loop_bursty, loop_produce, loop_consume,
	loop_exchange;

/*
 * Handles one lap of the RX ring, after reading `evictor` has pushed the packets' lines out of L2.
 * Returns the timer cycles that the handling alone took.
 */
typedef uint64_t pool_lap(struct pool_worker *worker, const char *evictor, size_t bytes);

pool_lap lap_evicted, lap_serial;

#endif
