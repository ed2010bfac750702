/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills and empties a queue's two arrays. */
#include "meter/sinks/queue.h"

#include <stdlib.h>

#define FIRST_ROOM 8192

static bool
has_room(struct record_array *array)
{
	size_t room = NUCA_MAX(2 * array->room, FIRST_ROOM);
	struct flow_record *records;

	if (array->count < array->room)
		return true;
	records = reallocarray(array->records, room, sizeof(*records));
	if (records != NULL)
		*array = (struct record_array){records, array->count, room};
	return records != NULL;
}

size_t
queue_add(struct record_queue *queue, const struct flow_record *record, size_t limit)
{
	size_t count = 0;

	pthread_mutex_lock(&queue->lock);
	if (queue->filling.count < limit && has_room(&queue->filling)) {
		count = ++queue->filling.count;
		queue->filling.records[count - 1] = *record;
	}
	pthread_mutex_unlock(&queue->lock);
	return count;
}

void
queue_empty(struct record_queue *queue, struct sink *sink)
{
	struct record_array taken;

	pthread_mutex_lock(&queue->lock);
	taken = queue->filling;
	queue->filling = queue->emptying;
	pthread_mutex_unlock(&queue->lock);
	for (size_t i = 0; i < taken.count; i++)
		sink->add(sink, &taken.records[i]);
	queue->emptying = (struct record_array){taken.records, 0, taken.room};
}

void
queue_release(struct record_queue *queue)
{
	free(queue->filling.records);
	free(queue->emptying.records);
}
