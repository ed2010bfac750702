/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line's options for flow tracking, which the tracker and the forwarder both take. */
#ifndef FLOW_OPTIONS_H
#define FLOW_OPTIONS_H

#include "common/cli.h"
#include "meter/options.h"

/* clang-format off */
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

/* Sets the defaults, and adds the options above, as cli_add_options() does. */
uint64_t flow_options_add(struct cli_table *table, struct flow_options *options);
/* After the last option: CLI_BAD_USAGE if they do not go together. */
int flow_options_settle(struct flow_options *options);

bool flow_options_use_terminal(const struct flow_options *options);

#endif
