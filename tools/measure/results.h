/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What every `nucaslice bench` command produces: charts of series of measured points. One form
 * serves the table on a terminal, --json and the HTML report.
 */
#ifndef NUCA_RESULTS_H
#define NUCA_RESULTS_H

#include <jansson.h>

#include "measure/paired.h"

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
 * results_document().
 */
struct results *results_create(const char *bench);
/* A sentence on the method, or on what was not measured. */
void results_note(struct results *results, const char *format, ...) NUCA_PRINTF(2);
/* Starts the chart that later points belong to. */
void results_chart(struct results *results, const struct results_chart *chart);
/* `speedup` is ignored in a chart with no baseline. */
void results_point(struct results *results, const char *series, double x,
		   struct nuca_quartiles value, struct nuca_quartiles speedup);

/* A point with one subject's time, and its speed-up against the subject `baseline`. */
void results_subject(struct results *results, const char *series, double x,
		     struct nuca_paired *paired, unsigned subject, unsigned baseline);
/* Gives the latest point of `series` a second speed-up, against the series `reference`. */
void results_reference(struct results *results, const char *series, const char *reference,
		       struct nuca_quartiles speedup);
/* A point with the median and quartiles of `values`, which it sorts, and no speed-up. */
void results_values(struct results *results, const char *series, double x, double *values,
		    size_t count);
/* A point with one exact value. */
void results_value(struct results *results, const char *series, double x, double value);

/* Adds a member to the document, and takes `value` over. A NULL one counts as lack of memory. */
void results_member(struct results *results, const char *key, json_t *value);

/* The JSON document, which `results` still owns. NULL if memory ran out at any time. */
json_t *results_document(const struct results *results);
void results_free(struct results *results);

/* A new object for a document's "machine", which tells this machine's results from another's. */
json_t *describe_host(void);

#endif
