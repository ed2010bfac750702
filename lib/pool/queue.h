/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Free objects in the order in which they were freed, as DPDK's ring driver keeps them. A pool
 * uses it while it is being populated, and for good under `handoff=fifo`. Thread-safe. Unlike
 * an rte_ring, it outlives a process that is killed in a call, and loses nothing to a double free.
 */
#ifndef NUCA_QUEUE_H
#define NUCA_QUEUE_H

#include "util/lock.h"

struct nuca_queue {
	struct nuca_lock lock;
	uint32_t capacity;
	/* One word, so that it is read without the lock and a killed holder leaves it whole. */
	union nuca_queue_state {
		struct {
			uint32_t head, count;
		};
		uint64_t both;
	} state;
	uint64_t gets; /* objects that have ever left it */
	void **slots;  /* `capacity` of them */
};

static inline uint32_t
nuca_queue_count(const struct nuca_queue *queue)
{
	return (union nuca_queue_state){.both = NUCA_READ_ONCE(queue->state.both)}.count;
}

/* If the objects do not fit, some were freed twice, and the queue keeps each only once. */
void nuca_queue_put(struct nuca_queue *queue, void *const *objects, unsigned count);
/* All of them, or none and -ENOBUFS. */
int nuca_queue_get(struct nuca_queue *queue, void **objects, unsigned count);

#endif
