/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Slices without physical addresses.
 *
 * The low 12 bits of an address are the same in every address space. Under every published hash,
 * the higher bits only choose one of a few patterns of 64 slices, and XOR a shift into the line's
 * number in its page. So timing a page's lines shows which pattern and shift it has: its "form".
 * That is a fact about the memory, which holds for every CPU, wherever a host moves it. Slice+Slice
 * Baby (arxiv.org/abs/2504.11208) uses the same structure.
 *
 * Timing cannot tell which page has no shift, so slice numbers are arbitrary. They hold in one
 * process and its forks, for the memory of one NUMA node.
 *
 *   patterns.c   learns once for each node, and lets one thread at a time use the result
 *   learn.c      finds one page of each pattern, and times those from several places
 *   view.c       times pages for it, until the noise is low enough
 *   group.c      decides which of their lines share a slice
 *   match.c      finds the form of any page, beside reference pages whose forms are known
 *   pass.c       times pages
 *
 * Any thread may make these calls. Deadlines are by the machine's clock.
 */
#ifndef NUCA_PATTERNS_H
#define NUCA_PATTERNS_H

#include "timing/pass.h"

#define NUCA_MAX_PATTERNS 96U
#define NUCA_HUGEPAGE_PAGES 512U
/* The form of a page that fits no pattern, or that was not timed. */
#define NUCA_NO_FORM UINT16_MAX

struct nuca_patterns {
	unsigned count, slices;
	/* A form is 64 * pattern + shift, and a line's slice is table[form ^ line]. */
	uint8_t table[NUCA_MAX_PATTERNS * NUCA_PAGE_LINES];
	float noise; /* the standard deviation of one timed load */
	struct nuca_area reference;
	uint16_t reference_forms[NUCA_PASS_PAGES];

	/* The rest is under the lock of patterns.c. */
	struct nuca_pass pass;
	bool has_hugepage;
	uint16_t hugepage[NUCA_HUGEPAGE_PAGES]; /* the forms of one that was timed in full */
	int node, error;			/* `error`: why learning failed, or 0 */
	char reason[256];
	uint64_t retry_ns;
	struct nuca_patterns *next;
};

/* Where timing may run, and until when. */
struct nuca_timing_limits {
	const int *cpus;
	unsigned cpu_count;
	uint64_t deadline_ns;
};

/*
 * The patterns of the node of the first CPU, which the first call learns. They last
 * as long as the machine. NULL with ENOTSUP if all lines are equally near, EAGAIN if the machine is
 * too busy or its pages show no patterns, and ETIME at the deadline.
 */
struct nuca_patterns *nuca_patterns_get(const struct nuca_machine *machine,
					const struct nuca_timing_limits *limits);
/* Frees what was learnt of a simulated machine that is about to be freed. */
void nuca_patterns_forget(struct nuca_machine *machine);

/*
 * The slices of `count` resident, writable lines from the aligned `start`. It times their whole
 * pages, and leaves the contents as they are. A call takes a few milliseconds at least, so ask for
 * many pages at once. A page that fits no pattern gets NUCA_SLICE_UNKNOWN, and so do those that are
 * left when it has to stop with -ETIME, -EAGAIN or -ENOMEM. With NULL for `limits`, it takes
 * as long as it needs, on the caller's CPU.
 */
int nuca_patterns_locate(struct nuca_patterns *patterns, const void *start, size_t count,
			 const struct nuca_timing_limits *limits, uint8_t *slices);

/* Times each slice from each of the CPUs, into rows[i * slices + slice]. -EAGAIN or -ETIME. */
int nuca_patterns_rows(struct nuca_patterns *patterns, const struct nuca_timing_limits *limits,
		       float *rows);

#endif
