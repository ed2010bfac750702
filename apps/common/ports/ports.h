/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK ports with their mbuf pools, and the lcores that poll their queues. */
#ifndef PORTS_H
#define PORTS_H

#include <rte_ethdev.h>

#include "common/ports/options.h"
#include "meter/records/counts.h"

#define PORT_BURST 32

/* A receive queue. Only its worker writes the counters; anyone may read them. */
struct port_queue {
	uint16_t port, id;
	unsigned worker; /* its lcore, counted from 0, which is the main one */
	uint64_t received, dropped;
} __attribute__((aligned(RTE_CACHE_LINE_SIZE)));

struct ports {
	struct port_options options;
	uint16_t ids[RTE_MAX_ETHPORTS];
	unsigned count, started;
	struct port_queue *queues; /* each has a transmit queue with the same id */
	unsigned queue_count;
	unsigned worker_count;	/* up to the last one that has a queue */
	unsigned polling_count; /* of those, the ones that have one */
	struct rte_mempool *pools[RTE_MAX_NUMA_NODES];
	uint64_t started_ns;
};

/* The index of the "--" that ends EAL's options, or `argc` if there is none. */
int ports_find_separator(int argc, char **argv);
/* Starts EAL with the arguments before that separator. */
int ports_start_eal(int argc, char **argv);
/* For threads that are no lcores: the allowed CPUs that have none, or else all that are allowed. */
const cpu_set_t *ports_spare_cpus(void);

/*
 * Chooses the ports, and assigns their queues to lcores on their NUMA nodes, or warns that it
 * cannot. `ports->options.symmetric_rss` then tells whether the NICs do keep each flow on one
 * lcore. Close the ports even after a failure.
 */
int ports_plan(struct ports *ports, const struct port_options *options);
/* Where a port's queues and mbufs go: its own NUMA node, if the cpuset allows memory from there. */
int ports_socket(uint16_t port);
/* The pools use --mbuf-pool-ops-name if it was given, and nucaslice's ops otherwise. */
int ports_start(struct ports *ports);
/* Returns how many mbufs had not come back to their pools, and writes how many there were. */
unsigned ports_close(struct ports *ports, unsigned *mbufs);

/* An mbuf pool like those of the ports. NULL for `ops` means nucaslice's. */
struct rte_mempool *ports_create_pool(const char *name, unsigned mbufs, int socket,
				      const char *ops);

uint64_t ports_received(const struct ports *ports);
/* Packets that a port lost for lack of room in its queues, or of mbufs. */
uint64_t ports_missed(uint16_t port);

/* Whether the packets or the time that the options allow are used up. */
bool ports_finished(const struct ports *ports);

/* The lcore of a worker. The main one is worker 0, and the others follow in order. */
unsigned ports_lcore(unsigned worker);
/* Runs `work` on each of the first `count` workers, and waits. Returns one failure, if any. */
int ports_run(unsigned count, int (*work)(unsigned worker, void *context), void *context);
/*
 * The same until the stop. Meanwhile a thread calls `report` ten times a second, and once more at
 * the end. Printing can block, so it is done there and never on an lcore.
 */
int ports_poll(unsigned count, int (*work)(unsigned worker, void *context),
	       void (*report)(void *context, bool last), void *context);

#endif
