/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that are in use, which is where leaks are. The caller holds nuca_ledgers_lock(). */
#ifndef NUCA_TRACK_HELD_H
#define NUCA_TRACK_HELD_H

#include "rings.h"

struct nuca_held_object {
	uint32_t number, site;
	uint32_t checksum;
	uint64_t age_ms;
};

/* Objects of one call site and thread, and of about one age. */
struct nuca_held_group {
	uint32_t site, count;
	uint64_t oldest_ms, newest_ms;
};

struct nuca_held {
	uint32_t in_use;      /* of all objects, or once the pool is unmapped of the tracked ones */
	uint32_t circulating; /* old mbufs that are still being written to, and so not listed */
	struct nuca_held_object *objects; /* oldest first */
	struct nuca_held_group *groups;	  /* oldest first, and among those largest first */
	struct nuca_ring_use rings[NUCA_MAX_RINGS];
	uint32_t object_count, group_count;
};

enum nuca_pool_stage {
	NUCA_POOL_RUNNING,
	NUCA_POOL_CLOSING,  /* DPDK has taken the first object back */
	NUCA_POOL_UNMAPPED, /* rte_eal_cleanup() has run */
};

/* It checks the free objects for writes too. After success, release the result. */
int nuca_held_list(struct nuca_ledger *ledger, enum nuca_pool_stage stage, struct nuca_held *held);
void nuca_held_release(struct nuca_held *held);

/* Logs "N objects `state`", and where they are, unless there are none. Returns N. */
int nuca_held_log(struct nuca_ledger *ledger, enum nuca_pool_stage stage, const char *state);

#endif
