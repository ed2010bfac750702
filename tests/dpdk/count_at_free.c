/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded, this prints DPDK's own count of a pool's objects in use, as the pool is freed. */
#include <dlfcn.h>

#include <rte_mempool.h>

void
rte_mempool_free(struct rte_mempool *mp)
{
	void (*real_free)(struct rte_mempool *) = dlsym(RTLD_NEXT, "rte_mempool_free");

	if (mp != NULL)
		fprintf(stderr, "pool %s is freed with %u in use\n", mp->name,
			rte_mempool_in_use_count(mp));
	real_free(mp);
}
