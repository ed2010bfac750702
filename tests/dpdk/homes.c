/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers converge on their own mbufs, whatever DPDK's cache does. Judged by addresses alone. */
#include "compat.h"
#include "harness.h"

#define MBUFS 16383
#define RING 1024
#define BURST 32
#define WARM_UP (256 * 1024)
#define WORKER_HOME 3

struct worker {
	struct rte_mempool *pool;
	const struct rte_mempool_cache *caches;
	struct rte_mbuf *ring[RING];
	unsigned head;
	void (*release)(struct worker *worker, struct rte_mbuf **burst);
	/* The main lcore's mbufs. The worker frees one after each `gift_period` bursts. */
	struct rte_mbuf *gifts[RING];
	unsigned gift_count, gift_period;
	unsigned packets;
	unsigned by_slice[MADE_UP_SLICES];
};

static void
free_burst(struct worker *worker UNUSED, struct rte_mbuf **burst)
{
	rte_pktmbuf_free_bulk(burst, BURST);
}

static int
forward(void *argument)
{
	struct worker *worker = argument;

	memset(worker->by_slice, 0, sizeof(worker->by_slice));
	for (unsigned burst = 1; burst <= worker->packets / BURST; burst++) {
		struct rte_mbuf *received[BURST], **slots = &worker->ring[worker->head];

		memcpy(received, slots, sizeof(received));
		if (rte_pktmbuf_alloc_bulk(worker->pool, slots, BURST) != 0)
			return -1;
		worker->head = (worker->head + BURST) % RING;
		for (unsigned i = 0; i < BURST; i++)
			worker->by_slice[made_up_slice(packet_of(received[i]))]++;
		worker->release(worker, received);
		if (worker->gift_period > 0 && burst % worker->gift_period == 0 &&
		    worker->gift_count > 0)
			rte_pktmbuf_free(worker->gifts[--worker->gift_count]);
	}
	return 0;
}

/* The main lcore fills the ring, as starting a port does. */
static void
start_worker(struct worker *worker, unsigned mbufs, unsigned cache, struct nuca_settings settings)
{
	needs_two_cpus();
	*worker =
		(struct worker){.pool = mbuf_pool(mbufs, cache, &settings), .release = free_burst};
	worker->caches = worker->pool->local_cache;
	require(rte_pktmbuf_alloc_bulk(worker->pool, worker->ring, RING) == 0);
}

/* Returns the percentage of packets in the worker's nearest slice. */
static unsigned
run(struct worker *worker, unsigned packets)
{
	worker->packets = packets;
	on_worker(forward, worker);
	return 100 * worker->by_slice[WORKER_HOME] / packets;
}

static void
stop_worker(struct worker *worker)
{
	rte_pktmbuf_free_bulk(worker->ring, RING);
	rte_pktmbuf_free_bulk(worker->gifts, worker->gift_count);
	assert_int_equal(rte_mempool_avail_count(worker->pool), worker->pool->size);
	rte_mempool_free(worker->pool);
}

static unsigned
worker_cache_size(const struct worker *worker)
{
	return worker->caches[1].size;
}

static void
a_worker_converges_on_its_home(void **state UNUSED)
{
	static const unsigned caches[] = {0, 250, 512};
	struct worker worker;

	for (unsigned i = 0; i < 2 * NUCA_COUNT(caches); i++) {
		unsigned cache = caches[i / 2];

		start_worker(&worker, MBUFS, cache,
			     steered(NUCA_POLICY_CLOSEST_ONE,
				     i % 2 ? NUCA_LAYOUT_CARVED : NUCA_LAYOUT_AUTO));
		assert_int_equal(run(&worker, RING), 0);
		run(&worker, WARM_UP - RING);
		assert_int_equal(run(&worker, WARM_UP), 100);
		assert_true(cache == 0 || worker_cache_size(&worker) == 0);
		assert_true(stats_of(worker.pool, (int)cpu_of(1)).home_rate == 1);
		stop_worker(&worker);
	}
}

static void
each_policy_serves_the_slices_that_it_names(void **state UNUSED)
{
	static const struct {
		enum nuca_policy policy;
		unsigned percent[MADE_UP_SLICES];
	} cases[] = {
		{NUCA_POLICY_CLOSEST_TWO, {0, 0, 50, 50}},
		{NUCA_POLICY_CLOSEST_HALF, {0, 0, 50, 50}},
		{NUCA_POLICY_DYNAMIC, {0, 0, 0, 100}},
		{NUCA_POLICY_FARTHEST, {100, 0, 0, 0}},
	};
	struct worker worker;

	for (size_t i = 0; i < NUCA_COUNT(cases); i++) {
		start_worker(&worker, MBUFS, 0, steered(cases[i].policy, NUCA_LAYOUT_CARVED));
		run(&worker, 2 * RING);
		run(&worker, 6400);
		for (unsigned slice = 0; slice < MADE_UP_SLICES; slice++)
			assert_int_equal(worker.by_slice[slice], 64 * cases[i].percent[slice]);
		stop_worker(&worker);
	}
}

static void
take_gifts(struct worker *worker, unsigned count, unsigned period)
{
	require(rte_pktmbuf_alloc_bulk(worker->pool, worker->gifts, count) == 0);
	worker->gift_count = count;
	worker->gift_period = period;
}

static void
freeing_the_mbufs_of_others_does_not_spoil_it(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO));
	take_gifts(&worker, RING, 16);
	run(&worker, WARM_UP);
	assert_int_equal(run(&worker, WARM_UP), 100);
	assert_int_equal(worker.gift_count, 0);
	stop_worker(&worker);
}

/* Stopping and starting a port gives the worker's ring the main lcore's mbufs once more. */
static void
restart_port(struct worker *worker)
{
	run(worker, WARM_UP);
	rte_pktmbuf_free_bulk(worker->ring, RING);
	require(rte_pktmbuf_alloc_bulk(worker->pool, worker->ring, RING) == 0);
	assert_int_equal(run(worker, RING), 0);
	assert_int_equal(run(worker, RING), 100);
	stop_worker(worker);
}

static void
a_named_policy_is_at_home_one_lap_after_a_restart(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO));
	restart_port(&worker);
}

/* What the vector PMDs of Intel and sxe2 do under MBUF_FAST_FREE, without the mempool's own put. */
static void
free_into_cache(struct worker *worker, struct rte_mbuf **burst)
{
	struct rte_mempool_cache *cache = rte_mempool_default_cache(worker->pool, 1);

	memcpy(&cache->objs[cache->len], burst, BURST * sizeof(*burst));
	cache->len += BURST;
#if !NUCA_DPDK_SINCE(26, 11)
	if (cache->len < cache->flushthresh)
		return;
#endif
	rte_mempool_ops_enqueue_bulk(worker->pool, &cache->objs[cache->size],
				     cache->len - cache->size);
	cache->len = cache->size;
}

static void
a_pmd_that_fills_the_cache_itself_loses_nothing(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO));
	if (NUCA_DPDK_SINCE(26, 7))
		skip_because("no PMD of this DPDK does that");
	worker.release = free_into_cache;
	restart_port(&worker);
	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO));
	worker.release = free_into_cache;
	run(&worker, WARM_UP);
	stop_worker(&worker);
}

/* From DPDK 25.07, another thread's change to the threshold would be undefined behaviour. */
static void
under_auto_an_lcore_at_home_takes_only_its_own_cache_back(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO));
	assert_int_equal(worker_cache_size(&worker), 0);
	run(&worker, WARM_UP);
	assert_int_equal(worker_cache_size(&worker), 250);
	assert_int_equal(run(&worker, WARM_UP), 100);
	assert_ptr_equal(worker.pool->local_cache, worker.caches);
	assert_int_equal(worker.caches[0].size, 0);
	stop_worker(&worker);
}

static void
auto_gives_way_on_an_lcore_whose_home_is_too_small(void **state UNUSED)
{
	struct nuca_mempool_stats stats;
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO));
	run(&worker, WARM_UP);
	assert_int_equal(run(&worker, WARM_UP), 100);
	stop_worker(&worker);
	start_worker(&worker, RING + 700, 250, steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO));
	run(&worker, WARM_UP);
	stats = stats_of(worker.pool, (int)cpu_of(1));
	assert_true(stats.gave_way_small_home == 1 && stats.home_rate == 0);
	assert_int_equal(worker_cache_size(&worker), 250);
	stop_worker(&worker);
}

static int
free_gifts(void *argument)
{
	struct worker *worker = argument;

	while (worker->gift_count > 0)
		rte_pktmbuf_free(worker->gifts[--worker->gift_count]);
	return 0;
}

static void
under_auto_a_pipeline_gives_way_and_its_consumer_has_a_cache(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, MBUFS, 250, steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO));
	for (unsigned round = 0; round < WARM_UP / RING; round++) {
		take_gifts(&worker, RING, 0);
		on_worker(free_gifts, &worker);
	}
	assert_int_equal(worker_cache_size(&worker), 250);
	assert_int_equal(stats_of(worker.pool, NUCA_ALL_CPUS).gave_way_trading, 2);
	stop_worker(&worker);
}

static void
a_home_that_is_too_small_costs_no_packet(void **state UNUSED)
{
	struct worker worker;

	start_worker(&worker, RING + 700, 250,
		     steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED));
	run(&worker, WARM_UP);
	assert_in_range(run(&worker, WARM_UP), 50, 90);
	assert_true(stats_of(worker.pool, NUCA_ALL_CPUS).steals > 0);
	stop_worker(&worker);
}

int
test_homes(void)
{
	const struct CMUnitTest homes[] = {
		cmocka_unit_test(a_worker_converges_on_its_home),
		cmocka_unit_test(each_policy_serves_the_slices_that_it_names),
		cmocka_unit_test(freeing_the_mbufs_of_others_does_not_spoil_it),
		cmocka_unit_test(a_named_policy_is_at_home_one_lap_after_a_restart),
		cmocka_unit_test(a_pmd_that_fills_the_cache_itself_loses_nothing),
		cmocka_unit_test(under_auto_an_lcore_at_home_takes_only_its_own_cache_back),
		cmocka_unit_test(auto_gives_way_on_an_lcore_whose_home_is_too_small),
		cmocka_unit_test(under_auto_a_pipeline_gives_way_and_its_consumer_has_a_cache),
		cmocka_unit_test(a_home_that_is_too_small_costs_no_packet),
	};

	return cmocka_run_group_tests(homes, NULL, NULL);
}
