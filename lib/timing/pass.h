/* SPDX-License-Identifier: BSD-3-Clause */
/* One timed load of every line of many pages, from the LLC, on the calling thread's CPU. */
#ifndef NUCA_PASS_H
#define NUCA_PASS_H

#include "timing/sampler.h"

#define NUCA_PASS_PAGES 128U
/* With fewer pages, a prefetcher would still know a page when its next line is timed. */
#define NUCA_PASS_MIN_PAGES 64U
#define NUCA_PASS_LINES (NUCA_PASS_PAGES * NUCA_PAGE_LINES)

struct nuca_pass {
	struct nuca_sampler sampler;
	const char *pages[NUCA_PASS_PAGES]; /* the caller sets them: writable, and all different */
	/* The result, in cycles. 0 for a load that did not come from the LLC. */
	uint8_t samples[NUCA_PASS_PAGES][NUCA_PAGE_LINES];
	float mean, usual_median;
	uint16_t order[NUCA_PASS_LINES];
	const void *lines[NUCA_PASS_LINES];
	float cycles[NUCA_PASS_LINES];
};

/* Times the first `pages` pages, in about 2 ms. False if too few loads came from the LLC. */
bool nuca_pass_time(struct nuca_pass *pass, unsigned pages);

#endif
