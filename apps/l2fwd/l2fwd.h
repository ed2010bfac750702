/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-l2fwd: its command line, and its reports. */
#ifndef L2FWD_H
#define L2FWD_H

#include "common/ports/ports.h"
#include "flow/options.h"

struct l2fwd_options {
	struct port_options ports;
	struct flow_options flows;
	unsigned period_s; /* between reports; 0 for none */
	bool update_macs;
	const char *portmap; /* may be NULL */
};

static inline bool
l2fwd_tracks_flows(const struct l2fwd_options *options)
{
	return options->flows.output != NULL || options->flows.collector_count > 0;
}

extern const char l2fwd_help[];

/* Reads the options after "--". Call it before EAL starts. */
int l2fwd_read_options(struct l2fwd_options *options, int argc, char **argv);

/* Writes, for each port in use, the one that its packets leave by. */
int l2fwd_pair_ports(const struct ports *ports, const char *portmap, uint16_t *peers);

struct rates {
	FILE *stream;
	const struct ports *ports;
	const uint16_t *peers;
	uint64_t since_ns;
	uint64_t received[RTE_MAX_ETHPORTS]; /* by each port, up to `since_ns` */
};

/* Prints each port's totals and its rate since the last call, then each pool's home rate. */
void rates_print(struct rates *rates);

#endif
