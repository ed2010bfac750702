/* SPDX-License-Identifier: BSD-3-Clause */
#include "bypass.h"

#include <rte_malloc.h>

#include "compat.h"
#include "pool/traffic.h"

static pthread_mutex_t empty_caches_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rte_mempool_cache *empty_caches;
static unsigned empty_caches_users;

static void
resize(struct rte_mempool_cache *cache, uint32_t size, uint32_t threshold)
{
	cache->size = size;
	if (nuca_cache_threshold(cache) != NULL)
		*nuca_cache_threshold(cache) = threshold;
}

static void
flush_cache(struct nuca_pool *pool, struct rte_mempool_cache *cache)
{
	unsigned count = cache->len;

	cache->len = 0;
	if (count > 0)
		nuca_pool_put(pool, cache->objs, count);
}

int
nuca_bypass_prepare_switch(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;

	if (pool->caches != NULL)
		return 0;
	pthread_mutex_lock(&empty_caches_lock);
	if (empty_caches == NULL) {
		empty_caches = nuca_pool_allocate(NUCA_EMPTY_CACHES_BYTES, SOCKET_ID_ANY);
		pool->own_bytes += empty_caches != NULL ? NUCA_EMPTY_CACHES_BYTES : 0;
	}
	pool->empty_caches = empty_caches;
	empty_caches_users += empty_caches != NULL;
	pthread_mutex_unlock(&empty_caches_lock);
	if (pool->empty_caches == NULL)
		return -ENOMEM;
	pool->caches = mp->local_cache;
	return 0;
}

static void
bypass_all_caches(struct rte_mempool *mp)
{
	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		flush_cache(mp->pool_data, &mp->local_cache[lcore]);
		resize(&mp->local_cache[lcore], 0, 0);
	}
}

void
nuca_bypass_for_good(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;

	bypass_all_caches(mp);
	pool->converges = false;
}

int
nuca_bypass_start(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;
	const uint32_t *threshold = nuca_cache_threshold(mp->local_cache);

	if (nuca_bypass_prepare_switch(mp) < 0)
		return -ENOMEM;
	pool->cache_size = mp->local_cache->size;
	pool->cache_threshold = threshold != NULL ? *threshold : 0;
	bypass_all_caches(mp);
	pool->converges = true;
	return 0;
}

void
nuca_bypass_stop(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;

	if (pool->caches == NULL)
		return;
	nuca_bypass_show_caches(mp);
	pool->caches = NULL;
	pthread_mutex_lock(&empty_caches_lock);
	if (--empty_caches_users == 0) {
		rte_free(empty_caches);
		empty_caches = NULL;
	}
	pthread_mutex_unlock(&empty_caches_lock);
}

static enum nuca_cache_state
wanted_state(const struct nuca_pool *pool, const struct nuca_cache_control *control, unsigned cpu)
{
	const struct nuca_local *local = NUCA_READ_ONCE(pool->backend->local_of[cpu]);
	enum nuca_traffic traffic;

	if (NUCA_READ_ONCE(control->check_wanted))
		return NUCA_CACHE_BYPASSED;
	if (control->state != NUCA_CACHE_BYPASSED)
		return control->state;
	/* A tracked put that was ignored never reached the backend, so the CPU may be new to it. */
	traffic = local != NULL ? NUCA_READ_ONCE(local->traffic) : NUCA_TRAFFIC_CONVERGING;
	if (traffic == NUCA_TRAFFIC_CONVERGING)
		return NUCA_CACHE_BYPASSED;
	return traffic == NUCA_TRAFFIC_AT_HOME ? NUCA_CACHE_MONITORED : NUCA_CACHE_UNMONITORED;
}

static void
bypass_cache(struct nuca_pool *pool, struct rte_mempool_cache *cache, unsigned cpu)
{
	nuca_traffic_restart(pool->backend, cpu);
	flush_cache(pool, cache);
	resize(cache, 0, 0);
}

/* DPDK empties a cache before it asks the driver for more, so such objects were hidden. */
bool
nuca_bypass_release_hidden(struct rte_mempool *mp, const void *table)
{
	struct nuca_pool *pool = mp->pool_data;
	unsigned lcore = rte_lcore_id();

	if (lcore >= RTE_MAX_LCORE || pool->caches[lcore].len == 0 ||
	    nuca_cache_contains(&pool->caches[lcore], table))
		return false;
	flush_cache(pool, &pool->caches[lcore]);
	return true;
}

/* The monitor also reads slots above the cache's length, so none may hold an old foreign object. */
static void
restore_cache(const struct nuca_pool *pool, struct rte_mempool_cache *cache)
{
	memset(&cache->objs[cache->len], 0, sizeof(cache->objs) - cache->len * sizeof(void *));
	resize(cache, pool->cache_size, pool->cache_threshold);
}

static bool
any_check_wanted(const struct nuca_pool *pool)
{
	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; lcore++)
		if (NUCA_READ_ONCE(pool->controls[lcore].check_wanted))
			return true;
	return false;
}

void
nuca_bypass_update(struct rte_mempool *mp, unsigned cpu, const void *table)
{
	struct nuca_pool *pool = mp->pool_data;
	unsigned lcore = rte_lcore_id();
	struct nuca_cache_control *control;
	struct rte_mempool_cache *cache;
	enum nuca_cache_state wanted;

	if (lcore >= RTE_MAX_LCORE)
		return;
	control = &pool->controls[lcore];
	cache = &pool->caches[lcore];
	wanted = wanted_state(pool, control, cpu);
	if (likely(wanted == control->state && !NUCA_READ_ONCE(control->check_wanted)))
		return;
	if (nuca_cache_contains(cache, table)) {
		nuca_switch_caches(mp, pool->empty_caches);
		return;
	}
	if (wanted == NUCA_CACHE_BYPASSED)
		bypass_cache(pool, cache, cpu);
	else
		restore_cache(pool, cache);
	control->cpu = (uint16_t)cpu;
	control->state = wanted;
	__atomic_store_n(&control->check_wanted, false, __ATOMIC_SEQ_CST);
	if (!any_check_wanted(pool))
		nuca_bypass_show_caches(mp);
}
