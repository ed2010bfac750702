/* SPDX-License-Identifier: BSD-3-Clause */
/* A survey in Prometheus's text format. */
#include "top/views.h"

static const struct metric {
	const char *member, *name, *help;
	bool by_lcore;
} metrics[] = {
	{"size", "pool_size", "Objects in the pool.", false},
	{"in_use", "pool_in_use", "Objects that are neither in the driver nor in a cache.", false},
	{"peak_in_use", "pool_peak_in_use", "The most objects that were ever in use.", false},
	{"cached", "pool_cached", "Free objects in the caches of all lcores.", false},
	{"failed_gets", "pool_failed_gets_total", "Gets that found too few objects.", false},
	{"gets", "pool_gets_total", "Objects that the driver handed out.", false},
	{"puts", "pool_puts_total", "Objects that the driver took back.", false},
	{"double_frees", "pool_double_frees_total", "Double frees that tracking found.", false},
	{"foreign_frees", "pool_foreign_frees_total", "Frees of other pools' objects.", false},
	{"writes_after_free", "pool_writes_after_free_total", "Free objects that changed.", false},
	{"likely_leak", "pool_likely_leak", "1 if use climbed steadily while sampled.", false},
	{"steering", "pool_steering", "1 if the pool steers.", false},
	{"with_home", "pool_with_home", "Objects in a known slice, if the pool steers.", false},
	{"home_rate", "pool_home_ratio", "The share of recent objects that were at home.", false},
	{"cached", "lcore_cached", "Free objects in one lcore's cache.", true},
	{"home_rate", "lcore_home_ratio", "The share of an lcore's objects that were at home.",
	 true},
};

static void
write_label(FILE *stream, const char *name, const char *value)
{
	fprintf(stream, "%s=\"", name);
	for (; *value != '\0'; value++) {
		if (strchr("\\\"\n", *value) != NULL)
			fputc('\\', stream);
		fputc(*value == '\n' ? 'n' : *value, stream);
	}
	fputs("\",", stream);
}

/* `lcore` is NULL for a metric of the whole pool. */
static void
write_sample(FILE *stream, const struct metric *metric, const json_t *pool, const json_t *lcore)
{
	const json_t *value = json_object_get(lcore != NULL ? lcore : pool, metric->member);
	const char *instance = strrchr(text_at(pool, "socket"), ':');

	if (value == NULL || (lcore != NULL && json_object_get(lcore, "lcore") == NULL))
		return;
	fprintf(stream, "nucaslice_%s{", metric->name);
	write_label(stream, "pool", text_at(pool, "name"));
	write_label(stream, "program", text_at(pool, "program"));
	write_label(stream, "file_prefix", text_at(pool, "file_prefix"));
	if (lcore != NULL)
		fprintf(stream, "lcore=\"%lld\",", top_number(lcore, "lcore"));
	/* Programs that share a prefix differ in this. A pid would change at each restart. */
	fprintf(stream, "socket=\"%s\"} ",
		instance != NULL && strspn(instance + 1, "0123456789") == strlen(instance + 1)
			? instance + 1
			: "0");
	if (json_is_real(value))
		fprintf(stream, "%g\n", json_real_value(value));
	else
		fprintf(stream, "%lld\n", json_integer_value(value) + json_is_true(value));
}

void
top_write_prometheus(FILE *stream, const json_t *survey)
{
	for (const struct metric *metric = metrics; metric < metrics + NUCA_COUNT(metrics);
	     metric++) {
		const json_t *pool, *lcore;
		size_t i, j;

		fprintf(stream, "# HELP nucaslice_%s %s\n# TYPE nucaslice_%s %s\n", metric->name,
			metric->help, metric->name,
			strstr(metric->name, "_total") != NULL ? "counter" : "gauge");
		json_array_foreach(json_object_get(survey, "pools"), i, pool) {
			if (!metric->by_lcore)
				write_sample(stream, metric, pool, NULL);
			else
				json_array_foreach(json_object_get(pool, "lcores"), j, lcore)
					write_sample(stream, metric, pool, lcore);
		}
	}
}
