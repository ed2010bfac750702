/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/queue.h"

#include <stdlib.h>
#include <string.h>

static void
commit(struct nuca_queue *queue, uint32_t head, uint32_t count)
{
	union nuca_queue_state state = {{head, count}};

	__atomic_store_n(&queue->state.both, state.both, __ATOMIC_RELEASE);
}

/* The slot that is `offset` places behind the head. */
static uint32_t
slot_at(const struct nuca_queue *queue, uint32_t offset)
{
	return (uint32_t)(((uint64_t)queue->state.head + offset) % queue->capacity);
}

static void
append(struct nuca_queue *queue, void *const *objects, unsigned count)
{
	uint32_t tail = slot_at(queue, queue->state.count);
	unsigned before_end = NUCA_MIN(count, queue->capacity - tail);

	memcpy(&queue->slots[tail], objects, before_end * sizeof(*objects));
	memcpy(queue->slots, objects + before_end, (count - before_end) * sizeof(*objects));
	commit(queue, queue->state.head, queue->state.count + count);
}

/* Notes `object` in a hash table of `size` slots, and says whether it is new there. */
static bool
first_sight(void **table, size_t size, void *object)
{
	uint64_t seed = (uintptr_t)object;
	size_t slot = nuca_random(&seed) % size;

	for (; table[slot] != NULL; slot = (slot + 1) % size)
		if (table[slot] == object)
			return false;
	table[slot] = object;
	return true;
}

/* Queues the old objects again and then the new ones, leaving out each that was seen before. */
static void
append_without_duplicates(struct nuca_queue *queue, void *const *objects, unsigned count)
{
	uint32_t queued = queue->state.count;
	size_t total = (size_t)queued + count;
	void **seen = calloc(2 * total, sizeof(*seen));

	if (seen == NULL)
		return;
	commit(queue, queue->state.head, 0);
	for (size_t i = 0; i < total && queue->state.count < queue->capacity; i++) {
		void *object = i < queued ? queue->slots[slot_at(queue, i)] : objects[i - queued];

		if (first_sight(seen, 2 * total, object))
			append(queue, &object, 1);
	}
	free(seen);
}

void
nuca_queue_put(struct nuca_queue *queue, void *const *objects, unsigned count)
{
	nuca_lock(&queue->lock);
	if (count <= queue->capacity - queue->state.count)
		append(queue, objects, count);
	else
		append_without_duplicates(queue, objects, count);
	nuca_unlock(&queue->lock);
}

int
nuca_queue_get(struct nuca_queue *queue, void **objects, unsigned count)
{
	bool enough = nuca_queue_count(queue) >= count;

	if (!enough)
		return -ENOBUFS;
	nuca_lock(&queue->lock);
	enough = queue->state.count >= count;
	if (enough) {
		unsigned before_end = NUCA_MIN(count, queue->capacity - queue->state.head);

		memcpy(objects, &queue->slots[queue->state.head], before_end * sizeof(*objects));
		memcpy(objects + before_end, queue->slots, (count - before_end) * sizeof(*objects));
		commit(queue, slot_at(queue, count), queue->state.count - count);
		NUCA_WRITE_ONCE(queue->gets, queue->gets + count);
	}
	nuca_unlock(&queue->lock);
	return enough ? 0 : -ENOBUFS;
}
