/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of the HTML report, from the whole page down. Write errors show when it is closed. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include <stdio.h>

#include "profile/profile.h"
#include "report/figures.h"

struct report {
	const struct nuca_profile *profile;   /* NULL if there is none */
	const struct nuca_machine_info *info; /* NULL if the profile may be of another machine */
	json_t *results;		      /* an array of checked documents */
	json_t *problems;		      /* an array of sentences */
};

/* page.c */
void write_page(FILE *out, const struct report *report);
/* heat.c. It writes nothing if the profile has no latencies. */
void write_heat_map(FILE *out, const struct nuca_profile *profile);
/* chart.c. A card with the chart's plots or bars, and its figures. */
void write_chart(FILE *out, const json_t *chart);

/* plot.c. One quantity of a chart as SVG: "value" or "speedup". */
void write_plot(FILE *out, const json_t *chart, const char *quantity);
/* The CSS classes that tell a series from the others of its chart. */
struct nuca_label series_style(const json_t *chart, size_t index);

/* html.c. Writes `markup` with each $ replaced by the next argument: a string, escaped. */
void html(FILE *out, const char *markup, ...);
/* Writes `text`, which may be NULL, escaped. What stands between two backquotes is set as code. */
void write_prose(FILE *out, const char *text);

#endif
