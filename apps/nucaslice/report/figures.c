/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats sizes, values and quartiles. */
#include "report/figures.h"

#include <math.h>
#include <stdio.h>

struct nuca_label
format_x(const json_t *chart, double x)
{
	struct nuca_label label;

	if (chart_axis(chart) == RESULTS_BYTES && x >= 0 && x < 0x1p62)
		return nuca_format_size((size_t)x);
	snprintf(label.text, sizeof(label.text), "%.10g", x);
	return label;
}

static int
decimals_for(double value)
{
	return fabs(value) >= 1000 ? 0 : fabs(value) >= 10 ? 1 : 2;
}

struct nuca_label
format_value(double value)
{
	struct nuca_label label;

	snprintf(label.text, sizeof(label.text), "%.*f", decimals_for(value), value);
	return label;
}

struct nuca_label
format_quartiles(struct nuca_quartiles spread)
{
	struct nuca_label label = format_value(spread.median);
	int decimals = decimals_for(spread.median);

	if (spread.low != spread.high)
		nuca_append(label.text, sizeof(label.text), " (%.*f-%.*f)", decimals, spread.low,
			    decimals, spread.high);
	return label;
}

struct nuca_label
format_ratio(const json_t *ratio)
{
	struct nuca_label label;

	snprintf(label.text, sizeof(label.text), "%.3f (%.3f to %.3f)", number_at(ratio, "ratio"),
		 number_at(ratio, "low"), number_at(ratio, "high"));
	return label;
}
