/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats a flow record as cells that end in tabs, and aligns those in columns. */
#include "meter/records/aligned.h"

#include <inttypes.h>
#include <stdio.h>

#include "meter/clock.h"

#define HEADINGS                                                                                   \
	"FIRST (UTC)\tSECONDS\tPROTO\tSOURCE\tDESTINATION\tVLAN\tPACKETS\tBYTES\tFLAGS\t"          \
	"REV PKTS\tREV BYTES\tREV FLAGS\tEND\tTUNNEL\t"
/* The side that each column is aligned to. */
#define SIDES "lrlllrrrlrrlll"

static char *
put_endpoint(char *at, const struct nuca_flow_key *key, const uint8_t *address, uint16_t port)
{
	bool has_ports = !nuca_flow_key_is_icmp(key) && (key->sport != 0 || key->dport != 0);
	bool bracketed = has_ports && key->version == 6;

	at = text_address(stpcpy(at, bracketed ? "\t[" : "\t"), address, key->version);
	return has_ports ? at + sprintf(at, bracketed ? "]:%u" : ":%u", port) : at;
}

static char *
put_counts(char *at, const struct nuca_flow_counts *counts)
{
	at += sprintf(at, "\t%" PRIu64 "\t%" PRIu64 "\t", counts->packets, counts->bytes);
	return counts->tcp_flags != 0 ? text_flags(at, counts->tcp_flags) : stpcpy(at, "-");
}

static const char *
put_cells(char *cells, const struct nuca_flow *flow)
{
	const struct nuca_flow_key *key = &flow->key;
	time_t seconds = (time_t)(flow->first_ns / SECOND_NS);
	struct tm date;
	char *at = cells + strftime(cells, FLOW_TEXT_MAX, "%F %T", gmtime_r(&seconds, &date));

	at += sprintf(at, ".%03u\t%.3f\t", (unsigned)(flow->first_ns % SECOND_NS / 1000000),
		      (double)(flow->last_ns - flow->first_ns) / SECOND_NS);
	at = text_protocol(at, key->proto);
	if (nuca_flow_key_is_icmp(key))
		at += sprintf(at, " %u.%u", key->sport >> 8, key->sport & 0xff);
	at = put_endpoint(put_endpoint(at, key, key->src, key->sport), key, key->dst, key->dport);
	at += key->vlan != 0 ? sprintf(at, "\t%u", key->vlan) : sprintf(at, "\t-");
	if (key->inner_vlan != 0)
		at += sprintf(at, ".%u", key->inner_vlan);
	at = put_counts(put_counts(at, &flow->forward), &flow->reverse);
	sprintf(at, "\t%s\t%u\t", nuca_flow_end_name(flow->end), flow->forward.tunnel_id);
	return cells;
}

bool
aligned_fit(struct aligned_rows *pending)
{
	char cells[FLOW_TEXT_MAX];
	bool grew = false;

	for (unsigned row = 0; row <= pending->count; row++) {
		const char *cell =
			row < pending->count ? put_cells(cells, &pending->rows[row]) : HEADINGS;

		for (int i = 0, width; i < ALIGNED_COLUMNS; i++, cell += width + 1) {
			width = (int)strcspn(cell, "\t");
			grew |= width > pending->widths[i];
			pending->widths[i] = NUCA_MAX(pending->widths[i], width);
		}
	}
	return grew;
}

char *
aligned_line(char *at, const struct aligned_rows *pending, const struct nuca_flow *flow)
{
	char cells[FLOW_TEXT_MAX];
	const char *cell = flow != NULL ? put_cells(cells, flow) : HEADINGS;

	for (int i = 0, length; i < ALIGNED_COLUMNS - (pending->tunnels ? 1 : 2);
	     i++, cell += length + 1) {
		length = (int)strcspn(cell, "\t");
		at += sprintf(at, SIDES[i] == 'r' ? "%*.*s  " : "%-*.*s  ", pending->widths[i],
			      length, cell);
	}
	return at + sprintf(at, "%.*s\n", (int)strcspn(cell, "\t"), cell);
}
