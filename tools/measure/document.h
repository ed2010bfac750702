/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and checks a results document. docs/report.md gives its form. */
#ifndef NUCA_DOCUMENT_H
#define NUCA_DOCUMENT_H

#include <jansson.h>

#include "measure/results.h"

#define RESULTS_FORMAT 1

extern const char *const results_axis_names[RESULTS_NONE + 1];

/* The string `key` of `object`, or "". */
static inline const char *
text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

/* The number `key` of `object`, or 0. */
static inline double
number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline struct nuca_quartiles
quartiles_at(const json_t *object, const char *key)
{
	const json_t *spread = json_object_get(object, key);

	return (struct nuca_quartiles){number_at(spread, "median"), number_at(spread, "low"),
				       number_at(spread, "high")};
}

enum results_axis chart_axis(const json_t *chart);
/* The least x of any point that is above `x`; INFINITY if there is none. */
double chart_next_x(const json_t *chart, double x);
/* NULL if the series has no point at `x`. */
const json_t *series_point_at(const json_t *series, double x);

/* Both give -EINVAL, with the cause, for anything that could not be drawn, NULL included. */
int check_chart(const json_t *chart);
int check_results(const json_t *document);

#endif
