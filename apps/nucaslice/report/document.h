/* SPDX-License-Identifier: BSD-3-Clause */
/* Results as a JSON document (docs/report.md gives the form): reading, printing and keeping it. */
#ifndef DOCUMENT_H
#define DOCUMENT_H

#include <jansson.h>
#include <stdio.h>

#include "report/results.h"
#include "util/text.h"

#define RESULTS_FORMAT 1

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

static inline struct nuca_spread
spread_at(const json_t *object, const char *key)
{
	const json_t *spread = json_object_get(object, key);

	return (struct nuca_spread){number_at(spread, "median"), number_at(spread, "low"),
				    number_at(spread, "high")};
}

enum results_axis chart_axis(const json_t *chart);
/* The least x of any point that is above `x`; INFINITY if there is none. */
double chart_next_x(const json_t *chart, double x);
const json_t *series_point_at(const json_t *series, double x);

struct nuca_label format_x(const json_t *chart, double x);
/* To three or four significant digits. */
struct nuca_label format_value(double value);
struct nuca_label format_spread(struct nuca_spread spread);

void print_results(FILE *stream, const json_t *document);

/* What tells this machine's results from another's. */
json_t *describe_host(void);
/* Keeps `document` as the latest of its benchmark. */
int save_results(const json_t *document);

/* -EINVAL, with the cause, for what cannot be drawn. Both take NULL. */
int check_chart(const json_t *chart);
int check_results(const json_t *document);

/* Adds the checked document in `path` to the array `all`. */
int add_results_file(json_t *all, const char *path);
/* Adds this machine's kept results, for each benchmark not yet in `all`. Bad files are logged. */
void add_saved_results(json_t *all);

#endif
