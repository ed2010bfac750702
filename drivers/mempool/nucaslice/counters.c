/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters that every pool keeps. Most are sums of what the backend and DPDK's caches know
 * anyway. Only the peak and the failures are kept here, away from the quick path and with no lock.
 */
#include <inttypes.h>

#include "pool.h"

#define LOG_INTERVAL_NS 10000000000

/* Its lcore writes the length with plain stores. rte_mempool_avail_count() reads it so too. */
__attribute__((no_sanitize("thread"))) static uint32_t
cached_by(const struct rte_mempool *mp, unsigned lcore)
{
	if (mp->cache_size == 0 || lcore >= RTE_MAX_LCORE)
		return 0;
	return *(const volatile uint32_t *)&mp->local_cache[lcore].len;
}

/* Objects that are out of the driver. It errs low, so that a race cannot raise the peak. */
static uint32_t
count_taken(const struct rte_mempool *mp)
{
	const struct nuca_pool *pool = mp->pool_data;
	uint32_t left = pool->backend != NULL ? nuca_backend_count(pool->backend).most
					      : nuca_queue_count(&pool->queue);

	return mp->populated_size - NUCA_MIN(left, mp->populated_size);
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

/* Fills in the counts of objects, and notes the peak. */
static struct nuca_mempool_counters
take_stock(const struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;
	uint32_t taken = count_taken(mp), cached = 0;

	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; lcore++)
		cached += cached_by(mp, lcore);
	cached = NUCA_MIN(cached, taken);
	raise_to(&pool->peak_in_use, taken - cached);
	return (struct nuca_mempool_counters){.size = mp->populated_size,
					      .in_use = taken - cached,
					      .cached = cached,
					      .peak_in_use = NUCA_READ_ONCE(pool->peak_in_use)};
}

/* A refill counts as in use, because the lcore may use it all up without another call. */
void
nuca_count_peak(const struct rte_mempool *mp)
{
	if (raise_to(&((struct nuca_pool *)mp->pool_data)->most_taken, count_taken(mp)))
		take_stock(mp);
}

/*
 * DPDK follows a refill that fails with a smaller get, and only that one decides. But some vector
 * PMDs refill the cache themselves and have no second try, which shows as two refills that fail
 * with no get between them. The same rule serves for a get of one that passes a cache by, which may
 * be DPDK's first as it frees the pool.
 */
static bool
reaches_the_program(const struct rte_mempool *mp, void *const *table, unsigned count)
{
	struct nuca_pool *pool = mp->pool_data;
	const struct nuca_backend *backend = pool->backend;
	const struct nuca_local *local =
		backend != NULL ? nuca_local_of(backend, nuca_backend_cpu(backend)) : NULL;
	const uint64_t *gets = local != NULL ? &local->totals.gets : &pool->queue.gets;
	uint32_t refill = (uint32_t)NUCA_READ_ONCE(*gets) << 2 | 1, mark = 0, before;
	unsigned lcore = rte_lcore_id();

	if (lcore >= RTE_MAX_LCORE || mp->cache_size == 0)
		return true;
	before = pool->refill_failed_at[lcore];
	if (nuca_is_own_cache(mp, table))
		mark = refill;
	else if (count == 1 && mp->local_cache[lcore].size > 0 && before != refill)
		mark = refill + 1;
	pool->refill_failed_at[lcore] = mark;
	return mark == 0 || mark == before;
}

static void
log_exhaustion(const struct rte_mempool *mp, unsigned count, uint64_t failures)
{
	uint32_t own = cached_by(mp, rte_lcore_id());
	struct nuca_mempool_counters counters = take_stock(mp);

	nuca_log(NUCA_LOG_WARNING,
		 "pool %s: exhausted: a get of %u failed, with %u of %u objects in use and %u in "
		 "other lcores' caches (failed gets so far: %" PRIu64 ")",
		 mp->name, count, counters.in_use, counters.size,
		 counters.cached - NUCA_MIN(own, counters.cached), failures);
}

void
nuca_count_failure(const struct rte_mempool *mp, void *const *table, unsigned count)
{
	struct nuca_pool *pool = mp->pool_data;
	uint64_t failures, quiet_until, now;

	if (!reaches_the_program(mp, table, count))
		return;
	failures = __atomic_add_fetch(&pool->failed_gets, 1, __ATOMIC_RELAXED);
	quiet_until = NUCA_READ_ONCE(pool->quiet_until_ns);
	now = nuca_now_ns();
	if (now >= quiet_until &&
	    __atomic_compare_exchange_n(&pool->quiet_until_ns, &quiet_until, now + LOG_INTERVAL_NS,
					false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		log_exhaustion(mp, count, failures);
}

void
nuca_count_stray(const struct rte_mempool *mp, const void *address)
{
	struct nuca_pool *pool = mp->pool_data;

	if (__atomic_fetch_add(&pool->stray_frees, 1, __ATOMIC_RELAXED) == 0)
		nuca_log(NUCA_LOG_ERROR,
			 "pool %s: foreign free of %p, ignored; it is not the start of one of the "
			 "pool's objects. NUCASLICE_TRACK=on names the caller",
			 mp->name, address);
}

int
nuca_mempool_counters(const struct rte_mempool *mp, struct nuca_mempool_counters *counters)
{
	struct nuca_pool *pool = nuca_pool_of(mp);

	if (pool == NULL)
		return -EINVAL;
	*counters = take_stock(mp);
	counters->failed_gets = NUCA_READ_ONCE(pool->failed_gets);
	counters->foreign_frees = NUCA_READ_ONCE(pool->stray_frees);
	counters->gets = NUCA_READ_ONCE(pool->queue.gets);
	counters->puts = counters->gets - NUCA_MIN(count_taken(mp), counters->gets);
	if (pool->backend != NULL) {
		counters->puts = nuca_backend_total(pool->backend, true);
		counters->gets = nuca_backend_total(pool->backend, false);
	}
	nuca_track_count(&pool->tracking, counters);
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
