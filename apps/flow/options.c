/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of flow tracking. */
#include "flow/options.h"

#include <stdio.h>
#include <unistd.h>

#include "common/stop.h"
#include "util/text.h"

#define MAX_SECONDS 1e9
#define MAX_TOP 10000000
#define MAX_ROTATE_S (366 * 86400)
#define IPFIX_PORT 4739

/* Reads udp://HOST[:PORT] or tcp://HOST[:PORT], with an IPv6 address in brackets. */
static int
add_collector(void *context, const char *name, const char *url)
{
	struct flow_options *options = context;
	struct collector_address *to = &options->collectors[options->collector_count];
	int end = 0;

	if (options->collector_count++ == FLOW_MAX_COLLECTORS)
		return nuca_fail(E2BIG, "%s: at most %u collectors", name, FLOW_MAX_COLLECTORS);
	*to = (struct collector_address){url, strncasecmp(url, "tcp://", 6) == 0,
					 .port = IPFIX_PORT};
	if ((to->tcp || strncasecmp(url, "udp://", 6) == 0) &&
	    sscanf(url, "%*6c[%255[^]]]%n", to->host, &end) != 1)
		sscanf(url, "%*6c%255[^:/[]%n", to->host, &end);
	if (end == 0 || (url[end] != '\0' && strrchr(url, ':') != url + end))
		return nuca_fail(EINVAL,
				 "%s: '%.80s' is not like udp://HOST:PORT or tcp://[IPV6]:PORT",
				 name, url);
	return url[end] == ':' ? nuca_parse_unsigned("--export's port", url + end + 1, 1,
						     UINT16_MAX, &to->port)
			       : 0;
}

static int
parse_timeout(void *ns, const char *what, const char *text)
{
	double seconds;

	if (nuca_parse_real(what, text, 0, MAX_SECONDS, &seconds) < 0)
		return -EINVAL;
	*(uint64_t *)ns =
		seconds == 0 ? NUCA_FLOW_NEVER : NUCA_MAX((uint64_t)(seconds * 1e9 + 0.5), 1);
	return 0;
}

static int
parse_format(void *format, const char *what, const char *text)
{
	static const char *const names[] = {"table", "csv", "json", "ipfix", "jsonl"};
	int choice = nuca_parse_choice(what, text, names, NUCA_COUNT(names));

	*(enum flow_format *)format =
		choice > FLOW_FORMAT_IPFIX ? FLOW_FORMAT_JSON : (enum flow_format)choice;
	return choice;
}

uint64_t
flow_options_add(struct cli_table *table, struct flow_options *options)
{
	static const char *const measures[] = {"bytes", "packets"};
	static const char *const layers[] = {"outer", "inner"};
	static const char *const methods[] = {"selective", "redistribute"};
	struct nuca_flow_conf *conf = &options->table;
	const struct cli_option rows[] = {
		{"--format", .take = parse_format, &options->format},
		{"--readable", .on = &options->readable},
		{"--rotate", .number = &options->rotate_s, 1, MAX_ROTATE_S},
		{"--export", .take = add_collector, options},
		{"--export-rate", .number = &options->export_rate, 1, UINT32_MAX},
		{"--export-domain", .number = &options->domain, 0, UINT32_MAX},
		{"--export-interface", .number = &options->interface, 1, UINT32_MAX},
		{"--biflow", .on = &options->biflow},
		{"--uniflow", .on = &options->uniflow},
		{"--top", .number = &options->top, 1, MAX_TOP},
		{"--by", .number = &options->top_by_packets, 0, 1, measures},
		{"--idle", .take = parse_timeout, &conf->idle_ns},
		{"--active", .take = parse_timeout, &conf->active_ns},
		{"--max-flows", .number = &conf->max_flows, 1, NUCA_FLOW_MAX_LIMIT},
		{"--expect-flows", .number = &conf->expected_flows, 1, NUCA_FLOW_MAX_LIMIT},
		{"--no-vlan", .on = &conf->ignore_vlan},
		{"--tunnels", .number = &options->opens_tunnels, 0, 1, layers},
		{"--tcp-end", .on = &conf->tcp_end},
		{"--recolor", .number = &conf->recolor, 0, 1, methods},
		{0},
	};

	*options = (struct flow_options){.table.earliest_is_src = true,
					 .format = FLOW_FORMAT_AUTO,
					 .is_stopped = stop_requested,
					 .hangups = stop_hangups};
	return cli_add_options(table, rows);
}

int
flow_options_settle(struct flow_options *options)
{
	options->table.by_tunnel = options->opens_tunnels;
	/* An active timeout would cut a long flow into records that are ranked apart. */
	if (options->top > 0 && options->table.active_ns == 0)
		options->table.active_ns = NUCA_FLOW_NEVER;
	if (options->rotate_s > 0 && !flow_options_name_a_file(options))
		return cli_bad_usage("--rotate needs an output file, such as flows-%%F-%%H%%M.csv");
	if (options->export_rate > 0 && options->collector_count == 0)
		return cli_bad_usage("--export-rate needs --export");
	if (options->uniflow && options->biflow)
		return cli_bad_usage("--uniflow and --biflow do not go together");
	if (options->format == FLOW_FORMAT_IPFIX && flow_options_use_terminal(options))
		return cli_bad_usage("IPFIX is binary: name a file with -o, or use --export");
	return 0;
}

bool
flow_options_use_terminal(const struct flow_options *options)
{
	return flow_options_want_output(options) && !flow_options_name_a_file(options) &&
	       isatty(STDOUT_FILENO);
}
