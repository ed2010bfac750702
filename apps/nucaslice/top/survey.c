/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the running programs, and asks them about their pools. */
#include "top/survey.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "top/stock.h"

#define PPM 1e6

NUCA_PRINTF(2)
static void
add_note(json_t *survey, const char *format, ...)
{
	char text[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_array_append_new(json_object_get(survey, "notes"), json_of_bytes(text));
}

/* The name of the folder that the socket is in. */
static json_t *
file_prefix(const char *socket)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(socket, '/') - socket), socket);
	return json_of_bytes(basename(folder));
}

static json_t *
ratio_of(const json_t *ppm)
{
	return ppm != NULL ? json_real(json_number_value(ppm) / PPM) : NULL;
}

/* Telemetry gives tables as parallel arrays. This finds `key` in one, and reads from another. */
static json_t *
look_up(const json_t *pool, const char *keys, const json_t *key, const char *values)
{
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(pool, keys), i, each)
		if (json_equal(each, key))
			return json_array_get(json_object_get(pool, values), i);
	return NULL;
}

static json_t *
describe_lcore(const json_t *pool, json_t *lcore)
{
	json_t *cpu = look_up(pool, "pinned_lcores", lcore, "pinned_cpus");
	const json_t *rate = look_up(pool, "cpus", cpu, "cpu_home_rate_ppm");
	const char *gave_way = NULL;

	if (look_up(pool, "gave_way_trading", cpu, "gave_way_trading") != NULL)
		gave_way = "it trades objects with other CPUs";
	if (look_up(pool, "gave_way_small_home", cpu, "gave_way_small_home") != NULL)
		gave_way = "it holds more objects than its home has";
	return json_pack("{sO sO* sO* sO* so* ss*}", "lcore", lcore, "cpu", cpu, "cached",
			 look_up(pool, "lcores", lcore, "lcore_cached"), "home",
			 look_up(pool, "cpus", cpu, "cpu_home"), "home_rate", ratio_of(rate),
			 "gave_way", gave_way);
}

/* Threads that DPDK does not know, such as Suricata's workers, show as their CPUs. */
static json_t *
describe_lcores(const json_t *pool)
{
	const json_t *rates = json_object_get(pool, "cpu_home_rate_ppm");
	json_t *lcores = json_array(), *each;
	size_t i;

	json_array_foreach(json_object_get(pool, "lcores"), i, each)
		json_array_append_new(lcores, describe_lcore(pool, each));
	json_array_foreach(json_object_get(pool, "cpus"), i, each)
		if (look_up(pool, "pinned_cpus", each, "pinned_cpus") == NULL)
			json_array_append_new(
				lcores,
				json_pack("{sO sO* sf}", "cpu", each, "home",
					  look_up(pool, "cpus", each, "cpu_home"), "home_rate",
					  json_number_value(json_array_get(rates, i)) / PPM));
	return lcores;
}

static json_t *
count_with_home(const json_t *reply)
{
	const json_t *homes = json_object_get(reply, "objects_per_home"), *each;
	json_int_t count = 0;
	size_t i;

	json_array_foreach(homes, i, each)
		count += json_integer_value(each);
	return homes != NULL && top_number(reply, "steering") != 0 ? json_integer(count) : NULL;
}

static json_t *
describe_pool(const struct telemetry *telemetry, const char *socket, const json_t *reply)
{
	static const char *const copied[] = {
		"name",	  "size",    "in_use", "peak_in_use",  "cached",	"failed_gets",
		"gets",	  "puts",    "track",  "double_frees", "foreign_frees", "writes_after_free",
		"policy", "handoff", "reason",
	};
	json_t *pool = json_object();

	for (size_t i = 0; i < NUCA_COUNT(copied); i++) {
		json_t *value = json_object_get(reply, copied[i]);

		json_object_set_new(pool, copied[i],
				    json_is_string(value)
					    ? telemetry_decode(json_string_value(value))
					    : json_incref(value));
	}
	json_object_update_new(
		pool, json_pack("{sb so* so* so so si so so ss}", "steering",
				top_number(reply, "steering") != 0, "home_rate",
				ratio_of(json_object_get(reply, "home_rate_ppm")), "with_home",
				count_with_home(reply), "lcores", describe_lcores(reply), "program",
				json_of_bytes(process_name(telemetry->pid).text), "pid",
				(int)telemetry->pid, "file_prefix", file_prefix(socket), "socket",
				json_of_bytes(socket), "telemetry_name", text_at(reply, "name")));
	return pool;
}

/* Replies cannot nest, so a list comes as members with their ranks in their names. */
static json_t *
ranked(const json_t *reply, const char *kind, unsigned rank)
{
	char name[32];

	snprintf(name, sizeof(name), "%s_%u", kind, rank);
	return json_object_get(reply, name);
}

static json_t *
describe_group(const json_t *figures, const json_t *site)
{
	json_t *stack = json_array();

	for (size_t i = 1; i < json_array_size(site); i++)
		json_array_append_new(stack,
				      telemetry_decode(json_string_value(json_array_get(site, i))));
	return json_pack("{sO sO sO so so}", "count", json_array_get(figures, 0), "newest_ms",
			 json_array_get(figures, 1), "oldest_ms", json_array_get(figures, 2),
			 "thread", telemetry_decode(json_string_value(json_array_get(site, 0))),
			 "stack", stack);
}

static void
add_held(struct telemetry *telemetry, json_t *pool)
{
	json_t *reply =
		telemetry_ask(telemetry, "/nucaslice/held,%s", text_at(pool, "telemetry_name"));
	json_t *groups, *rings, *each;
	size_t i;

	if (reply == NULL)
		return;
	json_object_set_new(pool, "held", groups = json_array());
	json_object_set_new(pool, "rings", rings = json_array());
	json_object_set(pool, "tracked", json_object_get(reply, "tracked"));
	json_object_set(pool, "circulating", json_object_get(reply, "circulating"));
	for (unsigned rank = 0; (each = ranked(reply, "group", rank)) != NULL; rank++)
		json_array_append_new(groups, describe_group(each, ranked(reply, "site", rank)));
	json_array_foreach(json_object_get(reply, "rings"), i, each)
		json_array_append_new(rings,
				      json_pack("{so sO}", "name",
						telemetry_decode(json_string_value(each)), "count",
						look_up(reply, "rings", each, "ring_counts")));
	json_decref(reply);
}

static void
add_pool(struct telemetry *telemetry, const char *socket, const struct top_query *query,
	 const char *encoded, json_t *pools)
{
	json_t *name = telemetry_decode(encoded), *reply = NULL, *pool;

	if (name != NULL && fnmatch(query->pools, json_string_value(name), 0) == 0)
		reply = telemetry_ask(telemetry, "/nucaslice/pool,%s", encoded);
	/* A pool that has been freed meanwhile gives no size. */
	if (json_object_get(reply, "size") != NULL) {
		pool = describe_pool(telemetry, socket, reply);
		if (query->held && !query->counters_only && top_is_tracked(pool))
			add_held(telemetry, pool);
		json_array_append_new(pools, pool);
	}
	json_decref(reply);
	json_decref(name);
}

static void
note_refusal(json_t *survey)
{
	add_note(survey, "%s. Run this as the program's user, usually with sudo",
		 nuca_last_error());
}

static void
survey_program(json_t *survey, const char *socket, const struct top_query *query)
{
	struct telemetry telemetry;
	int status = telemetry_connect(&telemetry, socket);
	char missing[1024] = "";
	json_t *names, *each;
	size_t i;

	if (status == -EACCES)
		note_refusal(survey);
	else if (status < 0 && status != -ECONNREFUSED && status != -ENOENT)
		add_note(survey, "%s", nuca_last_error());
	if (status < 0)
		return;
	names = telemetry_list_pools(&telemetry);
	json_array_foreach(names, i, each)
		add_pool(&telemetry, socket, query, json_string_value(each),
			 json_object_get(survey, "pools"));
	if (!query->counters_only)
		top_explain_stock_pools(&telemetry, names, query->pools, missing, sizeof(missing));
	if (telemetry.socket < 0 || *missing != '\0')
		add_note(survey, "%s (pid %d) %s", process_name(telemetry.pid).text, telemetry.pid,
			 telemetry.socket < 0 ? "stopped answering" : missing);
	json_decref(names);
	telemetry_close(&telemetry);
}

static void
explain_emptiness(json_t *survey, const char *folder, const struct top_query *query)
{
	if (json_array_size(json_object_get(survey, "notes")) > 0)
		return;
	if (strcmp(query->pools, "*") != 0)
		add_note(survey, "no running program has a pool that matches '%s'", query->pools);
	else
		add_note(survey,
			 "no DPDK program is running in %s/%s. Start one with `nucaslice "
			 "run -- PROGRAM`, and without --no-telemetry. To see another "
			 "user's, run this as that user (root's, with sudo); for a "
			 "service, set RUNTIME_DIRECTORY as it does",
			 folder, query->prefix != NULL ? query->prefix : "");
}

json_t *
top_survey(const struct top_query *query)
{
	json_t *survey = json_pack("{s[] s[]}", "pools", "notes");
	char folder[PATH_MAX];
	glob_t sockets;

	if (survey == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	telemetry_folder(getpid(), folder, sizeof(folder));
	if (telemetry_find(folder, query->prefix, &sockets) == -EACCES)
		note_refusal(survey);
	for (size_t i = 0; i < sockets.gl_pathc; i++)
		survey_program(survey, sockets.gl_pathv[i], query);
	globfree(&sockets);
	if (json_array_size(json_object_get(survey, "pools")) == 0)
		explain_emptiness(survey, folder, query);
	return survey;
}
