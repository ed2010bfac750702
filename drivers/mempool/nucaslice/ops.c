/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nucaslice mempool driver. This file has its ops table and the calls on the packet path.
 *
 * As DPDK populates a pool, the driver finds the LLC slice of each object's hottest line, which is
 * the object's home, and in a carved pool chooses the objects' addresses too (populate.c). When the
 * last object is in, each CPU is paired with homes near it, and the objects move from a plain queue
 * into the backend (create.c). The backend hands them out in address order, and gives a CPU that
 * steers those of its own homes (lib/pool/backend.h).
 *
 * DPDK's per-lcore cache would hide a balanced loop from any driver. So a pool that must see every
 * call sets the caches' size to 0 when it is made, and the backend's stacks do their job. An lcore
 * may later take its own cache back, for good. Nothing else touches a cache, and there is no
 * thread: what must happen from time to time happens in short steps inside gets (upkeep.c).
 */
#include "compat.h"
#include "pool.h"

/* Objects that a put checks in one go. */
#define BATCH 64

/*
 * Whether a call may go straight to the backend. That ends when DPDK frees the pool, which shows
 * only in its counting `populated_size` down.
 */
static inline bool
is_quick(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;

	return nuca_pool_is_this_release(pool) && likely(mp->populated_size == pool->quick_size);
}

/*
 * Only a put can do this, and only if it does not come from the cache: in all other calls, DPDK or
 * a PMD has read the cache's size before, and reads it again after. So an lcore that never frees
 * stays on the backend's stack.
 */
static void
take_cache_back(struct rte_mempool *mp, unsigned cpu, const void *table)
{
	const struct nuca_pool *pool = mp->pool_data;
	const struct nuca_local *local = nuca_local_of(pool->backend, cpu);

	if (local != NULL && NUCA_READ_ONCE(local->state) != NUCA_CPU_STEERS &&
	    rte_lcore_id() < RTE_MAX_LCORE && mp->local_cache[rte_lcore_id()].size == 0 &&
	    !nuca_is_own_cache(mp, table))
		nuca_cache_resize(&mp->local_cache[rte_lcore_id()], mp->cache_size,
				  pool->cache_threshold);
}

/* Frees those that tracking passes, or without it those that are the pool's objects. */
static void
put_checked(struct rte_mempool *mp, void *const *objects, unsigned count, void *caller)
{
	struct nuca_pool *pool = mp->pool_data;
	void *sound[BATCH];
	int tracked = nuca_track_put(&pool->tracking, objects, count, sound, caller);
	unsigned kept = (unsigned)NUCA_MAX(tracked, 0);

	for (unsigned i = 0; tracked < 0 && i < count; i++)
		if (pool->index.entries == NULL ||
		    nuca_index_tag(&pool->index, objects[i]) < NUCA_TAG_STRAY)
			sound[kept++] = objects[i];
		else
			nuca_count_stray(mp, objects[i]);
	if (pool->backend != NULL)
		nuca_backend_put(pool->backend, nuca_backend_cpu(pool->backend), sound, kept, true);
	else
		nuca_queue_put(&pool->queue, sound, kept);
}

static __rte_noinline int
enqueue(struct rte_mempool *mp, void *const *objects, unsigned count, void *caller)
{
	struct nuca_pool *pool = mp->pool_data;
	unsigned done = 0;

	if (is_quick(mp)) {
		unsigned cpu = nuca_backend_cpu(&pool->own_backend);

		if (unlikely(pool->returns_caches))
			take_cache_back(mp, cpu, objects);
		if (nuca_backend_push(&pool->own_backend, cpu, objects, count))
			return 0;
		nuca_pool_join();
		done = nuca_backend_put(pool->backend, cpu, objects, count, false);
	} else if (nuca_pool_is_this_release(pool)) {
		nuca_pool_join();
	} else {
		return nuca_pool_refuse(mp);
	}
	for (; done < count; done += BATCH)
		put_checked(mp, objects + done, NUCA_MIN(BATCH, count - done), caller);
	return 0;
}

/* A single object has a path of its own that calls nothing, so that it saves no registers. */
static int
pool_enqueue(struct rte_mempool *mp, void *const *objects, unsigned count)
{
	struct nuca_pool *pool = mp->pool_data;

	if (likely(count == 1 && is_quick(mp) && !pool->returns_caches &&
		   nuca_backend_push(&pool->own_backend, nuca_cpu_without_call(), objects, 1)))
		return 0;
	return enqueue(mp, objects, count, __builtin_return_address(0));
}

/* A pool of one object is never counted down before a get, but DPDK has taken it off its list. */
static bool
is_being_freed(const struct rte_mempool *mp, const struct nuca_pool *pool)
{
	if (mp->size == 1 && pool->tracking.mode != NUCA_TRACK_OFF)
		return rte_mempool_lookup(mp->name) != mp;
	return mp->populated_size < mp->size;
}

static __rte_noinline int
dequeue(struct rte_mempool *mp, void **objects, unsigned count, void *caller)
{
	struct nuca_pool *pool = mp->pool_data;
	int events;

	if (is_quick(mp) && nuca_backend_pop(&pool->own_backend,
					     nuca_backend_cpu(&pool->own_backend), objects, count))
		return 0;

	if (!nuca_pool_is_this_release(pool))
		return nuca_pool_refuse(mp);
	nuca_pool_join();
	if (unlikely(pool->complete && !pool->closing && is_being_freed(mp, pool))) {
		/* This is one of DPDK's first gets, and the objects are still mapped. */
		pool->closing = true;
		nuca_pool_delist(pool);
		nuca_track_close(&pool->tracking, caller);
	}
	if (pool->backend != NULL)
		events = nuca_backend_get(pool->backend, nuca_backend_cpu(pool->backend), objects,
					  count, nuca_is_own_cache(mp, objects));
	else
		events =
			nuca_queue_get(&pool->queue, objects, count) < 0 ? -ENOBUFS : NUCA_GET_PEAK;
	if (unlikely(pool->closing))
		return NUCA_MIN(events, 0);
	if (unlikely(events < 0)) {
		nuca_count_failure(mp, objects, count);
		return events;
	}
	if (events & NUCA_GET_PEAK)
		nuca_count_peak(mp);
	if ((events & NUCA_GET_SAMPLED) || !is_quick(mp))
		nuca_track_get(&pool->tracking, objects, count, caller);
	if ((events & NUCA_GET_TICK) && nuca_pool_private(pool) != NULL)
		nuca_upkeep(pool->priv, nuca_backend_cpu(pool->backend));
	return 0;
}

static int
pool_dequeue(struct rte_mempool *mp, void **objects, unsigned count)
{
	struct nuca_pool *pool = mp->pool_data;

	if (likely(count == 1 && is_quick(mp) &&
		   nuca_backend_pop(&pool->own_backend, nuca_cpu_without_call(), objects, 1)))
		return 0;
	return dequeue(mp, objects, count, __builtin_return_address(0));
}

static unsigned
pool_get_count(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;
	const struct nuca_backend *backend;

	/* A pool is listed, and so can be asked, before it has any state. */
	if (pool == NULL || (!nuca_pool_is_this_release(pool) && nuca_pool_refuse(mp) < 0))
		return 0;
	backend = __atomic_load_n(&pool->backend, __ATOMIC_ACQUIRE);
	return backend != NULL ? nuca_backend_count(backend).least : nuca_queue_count(&pool->queue);
}

const struct rte_mempool_ops nuca_pool_ops = {
	.name = NUCA_MEMPOOL_OPS,
	.alloc = nuca_pool_alloc,
	.free = nuca_pool_free,
	.enqueue = pool_enqueue,
	.dequeue = pool_dequeue,
	.get_count = pool_get_count,
	.calc_mem_size = nuca_pool_calc_mem_size,
	.populate = nuca_pool_populate,
};
