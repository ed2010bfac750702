/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds measured points to series in JSON. */
#include "measure/series.h"

#include <math.h>
#include <string.h>

/* Whole numbers stay exact, however few digits the reals are printed with. */
static json_t *
number_to_json(const double *number)
{
	if (number == NULL)
		return NULL;
	if (*number == floor(*number) && fabs(*number) < 0x1p53)
		return json_integer((json_int_t)*number);
	return json_real(*number);
}

json_t *
nuca_quartiles_json(const struct nuca_quartiles *spread)
{
	if (spread == NULL)
		return NULL;
	return json_pack("{s:o, s:o, s:o}", "median", number_to_json(&spread->median), "low",
			 number_to_json(&spread->low), "high", number_to_json(&spread->high));
}

static bool
is_finite(const struct nuca_quartiles *spread)
{
	return spread == NULL || isfinite(spread->median + spread->low + spread->high);
}

static json_t *
series_named(json_t *all, const char *name)
{
	json_t *series;
	size_t index;

	json_array_foreach(all, index, series)
		if (strcmp(json_string_value(json_object_get(series, "name")), name) == 0)
			return series;
	series = json_pack("{s:s, s:[]}", "name", name, "points");
	return json_array_append_new(all, series) == 0 ? series : NULL;
}

int
nuca_series_add(json_t *all, const char *name, const double *x, const struct nuca_quartiles *value,
		const struct nuca_quartiles *speedup)
{
	json_t *point;

	if (!is_finite(value) || !is_finite(speedup))
		return 0;
	point = json_pack("{s:o*, s:o, s:o*}", "x", number_to_json(x), "value",
			  nuca_quartiles_json(value), "speedup", nuca_quartiles_json(speedup));
	if (json_array_append_new(json_object_get(series_named(all, name), "points"), point) < 0)
		return nuca_fail(ENOMEM, "no memory for the results");
	return 0;
}
