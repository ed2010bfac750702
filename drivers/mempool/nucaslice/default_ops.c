/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For `nucaslice run`, which preloads the plugin and sets NUCASLICE_DEFAULT_OPS=1: stands in for
 * --mbuf-pool-ops-name in programs whose EAL options are out of reach. DPDK has no hook between
 * the start of EAL and a program's first pool, so this takes the place of the option's getter.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include <rte_eal.h>

#include "driver.h"

const char *
rte_eal_mbuf_user_pool_ops(void)
{
	const char *(*of_dpdk)(void) = dlsym(RTLD_NEXT, "rte_eal_mbuf_user_pool_ops");
	const char *chosen = of_dpdk != NULL ? of_dpdk() : NULL;
	const char *wanted = getenv("NUCASLICE_DEFAULT_OPS");

	if (chosen == NULL && wanted != NULL && strcmp(wanted, "1") == 0 &&
	    nuca_driver_registered())
		return NUCA_MEMPOOL_OPS;
	return chosen;
}
