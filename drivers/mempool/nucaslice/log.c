/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_log.h>

#include "pool.h"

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
