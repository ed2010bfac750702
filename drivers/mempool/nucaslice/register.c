/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Enters the driver in DPDK's table of mempool drivers, after all the others.
 *
 * A pool records only the index of its driver, and each process numbers drivers as they register.
 * Coming last, ours moves no other, so processes with and without it can share stock pools. Its own
 * index is the number of the others, whatever their order. And if the table is full, ours is the
 * one that goes without.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_tailq.h>
#include <rte_version.h>

#include "pool.h"
#include "slots.h"

#define EAL_LIBRARY "librte_eal.so"

/* Programs with a shared DPDK link no drivers, and the vdev bus is one. */
#pragma weak rte_vdev_add_custom_scan
typedef int scan_hook_adder(rte_vdev_scan_callback callback, void *argument);

/* It may be both linked into the program and found in the PMD folder. */
static bool
is_registered(void)
{
	for (unsigned i = 0; i < rte_mempool_ops_table.num_ops; i++)
		if (strcmp(rte_mempool_ops_table.ops[i].name, NUCA_MEMPOOL_OPS) == 0)
			return true;
	return false;
}

static void
register_driver(void *unused __rte_unused)
{
	bool asked_for = strcmp(rte_eal_mbuf_user_pool_ops() ?: "", NUCA_MEMPOOL_OPS) == 0 ||
			 strcmp(getenv("NUCASLICE_DEFAULT_OPS") ?: "", "1") == 0;
	static bool done;

	/* The bus is scanned again whenever a device is attached. */
	if (done || is_registered())
		return;
	done = true;
	if (!nuca_slots_are_full() && rte_mempool_register_ops(&nuca_pool_ops) >= 0)
		nuca_telemetry_register();
	else if (asked_for)
		nuca_driver_log(NUCA_LOG_ERROR, NUCA_NO_SLOT ". " NUCA_NO_SLOT_CURE, NULL);
}

/*
 * A shared EAL will load the vdev bus later anyway, and it is installed beside EAL. A static
 * program has it linked in, if at all, and nothing is loaded there.
 */
static scan_hook_adder *
find_scan_hook(void)
{
	char path[PATH_MAX];
	const char *name;
	Dl_info eal;
	void *bus;

	if (rte_vdev_add_custom_scan != NULL)
		return rte_vdev_add_custom_scan;
	/* The string lies in EAL's library, where a function's address might be a stub. */
	if (dladdr(rte_version(), &eal) == 0 || (name = strstr(eal.dli_fname, EAL_LIBRARY)) == NULL)
		return NULL;
	snprintf(path, sizeof(path), "%.*slibrte_bus_vdev.so%s", (int)(name - eal.dli_fname),
		 eal.dli_fname, name + strlen(EAL_LIBRARY));
	bus = dlopen(path, RTLD_NOW);
	return bus != NULL ? dlsym(bus, "rte_vdev_add_custom_scan") : NULL;
}

/*
 * EAL scans its buses after it has loaded every plugin, and before any pool can exist. The vdev
 * bus, which no build of DPDK lacks, has the only public hook at that point.
 */
RTE_INIT(register_nucaslice)
{
	bool eal_has_started = rte_eal_tailq_lookup("RTE_MEMPOOL") != NULL;
	scan_hook_adder *add_hook = eal_has_started ? NULL : find_scan_hook();

	if (add_hook == NULL || add_hook(register_driver, NULL) < 0)
		register_driver(NULL);
}
