/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench pool --counters`: what a pool's counters cost. */
#ifndef BENCH_POOL_COUNTERS_H
#define BENCH_POOL_COUNTERS_H

#include "bench/pool/pools.h"
#include "measure/results.h"

/* Times the comparison's first subject, a pool of ours, and adds the outcome to `results`. */
int pools_compare_counting(struct pool_comparison *comparison, struct results *results);

#endif
