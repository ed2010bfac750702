/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The expiry queue: a 4-ary min-heap by time, with one entry for each flow. Packets do not touch
 * it, so an entry's time may be earlier than its flow's last packet. It is brought up to date when
 * the entry reaches the top. That gives the exact order of an LRU list, with no stores for each
 * packet.
 */
#ifndef NUCA_FLOW_QUEUE_H
#define NUCA_FLOW_QUEUE_H

#include <stddef.h>
#include <stdint.h>

#define QUEUE_ARITY 4

struct flow_entry {
	uint64_t time_ns;
	uint32_t position; /* in the index */
	uint32_t hash;
};

struct flow_queue {
	struct flow_entry *entries;
	uint32_t count;
	uint32_t leaf; /* the last that queue_next_leaf() gave */
	/*
	 * For each position in the index, where its entry is. Only a table that ends flows out of
	 * turn needs this, so it is NULL in one that only counts.
	 */
	uint32_t *places;
};

static inline void
queue_put(struct flow_queue queue, uint32_t at, struct flow_entry entry)
{
	queue.entries[at] = entry;
	if (queue.places != NULL)
		queue.places[entry.position] = at;
}

/* The sifts take a copy of the queue, which the compiler can keep in registers. */
static inline void
queue_sift_up(struct flow_queue queue, uint32_t at, struct flow_entry entry)
{
	for (; at > 0 && queue.entries[(at - 1) / QUEUE_ARITY].time_ns > entry.time_ns;
	     at = (at - 1) / QUEUE_ARITY)
		queue_put(queue, at, queue.entries[(at - 1) / QUEUE_ARITY]);
	queue_put(queue, at, entry);
}

/* Which of two entries is earlier cannot be predicted, so this adds in place of branching. */
static inline size_t
queue_earliest_child(struct flow_queue queue, size_t first)
{
	const struct flow_entry *entries = queue.entries;
	size_t least = first, other = first + 2;

	if (first + QUEUE_ARITY > queue.count) {
		for (size_t child = first + 1; child < queue.count; child++)
			least = entries[child].time_ns < entries[least].time_ns ? child : least;
		return least;
	}
	least += entries[least + 1].time_ns < entries[least].time_ns;
	other += entries[other + 1].time_ns < entries[other].time_ns;
	return least + (other - least) * (entries[other].time_ns < entries[least].time_ns);
}

static inline void
queue_sift_down(struct flow_queue queue, size_t at, struct flow_entry entry)
{
	while (at * QUEUE_ARITY + 1 < queue.count) {
		size_t least = queue_earliest_child(queue, at * QUEUE_ARITY + 1);

		if (queue.entries[least].time_ns >= entry.time_ns)
			break;
		queue_put(queue, (uint32_t)at, queue.entries[least]);
		at = least;
	}
	queue_put(queue, (uint32_t)at, entry);
}

/* `entries` must have room. A new flow is usually the latest, and then nothing moves. */
static inline void
queue_push(struct flow_queue *queue, struct flow_entry entry)
{
	uint32_t at = queue->count++;

	queue_sift_up(*queue, at, entry);
}

/* Cycles through entries that have no children, which is where the latest times are. */
static inline uint32_t
queue_next_leaf(struct flow_queue *queue)
{
	if (++queue->leaf >= queue->count || queue->leaf < queue->count / 2)
		queue->leaf = queue->count / 2;
	return queue->leaf;
}

static inline struct flow_entry
queue_take(struct flow_queue *queue, uint32_t at)
{
	struct flow_entry taken = queue->entries[at], last = queue->entries[--queue->count];

	if (at > 0 && last.time_ns < taken.time_ns)
		queue_sift_up(*queue, at, last);
	else
		queue_sift_down(*queue, at, last);
	return taken;
}

#endif
