/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of flow tracking. */
#include "meter/options.h"

#include "common/cli.h"
#include "util/text.h"

#define MAX_SECONDS 1e9
#define MAX_TOP 10000000
#define MAX_ROTATE_S (366 * 86400)

static int
parse_timeout(const char *what, const char *text, uint64_t *ns)
{
	double seconds;

	if (nuca_parse_real(what, text, 0, MAX_SECONDS, &seconds) < 0)
		return -EINVAL;
	*ns = seconds == 0 ? NUCA_FLOW_NEVER : NUCA_MAX((uint64_t)(seconds * 1e9 + 0.5), 1);
	return 0;
}

static int
parse_format(const char *text, enum flow_format *format)
{
	static const char *const names[] = {"table", "csv", "json", "ipfix", "jsonl"};
	int choice = nuca_parse_choice("--format", text, names, NUCA_COUNT(names));

	*format = choice > FLOW_FORMAT_IPFIX ? FLOW_FORMAT_JSON : (enum flow_format)choice;
	return choice;
}

static int
set_for_output(struct flow_options *options, int option, const char *value)
{
	switch (option) {
	case FLOW_OPTION_FORMAT:
		return parse_format(value, &options->format);
	case FLOW_OPTION_UNIFLOW:
		options->uniflow = true;
		return 0;
	case FLOW_OPTION_READABLE:
		options->readable = true;
		return 0;
	case FLOW_OPTION_ROTATE:
		return nuca_parse_unsigned("--rotate", value, 1, MAX_ROTATE_S, &options->rotate_s);
	case FLOW_OPTION_EXPORT:
		if (options->collector_count == FLOW_MAX_COLLECTORS)
			return nuca_fail(E2BIG, "--export: at most %u collectors",
					 FLOW_MAX_COLLECTORS);
		return collector_parse(value, &options->collectors[options->collector_count++]);
	case FLOW_OPTION_EXPORT_RATE:
		return nuca_parse_unsigned("--export-rate", value, 1, UINT32_MAX,
					   &options->export_rate);
	default:
		return nuca_parse_unsigned("--export-domain", value, 0, UINT32_MAX,
					   &options->domain);
	}
}

static int
set(struct flow_options *options, int option, const char *value)
{
	static const char *const measures[] = {"bytes", "packets"};
	static const char *const layers[] = {"outer", "inner"};
	static const char *const methods[] = {"selective", "redistribute"};
	struct nuca_flow_conf *table = &options->table;
	int choice = 0;

	switch (option) {
	case FLOW_OPTION_TOP:
		/* An active timeout would cut a long flow into records that are ranked apart. */
		if (table->active_ns == 0)
			table->active_ns = NUCA_FLOW_NEVER;
		return nuca_parse_unsigned("--top", value, 1, MAX_TOP, &options->top);
	case FLOW_OPTION_BY:
		choice = nuca_parse_choice("--by", value, measures, NUCA_COUNT(measures));
		options->top_by_packets = choice == 1;
		return choice;
	case FLOW_OPTION_IDLE:
		return parse_timeout("--idle", value, &table->idle_ns);
	case FLOW_OPTION_ACTIVE:
		return parse_timeout("--active", value, &table->active_ns);
	case FLOW_OPTION_MAX_FLOWS:
		return nuca_parse_unsigned("--max-flows", value, 1, NUCA_FLOW_MAX_LIMIT,
					   &table->max_flows);
	case FLOW_OPTION_EXPECT:
		return nuca_parse_unsigned("--expect-flows", value, 1, NUCA_FLOW_MAX_LIMIT,
					   &table->expected_flows);
	case FLOW_OPTION_NO_VLAN:
		table->ignore_vlan = true;
		return 0;
	case FLOW_OPTION_TUNNELS:
		choice = nuca_parse_choice("--tunnels", value, layers, NUCA_COUNT(layers));
		table->by_tunnel = choice == 1;
		return choice;
	case FLOW_OPTION_TCP_END:
		table->tcp_end = true;
		return 0;
	case FLOW_OPTION_RECOLOR:
		choice = nuca_parse_choice("--recolor", value, methods, NUCA_COUNT(methods));
		table->recolor = (enum nuca_flow_recolor)choice;
		return choice;
	default:
		return set_for_output(options, option, value);
	}
}

int
flow_options_set(struct flow_options *options, int option, const char *value)
{
	return set(options, option, value) < 0 ? CLI_BAD_USAGE : 0;
}

int
flow_options_check(const struct flow_options *options)
{
	if (options->rotate_s > 0 && !flow_options_name_a_file(options))
		return cli_bad_usage("--rotate needs an output file, such as flows-%%F-%%H%%M.csv");
	if (options->export_rate > 0 && options->collector_count == 0)
		return cli_bad_usage("--export-rate needs --export");
	return 0;
}
