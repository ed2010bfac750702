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
	uint16_t port;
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
	bool top_by_packets;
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

#define FLOW_OPTIONS_DEFAULT .table.earliest_is_src = true, .format = FLOW_FORMAT_AUTO

enum {
	FLOW_OPTION_FORMAT = 0x100,
	FLOW_OPTION_TOP,
	FLOW_OPTION_BY,
	FLOW_OPTION_IDLE,
	FLOW_OPTION_ACTIVE,
	FLOW_OPTION_MAX_FLOWS,
	FLOW_OPTION_EXPECT,
	FLOW_OPTION_NO_VLAN,
	FLOW_OPTION_TUNNELS,
	FLOW_OPTION_TCP_END,
	FLOW_OPTION_UNIFLOW,
	FLOW_OPTION_BIFLOW,
	FLOW_OPTION_READABLE,
	FLOW_OPTION_ROTATE,
	FLOW_OPTION_EXPORT,
	FLOW_OPTION_EXPORT_RATE,
	FLOW_OPTION_EXPORT_DOMAIN,
	FLOW_OPTION_EXPORT_INTERFACE,
	FLOW_OPTION_RECOLOR,
};

/* clang-format off */
#define FLOW_LONG_OPTIONS \
	{"format", required_argument, NULL, FLOW_OPTION_FORMAT}, \
	{"top", required_argument, NULL, FLOW_OPTION_TOP}, \
	{"by", required_argument, NULL, FLOW_OPTION_BY}, \
	{"idle", required_argument, NULL, FLOW_OPTION_IDLE}, \
	{"active", required_argument, NULL, FLOW_OPTION_ACTIVE}, \
	{"max-flows", required_argument, NULL, FLOW_OPTION_MAX_FLOWS}, \
	{"expect-flows", required_argument, NULL, FLOW_OPTION_EXPECT}, \
	{"no-vlan", no_argument, NULL, FLOW_OPTION_NO_VLAN}, \
	{"tunnels", required_argument, NULL, FLOW_OPTION_TUNNELS}, \
	{"tcp-end", no_argument, NULL, FLOW_OPTION_TCP_END}, \
	{"uniflow", no_argument, NULL, FLOW_OPTION_UNIFLOW}, \
	{"biflow", no_argument, NULL, FLOW_OPTION_BIFLOW}, \
	{"readable", no_argument, NULL, FLOW_OPTION_READABLE}, \
	{"rotate", required_argument, NULL, FLOW_OPTION_ROTATE}, \
	{"export", required_argument, NULL, FLOW_OPTION_EXPORT}, \
	{"export-rate", required_argument, NULL, FLOW_OPTION_EXPORT_RATE}, \
	{"export-domain", required_argument, NULL, FLOW_OPTION_EXPORT_DOMAIN}, \
	{"export-interface", required_argument, NULL, FLOW_OPTION_EXPORT_INTERFACE}, \
	{"recolor", required_argument, NULL, FLOW_OPTION_RECOLOR}

#define FLOW_OPTIONS_HELP \
	"  --format FORMAT       table, csv, json (lines) or ipfix; by default a table on a\n" \
	"                        terminal, what the file's suffix names, and else csv\n" \
	"  --readable            dates, protocol names and flag letters in csv and json\n" \
	"  --rotate SECONDS      start a new file this often, by the clock; the file's name may\n" \
	"                        have strftime's fields, such as %F-%H%M\n" \
	"  --export URL          send IPFIX to udp://HOST:PORT or tcp://HOST:PORT; may be repeated\n" \
	"  --export-rate N       at most N records a second (50000 over UDP to another host)\n" \
	"  --export-domain N     IPFIX's observation domain (0)\n" \
	"  --export-interface N  the interface that IPFIX records name (that of -i, or else 1)\n" \
	"  --biflow              IPFIX with one record for both directions\n" \
	"  --uniflow             a record for each direction in the text formats too\n" \
	"  --top N               only the N largest flows, at the end; implies --active 0\n" \
	"  --by MEASURE          what --top ranks by: bytes (default) or packets\n" \
	"  --idle SECONDS        end a flow after this long without a packet (60; 0: never)\n" \
	"  --active SECONDS      start a new record when one is this old (300; 0: never)\n" \
	"  --max-flows N         end the idlest flow when a table has this many (1048576)\n" \
	"  --expect-flows N      size each table, and judge its placement, for this many flows\n" \
	"  --no-vlan             leave VLAN IDs out of the key\n" \
	"  --tunnels WHICH       count the outer (default) or the inner flows of tunnels\n" \
	"  --tcp-end             end a flow at RST or after both FINs\n" \
	"  --recolor METHOD      how flows take up new cache colours: selective (default) or\n" \
	"                        redistribute\n"
/* clang-format on */

static inline bool
is_flow_option(int option)
{
	return option >= FLOW_OPTION_FORMAT && option <= FLOW_OPTION_RECOLOR;
}

/* Takes one of the options above. -EINVAL for a wrong value. */
int flow_options_set(struct flow_options *options, int option, const char *value);
/* After the last option: -EINVAL if they do not go together. */
int flow_options_check(const struct flow_options *options);

/* With a collector, standard output gets records only if an option shows that they are wanted. */
bool flow_options_want_output(const struct flow_options *options);
bool flow_options_use_terminal(const struct flow_options *options);

static inline bool
flow_options_name_a_file(const struct flow_options *options)
{
	return options->output != NULL && strcmp(options->output, "-") != 0;
}

#endif
