/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool on a simulated machine whose CPUs move. */
#include <semaphore.h>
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

static struct nuca_settings
following_settings(unsigned follow_ms)
{
	struct nuca_settings settings;

	if (NUCA_MAX(cpu_of(0), cpu_of(1)) >= sim_machine(sim)->info.cpu_count)
		skip_because("the simulated machine lacks the lcores' CPUs");
	sim_set_cpu(sim, (int)cpu_of(0));
	nuca_settings_default(&settings);
	nuca_settings_set(&settings, "profile", "zen3");
	settings.policy = NUCA_POLICY_CLOSEST_ONE;
	settings.follow_ms = follow_ms;
	return settings;
}

static void
move_and_recover(bool by_hand)
{
	/* Any period has the pool carved for every slice; an hour never comes. */
	struct nuca_settings settings = following_settings(by_hand ? 3600000 : 100);
	struct rte_mempool *pool = mbuf_pool(4095, 64, &settings);

	while (rank_of_mbuf(pool) < 5)
		sim_move(sim);
	/* Lcore 1 may be given the very nearest. */
	for (unsigned tries = 0; rank_of_mbuf(pool) > 1; tries++) {
		assert_in_range(tries, 0, 10000);
		if (by_hand)
			assert_in_range(nuca_mempool_retime(pool), 0, 1);
		for (unsigned i = 0; i < 1000; i++)
			rte_pktmbuf_free(rte_pktmbuf_alloc(pool));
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

static const struct nuca_machine_ops *simulated_ops;
static bool stalls;
static sem_t stalled, resumed;

/* Stands for an lcore that is preempted in the middle of a step. */
static void
time_loads_or_stall(const struct nuca_machine *machine, const struct nuca_loads *loads,
		    float *cycles)
{
	if (__atomic_exchange_n(&stalls, false, __ATOMIC_RELAXED)) {
		sem_post(&stalled);
		sem_wait(&resumed);
	}
	simulated_ops->time_loads(machine, loads, cycles);
}

static int
retime(void *pool)
{
	return nuca_mempool_retime(pool) < 0;
}

static void
no_lcore_waits_for_anothers_step(void **state UNUSED)
{
	struct nuca_settings settings = following_settings(1);
	struct rte_mempool *pool = mbuf_pool(4095, 64, &settings);

	NUCA_WRITE_ONCE(stalls, true);
	require(rte_eal_remote_launch(retime, pool, 1) == 0);
	sem_wait(&stalled);
	usleep(2000);
	for (unsigned i = 0; i < 50000; i++)
		rte_pktmbuf_free(rte_pktmbuf_alloc(pool));
	assert_int_equal(nuca_mempool_retime(pool), 0);
	sem_post(&resumed);
	assert_int_equal(rte_eal_wait_lcore(1), 0);
	assert_true(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

static void
a_guests_pool_steers_and_follows_by_page_patterns(void **state UNUSED)
{
	struct sim_conf guest = sim_ice_lake_guest();
	struct nuca_settings settings;
	struct rte_mempool *pool;
	struct sim *zen3 = sim;

	guest.move_ms = 0;
	sim = sim_create(&guest);
	settings = following_settings(3600000);
	nuca_settings_set(&settings, "profile", "none");
	pool = mbuf_pool(8191, 64, &settings);
	assert_non_null(strstr(last_message(), "by page patterns"));
	assert_in_range(rank_of_mbuf(pool), 0, 1);
	while (rank_of_mbuf(pool) < 16)
		sim_move(sim);
	for (unsigned step = 0; step < 50; step++)
		assert_in_range(nuca_mempool_retime(pool), 0, 1);
	/* The objects that the lcore had in hand go back to their homes as it uses them. */
	for (unsigned i = 0; i < 1000; i++)
		rte_pktmbuf_free(rte_pktmbuf_alloc(pool));
	assert_in_range(rank_of_mbuf(pool), 0, 1);
	rte_mempool_free(pool);
	sim_free(sim);
	sim = zen3;
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_lcore_that_re_times_itself_is_paired_anew),
		cmocka_unit_test(the_setting_does_so_for_unmodified_programs),
		cmocka_unit_test(no_lcore_waits_for_anothers_step),
		cmocka_unit_test(a_guests_pool_steers_and_follows_by_page_patterns),
	};
	struct sim_conf machine = sim_zen3();
	static struct nuca_machine_ops ops;
	int failures;

	sim = sim_create(&machine);
	simulated_ops = sim_machine(sim)->ops;
	ops = *simulated_ops;
	ops.time_loads = time_loads_or_stall;
	((struct nuca_machine *)sim_machine(sim))->ops = &ops;
	sem_init(&stalled, 0, 0);
	sem_init(&resumed, 0, 0);
	harness_start(argc, argv);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
