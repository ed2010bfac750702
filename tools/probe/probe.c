/* SPDX-License-Identifier: BSD-3-Clause */
/* The order of a probe's steps, and what goes into the profile. */
#include <math.h>
#include <stdlib.h>

#include "probe/steps.h"
#include "steering/locate.h"
#include "timing/patterns.h"

#define MAX_L1_CYCLES 100
#define MIN_STEP_CYCLES 5
#define MAX_SHARE_OF_DRAM 0.7
/* A move from the middle of a mesh to its corner adds about a fifth to the mean latency. */
#define MAX_LLC_CHANGE 1.3
/*
 * How often to check whether the nearest slice changes. A host moves a vCPU every few seconds. On
 * bare metal nothing should move, so a short check is enough.
 */
#define GUEST_RECHECKS 25
#define BARE_RECHECKS 2

static bool
is_first_thread(const struct nuca_machine_info *info, unsigned cpu)
{
	for (unsigned other = 0; other < cpu; other++)
		if (info->cpus[other].allowed && info->cpus[other].core == info->cpus[cpu].core)
			return false;
	return info->cpus[cpu].allowed;
}

static int
choose_cpus(struct nuca_probing *probing)
{
	const struct nuca_machine_info *info = &probing->machine->info;
	int cores[NUCA_MAX_CPUS];
	unsigned count = 0;

	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (is_first_thread(info, cpu) &&
		    (count == 0 || info->cpus[cpu].llc == info->cpus[cores[0]].llc))
			cores[count++] = (int)cpu;
	if (count == 0)
		return nuca_fail(EINVAL, "this process may run on no CPU below %d", NUCA_MAX_CPUS);
	probing->cpu_count = NUCA_MIN(count, NUCA_MAX_PROBING_CPUS);
	for (unsigned i = 0; i < probing->cpu_count; i++)
		probing->cpus[i] = cores[i * count / probing->cpu_count];
	probing->node = info->node_count > 1 ? info->cpus[cores[0]].node : -1;
	return 0;
}

/* Takes over `notes`. */
static int
add_notes(struct nuca_profile *profile, json_t *notes)
{
	if (json_object_update_new(profile->notes, notes) != 0)
		return nuca_fail(ENOMEM, "no memory for the profile");
	return 0;
}

static int
conclude(struct nuca_profile *profile, const char *verdict, const char *reason)
{
	return add_notes(profile, json_pack("{s:s, s:s}", "verdict", verdict, "reason", reason));
}

static double
rounded(double value, double per_unit)
{
	return round(value * per_unit) / per_unit;
}

static int
note_levels(struct nuca_profile *profile, const struct nuca_levels *levels)
{
	return add_notes(profile,
			 json_pack("{s:{s:f, s:f, s:f, s:f}}", "levels", "l1",
				   rounded(levels->l1, 10), "l2", rounded(levels->l2, 10), "llc",
				   rounded(levels->llc, 10), "dram", rounded(levels->dram, 10)));
}

static int
unsteady(double first, double second)
{
	return nuca_fail(
		NUCA_INCONCLUSIVE,
		"the machine is busy: the last-level cache takes %.0f cycles at one moment, "
		"and %.0f at another",
		first, second);
}

/* If the timed loads were not LLC hits, their being alike would say nothing about slices. */
static int
check_levels(const struct nuca_levels *levels)
{
	if (levels->l1 > MAX_L1_CYCLES)
		return nuca_fail(NUCA_INCONCLUSIVE, "even loads from L1 take %.0f cycles",
				 levels->l1);
	if (levels->llc < levels->l2 + MIN_STEP_CYCLES)
		return nuca_fail(
			NUCA_INCONCLUSIVE,
			"loads meant for the last-level cache take %.0f cycles, like those from "
			"L2 (%.0f)",
			levels->llc, levels->l2);
	if (levels->llc > MAX_SHARE_OF_DRAM * levels->dram)
		return nuca_fail(
			NUCA_INCONCLUSIVE,
			"loads meant for the last-level cache take %.0f cycles, like those from "
			"DRAM (%.0f)",
			levels->llc, levels->dram);
	if (levels->llc_high > MAX_LLC_CHANGE * levels->llc_low)
		return unsteady(levels->llc_low, levels->llc_high);
	return 0;
}

static int
check_levels_again(struct nuca_probing *probing, const struct nuca_levels *before)
{
	struct nuca_levels now;
	int error = nuca_measure_levels(probing, &now);

	if (error == 0 && fmax(before->llc, now.llc) > MAX_LLC_CHANGE * fmin(before->llc, now.llc))
		return unsteady(before->llc, now.llc);
	return error;
}

static int
recover(struct nuca_probing *probing, const struct nuca_survey *survey,
	struct nuca_recovery *finding)
{
	int error;

	if (survey->page_local)
		return nuca_recover_page_local(probing, survey, finding);
	if (nuca_locate_check(probing->machine, UINT64_MAX) != 0)
		return nuca_fail(NUCA_NO_HASH, "%s", nuca_last_error());
	error = nuca_recover_by_counters(probing, finding);
	if (error == 0)
		return 0;
	nuca_log(error == -ENODEV ? NUCA_LOG_INFO : NUCA_LOG_WARNING,
		 "timing lines, since counting failed: %s", nuca_last_error());
	return nuca_recover_by_timing(probing, finding);
}

static int
note_finding(struct nuca_profile *profile, const struct nuca_recovery *finding, double explained)
{
	return add_notes(profile, json_pack("{s:s, s:s, s:s*, s:i, s:f, s:f}", "verdict", "slices",
					    "method", finding->method, "masks_from",
					    *finding->masks_from ? finding->masks_from : NULL,
					    "held_out", (int)finding->held_out, "accuracy",
					    rounded(finding->accuracy, 1e4), "explained",
					    rounded(explained, 1e3)));
}

/* The last error says why there is no hash. */
static int
describe_patterns(const struct nuca_probing *probing, struct nuca_profile *profile)
{
	struct nuca_repeatability check;
	int error = conclude(profile, "page-patterns", nuca_last_error());

	if (error == 0)
		error = nuca_probe_patterns(probing, profile, &check);
	if (error == -ENOTSUP)
		return conclude(profile, "no-hash",
				"pages differ in latency, but the lines of a page do not");
	if (error != 0)
		return error;
	return add_notes(profile,
			 json_pack("{s:i, s:i, s:f}", "pattern_count",
				   (int)profile->hash.patterns->count, "held_out", (int)check.lines,
				   "repeatability", rounded(check.agreeing, 1e4)));
}

static int
describe_slices(struct nuca_probing *probing, const struct nuca_survey *survey,
		struct nuca_profile *profile)
{
	struct nuca_recovery finding = {0};
	double explained = 0;
	int error = recover(probing, survey, &finding);

	if (error != 0) {
		free(finding.hash.table);
		return error == -NUCA_NO_HASH ? describe_patterns(probing, profile) : error;
	}
	profile->hash = finding.hash;
	error = nuca_measure_rows(probing, profile, &explained);
	return error != 0 ? error : note_finding(profile, &finding, explained);
}

static int
measure(struct nuca_probing *probing, struct nuca_profile *profile)
{
	const struct nuca_machine_info *info = &probing->machine->info;
	struct nuca_levels levels = {0};
	struct nuca_survey survey = {0};
	int error = nuca_measure_levels(probing, &levels);

	if (error == 0)
		error = note_levels(profile, &levels);
	if (error != 0)
		return error;
	error = check_levels(&levels);
	if (error != 0 && info->llc.bytes > 0 && info->llc.bytes == info->l2.bytes)
		return conclude(profile, "flat", "there is no cache beyond L2");
	if (error == 0)
		error = nuca_survey(probing, &survey);
	if (error == 0)
		error = add_notes(profile,
				  json_pack("{s:f}", "deviation", rounded(survey.deviation, 10)));
	if (error != 0)
		return error;
	if (survey.flat)
		return conclude(
			profile, "flat",
			"the latency of the last-level cache varies by under a cycle from line to line");
	error = describe_slices(probing, &survey, profile);
	if (error == 0)
		error = check_levels_again(probing, &levels);
	if (error == 0 && !probing->conf->skip_recheck)
		error = nuca_recheck_ranking(probing->conf, profile,
					     info->guest ? GUEST_RECHECKS : BARE_RECHECKS);
	return error;
}

struct nuca_profile *
nuca_probe(const struct nuca_probe_conf *conf)
{
	struct nuca_probing probing = {.conf = conf, .machine = conf->machine};
	struct nuca_profile *profile = nuca_profile_create("probed");
	int error;

	if (profile == NULL)
		return NULL;
	nuca_origin_of(conf->machine, &profile->origin);
	error = choose_cpus(&probing);
	if (error == 0)
		error = add_notes(profile,
				  json_pack("{s:s}", "description", conf->machine->info.name));
	if (error == 0)
		error = nuca_sampler_open(&probing.sampler, conf->machine);
	if (error == 0)
		error = measure(&probing, profile);
	nuca_sampler_close(&probing.sampler);
	if (error == 0)
		return profile;
	nuca_profile_free(profile);
	errno = -error;
	return NULL;
}
