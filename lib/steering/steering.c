/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides whether a pool or an arena steers, and by which of three sources: the machine's own
 * profile, a shipped hash that timing confirms, or page patterns.
 */
#include "steering/steering.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "steering/steps.h"
#include "timing/patterns.h"
#include "timing/timing.h"
#include "util/text.h"

/* Ranking the slices of a hash that is not in doubt takes far less than confirming one. */
#define RANKING_MS_PER_CPU 12
#define CONFIRMING_MS 250U
#define MAX_CANDIDATES 32

struct nuca_coloring
nuca_machine_coloring(const struct nuca_machine *machine)
{
	return nuca_coloring_of(&machine->info, nuca_locate_check(machine, UINT64_MAX) == 0);
}

static int
set_colors(struct nuca_steering *steering, uint64_t wanted)
{
	unsigned count;
	uint64_t all;

	steering->coloring = nuca_machine_coloring(steering->machine);
	count = nuca_color_count(steering->coloring);
	all = nuca_every_color(steering->coloring);
	if (wanted & ~all)
		return nuca_fail(EINVAL,
				 "NUCASLICE_COLORS: %s is out of range: this machine has %u "
				 "colours, 0-%u",
				 nuca_format_bit_list(wanted & ~all).text, count, count - 1);
	steering->colors = wanted != 0 ? wanted : all;
	steering->confined = steering->colors != all;
	return 0;
}

static int
set_cpus(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	unsigned count = conf->cpu_count + conf->later_count;

	/* A pool may lie on a node that has no CPU. */
	if ((count == 0 && !conf->for_pool) || count > NUCA_MAX_CPUS)
		return nuca_fail(EINVAL, "%u CPUs: the limits are 1 and %d", count, NUCA_MAX_CPUS);
	for (unsigned i = 0; i < count; i++)
		if (conf->cpus[i] < 0 || conf->cpus[i] >= NUCA_MAX_CPUS)
			return nuca_fail(EINVAL, "CPU %d: the limit is %d", conf->cpus[i],
					 NUCA_MAX_CPUS - 1);
	steering->cpus = calloc(NUCA_MAX(count, 1), sizeof(*steering->cpus));
	steering->rows =
		calloc((size_t)NUCA_MAX(count, 1) * NUCA_MAX_SLICES, sizeof(*steering->rows));
	if (steering->cpus == NULL || steering->rows == NULL)
		return nuca_fail(ENOMEM, "no memory for the latency table");
	memcpy(steering->cpus, conf->cpus, conf->cpu_count * sizeof(*conf->cpus));
	steering->cpu_count = steering->known_count = conf->cpu_count;
	return 0;
}

static bool
withholds_profile(const struct nuca_settings *settings)
{
	return strcasecmp(settings->profile, "none") == 0;
}

static int
load_profile(struct nuca_steering *steering, const struct nuca_settings *settings)
{
	if (withholds_profile(settings))
		return 0;
	if (*settings->profile == '\0') {
		steering->profile = nuca_profile_find(steering->machine);
		return steering->profile != NULL || errno == ENOENT ? 0 : -errno;
	}
	steering->profile = nuca_profile_load(settings->profile);
	if (steering->profile == NULL ||
	    (steering->profile->hash.slices > 0 && !steering->profile->hash.by_patterns &&
	     nuca_profile_check_table(steering->profile) < 0))
		return nuca_fail(errno, "NUCASLICE_PROFILE: %s", nuca_last_error());
	return 0;
}

void
nuca_steering_stop(struct nuca_steering *steering, const char *reason)
{
	steering->policy = NUCA_POLICY_SPREAD;
	steering->slices = 0;
	steering->by_patterns = steering->unverified = false;
	snprintf(steering->reason, sizeof(steering->reason), "%s", reason);
}

static void
adopt_hash(struct nuca_steering *steering)
{
	steering->slices = steering->profile->hash.slices;
	steering->slice_capacity = steering->profile->slice_capacity;
	if (steering->slice_capacity == 0)
		steering->slice_capacity =
			nuca_default_capacity(&steering->machine->info, steering->slices);
}

static bool
has_all_rows(const struct nuca_steering *steering)
{
	for (unsigned i = 0; i < steering->cpu_count; i++)
		if (steering->profile->latency[steering->cpus[i]] == NULL)
			return false;
	return true;
}

/*
 * Checks that the address bits of the hash can be known. In a guest they cannot, and timing cannot
 * confirm such a hash. A profile that the user named and that has every row is still trusted, and
 * marked `unverified`.
 */
static int
check_addresses(struct nuca_steering *steering, bool named)
{
	uint64_t bits = nuca_hash_bits(&steering->profile->hash);
	int status = nuca_locate_check(steering->machine, bits);

	if (status == -EREMOTE && named && has_all_rows(steering)) {
		status = nuca_locate_check_privilege(steering->machine, bits);
		steering->unverified = status == 0;
	}
	if (status < 0)
		return nuca_fail(-status, "profile %s needs address bits above the page, but %s",
				 steering->profile->name, nuca_last_error());
	return 0;
}

static int
use_own_profile(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	unsigned budget_ms =
		NUCA_MIN(steering->timing_ms, RANKING_MS_PER_CPU * steering->cpu_count);
	int status = check_addresses(steering, *conf->settings->profile != '\0');

	if (status == 0)
		status = nuca_steering_fill_rows(steering, steering->profile, budget_ms,
						 conf->fresh);
	if (status == 0 && conf->settings->policy == NUCA_POLICY_AUTO)
		status = nuca_fail(EAGAIN, "timing does not confirm the slices of profile %s",
				   steering->profile->name);
	if (status >= 0)
		adopt_hash(steering);
	return NUCA_MIN(status, 0);
}

static int
most_slices_first(const void *left, const void *right)
{
	return (int)(*(struct nuca_profile *const *)right)->hash.slices -
	       (int)(*(struct nuca_profile *const *)left)->hash.slices;
}

/*
 * Loads the shipped profiles that may fit this CPU. Those with most slices come first, because a
 * hash that merges the true slices in pairs would pass the timing too.
 */
static unsigned
load_candidates(const struct nuca_machine *machine, struct nuca_profile **candidates)
{
	unsigned count = 0;

	for (unsigned i = 0; i < nuca_shipped_count() && count < MAX_CANDIDATES; i++) {
		struct nuca_profile *profile = nuca_shipped_load(i);

		if (profile != NULL && profile->hash.table != NULL &&
		    nuca_profile_matches(profile, &machine->info.id) &&
		    nuca_locate_check(machine, nuca_hash_bits(&profile->hash)) == 0)
			candidates[count++] = profile;
		else
			nuca_profile_free(profile);
	}
	qsort(candidates, count, sizeof(*candidates), most_slices_first);
	return count;
}

/*
 * Chips of one model can differ in their hash, so a shipped one is used only if timing confirms it.
 */
static bool
use_shipped_profile(struct nuca_steering *steering, bool fresh)
{
	struct nuca_profile *candidates[MAX_CANDIDATES];
	unsigned count = load_candidates(steering->machine, candidates);

	for (unsigned i = 0; i < count; i++) {
		/* Keep one part of the budget back, for page patterns if no candidate fits. */
		unsigned budget_ms = NUCA_MIN(steering->timing_ms, CONFIRMING_MS) / (count - i + 1);

		if (steering->profile == NULL &&
		    nuca_steering_fill_rows(steering, candidates[i], budget_ms, fresh) == 1)
			steering->profile = candidates[i];
		else
			nuca_profile_free(candidates[i]);
	}
	if (steering->profile != NULL)
		adopt_hash(steering);
	return steering->profile != NULL;
}

static struct nuca_timing_limits
limits_of(const struct nuca_steering *steering)
{
	return (struct nuca_timing_limits){steering->cpus, steering->known_count,
					   nuca_deadline(steering->machine, steering->timing_ms)};
}

static int
use_patterns(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	const struct nuca_machine *machine = steering->machine;
	uint64_t started_ns = nuca_clock(machine);
	struct nuca_timing_limits limits = limits_of(steering);
	bool had_profile = steering->profile != NULL;
	int status;

	if (conf->cpu_count == 0)
		return nuca_fail(ENODEV, "no lcore is on the pool's NUMA node");
	if (!had_profile)
		steering->profile = nuca_profile_create("page-patterns");
	if (steering->profile == NULL)
		return -ENOMEM;
	status = nuca_learn_slices(machine, steering->profile, &limits);
	nuca_steering_spend(steering, started_ns);
	if (status == 0)
		status = nuca_steering_fill_rows(steering, steering->profile, steering->timing_ms,
						 conf->fresh);
	if (status < 0 && !had_profile) {
		nuca_profile_free(steering->profile);
		steering->profile = NULL;
	}
	if (status < 0)
		return status;
	steering->rows_ns = nuca_clock(machine);
	steering->by_patterns = true;
	adopt_hash(steering);
	return 0;
}

static const float *
later_row(const struct nuca_steering *steering, const struct nuca_steering_conf *conf,
	  unsigned which)
{
	const struct nuca_profile *profile = steering->profile;

	if (profile == NULL || profile->hash.slices == 0)
		return NULL;
	return profile->latency[conf->cpus[conf->cpu_count + which]];
}

static bool
has_later_row(const struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	for (unsigned i = 0; i < conf->later_count; i++)
		if (later_row(steering, conf, i) != NULL)
			return true;
	return false;
}

static void
add_later_cpus(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	for (unsigned i = 0; i < conf->later_count; i++) {
		const float *row = later_row(steering, conf, i);

		if (row == NULL)
			continue;
		memcpy(&steering->rows[steering->cpu_count * steering->slices], row,
		       steering->slices * sizeof(*row));
		steering->cpus[steering->cpu_count++] = conf->cpus[conf->cpu_count + i];
	}
}

/* Finds the slices for a policy that steers, from the best source that this machine allows. */
static int
find_slices(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	const struct nuca_settings *settings = conf->settings;
	bool named = *settings->profile != '\0';
	int status;

	if (conf->cpu_count == 0 && !has_later_row(steering, conf))
		return nuca_fail(ENODEV, "no lcore is on the pool's NUMA node");
	if (steering->profile == NULL && !named && use_shipped_profile(steering, conf->fresh))
		return 0;
	if (steering->profile == NULL || steering->profile->hash.slices == 0 ||
	    steering->profile->hash.by_patterns)
		return use_patterns(steering, conf);
	if (steering->profile->hash.slices == 1)
		return nuca_fail(ENOTSUP, "profile %s has only one slice", steering->profile->name);
	status = use_own_profile(steering, conf);
	if (status == 0)
		add_later_cpus(steering, conf);
	/* The profile's evidence still holds when the same slices are found in another way. */
	return status == -EPERM || (status == -EREMOTE && !named) ? use_patterns(steering, conf)
								  : status;
}

static int
decide(struct nuca_steering *steering, const struct nuca_steering_conf *conf)
{
	int status;

	steering->policy = conf->settings->policy;
	steering->layout = conf->settings->layout;
	if (steering->policy == NUCA_POLICY_SPREAD)
		nuca_steering_stop(steering, "the policy is spread");
	if (steering->policy == NUCA_POLICY_AUTO)
		steering->policy = nuca_auto_policy(steering->profile, conf, steering->reason);
	if (!nuca_steering_active(steering))
		return 0;
	if (steering->layout == NUCA_LAYOUT_AUTO && steering->profile != NULL &&
	    steering->policy == steering->profile->pool_policy)
		steering->layout = steering->profile->pool_layout;
	status = find_slices(steering, conf);
	if (status < 0)
		nuca_steering_stop(steering, nuca_last_error());
	return status == -ENOMEM ? status : 0;
}

/* The rows had room for the most slices of any machine, which each of many pools would keep. */
static void
trim_rows(struct nuca_steering *steering)
{
	size_t count = (size_t)steering->cpu_count * steering->slices;

	steering->rows = reallocarray(steering->rows, count + 1, sizeof(float)) ?: steering->rows;
}

struct nuca_steering *
nuca_steering_open(const struct nuca_steering_conf *conf)
{
	const struct nuca_machine *machine = conf->machine ? conf->machine : nuca_machine_host();
	struct nuca_steering *steering;

	if (machine == NULL || nuca_settings_check(conf->settings) < 0)
		return NULL;
	steering = calloc(1, sizeof(*steering));
	if (steering == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the placement state");
	steering->machine = machine;
	steering->timing_ms = conf->settings->timing_ms;
	if (set_cpus(steering, conf) < 0 || set_colors(steering, conf->settings->colors) < 0 ||
	    load_profile(steering, conf->settings) < 0 || decide(steering, conf) < 0) {
		nuca_steering_close(steering);
		return NULL;
	}
	trim_rows(steering);
	return steering;
}

void
nuca_steering_close(struct nuca_steering *steering)
{
	if (steering == NULL)
		return;
	nuca_profile_free(steering->profile);
	free(steering->cpus);
	free(steering->rows);
	free(steering);
}

static void
time_slices(struct nuca_steering *steering, const void *start, size_t count, uint8_t *slices)
{
	uint64_t started_ns = nuca_clock(steering->machine);
	struct nuca_timing_limits limits = limits_of(steering);

	steering->locate_error = nuca_patterns_locate(steering->profile->hash.patterns, start,
						      count, &limits, slices);
	nuca_steering_spend(steering, started_ns);
}

void
nuca_steering_slices(struct nuca_steering *steering, const void *start, size_t count,
		     uint8_t *slices)
{
	if (steering->by_patterns)
		time_slices(steering, start, count, slices);
	else if (nuca_steering_active(steering))
		nuca_locate_trusting(steering->machine, &steering->profile->hash, start, count,
				     slices);
	else
		memset(slices, NUCA_SLICE_UNKNOWN, count);
}

void
nuca_steering_colors(const struct nuca_steering *steering, const void *start, size_t count,
		     uint8_t *colors)
{
	nuca_locate_colors(steering->machine, steering->coloring, start, count, colors);
}

void
nuca_steering_typical_slices(const struct nuca_steering *steering, uint64_t address, size_t count,
			     uint8_t *slices)
{
	const struct nuca_patterns *patterns = steering->profile->hash.patterns;

	if (patterns == NULL)
		nuca_hash_lines(&steering->profile->hash, address, count, slices);
	for (size_t i = 0; patterns != NULL && i < count; i++) {
		uint64_t line = address / NUCA_LINE + i, page = line / NUCA_PAGE_LINES;
		unsigned form = nuca_random_below(&page, patterns->count * NUCA_PAGE_LINES);

		slices[i] = patterns->table[form ^ line % NUCA_PAGE_LINES];
	}
}

const char *
nuca_steering_why_unplaced(const struct nuca_steering *steering)
{
	if (!steering->by_patterns)
		return "the memory lies above the addresses that the profile was validated for";
	return steering->locate_error == -ETIME
		       ? "NUCASLICE_TIMING_MS leaves no time to find the memory's page patterns"
		       : "the memory's timings fit no page pattern";
}

struct nuca_follower *
nuca_steering_follower(const struct nuca_steering *steering, unsigned max_steps)
{
	return nuca_follower_create(steering->machine, &steering->profile->hash, max_steps);
}
