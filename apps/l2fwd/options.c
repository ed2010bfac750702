/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-l2fwd's command line, and the pairing of ports that it gives. */
#include "l2fwd/l2fwd.h"
#include "util/text.h"

#define DEFAULT_PERIOD_S 10
#define MAX_PERIOD_S 86400
#define NO_PEER UINT16_MAX

/* clang-format off */
const char l2fwd_help[] =
	"Usage: nucaslice-l2fwd EAL-OPTION... [-- OPTION...]\n"
	"\n"
	"Forwards frames between pairs of DPDK ports, as DPDK's l2fwd does, and can track their\n"
	"flows. Its mbufs come from a nucaslice pool, unless EAL's --mbuf-pool-ops-name names\n"
	"other ops. SIGINT stops it, and SIGUSR1 prints its counters.\n"
	"\n"
	PORT_OPTIONS_HELP
	"  -P, --promiscuous     receive frames for any address\n"
	"  -q N                  give each lcore N queues (by default they are dealt in turn)\n"
	"  -T SECONDS            report rates this often (10; 0: only at the end)\n"
	"  --no-mac-updating     leave the frames' addresses alone\n"
	"  --mac-updating        rewrite them (default)\n"
	"  --portmap PAIRS       such as (0,2),(1,3); by default neighbours are paired, and an\n"
	"                        odd port with itself\n"
	"  --flows FILE          track flows, and write their records here; - is standard output\n"
	FLOW_OPTIONS_HELP
	"  -h, --help            print this\n"
	"  --version             print the version\n";
/* clang-format on */

int
l2fwd_read_options(struct l2fwd_options *options, int argc, char **argv)
{
	const struct cli_option rows[] = {
		{"--promiscuous", 'P', .on = &options->ports.promiscuous},
		{"-q", 'q', .number = &options->ports.queues_per_lcore, 1, PORT_MAX_QUEUES},
		{"-T", 'T', .number = &options->period_s, 0, MAX_PERIOD_S},
		{"--mac-updating", .on = &options->update_macs},
		{"--no-mac-updating", .off = &options->update_macs},
		{"--portmap", .text = &options->portmap},
		{"--flows", .text = &options->flows.output},
		{0},
	};
	struct cli_table table = {0};
	uint64_t for_flows;

	*options = (struct l2fwd_options){.period_s = DEFAULT_PERIOD_S, .update_macs = true};
	cli_add_options(&table, rows);
	port_options_add(&table, &options->ports);
	for_flows = flow_options_add(&table, &options->flows);
	options->flows.input = FLOW_INPUT_PORTS;
	optind = NUCA_MIN(ports_find_separator(argc, argv) + 1, argc);
	if (cli_parse_table(argc, argv, &table) < 0)
		return CLI_BAD_USAGE;
	if (table.given & for_flows && !l2fwd_tracks_flows(options))
		return cli_bad_usage("the options for flows need --flows FILE or --export URL");
	return flow_options_settle(&options->flows);
}

static int
pair(const struct ports *ports, uint16_t *peers, unsigned port, unsigned peer)
{
	for (unsigned i = 0; i < ports->count; i++) {
		if (ports->ids[i] != port)
			continue;
		if (peers[port] != NO_PEER)
			return cli_bad_usage("--portmap: port %u is in two pairs", port);
		peers[port] = (uint16_t)peer;
		return 0;
	}
	return cli_bad_usage("--portmap: port %u is not one of those in use", port);
}

/* Reads "(a,b)" and whatever separates it from the next pair. NULL if that is not there. */
static const char *
scan_pair(const char *text, unsigned ends[2])
{
	char digits[2][5];
	int length = 0;

	if (sscanf(text, " ( %4[0-9] , %4[0-9] )%n", digits[0], digits[1], &length) != 2 ||
	    length == 0)
		return NULL;
	for (unsigned i = 0; i < 2; i++)
		nuca_parse_unsigned("--portmap", digits[i], 0, UINT16_MAX, &ends[i]);
	return text + length + strspn(text + length, ", ");
}

static int
pair_by_map(const struct ports *ports, const char *portmap, uint16_t *peers)
{
	const char *rest = portmap;

	do {
		unsigned ends[2];

		rest = scan_pair(rest, ends);
		if (rest == NULL)
			return cli_bad_usage("--portmap: '%.80s' is not like (0,2),(1,3)", portmap);
		if (pair(ports, peers, ends[0], ends[1]) < 0 ||
		    (ends[0] != ends[1] && pair(ports, peers, ends[1], ends[0]) < 0))
			return CLI_BAD_USAGE;
	} while (*rest != '\0');
	for (unsigned i = 0; i < ports->count; i++)
		if (peers[ports->ids[i]] == NO_PEER)
			return cli_bad_usage(
				"--portmap: port %u is in no pair; -p can leave it out",
				ports->ids[i]);
	return 0;
}

int
l2fwd_pair_ports(const struct ports *ports, const char *portmap, uint16_t *peers)
{
	for (unsigned i = 0; i < ports->count; i++)
		peers[ports->ids[i]] =
			portmap != NULL ? NO_PEER : ports->ids[NUCA_MIN(i ^ 1, ports->count - 1)];
	return portmap != NULL ? pair_by_map(ports, portmap, peers) : 0;
}
