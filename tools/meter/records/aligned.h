/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow records as an aligned table. Rows are held back until their columns' widths are known. */
#ifndef METER_ALIGNED_H
#define METER_ALIGNED_H

#include "meter/records/text.h"

#define ALIGNED_ROWS 4096
#define ALIGNED_COLUMNS 14

struct aligned_rows {
	struct nuca_flow rows[ALIGNED_ROWS];
	unsigned count;
	bool tunnels;		     /* whether the last column is shown */
	int widths[ALIGNED_COLUMNS]; /* they never shrink */
};

/* Makes the columns wide enough for the rows. Returns whether any grew, as all do at first. */
bool aligned_fit(struct aligned_rows *pending);

/* Writes one line at `at`, and returns its end. A NULL `flow` gives the headings. */
char *aligned_line(char *at, const struct aligned_rows *pending, const struct nuca_flow *flow);

#endif
