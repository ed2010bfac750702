/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting ports up, and taking them down. */
#include "common/ports/ports.h"

#include <stdlib.h>

#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>

#include <nucaslice/mempool.h>

#include "common/cli.h"

#define DESCRIPTORS 1024
#define POOL_CACHE 256
#define MIN_MBUFS 8192
#define QUEUE_MBUFS (2 * DESCRIPTORS + PORT_BURST)
#define CACHE_MBUFS (2 * POOL_CACHE)
/* What an mbuf takes, with room for gaps and for the queues. A small page holds only one. */
#define MBUF_BYTES_HUGE 3072
#define MBUF_BYTES_SMALL 4608
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)
#define RSS_BY_PORTS (RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP)

static bool
is_ours(const char *ops)
{
	return ops == NULL || strcmp(ops, NUCA_MEMPOOL_OPS) == 0;
}

struct rte_mempool *
ports_create_pool(const char *name, unsigned mbufs, int socket, const char *ops)
{
	struct rte_mempool *pool;

	if (is_ours(ops))
		return nuca_pktmbuf_pool_create(name, mbufs, POOL_CACHE, 0,
						RTE_MBUF_DEFAULT_BUF_SIZE, socket, NULL);
	pool = rte_pktmbuf_pool_create_by_ops(name, mbufs, POOL_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					      socket, ops);
	if (pool == NULL)
		return nuca_fail_null(
			rte_errno, "no pool of %u mbufs with the ops '%s': %s", mbufs, ops,
			rte_errno == EINVAL ? "no such ops" : rte_strerror(rte_errno));
	return pool;
}

/* The most queues on ports of this socket that one worker polls. */
static unsigned
most_queues(const struct ports *ports, int socket)
{
	unsigned queues[RTE_MAX_LCORE] = {0}, most = 0;

	for (unsigned i = 0; i < ports->queue_count; i++) {
		const struct port_queue *queue = &ports->queues[i];

		queues[queue->worker] += ports_socket(queue->port) == socket;
		most = NUCA_MAX(most, queues[queue->worker]);
	}
	return most;
}

static bool
mbufs_fit(unsigned mbufs, int socket)
{
	size_t each = rte_eal_has_hugepages() ? MBUF_BYTES_HUGE : MBUF_BYTES_SMALL;
	void *trial = rte_malloc_socket(NULL, mbufs * each, 0, socket);

	rte_free(trial);
	return trial != NULL;
}

/*
 * A steered pool gives a worker only the mbufs of its own slices, so it must be as many times
 * larger as there are slices. Where memory is short it gets less, and the driver says what that
 * costs.
 */
static unsigned
default_mbufs(const struct ports *ports, const char *name, int socket, const char *ops)
{
	unsigned least = NUCA_MAX(
		ports->queue_count * QUEUE_MBUFS + rte_lcore_count() * CACHE_MBUFS, MIN_MBUFS);
	unsigned per_worker = most_queues(ports, socket) * QUEUE_MBUFS + CACHE_MBUFS;
	/* A bad setting is reported when the pool is made. */
	int steered = is_ours(ops) ? nuca_mempool_size_for(name, per_worker, socket, NULL) : 0;
	unsigned mbufs = (unsigned)NUCA_MAX(steered, 0);

	while (mbufs > least && !mbufs_fit(mbufs, socket))
		mbufs -= mbufs / 4;
	return NUCA_MAX(mbufs, least);
}

static struct rte_mempool *
pool_on(struct ports *ports, int socket)
{
	const char *ops = rte_mbuf_user_mempool_ops();
	unsigned mbufs = ports->options.mbufs;
	char name[RTE_MEMPOOL_NAMESIZE];

	if (ports->pools[socket] != NULL)
		return ports->pools[socket];
	snprintf(name, sizeof(name), "mbufs_%d", socket);
	if (mbufs == 0)
		mbufs = default_mbufs(ports, name, socket, ops);
	ports->pools[socket] = ports_create_pool(name, mbufs, socket, ops);
	return ports->pools[socket];
}

/*
 * A Toeplitz key that repeats every 16 bits hashes both directions alike (Woo and Park, 2012). It
 * is given addresses only, so that fragments go where their flow does.
 */
static int
set_rss(const struct port_options *options, const struct rte_eth_dev_info *info,
	struct rte_eth_conf *conf, uint8_t key[UINT8_MAX])
{
	struct rte_eth_rss_conf *rss = &conf->rx_adv_conf.rss_conf;
	uint64_t ports = options->symmetric_rss ? 0 : RSS_BY_PORTS;

	rss->rss_hf = info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | ports);
	if (rss->rss_hf != 0)
		conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	if (!options->symmetric_rss)
		return 0;
	for (unsigned i = 0; i < UINT8_MAX; i++)
		key[i] = i % 2 == 0 ? 0x6d : 0x5a;
	rss->rss_key = key;
	rss->rss_key_len = info->hash_key_size;
	return rss->rss_hf != 0 ? 0
				: nuca_fail(ENOTSUP, "it has no RSS: leave out --symmetric-rss");
}

/* Turns the result of a DPDK call into 0, or an error that names the action. */
static int
checked(int status, const char *action)
{
	return status >= 0 ? 0 : nuca_fail(-status, "cannot %s: %s", action, rte_strerror(-status));
}

static int
configure(const struct ports *ports, uint16_t port)
{
	const struct port_options *options = &ports->options;
	struct rte_eth_conf conf = {.rxmode.mtu = options->mtu};
	uint16_t queues = (uint16_t)options->queues;
	static uint8_t key[UINT8_MAX];
	struct rte_eth_dev_info info;

	if (checked(rte_eth_dev_info_get(port, &info), "ask about it") < 0)
		return -errno;
	if (queues > NUCA_MIN(info.max_rx_queues, info.max_tx_queues))
		return nuca_fail(EINVAL, "%u queues are wanted, and it has %u", queues,
				 NUCA_MIN(info.max_rx_queues, info.max_tx_queues));
	if (queues > 1 && set_rss(options, &info, &conf, key) < 0)
		return -errno;
	if (options->mtu + FRAME_OVERHEAD > RTE_MBUF_DEFAULT_DATAROOM) {
		conf.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
		conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	} else {
		/*
		 * Fast free needs mbufs of one pool. Each transmit queue is fed by one receive
		 * queue.
		 */
		conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	}
	return checked(rte_eth_dev_configure(port, queues, queues, &conf), "configure it");
}

/* Moves frames of over 64 KiB to the end of a burst, where they count as not sent. */
static uint16_t
hold_back_giants(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count,
		 void *context)
{
	uint16_t kept = 0;

	(void)port, (void)queue, (void)context;
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];

		if (mbuf->pkt_len > UINT16_MAX)
			continue;
		mbufs[i] = mbufs[kept];
		mbufs[kept++] = mbuf;
	}
	return kept;
}

/* net_pcap reads a BIG TCP frame into too short a chain, and then crashes on writing it. */
static void
guard_pcap(uint16_t port, uint16_t queue)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port, &info) == 0 && strcmp(info.driver_name, "net_pcap") == 0)
		rte_eth_add_tx_callback(port, queue, hold_back_giants, NULL);
}

static int
start_port(struct ports *ports, uint16_t port)
{
	uint16_t rx_size = DESCRIPTORS, tx_size = DESCRIPTORS;
	unsigned socket = (unsigned)ports_socket(port);
	struct rte_mempool *pool;
	int status = configure(ports, port);

	if (status < 0)
		return status;
	pool = pool_on(ports, (int)socket);
	if (pool == NULL)
		return nuca_fail(
			errno, "%s%s", nuca_last_error(),
			errno == ENOMEM ? "; give EAL more memory, or ask for fewer --mbufs" : "");
	status = rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx_size, &tx_size);
	for (uint16_t id = 0; id < (uint16_t)ports->options.queues && status == 0; id++) {
		status = rte_eth_rx_queue_setup(port, id, rx_size, socket, NULL, pool);
		if (status == 0)
			status = rte_eth_tx_queue_setup(port, id, tx_size, socket, NULL);
		guard_pcap(port, id);
	}
	if (checked(status, "set up its queues") < 0 ||
	    checked(rte_eth_dev_start(port), "start it") < 0)
		return -errno;
	ports->started++;
	status = ports->options.promiscuous ? rte_eth_promiscuous_enable(port) : 0;
	/* A virtual device that lacks this mode receives every frame anyway. */
	return status == -ENOTSUP ? 0 : checked(status, "make it promiscuous");
}

int
ports_start(struct ports *ports)
{
	for (unsigned i = 0; i < ports->count; i++) {
		int status = start_port(ports, ports->ids[i]);

		if (status < 0)
			return nuca_fail(-status, "port %u: %s", ports->ids[i], nuca_last_error());
	}
	ports->started_ns = nuca_now_ns();
	return 0;
}

unsigned
ports_close(struct ports *ports, unsigned *mbufs)
{
	unsigned missing = 0;

	for (unsigned i = 0; i < ports->started; i++)
		if (rte_eth_dev_stop(ports->ids[i]) != 0)
			cli_say("port %u did not stop", ports->ids[i]);
	for (unsigned i = 0; i < ports->count; i++)
		rte_eth_dev_close(ports->ids[i]);
	*mbufs = 0;
	for (unsigned socket = 0; socket < RTE_MAX_NUMA_NODES; socket++) {
		if (ports->pools[socket] == NULL)
			continue;
		*mbufs += ports->pools[socket]->size;
		missing += rte_mempool_in_use_count(ports->pools[socket]);
		rte_mempool_free(ports->pools[socket]);
	}
	free(ports->queues);
	return missing;
}

uint64_t
ports_received(const struct ports *ports)
{
	uint64_t received = 0;

	for (unsigned i = 0; i < ports->queue_count; i++)
		received += NUCA_READ_ONCE(ports->queues[i].received);
	return received;
}

uint64_t
ports_missed(uint16_t port)
{
	struct rte_eth_stats stats;

	return rte_eth_stats_get(port, &stats) == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

bool
ports_finished(const struct ports *ports)
{
	const struct port_options *options = &ports->options;

	return (options->count != 0 && ports_received(ports) >= options->count) ||
	       (options->seconds > 0 &&
		(double)(nuca_now_ns() - ports->started_ns) >= options->seconds * 1e9);
}
