/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters that every pool keeps, and the line that says when one is exhausted. */
#include "harness.h"

#define MBUFS 2047
#define CACHE 32

static struct rte_mbuf *mbufs[MBUFS];

static struct nuca_mempool_counters
counters_of(const struct rte_mempool *pool)
{
	struct nuca_mempool_counters counters;

	require(nuca_mempool_counters(pool, &counters) == 0);
	return counters;
}

static void
take_singly(struct rte_mempool *pool, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		require((mbufs[i] = rte_pktmbuf_alloc(pool)) != NULL);
}

static void
a_peak_is_kept_though_nobody_looked(void **state UNUSED)
{
	for (unsigned kind = 0; kind < 8; kind++) {
		struct rte_mempool *pool =
			pool_of_kind(kind / 2, NUCA_TRACK_ON, MBUFS, kind % 2 * CACHE);
		struct nuca_mempool_counters counters;

		take_singly(pool, 1000);
		rte_pktmbuf_free_bulk(&mbufs[100], 900);
		counters = counters_of(pool);
		assert_int_equal(counters.size, MBUFS);
		assert_int_equal(counters.in_use, 100);
		assert_in_range(counters.peak_in_use, 1000 - CACHE, 1000 + CACHE);
		assert_int_equal(counters.cached, nuca_mempool_cached(pool, 0));
		assert_int_equal(counters.gets - counters.puts, 100 + counters.cached);
		assert_in_range(counters.gets, 1000, 1000 + CACHE);
		assert_int_equal(nuca_mempool_report_held(pool), kind / 2 == 3 ? 100 : -ENOTSUP);
		rte_mempool_free(pool);
	}
}

static void
only_a_get_that_the_program_sees_fail_is_exhaustion(void **state UNUSED)
{
	/* The cache's size decides how many objects are left when the first refill fails. */
	static const unsigned caches[] = {CACHE, 50, 250};

	for (unsigned i = 0; i < 4 * NUCA_COUNT(caches); i++) {
		struct rte_mempool *pool = pool_of_kind(i % 4, NUCA_TRACK_ON, MBUFS, caches[i / 4]);

		take_singly(pool, MBUFS);
		assert_int_equal(counters_of(pool).failed_gets, 0);
		assert_null(strstr(last_message(), "exhausted"));
		for (unsigned tries = 0; tries < 5; tries++)
			assert_null(rte_pktmbuf_alloc(pool));
		assert_int_equal(counters_of(pool).failed_gets, 5);
		assert_int_equal(counters_of(pool).peak_in_use, MBUFS);
		assert_non_null(strstr(last_message(), "exhausted: a get of 1 failed"));
		assert_non_null(strstr(last_message(), "so far: 1)"));
		rte_mempool_free(pool);
	}
}

/* The driver cannot tell such a cache's refill from any other get. */
static void
a_cache_of_the_programs_own_fails_only_near_the_end(void **state UNUSED)
{
	struct rte_mempool_cache *cache = rte_mempool_cache_create(100, SOCKET_ID_ANY);
	struct rte_mempool *pool = pool_of_kind(1, NUCA_TRACK_ON, MBUFS, 0);
	unsigned taken = 0;
	void *object;

	while (rte_mempool_generic_get(pool, &object, 1, cache) == 0)
		assert_true(++taken > MBUFS - 101 || counters_of(pool).failed_gets == 0);
	assert_int_equal(taken, MBUFS);
	assert_true(counters_of(pool).failed_gets > 0);
	rte_mempool_cache_free(cache);
	rte_mempool_free(pool);
}

/* As Intel's AVX-512 PMDs refill. The latest failure may yet be followed by a smaller get. */
static void
refills_with_no_second_try_count(void **state UNUSED)
{
	struct rte_mempool *pool = pool_of_kind(1, NUCA_TRACK_ON, MBUFS, CACHE);

	take_singly(pool, MBUFS);
	for (unsigned i = 0; i < 5; i++)
		require(rte_mempool_ops_dequeue_bulk(pool, pool->local_cache[0].objs, 2 * CACHE) <
			0);
	assert_int_equal(counters_of(pool).failed_gets, 4);
	rte_mempool_free(pool);
}

static int
free_twenty(void *unused UNUSED)
{
	rte_pktmbuf_free_bulk(mbufs, 20);
	return 0;
}

static void
the_line_counts_other_caches_and_freeing_the_pool_is_silent(void **state UNUSED)
{
	for (unsigned fails = 0; fails < 2; fails++) {
		struct rte_mempool *pool = pool_of_kind(1, NUCA_TRACK_ON, MBUFS, CACHE);

		take_singly(pool, MBUFS);
		on_worker(free_twenty, NULL);
		if (fails)
			assert_null(rte_pktmbuf_alloc(pool));
		rte_mempool_free(pool);
		assert_int_equal(strstr(last_message(), "exhausted") != NULL, fails);
	}
	assert_non_null(strstr(last_message(), "2027 of 2047 objects in use and 20 in other"));
}

int
test_counters(void)
{
	const struct CMUnitTest counters[] = {
		cmocka_unit_test(a_peak_is_kept_though_nobody_looked),
		cmocka_unit_test(only_a_get_that_the_program_sees_fail_is_exhaustion),
		cmocka_unit_test(a_cache_of_the_programs_own_fails_only_near_the_end),
		cmocka_unit_test(refills_with_no_second_try_count),
		cmocka_unit_test(the_line_counts_other_caches_and_freeing_the_pool_is_silent),
	};

	return cmocka_run_group_tests(counters, NULL, NULL);
}
