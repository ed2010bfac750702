/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the packets that are in no record. */
#include "meter/records/counts.h"

static void
skip(struct packet_counts *counts, const struct capture_frame *frame, enum nuca_verdict verdict)
{
	COUNTER_ADD(counts->skipped[verdict], 1);
	if (verdict == NUCA_PACKET_UNKNOWN_LINK)
		counts->unknown_link = frame->link;
	if (verdict == NUCA_PACKET_NOT_IP)
		counts->ether_types[nuca_packet_ether_type(frame->link, frame->data,
							   frame->captured, frame->wire_length)]++;
}

unsigned
counts_settle_slowly(struct packet_counts *counts, const struct capture_frame *frame,
		     enum nuca_verdict verdict, struct nuca_packet_offsets *tunnels,
		     struct nuca_packet packets[2])
{
	struct nuca_packet_offsets offsets;
	unsigned count = 1;

	if (verdict != NUCA_PACKET_OK) {
		skip(counts, frame, verdict);
		return 0;
	}
	/* Other packets are spared the cost of offsets, so ICMP is parsed a second time. */
	if (tunnels == NULL)
		nuca_packet_parse_offsets(frame->link, frame->data, frame->captured,
					  frame->wire_length, &packets[1], &offsets);
	else
		count = nuca_packet_open_tunnels(frame->data, packets, tunnels);
	nuca_packet_key_icmp(frame->data, tunnels != NULL ? tunnels : &offsets, NUCA_ICMP_BY_TYPE,
			     packets);
	return count;
}

void
counts_flush(struct packet_counts *counts, struct nuca_flow_table *table, uint64_t now_ns)
{
	struct nuca_flow_stats stats;

	nuca_flow_flush(table, now_ns);
	nuca_flow_table_stats(table, &stats);
	COUNTER_ADD(counts->skipped[SKIP_TUNNEL_FRAGMENT], stats.tunnel_fragments);
}

void
counts_add(struct packet_counts *sum, const struct packet_counts *part)
{
	sum->read += part->read;
	for (unsigned reason = 0; reason < SKIP_REASONS; reason++)
		sum->skipped[reason] += part->skipped[reason];
	for (unsigned type = 0; type <= UINT16_MAX; type++)
		if (part->ether_types[type] > 0)
			sum->ether_types[type] += part->ether_types[type];
}
