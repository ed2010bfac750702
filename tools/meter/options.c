/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options of flow tracking. */
#include "meter/options.h"

#include <unistd.h>

#include "util/text.h"

#define MAX_SECONDS 1e9
#define MAX_TOP 10000000
#define MAX_ROTATE_S (366 * 86400)
#define SCHEME_LENGTH 6
#define IPFIX_PORT 4739

static int
bad_url(const char *url)
{
	return nuca_fail(EINVAL,
			 "--export: '%.80s' is not like udp://HOST:PORT or tcp://[IPV6]:PORT", url);
}

/* Reads udp://HOST[:PORT] or tcp://HOST[:PORT], with an IPv6 address in brackets. */
static int
parse_collector(const char *url, struct collector_address *address)
{
	uint64_t port = IPFIX_PORT;
	const char *host, *rest;
	bool bracketed;
	size_t length;

	*address = (struct collector_address){.url = url};
	address->tcp = strncasecmp(url, "tcp://", SCHEME_LENGTH) == 0;
	if (!address->tcp && strncasecmp(url, "udp://", SCHEME_LENGTH) != 0)
		return bad_url(url);
	bracketed = url[SCHEME_LENGTH] == '[';
	host = url + SCHEME_LENGTH + bracketed;
	length = strcspn(host, bracketed ? "]" : ":/");
	if (length == 0 || length >= sizeof(address->host) || (bracketed && host[length] != ']'))
		return bad_url(url);
	rest = host + length + bracketed;
	if (*rest != '\0' && (*rest != ':' || strchr(rest + 1, ':') != NULL))
		return bad_url(url);
	if (*rest == ':' && nuca_parse_uint("--export's port", rest + 1, 1, UINT16_MAX, &port) < 0)
		return -EINVAL;
	memcpy(address->host, host, length);
	address->port = (uint16_t)port;
	return 0;
}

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
	case FLOW_OPTION_BIFLOW:
		options->biflow = true;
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
		return parse_collector(value, &options->collectors[options->collector_count++]);
	case FLOW_OPTION_EXPORT_RATE:
		return nuca_parse_unsigned("--export-rate", value, 1, UINT32_MAX,
					   &options->export_rate);
	case FLOW_OPTION_EXPORT_INTERFACE:
		return nuca_parse_unsigned("--export-interface", value, 1, UINT32_MAX,
					   &options->interface);
	default:
		return nuca_parse_unsigned("--export-domain", value, 0, UINT32_MAX,
					   &options->domain);
	}
}

int
flow_options_set(struct flow_options *options, int option, const char *value)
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
flow_options_check(const struct flow_options *options)
{
	if (options->rotate_s > 0 && !flow_options_name_a_file(options))
		return nuca_fail(EINVAL,
				 "--rotate needs an output file, such as flows-%%F-%%H%%M.csv");
	if (options->export_rate > 0 && options->collector_count == 0)
		return nuca_fail(EINVAL, "--export-rate needs --export");
	if (options->uniflow && options->biflow)
		return nuca_fail(EINVAL, "--uniflow and --biflow do not go together");
	if (options->format == FLOW_FORMAT_IPFIX && flow_options_use_terminal(options))
		return nuca_fail(EINVAL, "IPFIX is binary: name a file with -o, or use --export");
	return 0;
}

bool
flow_options_want_output(const struct flow_options *options)
{
	return options->collector_count == 0 || options->output != NULL || options->top > 0 ||
	       (options->format != FLOW_FORMAT_AUTO && options->format != FLOW_FORMAT_IPFIX);
}

bool
flow_options_use_terminal(const struct flow_options *options)
{
	return flow_options_want_output(options) && !flow_options_name_a_file(options) &&
	       isatty(STDOUT_FILENO);
}
