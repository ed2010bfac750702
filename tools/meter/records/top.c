/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the largest records, by sorting and halving the array whenever it fills. */
#include "meter/records/top.h"

#include <stdlib.h>

static uint64_t
size_of(const struct top_records *top, const struct flow_record *record)
{
	const struct nuca_flow *flow = &record->flow;

	return top->by_packets ? flow->forward.packets + flow->reverse.packets
			       : flow->forward.bytes + flow->reverse.bytes;
}

/* Of two that are equally large, the earlier ranks first. */
static int
compare_ranks(const void *left, const void *right, void *top)
{
	const struct flow_record *one = left, *other = right;

	if (size_of(top, one) != size_of(top, other))
		return size_of(top, one) > size_of(top, other) ? -1 : 1;
	return (one->flow.first_ns > other->flow.first_ns) -
	       (one->flow.first_ns < other->flow.first_ns);
}

void
top_sort(struct top_records *top)
{
	qsort_r(top->records, top->count, sizeof(*top->records), compare_ranks, top);
	top->full = top->count >= top->wanted;
	if (top->full)
		top->count = top->wanted;
}

void
top_offer(struct top_records *top, const struct flow_record *record)
{
	if (top->full && compare_ranks(record, &top->records[top->wanted - 1], top) >= 0)
		return;
	top->records[top->count++] = *record;
	if (top->count == 2 * top->wanted)
		top_sort(top);
}
