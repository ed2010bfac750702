/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_mempool_create() takes no driver's name, and no function of a static DPDK can be replaced.
 * But every pool calls its driver through DPDK's public table before it gets its first object, and
 * until then it may change drivers. So the first calls in that table are led through this file. A
 * pool's gets and puts never are.
 */
#include "pools.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

#include <nucaslice/mempool.h>

static struct rte_mempool_ops originals[RTE_MEMPOOL_MAX_OPS_IDX];
static pid_t awaits_pool; /* the process that started EAL, until it has a pool of ours */

static bool
is_ours(const char *driver)
{
	return strcmp(driver, NUCA_MEMPOOL_OPS) == 0;
}

/* False in `compare`'s runs on the baseline, and if the driver has no slot in DPDK's table. */
static bool
ours_is_wanted(void)
{
	const struct rte_mempool_ops_table *table = IN_PROCESS(rte_mempool_ops_table);
	const char *wanted = getenv("NUCASLICE_DEFAULT_OPS");
	const char *forced = getenv("NUCASLICE_FORCE_OPS");

	if (wanted == NULL || strcmp(wanted, "1") != 0 || (forced != NULL && !is_ours(forced)))
		return false;
	for (unsigned i = 0; table != NULL && i < table->num_ops; i++)
		if (is_ours(table->ops[i].name))
			return true;
	return false;
}

const char *
pools_mbuf_driver(const char *chosen)
{
	const char *forced = getenv("NUCASLICE_FORCE_OPS");

	if (forced != NULL && *forced != '\0')
		return forced;
	/* A NIC whose hardware manages the buffers names its own driver as the platform's. */
	if (chosen == NULL && ours_is_wanted() &&
	    IN_PROCESS(rte_mbuf_platform_mempool_ops)() == NULL)
		return NUCA_MEMPOOL_OPS;
	return chosen;
}

/* No flag marks an mbuf pool, but its private area describes its elements. */
static bool
holds_mbufs(struct rte_mempool *mp)
{
	const struct rte_pktmbuf_pool_private *mbuf = rte_mempool_get_priv(mp);

	return mp->private_data_size >= sizeof(*mbuf) &&
	       (mbuf->flags == RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF ||
		mp->elt_size == sizeof(struct rte_mbuf) + mbuf->mbuf_priv_size +
					RTE_ALIGN_CEIL((size_t)mbuf->mbuf_data_room_size, 8));
}

static int
choose_driver(struct rte_mempool *mp)
{
	const char *present = originals[mp->ops_index].name, *driver = NULL;
	const char *pattern = getenv("NUCASLICE_ALL_POOLS");

	if (pattern != NULL && fnmatch("ring_[sm]p_[sm]c", present, 0) == 0 &&
	    fnmatch(pattern, mp->name, FNM_EXTMATCH) == 0 && ours_is_wanted())
		driver = NUCA_MEMPOOL_OPS;
	else if (holds_mbufs(mp) && strcmp(present, IN_PROCESS(rte_mbuf_best_mempool_ops)()) == 0)
		driver = pools_mbuf_driver(IN_PROCESS(rte_mbuf_user_mempool_ops)());
	if (driver == NULL || strcmp(driver, present) == 0)
		return 0;
	return IN_PROCESS(rte_mempool_set_ops_byname)(mp, driver, NULL);
}

static int
intercept_alloc(struct rte_mempool *mp)
{
	int status = choose_driver(mp);
	const struct rte_mempool_ops *ops = &originals[mp->ops_index];

	if (is_ours(ops->name))
		awaits_pool = 0;
	else if (getenv("NUCASLICE_ALL_POOLS") != NULL && ours_is_wanted())
		fprintf(stderr, "nucaslice: pool %s keeps the driver %s\n", mp->name, ops->name);
	return status < 0 ? status : ops->alloc(mp);
}

/* rte_mempool_populate_anon() asks for the size before alloc, and must get the final driver's. */
static ssize_t
intercept_size(const struct rte_mempool *mp, uint32_t count, uint32_t page_shift, size_t *chunk,
	       size_t *align)
{
	rte_mempool_calc_mem_size_t calculate;

	if (!(mp->flags & RTE_MEMPOOL_F_POOL_CREATED))
		choose_driver((struct rte_mempool *)mp);
	calculate = originals[mp->ops_index].calc_mem_size;
	if (calculate == NULL)
		calculate = IN_PROCESS(rte_mempool_op_calc_mem_size_default);
	return calculate(mp, count, page_shift, chunk, align);
}

void
pools_intercept(void *unused __rte_unused)
{
	struct rte_mempool_ops_table *table = IN_PROCESS(rte_mempool_ops_table);

	for (unsigned i = 0; i < table->num_ops; i++) {
		if (table->ops[i].alloc == intercept_alloc)
			continue;
		originals[i] = table->ops[i];
		table->ops[i].alloc = intercept_alloc;
		table->ops[i].calc_mem_size = intercept_size;
		/* A secondary process uses the primary's pools. */
		if (is_ours(originals[i].name) && ours_is_wanted() &&
		    IN_PROCESS(rte_eal_process_type)() == RTE_PROC_PRIMARY)
			awaits_pool = getpid();
	}
}

__attribute__((destructor)) static void
report_no_pool(void)
{
	if (awaits_pool != 0 && awaits_pool == getpid())
		fprintf(stderr,
			"nucaslice: %s had no nucaslice pool: it made none, or chose other drivers%s\n",
			program_invocation_short_name,
			getenv("NUCASLICE_ALL_POOLS") == NULL
				? ". Pools from rte_mempool_create() need --all-pools"
				: "");
}
