/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the batches of one comparison, or shares a time budget among several. */
#include "measure/comparison.h"

#define NS_PER_MS 1000000

static int
set_up_subjects(const struct nuca_comparison *comparison)
{
	const struct nuca_batch_ops *ops = comparison->ops;
	unsigned batch = comparison->batches + comparison->dropped_batches;
	int status = ops->begin != NULL ? ops->begin(comparison->context, batch) : 0;

	if (ops->set_up == NULL)
		return status;
	for (unsigned turn = 0; turn < comparison->subjects && status == 0; turn++)
		status = ops->set_up(comparison->context, (batch + turn) % comparison->subjects);
	return status;
}

static unsigned
variant_count(const struct nuca_comparison *comparison)
{
	return NUCA_MAX(comparison->variants, 1);
}

static int
time_variant(struct nuca_comparison *comparison, unsigned variant)
{
	const struct nuca_batch_ops *ops = comparison->ops;
	int status = ops->ready != NULL ? ops->ready(comparison->context, variant) : 0;

	if (status != 0)
		return status;
	return nuca_paired_run_classified(comparison->paired[variant], comparison->batch_rounds,
					  ops->trial, ops->classify, comparison->context);
}

static int
allocate_times(struct nuca_comparison *comparison)
{
	for (unsigned variant = 0; variant < variant_count(comparison); variant++) {
		struct nuca_paired **paired = &comparison->paired[variant];

		if (*paired == NULL)
			*paired = nuca_paired_create(comparison->subjects,
						     comparison->max_batches *
							     comparison->batch_rounds);
		if (*paired == NULL)
			return -ENOMEM;
	}
	return 0;
}

static int
run_batch(struct nuca_comparison *comparison)
{
	const struct nuca_batch_ops *ops = comparison->ops;
	int status = allocate_times(comparison);
	uint64_t started;

	if (status < 0)
		return status;
	if (ops->refresh != NULL)
		ops->refresh(comparison->context);
	started = nuca_now_ns();
	status = set_up_subjects(comparison);
	for (unsigned variant = 0; variant < variant_count(comparison) && status == 0; variant++)
		status = time_variant(comparison, variant);
	if (ops->tear_down != NULL)
		status = ops->tear_down(comparison->context, status);
	comparison->batches += status == 0;
	comparison->dropped_batches += status == NUCA_DROP_BATCH;
	/* A `spent_ns` of 0 means that no batch has run, so add 1 in case the clock is coarse. */
	comparison->spent_ns += nuca_now_ns() - started + 1;
	return NUCA_MIN(status, 0);
}

int
nuca_comparison_run(struct nuca_comparison *comparison)
{
	int status = 0;

	for (unsigned batch = 0; batch < comparison->max_batches && status == 0; batch++)
		status = run_batch(comparison);
	return status;
}

void
nuca_comparison_release(struct nuca_comparison *comparison)
{
	for (unsigned variant = 0; variant < NUCA_MAX_VARIANTS; variant++) {
		nuca_paired_free(comparison->paired[variant]);
		comparison->paired[variant] = NULL;
	}
}

/*
 * Keeping this product equal is a compromise between equal time and equal rounds: a comparison
 * whose batches take four times as long gets half as many.
 */
static uint64_t
service_received(const struct nuca_comparison *comparison)
{
	return comparison->spent_ns * (nuca_comparison_rounds(comparison) + 1);
}

static struct nuca_comparison *
least_served(struct nuca_comparison *const *comparisons, unsigned count)
{
	struct nuca_comparison *next = NULL;

	for (unsigned i = 0; i < count; i++) {
		struct nuca_comparison *each = comparisons[i];

		if (each->subjects > 0 && each->batches < each->max_batches &&
		    (next == NULL || service_received(each) < service_received(next)))
			next = each;
	}
	return next;
}

int
nuca_comparisons_run(struct nuca_comparison *const *comparisons, unsigned count,
		     const struct nuca_schedule *schedule)
{
	uint64_t started = nuca_now_ns(), budget = (uint64_t)schedule->budget_ms * NS_PER_MS;
	struct nuca_comparison *next;
	int status = 0;

	while (status == 0 && (next = least_served(comparisons, count)) != NULL) {
		uint64_t elapsed = nuca_now_ns() - started;

		if (elapsed >= budget && !(schedule->run_all && next->spent_ns == 0))
			break;
		if (schedule->progress != NULL)
			schedule->progress(schedule->context, schedule->stage,
					   NUCA_MIN((double)elapsed / (double)(budget + 1), 1));
		status = run_batch(next);
	}
	return status;
}
