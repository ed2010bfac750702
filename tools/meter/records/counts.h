/* SPDX-License-Identifier: BSD-3-Clause */
/* What became of every packet: it is in a record, or was skipped for a named reason. */
#ifndef FLOWS_COUNTS_H
#define FLOWS_COUNTS_H

#include <nucaslice/packet.h>

#include "meter/capture/capture.h"

/* The reasons to skip a packet are the values of enum nuca_verdict, and this one. */
enum {
	SKIP_FILTERED = NUCA_PACKET_UNKNOWN_LINK + 1,
	SKIP_REASONS,
};

/* It is large, but few of its pages are ever written. */
struct packet_counts {
	uint64_t read;
	uint64_t skipped[SKIP_REASONS];
	uint64_t ether_types[UINT16_MAX + 1]; /* of the packets that are not IP */
};

void counts_skip(struct packet_counts *counts, const struct capture_frame *frame,
		 enum nuca_verdict verdict);

/* Parses a frame, or with `inner` what its tunnels carry, and counts it if it is skipped. */
static inline enum nuca_verdict
counts_parse(struct packet_counts *counts, const struct capture_frame *frame, bool inner,
	     struct nuca_packet *packet)
{
	struct nuca_packet_offsets offsets;
	enum nuca_verdict verdict =
		inner ? nuca_packet_parse_inner(frame->link, frame->data, frame->captured,
						frame->wire_length, packet, &offsets)
		      : nuca_packet_parse(frame->link, frame->data, frame->captured,
					  frame->wire_length, packet);

	packet->time_ns = frame->time_ns;
	if (__builtin_expect(verdict != NUCA_PACKET_OK, 0))
		counts_skip(counts, frame, verdict);
	return verdict;
}

void counts_add(struct packet_counts *sum, const struct packet_counts *part);

#endif
