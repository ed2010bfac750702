/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <nucaslice/mempool.h>, but for re-timing, which is in upkeep.c. */
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "pool.h"
#include "slots.h"

#define ARENA_ALIGN 4096

static struct rte_mempool *
fail_creation(struct rte_mempool *mp, int error)
{
	rte_mempool_free(mp);
	rte_errno = errno = error;
	return NULL;
}

static int
populate_mbufs(struct rte_mempool *mp, struct rte_pktmbuf_pool_private *geometry,
	       const struct nuca_settings *settings)
{
	int status = rte_mempool_set_ops_byname(mp, NUCA_MEMPOOL_OPS, (void *)settings);

	if (status < 0)
		return nuca_fail(-status, NUCA_NO_SLOT ". " NUCA_NO_SLOT_CURE);
	rte_pktmbuf_pool_init(mp, geometry);
	status = nuca_pool_alloc(mp);
	if (status < 0)
		return status;
	status = rte_mempool_populate_default(mp);
	mp->pool_config = NULL;
	if (status < 0)
		return nuca_fail(-status, "pool %s: %s", mp->name, rte_strerror(-status));
	rte_mempool_obj_iter(mp, rte_pktmbuf_init, NULL);
	return 0;
}

struct rte_mempool *
nuca_pktmbuf_pool_create(const char *name, unsigned count, unsigned cache_size, uint16_t priv_size,
			 uint16_t data_room_size, int socket_id,
			 const struct nuca_settings *settings)
{
	struct rte_pktmbuf_pool_private geometry = {
		.mbuf_data_room_size = data_room_size,
		.mbuf_priv_size = priv_size,
	};
	struct rte_mempool *mp;
	int status;

	if (priv_size % RTE_MBUF_PRIV_ALIGN != 0)
		return fail_creation(NULL, -nuca_fail(EINVAL,
						      "pool %s: a private size of %u is not a "
						      "multiple of %d",
						      name, priv_size, RTE_MBUF_PRIV_ALIGN));
	mp = rte_mempool_create_empty(name, count,
				      sizeof(struct rte_mbuf) + priv_size + data_room_size,
				      cache_size, sizeof(geometry), socket_id, 0);
	status = mp != NULL ? populate_mbufs(mp, &geometry, settings)
			    : nuca_fail(rte_errno, "pool %s: %s", name, rte_strerror(rte_errno));
	return status < 0 ? fail_creation(mp, -status) : mp;
}

int
nuca_mempool_slice(const struct rte_mempool *mp, const void *object)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	uint64_t tag;

	if (pool == NULL)
		return -EINVAL;
	tag = pool->facts.steering ? nuca_index_tag(&pool->index, object) : NUCA_TAG_HOMELESS;
	if (tag < NUCA_TAG_HOME || tag >= NUCA_TAG_STRAY)
		return nuca_fail(ENODATA, "pool %s claims no slice for %p", mp->name, object);
	return (int)(tag - NUCA_TAG_HOME);
}

static int
check_cpu(const struct nuca_pool *pool, long cpu)
{
	if (cpu < 0 || cpu >= (long)pool->cpus)
		return nuca_fail(EINVAL, "there is no CPU %ld", cpu);
	return 0;
}

int
nuca_mempool_homes(const struct rte_mempool *mp, unsigned cpu, unsigned *homes, unsigned room)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	const struct nuca_route *route;

	if (pool == NULL || check_cpu(pool, cpu) < 0)
		return -EINVAL;
	if (!pool->facts.steering)
		return 0;
	route = nuca_backend_route(pool->backend, cpu);
	for (unsigned i = 0; i < NUCA_MIN(NUCA_READ_ONCE(route->own), room); i++)
		homes[i] = NUCA_READ_ONCE(route->order[i]) - NUCA_TAG_HOME;
	return NUCA_READ_ONCE(route->own);
}

static void
add_cpus(const struct nuca_backend *backend, int only, struct nuca_mempool_stats *stats)
{
	uint64_t recent = 0, at_home = 0;

	for (unsigned cpu = 0; cpu < backend->conf.cpus; cpu++) {
		struct nuca_cpu_stats one = nuca_traffic_stats(backend, cpu);

		if (only != NUCA_ALL_CPUS && cpu != (unsigned)only)
			continue;
		stats->steals += one.steals;
		stats->gave_way_trading += one.state == NUCA_CPU_TRADES;
		stats->gave_way_small_home += one.state == NUCA_CPU_SMALL_HOME;
		at_home += one.recent_at_home;
		recent += one.recent;
	}
	if (stats->steering && recent > 0)
		stats->home_rate = (double)at_home / (double)recent;
}

int
nuca_mempool_stats(const struct rte_mempool *mp, int cpu, struct nuca_mempool_stats *stats)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	uint32_t free_by_tag[NUCA_MAX_TAGS] = {0};

	if (pool == NULL || (cpu != NUCA_ALL_CPUS && check_cpu(pool, cpu) < 0))
		return -EINVAL;
	*stats = pool->facts;
	stats->home_rate = -1;
	if (pool->backend == NULL)
		return 0;
	if (pool->index.mask_count > 0)
		nuca_backend_count_by_tag(pool->backend, free_by_tag);
	memcpy(stats->free, &free_by_tag[NUCA_TAG_HOME], sizeof(stats->free));
	stats->handoff = NUCA_READ_ONCE(pool->backend->shared[0].handoff.options) & NUCA_OPTION_HOT
				 ? NUCA_HANDOFF_HOT
				 : NUCA_HANDOFF_COOL;
	stats->parked = free_by_tag[NUCA_TAG_PARKED];
	add_cpus(pool->backend, cpu, stats);
	return 0;
}

int
nuca_mempool_report_held(const struct rte_mempool *mp)
{
	struct nuca_pool *pool = nuca_pool_of(mp);

	nuca_pool_join();
	return pool != NULL ? nuca_track_report(&pool->tracking) : -EINVAL;
}

static void *
get_memory(size_t bytes, void *socket)
{
	return rte_malloc_socket("nucaslice arena", bytes, ARENA_ALIGN, (int)(intptr_t)socket);
}

static void
put_memory(void *start, size_t bytes __rte_unused, void *socket __rte_unused)
{
	rte_free(start);
}

struct nuca_arena_memory
nuca_memzone_memory(int socket_id)
{
	return (struct nuca_arena_memory){get_memory, put_memory, (void *)(intptr_t)socket_id};
}
