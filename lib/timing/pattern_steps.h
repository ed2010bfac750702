/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files behind timing/patterns.h share. The caller holds the lock of patterns.c. */
#ifndef NUCA_PATTERN_STEPS_H
#define NUCA_PATTERN_STEPS_H

#include "timing/patterns.h"

#define NUCA_MAX_VIEWS 12U

/* The latency of each line of some pages, from wherever one CPU was for a moment. */
struct nuca_view {
	struct nuca_patterns *patterns;
	const struct nuca_timing_limits *limits;
	bool rough; /* more noise will do */
	bool fine;  /* less is needed: there are many patterns, which differ in very few lines */

	/* The rest starts as zero. */
	float cycles[NUCA_PASS_PAGES][NUCA_PAGE_LINES], page_means[NUCA_PASS_PAGES];
	float signal, noise; /* variances: between the lines of a page, and of one line's mean */
	float samples;	     /* in a line's mean; 0 if many lines have none */
	bool moved;	     /* a CPU has been seen to move, in this view or an earlier one */
	unsigned turn, pages, passes_left; /* `turn` is of the CPUs */
	struct nuca_cycle_sum halves[2][NUCA_PASS_PAGES][NUCA_PAGE_LINES];
};

/* One page of each pattern, and views of them in units of each view's noise. */
struct nuca_specimens {
	unsigned count, views;
	unsigned cores; /* the views that are unlike every earlier one */
	unsigned pages_alike[NUCA_MAX_PATTERNS];
	float latency[NUCA_MAX_PATTERNS][NUCA_PAGE_LINES][NUCA_MAX_VIEWS];
};

/* Times the first `pages` pages of the pass from the next CPU. Fails as nuca_patterns_get(). */
int nuca_take_view(struct nuca_view *view, unsigned pages);
/* Fills in the patterns and the reference pages' forms. */
int nuca_learn_patterns(struct nuca_patterns *patterns, const struct nuca_timing_limits *limits);
/* Gives each line its slice in `table`. Returns the number of slices, or -ENOMEM. */
int nuca_group_lines(struct nuca_specimens *specimens, uint8_t *table);
/* Finds the forms of `count` pages. Fails as nuca_patterns_locate() does. */
int nuca_match_pages(struct nuca_patterns *patterns, const char *start, size_t count,
		     const struct nuca_timing_limits *limits, uint16_t *forms);
/* Times each slice from the calling CPU. False if the pass was disturbed. */
bool nuca_time_reference(struct nuca_patterns *patterns, float *row);

static inline float
nuca_square(float value)
{
	return value * value;
}

/* How many lines have different slices under two forms. Counts no further than `most` + 1. */
static inline unsigned
nuca_forms_differ(const uint8_t *table, unsigned first, unsigned second, unsigned most)
{
	unsigned count = 0;

	for (unsigned line = 0; line < NUCA_PAGE_LINES && count <= most; line++)
		count += table[first ^ line] != table[second ^ line];
	return count;
}

static inline int
nuca_check_deadline(const struct nuca_patterns *patterns, uint64_t deadline_ns)
{
	if (nuca_clock(patterns->reference.machine) < deadline_ns)
		return 0;
	return nuca_fail(ETIME, "NUCASLICE_TIMING_MS leaves too little time to find page patterns");
}

#endif
