/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK's table of mempool drivers. `nucaslice info` uses this too. */
#ifndef NUCA_SLOTS_H
#define NUCA_SLOTS_H

#include <stdbool.h>

#include <rte_mempool.h>

#define NUCA_NO_SLOT "All slots of DPDK's table of mempool drivers are taken, so nucaslice has none"
#define NUCA_NO_SLOT_CURE                                                                          \
	"Remove a driver that you do not use, such as librte_mempool_bucket.so*, from the PMD "    \
	"folder, or build DPDK with -Ddisable_drivers=mempool/bucket"

static inline bool
nuca_slots_are_full(void)
{
	return rte_mempool_ops_table.num_ops >= RTE_MEMPOOL_MAX_OPS_IDX;
}

#endif
