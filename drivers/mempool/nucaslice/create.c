/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool's life: its state is allocated, it is completed when its last object is in, and freed. */
#include <stdlib.h>

#include <rte_malloc.h>

#include "compat.h"
#include "pool.h"

/* With random page colours, a small request needs spare pages to be sure of one object. */
#define SPARE_PAGES_PER_COLOR 16

int
nuca_log_pool_failure(const struct rte_mempool *mp, int status)
{
	nuca_log(NUCA_LOG_ERROR, "cannot create pool %s: %s", mp->name, nuca_last_error());
	return status;
}

static void *
allocate_shared(const struct rte_mempool *mp, size_t bytes)
{
	void *memory = rte_zmalloc_socket("nucaslice", bytes, 2 * NUCA_LINE, mp->socket_id);

	if (memory == NULL)
		return nuca_fail_null(ENOMEM, "DPDK has no memory for %zu bytes of state", bytes);
	return memory;
}

static size_t
carving_margin(const struct nuca_builder *builder)
{
	const struct nuca_steering *steering = builder->conf.steering;
	size_t period = (size_t)nuca_color_count(steering->coloring) << steering->coloring.shift;
	size_t margin = 2 * builder->conf.shape.slot + 2 * (size_t)builder->carver.pitch;

	if (builder->carver.colors == 0)
		return margin;
	return margin + (builder->conf.shape.page < period ? SPARE_PAGES_PER_COLOR : 2) * period;
}

static int
make_state(struct nuca_private *priv)
{
	struct rte_mempool *mp = priv->mp;
	struct nuca_pool *pool = allocate_shared(mp, sizeof(*pool));
	void **slots = pool != NULL ? allocate_shared(mp, mp->size * sizeof(*slots)) : NULL;

	if (slots != NULL)
		*pool = (struct nuca_pool){
			.release = NUCA_VERSION,
			.quick_size = UINT32_MAX,
			.tracking = {.mp = mp},
			.mp = mp,
			.priv = priv,
			.cpus = priv->steering->machine->info.cpu_count,
			.margin = carving_margin(priv->builder),
			.pitch = priv->builder->carver.pitch,
			.facts = {.policy = NUCA_POLICY_SPREAD,
				  .handoff = NUCA_HANDOFF_FIFO,
				  .reason = "the pool is not fully populated"},
			.queue = {.capacity = mp->size, .slots = slots},
		};
	if (slots == NULL || nuca_pool_enlist(pool) < 0) {
		rte_free(slots);
		rte_free(pool);
		return -ENOMEM;
	}
	__atomic_store_n(&mp->pool_data, pool, __ATOMIC_RELEASE);
	return 0;
}

static void
free_private(struct nuca_private *priv)
{
	if (priv == NULL)
		return;
	free(priv->step_at_ns);
	nuca_follower_free(priv->follower);
	nuca_tenant_close(priv->tenant);
	nuca_builder_free(priv->builder);
	nuca_steering_close(priv->steering);
	free(priv);
}

int
nuca_pool_alloc(struct rte_mempool *mp)
{
	struct nuca_private *priv;
	int status;

	/* Anonymous population asks for a size first, which has already brought us here. */
	if (mp->pool_data != NULL)
		return 0;
	nuca_pool_join();
	priv = calloc(1, sizeof(*priv));
	if (priv == NULL)
		return nuca_log_pool_failure(mp, nuca_fail(ENOMEM, "out of memory"));
	priv->mp = mp;
	status = nuca_describe_pool(priv);
	if (status == 0 && nuca_builder_is_tenant(priv->builder) &&
	    (priv->tenant = nuca_tenant_open(priv->settings.tenant)) == NULL)
		status = -errno;
	if (status == 0 && (status = make_state(priv)) == 0)
		return 0;
	free_private(priv);
	return nuca_log_pool_failure(mp, status);
}

/* A program may have used the pool while it was being populated, so a cache may hold objects. */
static void
switch_caches_off(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;

	for (unsigned lcore = 0; mp->cache_size > 0 && lcore < RTE_MAX_LCORE; lcore++) {
		struct rte_mempool_cache *cache = &mp->local_cache[lcore];

		nuca_queue_put(&pool->queue, cache->objs, cache->len);
		cache->len = 0;
		pool->cache_threshold = nuca_cache_resize(cache, 0, 0);
	}
}

/* Lists the free objects in the builder. Usually all are, which it has in address order already. */
static uint32_t
list_free_objects(struct nuca_pool *pool, struct nuca_builder *builder)
{
	uint32_t count = nuca_queue_count(&pool->queue);

	if (count < builder->count && nuca_queue_get(&pool->queue, builder->objects, count) == 0)
		nuca_queue_put(&pool->queue, builder->objects, count);
	return count;
}

/* The queue's own counts stay, because another thread may be asking for them. */
static void
start_backend(struct nuca_private *priv, const struct nuca_backend_conf *conf, void *tables,
	      uint32_t free_count)
{
	struct nuca_pool *pool = priv->mp->pool_data;
	struct nuca_backend *backend = &pool->own_backend;

	nuca_backend_init(backend, tables, conf, priv->builder->llcs);
	if (conf->steers)
		nuca_pairing_routes(&priv->builder->pairing, backend);
	nuca_backend_fill(backend, priv->builder->pool_llcs, priv->builder->objects, free_count);
	__atomic_store_n(&pool->backend, backend, __ATOMIC_RELEASE);
	rte_free(pool->queue.slots);
	pool->queue.slots = NULL;
	if (pool->tracking.mode != NUCA_TRACK_ON)
		pool->quick_size = priv->mp->size;
	/* Once an lcore has its cache, no move of its CPU and no new colour would be noticed. */
	pool->returns_caches = conf->cached && conf->may_give_way &&
			       priv->settings.track == NUCA_TRACK_OFF &&
			       priv->settings.follow_ms == 0 && priv->tenant == NULL;
	if (conf->cached && (conf->index.mask_count > 0 || conf->samples))
		nuca_bias_allow();
}

/* Returns the bytes of the tables that the pool ends up with, or 0 if it stays a plain queue. */
static size_t
build(struct nuca_private *priv)
{
	struct nuca_builder *builder = priv->builder;
	struct rte_mempool *mp = priv->mp;
	struct nuca_pool *pool = mp->pool_data;
	bool fifo = priv->settings.handoff == NUCA_HANDOFF_FIFO;
	struct nuca_backend_conf conf;
	void *tables, *memory = NULL;
	uint32_t free_count;
	size_t bytes;

	if (nuca_builder_finish(builder) < 0 || nuca_upkeep_start(priv) < 0 ||
	    (tables = allocate_shared(mp, builder->index.bytes)) == NULL)
		return 0;
	conf = nuca_builder_index(builder, tables);
	conf.threads = rte_lcore_count();
	conf.cached = mp->cache_size > 0;
	pool->index = conf.index;
	bytes = fifo ? mp->size * sizeof(void *) : nuca_backend_bytes(&conf, builder->llcs);
	if (!fifo && (memory = allocate_shared(mp, bytes)) == NULL)
		return 0;
	if ((!fifo && conf.index.mask_count > 0) || priv->settings.track != NUCA_TRACK_OFF)
		switch_caches_off(mp);
	free_count = list_free_objects(pool, builder);
	nuca_track_start(&pool->tracking,
			 &(struct nuca_track_conf){priv->settings.track, mp, nuca_mbuf_geometry(mp),
						   &pool->index, builder->objects, free_count});
	if (!fifo)
		start_backend(priv, &conf, memory, free_count);
	return bytes + conf.index.bytes;
}

void
nuca_pool_complete(struct nuca_private *priv)
{
	struct nuca_pool *pool = priv->mp->pool_data;
	size_t bytes = build(priv);

	if (bytes == 0)
		nuca_steering_stop(priv->steering, nuca_last_error());
	priv->wants_memory = false;
	pool->complete = true;
	nuca_summarize_pool(priv, sizeof(*pool) + bytes);
	nuca_builder_trim(priv->builder);
}

void
nuca_pool_free(struct rte_mempool *mp)
{
	struct nuca_pool *pool = mp->pool_data;
	struct nuca_private *priv;

	if (pool == NULL || !nuca_pool_is_this_release(pool))
		return;
	nuca_pool_delist(pool);
	priv = nuca_pool_private(pool);
	/* DPDK tells the driver that population has failed only by freeing the pool. */
	if (priv != NULL && priv->wants_memory)
		nuca_explain_shortage(priv);
	free_private(priv);
	mp->pool_data = NULL;
	rte_free(pool->own_backend.locals);
	rte_free(pool->index.entries);
	rte_free(pool->queue.slots);
	rte_free(pool);
}
