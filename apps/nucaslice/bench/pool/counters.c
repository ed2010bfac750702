/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two pools differ by several percent through their memory alone, which would hide a cost of 1%.
 * So one pool takes many short turns, with its counters switched off for some of them.
 */
#include "bench/pool/counters.h"

#include "pool.h"

#define WARM_US 200
#define TIMED_US 1000
#define ROUNDS_PER_BATCH 400
/* The turns of threads that share CPUs are 50 times as long. */
#define OVERSUBSCRIBED_ROUNDS_PER_BATCH 40

enum subject {
	OFF,
	ON,
	OFF_AGAIN,
	SUBJECTS
};
static const char *const names[SUBJECTS] = {"off", "on", "off again"};

static double
run_trial(void *context, unsigned subject, unsigned round __rte_unused)
{
	struct pool_traffic *traffic = ((struct pool_comparison *)context)->traffic;
	struct nuca_pool *pool = traffic->pool->pool_data;

	pool->uncounted = subject != ON;
	return pool_traffic_run(traffic, WARM_US, TIMED_US);
}

/* A median would miss a cost that only some turns pay, so the note gives the mean too. */
static void
chart(const struct pool_scenario *scenario, struct nuca_paired *paired, struct results *results)
{
	struct nuca_interval on = nuca_paired_interval(paired, ON, OFF);
	struct nuca_interval again = nuca_paired_interval(paired, OFF_AGAIN, OFF);

	results_chart(results, &(struct results_chart){.id = scenario->id,
						       .title = scenario->title,
						       .axis = RESULTS_NONE,
						       .unit = "ns per packet",
						       .baseline = names[OFF]});
	for (unsigned subject = 0; subject < SUBJECTS; subject++)
		results_subject(results, names[subject], 0, paired, subject, OFF);
	results_note(results,
		     "In %s, over %u rounds, the geometric means and their 95%% intervals are %.3f "
		     "(%.3f to %.3f) for `on` and %.3f (%.3f to %.3f) for `off again`.",
		     scenario->id, nuca_paired_rounds(paired), on.estimate, on.low, on.high,
		     again.estimate, again.low, again.high);
}

int
pools_compare_counting(struct pool_comparison *comparison, struct results *results)
{
	struct nuca_batch_ops ops = pools_batch_ops;
	int status;

	ops.classify = NULL;
	ops.trial = run_trial;
	comparison->result = (struct nuca_comparison){
		.ops = &ops,
		.context = comparison,
		.subjects = SUBJECTS,
		.max_batches = comparison->batches,
		.batch_rounds = comparison->scenario->threads > 2 ? OVERSUBSCRIBED_ROUNDS_PER_BATCH
								  : ROUNDS_PER_BATCH,
	};
	status = nuca_comparison_run(&comparison->result);
	if (status == 0)
		chart(comparison->scenario, comparison->result.paired[0], results);
	nuca_comparison_release(&comparison->result);
	return status;
}
