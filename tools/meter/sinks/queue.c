/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A producer adds to one array while the thread empties another, and then the two are swapped. So a
 * lane's lock is never held during output, and only a backlog takes more than a few pages.
 */
#include "meter/sinks/queue.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define TICK_NS (SECOND_NS / 10)
#define RECORDS_PER_WAKE 4096

struct record_array {
	struct flow_record *records;
	size_t count, room;
};

struct lane {
	pthread_mutex_t lock;
	struct record_array filling, emptying;
} __attribute__((aligned(NUCA_LINE)));

struct queue {
	struct sink *sink;
	pthread_t thread;
	sem_t has_work;
	struct lane *lanes;
	unsigned lane_count;
	bool stopping, finishing;
};

static bool
has_room(struct record_array *array)
{
	size_t room = NUCA_MAX(2 * array->room, 2 * (size_t)RECORDS_PER_WAKE);
	struct flow_record *records;

	if (array->count < array->room)
		return true;
	records = reallocarray(array->records, room, sizeof(*records));
	if (records != NULL)
		*array = (struct record_array){records, array->count, room};
	return records != NULL;
}

bool
queue_add(struct queue *queue, unsigned lane, const struct flow_record *record, size_t limit)
{
	struct record_array *filling = &queue->lanes[lane].filling;
	bool added;

	pthread_mutex_lock(&queue->lanes[lane].lock);
	added = filling->count < limit && has_room(filling);
	if (added)
		filling->records[filling->count++] = *record;
	if (added && filling->count == RECORDS_PER_WAKE)
		sem_post(&queue->has_work);
	pthread_mutex_unlock(&queue->lanes[lane].lock);
	return added;
}

static void
empty_lane(struct lane *lane, struct sink *sink)
{
	struct record_array taken;

	pthread_mutex_lock(&lane->lock);
	taken = lane->filling;
	lane->filling = lane->emptying;
	pthread_mutex_unlock(&lane->lock);
	for (size_t i = 0; i < taken.count; i++)
		sink->add(sink, &taken.records[i]);
	lane->emptying = (struct record_array){taken.records, 0, taken.room};
}

static struct timespec
as_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

/* Ticks fall on whole tenths of the wall clock's seconds, so that files rotate on time. */
static void *
feed_sink(void *argument)
{
	struct queue *queue = argument;
	struct sink *sink = queue->sink;

	for (bool last = false; !last;) {
		struct timespec due =
			as_timespec(nuca_now_ns() + TICK_NS - wall_clock_ns() % TICK_NS);

		sem_clockwait(&queue->has_work, CLOCK_MONOTONIC, &due);
		last = __atomic_load_n(&queue->stopping, __ATOMIC_ACQUIRE);
		for (unsigned i = 0; i < __atomic_load_n(&queue->lane_count, __ATOMIC_ACQUIRE); i++)
			empty_lane(&queue->lanes[i], sink);
		if (!last)
			sink->tick(sink, wall_clock_ns());
	}
	if (queue->finishing)
		sink->finish(sink);
	return NULL;
}

struct queue *
queue_start(struct sink *sink)
{
	struct queue *queue = calloc(1, sizeof(*queue));
	sigset_t blocked, before;
	int error;

	if (queue == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	queue->sink = sink;
	sem_init(&queue->has_work, 0, 0);
	/* Other signals are left to the thread that reads the input, whose wait they interrupt. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = pthread_create(&queue->thread, NULL, feed_sink, queue);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0) {
		free(queue);
		return nuca_fail_null(error, "no thread for %s: %s", sink->name, strerror(error));
	}
	pthread_setname_np(queue->thread, "flow-output");
	return queue;
}

int
queue_open_lanes(struct queue *queue, unsigned count)
{
	queue->lanes = aligned_alloc(NUCA_LINE, count * sizeof(*queue->lanes));
	if (queue->lanes == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	for (unsigned i = 0; i < count; i++)
		queue->lanes[i] = (struct lane){.lock = PTHREAD_MUTEX_INITIALIZER};
	__atomic_store_n(&queue->lane_count, count, __ATOMIC_RELEASE);
	return 0;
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

static void
stop(struct queue *queue)
{
	__atomic_store_n(&queue->stopping, true, __ATOMIC_RELEASE);
	sem_post(&queue->has_work);
}

void
queue_finish(struct queue *queue)
{
	queue->finishing = true;
	stop(queue);
}

void
queue_free(struct queue *queue)
{
	struct timespec due;

	if (queue == NULL)
		return;
	stop(queue);
	/* A sink that is stuck in write() has to be interrupted, to see that its time is up. */
	do {
		if (queue->sink->options->is_stopped())
			pthread_kill(queue->thread, SIGALRM);
		due = as_timespec(wall_clock_ns() + TICK_NS);
	} while (pthread_timedjoin_np(queue->thread, NULL, &due) == ETIMEDOUT);
	for (unsigned i = 0; i < queue->lane_count; i++) {
		free(queue->lanes[i].filling.records);
		free(queue->lanes[i].emptying.records);
	}
	free(queue->lanes);
	free(queue);
}
