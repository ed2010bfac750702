/* SPDX-License-Identifier: BSD-3-Clause */
/* The largest records of a stream. */
#ifndef FLOWS_TOP_H
#define FLOWS_TOP_H

#include <nucaslice/flow.h>

struct top {
	struct nuca_flow *flows; /* the caller's: room for twice `wanted` */
	size_t wanted, count;
	bool by_packets;
	bool full; /* a new record must then be larger than flows[wanted - 1] */
};

void top_offer(struct top *top, const struct nuca_flow *flow);
/* Leaves at most `wanted` in `flows`, largest first. */
void top_sort(struct top *top);

#endif
