/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of flow tracking, which nucaslice-flow and nucaslice-l2fwd both take. */
#ifndef METER_OPTIONS_H
#define METER_OPTIONS_H

#include <string.h>

#include <nucaslice/flow.h>

#define FLOW_MAX_COLLECTORS 8

struct collector_address {
	const char *url;
	bool tcp;
	char host[256];
	unsigned port;
};

enum flow_format {
	FLOW_FORMAT_TABLE,
	FLOW_FORMAT_CSV,
	FLOW_FORMAT_JSON,
	FLOW_FORMAT_IPFIX,
	FLOW_FORMAT_AUTO,
};

enum flow_input {
	FLOW_INPUT_FILES, /* only packets move the time on, and the reader can wait */
	FLOW_INPUT_LIVE,  /* an interface, or a pipe with --live */
	FLOW_INPUT_PORTS,
};

struct flow_options {
	struct nuca_flow_conf table;
	enum flow_input input;
	const char *output; /* NULL or "-": standard output */
	enum flow_format format;
	uint32_t top; /* 0: all */
	unsigned top_by_packets, opens_tunnels;
	bool uniflow, biflow, readable;
	uint32_t rotate_s; /* 0: never */
	struct collector_address collectors[FLOW_MAX_COLLECTORS];
	unsigned collector_count;
	uint32_t export_rate; /* records a second; 0: the exporter's choice */
	uint32_t domain;      /* IPFIX's observation domain */
	uint32_t interface;   /* that IPFIX records name; 0 stands for 1 */

	/* Any thread may ask whether the program is ending, and how many SIGHUPs have come. */
	bool (*is_stopped)(void);
	unsigned (*hangups)(void);
	void (*before_printing)(void); /* to clear a line of progress; may be NULL */
};

static inline bool
flow_options_name_a_file(const struct flow_options *options)
{
	return options->output != NULL && strcmp(options->output, "-") != 0;
}

/* With a collector, standard output gets records only if an option shows that they are wanted. */
static inline bool
flow_options_want_output(const struct flow_options *options)
{
	return options->collector_count == 0 || options->output != NULL || options->top > 0 ||
	       (options->format != FLOW_FORMAT_AUTO && options->format != FLOW_FORMAT_IPFIX);
}

#endif
