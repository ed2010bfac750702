/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On `-i any` the kernel shows a packet at every interface that it passes: on its way in and out of
 * a router, and at a bridge or bond as well as at its port. This tells which sightings are copies.
 */
#ifndef FLOW_COPIES_H
#define FLOW_COPIES_H

#include "meter/capture/capture.h"

#define COPY_MARKS (1U << 18)

/* What was counted lately. It starts zeroed. */
struct copies {
	struct copy_mark {
		uint32_t hash, place;
		uint64_t time_ns;
	} marks[COPY_MARKS];
};

/* Takes frames of LINUX_SLL2, in the order in which they were seen. */
bool copies_check(struct copies *copies, const struct capture_frame *frame);

#endif
