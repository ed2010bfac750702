/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that DPDK does not know, that register, and that move. */
#include <pthread.h>

#include "harness.h"

struct visitor {
	struct rte_mempool *pool;
	bool registers;
	int slices[2]; /* of an mbuf got on the CPU of each lcore */
};

static void *
visit_both_cpus(void *argument)
{
	struct visitor *visitor = argument;

	if (visitor->registers && rte_thread_register() != 0)
		return NULL;
	for (unsigned lcore = 0; lcore < 2; lcore++) {
		rte_cpuset_t cpuset = rte_lcore_cpuset(lcore);
		struct rte_mbuf *mbuf;

		pthread_setaffinity_np(pthread_self(), sizeof(cpuset), &cpuset);
		mbuf = rte_pktmbuf_alloc(visitor->pool);
		visitor->slices[lcore] = mbuf != NULL ? (int)made_up_slice(packet_of(mbuf)) : -1;
		rte_pktmbuf_free(mbuf);
	}
	if (visitor->registers)
		rte_thread_unregister();
	return visitor;
}

static void
a_thread_gets_the_home_of_the_cpu_that_it_is_on(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);
	struct visitor visitor = {.pool = mbuf_pool(2047, 250, &settings)};

	needs_two_cpus();
	for (unsigned round = 0; round < 20; round++) {
		pthread_t thread;
		void *finished;

		visitor.registers = round % 2;
		require(pthread_create(&thread, NULL, visit_both_cpus, &visitor) == 0);
		pthread_join(thread, &finished);
		assert_non_null(finished);
		assert_int_equal(visitor.slices[0], 0);
		assert_int_equal(visitor.slices[1], 3);
	}
	assert_int_equal(rte_mempool_avail_count(visitor.pool), 2047);
	rte_mempool_free(visitor.pool);
}

int
test_threads(void)
{
	const struct CMUnitTest threads[] = {
		cmocka_unit_test(a_thread_gets_the_home_of_the_cpu_that_it_is_on),
	};

	return cmocka_run_group_tests(threads, NULL, NULL);
}
