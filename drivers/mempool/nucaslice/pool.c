/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a process needs to use any pool: its log, its locks, and a way to find the pool.
 * The driver keeps a list of its own, because rte_mempool_walk() does not keep the
 * pool that it visits from being freed.
 */
#include "pool.h"

#include <stdio.h>

#include <rte_eal.h>
#include <rte_eal_memconfig.h>
#include <rte_memzone.h>

#include "track/family.h"

#define LIST_ZONE "nucaslice_" NUCA_VERSION

struct pool_list {
	struct nuca_lock lock;
	struct nuca_pool *first;
};

static int log_type;

/* Before the driver registers, which may have something to say. */
RTE_INIT_PRIO(register_log_type, CLASS)
{
	log_type = rte_log_register_type_and_pick_level("pmd.mempool.nucaslice", RTE_LOG_NOTICE);
	if (log_type < 0)
		log_type = RTE_LOGTYPE_USER1;
}

void
nuca_driver_log(enum nuca_log_level level, const char *message, void *unused)
{
	static const uint32_t levels[] = {RTE_LOG_ERR, RTE_LOG_WARNING, RTE_LOG_NOTICE,
					  RTE_LOG_DEBUG};

	(void)unused;
	/*
	 * Suricata lowers the level of all of DPDK to warnings, which would hide the one line that
	 * shows that a pool is ours. The level of our own log type can still hide it.
	 */
	if (level == NUCA_LOG_INFO && rte_log_get_global_level() == RTE_LOG_WARNING &&
	    rte_log_get_level(log_type) >= (int)RTE_LOG_NOTICE)
		level = NUCA_LOG_WARNING;
	rte_log(levels[level], log_type, "nucaslice: %s\n", message);
}

void
nuca_pool_join(void)
{
	char path[PATH_MAX];

	if (NUCA_READ_ONCE(nuca_lock_token) != 0)
		return;
	if (!nuca_has_log_hook())
		nuca_set_log_hook(nuca_driver_log, NULL);
	snprintf(path, sizeof(path), "%s/nucaslice.alive", rte_eal_get_runtime_dir());
	nuca_lock_join(*rte_eal_get_runtime_dir() != '\0' ? path : NULL);
}

int
nuca_pool_refuse(const struct rte_mempool *mp)
{
	static const struct rte_mempool *logged;
	const struct nuca_pool *pool = mp->pool_data;

	nuca_set_error(
		"pool %s was made by nucaslice %.*s, and this process, which has " NUCA_VERSION
		", cannot use it: run the same release in the primary and its secondaries",
		mp->name, NUCA_RELEASE_BYTES, pool->release);
	if (__atomic_exchange_n(&logged, mp, __ATOMIC_RELAXED) != mp)
		nuca_driver_log(NUCA_LOG_ERROR, nuca_last_error(), NULL);
	return nuca_set_errno(EPROTO);
}

struct nuca_pool *
nuca_pool_of(const struct rte_mempool *mp)
{
	if (mp == NULL || strcmp(rte_mempool_get_ops(mp->ops_index)->name, NUCA_MEMPOOL_OPS) != 0 ||
	    mp->pool_data == NULL || mp->populated_size == 0)
		return nuca_fail_null(EINVAL, "%s is not a populated nucaslice pool",
				      mp != NULL ? mp->name : "NULL");
	if (nuca_pool_is_this_release(mp->pool_data))
		return mp->pool_data;
	nuca_pool_refuse(mp);
	return NULL;
}

struct nuca_private *
nuca_pool_private(const struct nuca_pool *pool)
{
	return pool->creator == nuca_family_id() ? pool->priv : NULL;
}

/* NULL if no process has made a pool yet. DPDK's lock hides a new list until it has been zeroed. */
static struct pool_list *
lock_list(bool creates)
{
	const struct rte_memzone *zone;

	rte_mcfg_tailq_write_lock();
	zone = rte_memzone_lookup(LIST_ZONE);
	if (zone == NULL && creates &&
	    (zone = rte_memzone_reserve(LIST_ZONE, sizeof(struct pool_list), SOCKET_ID_ANY, 0)))
		memset(zone->addr, 0, zone->len);
	rte_mcfg_tailq_write_unlock();
	if (zone == NULL)
		return NULL;
	nuca_pool_join();
	nuca_lock(&((struct pool_list *)zone->addr)->lock);
	return zone->addr;
}

/* The link that points to `pool`, or else the one at the end. */
static struct nuca_pool **
link_to(struct pool_list *list, const struct nuca_pool *pool)
{
	struct nuca_pool **link = &list->first;

	while (*link != NULL && *link != pool)
		link = &(*link)->next;
	return link;
}

int
nuca_pool_enlist(struct nuca_pool *pool)
{
	struct pool_list *list = lock_list(true);

	if (list == NULL)
		return nuca_fail(ENOMEM, "DPDK has no memzone for the list of pools");
	pool->creator = nuca_family_id();
	*link_to(list, NULL) = pool;
	nuca_unlock(&list->lock);
	return 0;
}

void
nuca_pool_delist(struct nuca_pool *pool)
{
	struct pool_list *list = lock_list(false);

	if (list == NULL)
		return;
	if (*link_to(list, pool) != NULL)
		*link_to(list, pool) = pool->next;
	nuca_unlock(&list->lock);
}

void
nuca_pool_walk(void (*visit)(struct rte_mempool *, void *), void *context)
{
	struct pool_list *list = lock_list(false);

	if (list == NULL)
		return;
	for (const struct nuca_pool *pool = list->first; pool != NULL; pool = pool->next)
		if (pool->mp->populated_size > 0)
			visit(pool->mp, context);
	nuca_unlock(&list->lock);
}
