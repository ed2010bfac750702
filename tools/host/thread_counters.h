/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The threads of a process, and their LLC accesses and misses. This is a part of the seam in
 * machine/machine.h that only the command line needs.
 */
#ifndef NUCA_THREAD_COUNTERS_H
#define NUCA_THREAD_COUNTERS_H

#include <hwloc.h>

#include "tenant/page.h"

/* Adds the numbers of a process's threads. -ESRCH if there is no such process. */
int nuca_threads_of(int pid, hwloc_bitmap_t threads);

/* Two events as perf_event_open(2) names them. */
struct nuca_events {
	uint32_t type;
	uint64_t accesses, misses;
};

/* Reads of the last-level cache. */
extern const struct nuca_events nuca_llc_events;

struct nuca_thread_counters;

/* NULL, with the reason, if this process cannot count those events even for itself. */
struct nuca_thread_counters *nuca_thread_counters_create(const struct nuca_events *events);
void nuca_thread_counters_free(struct nuca_thread_counters *counters);

/*
 * Returns what was counted since the last call. From then on it counts those of `threads` that it
 * has permission to.
 */
struct nuca_reading nuca_thread_counters_take(struct nuca_thread_counters *counters,
					      hwloc_const_bitmap_t threads);

#endif
