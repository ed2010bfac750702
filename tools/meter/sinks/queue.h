/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A thread that feeds records to a sink, and ticks it ten times a second. Each producer has a lane
 * of its own, so producers never wait for each other.
 */
#ifndef METER_QUEUE_H
#define METER_QUEUE_H

#include <sched.h>

#include "meter/sinks/sink.h"

struct queue;

/* The sink is the thread's until the queue is freed. */
struct queue *queue_start(struct sink *sink);
/* Call it once, before any record is added. */
int queue_open_lanes(struct queue *queue, unsigned count);

/* For the lane's one producer. False if the lane holds `limit` records, or memory is short. */
bool queue_add(struct queue *queue, unsigned lane, const struct flow_record *record, size_t limit);

/* Keeps the thread off `cpus`, if it has any others. */
void queue_avoid_cpus(struct queue *queue, const cpu_set_t *cpus);

/* Tells the thread to hand over the rest, and to finish the sink. It does not wait. */
void queue_finish(struct queue *queue);
/* Waits for the thread. Takes NULL. */
void queue_free(struct queue *queue);

#endif
