/* SPDX-License-Identifier: BSD-3-Clause */
/* A running program's ports and pools, through its telemetry socket. */
#ifndef COMPARE_COUNTERS_H
#define COMPARE_COUNTERS_H

#include "common/telemetry.h"
#include "compare/compare.h"

#define MAX_PORTS 1024

struct port_list {
	unsigned count;
	unsigned ids[MAX_PORTS];
	bool is_ring[MAX_PORTS]; /* a net_ring, which receives what the program sent to it */
};

/* Sums over some ports, without what only went through rings on the way. */
struct port_counters {
	uint64_t at_ns, took_ns;
	uint64_t received, sent;
	uint64_t rx_dropped, tx_dropped, no_mbuf;
};

/*
 * Lists the started ports among `wanted`, a bit set or 0 for all. Some PMDs crash if they are asked
 * for statistics before that.
 */
int list_started_ports(struct telemetry *telemetry, uint64_t wanted, struct port_list *ports);

int read_port_counters(struct telemetry *telemetry, const struct port_list *ports,
		       struct port_counters *counters);

/* Leaves `pools` as it is if the program does not answer. */
void read_pools(struct telemetry *telemetry, struct pools_seen *pools);

#endif
