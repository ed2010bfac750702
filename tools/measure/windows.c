/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures the windows of a profile: the working sets at which each policy is reliably faster. */
#include "measure/windows.h"

#include <math.h>

#include "measure/capacity.h"
#include "measure/series.h"
#include "measure/workers.h"

#define MAX_SIZES 32
#define MIN_ROUNDS 8
/* The least gain that counts as a win, on top of the noise. */
#define MARGIN 0.02
/* The default policy promises at least 0.97 times the speed. This leaves 0.01 for error. */
#define HARMLESS 0.98
#define CAPACITY_PERCENT 15
#define TRIM_PERCENT 10
#define CHECK_PERCENT 10
#define MIN_BUFFER_BYTES (16 * NUCA_MIB)
#define MAX_BUFFER_BYTES (1024 * NUCA_MIB)
#define SMALLEST_SET (64 * NUCA_KIB)

static const enum nuca_policy candidates[] = {NUCA_POLICY_CLOSEST_ONE, NUCA_POLICY_CLOSEST_TWO,
					      NUCA_POLICY_CLOSEST_HALF, NUCA_POLICY_DYNAMIC};

struct survey {
	struct nuca_profile *profile;
	const struct nuca_machine *machine;
	struct nuca_testbed *testbed;
	size_t capacity[NUCA_MAX_SLICES];
	struct nuca_experiment experiments[MAX_SIZES];
	struct nuca_experiment checks[MAX_SIZES]; /* repeat the wins with no stream */
	unsigned experiment_count;
	nuca_progress *progress;
	void *context;
	double stage_from, stage_to; /* the running stage's part of the whole */
};

/*
 * The lower end of a median's 95% interval, as a box plot's notch gives it. Two rounds share their
 * memory, and so count as one.
 */
static double
at_least(struct nuca_quartiles spread, unsigned rounds)
{
	return spread.median - 1.58 * (spread.high - spread.low) / sqrt(rounds / 2.0);
}

static bool
is_win(const struct nuca_outcome *outcome)
{
	return outcome->rounds >= MIN_ROUNDS && at_least(outcome->gain, outcome->rounds) > 1 &&
	       outcome->gain.median >= 1 + MARGIN + outcome->noise &&
	       outcome->over_farthest.low > 1;
}

static bool
is_safe(const struct nuca_outcome *outcome)
{
	return outcome->gain.low > 1 && outcome->unstreamed >= HARMLESS && outcome->fits_weakest;
}

bool
nuca_find_window(const struct nuca_outcome *outcomes, unsigned count, bool safe,
		 struct nuca_window *window)
{
	unsigned longest = 0, length = 0;
	double peak = 0;

	for (unsigned i = 0; i < count; i++) {
		if (!is_win(&outcomes[i]) || (safe && !is_safe(&outcomes[i]))) {
			length = 0;
			peak = 0;
			continue;
		}
		length++;
		peak = fmax(peak, outcomes[i].gain.median);
		if (length > longest || (length == longest && peak > window->speedup)) {
			longest = length;
			window->min_bytes = outcomes[i + 1 - length].bytes;
			window->max_bytes = outcomes[i].bytes;
			window->speedup = peak;
		}
	}
	return longest > 0;
}

static int
subject_with(const struct nuca_experiment *experiment, enum nuca_policy policy)
{
	for (unsigned i = 0;
	     nuca_experiment_rounds(experiment) >= MIN_ROUNDS && i < experiment->subject_count; i++)
		if (experiment->subjects[i] == policy)
			return (int)i;
	return -1;
}

static size_t
median_capacity(const struct survey *survey)
{
	double measured[NUCA_MAX_SLICES];
	unsigned count = 0;

	for (unsigned slice = 0; slice < survey->profile->hash.slices; slice++)
		if (survey->capacity[slice] > 0)
			measured[count++] = (double)survey->capacity[slice];
	return (size_t)nuca_quartiles_of(measured, count).median;
}

/* Another CPU, or this one once it has moved, may be nearest to a slice that holds less. */
static double
room_in_weakest(const struct survey *survey, enum nuca_policy policy)
{
	unsigned slices = survey->profile->hash.slices;
	size_t weakest = median_capacity(survey);

	for (unsigned slice = 0; slice < slices; slice++)
		if (survey->capacity[slice] > 0)
			weakest = NUCA_MIN(weakest, survey->capacity[slice]);
	if (policy == NUCA_POLICY_DYNAMIC &&
	    weakest / NUCA_USABLE >= survey->profile->slice_capacity)
		return INFINITY;
	return weakest / NUCA_USABLE * nuca_policy_width(policy, slices);
}

static struct nuca_outcome
outcome_of(const struct survey *survey, unsigned size, enum nuca_policy policy)
{
	const struct nuca_experiment *experiment = &survey->experiments[size],
				     *check = &survey->checks[size];
	int subject = subject_with(experiment, policy),
	    spread = subject_with(experiment, NUCA_POLICY_SPREAD);
	int farthest = subject_with(experiment, NUCA_POLICY_FARTHEST),
	    checked = subject_with(check, policy);

	if (subject < 0 || spread < 0 || farthest < 0)
		return (struct nuca_outcome){.bytes = experiment->bytes};
	return (struct nuca_outcome){
		.bytes = experiment->bytes,
		.rounds = nuca_experiment_rounds(experiment),
		.gain = nuca_paired_speedup(nuca_experiment_times(experiment), subject, 0),
		.over_farthest =
			nuca_paired_speedup(nuca_experiment_times(experiment), subject, farthest),
		.noise = fabs(
			nuca_paired_speedup(nuca_experiment_times(experiment), spread, 0).median -
			1),
		.unstreamed = checked < 0
				      ? 0
				      : at_least(nuca_paired_speedup(nuca_experiment_times(check),
								     checked, 0),
						 nuca_experiment_rounds(check)),
		.fits_weakest = experiment->bytes <= room_in_weakest(survey, policy),
	};
}

static unsigned
find_windows(const struct survey *survey, bool safe, struct nuca_window *windows)
{
	struct nuca_outcome outcomes[MAX_SIZES];
	unsigned count = 0;

	for (unsigned i = 0; i < NUCA_COUNT(candidates); i++) {
		windows[count] = (struct nuca_window){.policy = candidates[i]};
		for (unsigned size = 0; size < survey->experiment_count; size++)
			outcomes[size] = outcome_of(survey, size, candidates[i]);
		count +=
			nuca_find_window(outcomes, survey->experiment_count, safe, &windows[count]);
	}
	return count;
}

unsigned
nuca_streaming_windows(const struct nuca_profile *profile, struct nuca_window *windows)
{
	json_t *all =
		json_object_get(json_object_get(profile->notes, "speedup"), "streaming_windows");
	unsigned count = 0;

	for (unsigned i = 0; i < NUCA_COUNT(candidates); i++) {
		json_int_t least, most;
		double speedup;

		if (json_unpack(all, "{s:{s:I, s:I, s:F}}", nuca_policy_name(candidates[i]),
				"min_bytes", &least, "max_bytes", &most, "speedup", &speedup) == 0)
			windows[count++] = (struct nuca_window){candidates[i], (size_t)least,
								(size_t)most, speedup};
	}
	return count;
}

static int
add_streaming_windows(json_t *all, const struct survey *survey)
{
	struct nuca_window windows[NUCA_MAX_WINDOWS];
	unsigned count = find_windows(survey, false, windows);
	int status = 0;

	for (const struct nuca_window *each = windows; each < windows + count && status == 0;
	     each++)
		status = json_object_set_new(all, nuca_policy_name(each->policy),
					     json_pack("{s:I, s:I, s:f}", "min_bytes",
						       (json_int_t)each->min_bytes, "max_bytes",
						       (json_int_t)each->max_bytes, "speedup",
						       each->speedup));
	return status;
}

static int
add_experiment(json_t *series, const struct nuca_experiment *experiment)
{
	double x = (double)experiment->bytes;
	int status = 0;

	for (unsigned i = 0;
	     nuca_experiment_rounds(experiment) > 0 && i < experiment->subject_count && status == 0;
	     i++) {
		struct nuca_quartiles time = nuca_paired_time(nuca_experiment_times(experiment), i);
		struct nuca_quartiles speedup =
			nuca_paired_speedup(nuca_experiment_times(experiment), i, 0);

		status = nuca_series_add(series, nuca_subject_name(experiment->subjects[i]), &x,
					 &time, &speedup);
	}
	return status;
}

static int
store_notes(const struct survey *survey, int cpu)
{
	json_t *notes = json_pack("{s:i, s:i, s:[], s:{}, s:[]}", "cpu", cpu, "streamed",
				  NUCA_STREAMED, "capacity", "streaming_windows", "series");
	int status = json_object_set_new(survey->profile->notes, "speedup", notes);

	for (unsigned i = 0; i < survey->profile->hash.slices && status == 0; i++)
		status = json_array_append_new(json_object_get(notes, "capacity"),
					       json_integer((json_int_t)survey->capacity[i]));
	for (unsigned i = 0; i < survey->experiment_count && status == 0; i++)
		status = add_experiment(json_object_get(notes, "series"), &survey->experiments[i]);
	if (status == 0)
		status = add_streaming_windows(json_object_get(notes, "streaming_windows"), survey);
	return status < 0 ? nuca_fail(ENOMEM, "no memory for the speed-up curves") : 0;
}

static void
report_stage(void *context, const char *stage, double fraction)
{
	const struct survey *survey = context;

	if (survey->progress != NULL)
		survey->progress(survey->context, stage,
				 survey->stage_from +
					 fraction * (survey->stage_to - survey->stage_from));
}

static struct nuca_schedule
next_stage(struct survey *survey, const char *stage, unsigned percent, unsigned budget_ms)
{
	survey->stage_from = survey->stage_to;
	survey->stage_to = fmin(survey->stage_to + percent / 100.0, 1);
	return (struct nuca_schedule){.budget_ms = (unsigned)(budget_ms / 100.0 * percent),
				      .stage = stage,
				      .progress = report_stage,
				      .context = survey};
}

/* The next of the sizes 2, 3, 4, 6, 8, 12 and so on that is above `bytes`. */
static size_t
next_size(size_t bytes)
{
	size_t power = 2;

	while (power * 2 <= bytes)
		power *= 2;
	return bytes < power + power / 2 ? power + power / 2 : power * 2;
}

static size_t
first_size(const struct survey *survey)
{
	return next_size(NUCA_MAX(survey->machine->info.l2.bytes / 4, SMALLEST_SET) - 1);
}

/* The largest size that gains about as much as the best one; `otherwise` if none gains. */
static size_t
end_of_peak(const struct nuca_experiment *experiments, unsigned count, size_t otherwise)
{
	size_t end = otherwise;
	double peak = 1 + 2 * MARGIN;

	for (const struct nuca_experiment *experiment = experiments;
	     experiment < experiments + count; experiment++) {
		int nearest = subject_with(experiment, NUCA_POLICY_CLOSEST_ONE);
		double gain = nearest < 0 ? 0
					  : nuca_paired_speedup(nuca_experiment_times(experiment),
								nearest, 0)
						    .median;

		peak = fmax(peak, gain);
		if (gain >= peak - MARGIN)
			end = experiment->bytes;
	}
	return end;
}

/*
 * Lowers the capacity to where the gain ends. One slice's lines span many pages, so TLB misses can
 * end the gain before the slice is full.
 */
static int
trim_capacity(struct survey *survey, const struct nuca_schedule *schedule)
{
	size_t *capacity = &survey->profile->slice_capacity;
	size_t usual = nuca_default_capacity(&survey->machine->info, survey->profile->hash.slices);
	struct nuca_experiment experiments[MAX_SIZES];
	unsigned count = 0;
	int status;

	for (size_t bytes = first_size(survey); bytes <= next_size(*capacity) && count < MAX_SIZES;
	     bytes = next_size(bytes)) {
		struct nuca_experiment *experiment = &experiments[count++];

		*experiment = (struct nuca_experiment){.bytes = bytes};
		nuca_experiment_add(experiment, survey->testbed, NUCA_CONTIGUOUS);
		nuca_experiment_add(experiment, survey->testbed, NUCA_POLICY_CLOSEST_ONE);
	}
	status = nuca_testbed_run(survey->testbed, experiments, count, schedule);
	*capacity = NUCA_MIN(*capacity, end_of_peak(experiments, count, usual ?: SIZE_MAX));
	nuca_experiments_release(experiments, count);
	return status;
}

/* The sizes run from well inside L2 to where `farthest`, the control, no longer has the memory. */
static void
plan_experiments(struct survey *survey)
{
	for (size_t bytes = first_size(survey); survey->experiment_count < MAX_SIZES;
	     bytes = next_size(bytes)) {
		struct nuca_experiment *experiment = &survey->experiments[survey->experiment_count];

		*experiment = (struct nuca_experiment){.bytes = bytes};
		for (enum nuca_policy policy = NUCA_CONTIGUOUS; policy <= NUCA_POLICY_FARTHEST;
		     policy++)
			nuca_experiment_add(experiment, survey->testbed, policy);
		if (experiment->subject_count <= NUCA_POLICY_FARTHEST)
			return;
		survey->experiment_count++;
	}
}

/*
 * A win is checked with Zipf draws and no stream. That workload gains most from L2, so it loses
 * most if steered lines crowd into a part of L2.
 */
static void
plan_checks(struct survey *survey)
{
	for (unsigned size = 0; size < survey->experiment_count; size++) {
		struct nuca_experiment *check = &survey->checks[size];

		check->bytes = survey->experiments[size].bytes;
		check->zipf = true;
		for (unsigned i = 0; i < NUCA_COUNT(candidates); i++) {
			struct nuca_outcome outcome = outcome_of(survey, size, candidates[i]);

			if (!is_win(&outcome))
				continue;
			if (check->subject_count == 0)
				nuca_experiment_add(check, survey->testbed, NUCA_CONTIGUOUS);
			nuca_experiment_add(check, survey->testbed, candidates[i]);
		}
	}
}

static int
measure(struct survey *survey, int cpu, unsigned budget_ms)
{
	struct nuca_schedule schedule =
		next_stage(survey, "slice capacity", CAPACITY_PERCENT, budget_ms);
	int status =
		nuca_measure_capacity(nuca_testbed_buffer(survey->testbed), &survey->machine->info,
				      survey->profile->hash.slices, &schedule, survey->capacity);

	if (status < 0)
		return status;
	survey->profile->slice_capacity = median_capacity(survey);
	schedule = next_stage(survey, "slice capacity", TRIM_PERCENT, budget_ms);
	status = trim_capacity(survey, &schedule);
	if (status < 0)
		return status;
	plan_experiments(survey);
	schedule = next_stage(survey, "where steering wins",
			      100 - CAPACITY_PERCENT - TRIM_PERCENT - CHECK_PERCENT, budget_ms);
	status = nuca_testbed_run(survey->testbed, survey->experiments, survey->experiment_count,
				  &schedule);
	if (status < 0)
		return status;
	plan_checks(survey);
	schedule = next_stage(survey, "checking the wins", CHECK_PERCENT, budget_ms);
	status = nuca_testbed_run(survey->testbed, survey->checks, survey->experiment_count,
				  &schedule);
	if (status < 0)
		return status;
	survey->profile->window_count = find_windows(survey, true, survey->profile->windows);
	return store_notes(survey, cpu);
}

/* Gives each slice twice its share of the LLC, and as much again as L2 holds. */
static size_t
buffer_bytes(const struct nuca_machine_info *info, unsigned slices)
{
	size_t bytes = 2 * info->llc.bytes + slices * info->l2.bytes;

	return NUCA_MIN(NUCA_MAX(bytes, MIN_BUFFER_BYTES), MAX_BUFFER_BYTES);
}

int
nuca_measure_windows(struct nuca_profile *profile, unsigned budget_ms, nuca_progress *progress,
		     void *context)
{
	struct survey survey = {.profile = profile, .progress = progress, .context = context};
	int cpus[NUCA_MAX_CPUS], status = nuca_profile_check_table(profile);

	if (status < 0)
		return status;
	survey.machine = nuca_machine_host();
	if (survey.machine == NULL || nuca_llc_cpus(&survey.machine->info, -1, cpus) < 0)
		return nuca_set_errno(errno);
	survey.testbed = nuca_testbed_create(
		profile, cpus[0], buffer_bytes(&survey.machine->info, profile->hash.slices));
	if (survey.testbed == NULL)
		return nuca_set_errno(errno);
	status = measure(&survey, cpus[0], budget_ms);
	nuca_experiments_release(survey.experiments, survey.experiment_count);
	nuca_experiments_release(survey.checks, survey.experiment_count);
	nuca_testbed_free(survey.testbed);
	return status;
}
