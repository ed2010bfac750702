/* SPDX-License-Identifier: BSD-3-Clause */
/* The options for DPDK ports, which nucaslice-flow and nucaslice-l2fwd both take. */
#ifndef PORTS_OPTIONS_H
#define PORTS_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Zero is the default for every member. */
struct port_options {
	uint64_t mask;
	uint64_t queues; /* of each port */
	uint64_t queues_per_lcore;
	uint64_t mtu, mbufs;
	bool promiscuous, symmetric_rss;
	uint64_t count; /* of packets, after which to stop */
	double seconds;
};

enum {
	PORT_OPTION_QUEUES = 0x200,
	PORT_OPTION_SYMMETRIC_RSS,
	PORT_OPTION_MTU,
	PORT_OPTION_MBUFS,
	PORT_OPTION_DURATION,
};

#define PORT_LETTERS "p:c:"

/* clang-format off */
#define PORT_LONG_OPTIONS \
	{"portmask", required_argument, NULL, 'p'}, \
	{"count", required_argument, NULL, 'c'}, \
	{"queues", required_argument, NULL, PORT_OPTION_QUEUES}, \
	{"symmetric-rss", no_argument, NULL, PORT_OPTION_SYMMETRIC_RSS}, \
	{"mtu", required_argument, NULL, PORT_OPTION_MTU}, \
	{"mbufs", required_argument, NULL, PORT_OPTION_MBUFS}, \
	{"duration", required_argument, NULL, PORT_OPTION_DURATION}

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

/* Takes one of the options above, or l2fwd's -q. -EINVAL for a wrong value. */
int port_options_set(struct port_options *options, int option, const char *value);

#endif
