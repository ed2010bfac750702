/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the largest records, by sorting and halving the array whenever it fills. */
#include "meter/records/top.h"

#include <stdlib.h>

static uint64_t
size_of(const struct top *top, const struct nuca_flow *flow)
{
	return top->by_packets ? flow->forward.packets + flow->reverse.packets
			       : flow->forward.bytes + flow->reverse.bytes;
}

/* Of two that are equally large, the earlier ranks first. */
static int
compare_ranks(const void *left, const void *right, void *top)
{
	const struct nuca_flow *one = left, *other = right;

	if (size_of(top, one) != size_of(top, other))
		return size_of(top, one) > size_of(top, other) ? -1 : 1;
	return (one->first_ns > other->first_ns) - (one->first_ns < other->first_ns);
}

void
top_sort(struct top *top)
{
	qsort_r(top->flows, top->count, sizeof(*top->flows), compare_ranks, top);
	top->full = top->count >= top->wanted;
	if (top->full)
		top->count = top->wanted;
}

void
top_offer(struct top *top, const struct nuca_flow *flow)
{
	if (top->full && compare_ranks(flow, &top->flows[top->wanted - 1], top) >= 0)
		return;
	top->flows[top->count++] = *flow;
	if (top->count == 2 * top->wanted)
		top_sort(top);
}
