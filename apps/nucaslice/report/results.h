/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every `nucaslice bench` command produces: charts of series of measured points. One form
 * serves the table on a terminal, --json and the HTML report.
 */
#ifndef RESULTS_H
#define RESULTS_H

#include "util/paired.h"

#ifdef __cplusplus
extern "C" {
#endif

enum results_axis {
	RESULTS_BYTES, /* x is a size */
	RESULTS_COUNT, /* x is a number of things */
	RESULTS_NONE,  /* one point a series; x is ignored */
};

struct results_chart {
	const char *id; /* stable, for programs that read the JSON: "forward" */
	const char *title;
	enum results_axis axis;
	const char *x_label;
	const char *unit;     /* of the values: "ns per load" */
	const char *baseline; /* what the speed-ups are against; NULL if there are none */
	bool simulated;
};

struct results;

/*
 * The calls that add take copies and cannot fail: lack of memory, or a NULL `results`, shows in
 * results_finish().
 */
struct results *results_create(const char *bench);
/* A sentence on the method, or on what was not measured. */
void results_note(struct results *results, const char *format, ...) NUCA_PRINTF(2);
/* Starts the chart that later points belong to. */
void results_chart(struct results *results, const struct results_chart *chart);
/* `speedup` is ignored in a chart with no baseline. */
void results_point(struct results *results, const char *series, double x, struct nuca_spread value,
		   struct nuca_spread speedup);

/* Prints them as tables or JSON, keeps them for `nucaslice report`, and frees them. */
int results_finish(struct results *results, bool json);
void results_free(struct results *results);

/* One line on standard error that each call replaces, on a terminal only. NULL clears it. */
void results_progress(const char *format, ...) NUCA_PRINTF(1);

#ifdef __cplusplus
}
#endif

#endif
