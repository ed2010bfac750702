/* SPDX-License-Identifier: BSD-3-Clause */
/* The largest records of a stream. */
#ifndef METER_TOP_H
#define METER_TOP_H

#include "meter/records/record.h"

struct top_records {
	struct flow_record *records; /* the caller's: room for twice `wanted` */
	size_t wanted, count;
	bool by_packets;
	bool full; /* a new record must then be larger than records[wanted - 1] */
};

void top_offer(struct top_records *top, const struct flow_record *record);
/* Leaves at most `wanted` in `records`, largest first. */
void top_sort(struct top_records *top);

#endif
