/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Records on their way from one table to one sink. The table's thread adds to one array while the
 * sink's empties another, and then the two are swapped. So the lock is never held during output,
 * and only a backlog takes more than a few pages.
 */
#ifndef METER_QUEUE_H
#define METER_QUEUE_H

#include <pthread.h>

#include "meter/sinks/sink.h"

/* It starts zeroed. */
struct record_queue {
	pthread_mutex_t lock;
	struct record_array {
		struct flow_record *records;
		size_t count, room;
	} filling, emptying;
};

/* Returns how many are then waiting, or 0 if `limit` were already, or memory is short. */
size_t queue_add(struct record_queue *queue, const struct flow_record *record, size_t limit);
void queue_empty(struct record_queue *queue, struct sink *sink);
void queue_release(struct record_queue *queue);

#endif
