/* SPDX-License-Identifier: BSD-3-Clause */
/* Paired rounds, their classes, and the batch scheduler, on subjects with made-up times. */
#include <math.h>

#include "measure/comparison.h"
#include "measure/interval.h"
#include "support/support.h"
#include "util/text.h"

/* Subject 1 is twice as fast, on a machine that slows down every round. */
static double
drifting_trial(void *firsts, unsigned subject, unsigned round)
{
	static unsigned calls;

	((unsigned *)firsts)[subject] += calls++ % 2 == 0;
	return (1 + round) * (subject == 0 ? 2.0 : 1.0);
}

static void
pairing_cancels_drift_and_order(void **state UNUSED)
{
	struct nuca_paired *paired = nuca_paired_create(2, 20);
	unsigned firsts[2] = {0};

	require(paired != NULL && nuca_paired_run(paired, 20, drifting_trial, firsts) == 0);
	assert_true(nuca_paired_speedup(paired, 1, 0).low == 2);
	assert_true(nuca_paired_speedup(paired, 1, 0).high == 2);
	assert_true(nuca_paired_time(paired, 1).median == 10.5);
	assert_int_equal(firsts[0], 10);
	assert_int_equal(nuca_paired_run(paired, 1, drifting_trial, firsts), -ENOSPC);
	nuca_paired_free(paired);
}

/* Gives the class of the moment: the CPUs move apart during the third round. */
static int
classify_by_calls(void *calls)
{
	return ++*(unsigned *)calls > 5;
}

/* Subject 1 is twice as fast in class 0, and half as fast in class 1. */
static double
time_by_class(void *calls, unsigned subject, unsigned round UNUSED)
{
	if (subject == 0)
		return 4;
	return *(unsigned *)calls > 5 ? 8 : 2;
}

static void
classes_are_reported_apart(void **state UNUSED)
{
	struct nuca_paired *paired = nuca_paired_create(2, 8);
	unsigned calls = 0;

	require(paired != NULL && nuca_paired_run_classified(paired, 8, time_by_class,
							     classify_by_calls, &calls) == 0);
	assert_int_equal(nuca_paired_rounds(paired), 7);
	nuca_paired_select(paired, 0);
	assert_int_equal(nuca_paired_rounds(paired), 2);
	assert_true(nuca_paired_speedup(paired, 1, 0).low == 2);
	assert_int_equal(nuca_paired_fastest(paired, 2), 1);
	nuca_paired_select(paired, 1);
	assert_int_equal(nuca_paired_rounds(paired), 5);
	assert_true(nuca_paired_time(paired, 1).low == 8);
	assert_int_equal(nuca_paired_fastest(paired, 2), 0);
	nuca_paired_select(paired, 2);
	assert_true(nuca_paired_time(paired, 1).median == 0);
	nuca_paired_free(paired);
}

/* Records the steps of the batches: a digit for each subject that is set up, and '.' at the end. */
struct script {
	char steps[64];
	unsigned set_ups, fail_at;
	int failure;
};

static int
record_set_up(void *context, unsigned subject)
{
	struct script *script = context;

	nuca_append(script->steps, sizeof(script->steps), "%u", subject);
	return ++script->set_ups == script->fail_at ? script->failure : 0;
}

static int
record_tear_down(void *context, int status)
{
	struct script *script = context;

	nuca_append(script->steps, sizeof(script->steps), ".");
	return status;
}

static double
constant_trial(void *context UNUSED, unsigned subject, unsigned round UNUSED)
{
	return 1 + subject;
}

static struct nuca_comparison
scripted(struct script *script)
{
	static const struct nuca_batch_ops ops = {
		.set_up = record_set_up, .trial = constant_trial, .tear_down = record_tear_down};

	return (struct nuca_comparison){.ops = &ops,
					.context = script,
					.subjects = 3,
					.max_batches = 3,
					.batch_rounds = 2,
					.variants = 2};
}

static void
each_batch_starts_with_another_subject(void **state UNUSED)
{
	struct script script = {.fail_at = 5, .failure = NUCA_DROP_BATCH};
	struct nuca_comparison comparison = scripted(&script);

	assert_int_equal(nuca_comparison_run(&comparison), 0);
	assert_string_equal(script.steps, "012.12.201.");
	assert_int_equal(comparison.dropped_batches, 1);
	assert_int_equal(nuca_paired_rounds(comparison.paired[1]), 4);
	assert_true(nuca_paired_speedup(comparison.paired[0], 0, 2).median == 3);
	nuca_comparison_release(&comparison);
}

static void
an_error_ends_the_comparison_after_tearing_down(void **state UNUSED)
{
	struct script script = {.fail_at = 4, .failure = -ENOBUFS};
	struct nuca_comparison comparison = scripted(&script);

	assert_int_equal(nuca_comparison_run(&comparison), -ENOBUFS);
	assert_string_equal(script.steps, "012.1.");
	nuca_comparison_release(&comparison);
}

static void
the_budget_decides_how_many_batches_run(void **state UNUSED)
{
	struct script script = {0};
	struct nuca_comparison first = scripted(&script), second = first;
	struct nuca_comparison *both[] = {&first, &second};

	require(nuca_comparisons_run(both, 2, &(struct nuca_schedule){0}) == 0);
	assert_string_equal(script.steps, "");
	require(nuca_comparisons_run(both, 2, &(struct nuca_schedule){.run_all = true}) == 0);
	assert_string_equal(script.steps, "012.012.");
	require(nuca_comparisons_run(both, 2, &(struct nuca_schedule){.budget_ms = 3600000}) == 0);
	assert_true(first.batches == 3 && second.batches == 3);
	nuca_comparison_release(&first);
	nuca_comparison_release(&second);
}

/* The quantiles are those of any table of Student's t. */
static void
an_interval_narrows_as_students_t_says(void **state)
{
	static const double quantiles[][2] = {{2, 12.706}, {6, 2.571}, {10, 2.262}, {30, 2.045}};

	(void)state;
	for (unsigned i = 0; i < NUCA_COUNT(quantiles); i++) {
		struct nuca_sample sample = {0};
		double count = quantiles[i][0];
		struct nuca_interval interval;

		while (sample.count < count)
			nuca_sample_add(&sample, sample.count % 2 == 0 ? 4 : 6);
		interval = nuca_mean_interval(&sample);
		assert_true(fabs(interval.low + interval.high - 10) < 1e-9);
		assert_true(fabs((interval.high - 5) * sqrt(count - 1) - quantiles[i][1]) < 0.002);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_narrows_as_students_t_says),
		cmocka_unit_test(pairing_cancels_drift_and_order),
		cmocka_unit_test(classes_are_reported_apart),
		cmocka_unit_test(each_batch_starts_with_another_subject),
		cmocka_unit_test(an_error_ends_the_comparison_after_tearing_down),
		cmocka_unit_test(the_budget_decides_how_many_batches_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
