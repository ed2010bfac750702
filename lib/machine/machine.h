/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The one seam to the hardware, /proc and /sys, behind which tools/sim can put a simulated machine.
 * The part that only the command line needs is in tools/host.
 */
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
	bool allowed; /* the process's cpuset has it, whatever a thread's own affinity */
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
	bool guest; /* a virtual machine, whose physical addresses are not the cache's */
	size_t page_size;
	struct nuca_cache l1, l2, llc;
	size_t largest_l2; /* of any core, as `l2` is only the first CPU's; 0 if unknown */
	unsigned node_count;
	unsigned cpu_count; /* one more than the highest CPU number */
	struct nuca_cpu cpus[NUCA_MAX_CPUS];
};

enum nuca_pages {
	NUCA_PAGES_ANY, /* the first kind below that is available */
	NUCA_PAGES_HUGE,
	NUCA_PAGES_TRANSPARENT,
	NUCA_PAGES_PLAIN,
	NUCA_PAGES_SHARED, /* plain ones that a fork shares, so that writing never moves them */
};

struct nuca_mapping {
	void *start;
	size_t bytes;
	enum nuca_pages pages; /* the kind that it got */
};

/*
 * One pass of timed loads. The lines are read once, pushed out of L1 and L2, and then timed in the
 * order given. Shuffle them, or a prefetcher will fetch them ahead of their timing.
 */
struct nuca_loads {
	const void *const *lines;
	unsigned count;
	/*
	 * Memory that is read before the timing, to push the lines out of every cache that is much
	 * smaller than it. Only its lines that share address bits 6 to 8 with a timed line are
	 * read, since the others fall in other sets.
	 */
	const void *evictor;
	size_t evictor_bytes;
	bool flush; /* flush the lines from every cache, to time DRAM */
	/*
	 * Write to the lines at first, which changes none of their contents. An LLC that only holds
	 * what L2 evicts may let a clean line go, but it takes every dirty one.
	 */
	bool write;
	/* Every line of their pages is timed, so none can be read to fill the TLB beforehand. */
	bool whole_pages;
	bool calibrate; /* measure the timer's own cost anew: a busy SMT sibling changes it */
};

struct nuca_machine;
struct nuca_patterns;
struct nuca_slice_counter_ops;

/* Runs on cpus[index]. Returns 0 or a negative errno. */
typedef int nuca_task(void *context, unsigned index);

struct nuca_machine_ops {
	/* Zeroed, resident memory, aligned to 2 MiB. `node` is -1 for any. */
	int (*map)(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages,
		   int node, struct nuca_mapping *mapping);
	void (*unmap)(const struct nuca_machine *machine, const struct nuca_mapping *mapping);
	/*
	 * The physical address of each of `count` base pages from the aligned `start`, or 0 for one
	 * that is not resident. -EPERM without the privilege.
	 */
	int (*physical)(const struct nuca_machine *machine, const void *start, size_t count,
			uint64_t *addresses);

	/* The clock for time budgets and deadlines. */
	uint64_t (*now_ns)(const struct nuca_machine *machine);
	void (*sleep_ms)(const struct nuca_machine *machine, unsigned milliseconds);
	int (*current_cpu)(const struct nuca_machine *machine);
	/*
	 * Runs `task` on all of `cpus` at once, in new threads, and returns the first error. A
	 * thread that another keeps off its CPU until well past `deadline_ns` is moved to the
	 * caller's CPUs, so that it can end.
	 */
	int (*run)(const struct nuca_machine *machine, const int *cpus, unsigned count,
		   uint64_t deadline_ns, nuca_task *task, void *context);
	/* The cycles that one tick of the timer stands for. The first call calibrates it. */
	float (*timer_step)(const struct nuca_machine *machine);
	/* Gives the cycles of each load. One result is noisy and may be negative: average many. */
	void (*time_loads)(const struct nuca_machine *machine, const struct nuca_loads *loads,
			   float *cycles);
};

struct nuca_machine {
	const struct nuca_machine_ops *ops;
	/* A simulated machine's. NULL for the real one, whose counters are in tools/host. */
	const struct nuca_slice_counter_ops *counter_ops;
	struct nuca_patterns *patterns; /* what timing/patterns.h has learnt of it */
	struct nuca_machine_info info;
};

/* The machine that the process runs on, read once. Thread-safe. NULL if it cannot be read. */
const struct nuca_machine *nuca_machine_host(void);

#ifdef __cplusplus
}
#endif

#endif
