/* SPDX-License-Identifier: BSD-3-Clause */
/* The pools that a benchmark compares: their names, and how they and DPDK are set up. */
#ifndef BENCH_POOL_SUBJECTS_H
#define BENCH_POOL_SUBJECTS_H

#include <nucaslice/mempool.h>

#include "bench/pool/scenario.h"
#include "measure/results.h"

#define POOLS_AT_ONCE 8
#define POOL_MAX_MBUFS (1 << 24)

#define POOL_SUBJECTS_HELP                                                                         \
	"  --subjects LIST  only these pools, against the first: up to 8 of other drivers,\n"      \
	"                   nucaslice, again, and this driver under a policy, layout, handoff,\n"  \
	"                   tracked or sampled, or several of those as in closest-two+dense\n"

struct pool_subject {
	char name[64]; /* of a stock driver's ops; or "nucaslice", and what sets this pool apart */
	bool ours;
};

struct pool_subjects {
	struct pool_subject each[POOLS_AT_ONCE];
	unsigned count;
};

/* Adds those of a list as POOL_SUBJECTS_HELP describes it. Fails with CLI_BAD_USAGE. */
int pool_subjects_add(struct pool_subjects *subjects, const char *list);

/*
 * Starts DPDK on two lcores, with room for `pools` pools. Once in a process. With `same_memory`
 * DPDK keeps its pages, so that a pool gets those of the one that was freed before it.
 */
int pools_start_dpdk(const struct pool_shape *shape, unsigned pools, bool same_memory);

/* The subject's own settings override `settings`. NULL with an error. */
struct rte_mempool *pools_make(const struct pool_subject *subject,
			       const struct nuca_settings *settings,
			       const struct pool_shape *shape);

/* Says how one of our pools steers, or why it does not. */
void pool_subject_note(struct results *results, const struct pool_subject *subject,
		       const struct nuca_mempool_stats *stats);

#endif
