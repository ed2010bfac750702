/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow records as an aligned table. Rows wait in a page until their columns' widths are known. */
#ifndef FLOWS_PAGE_H
#define FLOWS_PAGE_H

#include "text.h"

#define PAGE_ROWS 4096
#define PAGE_COLUMNS 13

struct page {
	struct nuca_flow rows[PAGE_ROWS];
	unsigned count;
	int widths[PAGE_COLUMNS]; /* they never shrink */
};

/* Makes the columns wide enough for the rows. Returns whether any grew, as all do at first. */
bool page_fit(struct page *page);

/* One line, as in text.h. NULL for `flow` gives the headings. */
char *page_line(char *at, const struct page *page, const struct nuca_flow *flow);

#endif
