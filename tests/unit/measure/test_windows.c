/* SPDX-License-Identifier: BSD-3-Clause */
/* Which lines a benchmark takes, what counts as a win, and what the verdict then says. */
#include <string.h>

#include "measure/verdict.h"
#include "measure/windows.h"
#include "probe/write.h"
#include "support/support.h"

#define SLICES 8
#define DEPTH 512

static int
load_profile(void **state)
{
	*state = nuca_profile_load("zen3");
	return *state == NULL;
}

static int
free_profile(void **state)
{
	nuca_profile_free(*state);
	return 0;
}

static void
a_buffer_gives_each_line_of_a_share_once(void **state)
{
	const struct nuca_hash *hash = &((struct nuca_profile *)*state)->hash;
	struct nuca_share share = {.count = 2, .order = {5, 2, 0, 1, 3, 4, 6, 7}};
	struct nuca_buffer *buffer =
		nuca_buffer_create(nuca_machine_host(), hash, SLICES * DEPTH * NUCA_LINE, -1);
	void *lines[2 * DEPTH];

	require(buffer != NULL);
	assert_int_equal(nuca_buffer_depth(buffer), DEPTH);
	nuca_buffer_rewind(buffer, 0.9);
	require(nuca_buffer_take(buffer, NUCA_POLICY_CLOSEST_TWO, &share, 1, lines, 2 * DEPTH) ==
		0);
	for (unsigned i = 0; i < 2 * DEPTH; i++) {
		assert_int_equal(nuca_hash_slice(hash, (uintptr_t)lines[i]), share.order[i % 2]);
		assert_int_equal(((char *)lines[i])[NUCA_LINE - 1]++, 0);
	}
	assert_int_equal(nuca_buffer_take(buffer, NUCA_POLICY_CLOSEST_TWO, &share, 1, lines, 1),
			 -ENOSPC);
	nuca_buffer_rewind(buffer, 0.5);
	require(nuca_buffer_take_contiguous(buffer, lines, DEPTH) == 0);
	assert_ptr_equal(lines[DEPTH - 1], (char *)lines[0] + (DEPTH - 1) * NUCA_LINE);
	nuca_buffer_free(buffer);
}

static struct nuca_outcome
outcome(size_t bytes, double gain)
{
	return (struct nuca_outcome){.bytes = bytes,
				     .rounds = 40,
				     .gain = {gain, gain - 0.01, gain + 0.01},
				     .over_farthest = {1.3, 1.2, 1.4}};
}

static void
a_window_is_the_longest_run_of_wins(void **state UNUSED)
{
	struct nuca_outcome outcomes[] = {outcome(1, 1.3),  outcome(2, 0.9), outcome(3, 1.05),
					  outcome(4, 1.15), outcome(6, 1.1), outcome(8, 1.0)};
	struct nuca_window window = {0};

	assert_true(nuca_find_window(outcomes, NUCA_COUNT(outcomes), false, &window));
	assert_int_equal(window.min_bytes, 3);
	assert_int_equal(window.max_bytes, 6);
	assert_float_equal(window.speedup, 1.15, 1e-6);
}

static void
a_doubtful_gain_is_no_win(void **state UNUSED)
{
	struct nuca_outcome win = outcome(1, 1.1), doubtful[] = {win, win, win, win, win};
	struct nuca_window window = {0};

	assert_true(nuca_find_window(&win, 1, false, &window));
	doubtful[0].rounds = 2;
	doubtful[1].gain = (struct nuca_quartiles){1.1, 0.9, 1.3};
	doubtful[2].noise = 0.09;
	doubtful[3].over_farthest.low = 0.99;
	doubtful[4] = outcome(1, 1.015);
	assert_false(nuca_find_window(doubtful, NUCA_COUNT(doubtful), false, &window));
}

static void
a_safe_window_also_does_no_harm(void **state UNUSED)
{
	struct nuca_outcome outcomes[] = {outcome(1, 1.2), outcome(2, 1.1), outcome(3, 1.1)};
	struct nuca_window window = {0};

	assert_false(nuca_find_window(outcomes, NUCA_COUNT(outcomes), true, &window));
	outcomes[0].unstreamed = 0.96;
	outcomes[1].unstreamed = outcomes[2].unstreamed = 1;
	outcomes[0].fits_weakest = outcomes[1].fits_weakest = true;
	assert_true(nuca_find_window(outcomes, NUCA_COUNT(outcomes), true, &window));
	assert_int_equal(window.min_bytes, 2);
	assert_int_equal(window.max_bytes, 2);
}

static void
note_progress(void *context, const char *stage, double fraction)
{
	double *latest = context;

	assert_true(*stage != '\0' && fraction >= *latest && fraction <= 1);
	*latest = fraction;
}

static void
no_time_leaves_no_claims(void **state)
{
	struct nuca_profile *profile = *state;

	profile->window_count = 1;
	profile->slice_capacity = NUCA_MIB;
	require(nuca_measure_windows(profile, 0, NULL, NULL) == 0);
	assert_int_equal(profile->window_count, 0);
	assert_int_equal(profile->slice_capacity, 0);
}

/*
 * Only the form is checked: figures depend on the machine, and a stalled one may measure nothing.
 */
static void
measuring_leaves_a_profile_that_loads(void **state)
{
	struct nuca_profile *profile = *state, *loaded;
	const char *path = scratch_path("measured.json");
	double progress = 0;

	require(nuca_measure_windows(profile, 300, note_progress, &progress) == 0);
	require(nuca_profile_save(profile, path) == 0);
	loaded = nuca_profile_load(path);
	require(loaded != NULL);
	assert_int_equal(loaded->window_count, profile->window_count);
	assert_int_equal(json_array_size(json_object_get(json_object_get(loaded->notes, "speedup"),
							 "capacity")),
			 SLICES);
	nuca_profile_free(loaded);
}

static void
the_verdict_follows_the_windows(void **state)
{
	struct nuca_profile *profile = *state;
	struct nuca_profile_verdict verdict;

	nuca_judge_profile(NULL, &verdict);
	assert_non_null(strstr(verdict.headline, "nucaslice probe"));
	nuca_judge_profile(profile, &verdict);
	assert_false(verdict.wins);
	assert_string_equal(verdict.advice[1].settings, "");

	json_object_set_new(profile->notes, "speedup",
			    json_pack("{s:{s:{s:i, s:i, s:f}}}", "streaming_windows", "closest-one",
				      "min_bytes", 4096, "max_bytes", 8192, "speedup", 1.2));
	nuca_judge_profile(profile, &verdict);
	assert_non_null(strstr(verdict.headline, "only beside streaming data, at 4 KiB to 8 KiB"));
	assert_non_null(strstr(verdict.advice[1].text, "will not steer"));

	profile->windows[0] = (struct nuca_window){NUCA_POLICY_DYNAMIC, NUCA_MIB, NUCA_MIB, 1.05};
	profile->windows[1] =
		(struct nuca_window){NUCA_POLICY_CLOSEST_TWO, NUCA_MIB, 2 * NUCA_MIB, 1.12};
	profile->window_count = 2;
	nuca_judge_profile(profile, &verdict);
	assert_true(verdict.wins);
	assert_non_null(strstr(verdict.headline, "1 MiB to 2 MiB"));
	assert_string_equal(verdict.advice[1].settings, "NUCASLICE_POLICY=closest-two");
	assert_non_null(strstr(verdict.advice[0].text, "will not steer"));

	profile->pool_policy = NUCA_POLICY_CLOSEST_ONE;
	profile->ranking_moves = true;
	nuca_judge_profile(profile, &verdict);
	assert_non_null(strstr(verdict.advice[0].text, "Pools steer"));
	assert_non_null(strstr(verdict.advice[0].settings, "NUCASLICE_FOLLOW_MS="));
}

#define with_profile(test) cmocka_unit_test_setup_teardown(test, load_profile, free_profile)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		with_profile(a_buffer_gives_each_line_of_a_share_once),
		cmocka_unit_test(a_window_is_the_longest_run_of_wins),
		cmocka_unit_test(a_doubtful_gain_is_no_win),
		cmocka_unit_test(a_safe_window_also_does_no_harm),
		with_profile(no_time_leaves_no_claims),
		with_profile(measuring_leaves_a_profile_that_loads),
		with_profile(the_verdict_follows_the_windows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
