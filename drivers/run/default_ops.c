/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libnucaslice-default-ops.so, which `nucaslice run` preloads beside the plugin. With
 * NUCASLICE_DEFAULT_OPS=1, it makes our driver the default for mbuf pools, in programs whose EAL
 * options cannot be changed. DPDK has no hook between the start of EAL and a program's first pool,
 * so this replaces the function that returns the value of --mbuf-pool-ops-name.
 *
 * `nucaslice compare` sets NUCASLICE_FORCE_OPS to the driver of each run, which then overrides even
 * a choice that the program's own configuration makes.
 *
 * It is not part of the plugin, which every DPDK program loads once it is installed.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_mempool.h>

#include <nucaslice/mempool.h>

/* False if the plugin is not loaded, or found DPDK's table full. */
static bool
driver_is_registered(void)
{
	for (unsigned i = 0; i < rte_mempool_ops_table.num_ops; i++)
		if (strcmp(rte_mempool_ops_table.ops[i].name, NUCA_MEMPOOL_OPS) == 0)
			return true;
	return false;
}

const char *
rte_eal_mbuf_user_pool_ops(void)
{
	const char *(*of_dpdk)(void) = dlsym(RTLD_NEXT, "rte_eal_mbuf_user_pool_ops");
	const char *chosen = of_dpdk != NULL ? of_dpdk() : NULL;
	const char *wanted = getenv("NUCASLICE_DEFAULT_OPS");
	const char *forced = getenv("NUCASLICE_FORCE_OPS");

	if (forced != NULL && *forced != '\0')
		return forced;
	if (chosen == NULL && wanted != NULL && strcmp(wanted, "1") == 0 && driver_is_registered())
		return NUCA_MEMPOOL_OPS;
	return chosen;
}
