/* SPDX-License-Identifier: BSD-3-Clause */
#include "site/site.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "probe/quick.h"
#include "site/steps.h"

#include "util/text.h"

/* Ranking the slices of a hash that is not in doubt takes far less than confirming one. */
#define RANKING_MS_PER_CPU 12
#define MAX_CANDIDATES 32

struct nuca_coloring
nuca_machine_coloring(const struct nuca_machine *machine)
{
	return nuca_coloring_of(&machine->info, nuca_locate_check(machine, UINT64_MAX) == 0);
}

static int
set_colors(struct nuca_site *site, uint64_t wanted)
{
	unsigned count;
	uint64_t all;

	site->coloring = nuca_machine_coloring(site->machine);
	count = nuca_color_count(site->coloring);
	all = nuca_every_color(site->coloring);
	if (wanted & ~all)
		return nuca_fail(EINVAL,
				 "NUCASLICE_COLORS: %s is out of range: this machine has %u "
				 "colours, 0-%u",
				 nuca_format_bit_list(wanted & ~all).text, count, count - 1);
	site->colors = wanted != 0 ? wanted : all;
	site->confined = site->colors != all;
	return 0;
}

static int
set_cpus(struct nuca_site *site, const int *cpus, unsigned count)
{
	if (count == 0 || count > NUCA_MAX_CPUS)
		return nuca_fail(EINVAL, "%u CPUs: the limits are 1 and %d", count, NUCA_MAX_CPUS);
	for (unsigned i = 0; i < count; i++)
		if (cpus[i] < 0 || cpus[i] >= NUCA_MAX_CPUS)
			return nuca_fail(EINVAL, "CPU %d: the limit is %d", cpus[i],
					 NUCA_MAX_CPUS - 1);
	site->cpus = malloc(count * sizeof(*cpus));
	site->rows = calloc((size_t)count * NUCA_MAX_SLICES, sizeof(*site->rows));
	if (site->cpus == NULL || site->rows == NULL)
		return nuca_fail(ENOMEM, "no memory for the latency table");
	memcpy(site->cpus, cpus, count * sizeof(*cpus));
	site->cpu_count = count;
	return 0;
}

static bool
withholds_profile(const struct nuca_settings *settings)
{
	return strcasecmp(settings->profile, "none") == 0;
}

static int
load_profile(struct nuca_site *site, const struct nuca_settings *settings)
{
	if (withholds_profile(settings))
		return 0;
	if (*settings->profile == '\0') {
		site->profile = nuca_profile_find(site->machine);
		return site->profile != NULL || errno == ENOENT ? 0 : -errno;
	}
	site->profile = nuca_profile_load(settings->profile);
	if (site->profile == NULL ||
	    (site->profile->hash.slices > 0 && nuca_profile_check_table(site->profile) < 0))
		return nuca_fail(errno, "NUCASLICE_PROFILE: %s", nuca_last_error());
	return 0;
}

void
nuca_site_stop(struct nuca_site *site, const char *reason)
{
	site->policy = NUCA_POLICY_SPREAD;
	site->slices = 0;
	site->timed = site->unverified = false;
	snprintf(site->reason, sizeof(site->reason), "%s", reason);
}

static void
adopt_hash(struct nuca_site *site)
{
	site->slices = site->profile->hash.slices;
	site->slice_capacity = site->profile->slice_capacity;
	if (site->slice_capacity == 0)
		site->slice_capacity = site->machine->info.llc.bytes / site->slices;
}

static bool
has_all_rows(const struct nuca_site *site)
{
	for (unsigned i = 0; i < site->cpu_count; i++)
		if (site->profile->latency[site->cpus[i]] == NULL)
			return false;
	return true;
}

/*
 * In a guest, no timing can rank slices that depend on the host's addresses. A named profile that
 * brings its own rows is still taken at its word, and the site says so.
 */
static int
check_addresses(struct nuca_site *site, bool named)
{
	uint64_t bits = nuca_hash_bits(&site->profile->hash);
	int status = nuca_locate_check(site->machine, bits);

	if (status == -EREMOTE && named && has_all_rows(site)) {
		status = nuca_locate_check_privilege(site->machine, bits);
		site->unverified = status == 0;
	}
	if (status < 0)
		return nuca_fail(-status, "profile %s needs address bits above the page, but %s",
				 site->profile->name, nuca_last_error());
	return 0;
}

static int
use_own_profile(struct nuca_site *site, const struct nuca_site_conf *conf)
{
	unsigned budget_ms = NUCA_MIN(site->timing_ms, RANKING_MS_PER_CPU * site->cpu_count);
	int status = check_addresses(site, *conf->settings->profile != '\0');

	if (status == 0)
		status = nuca_site_fill_rows(site, site->profile, budget_ms, conf->fresh);
	if (status == 0 && conf->settings->policy == NUCA_POLICY_AUTO)
		status = nuca_fail(EAGAIN, "timing does not confirm the slices of profile %s",
				   site->profile->name);
	if (status >= 0)
		adopt_hash(site);
	return NUCA_MIN(status, 0);
}

static int
most_slices_first(const void *left, const void *right)
{
	return (int)(*(struct nuca_profile *const *)right)->hash.slices -
	       (int)(*(struct nuca_profile *const *)left)->hash.slices;
}

/* A hash that merges the true slices in pairs passes the timing too, so finer ones come first. */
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

/* A CPU model only suggests a hash, so each shipped one has to prove itself by timing. */
static bool
use_shipped_profile(struct nuca_site *site, bool fresh)
{
	struct nuca_profile *candidates[MAX_CANDIDATES];
	unsigned count = load_candidates(site->machine, candidates);

	for (unsigned i = 0; i < count; i++) {
		/* One part of the budget is kept back, to time memory if no candidate holds. */
		unsigned budget_ms = site->timing_ms / (count - i + 1);

		if (site->profile == NULL &&
		    nuca_site_fill_rows(site, candidates[i], budget_ms, fresh) == 1)
			site->profile = candidates[i];
		else
			nuca_profile_free(candidates[i]);
	}
	if (site->profile != NULL)
		adopt_hash(site);
	return site->profile != NULL;
}

static int
use_timed_memory(struct nuca_site *site)
{
	if (site->timing_ms == 0)
		return nuca_fail(ETIME, "no hash is known, and NUCASLICE_TIMING_MS leaves no time "
					"to time the memory");
	site->timed = true;
	site->slices = NUCA_MIN(site->cpu_count, NUCA_MAX_SLICES);
	site->slice_capacity = site->machine->info.llc.bytes / site->slices;
	for (unsigned i = 0; i < site->cpu_count; i++)
		for (unsigned slice = 0; slice < site->slices; slice++)
			site->rows[i * site->slices + slice] = slice == i ? 1 : 2;
	return 0;
}

/* Finds slices for a policy that steers: by the best means that this machine allows. */
static int
find_slices(struct nuca_site *site, const struct nuca_site_conf *conf)
{
	const struct nuca_settings *settings = conf->settings;
	bool may_improvise = *settings->profile == '\0' && settings->policy != NUCA_POLICY_AUTO;
	int status;

	if (site->profile == NULL)
		return may_improvise && use_shipped_profile(site, conf->fresh)
			       ? 0
			       : use_timed_memory(site);
	if (site->profile->hash.slices == 0)
		return use_timed_memory(site);
	if (site->profile->hash.slices == 1)
		return nuca_fail(ENOTSUP, "profile %s has only one slice", site->profile->name);
	status = use_own_profile(site, conf);
	return status == -EPERM && may_improvise ? use_timed_memory(site) : status;
}

static int
decide(struct nuca_site *site, const struct nuca_site_conf *conf)
{
	int status;

	site->policy = conf->settings->policy;
	if (site->policy == NUCA_POLICY_SPREAD)
		nuca_site_stop(site, "the policy is spread");
	if (site->policy == NUCA_POLICY_AUTO)
		site->policy =
			nuca_auto_policy(site->profile, conf, &site->machine->info, site->reason);
	if (!nuca_site_steers(site))
		return 0;
	status = find_slices(site, conf);
	if (status < 0)
		nuca_site_stop(site, nuca_last_error());
	return status == -ENOMEM ? status : 0;
}

struct nuca_site *
nuca_site_open(const struct nuca_site_conf *conf)
{
	const struct nuca_machine *machine = conf->machine ? conf->machine : nuca_machine_host();
	struct nuca_site *site;

	if (machine == NULL || nuca_settings_check(conf->settings) < 0)
		return NULL;
	site = calloc(1, sizeof(*site));
	if (site == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the placement state");
	site->machine = machine;
	site->timing_ms = conf->settings->timing_ms;
	if (set_cpus(site, conf->cpus, conf->cpu_count) < 0 ||
	    set_colors(site, conf->settings->colors) < 0 ||
	    load_profile(site, conf->settings) < 0 || decide(site, conf) < 0) {
		nuca_site_close(site);
		return NULL;
	}
	return site;
}

void
nuca_site_close(struct nuca_site *site)
{
	if (site == NULL)
		return;
	nuca_profile_free(site->profile);
	free(site->cpus);
	free(site->rows);
	free(site);
}

int
nuca_site_share(const struct nuca_site *site, struct nuca_share *shares)
{
	struct nuca_claimant claimants[NUCA_MAX_CPUS];

	for (unsigned i = 0; i < site->cpu_count; i++) {
		const struct nuca_cpu *cpu = &site->machine->info.cpus[site->cpus[i]];

		claimants[i] =
			(struct nuca_claimant){&site->rows[i * site->slices], cpu->core, cpu->llc};
	}
	return nuca_share_slices(nuca_site_row_policy(site), claimants, site->cpu_count,
				 site->slices, shares);
}

void
nuca_site_slices(struct nuca_site *site, const void *start, size_t count, uint8_t *slices)
{
	uint64_t started_ns = nuca_now_ns();

	if (nuca_site_steers(site) && !site->timed) {
		nuca_locate_trusting(site->machine, &site->profile->hash, start, count, slices);
		return;
	}
	if (!site->timed || site->timing_ms == 0 ||
	    nuca_time_memory(site->machine, start, count, site->cpus, site->slices,
			     site->policy == NUCA_POLICY_FARTHEST, site->timing_ms, slices) < 0)
		memset(slices, NUCA_SLICE_UNKNOWN, count);
	nuca_site_spend(site, started_ns);
}

void
nuca_site_colors(const struct nuca_site *site, const void *start, size_t count, uint8_t *colors)
{
	nuca_locate_colors(site->machine, site->coloring, start, count, colors);
}
