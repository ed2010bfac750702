/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures the table of latencies by CPU and slice, and checks whether it changes over time. */
#include <math.h>
#include <stdlib.h>

#include "probe/steps.h"
#include "steering/locate.h"
#include "timing/fit.h"
#include "timing/follow.h"
#include "timing/patterns.h"
#include "timing/timing.h"

#define LLC_BUDGET_MS 1000
#define ATTEMPTS 4
#define CHECKED_BYTES (4 * NUCA_MIB)
#define MIN_AGREEING 0.9
#define RECHECKED_CPUS 2
#define RECHECK_BUDGET_MS 20
#define RECHECK_INTERVAL_MS 100

struct group {
	int cpus[NUCA_MAX_CPUS];
	unsigned count;
};

static int
keep_rows(struct nuca_profile *profile, const struct group *group, const float *rows)
{
	unsigned slices = profile->hash.slices;

	for (unsigned i = 0; i < group->count; i++) {
		float *row = malloc(slices * sizeof(*row));

		if (row == NULL)
			return nuca_fail(ENOMEM, "no memory for the latency table");
		for (unsigned slice = 0; slice < slices; slice++)
			row[slice] = fmaxf(roundf(rows[i * slices + slice] * 10) / 10, 1);
		profile->latency[group->cpus[i]] = row;
	}
	return 0;
}

static int
time_group(const struct nuca_machine *machine, struct nuca_profile *profile,
	   const struct group *group, struct nuca_fit *fit)
{
	float *rows = calloc((size_t)group->count * profile->hash.slices, sizeof(*rows));
	int error = rows != NULL ? 0 : nuca_fail(ENOMEM, "no memory for the latency table");

	*fit = (struct nuca_fit){0};
	for (unsigned attempt = 0; attempt < ATTEMPTS && error == 0 && !nuca_fit_confirms(fit);
	     attempt++)
		error = nuca_fit_slices(machine, &profile->hash, group->cpus, group->count,
					LLC_BUDGET_MS, rows, fit);
	if (error == 0 && !nuca_fit_confirms(fit))
		error = nuca_fail(NUCA_INCONCLUSIVE,
				  "on fresh memory the hash does not clearly explain the timings "
				  "(%.0f%% of their variance)",
				  100 * nuca_fit_explained(fit));
	if (error == 0)
		error = keep_rows(profile, group, rows);
	free(rows);
	return error;
}

static void
gather(const struct nuca_machine_info *info, int llc, struct group *group)
{
	group->count = 0;
	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (info->cpus[cpu].allowed && info->cpus[cpu].llc == llc)
			group->cpus[group->count++] = (int)cpu;
}

int
nuca_measure_rows(const struct nuca_probing *probing, struct nuca_profile *profile,
		  double *explained)
{
	const struct nuca_machine_info *info = &probing->machine->info;
	struct nuca_fit fit;
	struct group group;

	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++) {
		bool studied = info->cpus[cpu].llc == info->cpus[probing->cpus[0]].llc;
		int error;

		gather(info, info->cpus[cpu].llc, &group);
		if (group.count == 0 || group.cpus[0] != (int)cpu)
			continue;
		nuca_report_progress(probing->conf, "Timing each slice from each CPU",
				     (double)cpu / info->cpu_count);
		error = time_group(probing->machine, profile, &group, &fit);
		if (error == -ENOMEM || (error != 0 && studied))
			return error;
		if (error != 0)
			nuca_log(NUCA_LOG_WARNING, "no latencies for the cache of CPU %u: %s", cpu,
				 nuca_last_error());
		if (studied)
			*explained = nuca_fit_explained(&fit);
	}
	return 0;
}

static int
place_twice(const struct nuca_probing *probing, const struct nuca_hash *hash,
	    const struct nuca_timing_limits *limits, struct nuca_repeatability *check)
{
	const size_t lines = CHECKED_BYTES / NUCA_LINE;
	uint8_t *slices = malloc(2 * lines);
	struct nuca_area area = {0};
	int error = slices != NULL ? nuca_area_open(&area, probing->machine, CHECKED_BYTES,
						    NUCA_PAGES_PLAIN, probing->node)
				   : nuca_fail(ENOMEM, "no memory for the probe");

	*check = (struct nuca_repeatability){.lines = lines};
	for (size_t turn = 0; turn < 2 && error == 0; turn++)
		error = nuca_patterns_locate(hash->patterns, area.mapping.start, lines, limits,
					     slices + turn * lines);
	for (size_t i = 0; i < lines && error == 0; i++)
		if (slices[i] != NUCA_SLICE_UNKNOWN && slices[i] == slices[lines + i])
			check->agreeing += 1 / (double)lines;
	nuca_area_close(&area);
	free(slices);
	if (error == 0 && check->agreeing < MIN_AGREEING)
		return nuca_fail(
			NUCA_INCONCLUSIVE,
			"two timings of the same pages agree on only %.0f%% of their lines",
			100 * check->agreeing);
	return error;
}

int
nuca_probe_patterns(const struct nuca_probing *probing, struct nuca_profile *profile,
		    struct nuca_repeatability *check)
{
	const struct nuca_machine *machine = probing->machine;
	struct nuca_timing_limits limits = {probing->cpus, probing->cpu_count, UINT64_MAX};
	int error;

	nuca_report_progress(probing->conf, "Learning page patterns", 0);
	error = nuca_learn_slices(machine, profile, &limits);
	if (error == 0)
		error = place_twice(probing, &profile->hash, &limits, check);
	for (unsigned cpu = 0; cpu < machine->info.cpu_count && error == 0; cpu++) {
		struct group one = {{(int)cpu}, machine->info.cpus[cpu].allowed};
		float row[NUCA_MAX_SLICES];
		bool confirmed;

		if (one.count > 0)
			error = nuca_time_slices(machine, &profile->hash, one.cpus, 1,
						 LLC_BUDGET_MS, row, &confirmed);
		if (error == 0)
			error = keep_rows(profile, &one, row);
	}
	return error == -ETIME ? nuca_set_errno(NUCA_INCONCLUSIVE) : error;
}

/* Returns a bit for each of the group's CPUs whose nearest slice is not the profile's. */
static int
find_moved(const struct nuca_machine *machine, const struct nuca_profile *profile,
	   const struct group *group)
{
	float rows[RECHECKED_CPUS * NUCA_MAX_SLICES];
	unsigned slices = profile->hash.slices;
	bool confirmed;
	int changed = 0;
	int error = nuca_time_slices(machine, &profile->hash, group->cpus, group->count,
				     RECHECK_BUDGET_MS, rows, &confirmed);

	for (unsigned i = 0; confirmed && i < group->count; i++)
		if (nuca_ranking_changed(profile->latency[group->cpus[i]], &rows[i * slices],
					 slices))
			changed |= 1 << i;
	return error == -ENOMEM ? error : changed;
}

int
nuca_recheck_ranking(const struct nuca_probe_conf *conf, struct nuca_profile *profile,
		     unsigned times)
{
	const struct nuca_machine *machine = conf->machine;
	struct group group = {.count = 0};

	for (int cpu = 0; cpu < NUCA_MAX_CPUS && group.count < RECHECKED_CPUS; cpu++)
		if (profile->latency[cpu] != NULL)
			group.cpus[group.count++] = cpu;
	for (unsigned done = 0; group.count > 0 && done < times && !profile->ranking_moves;
	     done++) {
		int first, second;

		nuca_report_progress(conf, "Watching for CPUs that move", (double)done / times);
		machine->ops->sleep_ms(machine, RECHECK_INTERVAL_MS);
		/*
		 * One changed row may be noise, so the same CPU must show a change twice in a row.
		 */
		first = find_moved(machine, profile, &group);
		second = first > 0 ? find_moved(machine, profile, &group) : first;
		if (second < 0)
			return second;
		profile->ranking_moves = (first & second) != 0;
	}
	return 0;
}
