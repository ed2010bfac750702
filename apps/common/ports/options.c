/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options for DPDK ports. */
#include "common/ports/options.h"

#include "util/text.h"

#define MAX_QUEUES 1024
#define MIN_MTU 68
#define MAX_MBUFS (1 << 26)

int
port_options_set(struct port_options *options, int option, const char *value)
{
	switch (option) {
	case 'p':
		if (nuca_parse_hex("-p", value, &options->mask) < 0)
			return -EINVAL;
		return options->mask != 0 ? 0 : nuca_fail(EINVAL, "-p: the mask has no port in it");
	case 'q':
		return nuca_parse_uint("-q", value, 1, MAX_QUEUES, &options->queues_per_lcore);
	case 'c':
		return nuca_parse_uint("--count", value, 1, UINT64_MAX, &options->count);
	case PORT_OPTION_QUEUES:
		return nuca_parse_uint("--queues", value, 1, MAX_QUEUES, &options->queues);
	case PORT_OPTION_SYMMETRIC_RSS:
		options->symmetric_rss = true;
		return 0;
	case PORT_OPTION_MTU:
		return nuca_parse_uint("--mtu", value, MIN_MTU, UINT16_MAX, &options->mtu);
	case PORT_OPTION_MBUFS:
		return nuca_parse_uint("--mbufs", value, 1024, MAX_MBUFS, &options->mbufs);
	default:
		return nuca_parse_real("--duration", value, 1e-3, 1e9, &options->seconds);
	}
}
