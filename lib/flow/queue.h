/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The expiry queue: a four-way heap with one entry for each flow. Packets do not touch it, so an
 * entry's time is only a lower bound on its flow's last packet, and is brought up to date when the
 * entry reaches the top. That gives the exact order of an LRU list without its stores per packet.
 */
#ifndef NUCA_FLOW_QUEUE_H
#define NUCA_FLOW_QUEUE_H

#include <stdint.h>

#define QUEUE_WAYS 4

struct flow_entry {
	uint64_t time_ns;
	uint32_t place; /* in the index */
	uint32_t hash;
};

struct flow_queue {
	struct flow_entry *entries;
	uint32_t count;
	uint32_t leaf;
};

static inline void
queue_climb(struct flow_queue *queue, uint32_t at, struct flow_entry entry)
{
	struct flow_entry *entries = queue->entries;

	for (; at > 0 && entries[(at - 1) / QUEUE_WAYS].time_ns > entry.time_ns;
	     at = (at - 1) / QUEUE_WAYS)
		entries[at] = entries[(at - 1) / QUEUE_WAYS];
	entries[at] = entry;
}

/* There must be room. A new flow is the latest, so it seldom climbs. */
static inline void
queue_push(struct flow_queue *queue, struct flow_entry entry)
{
	queue_climb(queue, queue->count++, entry);
}

/* Each call gives another entry that has no children. The latest entries are among those. */
static inline uint32_t
queue_next_leaf(struct flow_queue *queue)
{
	if (++queue->leaf >= queue->count || queue->leaf < queue->count / 2)
		queue->leaf = queue->count / 2;
	return queue->leaf;
}

static inline struct flow_entry
queue_take_leaf(struct flow_queue *queue, uint32_t leaf)
{
	struct flow_entry taken = queue->entries[leaf];

	queue->count--;
	queue_climb(queue, leaf, queue->entries[queue->count]);
	return taken;
}

static inline void
queue_replace_top(struct flow_queue *queue, struct flow_entry entry)
{
	struct flow_entry *entries = queue->entries;
	uint64_t at = 0, child;

	while ((child = at * QUEUE_WAYS + 1) < queue->count) {
		uint64_t end =
			child + QUEUE_WAYS < queue->count ? child + QUEUE_WAYS : queue->count;
		uint64_t least = child, least_ns = entries[child].time_ns;

		while (++child < end) {
			least = entries[child].time_ns < least_ns ? child : least;
			least_ns = entries[least].time_ns;
		}
		if (least_ns >= entry.time_ns)
			break;
		entries[at] = entries[least];
		at = least;
	}
	entries[at] = entry;
}

static inline struct flow_entry
queue_pop(struct flow_queue *queue)
{
	struct flow_entry top = queue->entries[0];

	queue->count--;
	queue_replace_top(queue, queue->entries[queue->count]);
	return top;
}

#endif
