/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Records are added to one array while the thread empties another, and then the two are swapped.
 * So the lock is never held during output, and only a backlog touches more than a few pages.
 */
#include "meter/sinks/queue.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/stop.h"

#define TICK_NS (SECOND_NS / 10)
#define RECORDS_PER_WAKE 4096

struct queue {
	struct sink *sink;
	pthread_t thread;
	bool may_drop, running;
	struct nuca_flow *emptying;

	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room;
	struct nuca_flow *filling;
	unsigned count;
	bool stopping;
	uint64_t dropped;
};

void
queue_add(struct queue *queue, const struct nuca_flow *flow)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->count == QUEUE_RECORDS && (!queue->may_drop || stop_requested()))
		pthread_cond_wait(&queue->has_room, &queue->lock);
	if (queue->count == QUEUE_RECORDS)
		NUCA_WRITE_ONCE(queue->dropped, queue->dropped + 1);
	else
		queue->filling[queue->count++] = *flow;
	if (queue->count == RECORDS_PER_WAKE)
		pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
}

uint64_t
queue_dropped(const struct queue *queue)
{
	return NUCA_READ_ONCE(queue->dropped);
}

/* Ticks fall on whole tenths of the wall clock's seconds, so that files rotate on time. */
static void
wait_for_work(struct queue *queue)
{
	uint64_t due_ns = nuca_now_ns() + TICK_NS - wall_clock_ns() % TICK_NS;
	struct timespec due = {(time_t)(due_ns / SECOND_NS), (long)(due_ns % SECOND_NS)};

	if (queue->count < RECORDS_PER_WAKE && !queue->stopping)
		pthread_cond_clockwait(&queue->has_work, &queue->lock, CLOCK_MONOTONIC, &due);
}

/* Returns how many records are now in `emptying`. */
static unsigned
take_records(struct queue *queue, bool *last)
{
	struct nuca_flow *empty = queue->emptying;
	unsigned count;

	pthread_mutex_lock(&queue->lock);
	wait_for_work(queue);
	queue->emptying = queue->filling;
	queue->filling = empty;
	count = queue->count;
	queue->count = 0;
	*last = queue->stopping;
	pthread_cond_broadcast(&queue->has_room);
	pthread_mutex_unlock(&queue->lock);
	return count;
}

static void *
feed_sink(void *argument)
{
	struct queue *queue = argument;
	struct sink *sink = queue->sink;

	for (bool last = false; !last;) {
		unsigned count = take_records(queue, &last);

		for (unsigned i = 0; i < count; i++)
			sink->add(sink, &queue->emptying[i]);
		if (!last)
			sink->tick(sink, wall_clock_ns());
	}
	return NULL;
}

/* Signals are left to the thread that reads the input, whose wait they must interrupt. */
static int
start_thread(struct queue *queue)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&queue->thread, NULL, feed_sink, queue);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	queue->running = error == 0;
	if (queue->running)
		pthread_setname_np(queue->thread, "flow-output");
	return error;
}

struct queue *
queue_start(struct sink *sink, bool may_drop)
{
	struct queue *queue = malloc(sizeof(*queue));
	int error = ENOMEM;

	if (queue != NULL) {
		*queue = (struct queue){
			.sink = sink,
			.may_drop = may_drop,
			.emptying = malloc(QUEUE_RECORDS * sizeof(struct nuca_flow)),
			.filling = malloc(QUEUE_RECORDS * sizeof(struct nuca_flow)),
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.has_work = PTHREAD_COND_INITIALIZER,
			.has_room = PTHREAD_COND_INITIALIZER,
		};
		if (queue->emptying != NULL && queue->filling != NULL)
			error = start_thread(queue);
	}
	if (error == 0)
		return queue;
	queue_free(queue);
	return nuca_fail_null(error, "no thread for %s: %s", sink->name, strerror(error));
}

void
queue_avoid_cpus(struct queue *queue, const cpu_set_t *cpus)
{
	cpu_set_t allowed, shared;

	if (pthread_getaffinity_np(queue->thread, sizeof(allowed), &allowed) != 0)
		return;
	CPU_AND(&shared, &allowed, cpus);
	CPU_XOR(&allowed, &allowed, &shared);
	if (CPU_COUNT(&allowed) > 0)
		pthread_setaffinity_np(queue->thread, sizeof(allowed), &allowed);
}

void
queue_stop(struct queue *queue)
{
	if (!queue->running)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	queue->running = false;
}

void
queue_free(struct queue *queue)
{
	if (queue == NULL)
		return;
	queue_stop(queue);
	free(queue->emptying);
	free(queue->filling);
	free(queue);
}
