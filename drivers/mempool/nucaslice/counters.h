/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters that every pool keeps. Most are sums of what the backend and DPDK's caches know
 * anyway. Only the peak and the failures are kept here, away from the quick path and with no lock.
 */
#ifndef NUCA_COUNTERS_H
#define NUCA_COUNTERS_H

#include "pool.h"

/* After a get that may have left fewer objects free than ever before. */
void nuca_count_peak(const struct rte_mempool *mp);

/* After a get of `count` objects into `table` has failed. It may log that the pool is exhausted. */
void nuca_count_failure(const struct rte_mempool *mp, unsigned cpu, void *const *table,
			unsigned count);

/* After a get from a queue has succeeded. A queue has no totals by CPU that would show this. */
void nuca_count_queue_get(const struct rte_mempool *mp);

#endif
