/* SPDX-License-Identifier: BSD-3-Clause */
#include "counters.h"

#include <inttypes.h>

#include <rte_memory.h>

#include "compat.h"
#include "track/track.h"

#define LOG_INTERVAL_NS 10000000000

/* Its lcore writes the length with plain stores. rte_mempool_avail_count() reads it so too. */
__attribute__((no_sanitize("thread"))) static uint32_t
cached_by(const struct rte_mempool *mp, unsigned lcore)
{
	const struct rte_mempool_cache *caches = nuca_pool_caches(mp);

	return caches != NULL && lcore < RTE_MAX_LCORE
		       ? *(const volatile uint32_t *)&caches[lcore].len
		       : 0;
}

static uint32_t
cached_by_all(const struct rte_mempool *mp)
{
	uint32_t cached = 0;

	for (unsigned lcore = 0; mp->cache_size > 0 && lcore < RTE_MAX_LCORE; lcore++)
		cached += cached_by(mp, lcore);
	return cached;
}

/* Objects that are out of the driver. It errs low, so that a race cannot raise the peak. */
static uint32_t
count_taken(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;
	int64_t left = pool->backend != NULL ? nuca_backend_count_at_most(pool->backend)
					     : nuca_queue_count(pool->queue);

	return (uint32_t)NUCA_MAX(mp->populated_size - NUCA_MAX(left, 0), 0);
}

/* Returns whether `value` is a new high. */
static bool
raise_to(uint32_t *mark, uint32_t value)
{
	uint32_t seen = NUCA_READ_ONCE(*mark);

	while (seen < value)
		if (__atomic_compare_exchange_n(mark, &seen, value, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return true;
	return false;
}

/* A refill counts as in use, because the lcore may use it all up without another call. */
void
nuca_count_peak(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;
	uint32_t taken = count_taken(mp);

	if (raise_to(&pool->marks->most_taken, taken) && !pool->closing)
		raise_to(&pool->marks->peak_in_use, taken - NUCA_MIN(cached_by_all(mp), taken));
}

/* Fills in the counts of objects. */
static void
take_stock(const struct rte_mempool *mp, struct nuca_mempool_counters *counters)
{
	struct nuca_pool_marks *marks = ((struct nuca_pool *)mp->pool_data)->marks;
	uint32_t taken = count_taken(mp);

	counters->size = mp->populated_size;
	counters->cached = NUCA_MIN(cached_by_all(mp), taken);
	counters->in_use = taken - counters->cached;
	raise_to(&marks->peak_in_use, counters->in_use);
	counters->peak_in_use = NUCA_READ_ONCE(marks->peak_in_use);
}

/*
 * A cache from rte_mempool_cache_create() is known only by its looks: it is in DPDK's heap, and
 * when it asks for a refill it is empty and the table is its own array.
 */
static bool
is_program_cache(void *const *table, unsigned count)
{
	struct rte_mempool_cache *cache = RTE_PTR_SUB(table, offsetof(typeof(*cache), objs));
	const uint32_t *threshold;

	if ((uintptr_t)cache % RTE_CACHE_LINE_SIZE != 0 ||
	    rte_mem_virt2memseg_list(table) == NULL || rte_mem_virt2memseg_list(cache) == NULL)
		return false;
	threshold = nuca_cache_threshold(cache);
	return cache->len == 0 && cache->size > 0 && cache->size <= RTE_MEMPOOL_CACHE_MAX_SIZE &&
	       count >= cache->size / 2 &&
	       (threshold == NULL || *threshold - cache->size <= cache->size / 2);
}

static bool
is_lcore_cache(const struct rte_mempool *mp, unsigned lcore, void *const *table)
{
	const struct nuca_pool *pool = mp->pool_data;

	if (mp->cache_size == 0 || lcore >= RTE_MAX_LCORE)
		return false;
	return nuca_cache_contains(&nuca_pool_caches(mp)[lcore], table) ||
	       (pool->caches != NULL && nuca_cache_contains(&pool->empty_caches[lcore], table));
}

/* Never 0. With a backend, it changes with every get that succeeds on the CPU. */
static uint32_t
progress_of(const struct nuca_pool *pool, unsigned cpu)
{
	const struct nuca_local *local =
		pool->backend != NULL ? NUCA_READ_ONCE(pool->backend->local_of[cpu]) : NULL;

	return 1 +
	       (local != NULL ? (uint32_t)(NUCA_READ_ONCE(local->totals.gets) % UINT32_MAX) : 0);
}

void
nuca_count_queue_get(const struct rte_mempool *mp)
{
	struct nuca_pool_marks *marks = ((struct nuca_pool *)mp->pool_data)->marks;
	unsigned lcore = rte_lcore_id();

	if (lcore < RTE_MAX_LCORE && unlikely(marks->refill_failed_at[lcore] != 0))
		marks->refill_failed_at[lcore] = 0;
	nuca_count_peak(mp);
}

/*
 * DPDK follows a refill that fails with a smaller get, and only that one decides. But some vector
 * PMDs refill the cache themselves and have no second try, which shows as two refills that fail
 * with no get between them.
 */
static bool
reaches_the_program(const struct rte_mempool *mp, unsigned cpu, void *const *table, unsigned count)
{
	const struct nuca_pool *pool = mp->pool_data;
	unsigned lcore = rte_lcore_id();
	bool refill = is_lcore_cache(mp, lcore, table), repeated = false;
	uint32_t mark = refill ? progress_of(pool, cpu) : 0;

	if (lcore < RTE_MAX_LCORE) {
		repeated = pool->marks->refill_failed_at[lcore] == mark;
		if (!repeated)
			pool->marks->refill_failed_at[lcore] = mark;
	}
	return refill ? repeated : !is_program_cache(table, count);
}

static void
log_exhaustion(const struct rte_mempool *mp, unsigned count, uint64_t failures)
{
	uint32_t own = cached_by(mp, rte_lcore_id());
	struct nuca_mempool_counters counters;

	take_stock(mp, &counters);
	nuca_log(NUCA_LOG_WARNING,
		 "pool %s: exhausted: a get of %u failed, with %u of %u objects in use and %u in "
		 "other lcores' caches (failed gets so far: %" PRIu64 ")",
		 mp->name, count, counters.in_use, counters.size,
		 counters.cached - NUCA_MIN(own, counters.cached), failures);
}

void
nuca_count_failure(const struct rte_mempool *mp, unsigned cpu, void *const *table, unsigned count)
{
	const struct nuca_pool *pool = mp->pool_data;
	struct nuca_pool_marks *marks = pool->marks;
	uint64_t failures, quiet_until, now;

	if (pool->closing || !reaches_the_program(mp, cpu, table, count))
		return;
	failures = __atomic_add_fetch(&marks->failed_gets, 1, __ATOMIC_RELAXED);
	quiet_until = NUCA_READ_ONCE(marks->quiet_until_ns);
	now = nuca_now_ns();
	if (now >= quiet_until &&
	    __atomic_compare_exchange_n(&marks->quiet_until_ns, &quiet_until, now + LOG_INTERVAL_NS,
					false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		log_exhaustion(mp, count, failures);
}

static struct nuca_totals
totals_of(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;
	uint64_t gets;

	if (pool->backend != NULL)
		return nuca_backend_totals(pool->backend);
	gets = NUCA_READ_ONCE(pool->queue->gets);
	return (struct nuca_totals){.gets = gets, .puts = gets - NUCA_MIN(count_taken(mp), gets)};
}

int
nuca_mempool_counters(const struct rte_mempool *mp, struct nuca_mempool_counters *counters)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	struct nuca_totals totals;

	if (pool == NULL)
		return -EINVAL;
	totals = totals_of(mp);
	*counters = (struct nuca_mempool_counters){
		.failed_gets = NUCA_READ_ONCE(pool->marks->failed_gets),
		.gets = totals.gets,
		.puts = totals.puts,
	};
	take_stock(mp, counters);
	nuca_track_count(mp, counters);
	return 0;
}

int
nuca_mempool_cached(const struct rte_mempool *mp, unsigned lcore)
{
	if (nuca_pool_of(mp) == NULL)
		return -EINVAL;
	if (lcore >= RTE_MAX_LCORE)
		return nuca_fail(EINVAL, "there is no lcore %u", lcore);
	return (int)cached_by(mp, lcore);
}
