/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses between `cool` and `hot` for a pipeline, where every object passes through a shared set.
 *
 * `cool` reuses memory in the order of DPDK's ring driver, and so ties with it on any machine.
 * `hot` is several times as fast where going round the pool misses the LLC and the TLB, and a third
 * slower on an AMD EPYC whose CPUs are far apart. So a busy pool times both now and then, and is
 * `hot` only while that is clearly faster. Pure: the caller supplies the clock and the lock.
 */
#ifndef NUCA_HANDOFF_H
#define NUCA_HANDOFF_H

#include "util/util.h"

#define NUCA_HANDOFF_LAPS 5

/* Starts as `cool` if zeroed. */
struct nuca_handoff_choice {
	bool hot;
	bool challenging; /* the mode in use is on trial against the other, which had `best_ns` */
	unsigned laps;	  /* started so far; 0 while it waits */
	uint64_t objects; /* since the wait or the lap began */
	uint64_t wait;	  /* the objects to wait for, beyond the mode's own warm-up */
	uint64_t lap_start_ns;
	double lap_ns[NUCA_HANDOFF_LAPS], best_ns; /* for each object */
};

/* Counts objects that were taken, and reads the clock at the end of a lap. */
void nuca_handoff_count(struct nuca_handoff_choice *choice, uint32_t pool_size, unsigned objects,
			uint64_t (*clock_ns)(void));

#endif
