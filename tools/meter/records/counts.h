/* SPDX-License-Identifier: BSD-3-Clause */
/* What became of every packet: it is in a record, or was skipped for a named reason. */
#ifndef METER_COUNTS_H
#define METER_COUNTS_H

#include <nucaslice/flow.h>

#include "meter/capture/capture.h"

/* For a counter that one thread writes while others may read it. */
#define COUNTER_ADD(counter, more) NUCA_WRITE_ONCE(counter, (counter) + (more))

/* The reasons to skip a packet are the values of enum nuca_verdict, and these. */
enum {
	SKIP_FILTERED = NUCA_PACKET_UNKNOWN_LINK + 1,
	SKIP_COPY,	      /* counted already, on another interface */
	SKIP_TUNNEL_FRAGMENT, /* its bytes were counted with the inner packet */
	SKIP_REASONS,
};

/* It is large, but few of its pages are ever written. */
struct packet_counts {
	uint64_t read;
	uint64_t skipped[SKIP_REASONS];
	uint16_t unknown_link; /* of the latest frame that was skipped for that reason */
	uint64_t ether_types[UINT16_MAX + 1]; /* of the packets that are not IP */
};

unsigned counts_settle_slowly(struct packet_counts *counts, const struct capture_frame *frame,
			      enum nuca_verdict verdict, struct nuca_packet_offsets *tunnels,
			      struct nuca_packet packets[2]);

/*
 * Takes a frame that was parsed into packets[0], and returns how many of `packets` go to a flow
 * table. It counts a frame that is skipped, and keys ICMP by type. If `tunnels` is not NULL, it
 * holds the frame's offsets, and the frame's tunnels are opened.
 */
static inline unsigned
counts_settle(struct packet_counts *counts, const struct capture_frame *frame,
	      enum nuca_verdict verdict, struct nuca_packet_offsets *tunnels,
	      struct nuca_packet packets[2])
{
	if (__builtin_expect(verdict == NUCA_PACKET_OK && tunnels == NULL &&
				     !nuca_flow_key_is_icmp(&packets->key),
			     1))
		return 1;
	return counts_settle_slowly(counts, frame, verdict, tunnels, packets);
}

/* Ends a table's flows, and counts the packets that it put in no record. */
void counts_flush(struct packet_counts *counts, struct nuca_flow_table *table, uint64_t now_ns);

void counts_add(struct packet_counts *sum, const struct packet_counts *part);

#endif
