/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tunes a pipeline, where every object passes through a shared set. Each option gains with some
 * machines and programs, and loses with others. So a busy pool times each now and then, and keeps
 * it only while it is clearly faster. Pure: the caller supplies the clock and the lock.
 */
#ifndef NUCA_HANDOFF_H
#define NUCA_HANDOFF_H

#include "util/util.h"

#define NUCA_HANDOFF_LAPS 5

enum nuca_handoff_option {
	NUCA_OPTION_PREFETCH = 1, /* pays if the program sets up both lines of an mbuf's header */
	NUCA_OPTION_HOT = 2,	  /* pays where going round the pool misses the LLC and the TLB */
};

/* Starts with no option if zeroed. */
struct nuca_handoff_choice {
	unsigned options;  /* in use */
	unsigned on_trial; /* the option that has been switched, to beat `best_ns`; or 0 */
	unsigned laps;	   /* started so far; 0 while it waits */
	uint64_t objects;  /* since the wait or the lap began */
	uint64_t rest;	   /* the objects to wait for, beyond the warm-up */
	uint64_t lap_start_ns;
	double lap_ns[NUCA_HANDOFF_LAPS], best_ns; /* for each object */
};

/* Counts objects that were taken, and reads the clock at the end of a lap. */
void nuca_handoff_count(struct nuca_handoff_choice *choice, uint32_t pool_size, unsigned objects,
			uint64_t (*clock_ns)(void));

#endif
