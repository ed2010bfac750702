/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool on a simulated machine whose CPUs move. */
#include <unistd.h>

#include <rte_eal.h>

#include "harness.h"
#include "sim/sim.h"

static struct sim *sim;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes this name. */
const struct nuca_machine *__wrap_nuca_machine_host(void);

const struct nuca_machine *
__wrap_nuca_machine_host(void)
{
	return sim_machine(sim);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* How many slices are nearer to lcore 0 than the mbuf that it gets. */
static unsigned
rank_of_mbuf(struct rte_mempool *pool)
{
	const float *row = sim_row(sim, (int)cpu_of(0));
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	unsigned nearer = 0;

	require(mbuf != NULL);
	for (unsigned slice = 0; slice < sim_hash(sim)->slices; slice++)
		nearer += row[slice] < sim_latency(sim, (int)cpu_of(0), packet_of(mbuf));
	rte_pktmbuf_free(mbuf);
	return nearer;
}

static void
move_and_recover(bool by_hand)
{
	struct nuca_settings settings;
	struct rte_mempool *pool;

	if (NUCA_MAX(cpu_of(0), cpu_of(1)) >= sim_machine(sim)->info.cpu_count)
		skip_because("the simulated machine lacks the lcores' CPUs");
	sim_set_cpu(sim, (int)cpu_of(0));
	nuca_settings_default(&settings);
	nuca_settings_set(&settings, "profile", "zen3");
	settings.policy = NUCA_POLICY_CLOSEST_ONE;
	/* Any period has the pool carved for every slice; an hour never comes. */
	settings.follow_ms = by_hand ? 3600000 : 100;
	pool = mbuf_pool(4095, 64, &settings);
	while (rank_of_mbuf(pool) < 5)
		sim_move(sim);
	/* Lcore 1 may be given the very nearest. */
	for (unsigned tries = 0; rank_of_mbuf(pool) > 1; tries++) {
		assert_in_range(tries, 0, 10000);
		if (by_hand)
			assert_in_range(nuca_mempool_retime(pool), 0, 1);
		usleep(1000);
	}
	assert_true(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

static void
an_lcore_that_re_times_itself_is_paired_anew(void **state UNUSED)
{
	move_and_recover(true);
}

static void
the_setting_does_so_for_unmodified_programs(void **state UNUSED)
{
	move_and_recover(false);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_lcore_that_re_times_itself_is_paired_anew),
		cmocka_unit_test(the_setting_does_so_for_unmodified_programs),
	};
	struct sim_conf machine = sim_zen3();
	int failures;

	sim = sim_create(&machine);
	harness_start(argc, argv);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	sim_free(sim);
	return failures > 0;
}
