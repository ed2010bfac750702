/* SPDX-License-Identifier: BSD-3-Clause */
/* Times the slices of a known hash from many CPUs, a wave of CPUs at a time, within one budget. */
#include <stdlib.h>
#include <string.h>

#include "timing/fit.h"
#include "timing/patterns.h"
#include "timing/timing.h"

/* More cores at once would load the interconnect that they are timing. */
#define WAVE_CPUS 16
#define MAX_WAVES 8
/* Rounds of timing come in pairs: one for each of the halves that timing/fit.h compares. */
#define MIN_PAIRS 2
#define PAIRS_PER_CHECK 12
#define MAX_PAIRS 96
/* Timing stops once the variance of a slice's mean, in cycles squared, is below this. */
#define PRECISE_ENOUGH 0.1
#define DISTANCE_ROUNDS 8
#define CALIBRATION_PAGES 256

/* One for each core: threads of a core have the same row, and would disturb each other. */
struct job {
	int cpu;
	float *row;
	struct nuca_fit fit;
};

struct wave {
	const struct nuca_hash *hash;
	struct nuca_sampler sampler;
	size_t lines;
	uint64_t deadline_ns;
	struct job *jobs;
};

struct timing {
	struct nuca_sampler sampler;
	struct nuca_area area;
	struct nuca_cycle_sum *halves[2];
	uint8_t *slices;
};

static bool
refit(const struct wave *wave, const struct timing *timing, struct job *job)
{
	job->fit = (struct nuca_fit){0};
	return nuca_fit_add(&job->fit, timing->slices, wave->hash->slices, timing->halves,
			    wave->lines, job->row);
}

static int
sample_until_precise(const struct wave *wave, struct timing *timing, struct job *job)
{
	const struct nuca_machine *machine = wave->sampler.machine;
	const void *start = timing->area.mapping.start;

	nuca_sampler_calibrate(&timing->sampler, start, wave->lines);
	for (unsigned pairs = 1; pairs <= MAX_PAIRS; pairs++) {
		uint64_t began = nuca_clock(machine), now;

		for (unsigned half = 0; half < 2; half++)
			if (nuca_sample_range(&timing->sampler, start, wave->lines, 1,
					      timing->halves[half]) != 0)
				return -ENOMEM;
		if (machine->ops->current_cpu(machine) != job->cpu)
			return nuca_fail(ETIME, "CPU %d is too busy to be timed", job->cpu);
		now = nuca_clock(machine);
		if (pairs >= MIN_PAIRS && now + (now - began) > wave->deadline_ns)
			break;
		if (pairs % PAIRS_PER_CHECK == 0 && refit(wave, timing, job) &&
		    job->fit.noise < PRECISE_ENOUGH)
			break;
	}
	if (!refit(wave, timing, job))
		return nuca_fail(ERANGE,
				 "CPU %d's memory lies above the hash's range, or misses a slice",
				 job->cpu);
	return 0;
}

static int
time_core(void *context, unsigned index)
{
	const struct wave *wave = context;
	const struct nuca_machine *machine = wave->sampler.machine;
	struct job *job = &wave->jobs[index];
	struct nuca_cycle_sum *tallies = calloc(2 * wave->lines, sizeof(*tallies));
	struct timing timing = {.sampler = wave->sampler, .slices = malloc(wave->lines)};
	int error;

	timing.sampler.random += (uint64_t)job->cpu << 32;
	if (tallies == NULL || timing.slices == NULL) {
		error = nuca_fail(ENOMEM, "no memory to time the slices");
		goto out;
	}
	timing.halves[0] = tallies;
	timing.halves[1] = tallies + wave->lines;
	/* Mapped from the CPU itself, so that it is on the CPU's node. */
	error = nuca_area_open(&timing.area, machine, wave->lines * NUCA_LINE, NUCA_PAGES_PLAIN,
			       -1);
	if (error == 0)
		error = nuca_area_slices(&timing.area, wave->hash, wave->lines, timing.slices);
	if (error == 0)
		error = sample_until_precise(wave, &timing, job);
	nuca_area_close(&timing.area);
out:
	free(timing.slices);
	free(tallies);
	return error;
}

static int
run_waves(struct wave *wave, struct job *jobs, unsigned count, uint64_t deadline_ns)
{
	const struct nuca_machine *machine = wave->sampler.machine;
	unsigned waves = NUCA_MIN((count + WAVE_CPUS - 1) / WAVE_CPUS, MAX_WAVES);
	int cpus[NUCA_MAX_CPUS], error = 0;

	for (unsigned done = 0; waves > 0 && error == 0; waves--) {
		unsigned size = (count - done + waves - 1) / waves;
		uint64_t now = nuca_clock(machine);

		/* Keep a tenth of the wave's time back, for its threads to end in. */
		wave->deadline_ns =
			now + (deadline_ns - NUCA_MIN(now, deadline_ns)) / waves * 9 / 10;
		wave->jobs = jobs + done;
		for (unsigned i = 0; i < size; i++)
			cpus[i] = wave->jobs[i].cpu;
		error = machine->ops->run(machine, cpus, size, deadline_ns, time_core, wave);
		done += size;
	}
	return error;
}

static struct job *
job_of_core(const struct nuca_machine *machine, struct job *jobs, unsigned count, int cpu)
{
	for (unsigned i = 0; i < count; i++)
		if (machine->info.cpus[jobs[i].cpu].core == machine->info.cpus[cpu].core)
			return &jobs[i];
	return NULL;
}

static int
time_cores(const struct nuca_machine *machine, const struct nuca_hash *hash, struct job *jobs,
	   unsigned count, unsigned budget_ms)
{
	uint64_t deadline_ns = nuca_deadline(machine, budget_ms);
	struct wave wave = {.hash = hash};
	int error = nuca_sampler_open(&wave.sampler, machine);

	wave.lines = NUCA_PAGE_LINES * (hash->slices > 32 ? 128 : 64);
	if (error == 0)
		error = run_waves(&wave, jobs, count, deadline_ns);
	nuca_sampler_close(&wave.sampler);
	return error;
}

int
nuca_fit_slices(const struct nuca_machine *machine, const struct nuca_hash *hash, const int *cpus,
		unsigned cpu_count, unsigned budget_ms, float *rows, struct nuca_fit *fit)
{
	int error = nuca_check_cpus(machine, cpus, cpu_count);
	unsigned count = 0;
	struct job *jobs;

	*fit = (struct nuca_fit){0};
	if (error != 0)
		return error;
	if (hash->slices == 0 || hash->table == NULL)
		return nuca_fail(ENODATA, "there is no hash whose slices could be timed");
	jobs = calloc(cpu_count, sizeof(*jobs));
	if (jobs == NULL)
		return nuca_fail(ENOMEM, "no memory to time the slices");
	for (size_t i = 0; i < cpu_count; i++)
		if (job_of_core(machine, jobs, count, cpus[i]) == NULL)
			jobs[count++] =
				(struct job){.cpu = cpus[i], .row = rows + i * hash->slices};
	error = time_cores(machine, hash, jobs, count, budget_ms);
	for (size_t i = 0; error == 0 && i < cpu_count; i++)
		memmove(rows + i * hash->slices, job_of_core(machine, jobs, count, cpus[i])->row,
			hash->slices * sizeof(*rows));
	for (unsigned i = 0; error == 0 && i < count; i++) {
		fit->between += jobs[i].fit.between;
		fit->within += jobs[i].fit.within;
		fit->noise += jobs[i].fit.noise;
		fit->cpus++;
	}
	free(jobs);
	return error;
}

int
nuca_time_slices(const struct nuca_machine *machine, const struct nuca_hash *hash, const int *cpus,
		 unsigned cpu_count, unsigned budget_ms, float *rows, bool *confirmed)
{
	struct nuca_fit fit;
	int error;

	if (hash->patterns != NULL) {
		struct nuca_timing_limits limits = {cpus, cpu_count,
						    nuca_deadline(machine, budget_ms)};

		error = nuca_patterns_rows(hash->patterns, &limits, rows);
		*confirmed = error == 0;
		return error;
	}
	error = nuca_fit_slices(machine, hash, cpus, cpu_count, budget_ms, rows, &fit);
	/* In a guest, a hash of higher bits may fit the timed pages by luck, and not the rest. */
	*confirmed = error == 0 && nuca_fit_confirms(&fit) &&
		     !(machine->info.guest && nuca_hash_bits(hash) >= NUCA_PAGE);
	return error;
}

int
nuca_time_distance(const struct nuca_machine *machine, const void *const *lines, size_t count,
		   double *cycles)
{
	struct nuca_cycle_sum *tallies = calloc(count + 1, sizeof(*tallies));
	struct nuca_sampler sampler = {0};
	struct nuca_area area = {0};
	size_t timed = 0;
	double sum = 0;
	int error = tallies != NULL ? nuca_sampler_open(&sampler, machine)
				    : nuca_fail(ENOMEM, "no memory to time %zu lines", count);

	if (error == 0)
		error = nuca_area_open(&area, machine, CALIBRATION_PAGES * NUCA_PAGE,
				       NUCA_PAGES_PLAIN, -1);
	if (error == 0) {
		sampler.write = true;
		nuca_sampler_calibrate(&sampler, area.mapping.start,
				       area.mapping.bytes / NUCA_LINE);
		error = nuca_sample(&sampler, lines, count, DISTANCE_ROUNDS, tallies);
	}
	for (size_t i = 0; error == 0 && i < count; i++) {
		sum += nuca_cycle_mean(tallies[i]);
		timed += tallies[i].count > 0;
	}
	if (error == 0 && timed <= count / 2)
		error = nuca_fail(EAGAIN, "too few of the loads came from the last-level cache");
	*cycles = sum / (double)NUCA_MAX(timed, 1);
	nuca_area_close(&area);
	nuca_sampler_close(&sampler);
	free(tallies);
	return error;
}
