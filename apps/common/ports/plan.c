/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ports are used, and which lcore polls which queue. */
#include <limits.h>
#include <stdlib.h>

#include <rte_bus.h>

#include "common/cli.h"
#include "common/ports/ports.h"
#include "host/nodes.h"

#define ANY_NODE SOCKET_ID_ANY
#define NO_WORKER UINT_MAX

static int
choose_ports(struct ports *ports)
{
	uint64_t missing = ports->options.mask;
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port) {
		uint64_t bit = port < 64 ? UINT64_C(1) << port : 0;

		if (ports->options.mask == 0 || ports->options.mask & bit)
			ports->ids[ports->count++] = port;
		missing &= ~bit;
	}
	if (rte_eth_dev_count_avail() == 0)
		return nuca_fail(ENODEV, "there are no ports: bind a NIC to DPDK, or add a --vdev");
	if (missing != 0)
		return cli_bad_usage("-p: there is no port %d", __builtin_ctzll(missing));
	return 0;
}

/* ANY_NODE for a virtual device, which reports the main lcore's node without being on any. */
static int
node_of(uint16_t port)
{
	int node = rte_eth_dev_socket_id(port);
	struct rte_eth_dev_info info;

	if (node < 0 || node >= RTE_MAX_NUMA_NODES || rte_eth_dev_info_get(port, &info) != 0 ||
	    rte_dev_bus(info.device) == rte_bus_find_by_name("vdev"))
		return ANY_NODE;
	return node;
}

int
ports_socket(uint16_t port)
{
	int socket = rte_eth_dev_socket_id(port);

	if (socket < 0 || socket >= RTE_MAX_NUMA_NODES || !nuca_host_node_allowed(socket))
		socket = (int)rte_socket_id();
	for (unsigned i = 0; i < rte_socket_count() && !nuca_host_node_allowed(socket); i++)
		socket = rte_socket_id_by_idx(i);
	return socket;
}

/* ANY_NODE for an lcore whose CPUs are on several. */
static int
node_of_worker(unsigned worker)
{
	return (int)rte_lcore_to_socket_id(ports_lcore(worker));
}

/* Whether a worker is on the node that has a port's queues and mbufs, as far as either has one. */
static bool
is_near(unsigned worker, uint16_t port)
{
	return node_of(port) == ANY_NODE || node_of_worker(worker) == ANY_NODE ||
	       node_of_worker(worker) == ports_socket(port);
}

/* Lists the workers that are near one of the ports, or all if none is. Returns their number. */
static unsigned
list_near_workers(const struct ports *ports, unsigned *workers)
{
	unsigned count = 0;

	for (unsigned worker = 0; worker < rte_lcore_count(); worker++) {
		bool near = false;

		for (unsigned i = 0; i < ports->count && !near; i++)
			near = is_near(worker, ports->ids[i]);
		if (near)
			workers[count++] = worker;
	}
	if (count == 0)
		for (; count < rte_lcore_count(); count++)
			workers[count] = count;
	return count;
}

/* With -q N, the first worker that has fewer than N queues. Otherwise the one that has fewest. */
static unsigned
choose_worker(const struct port_options *options, const unsigned *loads, uint16_t port, bool near)
{
	unsigned best = NO_WORKER;

	for (unsigned worker = 0; worker < rte_lcore_count(); worker++) {
		if (near && !is_near(worker, port))
			continue;
		if (loads[worker] < options->queues_per_lcore)
			return worker;
		if (options->queues_per_lcore == 0 &&
		    (best == NO_WORKER || loads[worker] < loads[best]))
			best = worker;
	}
	return best;
}

/* Gives a worker to each queue that still has none, if there is one for it. */
static void
deal_queues(struct ports *ports, unsigned *loads, bool near)
{
	for (unsigned i = 0; i < ports->queue_count; i++) {
		struct port_queue *queue = &ports->queues[i];

		if (queue->worker != NO_WORKER)
			continue;
		queue->worker = choose_worker(&ports->options, loads, queue->port, near);
		if (queue->worker != NO_WORKER)
			loads[queue->worker]++;
	}
}

static void
assign_workers(struct ports *ports)
{
	unsigned loads[RTE_MAX_LCORE] = {0}, near[RTE_MAX_LCORE];
	unsigned near_count = list_near_workers(ports, near);

	/* With symmetric RSS, queue n of every port has the same flows, and so the same worker. */
	for (unsigned i = 0; i < ports->queue_count && ports->options.symmetric_rss; i++) {
		ports->queues[i].worker = near[ports->queues[i].id % near_count];
		loads[ports->queues[i].worker]++;
	}
	/* Queues with no worker on their node go last, to leave other queues their near ones. */
	deal_queues(ports, loads, true);
	deal_queues(ports, loads, false);
	for (unsigned worker = 0; worker < rte_lcore_count(); worker++)
		if (loads[worker] > 0) {
			ports->worker_count = worker + 1;
			ports->polling_count++;
		}
}

static void
warn_about_nodes(const struct ports *ports, uint16_t port)
{
	int node = node_of(port);

	if (node != ANY_NODE && node != ports_socket(port)) {
		cli_say("port %u is on NUMA node %d, whose memory the cpuset forbids: its mbufs are on "
			"node %d, which is slower",
			port, node, ports_socket(port));
		return;
	}
	for (unsigned i = 0; i < ports->queue_count; i++) {
		unsigned worker = ports->queues[i].worker;

		if (ports->queues[i].port != port || is_near(worker, port))
			continue;
		cli_say("port %u is on NUMA node %d, but lcore %u polls it from node %d, which is "
			"slower: %s",
			port, node, ports_lcore(worker), node_of_worker(worker),
			ports->options.symmetric_rss
				? "--symmetric-rss wants its ports and lcores on one node"
				: "give EAL more lcores on the port's node");
		return;
	}
}

/*
 * Why a port with RSS cannot keep all traffic between two hosts on one queue, or NULL if it can.
 * i40e has a hash type for each transport protocol and none for IP as a whole. Left out, TCP and
 * UDP would all reach queue 0; put in, their ports are hashed too, and fragments stray from their
 * flow.
 */
static const char *
symmetric_rss_obstacle(uint16_t port)
{
	const uint64_t whole_ip = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6;
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port, &info) != 0 || info.flow_type_rss_offloads == 0)
		return NULL;
	if ((info.flow_type_rss_offloads & whole_ip) != whole_ip)
		return "cannot hash TCP and UDP by their addresses alone";
	return info.hash_key_size == 0 ? "states no size for an RSS key" : NULL;
}

static void
settle_rss(struct ports *ports)
{
	struct port_options *options = &ports->options;
	unsigned near[RTE_MAX_LCORE];

	if (options->queues == 0)
		options->queues = options->symmetric_rss ? list_near_workers(ports, near) : 1;
	for (unsigned i = 0; i < ports->count && options->symmetric_rss && options->queues > 1;
	     i++) {
		const char *obstacle = symmetric_rss_obstacle(ports->ids[i]);

		if (obstacle == NULL)
			continue;
		cli_say("--symmetric-rss: port %u %s, so the NICs spread the packets as usual, and "
			"flows are brought together in software",
			ports->ids[i], obstacle);
		options->symmetric_rss = false;
	}
}

static int
list_queues(struct ports *ports)
{
	unsigned per_lcore = ports->options.queues_per_lcore;
	unsigned count = ports->count * ports->options.queues;

	if (per_lcore != 0 && count > per_lcore * rte_lcore_count())
		return cli_bad_usage("-q: %u queues, %u to an lcore, need %u lcores, not %u", count,
				     per_lcore, (count - 1) / per_lcore + 1, rte_lcore_count());
	ports->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, count * sizeof(*ports->queues));
	if (ports->queues == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	for (unsigned number = 0; number < count; number++)
		ports->queues[number] =
			(struct port_queue){.port = ports->ids[number % ports->count],
					    .id = (uint16_t)(number / ports->count),
					    .worker = NO_WORKER};
	ports->queue_count = count;
	return 0;
}

int
ports_plan(struct ports *ports, const struct port_options *given)
{
	struct port_options *options = &ports->options;
	int status;

	*ports = (struct ports){.options = *given};
	if (options->symmetric_rss && options->queues_per_lcore != 0)
		return cli_bad_usage("--symmetric-rss deals out the queues itself: leave out -q");
	status = choose_ports(ports);
	if (status < 0)
		return status;
	settle_rss(ports);
	status = list_queues(ports);
	if (status < 0)
		return status;
	assign_workers(ports);
	for (unsigned i = 0; i < ports->count; i++)
		warn_about_nodes(ports, ports->ids[i]);
	return 0;
}
