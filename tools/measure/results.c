/* SPDX-License-Identifier: BSD-3-Clause */
/* Collects a benchmark's points into a JSON document. */
#include "measure/results.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure/document.h"
#include "measure/series.h"
#include "profile/profile.h"

struct results {
	json_t *document;
	json_t *chart; /* the latest, which the document owns */
	bool failed;
};

json_t *
describe_host(void)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_origin origin;
	char host[17];

	if (machine == NULL)
		return json_object();
	nuca_origin_of(machine, &origin);
	snprintf(host, sizeof(host), "%016" PRIx64, origin.host);
	return json_pack("{s:o*, s:s, s:i, s:i, s:b, s:i, s:I, s:s}", "name",
			 json_string(machine->info.name), "vendor", origin.id.vendor, "family",
			 origin.id.family, "model", origin.id.model, "guest", origin.guest, "cpus",
			 origin.cpu_count, "llc_bytes", (json_int_t)origin.llc_bytes, "host", host);
}

struct results *
results_create(const char *bench)
{
	struct results *results = calloc(1, sizeof(*results));
	time_t now = time(NULL);
	char date[32];
	struct tm utc;

	if (results == NULL)
		return NULL;
	strftime(date, sizeof(date), "%FT%TZ", gmtime_r(&now, &utc));
	results->document =
		json_pack("{s:i, s:s, s:s, s:s, s:o, s:[], s:[]}", "format", RESULTS_FORMAT,
			  "bench", bench, "version", NUCA_VERSION, "measured", date, "machine",
			  describe_host(), "notes", "charts");
	results->failed = results->document == NULL;
	return results;
}

void
results_free(struct results *results)
{
	if (results != NULL)
		json_decref(results->document);
	free(results);
}

/* Appends `item` to the array `key` of `owner`, which takes it over. Returns it, or NULL. */
static json_t *
append(struct results *results, json_t *owner, const char *key, json_t *item)
{
	if (json_array_append_new(json_object_get(owner, key), item) == 0)
		return item;
	results->failed = true;
	return NULL;
}

/* JSON holds only UTF-8, and a note may quote a file name that is not. */
static json_t *
lenient_string(char *text)
{
	json_t *string = json_string(text);

	if (string != NULL)
		return string;
	for (char *byte = text; *byte != '\0'; byte++)
		if (*byte & 0x80)
			*byte = '?';
	return json_string(text);
}

void
results_note(struct results *results, const char *format, ...)
{
	char note[2048];
	va_list arguments;

	if (results == NULL)
		return;
	va_start(arguments, format);
	vsnprintf(note, sizeof(note), format, arguments);
	va_end(arguments);
	append(results, results->document, "notes", lenient_string(note));
}

void
results_chart(struct results *results, const struct results_chart *chart)
{
	if (results == NULL)
		return;
	results->chart =
		append(results, results->document, "charts",
		       json_pack("{s:s, s:s, s:s, s:s*, s:s*, s:s*, s:b, s:[]}", "id", chart->id,
				 "title", chart->title, "axis", results_axis_names[chart->axis],
				 "x_label", chart->x_label, "unit", chart->unit, "baseline",
				 chart->baseline, "simulated", chart->simulated, "series"));
}

void
results_point(struct results *results, const char *series, double x, struct nuca_quartiles value,
	      struct nuca_quartiles speedup)
{
	bool has_x, has_speedup;

	if (results == NULL)
		return;
	has_x = chart_axis(results->chart) != RESULTS_NONE;
	has_speedup = json_object_get(results->chart, "baseline") != NULL;
	if (nuca_series_add(json_object_get(results->chart, "series"), series, has_x ? &x : NULL,
			    &value, has_speedup ? &speedup : NULL) < 0)
		results->failed = true;
}

void
results_subject(struct results *results, const char *series, double x, struct nuca_paired *paired,
		unsigned subject, unsigned baseline)
{
	results_point(results, series, x, nuca_paired_time(paired, subject),
		      nuca_paired_speedup(paired, subject, baseline));
}

void
results_reference(struct results *results, const char *series, const char *reference,
		  struct nuca_quartiles speedup)
{
	const json_t *each, *points = NULL;
	size_t i;

	if (results == NULL)
		return;
	json_array_foreach(json_object_get(results->chart, "series"), i, each)
		if (strcmp(text_at(each, "name"), series) == 0)
			points = json_object_get(each, "points");
	if (json_object_set_new(results->chart, "reference", json_string(reference)) != 0 ||
	    json_object_set_new(json_array_get(points, json_array_size(points) - 1),
				"reference_speedup", nuca_quartiles_json(&speedup)) != 0)
		results->failed = true;
}

void
results_values(struct results *results, const char *series, double x, double *values, size_t count)
{
	results_point(results, series, x, nuca_quartiles_of(values, count),
		      (struct nuca_quartiles){0});
}

void
results_value(struct results *results, const char *series, double x, double value)
{
	results_values(results, series, x, &value, 1);
}

void
results_member(struct results *results, const char *key, json_t *value)
{
	if (results == NULL)
		json_decref(value);
	else if (json_object_set_new(results->document, key, value) != 0)
		results->failed = true;
}

json_t *
results_document(const struct results *results)
{
	if (results == NULL || results->failed)
		return nuca_fail_null(ENOMEM, "no memory for the results");
	return results->document;
}
