/* SPDX-License-Identifier: BSD-3-Clause */
/* A plugin that takes every free slot of DPDK's table of mempool drivers. */
#include <rte_mempool.h>

RTE_INIT(fill_ops_table)
{
	struct rte_mempool_ops_table *table = &rte_mempool_ops_table;

	while (table->num_ops < RTE_MEMPOOL_MAX_OPS_IDX)
		strcpy(table->ops[table->num_ops++].name, "filler"); /* NOLINT: it fits */
}
