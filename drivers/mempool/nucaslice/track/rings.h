/* SPDX-License-Identifier: BSD-3-Clause */
/* Which rte_rings a pool's objects wait in. A ring that nobody empties is the usual leak. */
#ifndef NUCA_TRACK_RINGS_H
#define NUCA_TRACK_RINGS_H

#include <rte_ring.h>

#include "ledger.h"

#define NUCA_MAX_RINGS 8

struct nuca_ring_use {
	char name[RTE_RING_NAMESIZE];
	uint32_t count; /* of the pool's objects */
	bool full;
};

/* Fills a zeroed array with the rings that hold most objects, most first. DPDK must be up. */
void nuca_rings_find(const struct nuca_ledger *ledger, struct nuca_ring_use rings[NUCA_MAX_RINGS]);

#endif
