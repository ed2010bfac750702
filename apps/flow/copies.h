/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On `-i any` the kernel shows a packet at every interface that it passes: on its way in and out of
 * a router, and at a bridge or bond as well as at its port. This tells which sightings are copies.
 */
#ifndef FLOW_COPIES_H
#define FLOW_COPIES_H

#include "meter/records/counts.h"

#define COPY_MARKS (1U << 18)

/* What was counted lately. It starts zeroed. */
struct copies {
	struct copy_mark {
		uint32_t hash, place;
		uint64_t time_ns;
	} marks[COPY_MARKS];
};

/*
 * Parses a frame, and does as counts_settle(), but skips a copy. It takes frames of LINUX_SLL2, in
 * the order in which they were seen.
 */
unsigned copies_settle(struct copies *copies, struct packet_counts *counts,
		       const struct capture_frame *frame, bool opens_tunnels,
		       struct nuca_packet packets[2]);

#endif
