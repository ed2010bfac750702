/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel about this process's NUMA nodes. */
#include "host/nodes.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The most that Linux can be configured for. */
#define MAX_NODES 1024
#define WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

bool
nuca_host_node_allowed(int node)
{
	unsigned long allowed[MAX_NODES / WORD_BITS];

	if (node < 0 || node >= MAX_NODES)
		return false;
	/* A kernel without NUMA, or a container that refuses the call, names no limit. */
	if (syscall(SYS_get_mempolicy, NULL, allowed, (unsigned long)MAX_NODES + 1, NULL,
		    (unsigned long)MPOL_F_MEMS_ALLOWED) != 0)
		return true;
	return allowed[node / WORD_BITS] >> node % WORD_BITS & 1;
}
