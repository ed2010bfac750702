/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carving is greedy. Every object earns one pitch of memory, and may skip as far as the earnings
 * of all objects so far allow, so a pool stays inside its budget however rare good addresses are.
 */
#include "place/layout.h"

#include <math.h>

/* Scores, in units of the whole range of costs. */
#define UNWANTED_HOME 1e12
#define LEAD_OF_ONE_OBJECT (1.0 / 32)
#define COLOR_LEAD 1e-6
#define TIE_BREAK 1e-7

/* Looking further than this many times the mean gap takes time and finds little. */
#define LOOKAHEAD_GAPS 8
#define COLOR_PERIOD_MAX (NUCA_MAX_COLORS * 4096)

static size_t
line_at(const struct nuca_run *run, uintptr_t address)
{
	return (address - run->start) / NUCA_LINE;
}

struct nuca_footprint
nuca_footprint_at(const struct nuca_shape *shape, const struct nuca_run *run, uintptr_t slot)
{
	struct nuca_footprint footprint;

	for (unsigned i = 0; i < NUCA_HOT_LINES; i++)
		footprint.slices[i] = run->slices != NULL && i < shape->hot_count
					      ? run->slices[line_at(run, slot + shape->hot[i])]
					      : NUCA_SLICE_UNKNOWN;
	return footprint;
}

static unsigned
heaviest_line(const struct nuca_shape *shape)
{
	unsigned heaviest = 0;

	for (unsigned i = 1; i < shape->hot_count; i++)
		if (shape->weights[i] > shape->weights[heaviest])
			heaviest = i;
	return heaviest;
}

unsigned
nuca_home_of(const struct nuca_shape *shape, struct nuca_footprint footprint)
{
	return footprint.slices[heaviest_line(shape)];
}

float
nuca_footprint_cost(const struct nuca_shape *shape, const struct nuca_homes *homes,
		    struct nuca_footprint footprint)
{
	const float *costs = homes->cost[nuca_home_of(shape, footprint)];
	float sum = 0, weights = 0;

	for (unsigned i = 0; i < shape->hot_count; i++) {
		unsigned slice = footprint.slices[i];

		sum += (float)shape->weights[i] * (slice == NUCA_SLICE_UNKNOWN ? 1 : costs[slice]);
		weights += (float)shape->weights[i];
	}
	return weights > 0 ? sum / weights : 0;
}

static bool
add_color(const struct nuca_run *run, uintptr_t address, uint64_t *colors)
{
	unsigned color = run->colors[line_at(run, address)];

	if (color >= NUCA_MAX_COLORS)
		return false;
	*colors |= (uint64_t)1 << color;
	return true;
}

uint64_t
nuca_colors_at(const struct nuca_shape *shape, const struct nuca_run *run, uintptr_t slot,
	       bool whole)
{
	bool known = run->colors != NULL;
	uint64_t colors = 0;

	for (unsigned i = 0; known && i < shape->hot_count; i++)
		known = add_color(run, slot + shape->hot[i], &colors);
	/* Only slots no longer than a colour are confined whole, so their two ends tell. */
	if (known && whole)
		known = add_color(run, slot, &colors) &&
			add_color(run, slot + shape->slot - 1, &colors);
	return known ? colors : 0;
}

static bool
fits_run(const struct nuca_shape *shape, const struct nuca_run *run, uintptr_t slot)
{
	return slot + shape->slot <= run->start + run->lines * NUCA_LINE;
}

bool
nuca_carver_allows(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	const struct nuca_shape *shape = carver->shape;
	uint64_t colors;

	if (!fits_run(shape, run, slot) ||
	    (shape->page != 0 && (slot & (shape->page - 1)) + shape->slot > shape->page))
		return false;
	if (carver->colors == 0)
		return true;
	colors = nuca_colors_at(shape, run, slot, carver->whole);
	return colors != 0 && (colors & ~carver->colors) == 0;
}

static unsigned
leading_color(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	const struct nuca_shape *shape = carver->shape;

	return carver->colors != 0 ? run->colors[line_at(run, slot + shape->hot[0])] : 0;
}

/* Lower is better. Ties are broken at random, which spreads objects over the cache's sets. */
static double
score_slot(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	struct nuca_footprint footprint = nuca_footprint_at(carver->shape, run, slot);
	unsigned home = nuca_home_of(carver->shape, footprint);
	const struct nuca_homes *homes = carver->homes;
	double score = TIE_BREAK * nuca_random_unit(&carver->seed) +
		       COLOR_LEAD * carver->by_color[leading_color(carver, run, slot)];

	if (homes == NULL)
		return score;
	if (home == NUCA_SLICE_UNKNOWN || homes->demand[home] == 0)
		return UNWANTED_HOME;
	return score + nuca_footprint_cost(carver->shape, homes, footprint) +
	       LEAD_OF_ONE_OBJECT * carver->by_home[home] / homes->demand[home];
}

static void
count_slot(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	unsigned home = nuca_home_of(carver->shape, nuca_footprint_at(carver->shape, run, slot));

	if (home != NUCA_SLICE_UNKNOWN)
		carver->by_home[home]++;
	carver->by_color[leading_color(carver, run, slot)]++;
}

uintptr_t
nuca_carve(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t *cursor)
{
	const struct nuca_shape *shape = carver->shape;
	double gap = carver->pitch - (double)shape->slot, best_score = INFINITY;
	double reach = NUCA_MIN(carver->unspent + gap, LOOKAHEAD_GAPS * gap);
	uintptr_t best = 0, end;

	for (uintptr_t slot = nuca_align_up(*cursor, NUCA_LINE); fits_run(shape, run, slot);
	     slot += NUCA_LINE) {
		double score;

		/* With nothing found inside the budget, the first slot beyond it is taken. */
		if (best != 0 && (double)(slot - *cursor) > reach)
			break;
		if (!nuca_carver_allows(carver, run, slot))
			continue;
		score = score_slot(carver, run, slot);
		if (score < best_score) {
			best_score = score;
			best = slot;
		}
	}
	end = best != 0 ? best + shape->slot : run->start + run->lines * NUCA_LINE;
	carver->unspent += (best != 0 ? carver->pitch : 0) - (double)(end - NUCA_MIN(end, *cursor));
	*cursor = end;
	if (best != 0)
		count_slot(carver, run, best);
	return best;
}

/* Packs slots into made-up memory whose colours repeat as those of one large page do. */
static double
least_colored_pitch(const struct nuca_carver *carver, struct nuca_coloring coloring)
{
	uint8_t colors[2 * COLOR_PERIOD_MAX / NUCA_LINE];
	struct nuca_run run = {COLOR_PERIOD_MAX, sizeof(colors), NULL, colors};
	struct nuca_shape shape = *carver->shape;
	struct nuca_carver packer = {
		.shape = &shape, .colors = carver->colors, .whole = carver->whole};
	size_t period = (size_t)nuca_color_count(coloring) << coloring.shift;
	uintptr_t cursor = run.start;
	unsigned count = 0;

	for (size_t line = 0; line < run.lines; line++)
		colors[line] = (uint8_t)nuca_color_at(coloring, line * NUCA_LINE);
	if (shape.slot > COLOR_PERIOD_MAX / 2) {
		/* Too long to pack here, so only see whether its hot lines can fit at all. */
		shape.slot = shape.hot[shape.hot_count - 1] + NUCA_LINE;
		return nuca_carve(&packer, &run, &cursor) ? (double)(carver->shape->slot + period)
							  : 0;
	}
	while (nuca_carve(&packer, &run, &cursor) != 0)
		count++;
	return count > 0 ? (double)(run.lines * NUCA_LINE) / count : 0;
}

double
nuca_carver_least_pitch(const struct nuca_carver *carver, struct nuca_coloring coloring)
{
	const struct nuca_shape *shape = carver->shape;
	size_t aligned = nuca_align_up(shape->slot, NUCA_LINE);
	size_t per_page = shape->page / aligned;
	double pitch = per_page > 0 ? (double)shape->page / (double)per_page : (double)aligned;
	double colored = carver->colors != 0 ? least_colored_pitch(carver, coloring) : pitch;

	return colored > 0 ? NUCA_MAX(pitch, colored) : 0;
}
