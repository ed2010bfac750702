/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The whole driver at once, for ThreadSanitizer: two lcores that forward and trade, a thread that
 * DPDK does not know, a thread that counts, and pools that come and go.
 */
#include <pthread.h>
#include <unistd.h>

#include <rte_launch.h>

#include "harness.h"

#define MBUFS 8191
#define RING 256
#define BURST 32
#define BURSTS_PER_PHASE 3000
#define PHASES 6

static struct rte_mempool *pool;
static struct rte_mbuf *mailbox;
static unsigned running, launches;
static int worker_status;

/* Each packet is written without atomics, so two holders of one mbuf would be reported too. */
static int
forward(void *unused UNUSED)
{
	struct rte_mbuf *ring[RING];
	int status = rte_pktmbuf_alloc_bulk(pool, ring, RING);

	for (unsigned step = 0; status == 0 && step < PHASES * BURSTS_PER_PHASE; step++) {
		struct rte_mbuf **slots = &ring[step * BURST % RING];

		for (unsigned i = 0; i < BURST; i++)
			++*packet_of(slots[i]);
		if (step / BURSTS_PER_PHASE % 2 == 1)
			slots[0] = __atomic_exchange_n(&mailbox, slots[0], __ATOMIC_ACQ_REL);
		rte_pktmbuf_free_bulk(slots, BURST);
		status = rte_pktmbuf_alloc_bulk(pool, slots, BURST);
	}
	if (status == 0)
		rte_pktmbuf_free_bulk(ring, RING);
	return status;
}

/* DPDK is not built with the sanitizer, so the order that its launch gives is stated again. */
static int
forward_on_worker(void *unused UNUSED)
{
	if (__atomic_load_n(&launches, __ATOMIC_ACQUIRE) > 0)
		__atomic_store_n(&worker_status, forward(NULL), __ATOMIC_RELEASE);
	return 0;
}

static void *
forward_unregistered(void *status)
{
	*(int *)status = forward(NULL);
	return NULL;
}

static void *
look_on(void *settings)
{
	while (NUCA_READ_ONCE(running)) {
		struct nuca_mempool_stats stats;

		rte_mempool_get_ops(pool->ops_index)->get_count(pool);
		nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats);
		rte_mempool_free(
			nuca_pktmbuf_pool_create("brief", 63, 8, 0, 256, SOCKET_ID_ANY, settings));
		usleep(5000);
	}
	return NULL;
}

static void
run_with(enum nuca_policy policy, enum nuca_track track)
{
	struct nuca_settings settings = steered(policy, NUCA_LAYOUT_AUTO);
	pthread_t unregistered, onlooker;
	int status = -1;

	settings.track = track;
	pool = mbuf_pool(MBUFS, 64, &settings);
	mailbox = rte_pktmbuf_alloc(pool);
	running = 1;
	require(pthread_create(&onlooker, NULL, look_on, &settings) == 0);
	require(pthread_create(&unregistered, NULL, forward_unregistered, &status) == 0);
	NUCA_WRITE_ONCE(worker_status, 1);
	__atomic_store_n(&launches, launches + 1, __ATOMIC_RELEASE);
	require(rte_eal_remote_launch(forward_on_worker, NULL, 1) == 0);
	assert_int_equal(forward(NULL), 0);
	rte_eal_wait_lcore(1);
	assert_int_equal(__atomic_load_n(&worker_status, __ATOMIC_ACQUIRE), 0);
	pthread_join(unregistered, NULL);
	NUCA_WRITE_ONCE(running, 0);
	pthread_join(onlooker, NULL);
	assert_int_equal(status, 0);
	rte_pktmbuf_free(mailbox);
	assert_int_equal(rte_mempool_avail_count(pool), MBUFS);
	rte_mempool_free(pool);
}

static void
no_policy_has_a_race(void **state UNUSED)
{
	run_with(NUCA_POLICY_CLOSEST_ONE, NUCA_TRACK_OFF);
	run_with(NUCA_POLICY_AUTO, NUCA_TRACK_OFF);
	run_with(NUCA_POLICY_SPREAD, NUCA_TRACK_OFF);
	run_with(NUCA_POLICY_SPREAD, NUCA_TRACK_SAMPLED);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(no_policy_has_a_race)};

	harness_start(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
