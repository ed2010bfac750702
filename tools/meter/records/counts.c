/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the packets that are in no record. */
#include "meter/records/counts.h"

void
counts_skip(struct packet_counts *counts, const struct capture_frame *frame,
	    enum nuca_verdict verdict)
{
	counts->skipped[verdict]++;
	if (verdict == NUCA_PACKET_NOT_IP)
		counts->ether_types[nuca_packet_ether_type(frame->link, frame->data,
							   frame->captured, frame->wire_length)]++;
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
