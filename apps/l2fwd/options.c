/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-l2fwd's command line, and the pairing of ports that it gives. */
#include "common/cli.h"
#include "common/stop.h"
#include "l2fwd/l2fwd.h"
#include "util/text.h"

#define DEFAULT_PERIOD_S 10
#define MAX_PERIOD_S 86400
#define NO_PEER UINT16_MAX

enum {
	OPTION_MACS = 0x300,
	OPTION_NO_MACS,
	OPTION_PORTMAP,
	OPTION_FLOWS
};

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

static const struct option long_options[] = {
	{"promiscuous", no_argument, NULL, 'P'},
	{"mac-updating", no_argument, NULL, OPTION_MACS},
	{"no-mac-updating", no_argument, NULL, OPTION_NO_MACS},
	{"portmap", required_argument, NULL, OPTION_PORTMAP},
	{"flows", required_argument, NULL, OPTION_FLOWS},
	FLOW_LONG_OPTIONS,
	PORT_LONG_OPTIONS,
	{0},
};
/* clang-format on */

static int
take_option(void *context, int option, char *value)
{
	struct l2fwd_options *options = context;

	options->has_flow_options |= is_flow_option(option);
	switch (option) {
	case 'P':
		options->ports.promiscuous = true;
		return 0;
	case 'T':
		return nuca_parse_uint("-T", value, 0, MAX_PERIOD_S, &options->period_s);
	case OPTION_MACS:
	case OPTION_NO_MACS:
		options->update_macs = option == OPTION_MACS;
		return 0;
	case OPTION_PORTMAP:
		options->portmap = value;
		return 0;
	case OPTION_FLOWS:
		options->flows.output = value;
		return 0;
	default:
		return is_flow_option(option) ? flow_options_set(&options->flows, option, value)
					      : port_options_set(&options->ports, option, value);
	}
}

int
l2fwd_read_options(struct l2fwd_options *options, int argc, char **argv)
{
	static const struct cli_syntax syntax = {
		.letters = "+Pq:T:" PORT_LETTERS, .options = long_options, .take = take_option};
	int status;

	*options = (struct l2fwd_options){.flows = {FLOW_OPTIONS_DEFAULT, .input = FLOW_INPUT_PORTS,
						    .is_stopped = stop_requested,
						    .hangups = stop_hangups},
					  .period_s = DEFAULT_PERIOD_S,
					  .update_macs = true};
	optind = NUCA_MIN(ports_find_separator(argc, argv) + 1, argc);
	status = cli_parse(argc, argv, &syntax, options);
	if (status < 0)
		return status;
	if (options->has_flow_options && !l2fwd_tracks_flows(options))
		return cli_bad_usage("the options for flows need --flows FILE or --export URL");
	return flow_options_check(&options->flows) < 0 ? CLI_BAD_USAGE : 0;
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
