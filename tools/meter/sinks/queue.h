/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue of records with a thread that feeds them to a sink, and ticks it ten times a second. */
#ifndef FLOWS_QUEUE_H
#define FLOWS_QUEUE_H

#include <sched.h>

#include "meter/sinks/sink.h"

#define QUEUE_RECORDS (1U << 19)

struct queue;

/* The sink is the thread's until queue_stop(). */
struct queue *queue_start(struct sink *sink, bool may_drop);

/*
 * Any thread may add. A full queue makes it wait, unless the queue may drop records and the program
 * has not been asked to stop.
 */
void queue_add(struct queue *queue, const struct nuca_flow *flow);
uint64_t queue_dropped(const struct queue *queue);

/* Keeps the thread off `cpus`, if it has any others. */
void queue_avoid_cpus(struct queue *queue, const cpu_set_t *cpus);

/* Waits until the sink has had every record. */
void queue_stop(struct queue *queue);
/* Stops it first, if need be. Takes NULL. */
void queue_free(struct queue *queue);

#endif
