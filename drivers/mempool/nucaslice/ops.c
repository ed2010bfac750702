/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nucaslice mempool driver. This file has its ops table and the calls on the packet path.
 *
 * As DPDK populates a pool, the driver finds the LLC slice of each object's hottest line, which is
 * the object's home, and in a carved pool chooses the objects' addresses too (populate.c, on
 * lib/pool/builder). When the last object is in, each CPU is paired with homes near it, and the
 * objects move from a plain queue into the backend (create.c). The backend hands them out in
 * address order, and gives a CPU that steers those of its own homes (lib/pool/backend.h). DPDK's
 * per-lcore cache would hide foreign objects from the backend, so a steered pool bypasses it until
 * the lcore has converged (bypass.h), and one thread watches it after that (monitor.h).
 * Every pool keeps counters (counters.h), and on request a record of each object (track/track.h).
 */
#include "ops.h"

#include "bypass.h"
#include "counters.h"
#include "create.h"
#include "populate.h"
#include "track/track.h"

/* A secondary process meets the driver in whichever op it calls first. */
static inline bool
has_joined(void)
{
	return likely(NUCA_READ_ONCE(nuca_lock_token) != 0);
}

/* A pool with a queue has no use for the CPU. */
static inline unsigned
current_cpu(const struct nuca_pool *pool)
{
	return pool->backend != NULL ? nuca_backend_cpu(pool->backend) : 0;
}

static inline void
converge(struct rte_mempool *mp, unsigned cpu, const void *table)
{
	const struct nuca_pool *pool = mp->pool_data;

	if (pool->converges && pool->backend != NULL)
		nuca_bypass_update(mp, cpu, table);
}

/* A put to any pool: also one that is tracked, converges, has a queue or is new to this process. */
static __rte_noinline int
enqueue_general(struct rte_mempool *mp, void *const *objects, unsigned count, void *caller)
{
	struct nuca_pool *pool = mp->pool_data;
	unsigned cpu;

	if (!nuca_pool_is_this_release(pool))
		return nuca_pool_refuse(mp);
	if (!has_joined())
		nuca_pool_join();
	cpu = current_cpu(pool);
	if (unlikely(NUCA_READ_ONCE(pool->window) != 0))
		nuca_track_put(mp, objects, count, caller);
	else if (pool->backend != NULL)
		nuca_backend_put(pool->backend, cpu, objects, count);
	else
		nuca_queue_put(pool->queue, objects, count);
	converge(mp, cpu, objects);
	return 0;
}

/* Any get that the CPU's stack cannot serve. Only these can fail, or reach a peak worth noting. */
static __rte_noinline int
dequeue_slowly(struct rte_mempool *mp, unsigned cpu, void **objects, unsigned count)
{
	const struct nuca_pool *pool = mp->pool_data;
	struct nuca_backend *backend = pool->backend;
	int status;

	do
		status = backend != NULL ? nuca_backend_get_slowly(backend, cpu, objects, count)
					 : nuca_queue_get(pool->queue, objects, count);
	while (status < 0 && pool->caches != NULL && nuca_bypass_release_hidden(mp, objects));
	if (unlikely(pool->uncounted))
		return status;
	if (unlikely(status < 0))
		nuca_count_failure(mp, cpu, objects, count);
	else if (backend == NULL)
		nuca_count_queue_get(mp);
	else if (nuca_backend_peak_check_due(backend, cpu))
		nuca_count_peak(mp);
	return status;
}

/* A get from any pool, as enqueue_general(). */
static __rte_noinline int
dequeue_general(struct rte_mempool *mp, void **objects, unsigned count, void *caller)
{
	const struct nuca_pool *pool = mp->pool_data;
	unsigned cpu;

	if (!nuca_pool_is_this_release(pool))
		return nuca_pool_refuse(mp);
	if (!has_joined())
		nuca_pool_join();
	cpu = current_cpu(pool);
	if (pool->backend == NULL || !nuca_backend_pop(pool->backend, cpu, objects, count)) {
		int status = dequeue_slowly(mp, cpu, objects, count);

		if (status < 0)
			return status;
	}
	if (unlikely(NUCA_READ_ONCE(pool->window) != 0))
		nuca_track_get(mp, objects, count, caller);
	converge(mp, cpu, objects);
	return 0;
}

static inline bool
is_plain(const struct nuca_pool *pool)
{
	return likely(pool->plain) && has_joined() && nuca_pool_is_this_release(pool);
}

static int
pool_enqueue(struct rte_mempool *mp, void *const *objects, unsigned count)
{
	const struct nuca_pool *pool = mp->pool_data;

	if (!is_plain(pool))
		return enqueue_general(mp, objects, count, __builtin_return_address(0));
	nuca_backend_put(pool->backend, nuca_backend_cpu(pool->backend), objects, count);
	return 0;
}

static int
pool_dequeue(struct rte_mempool *mp, void **objects, unsigned count)
{
	const struct nuca_pool *pool = mp->pool_data;
	unsigned cpu;

	if (!is_plain(pool))
		return dequeue_general(mp, objects, count, __builtin_return_address(0));
	cpu = nuca_backend_cpu(pool->backend);
	if (nuca_backend_pop(pool->backend, cpu, objects, count))
		return 0;
	return dequeue_slowly(mp, cpu, objects, count);
}

static unsigned
pool_get_count(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;

	/* A pool is listed, and so can be asked, before it has any state. */
	if (pool == NULL)
		return 0;
	if (!nuca_pool_is_this_release(pool)) {
		nuca_pool_refuse(mp);
		return 0;
	}
	/* DPDK adds the objects in the caches next, so it must see the real ones. */
	nuca_bypass_show_caches((struct rte_mempool *)mp);
	return nuca_pool_count(pool);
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
