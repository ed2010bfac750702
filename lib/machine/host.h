/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files behind nuca_machine_host() share with each other, tools/host and the tests. */
#ifndef NUCA_HOST_H
#define NUCA_HOST_H

#include <hwloc.h>

#include "machine/machine.h"
#include "util/util.h"

/* The first line of a /sys or /proc file, without its newline. False if it cannot be read. */
bool nuca_read_attribute(char *text, size_t room, const char *path_format, ...) NUCA_PRINTF(3);

/* Fills in `id`, `name` and `guest`. */
void nuca_host_identify(struct nuca_machine_info *info);
/* Whether the firmware tables under `root` ("" for the real ones) are a virtual machine's. */
bool nuca_firmware_is_virtual(const char *root);

/* Fills in the caches, NUMA nodes and CPUs. */
void nuca_describe_topology(hwloc_topology_t topology, struct nuca_machine_info *info);
/* The same for the real machine. Call it once. */
int nuca_host_read_topology(struct nuca_machine_info *info);
/* Puts untouched memory on a NUMA node. A refusal by the kernel is only logged. */
int nuca_host_bind(void *start, size_t bytes, int node);

/* The real machine's operations, which struct nuca_machine_ops describes. */
int nuca_host_map(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages, int node,
		  struct nuca_mapping *mapping);
void nuca_host_unmap(const struct nuca_machine *machine, const struct nuca_mapping *mapping);
int nuca_host_physical(const struct nuca_machine *machine, const void *start, size_t count,
		       uint64_t *addresses);

int nuca_host_run(const struct nuca_machine *machine, const int *cpus, unsigned count,
		  uint64_t deadline_ns, nuca_task *task, void *context);

float nuca_host_timer_step(const struct nuca_machine *machine);
void nuca_host_time_loads(const struct nuca_machine *machine, const struct nuca_loads *loads,
			  float *cycles);
/* Reads a line from DRAM `repeats` times, so that its slice looks it up each time. */
void nuca_host_poll_line(const void *line, unsigned repeats);

#endif
