/* SPDX-License-Identifier: BSD-3-Clause */
/* Which NUMA nodes this process may take memory from. */
#ifndef NUCA_NODES_H
#define NUCA_NODES_H

#include "machine/machine.h"

/* False if the cpuset's memory nodes leave it out, as they do a node that has no memory. */
bool nuca_host_node_allowed(int node);

#endif
