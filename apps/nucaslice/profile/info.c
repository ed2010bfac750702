/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice info`: what this machine offers, what a pool would do on it, and what to fix. */
#include <dlfcn.h>
#include <glob.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/hugepages.h"
#include "host/uncore.h"
#include "partition/ways.h"
#include "pool/pairing.h"
#include "profile/common.h"
#include "slots.h"
#include "steering/steering.h"

#define MAX_PAGE_SIZES 8

/*
 * Each survey_ function prints its lines, unless JSON is wanted, and returns its part of the JSON.
 */
struct survey {
	const struct nuca_machine *machine;
	bool json;
	bool failed; /* creating a pool would fail */
	json_t *advice;
};

static void say(const struct survey *survey, const char *heading, const char *format, ...)
	NUCA_PRINTF(3);

static void
say(const struct survey *survey, const char *heading, const char *format, ...)
{
	va_list args;

	if (survey->json)
		return;
	printf("%-20s", heading);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

/* A message may quote a file name that is not UTF-8, which JSON cannot hold. */
static json_t *
text_json(const char *text)
{
	json_t *string = json_string(text);

	return string != NULL ? string : json_string("(not UTF-8)");
}

static void
advise(struct survey *survey, const char *problem, const char *fix)
{
	json_array_append_new(survey->advice,
			      json_pack("{s:s, s:s}", "problem", problem, "fix", fix));
}

static json_t *
survey_cpu(struct survey *survey)
{
	const struct nuca_machine_info *info = &survey->machine->info;
	unsigned allowed = 0, online = 0;

	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++) {
		online += info->cpus[cpu].online;
		allowed += info->cpus[cpu].online && info->cpus[cpu].allowed;
	}
	say(survey, "CPU", "%s (%s)", info->name, cli_format_cpu_id(&info->id).text);
	say(survey, "", "%u online, %u allowed, %u NUMA node%s", online, allowed, info->node_count,
	    info->node_count == 1 ? "" : "s");
	say(survey, "Guest", "%s", info->guest ? "yes" : "no");
	return json_pack("{s:o, s:s, s:i, s:i, s:i, s:i, s:i, s:b}", "name", text_json(info->name),
			 "vendor", info->id.vendor, "family", info->id.family, "model",
			 info->id.model, "online", online, "allowed", allowed, "nodes",
			 info->node_count, "guest", info->guest);
}

static json_t *
survey_cache(struct survey *survey, const char *name, const struct nuca_cache *cache)
{
	if (cache->bytes == 0) {
		say(survey, name, "not reported");
		return json_null();
	}
	say(survey, name, "%s, %u ways", nuca_format_size(cache->bytes).text, cache->ways);
	return json_pack("{s:I, s:i}", "bytes", (json_int_t)cache->bytes, "ways", cache->ways);
}

static json_t *
survey_caches(struct survey *survey)
{
	const struct nuca_machine_info *info = &survey->machine->info;
	json_t *l1 = survey_cache(survey, "L1 data cache", &info->l1);
	json_t *l2 = survey_cache(survey, "L2 cache", &info->l2);
	json_t *llc = survey_cache(survey, "Last-level cache", &info->llc);

	return json_pack("{s:o, s:o, s:o}", "l1", l1, "l2", l2, "llc", llc);
}

static json_t *
survey_hugepages(struct survey *survey)
{
	struct nuca_hugepages sizes[MAX_PAGE_SIZES];
	unsigned count = nuca_host_hugepages(sizes, MAX_PAGE_SIZES);
	json_t *list = json_array();
	size_t available = 0;

	for (unsigned i = 0; i < NUCA_MIN(count, MAX_PAGE_SIZES); i++) {
		say(survey, i == 0 ? "Hugepages" : "", "%s: %zu free of %zu",
		    nuca_format_size(sizes[i].page_size).text, sizes[i].available, sizes[i].total);
		json_array_append_new(list, json_pack("{s:I, s:I, s:I}", "page_bytes",
						      (json_int_t)sizes[i].page_size, "total",
						      (json_int_t)sizes[i].total, "free",
						      (json_int_t)sizes[i].available));
		available += sizes[i].available;
	}
	if (count == 0)
		say(survey, "Hugepages", "not offered by this kernel");
	if (available == 0)
		advise(survey, "No hugepages are free",
		       "As root, run `dpdk-hugepages.py --setup 1G`; or give DPDK --no-huge");
	return list;
}

static json_t *
survey_addresses(struct survey *survey)
{
	bool readable = nuca_locate_check_privilege(survey->machine, UINT64_MAX) == 0;
	bool guest = survey->machine->info.guest;

	say(survey, "Physical addresses", "%s%s", readable ? "readable" : "hidden",
	    guest ? "; a guest's are not those that the cache sees" : "");
	if (!readable || guest)
		say(survey, "", "so slices that depend on them are found by page patterns");
	return json_pack("{s:b, s:b}", "readable", readable, "usable", readable && !guest);
}

static json_t *
survey_counters(struct survey *survey)
{
	const struct nuca_machine *machine = survey->machine;
	struct nuca_slice_counters *counters;
	int count = nuca_slice_counter_ops_of(machine)->open(
		machine, machine->ops->current_cpu(machine), &counters);

	if (count >= 0) {
		nuca_slice_counter_ops_of(machine)->close(counters);
		say(survey, "Slice counters", "%d", count);
		return json_pack("{s:i}", "count", count);
	}
	say(survey, "Slice counters", "none: %s", nuca_last_error());
	if (count == -EPERM)
		advise(survey, "The slice counters are closed, so a probe has only timing",
		       "Probe as root, or with CAP_PERFMON");
	return json_pack("{s:i, s:o}", "count", 0, "reason", text_json(nuca_last_error()));
}

static json_t *
survey_resctrl(struct survey *survey)
{
	struct nuca_resctrl tree = nuca_resctrl_host(NUCA_RESCTRL_ROOT);
	bool offered = access(NUCA_RESCTRL_ROOT, F_OK) == 0;
	bool mounted = access(NUCA_RESCTRL_ROOT "/info", F_OK) == 0;
	struct nuca_ways ways = {0};

	if (!offered)
		say(survey, "Way partitioning", "none: this CPU or kernel has no resctrl");
	else if (nuca_ways_query(&tree, &ways) < 0)
		say(survey, "Way partitioning", "none: %s", nuca_last_error());
	else
		say(survey, "Way partitioning", "%u of %u ways, %u classes, through resctrl",
		    ways.count, ways.all, ways.classes);
	if (offered && !mounted)
		advise(survey, "resctrl is not mounted, so the cache can be split only by colour",
		       "As root, run `mount -t resctrl resctrl " NUCA_RESCTRL_ROOT "`");
	return json_pack("{s:b, s:b, s:i, s:i}", "offered", offered, "mounted", mounted, "ways",
			 ways.count, "classes", ways.classes);
}

static json_t *
survey_colors(struct survey *survey)
{
	struct nuca_coloring coloring = nuca_machine_coloring(survey->machine);

	say(survey, "Colours", "%u, from address bits %u to %u", nuca_color_count(coloring),
	    coloring.shift, coloring.shift + coloring.bits - 1);
	return json_pack("{s:i, s:i}", "count", nuca_color_count(coloring), "first_bit",
			 coloring.shift);
}

/* The shipped profiles for this CPU model. */
static json_t *
survey_candidates(struct survey *survey)
{
	json_t *list = json_array();
	char names[512] = "";
	bool incomplete = false;

	for (unsigned i = 0; i < nuca_shipped_count(); i++) {
		struct nuca_profile *profile = nuca_shipped_load(i);

		if (profile != NULL && nuca_profile_matches(profile, &survey->machine->info.id)) {
			bool has_table = profile->hash.table != NULL;

			nuca_append(names, sizeof(names), "%s%s%s", *names ? ", " : "",
				    nuca_shipped_name(i), has_table ? "" : " (no table)");
			json_array_append_new(list,
					      json_pack("{s:s, s:b}", "name", nuca_shipped_name(i),
							"has_table", has_table));
			incomplete |= !has_table;
		}
		nuca_profile_free(profile);
	}
	say(survey, "Shipped hashes", "%s", *names ? names : "none for this CPU model");
	if (incomplete && nuca_locate_check(survey->machine, UINT64_MAX) == 0)
		advise(survey, "Some shipped hashes for this CPU model lack their tables",
		       "`nucaslice profile show NAME` says how to import one");
	return list;
}

/* Fills the table as EAL would. */
static void
load_stock_drivers(void)
{
	glob_t found;

	if (glob(RTE_EAL_PMD_PATH "/librte_mempool_*.so*", 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (strstr(found.gl_pathv[i], "librte_mempool_nucaslice") == NULL)
			dlopen(found.gl_pathv[i], RTLD_NOW);
	globfree(&found);
}

static json_t *
survey_slots(struct survey *survey)
{
	load_stock_drivers();
	say(survey, "Mempool drivers", "%u of DPDK's %d slots are taken by others",
	    rte_mempool_ops_table.num_ops, RTE_MEMPOOL_MAX_OPS_IDX);
	if (nuca_slots_are_full())
		advise(survey, NUCA_NO_SLOT, NUCA_NO_SLOT_CURE);
	return json_pack("{s:i, s:i}", "taken", rte_mempool_ops_table.num_ops, "all",
			 RTE_MEMPOOL_MAX_OPS_IDX);
}

static const char *
profile_provenance(const struct nuca_steering *steering, const struct nuca_settings *settings)
{
	if (steering->profile == NULL)
		return "none";
	if (*settings->profile != '\0' && strcasecmp(settings->profile, "none") != 0)
		return "named";
	if (*steering->profile->origin.id.vendor != '\0')
		return "probed";
	return steering->by_patterns ? "learnt" : "shipped";
}

static json_t *
describe_steering(struct survey *survey, const struct nuca_steering *steering,
		  const struct nuca_settings *settings)
{
	const char *name = steering->profile != NULL ? steering->profile->name : NULL;
	const char *provenance = profile_provenance(steering, settings);
	const char *policy = nuca_policy_name(steering->policy);
	bool steers = nuca_steering_active(steering);

	if (name != NULL)
		say(survey, "Profile", "%s (%s)", name, provenance);
	else
		say(survey, "Profile", "none");
	if (steers)
		say(survey, "A pool would", "steer with policy %s%s", policy,
		    steering->by_patterns  ? ", by page patterns"
		    : steering->unverified ? ", on the word of the profile"
					   : "");
	else
		say(survey, "A pool would", "not steer: %s", steering->reason);
	if (*settings->profile == '\0' && strcmp(provenance, "probed") != 0)
		advise(survey, "This machine has no profile, so `auto` never steers",
		       "Run `nucaslice probe`");
	return json_pack("{s:s?, s:s, s:b, s:s, s:b, s:o}", "profile", name, "profile_from",
			 provenance, "steers", steers, "policy", policy, "by_patterns",
			 steering->by_patterns, "reason",
			 steers ? json_null() : text_json(steering->reason));
}

/* The pool is that of one lcore on this CPU, so no other program's CPU is disturbed by timing. */
static json_t *
survey_pool(struct survey *survey)
{
	const struct nuca_machine *machine = survey->machine;
	struct nuca_pool_users users = {.node = NUCA_ANY_NODE};
	struct nuca_steering *steering = NULL;
	struct nuca_settings settings;
	json_t *pool;

	users.lcore[NUCA_MAX(machine->ops->current_cpu(machine), 0) % NUCA_MAX_CPUS] = true;
	if (nuca_settings_from_env(&settings) == 0)
		steering = nuca_pool_steering(machine, &settings, &users);
	if (steering == NULL) {
		say(survey, "A pool would", "fail: %s", nuca_last_error());
		survey->failed = true;
		return json_pack("{s:o}", "error", text_json(nuca_last_error()));
	}
	pool = describe_steering(survey, steering, &settings);
	nuca_steering_close(steering);
	return pool;
}

static void
print_advice(const json_t *advice)
{
	const json_t *item;
	size_t i;

	json_array_foreach(advice, i, item)
		printf("%s- %s.\n  %s.\n", i == 0 ? "\nWhat is missing\n" : "",
		       json_string_value(json_object_get(item, "problem")),
		       json_string_value(json_object_get(item, "fix")));
}

static int
run(int argc, char **argv)
{
	static const struct {
		const char *key;
		json_t *(*survey)(struct survey *survey);
	} parts[] = {
		{"cpu", survey_cpu},
		{"caches", survey_caches},
		{"hugepages", survey_hugepages},
		{"physical_addresses", survey_addresses},
		{"counters", survey_counters},
		{"resctrl", survey_resctrl},
		{"colors", survey_colors},
		{"shipped", survey_candidates},
		{"mempool_slots", survey_slots},
		{"pool", survey_pool},
	};
	int status = cli_parse(argc, argv, &(struct cli_syntax){0}, NULL);
	bool json = cli_wants_json();
	struct survey survey = {.json = json};
	json_t *document;

	if (status < 0)
		return status;
	survey.machine = nuca_machine_host();
	if (survey.machine == NULL)
		return -errno;
	survey.advice = json_array();
	document = json_pack("{s:s}", "version", NUCA_VERSION);
	for (unsigned i = 0; i < NUCA_COUNT(parts); i++)
		json_object_set_new(document, parts[i].key, parts[i].survey(&survey));
	if (!json)
		print_advice(survey.advice);
	json_object_set_new(document, "missing", survey.advice);
	if (!json)
		json_decref(document);
	else if (cli_print_json(document) < 0)
		return -errno;
	return survey.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct cli_command info_command = {
	.name = "info",
	.summary = "Describe this machine, and what a pool would do on it",
	.arguments = "[--json]",
	.help = "Lists the CPU, caches, hugepages, rights and counters, says which profile and policy a\n"
		"pool would use with the NUCASLICE_ settings as they are, and says how to get what is\n"
		"missing. The exit status is 1 if a bad setting or profile would fail a pool.\n"
		"\n"
		"  --json  print JSON\n",
	.run = run,
};
CLI_REGISTER(info_command)
