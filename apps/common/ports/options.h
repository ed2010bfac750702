/* SPDX-License-Identifier: BSD-3-Clause */
/* The options for DPDK ports, which nucaslice-flow and nucaslice-l2fwd both take. */
#ifndef PORTS_OPTIONS_H
#define PORTS_OPTIONS_H

#include "common/cli.h"

/* Zero is the default for every member. */
struct port_options {
	uint64_t mask;
	unsigned queues; /* of each port */
	unsigned queues_per_lcore;
	unsigned mtu, mbufs;
	bool promiscuous, symmetric_rss;
	uint64_t count; /* of packets, after which to stop */
	double seconds;
};

#define PORT_MAX_QUEUES 1024

/* clang-format off */
#define PORT_OPTIONS_HELP \
	"  -p, --portmask HEX    the ports to use (all)\n" \
	"  --queues N            queues on each port (1; with --symmetric-rss, one per lcore)\n" \
	"  --symmetric-rss       trust the NICs to give both directions of a flow to one lcore,\n" \
	"                        which is otherwise seen to in software\n" \
	"  --mtu BYTES           for frames above 1500 bytes\n" \
	"  --mbufs N             mbufs on each socket (enough for the queues and slices)\n" \
	"  --duration SECONDS    stop after this long\n" \
	"  -c, --count N         stop once N packets have come\n"
/* clang-format on */

void port_options_add(struct cli_table *table, struct port_options *options);

#endif
