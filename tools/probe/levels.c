/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Measures the latency of L1, L2, the LLC and DRAM. The timed load is the same for each; what
 * differs is how much is read beforehand to evict the line.
 */
#include <math.h>

#include "probe/steps.h"
#include "util/quartiles.h"

#define PAGES 256
#define LINES 64
#define PASSES 16
#define TRIALS 41
/* Spreads the trials out, so that they show a neighbour who comes and goes. */
#define TRIAL_GAP_MS 5
#define INTERRUPT_CYCLES 2000

enum level {
	L1,
	L2,
	LLC,
	DRAM,
	LEVELS
};

struct level_timing {
	struct nuca_sampler *sampler;
	struct nuca_area area;
	struct nuca_levels *levels;
};

static struct nuca_loads
loads_for(const struct nuca_sampler *sampler, enum level level)
{
	size_t l1 = sampler->machine->info.l1.bytes > 0 ? sampler->machine->info.l1.bytes
							: 32 * NUCA_KIB;
	size_t between[LEVELS] = {
		[L2] = NUCA_MIN(3 * l1, sampler->evictor_bytes), [LLC] = sampler->evictor_bytes};

	/* For L1, use so few lines that those of one column fit its sets. */
	return (struct nuca_loads){.count = level == L1 ? LINES / 4 : LINES,
				   .evictor = sampler->evictor.mapping.start,
				   .evictor_bytes = between[level],
				   .flush = level == DRAM,
				   .calibrate = true};
}

static double
time_level(const struct level_timing *level_timing, enum level level)
{
	struct nuca_sampler *sampler = level_timing->sampler;
	struct nuca_loads loads = loads_for(sampler, level);
	float cutoff = level == DRAM ? INTERRUPT_CYCLES : sampler->cutoff, cycles[LINES];
	struct nuca_cycle_sum tally = {0};
	const void *lines[LINES];

	loads.lines = lines;
	for (unsigned pass = 0; pass < PASSES; pass++) {
		size_t first = nuca_random_below(&sampler->random, PAGES - LINES);

		for (size_t i = 0; i < loads.count; i++)
			lines[i] =
				nuca_area_line(&level_timing->area,
					       (first + i) * NUCA_PAGE_LINES +
						       (i * NUCA_COLUMNS + pass) % NUCA_PAGE_LINES);
		nuca_shuffle((void **)lines, loads.count, &sampler->random);
		sampler->machine->ops->time_loads(sampler->machine, &loads, cycles);
		for (unsigned i = 0; i < loads.count; i++)
			if (cycles[i] <= cutoff)
				nuca_cycle_add(&tally, (struct nuca_cycle_sum){cycles[i], 1});
	}
	return nuca_cycle_mean(tally);
}

static int
time_levels(void *context, unsigned index)
{
	const struct level_timing *level_timing = context;
	const struct nuca_machine *machine = level_timing->sampler->machine;
	double trials[LEVELS][TRIALS], medians[LEVELS];

	(void)index;
	nuca_sampler_calibrate(level_timing->sampler, level_timing->area.mapping.start,
			       (size_t)PAGES * NUCA_PAGE_LINES);
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		for (enum level level = L1; level < LEVELS; level++)
			trials[level][trial] = time_level(level_timing, level);
		machine->ops->sleep_ms(machine, TRIAL_GAP_MS);
	}
	for (enum level level = L1; level < LEVELS; level++)
		medians[level] = fmax(nuca_quartiles_of(trials[level], TRIALS).median, 0);
	/* Taking the medians has sorted the trials. */
	*level_timing->levels = (struct nuca_levels){medians[L1],
						     medians[L2],
						     medians[LLC],
						     medians[DRAM],
						     trials[LLC][TRIALS / 10],
						     trials[LLC][TRIALS * 9 / 10]};
	return 0;
}

int
nuca_measure_levels(struct nuca_probing *probing, struct nuca_levels *levels)
{
	struct level_timing level_timing = {.sampler = &probing->sampler, .levels = levels};
	int error = nuca_area_open(&level_timing.area, probing->machine, PAGES * NUCA_PAGE,
				   NUCA_PAGES_PLAIN, probing->node);

	nuca_report_progress(probing->conf, "Timing each cache level", 0);
	if (error == 0)
		error = nuca_run_at(probing, 0, time_levels, &level_timing);
	nuca_area_close(&level_timing.area);
	return error;
}
