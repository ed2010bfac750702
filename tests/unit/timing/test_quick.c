/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranking, confirming and re-timing, on simulated machines. */
#include "truth.h"

#include "timing/follow.h"
#include "timing/timing.h"

#define BUDGET_MS 250
#define SEEDS 8

static float rows[256 * NUCA_MAX_SLICES];

/* Whether `claimed`'s hash is confirmed on `actual`. */
static bool
confirms(struct sim_conf actual, struct sim_conf claimed, unsigned budget_ms)
{
	struct sim *machine = must_simulate(&actual), *other = must_simulate(&claimed);
	bool confirmed = true;

	require(nuca_time_slices(sim_machine(machine), sim_hash(other), first_cpus(), 2, budget_ms,
				 rows, &confirmed) == 0);
	sim_free(machine);
	sim_free(other);
	return confirmed;
}

static void
ranks_and_confirms_the_true_hash(UNUSED void **state)
{
	const struct sim_conf confs[] = {sim_zen3(), sim_haswell(), sim_gold_6134(),
					 sim_mesh(60, 14, 5)};

	for (unsigned i = 0; i < NUCA_COUNT(confs); i++) {
		struct sim *sim = must_simulate(&confs[i]);
		const int cpus[] = {7, 0, 3};
		bool confirmed = false;

		require(nuca_time_slices(sim_machine(sim), sim_hash(sim), cpus, 3, BUDGET_MS, rows,
					 &confirmed) == 0);
		assert_true(confirmed);
		for (size_t j = 0; j < NUCA_COUNT(cpus); j++)
			assert_true_row(sim, cpus[j], rows + j * confs[i].hash.slices, 1.5F);
		assert_true(sim_elapsed_ms(sim) < 100);
		sim_free(sim);
	}
}

static void
keeps_to_its_budget_with_256_cpus(UNUSED void **state)
{
	struct sim_conf conf = sim_mesh(32, 12, 2);
	bool confirmed = false;
	struct sim *sim;

	conf.nodes = 4;
	conf.threads_per_core = 2;
	sim = must_simulate(&conf);
	require(nuca_time_slices(sim_machine(sim), sim_hash(sim), first_cpus(), 256, 150, rows,
				 &confirmed) == 0);
	assert_true(confirmed);
	assert_true(sim_elapsed_ms(sim) <= 150);
	for (int cpu = 0; cpu < 256; cpu++)
		assert_true_row(sim, cpu, rows + (size_t)cpu * 32, 2);
	sim_free(sim);
}

static void
never_confirms_a_wrong_hash(UNUSED void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct sim_conf zen3 = sim_zen3(), haswell = sim_haswell(), gold = sim_gold_6134();
		struct sim_conf other_table = sim_gold_6134(), other_high_bit = sim_haswell();
		unsigned budget_ms = seed % 2 ? 5 : 30;

		zen3.seed = haswell.seed = gold.seed = seed;
		other_table.seed = seed + 100;
		other_high_bit.hash.masks[0] ^= (uint64_t)1 << 33;
		assert_false(confirms(haswell, zen3, budget_ms));
		assert_false(confirms(gold, zen3, budget_ms));
		assert_false(confirms(zen3, haswell, budget_ms));
		assert_false(confirms(gold, other_table, budget_ms));
		assert_false(confirms(haswell, other_high_bit, budget_ms));
		assert_true(confirms(zen3, zen3, budget_ms));
	}
}

static void
never_confirms_on_a_flat_cache_however_it_drifts(UNUSED void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct sim_conf flat = sim_zen3();

		flat.flat = true;
		flat.seed = seed;
		flat.noise.drift = 0.06F * (float)seed;
		assert_false(confirms(flat, sim_zen3(), 5));
		assert_false(confirms(flat, sim_zen3(), 20));
	}
}

static void
confirms_only_page_local_hashes_in_a_guest(UNUSED void **state)
{
	struct sim_conf intel = sim_haswell(), amd = sim_zen3();

	intel.guest = amd.guest = amd.unprivileged = true;
	assert_true(confirms(amd, amd, BUDGET_MS));
	assert_false(confirms(intel, intel, BUDGET_MS));
	intel.hidden_hypervisor = true;
	assert_false(confirms(intel, intel, BUDGET_MS));
}

static void
says_what_stops_it(UNUSED void **state)
{
	struct sim_conf conf = sim_haswell();
	struct sim *sim = must_simulate(&conf);
	struct nuca_hash low = *sim_hash(sim);
	bool confirmed = true;

	low.top_bit = 20;
	assert_int_equal(
		nuca_time_slices(sim_machine(sim), &low, first_cpus(), 1, 5, rows, &confirmed),
		-ERANGE);
	assert_false(confirmed);
	assert_int_equal(nuca_time_slices(sim_machine(sim), sim_hash(sim), first_cpus(), 9, 5, rows,
					  &confirmed),
			 -EINVAL);
	assert_error_mentions("CPU 8");
	sim_free(sim);
	conf.unprivileged = true;
	sim = must_simulate(&conf);
	assert_int_equal(nuca_time_slices(sim_machine(sim), sim_hash(sim), first_cpus(), 1, 5, rows,
					  &confirmed),
			 -EPERM);
	assert_null(nuca_follower_create(sim_machine(sim), sim_hash(sim), 200));
	assert_int_equal(errno, EPERM);
	sim_free(sim);
}

/* Returns how many steps the row took. */
static unsigned
step_to_a_row(struct sim *sim, struct nuca_follower *follower, float *row)
{
	for (unsigned steps = 1; steps < 2000; steps++) {
		double before = sim_elapsed_ms(sim);
		bool done = nuca_follower_step(follower) == NUCA_FOLLOW_DONE;

		assert_true(sim_elapsed_ms(sim) - before <= 0.2);
		if (done) {
			memcpy(row, nuca_follower_row(follower),
			       sim_hash(sim)->slices * sizeof(*row));
			nuca_follower_release_row(follower);
			return steps;
		}
		sim_wait(sim, 10);
	}
	fail_msg("the follower never gave a row");
	return 0;
}

static void
the_follower_follows_a_moving_cpu_in_short_steps(UNUSED void **state)
{
	const struct sim_conf confs[] = {sim_zen3(), sim_gold_6134(), sim_mesh(56, 14, 3)};

	for (unsigned i = 0; i < NUCA_COUNT(confs); i++) {
		struct sim *sim = must_simulate(&confs[i]);
		struct nuca_follower *follower =
			nuca_follower_create(sim_machine(sim), sim_hash(sim), 200);
		float first[NUCA_MAX_SLICES] = {0}, later[NUCA_MAX_SLICES] = {0};

		require(follower != NULL);
		assert_in_range(step_to_a_row(sim, follower, first), 2, 100);
		assert_true_row(sim, 0, first, 3);
		step_to_a_row(sim, follower, later);
		assert_false(nuca_ranking_changed(first, later, confs[i].hash.slices));
		/* A move in the middle of a row must not give a blend of two. */
		for (unsigned step = 0; step < 3; step++)
			nuca_follower_step(follower);
		sim_move(sim);
		step_to_a_row(sim, follower, later);
		assert_true(nuca_ranking_changed(first, later, confs[i].hash.slices));
		assert_true_row(sim, 0, later, 3.5F);
		nuca_follower_step(follower);
		sim_set_cpu(sim, 2);
		step_to_a_row(sim, follower, later);
		assert_true_row(sim, 2, later, 3);
		nuca_follower_free(follower);
		sim_free(sim);
	}
}

static void
a_swap_of_near_equals_is_no_change(UNUSED void **state)
{
	const float before[] = {35, 36, 43, 51};

	assert_false(nuca_ranking_changed(before, (float[]){36.5F, 35, 43, 51}, 4));
	assert_false(nuca_ranking_changed(before, (float[]){45, 46, 61, 53}, 4));
	assert_true(nuca_ranking_changed(before, (float[]){39, 35, 43, 51}, 4));
	assert_false(nuca_ranking_changed(before, before, 0));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranks_and_confirms_the_true_hash),
		cmocka_unit_test(keeps_to_its_budget_with_256_cpus),
		cmocka_unit_test(never_confirms_a_wrong_hash),
		cmocka_unit_test(never_confirms_on_a_flat_cache_however_it_drifts),
		cmocka_unit_test(confirms_only_page_local_hashes_in_a_guest),
		cmocka_unit_test(says_what_stops_it),
		cmocka_unit_test(the_follower_follows_a_moving_cpu_in_short_steps),
		cmocka_unit_test(a_swap_of_near_equals_is_no_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
