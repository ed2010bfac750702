/* SPDX-License-Identifier: BSD-3-Clause */
/* Rates and trends, from each pool's latest samples. */
#include "top/views.h"

#define MAX_SAMPLES 60
#define QUARTERS 4
/* Rates look back this far, if the samples are closer than that. */
#define RATE_SECONDS 0.9

static double
value_at(const json_t *samples, size_t position, const char *name)
{
	return number_at(json_array_get(samples, position), name);
}

static double
rate_since(const json_t *samples, size_t first, const char *name)
{
	size_t last = json_array_size(samples) - 1;

	return (value_at(samples, last, name) - value_at(samples, first, name)) /
	       (value_at(samples, last, "time") - value_at(samples, first, "time"));
}

/*
 * Queues that fill also drain, so their lowest use stays level. A leak raises it in every quarter
 * of the time, until it has passed the highest use at the start.
 */
static bool
climbs_steadily(const json_t *samples)
{
	size_t count = json_array_size(samples);
	double lowest[QUARTERS], highest_at_first = 0;

	if (count < TOP_MIN_SAMPLES)
		return false;
	for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
		size_t start = count * quarter / QUARTERS, end = count * (quarter + 1) / QUARTERS;

		lowest[quarter] = value_at(samples, start, "in_use");
		for (size_t i = start; i < end; i++) {
			double in_use = value_at(samples, i, "in_use");

			lowest[quarter] = NUCA_MIN(lowest[quarter], in_use);
			if (quarter == 0)
				highest_at_first = NUCA_MAX(highest_at_first, in_use);
		}
		if (quarter > 0 && lowest[quarter] <= lowest[quarter - 1])
			return false;
	}
	return lowest[QUARTERS - 2] > highest_at_first;
}

static void
add_trend(json_t *pool, const json_t *samples)
{
	size_t last = json_array_size(samples) - 1, recent = last;
	json_t *uses = json_array();

	for (size_t i = 0; i <= last; i++)
		json_array_append(uses, json_object_get(json_array_get(samples, i), "in_use"));
	json_object_set_new(pool, "in_use_history", uses);
	json_object_set_new(pool, "likely_leak", json_boolean(climbs_steadily(samples)));
	if (last == 0)
		return;
	while (recent > 0 &&
	       value_at(samples, last, "time") - value_at(samples, recent, "time") < RATE_SECONDS)
		recent--;
	json_object_update_new(
		pool,
		json_pack("{sf sf sf sf}", "in_use_per_second", rate_since(samples, 0, "in_use"),
			  "gets_per_second", rate_since(samples, recent, "gets"), "puts_per_second",
			  rate_since(samples, recent, "puts"), "failed_gets_per_second",
			  rate_since(samples, recent, "failed_gets")));
}

/* A pool whose totals have fallen is a new one of the same name. */
static void
add_sample(json_t *samples, const json_t *pool)
{
	size_t count = json_array_size(samples);

	if (count > 0 && value_at(samples, count - 1, "gets") > (double)top_number(pool, "gets"))
		json_array_clear(samples);
	if (json_array_size(samples) == MAX_SAMPLES)
		json_array_remove(samples, 0);
	json_array_append_new(samples,
			      json_pack("{sf sI sI sI sI}", "time", (double)nuca_now_ns() / 1e9,
					"in_use", top_number(pool, "in_use"), "gets",
					top_number(pool, "gets"), "puts", top_number(pool, "puts"),
					"failed_gets", top_number(pool, "failed_gets")));
}

void
top_add_trends(json_t *survey, json_t *history)
{
	json_t *before = json_copy(history), *pool;
	size_t i;

	json_object_clear(history);
	json_array_foreach(json_object_get(survey, "pools"), i, pool) {
		json_t *samples;
		char key[256];

		snprintf(key, sizeof(key), "%s %lld %s", text_at(pool, "socket"),
			 top_number(pool, "pid"), text_at(pool, "name"));
		samples = json_incref(json_object_get(before, key));
		if (samples == NULL)
			samples = json_array();
		add_sample(samples, pool);
		if (json_array_size(samples) > 0)
			add_trend(pool, samples);
		json_object_set_new(history, key, samples);
	}
	json_decref(before);
}
