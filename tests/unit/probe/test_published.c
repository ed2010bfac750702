/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Probes of simulated machines with the published hash functions. With NUCA_TEST_EXHAUSTIVE set,
 * the slower tests take every function that they apply to, and not just a few.
 */
#include "unit/timing/truth.h"

#include <stdlib.h>

#define MAX_XOR_MASKS 4

static bool
is_chosen(const char *name, const char *usual)
{
	return getenv("NUCA_TEST_EXHAUSTIVE") != NULL || strstr(usual, name) != NULL;
}

static void
assert_counted_exactly(const char *name, struct sim_conf conf)
{
	struct nuca_profile *profile;
	struct sim *sim;

	conf.counters = conf.hash.slices;
	sim = must_simulate(&conf);
	profile = must_probe(sim);
	if (!same_hash(sim_hash(sim), &profile->hash, conf.address_bits))
		fail_msg("%s was not recovered: %s", name, json_dumps(profile->notes, 0));
	assert_string_equal(nuca_profile_note(profile, NULL, "method"), "counters");
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
counters_recover_every_function_exactly(UNUSED void **state)
{
	const char *name;
	json_t *function;

	json_object_foreach(published_functions(), name, function)
		assert_counted_exactly(name, published_machine(name));
}

/*
 * One changed bit makes a function that no shipped masks fit, with a table as awkward as a real
 * one.
 */
static void
counters_recover_them_without_the_shipped_masks(UNUSED void **state)
{
	const char *name;
	json_t *function;

	json_object_foreach(published_functions(), name, function) {
		struct sim_conf conf = published_machine(name);

		conf.hugepages = true;
		conf.hash.masks[0] ^= (uint64_t)1 << 29;
		if (is_chosen(name, "SKX_28 SPR_60 i9-13900KF maurice8"))
			assert_counted_exactly(name, conf);
	}
}

static void
assert_timed_well(const char *name, const struct sim_conf *conf)
{
	struct sim *sim = must_simulate(conf);
	struct nuca_profile *profile = must_probe(sim);
	double share;

	assert_string_equal(nuca_profile_note(profile, NULL, "method"), "timing");
	share = share_at_right_cost(sim, profile, conf->address_bits, 1);
	print_message("%s: %.2f%% of unseen lines at the right cost\n", name, 100 * share);
	assert_true(share >= 0.99);
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
timing_recovers_the_xor_only_functions(UNUSED void **state)
{
	const char *name;
	json_t *function;

	json_object_foreach(published_functions(), name, function) {
		struct sim_conf conf = published_machine(name);

		if (conf.hash.mask_count <= MAX_XOR_MASKS &&
		    is_chosen(name, "i5-7200U i7-4790 i7-11700KF SKX_16"))
			assert_timed_well(name, &conf);
	}
}

static void
timing_recovers_skx_18_with_the_gold_6134s_latencies(UNUSED void **state)
{
	struct sim_conf conf = sim_gold_6134();

	conf.hash = published_machine("SKX_18").hash;
	conf.hugepages = false;
	assert_timed_well("SKX_18", &conf);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counters_recover_every_function_exactly),
		cmocka_unit_test(counters_recover_them_without_the_shipped_masks),
		cmocka_unit_test(timing_recovers_the_xor_only_functions),
		cmocka_unit_test(timing_recovers_skx_18_with_the_gold_6134s_latencies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
