/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the summary of a run. */
#include "flow/summary.h"

#include <inttypes.h>

#include "common/cli.h"
#include "util/text.h"

#define ETHER_TYPES_SHOWN 5

static void
append_ether_type(char *text, size_t room, unsigned type)
{
	static const struct {
		uint16_t type;
		const char *name;
	} names[] = {
		{0x0806, "ARP"},
		{0x0842, "Wake-on-LAN"},
		{0x6002, "DEC MOP"},
		{0x8035, "RARP"},
		{0x809b, "AppleTalk"},
		{0x8137, "IPX"},
		{0x8808, "pause"},
		{0x8809, "LACP"},
		{0x880b, "PPP"},
		{0x8847, "MPLS"},
		{0x8848, "MPLS"},
		{0x8863, "PPPoE discovery"},
		{0x888e, "802.1X"},
		{0x8892, "PROFINET"},
		{0x88a4, "EtherCAT"},
		{0x88b8, "GOOSE"},
		{0x88cc, "LLDP"},
		{0x88e1, "HomePlug"},
		{0x88e5, "encrypted MACsec"},
		{0x88f7, "PTP"},
		{0x8902, "CFM"},
		{0x8906, "FCoE"},
		{0x8915, "RoCE"},
		{0x894f, "NSH"},
		{0x9000, "loopback test"},
	};

	if (type == 0 || type == NUCA_ETHER_TYPE_LLC) {
		nuca_append(text, room, type == 0 ? "with no EtherType" : "LLC");
		return;
	}
	for (size_t i = 0; i < NUCA_COUNT(names); i++)
		if (names[i].type == type) {
			nuca_append(text, room, "%s (0x%04x)", names[i].name, type);
			return;
		}
	nuca_append(text, room, "of type 0x%04x", type);
}

/* Of equal counts, the lower type comes first. */
static unsigned
commonest(const uint64_t *counts)
{
	unsigned best = 0;

	for (unsigned type = 1; type <= UINT16_MAX; type++)
		if (counts[type] > counts[best])
			best = type;
	return best;
}

static void
print_ether_types(struct packet_counts *counts)
{
	uint64_t left = counts->skipped[NUCA_PACKET_NOT_IP];
	char text[512] = "";

	for (unsigned shown = 0; shown < ETHER_TYPES_SHOWN && left > 0; shown++) {
		unsigned type = commonest(counts->ether_types);

		nuca_append(text, sizeof(text), "%s%" PRIu64 " ", shown > 0 ? ", " : "",
			    counts->ether_types[type]);
		append_ether_type(text, sizeof(text), type);
		left -= counts->ether_types[type];
		counts->ether_types[type] = 0;
	}
	if (left > 0)
		nuca_append(text, sizeof(text), ", %" PRIu64 " of other types", left);
	cli_say("not IP: %s", text);
}

void
summary_print(struct packet_counts *counts, const struct writer_totals *totals)
{
	static const char *const names[SKIP_REASONS] = {
		[NUCA_PACKET_NOT_IP] = "not IP",
		[NUCA_PACKET_TRUNCATED] = "truncated",
		[NUCA_PACKET_MALFORMED] = "malformed",
		[NUCA_PACKET_UNKNOWN_LINK] = "unknown link type",
		[SKIP_FILTERED] = "filtered",
		[SKIP_COPY] = "seen on another interface",
		[SKIP_TUNNEL_FRAGMENT] = "tunnel fragment",
	};
	char reasons[256] = "";
	uint64_t skipped = 0;

	for (unsigned reason = 0; reason < SKIP_REASONS; reason++) {
		if (counts->skipped[reason] > 0)
			nuca_append(reasons, sizeof(reasons), "%s%" PRIu64 " %s",
				    skipped > 0 ? ", " : " (", counts->skipped[reason],
				    names[reason]);
		skipped += counts->skipped[reason];
	}
	cli_say("%" PRIu64 " packets read = %" PRIu64 " counted + %" PRIu64 " skipped%s%s",
		counts->read, totals->packets, skipped, reasons, skipped > 0 ? ")" : "");
	cli_say("%" PRIu64 " flow record%s, %" PRIu64 " bytes", totals->records,
		totals->records == 1 ? "" : "s", totals->bytes);
	if (totals->evicted > 0)
		cli_say("%" PRIu64 " of them ended early at the flow limit: see --max-flows",
			totals->evicted);
	if (counts->skipped[NUCA_PACKET_NOT_IP] > 0)
		print_ether_types(counts);
	if (totals->exported + totals->unexported > 0)
		cli_say("%" PRIu64 " records exported, %" PRIu64 " lost", totals->exported,
			totals->unexported);
}

void
summary_print_so_far(uint64_t read, const uint64_t *skipped, uint64_t open_flows,
		     const struct writer *writer)
{
	struct writer_totals totals;
	uint64_t sum = 0;

	for (unsigned reason = 0; reason < SKIP_REASONS; reason++)
		sum += skipped[reason];
	writer_read_totals(writer, &totals);
	cli_say("so far: %" PRIu64 " packets read, %" PRIu64 " skipped; %" PRIu64
		" flows open; %" PRIu64 " records ended, %" PRIu64 " exported, %" PRIu64 " lost",
		read, sum, open_flows, totals.records, totals.exported,
		totals.unwritten + totals.unexported);
}
