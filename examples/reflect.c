/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A whole network function: sends each frame on port 0 back where it came from, in mbufs from a
 * nucaslice pool. It stops on SIGINT, or after COUNT frames.
 *
 *   cc reflect.c -o reflect $(pkg-config --cflags --libs nucaslice-dpdk)
 *   ./reflect --no-pci --no-huge --vdev net_null0 -- 1000000
 */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include <nucaslice.h>

#define PORT 0
#define BURST 32
#define RING 1024
#define MBUFS 8191
#define CACHE 256

static volatile sig_atomic_t stopping;

static void
stop(int signal_number)
{
	stopping = signal_number;
}

static void
start_port(struct rte_mempool *pool)
{
	static const struct rte_eth_conf defaults;

	if (rte_eth_dev_configure(PORT, 1, 1, &defaults) < 0 ||
	    rte_eth_rx_queue_setup(PORT, 0, RING, rte_socket_id(), NULL, pool) < 0 ||
	    rte_eth_tx_queue_setup(PORT, 0, RING, rte_socket_id(), NULL) < 0 ||
	    rte_eth_dev_start(PORT) < 0)
		rte_exit(EXIT_FAILURE, "cannot start port %d\n", PORT);
}

static unsigned
reflect_burst(void)
{
	struct rte_mbuf *frames[BURST];
	uint16_t received = rte_eth_rx_burst(PORT, 0, frames, BURST), sent;

	for (unsigned i = 0; i < received; i++) {
		struct rte_ether_hdr *header = rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *);
		struct rte_ether_addr sender = header->src_addr;

		header->src_addr = header->dst_addr;
		header->dst_addr = sender;
	}
	sent = rte_eth_tx_burst(PORT, 0, frames, received);
	rte_pktmbuf_free_bulk(frames + sent, received - sent);
	return sent;
}

static void
report(const struct rte_mempool *pool)
{
	struct nuca_mempool_stats stats;

	if (nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats) < 0)
		printf("no statistics: %s\n", nuca_last_error());
	else if (stats.steering)
		printf("steered with %s, home rate %.2f\n", nuca_policy_name(stats.policy),
		       stats.home_rate);
	else
		printf("not steered: %s\n", stats.reason);
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	uint64_t count, sent = 0;
	struct rte_mempool *pool;

	if (used < 0)
		return EXIT_FAILURE;
	count = used + 1 < argc ? strtoull(argv[used + 1], NULL, 10) : UINT64_MAX;

	/* NULL takes the settings from the NUCASLICE_ variables. */
	pool = nuca_pktmbuf_pool_create("frames", MBUFS, CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					(int)rte_socket_id(), NULL);
	if (pool == NULL)
		rte_exit(EXIT_FAILURE, "%s\n", nuca_last_error());
	start_port(pool);

	signal(SIGINT, stop);
	while (!stopping && sent < count)
		sent += reflect_burst();
	printf("reflected %" PRIu64 " frames\n", sent);
	report(pool);

	rte_eth_dev_stop(PORT);
	rte_eth_dev_close(PORT);
	rte_mempool_free(pool);
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
