/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options for DPDK ports. */
#include "common/ports/options.h"

#include <string.h>

#include "util/text.h"

#define MIN_MTU 68
#define MAX_MBUFS (1 << 26)

static int
take_port_option(void *context, const char *name, const char *value)
{
	struct port_options *options = context;

	if (strcmp(name, "--count") == 0)
		return nuca_parse_uint(name, value, 1, UINT64_MAX, &options->count);
	if (strcmp(name, "--duration") == 0)
		return nuca_parse_real(name, value, 1e-3, 1e9, &options->seconds);
	if (nuca_parse_hex("-p", value, &options->mask) < 0)
		return -EINVAL;
	return options->mask != 0 ? 0 : nuca_fail(EINVAL, "-p: the mask has no port in it");
}

void
port_options_add(struct cli_table *table, struct port_options *options)
{
	const struct cli_option rows[] = {
		{"--portmask", 'p', .take = take_port_option, options},
		{"--count", 'c', .take = take_port_option, options},
		{"--duration", .take = take_port_option, options},
		{"--queues", .number = &options->queues, 1, PORT_MAX_QUEUES},
		{"--symmetric-rss", .on = &options->symmetric_rss},
		{"--mtu", .number = &options->mtu, MIN_MTU, UINT16_MAX},
		{"--mbufs", .number = &options->mbufs, 1024, MAX_MBUFS},
		{0},
	};

	cli_add_options(table, rows);
}
