/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker behind a PMD that keeps a real RX ring, which the main lcore fills as it starts the
 * port. Port 0 is a vhost port that feeds port 1, a virtio-user port, from another pool.
 */
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "harness.h"

#define FEEDER 0
#define RECEIVER 1
#define RING 1024
#define BURST 32
#define PACKETS (256 * 1024)
#define WORKER_HOME 3

struct traffic {
	struct rte_mempool *source;
	unsigned wanted, received, at_home;
};

static void
start_port(uint16_t port, struct rte_mempool *pool)
{
	const struct rte_eth_conf conf = {0};

	require(rte_eth_dev_configure(port, 1, 1, &conf) == 0);
	require(rte_eth_rx_queue_setup(port, 0, RING, SOCKET_ID_ANY, NULL, pool) == 0);
	require(rte_eth_tx_queue_setup(port, 0, RING, SOCKET_ID_ANY, NULL) == 0);
	require(rte_eth_dev_start(port) == 0);
}

static void
feed(struct rte_mempool *source)
{
	struct rte_mbuf *burst[BURST];
	unsigned sent;

	if (rte_pktmbuf_alloc_bulk(source, burst, BURST) != 0)
		return;
	for (unsigned i = 0; i < BURST; i++)
		burst[i]->pkt_len = burst[i]->data_len = 64;
	sent = rte_eth_tx_burst(FEEDER, 0, burst, BURST);
	rte_pktmbuf_free_bulk(burst + sent, BURST - sent);
}

static int
receive(void *argument)
{
	struct traffic *traffic = argument;

	traffic->received = traffic->at_home = 0;
	for (unsigned idle = 0; traffic->received < traffic->wanted && idle < 20000;) {
		struct rte_mbuf *burst[BURST];
		unsigned count;

		feed(traffic->source);
		count = rte_eth_rx_burst(RECEIVER, 0, burst, BURST);
		for (unsigned i = 0; i < count; i++)
			traffic->at_home += made_up_slice(packet_of(burst[i])) == WORKER_HOME;
		traffic->received += count;
		rte_pktmbuf_free_bulk(burst, count);
		if (count == 0 && ++idle > 0)
			usleep(1000);
	}
	return traffic->received < traffic->wanted;
}

static void
converge_with_cache(unsigned cache, struct traffic *traffic)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);
	struct rte_mempool *pool = mbuf_pool(16383, cache, &settings);
	char devargs[512];

	snprintf(devargs, sizeof(devargs), "iface=%s", scratch_path("vhost.sock"));
	require(rte_eal_hotplug_add("vdev", "net_vhost0", devargs) == 0);
	start_port(FEEDER, traffic->source);
	snprintf(devargs, sizeof(devargs), "path=%s,queue_size=%d", scratch_path("vhost.sock"),
		 RING);
	require(rte_eal_hotplug_add("vdev", "net_virtio_user0", devargs) == 0);
	start_port(RECEIVER, pool);
	assert_true(rte_mempool_in_use_count(pool) >= RING);

	traffic->wanted = RING / 2;
	on_worker(receive, traffic);
	assert_int_equal(traffic->at_home, 0);
	traffic->wanted = PACKETS - RING;
	on_worker(receive, traffic);
	on_worker(receive, traffic);
	assert_int_equal(traffic->at_home, traffic->received);
}

static unsigned cache_size;

static void
a_worker_converges_behind_a_real_ring(void **state UNUSED)
{
	struct traffic traffic = {
		.source = rte_pktmbuf_pool_create_by_ops("source", 511, 0, 0, 512, SOCKET_ID_ANY,
							 "ring_mp_mc"),
	};

	needs_two_cpus();
	converge_with_cache(cache_size, &traffic);
}

/* The last argument is the size of the pool's caches. */
int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(a_worker_converges_behind_a_real_ring)};

	cache_size = (unsigned)strtoul(argv[argc - 1], NULL, 10);
	harness_start(argc - 1, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
