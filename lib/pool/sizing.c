/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/sizing.h"

#include <math.h>

/* Slices differ in size where their number is no power of two, and a pool is only a sample. */
#define SIZE_MARGIN 1.125
#define SIZE_STEP 1024

/* A tenth more memory must save a hundredth of the way from the farthest slice to the nearest. */
#define PRICE_OF_MEMORY 0.1
#define GAP_STEP 0.7
#define TRIAL_START ((uintptr_t)1 << 30)
#define TRIAL_LINES (1 << 15)
#define MIN_TRIAL_OBJECTS 64

double
nuca_smallest_home(const struct nuca_pairing *pairing, const uint32_t *members)
{
	const struct nuca_share *shares = pairing->shares;
	/* A CPU that only may use the pool is not counted, unless none is known to. */
	unsigned lcores = NUCA_MAX(pairing->steering->known_count, 1);
	unsigned users[NUCA_MAX_SLICES] = {0};
	double smallest = INFINITY;

	for (unsigned i = 0; i < lcores; i++)
		for (unsigned own = 0; own < shares[i].count; own++)
			users[shares[i].order[own]]++;
	for (unsigned i = 0; i < lcores; i++) {
		double objects = 0;

		for (unsigned own = 0; own < shares[i].count; own++)
			objects +=
				(double)members[shares[i].order[own]] / users[shares[i].order[own]];
		smallest = fmin(smallest, objects);
	}
	return smallest;
}

double
nuca_dense_share(const struct nuca_pairing *pairing)
{
	static const uint32_t one_each[] = {[0 ... NUCA_MAX_SLICES - 1] = 1};

	return nuca_smallest_home(pairing, one_each) / pairing->steering->slices;
}

uint32_t
nuca_objects_for(double share, uint32_t wanted)
{
	return (uint32_t)fmin(ceil(wanted / share * SIZE_MARGIN / SIZE_STEP) * SIZE_STEP,
			      INT32_MAX);
}

/* Carves `run`, and gives the objects' mean cost. */
static double
mean_cost(struct nuca_carver carver, const struct nuca_run *run)
{
	uintptr_t cursor = run->start, slot;
	unsigned count = 0;
	double sum = 0;

	for (; (slot = nuca_carve(&carver, run, &cursor)) != 0; count++)
		sum += nuca_carved_cost(&carver, run, slot);
	return count > 0 ? sum / count : 1;
}

/* DPDK wants the size before it gives any memory, so each pitch is tried on made-up addresses. */
double
nuca_worthwhile_pitch(const struct nuca_carver *carver, const struct nuca_steering *steering,
		      double least)
{
	uint8_t slices[TRIAL_LINES], colors[TRIAL_LINES];
	const struct nuca_run run = {TRIAL_START, TRIAL_LINES, slices, colors};
	double best = carver->pitch, best_score = INFINITY, gap = carver->pitch - least;
	struct nuca_carver trial = *carver;

	if (gap < NUCA_LINE || least * MIN_TRIAL_OBJECTS > TRIAL_LINES * NUCA_LINE)
		return carver->pitch;
	nuca_steering_typical_slices(steering, run.start, run.lines, slices);
	for (size_t line = 0; line < run.lines; line++)
		colors[line] = (uint8_t)nuca_color_at(steering->coloring, line * NUCA_LINE);
	while (gap >= NUCA_LINE) {
		double score;

		trial.pitch = least + gap;
		score = mean_cost(trial, &run) + PRICE_OF_MEMORY * gap / least;
		if (score < best_score) {
			best_score = score;
			best = trial.pitch;
		}
		gap *= GAP_STEP;
	}
	return best;
}
