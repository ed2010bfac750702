/* SPDX-License-Identifier: BSD-3-Clause */
/* The ops table, and the calls on the packet path. */
#include <stdio.h>

#include <rte_eal.h>
#include <rte_tailq.h>

#include "driver.h"

static bool registered;

void
nuca_driver_join(void)
{
	char path[PATH_MAX];
	const char *folder = rte_eal_get_runtime_dir();

	snprintf(path, sizeof(path), "%s/nucaslice.roll", folder);
	nuca_lock_join(*folder != '\0' ? path : NULL);
}

/* A secondary process meets the driver in whichever op it calls first. */
static inline struct nuca_store *
store_of(const struct rte_mempool *mp)
{
	if (unlikely(NUCA_PEEK(nuca_lock_token) == 0))
		nuca_driver_join();
	return ((const struct nuca_pool *)mp->pool_data)->store;
}

/* The lcore whose gate applies, or LCORE_ID_ANY. */
static unsigned
begin_sorted(struct rte_mempool *mp, struct nuca_store *store)
{
	const struct nuca_pool *pool = mp->pool_data;

	if (unlikely(NUCA_PEEK(store->resort_due)))
		nuca_store_resort(store);
	return pool->gates != NULL ? rte_lcore_id() : LCORE_ID_ANY;
}

static int
pool_enqueue(struct rte_mempool *mp, void *const *objects, unsigned count)
{
	struct nuca_store *store = store_of(mp);
	unsigned lcore;

	if (store->tags == NULL)
		return nuca_store_put_loose(store, nuca_store_cpu(store), objects, count);
	lcore = begin_sorted(mp, store);
	if (lcore < RTE_MAX_LCORE)
		return nuca_gate_put(mp, lcore, objects, count);
	nuca_store_put_sorted(store, nuca_store_cpu(store), objects, count);
	return 0;
}

static int
pool_dequeue(struct rte_mempool *mp, void **objects, unsigned count)
{
	struct nuca_store *store = store_of(mp);
	unsigned lcore = store->tags != NULL ? begin_sorted(mp, store) : LCORE_ID_ANY;

	if (lcore < RTE_MAX_LCORE)
		return nuca_gate_get(mp, lcore, objects, count);
	return nuca_store_get(store, nuca_store_cpu(store), objects, count) < 0 ? -ENOBUFS : 0;
}

static unsigned
pool_get_count(const struct rte_mempool *mp)
{
	/* A pool is listed, and so can be asked, before it has any state. */
	return mp->pool_data != NULL ? nuca_store_count(store_of(mp)) : 0;
}

static const struct rte_mempool_ops ops = {
	.name = NUCA_MEMPOOL_OPS,
	.alloc = nuca_pool_alloc,
	.free = nuca_pool_free,
	.enqueue = pool_enqueue,
	.dequeue = pool_dequeue,
	.get_count = pool_get_count,
	.calc_mem_size = nuca_pool_calc_mem_size,
	.populate = nuca_pool_populate,
};

struct nuca_pool *
nuca_pool_of(const struct rte_mempool *mp)
{
	if (mp == NULL || rte_mempool_get_ops(mp->ops_index)->enqueue != pool_enqueue ||
	    mp->pool_data == NULL || mp->populated_size == 0)
		return nuca_fail_null(EINVAL, "%s is not a populated nucaslice pool",
				      mp != NULL ? mp->name : "NULL");
	return mp->pool_data;
}

bool
nuca_driver_registered(void)
{
	return registered;
}

/*
 * A pool records only the index of its ops, and each process numbers them in the order in which
 * it loads them. In the first slot ours has the same index everywhere, however it was loaded, and
 * the others keep their order. That is safe only before EAL starts, when no pool can exist.
 */
static void
move_to_first_slot(int index)
{
	struct rte_mempool_ops *table = rte_mempool_ops_table.ops, ours = table[index];

	if (rte_eal_tailq_lookup("RTE_MEMPOOL") != NULL)
		return;
	memmove(&table[1], &table[0], (size_t)index * sizeof(*table));
	table[0] = ours;
}

RTE_INIT(register_nucaslice)
{
	int index;

	/* It may be both linked into the program and found in the PMD folder. */
	for (unsigned i = 0; i < rte_mempool_ops_table.num_ops; i++)
		if (strcmp(rte_mempool_ops_table.ops[i].name, NUCA_MEMPOOL_OPS) == 0)
			return;
	index = rte_mempool_register_ops(&ops);
	if (index < 0) {
		nuca_driver_log(
			NUCA_LOG_ERROR,
			"cannot register: all " RTE_STR(
				RTE_MEMPOOL_MAX_OPS_IDX) " slots of "
							 "DPDK's table of mempool drivers are taken; remove one that you do not "
							 "use (librte_mempool_*.so in the PMD folder, or -Ddisable_drivers)",
			NULL);
		return;
	}
	registered = true;
	move_to_first_slot(index);
	nuca_telemetry_register();
}
