/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the forwarder's periodic report. */
#include <inttypes.h>

#include <nucaslice/mempool.h>

#include "l2fwd/l2fwd.h"
#include "util/util.h"

static void
print_port(struct rates *rates, uint16_t port, uint64_t elapsed_ns)
{
	const struct ports *ports = rates->ports;
	uint64_t received = 0, dropped = 0;

	for (unsigned i = 0; i < ports->queue_count; i++) {
		if (ports->queues[i].port != port)
			continue;
		dropped += NUCA_READ_ONCE(ports->queues[i].dropped);
		received += NUCA_READ_ONCE(ports->queues[i].received);
	}
	fprintf(rates->stream,
		"port %u -> %u: %8.3f Mpps, %" PRIu64 " received, %" PRIu64 " sent, %" PRIu64
		" dropped, %" PRIu64 " missed\n",
		port, rates->peers[port],
		1e3 * (double)(received - rates->received[port]) / (double)NUCA_MAX(elapsed_ns, 1),
		received, received - NUCA_MIN(dropped, received), dropped, ports_missed(port));
	rates->received[port] = received;
}

static void
print_pool(FILE *stream, const struct rte_mempool *pool)
{
	struct nuca_mempool_stats stats;

	fprintf(stream, "pool %s: ops %s", pool->name, rte_mempool_get_ops(pool->ops_index)->name);
	if (nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats) < 0)
		fputc('\n', stream);
	else if (!stats.steering)
		fprintf(stream, ", no home rate: not steering (%s)\n", stats.reason);
	else if (stats.home_rate < 0)
		fprintf(stream, ", %s, no home rate yet\n", nuca_policy_name(stats.policy));
	else
		fprintf(stream, ", %s, home rate %.1f%%\n", nuca_policy_name(stats.policy),
			100 * stats.home_rate);
}

void
rates_print(struct rates *rates)
{
	const struct ports *ports = rates->ports;
	uint64_t now_ns = nuca_now_ns();

	for (unsigned i = 0; i < ports->count; i++)
		print_port(rates, ports->ids[i], now_ns - rates->since_ns);
	rates->since_ns = now_ns;
	for (unsigned socket = 0; socket < RTE_MAX_NUMA_NODES; socket++)
		if (ports->pools[socket] != NULL)
			print_pool(rates->stream, ports->pools[socket]);
	fflush(rates->stream);
}
