/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool's state in the memory that every process maps, which DPDK calls its pool_data. */
#ifndef NUCA_POOL_H
#define NUCA_POOL_H

#include <rte_mempool.h>

#include <nucaslice/mempool.h>

#include "pool/backend.h"
#include "pool/queue.h"

enum nuca_cache_state {
	NUCA_CACHE_BYPASSED,
	NUCA_CACHE_MONITORED,	/* in use, for as long as it holds only the lcore's own objects */
	NUCA_CACHE_UNMONITORED, /* in use, because bypassing it gained nothing */
};

/* One lcore's cache. Only that lcore changes it, except that the monitor sets `check_wanted`. */
struct nuca_cache_control {
	uint8_t state;
	bool check_wanted;
	uint16_t cpu; /* that the lcore was on when it got its cache back */
};

/* All that counting and a failing get may write. It has no lock, and nobody waits for it. */
struct nuca_pool_marks {
	uint64_t failed_gets;
	uint64_t quiet_until_ns; /* no exhaustion is logged before this */
	uint32_t peak_in_use;
	uint32_t most_taken; /* out of the driver, so with those in DPDK's caches */
	/* By lcore: 0, or its CPU's progress if its latest failure was a refill (counters.c). */
	uint32_t refill_failed_at[RTE_MAX_LCORE];
} NUCA_OWN_LINES;

#define NUCA_RELEASE_BYTES 8
_Static_assert(sizeof(NUCA_VERSION) <= NUCA_RELEASE_BYTES, "the release's name is too long");

struct nuca_pool {
	/* Of the driver that made the pool. It stays first, for the rest may differ. */
	char release[NUCA_RELEASE_BYTES];

	/* Exactly one of these holds the free objects, and the other is NULL. */
	struct nuca_backend *backend;
	struct nuca_queue *queue;
	bool plain;	/* a call needs the backend and nothing else */
	bool converges; /* an lcore gets its cache back when it is at home: see bypass.h */
	bool closing;	/* DPDK is taking the objects back, to free the pool */
	bool uncounted; /* only in `bench pool --counters`, to show what counting costs */
	uint8_t track;	/* enum nuca_track */
	uint8_t window; /* calls are tracked while this is not 0: see track/track.h */
	struct nuca_pool_marks *marks; /* `own_marks`, except in a test that protects the rest */

	/* For bypass.c. `caches` is NULL if the driver leaves DPDK's caches alone. */
	struct rte_mempool_cache *caches, *empty_caches;
	uint32_t cache_size, cache_threshold; /* as DPDK set them */

	unsigned cpus;	  /* one more than the highest CPU number */
	uint64_t cookie;  /* not 0, and changed when the pool is freed */
	double pitch;	  /* of a carved pool, in bytes; 0 for a dense one */
	size_t margin;	  /* what a request for carved memory needs beyond the pitch */
	size_t own_bytes; /* the driver's own shared memory */
	struct nuca_mempool_stats facts; /* those that do not change */
	struct nuca_cache_control controls[RTE_MAX_LCORE];
	struct nuca_pool_marks own_marks;
};

static inline bool
nuca_pool_is_this_release(const struct nuca_pool *pool)
{
	static const char ours[NUCA_RELEASE_BYTES] = NUCA_VERSION;

	return likely(memcmp(pool->release, ours, sizeof(ours)) == 0);
}

/* For a pool of another release: sets the error, logs it once, and returns -EPROTO. */
int nuca_pool_refuse(const struct rte_mempool *mp);

/* NULL, with an error, unless it is a populated pool of ours, and of this release. */
struct nuca_pool *nuca_pool_of(const struct rte_mempool *mp);

/* Zeroed memory that every process maps. NULL with an error. */
void *nuca_pool_allocate(size_t bytes, int socket);

/* Gives objects to whichever of the backend and the queue the pool has. */
void nuca_pool_put(struct nuca_pool *pool, void *const *objects, unsigned count);

/* Calls `visit` for each free object, in DPDK's caches too. It may miss those that move. */
void nuca_pool_visit_free(const struct rte_mempool *mp, void (*visit)(void *context, void *object),
			  void *context);

/* The free objects that the driver has: never too many. */
static inline uint32_t
nuca_pool_count(const struct nuca_pool *pool)
{
	return pool->backend != NULL ? nuca_backend_count(pool->backend)
				     : nuca_queue_count(pool->queue);
}

/* The pool's own caches, even while they are switched away. NULL if it has none. */
static inline const struct rte_mempool_cache *
nuca_pool_caches(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;

	if (mp->cache_size == 0)
		return NULL;
	return pool->caches != NULL ? pool->caches : mp->local_cache;
}

/* Whether a call's table lies in a cache, so that the call is that cache's refill or flush. */
static inline bool
nuca_cache_contains(const struct rte_mempool_cache *cache, const void *table)
{
	return (uintptr_t)table - (uintptr_t)cache->objs < sizeof(cache->objs);
}

/* Lets this process take the pools' locks, log, and learn when one is freed. */
void nuca_pool_join(void);

#endif
