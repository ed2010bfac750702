/* SPDX-License-Identifier: BSD-3-Clause */
/* Which figures of the pool trial let `auto` steer pools, and in which way. */
#include "measure/pool_evidence.h"
#include "support/support.h"

static const struct nuca_quartiles big_win = {1.1, 1.05, 1.15}, win = {1.05, 1.02, 1.08};
static const struct nuca_quartiles noisy = {1.05, 0.97, 1.1}, tie = {1, 0.99, 1.01};
static const struct nuca_quartiles loss = {0.97, 0.95, 0.99};

static struct nuca_pool_candidate
winner(enum nuca_policy policy, enum nuca_layout layout, struct nuca_quartiles gain)
{
	return (struct nuca_pool_candidate){
		policy, layout, {gain, gain}, {tie, tie}, {{"forward", tie}, {"pipeline", tie}}, 2};
}

static void
assert_chooses(const struct nuca_pool_evidence *evidence, enum nuca_policy policy,
	       enum nuca_layout layout)
{
	struct nuca_profile *profile = nuca_profile_parse(
		"old", "{\"format\": 1, \"pool_policy\": \"dynamic\", \"pool_layout\": \"dense\"}");
	const json_t *note;

	require(profile != NULL && nuca_record_pool_evidence(profile, evidence) == 0);
	assert_int_equal(profile->pool_policy, policy);
	assert_int_equal(profile->pool_layout, layout);
	note = json_object_get(profile->notes, NUCA_POOL_TRIAL_NOTE);
	assert_non_null(json_object_get(note, "serial_over_farthest"));
	assert_int_equal(json_array_size(json_object_get(note, "others")), evidence->count - 1);
	nuca_profile_free(profile);
}

static void
the_largest_gain_that_loses_nowhere_is_chosen(void **state UNUSED)
{
	struct nuca_pool_evidence evidence = {
		{winner(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_STRIDED, win),
		 winner(NUCA_POLICY_CLOSEST_TWO, NUCA_LAYOUT_CARVED, big_win)},
		2};
	struct nuca_pool_candidate *best = &evidence.candidates[1];
	struct nuca_quartiles *must_not_lose[] = {
		&best->serial.over_spread, &best->serial.over_farthest,
		&best->checks[0].over_spread, &best->checks[1].over_spread};

	assert_chooses(&evidence, NUCA_POLICY_CLOSEST_TWO, NUCA_LAYOUT_CARVED);
	for (size_t i = 0; i < NUCA_COUNT(must_not_lose); i++) {
		*must_not_lose[i] = loss;
		assert_chooses(&evidence, NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_STRIDED);
		*must_not_lose[i] = tie;
	}
}

static void
an_unclear_or_unchecked_gain_clears_the_choice(void **state UNUSED)
{
	const struct nuca_pool_speedups unclear[] = {
		{tie, win}, {noisy, win}, {win, tie}, {win, noisy}};
	struct nuca_pool_evidence evidence = {
		{winner(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED, win)}, 1};

	for (size_t i = 0; i < NUCA_COUNT(unclear); i++) {
		evidence.candidates[0].evicted = unclear[i];
		assert_chooses(&evidence, NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO);
	}
	evidence.candidates[0].evicted = (struct nuca_pool_speedups){win, win};
	evidence.candidates[0].check_count = 0;
	assert_chooses(&evidence, NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_largest_gain_that_loses_nowhere_is_chosen),
		cmocka_unit_test(an_unclear_or_unchecked_gain_clears_the_choice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
