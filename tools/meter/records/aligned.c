/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats the cells of a flow record, and aligns them in columns. */
#include "meter/records/aligned.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "meter/clock.h"
#include "util/text.h"

#define CELL 64

typedef char cells[ALIGNED_COLUMNS][CELL];

static const struct {
	const char *heading;
	bool numeric;
} columns[ALIGNED_COLUMNS] = {
	{"FIRST (UTC)", false}, {"SECONDS", true},  {"PROTO", false},	 {"SOURCE", false},
	{"DESTINATION", false}, {"VLAN", true},	    {"PACKETS", true},	 {"BYTES", true},
	{"FLAGS", false},	{"REV PKTS", true}, {"REV BYTES", true}, {"REV FLAGS", false},
	{"END", false},		{"TUNNEL", false},
};

static void
fill_time(char *cell, uint64_t ns)
{
	time_t seconds = (time_t)(ns / SECOND_NS);
	struct tm date;
	size_t length = strftime(cell, CELL, "%F %T", gmtime_r(&seconds, &date));

	snprintf(cell + length, CELL - length, ".%03u", (unsigned)(ns % SECOND_NS / 1000000));
}

static void
fill_endpoint(char *cell, const struct nuca_flow_key *key, const uint8_t *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN];

	*text_address(text, address, key->version) = '\0';
	if (nuca_flow_key_is_icmp(key) || (key->sport == 0 && key->dport == 0))
		snprintf(cell, CELL, "%s", text);
	else
		snprintf(cell, CELL, key->version == 6 ? "[%s]:%u" : "%s:%u", text, port);
}

static void
fill_vlan(char *cell, const struct nuca_flow_key *key)
{
	if (key->inner_vlan != 0)
		snprintf(cell, CELL, "%u.%u", key->vlan, key->inner_vlan);
	else if (key->vlan != 0)
		snprintf(cell, CELL, "%u", key->vlan);
	else
		snprintf(cell, CELL, "-");
}

/* Fills three cells: packets, bytes and TCP flags. */
static void
fill_counts(char (*cell)[CELL], const struct nuca_flow_counts *counts)
{
	snprintf(cell[0], CELL, "%" PRIu64, counts->packets);
	snprintf(cell[1], CELL, "%" PRIu64, counts->bytes);
	snprintf(cell[2], CELL, "-");
	if (counts->tcp_flags != 0)
		*text_flags(cell[2], counts->tcp_flags) = '\0';
}

static void
fill(cells row, const struct nuca_flow *flow)
{
	const struct nuca_flow_key *key;

	if (flow == NULL) {
		for (unsigned i = 0; i < ALIGNED_COLUMNS; i++)
			snprintf(row[i], CELL, "%s", columns[i].heading);
		return;
	}
	key = &flow->key;
	fill_time(row[0], flow->first_ns);
	snprintf(row[1], CELL, "%.3f", (double)(flow->last_ns - flow->first_ns) / SECOND_NS);
	*text_protocol(row[2], key->proto) = '\0';
	if (nuca_flow_key_is_icmp(key))
		nuca_append(row[2], CELL, " %u.%u", key->sport >> 8, key->sport & 0xff);
	fill_endpoint(row[3], key, key->src, key->sport);
	fill_endpoint(row[4], key, key->dst, key->dport);
	fill_vlan(row[5], key);
	fill_counts(&row[6], &flow->forward);
	fill_counts(&row[9], &flow->reverse);
	snprintf(row[12], CELL, "%s", nuca_flow_end_name(flow->end));
	snprintf(row[13], CELL, "%u", flow->forward.tunnel_id);
}

bool
aligned_fit(struct aligned_rows *pending)
{
	bool grew = false;
	cells row;

	for (unsigned number = 0; number <= pending->count; number++) {
		fill(row, number < pending->count ? &pending->rows[number] : NULL);
		for (unsigned i = 0; i < ALIGNED_COLUMNS; i++) {
			int width = (int)strlen(row[i]);

			grew |= width > pending->widths[i];
			pending->widths[i] = NUCA_MAX(pending->widths[i], width);
		}
	}
	return grew;
}

char *
aligned_line(char *at, const struct aligned_rows *pending, const struct nuca_flow *flow)
{
	unsigned last = ALIGNED_COLUMNS - (pending->tunnels ? 1 : 2);
	cells row;

	fill(row, flow);
	for (unsigned i = 0; i < last; i++)
		at += sprintf(at, columns[i].numeric ? "%*s  " : "%-*s  ", pending->widths[i],
			      row[i]);
	return at + sprintf(at, "%s\n", row[last]);
}
