/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's per-lcore cache reuses whatever its lcore frees, so mbufs that the main lcore put into a
 * worker's RX ring would circulate there for ever. A gate holds the cache closed, so that every
 * call reaches the driver, until the lcore has handled only its own objects for a long while.
 *
 * The cache code is inlined in applications, and rereads the cache's size after some of its calls
 * to the driver. So the size changes only during a call whose table is not the cache's own array.
 */
#ifndef NUCA_GATE_H
#define NUCA_GATE_H

#include <rte_mempool.h>

#include "pool/store.h"

enum nuca_gate_state {
	NUCA_GATE_CLOSED,
	NUCA_GATE_OPEN,	   /* until a foreign object shows up */
	NUCA_GATE_RELAXED, /* open for now, because closing it gained nothing */
};

/* Written only by its lcore. */
struct nuca_gate {
	enum nuca_gate_state state;
	bool refused;		     /* the previous call was a refill that we turned down */
	uint8_t relapses;	     /* times that it had to close again */
	uint32_t streak;	     /* objects at home in a row */
	uint32_t freed, got, stolen; /* in the current window */
} NUCA_OWN_LINES;

struct nuca_pool;

/* Closes every cache, before any other thread uses the pool. */
void nuca_gates_install(struct rte_mempool *mp, struct nuca_gate *gates);

/* For a thread that has an lcore id. They return what the mempool ops do. */
int nuca_gate_put(struct rte_mempool *mp, unsigned lcore, void *const *objects, unsigned count);
int nuca_gate_get(struct rte_mempool *mp, unsigned lcore, void **objects, unsigned count);

#endif
