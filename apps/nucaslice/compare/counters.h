/* SPDX-License-Identifier: BSD-3-Clause */
/* A running program's ports and pools, through its telemetry socket. */
#ifndef COMPARE_COUNTERS_H
#define COMPARE_COUNTERS_H

#include "common/telemetry.h"
#include "compare/compare.h"

/* Sums over some ports, without what only went through rings on the way. */
struct port_counters {
	unsigned ports;
	uint64_t at_ns, took_ns;
	uint64_t received, sent;
	uint64_t rx_dropped, tx_dropped, no_mbuf;
};

/* Of the started ports among `wanted`, which is a bit set, or 0 for all. */
int read_port_counters(struct telemetry *telemetry, uint64_t wanted,
		       struct port_counters *counters);

/* Leaves `pools` as it is if the program does not answer. */
void read_pools(struct telemetry *telemetry, struct pools_seen *pools);

#endif
