/* SPDX-License-Identifier: BSD-3-Clause */
/* When steering is turned on, and that it never names a slice that it cannot know. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

#define LINES (2 * NUCA_MIB / NUCA_LINE)

static void
assert_declines(struct fixture *fixture, const char *words)
{
	const struct nuca_steering *steering = fixture_open(fixture);

	assert_false(nuca_steering_active(steering));
	if (strstr(steering->reason, words) == NULL)
		fail_msg("'%s' does not mention '%s'", steering->reason, words);
}

/* Checks every claim about scattered pages, from an unaligned start, and counts the claims. */
static size_t
count_true_claims(struct fixture *fixture)
{
	char *start = (char *)fixture_map(fixture, 4 * NUCA_MIB, NUCA_PAGES_PLAIN) + 5 * NUCA_LINE;
	static uint8_t slices[LINES];
	size_t claims = 0;

	nuca_steering_slices(fixture->steering, start, LINES, slices);
	for (size_t line = 0; line < LINES; line++) {
		if (slices[line] == NUCA_SLICE_UNKNOWN)
			continue;
		assert_int_equal(slices[line], sim_slice(fixture->sim, start + line * NUCA_LINE));
		claims++;
	}
	return claims;
}

static void
slices_follow_physical_pages(void **state UNUSED)
{
	struct fixture fixture;

	fixture_start(&fixture, sim_gold_6134());
	fixture_name_profile(&fixture);
	fixture_open(&fixture);
	assert_int_equal(count_true_claims(&fixture), LINES);
	fixture_stop(&fixture);
}

static void
nothing_is_claimed_above_the_validated_range(void **state UNUSED)
{
	struct sim_conf machine = sim_haswell();
	struct fixture fixture;

	machine.nodes = 1;
	machine.address_bits = 36;
	fixture_start(&fixture, machine);
	fixture.profile->hash.top_bit = 34;
	fixture_name_profile(&fixture);
	fixture_open(&fixture);
	assert_in_range(count_true_claims(&fixture), LINES / 4, LINES * 3 / 4);
	fixture_stop(&fixture);
}

static void
without_the_privilege_a_profile_steers_by_page_patterns(void **state UNUSED)
{
	struct sim_conf machine = sim_haswell();
	struct fixture fixture;

	machine.unprivileged = true;
	fixture_start(&fixture, machine);
	fixture.settings.policy = NUCA_POLICY_AUTO;
	fixture.conf.for_pool = true;
	fixture.profile->pool_policy = NUCA_POLICY_CLOSEST_TWO;
	fixture.profile->pool_layout = NUCA_LAYOUT_CARVED;
	fixture_name_profile(&fixture);
	assert_true(fixture_open(&fixture)->by_patterns);
	assert_int_equal(fixture.steering->slices, 8);
	assert_int_equal(fixture.steering->policy, NUCA_POLICY_CLOSEST_TWO);
	assert_int_equal(fixture.steering->layout, NUCA_LAYOUT_CARVED);
	fixture.settings.timing_ms = 0;
	assert_declines(&fixture, "NUCASLICE_TIMING_MS");
	assert_int_equal(count_true_claims(&fixture), 0);
	fixture_stop(&fixture);
}

static void
a_guest_trusts_only_a_named_profile_with_rows(void **state UNUSED)
{
	struct sim_conf machine = sim_haswell();
	struct fixture fixture;

	machine.guest = true;
	fixture_start(&fixture, machine);
	assert_true(fixture_open(&fixture)->by_patterns);
	nuca_settings_set(&fixture.settings, "profile", "intel-8");
	assert_declines(&fixture, "guest");
	fixture_name_profile(&fixture);
	assert_true(fixture_open(&fixture)->unverified);
	fixture_stop(&fixture);
}

static void
a_shipped_hash_must_be_confirmed_by_timing(void **state UNUSED)
{
	struct sim_conf impostor = sim_haswell();
	struct fixture fixture;
	uint8_t found[NUCA_MAX_SLICES], truth[NUCA_MAX_SLICES];

	fixture_start(&fixture, sim_zen3());
	assert_false(fixture_open(&fixture)->by_patterns);
	assert_string_equal(fixture.steering->profile->name, "zen3");
	nuca_rank_slices(fixture.steering->rows + 8, 8, found);
	nuca_rank_slices(sim_row(fixture.sim, 1), 8, truth);
	assert_int_equal(found[0], truth[0]);
	fixture_stop(&fixture);

	impostor.id = sim_zen3().id;
	fixture_start(&fixture, impostor);
	assert_true(fixture_open(&fixture)->by_patterns);
	fixture.settings.timing_ms = 0;
	assert_declines(&fixture, "NUCASLICE_TIMING_MS");
	fixture_stop(&fixture);
}

static void
add_window(struct fixture *fixture, enum nuca_policy policy, size_t from_kib, size_t to_kib,
	   double speedup)
{
	fixture->profile->windows[fixture->profile->window_count++] =
		(struct nuca_window){policy, from_kib * NUCA_KIB, to_kib * NUCA_KIB, speedup};
	fixture_name_profile(fixture);
}

static void
auto_steers_only_on_evidence(void **state UNUSED)
{
	struct fixture fixture;

	fixture_start(&fixture, sim_zen3());
	fixture.settings.policy = NUCA_POLICY_AUTO;
	assert_declines(&fixture, "nucaslice probe");
	fixture_name_profile(&fixture);
	assert_declines(&fixture, "records no working set");
	add_window(&fixture, NUCA_POLICY_CLOSEST_ONE, 512, 1024, 1.1);
	add_window(&fixture, NUCA_POLICY_CLOSEST_TWO, 768, 2048, 1.2);
	assert_declines(&fixture, "not known");
	fixture.conf.working_set = 600 * NUCA_KIB;
	assert_int_equal(fixture_open(&fixture)->policy, NUCA_POLICY_CLOSEST_ONE);
	fixture.conf.working_set = 1024 * NUCA_KIB;
	assert_int_equal(fixture_open(&fixture)->policy, NUCA_POLICY_CLOSEST_TWO);

	fixture.profile->ranking_moves = true;
	fixture_name_profile(&fixture);
	assert_declines(&fixture, "NUCASLICE_FOLLOW_MS");
	fixture.settings.follow_ms = 100;
	assert_true(nuca_steering_active(fixture_open(&fixture)));
	fixture.conf.working_set = 4 * NUCA_MIB;
	assert_declines(&fixture, "4 MiB");
	fixture_stop(&fixture);
}

static void
auto_steers_pools_by_pool_policy_alone(void **state UNUSED)
{
	struct fixture fixture;

	fixture_start(&fixture, sim_haswell());
	fixture.settings.policy = NUCA_POLICY_AUTO;
	fixture.conf.working_set = 100 * NUCA_KIB;
	add_window(&fixture, NUCA_POLICY_CLOSEST_ONE, 512, 1024, 1.1);
	assert_declines(&fixture, "does not win");
	fixture.conf.working_set = 600 * NUCA_KIB;
	fixture.conf.for_pool = true;
	assert_declines(&fixture, "run `nucaslice probe` again");
	json_object_set_new(fixture.profile->notes, NUCA_POOL_TRIAL_NOTE, json_object());
	fixture_name_profile(&fixture);
	assert_declines(&fixture, "did not clearly win");
	fixture.profile->window_count = 0;
	fixture.profile->pool_policy = NUCA_POLICY_CLOSEST_ONE;
	fixture_name_profile(&fixture);
	assert_int_equal(fixture_open(&fixture)->policy, NUCA_POLICY_CLOSEST_ONE);
	fixture.profile->pool_policy = NUCA_POLICY_CLOSEST_TWO;
	fixture_name_profile(&fixture);
	assert_int_equal(fixture_open(&fixture)->policy, NUCA_POLICY_CLOSEST_TWO);
	assert_null(nuca_profile_parse("far", "{\"format\": 1, \"pool_policy\": \"farthest\"}"));
	assert_error_mentions("pool_policy");
	fixture_stop(&fixture);
}

static void
bad_settings_fail_even_under_spread(void **state UNUSED)
{
	struct fixture fixture;

	fixture_start(&fixture, sim_haswell());
	fixture.settings.policy = NUCA_POLICY_SPREAD;
	nuca_settings_set(&fixture.settings, "colors", "15-17");
	assert_null(nuca_steering_open(&fixture.conf));
	assert_error_mentions(
		"NUCASLICE_COLORS: 16-17 is out of range: this machine has 16 colours");
	fixture.settings.colors = 0;
	nuca_settings_set(&fixture.settings, "profile", "skx-18");
	assert_null(nuca_steering_open(&fixture.conf));
	assert_error_mentions("profile import");
	fixture_stop(&fixture);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slices_follow_physical_pages),
		cmocka_unit_test(nothing_is_claimed_above_the_validated_range),
		cmocka_unit_test(without_the_privilege_a_profile_steers_by_page_patterns),
		cmocka_unit_test(a_guest_trusts_only_a_named_profile_with_rows),
		cmocka_unit_test(a_shipped_hash_must_be_confirmed_by_timing),
		cmocka_unit_test(auto_steers_only_on_evidence),
		cmocka_unit_test(auto_steers_pools_by_pool_policy_alone),
		cmocka_unit_test(bad_settings_fail_even_under_spread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
