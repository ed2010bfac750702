/* SPDX-License-Identifier: BSD-3-Clause */
/* The one seam to the hardware, /proc and /sys. Tests put a simulated machine behind it. */
#ifndef NUCA_MACHINE_H
#define NUCA_MACHINE_H

#include <nucaslice/settings.h>

#include "util/util.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What tells one kind of processor from another. */
struct nuca_cpu_id {
	char vendor[16]; /* as in /proc/cpuinfo; on Arm, the implementer's number */
	unsigned family, model;
};

/* `core`, `llc` and `node` are equal for CPUs that share one. `node` is the kernel's number. */
struct nuca_cpu {
	bool online;
	bool allowed; /* by the process's cpuset; a thread's own affinity does not narrow this */
	int core, llc, node;
};

/* One instance of a cache. All zero where the system does not say. */
struct nuca_cache {
	size_t bytes;
	unsigned ways;
};

struct nuca_machine_info {
	struct nuca_cpu_id id;
	char name[64];
	bool guest; /* so its physical addresses are not those that the cache sees */
	size_t page_size;
	struct nuca_cache l1, l2, llc;
	unsigned node_count;
	unsigned cpu_count; /* one more than the highest CPU number */
	struct nuca_cpu cpus[NUCA_MAX_CPUS];
};

enum nuca_pages {
	NUCA_PAGES_ANY, /* the first of the others that can be had */
	NUCA_PAGES_HUGE,
	NUCA_PAGES_TRANSPARENT,
	NUCA_PAGES_PLAIN,
};

struct nuca_mapping {
	void *start;
	size_t bytes;
	enum nuca_pages pages; /* the kind that it got */
};

struct nuca_machine;

struct nuca_machine_ops {
	/* Private, zeroed, resident memory, aligned to 2 MiB. `node` is -1 for any. */
	int (*map)(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages,
		   int node, struct nuca_mapping *mapping);
	void (*unmap)(const struct nuca_machine *machine, const struct nuca_mapping *mapping);
	/*
	 * The physical address of each of `count` base pages from the aligned `start`, or 0 for one
	 * that is not resident. -EPERM without the privilege.
	 */
	int (*physical)(const struct nuca_machine *machine, const void *start, size_t count,
			uint64_t *addresses);
};

struct nuca_machine {
	const struct nuca_machine_ops *ops;
	struct nuca_machine_info info;
};

/* The machine that the process runs on, read once. Thread-safe. NULL if it cannot be read. */
const struct nuca_machine *nuca_machine_host(void);

/* The host's pages of one size, on all nodes. */
struct nuca_hugepages {
	size_t page_size, total, available;
};

/* Returns how many sizes the kernel offers, and describes up to `room` of them. */
unsigned nuca_host_hugepages(struct nuca_hugepages *sizes, unsigned room);

#ifdef __cplusplus
}
#endif

#endif
