/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The batch scheduler. Some memory is several percent faster than other memory, so a comparison
 * runs in batches: each gives every subject new memory, and then runs a few paired rounds on it.
 */
#ifndef NUCA_COMPARISON_H
#define NUCA_COMPARISON_H

#include "measure/paired.h"

#define NUCA_MAX_VARIANTS 2
/* Returned by a step of a batch: this batch cannot be measured, but the next one may be. */
#define NUCA_DROP_BATCH 1

/*
 * The steps of a batch, in the order in which they run. All but `trial` may be NULL. Those that
 * return an int give 0, NUCA_DROP_BATCH or a negative errno.
 */
struct nuca_batch_ops {
	/* Upkeep that all comparisons share, so its time is not charged to this one. */
	void (*refresh)(void *context);
	int (*begin)(void *context, unsigned batch);
	/* Gives one subject new memory. Each batch starts with another subject. */
	int (*set_up)(void *context, unsigned subject);
	/* Once all subjects are set up, and before the rounds of each variant. */
	int (*ready)(void *context, unsigned variant);
	nuca_classifier *classify;
	nuca_trial *trial;
	/* Always runs, even if some subjects were not set up. Returns `status`, or a new error. */
	int (*tear_down)(void *context, int status);
};

struct nuca_comparison {
	const struct nuca_batch_ops *ops;
	void *context;
	unsigned subjects;
	unsigned max_batches;
	unsigned batch_rounds; /* even, because rounds come in twos */
	unsigned variants;     /* workloads that are timed on the same memory; 0 means 1 */

	/* The rest starts as zero, and the scheduler fills it in. */
	struct nuca_paired *paired[NUCA_MAX_VARIANTS]; /* by variant; NULL before the first batch */
	unsigned batches, dropped_batches;
	uint64_t spent_ns;
};

/* The rounds that were run for each variant, including any whose class changed. */
static inline unsigned
nuca_comparison_rounds(const struct nuca_comparison *comparison)
{
	return comparison->batches * comparison->batch_rounds;
}

/* Runs `max_batches` batches, however long they take. Returns 0 or the first error. */
int nuca_comparison_run(struct nuca_comparison *comparison);

/* Frees the measured times. Call it after a failure too. */
void nuca_comparison_release(struct nuca_comparison *comparison);

/* `fraction` runs from 0 to 1. */
typedef void nuca_progress(void *context, const char *stage, double fraction);

struct nuca_schedule {
	unsigned budget_ms;
	bool run_all; /* every comparison gets a batch, even past the budget */
	const char *stage;
	nuca_progress *progress; /* may be NULL */
	void *context;
};

/*
 * Shares a time budget among comparisons. Their batches are interleaved, so that a slow spell of
 * the machine touches all of them a little. Those with no subjects are skipped.
 */
int nuca_comparisons_run(struct nuca_comparison *const *comparisons, unsigned count,
			 const struct nuca_schedule *schedule);

#endif
