/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carving chooses where each object of a pool starts, and leaves gaps to reach addresses in near
 * slices. It is greedy. Each object adds `pitch` bytes to an allowance, and may skip ahead only as
 * far as the unspent allowance reaches. So a pool stays inside its memory budget however rare good
 * addresses are.
 *
 * A gap before every object gets the nearest lines, but prefetchers cannot follow the irregular
 * stride, and each CPU's objects are spread over more pages. A strided carver therefore keeps the
 * stock stride within a group of objects, and chooses only where the group starts. The group as a
 * whole is near one CPU, though some of its lines are not.
 */
#include "place/layout.h"

#include <math.h>

/* Terms of a slot's score, on the scale of costs, which run from 0 to 1. */
#define UNWANTED_HOME 1e12
#define LEAD_OF_ONE_OBJECT (1.0 / 32)
#define TIE_BREAK 1e-7

/* Looking further than this many times the mean gap takes time and finds little. */
#define LOOKAHEAD_GAPS 8
/*
 * A prefetcher needs two or three objects to find a stride again, which argues for long groups.
 * What the best start gains falls with the square root of the length, which argues for short ones.
 */
#define GROUP_OBJECTS 16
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

/* The weighted mean of `costs` over the hot lines. */
static float
footprint_cost(const struct nuca_shape *shape, const float *costs, struct nuca_footprint footprint)
{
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
	/* A slot is confined whole only if it is no longer than a colour, so its ends suffice. */
	if (known && whole)
		known = add_color(run, slot, &colors) &&
			add_color(run, slot + shape->slot - 1, &colors);
	return known ? colors : 0;
}

static size_t
alignment_of(const struct nuca_shape *shape)
{
	return NUCA_MAX(shape->align, NUCA_LINE);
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

	if ((slot & (alignment_of(shape) - 1)) != 0 || !fits_run(shape, run, slot) ||
	    (shape->page != 0 && (slot & (shape->page - 1)) + shape->slot > shape->page))
		return false;
	if (carver->colors == 0)
		return true;
	colors = nuca_colors_at(shape, run, slot, carver->whole);
	return colors != 0 && (colors & ~carver->colors) == 0;
}

static uint64_t
leading_color(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	return (uint64_t)1 << run->colors[line_at(run, slot + carver->shape->hot[0])];
}

/* The first allowed slot from `slot` on, in the colour whose turn it is. 0 if there is none. */
static uintptr_t
next_candidate(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	uint64_t turn = carver->turns_left & -carver->turns_left;

	for (; fits_run(carver->shape, run, slot); slot += NUCA_LINE)
		if (nuca_carver_allows(carver, run, slot) &&
		    (turn == 0 || leading_color(carver, run, slot) == turn))
			return slot;
	return 0;
}

static bool
is_strided(const struct nuca_carver *carver)
{
	return carver->strided && carver->homes != NULL;
}

/* The wanted home that has the least of what it should get. */
static unsigned
neediest_home(const struct nuca_carver *carver)
{
	const float *demand = carver->homes->demand;
	unsigned neediest = 0;

	for (unsigned home = 1; home < NUCA_MAX_SLICES; home++)
		if (demand[home] > 0 &&
		    (demand[neediest] == 0 ||
		     (float)carver->by_home[home] / demand[home] <
			     (float)carver->by_home[neediest] / demand[neediest]))
			neediest = home;
	return neediest;
}

/* An object that does not fit counts as middling, so that a short group is no better for that. */
static double
score_group(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	const struct nuca_shape *shape = carver->shape;
	const float *costs = carver->homes->cost[carver->group_home];
	unsigned count = 0;
	double sum = 0;

	for (; count < GROUP_OBJECTS && nuca_carver_allows(carver, run, slot); count++) {
		sum += footprint_cost(shape, costs, nuca_footprint_at(shape, run, slot));
		slot = nuca_align_up(slot + shape->slot, alignment_of(shape));
	}
	return sum + 0.5 * (GROUP_OBJECTS - count);
}

/* Lower is better. Ties are broken at random, which spreads objects over the cache's sets. */
static double
score_slot(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	struct nuca_footprint footprint = nuca_footprint_at(carver->shape, run, slot);
	unsigned home = nuca_home_of(carver->shape, footprint);
	const struct nuca_homes *homes = carver->homes;
	double score = TIE_BREAK * nuca_random_unit(&carver->seed);

	if (homes == NULL)
		return score;
	if (home == NUCA_SLICE_UNKNOWN || homes->demand[home] == 0)
		return UNWANTED_HOME;
	return score + footprint_cost(carver->shape, homes->cost[home], footprint) +
	       LEAD_OF_ONE_OBJECT * carver->by_home[home] / homes->demand[home];
}

unsigned
nuca_carved_home(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	unsigned home = nuca_home_of(carver->shape, nuca_footprint_at(carver->shape, run, slot));

	return is_strided(carver) && home != NUCA_SLICE_UNKNOWN ? carver->group_home : home;
}

float
nuca_carved_cost(const struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	unsigned home = nuca_carved_home(carver, run, slot);

	if (home == NUCA_SLICE_UNKNOWN || carver->homes->demand[home] == 0)
		return 1;
	return footprint_cost(carver->shape, carver->homes->cost[home],
			      nuca_footprint_at(carver->shape, run, slot));
}

static void
count_slot(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t slot)
{
	unsigned home = nuca_carved_home(carver, run, slot);

	if (home != NUCA_SLICE_UNKNOWN)
		carver->by_home[home]++;
	carver->turns_left &= carver->turns_left - 1;
	if (carver->turns_left == 0)
		carver->turns_left = carver->turns;
	carver->started = true;
}

/* The slot with the best score from `first` to `limit`, or `first` if that lies beyond `limit`. */
static uintptr_t
best_slot(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t first, uintptr_t limit)
{
	double best_score = INFINITY;
	uintptr_t best = first;

	for (uintptr_t slot = first; slot != 0 && slot <= limit;
	     slot = next_candidate(carver, run, slot + NUCA_LINE)) {
		double score = is_strided(carver) ? score_group(carver, run, slot)
						  : score_slot(carver, run, slot);

		if (score < best_score) {
			best_score = score;
			best = slot;
		}
	}
	return best;
}

/* Goes on with the group if `first` follows it directly, and otherwise starts another. */
static uintptr_t
next_in_group(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t first,
	      uintptr_t cursor)
{
	/* A start that is a whole slot further on would give nearly the same objects again. */
	double reach = fmin(fmax(0, carver->unspent), (double)carver->shape->slot);

	if (carver->group_left > 0 && first == nuca_align_up(cursor, alignment_of(carver->shape))) {
		carver->group_left--;
		return first;
	}
	carver->group_home = neediest_home(carver);
	carver->group_left = GROUP_OBJECTS - 1;
	return best_slot(carver, run, first, cursor + (uintptr_t)reach);
}

uintptr_t
nuca_carve(struct nuca_carver *carver, const struct nuca_run *run, uintptr_t *cursor)
{
	uintptr_t first = next_candidate(carver, run, nuca_align_up(*cursor, NUCA_LINE));
	uintptr_t run_end = run->start + run->lines * NUCA_LINE, slot;
	double gap = carver->pitch - (double)carver->shape->slot;
	double reach = fmax(0, fmin(carver->unspent + gap, LOOKAHEAD_GAPS * gap));

	if (first == 0) {
		if (carver->started && *cursor < run_end)
			carver->unspent -= (double)(run_end - *cursor);
		*cursor = run_end;
		carver->group_left = 0;
		return 0;
	}
	/*
	 * The gap before the first slot is not charged, or every later slot would have that much
	 * less room to choose in.
	 */
	if (!carver->started)
		*cursor = first;
	slot = is_strided(carver) ? next_in_group(carver, run, first, *cursor)
				  : best_slot(carver, run, first, *cursor + (uintptr_t)reach);
	carver->unspent += gap - (double)(slot - *cursor);
	*cursor = slot + carver->shape->slot;
	count_slot(carver, run, slot);
	return slot;
}

/*
 * Slots longer than a colour would all start in the first allowed colour that the search meets. To
 * use the others too, the allowed colours take turns.
 */
static void
plan_turns(struct nuca_carver *carver, const struct nuca_run *run, size_t period)
{
	for (uintptr_t slot = run->start; slot < run->start + period && !carver->whole;
	     slot += NUCA_LINE)
		if (nuca_carver_allows(carver, run, slot))
			carver->turns |= leading_color(carver, run, slot);
	carver->turns_left = carver->turns;
}

/*
 * The mean bytes that a slot takes when confined to the colours. It is found by packing slots into
 * made-up memory whose colours repeat as those of one large page do.
 */
static double
least_colored_pitch(struct nuca_carver *carver, struct nuca_coloring coloring)
{
	uint8_t colors[4 * COLOR_PERIOD_MAX / NUCA_LINE];
	struct nuca_run run = {COLOR_PERIOD_MAX, sizeof(colors), NULL, colors};
	size_t period = (size_t)nuca_color_count(coloring) << coloring.shift;
	struct nuca_carver packer;
	uintptr_t cursor = run.start;
	unsigned count = 0;

	for (size_t line = 0; line < run.lines; line++)
		colors[line] = (uint8_t)nuca_color_at(coloring, line * NUCA_LINE);
	if (carver->shape->slot > COLOR_PERIOD_MAX)
		return 0;
	plan_turns(carver, &run, period);
	packer = *carver;
	while (nuca_carve(&packer, &run, &cursor) != 0)
		count++;
	return count > 0 ? (double)(run.lines * NUCA_LINE) / count : 0;
}

double
nuca_carver_plan(struct nuca_carver *carver, struct nuca_coloring coloring)
{
	const struct nuca_shape *shape = carver->shape;
	size_t aligned = nuca_align_up(shape->slot, alignment_of(shape));
	size_t per_page = shape->page / aligned;
	double pitch = per_page > 0 ? (double)shape->page / (double)per_page : (double)aligned;
	double colored = carver->colors != 0 ? least_colored_pitch(carver, coloring) : pitch;

	return colored > 0 ? NUCA_MAX(pitch, colored) : 0;
}
