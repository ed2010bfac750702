/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tracking finds leaks, double frees and writes after free in programs that were not rebuilt.
 *
 * A tracked call enters each of its objects in the pool's ledger (ledger.h): whether it is free,
 * since when, and which call site made it so (sites.h). A put also notes checksums of the object's
 * first lines, which the next get compares (faults.h). No object is ever written to. DPDK resolves
 * reference counts, clones and chains before it calls a driver, so those need no special case.
 *
 * Under `sampled`, only the objects with NUCA_TAG_SAMPLED are entered. The driver must show this
 * layer every get and put of those, and may show it any others.
 */
#ifndef NUCA_TRACK_H
#define NUCA_TRACK_H

#include <rte_mbuf.h>

#include <nucaslice/mempool.h>

#include "pool/index.h"

/* A pool's part, in the memory that every process maps. Zeroed, it is not tracked. */
struct nuca_tracking {
	uint64_t cookie; /* names the ledger */
	enum nuca_track mode;
	const struct rte_mempool *mp;
};

struct nuca_track_conf {
	enum nuca_track mode;
	const struct rte_mempool *mp;
	const struct rte_pktmbuf_pool_private *mbufs; /* NULL unless it holds mbufs */
	const struct nuca_index *index;
	void *const *free_objects;
	uint32_t free_count;
};

/* For a pool that is complete, and that no other thread uses yet. It logs what it does. */
void nuca_track_start(struct nuca_tracking *tracking, const struct nuca_track_conf *conf);
/* Reports what is left, and ends tracking. DPDK is freeing the pool, with gets by `caller`. */
void nuca_track_close(struct nuca_tracking *tracking, void *caller);

/*
 * Copies the objects that may be freed to `sound`, and returns how many they are, or -ENOTSUP if
 * the pool is not tracked. `caller` is the return address of the op.
 */
int nuca_track_put(struct nuca_tracking *tracking, void *const *objects, unsigned count,
		   void **sound, void *caller);
void nuca_track_get(struct nuca_tracking *tracking, void *const *objects, unsigned count,
		    void *caller);

/* As nuca_mempool_report_held(). */
int nuca_track_report(struct nuca_tracking *tracking);
/* Sets the mode, and adds the faults. */
void nuca_track_count(struct nuca_tracking *tracking, struct nuca_mempool_counters *counters);

#endif
