/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats the numbers of a chart, for both the text tables and the HTML page. */
#ifndef REPORT_FIGURES_H
#define REPORT_FIGURES_H

#include "measure/document.h"
#include "util/text.h"

struct nuca_label format_x(const json_t *chart, double x);
/* To three or four significant digits. */
struct nuca_label format_value(double value);
/* The median, and then the quartiles in brackets if they differ. */
struct nuca_label format_quartiles(struct nuca_quartiles spread);

/* One of a comparison's "ratios": its value, and its interval in brackets. */
struct nuca_label format_ratio(const json_t *ratio);

#endif
