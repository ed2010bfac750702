/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Places parts in bands: runs of ways, each divided by colour. It serves where SWAP's size classes
 * (swap.c) fit badly: a grid of one way, sizes between classes, or hardware with few classes of
 * service (a band needs only one). Parts are sorted by size, and dynamic programming chooses where
 * each band ends, its height in ways, and how its colours are divided.
 */
#include <math.h>
#include <stdlib.h>

#include <nucaslice/settings.h>

#include "partition/parts.h"

/* For a number of parts and of ways: the fewest misses possible, and the last band of that cut. */
struct step {
	double misses;
	unsigned first_part, ways;
};

/*
 * Indexed by a number of a band's parts and of colours: the fewest misses possible, and the colours
 * that the last of those parts then has.
 */
struct division {
	double misses[NUCA_MAX_COLORS + 1][NUCA_MAX_COLORS + 1];
	uint8_t last_colors[NUCA_MAX_COLORS + 1][NUCA_MAX_COLORS + 1];
};

struct band {
	struct nuca_part **parts;
	unsigned count, ways;
};

struct banding {
	const struct nuca_grid *grid;
	unsigned min_ways, count;
	struct nuca_part *order[NUCA_MAX_TENANTS];
	struct division division;
	struct step steps[NUCA_MAX_TENANTS + 1][NUCA_MAX_WAYS + 1]; /* [parts placed][ways used] */
};

/* Makes `part` the band's next, after `before` others. Returns the band's misses. */
static double
add_to_band(struct banding *banding, const struct nuca_part *part, unsigned before, unsigned ways)
{
	unsigned colors = banding->grid->colors;
	unsigned fewest = NUCA_MAX((part->min + ways - 1) / ways, 1);
	unsigned most = NUCA_MIN(2 * part->size / ways + 2, colors - before);
	const double *without = banding->division.misses[before];
	double *with = banding->division.misses[before + 1];

	for (unsigned filled = 0; filled <= colors; filled++)
		with[filled] = INFINITY;
	for (unsigned own = fewest; own <= most; own++) {
		double misses = part->misses[own * ways];

		for (unsigned filled = before + own; filled <= colors; filled++)
			if (without[filled - own] + misses < with[filled]) {
				with[filled] = without[filled - own] + misses;
				banding->division.last_colors[before + 1][filled] = (uint8_t)own;
			}
	}
	return with[colors];
}

/*
 * Tries each band of this height that starts with part `first`, until its parts want half as much
 * again as it holds.
 */
static void
try_bands(struct banding *banding, unsigned first, unsigned ways)
{
	const struct step *from = banding->steps[first];
	unsigned colors = banding->grid->colors, wanted = 0;

	for (unsigned before = 0;
	     first + before < banding->count && before < colors && 2 * wanted <= 3 * ways * colors;
	     before++) {
		const struct nuca_part *part = banding->order[first + before];
		double misses = add_to_band(banding, part, before, ways);
		struct step *to = banding->steps[first + before + 1] + ways;

		for (unsigned used = 0; used + ways <= banding->grid->ways; used++)
			if (from[used].misses + misses < to[used].misses)
				to[used] = (struct step){from[used].misses + misses, first, ways};
		wanted += part->size;
	}
}

/* Returns how many ways the best cut uses, or 0 if there is none. */
static unsigned
search(struct banding *banding)
{
	const struct step *last = banding->steps[banding->count];
	unsigned all_ways = banding->grid->ways, lowest = NUCA_MAX(banding->min_ways, 1), best = 0;

	for (unsigned parts = 0; parts <= banding->count; parts++)
		for (unsigned used = parts == 0; used <= all_ways; used++)
			banding->steps[parts][used].misses = INFINITY;
	for (unsigned first = 0; first < banding->count; first++) {
		unsigned tallest = banding->order[first]->size + banding->min_ways;

		/* Tall bands go first, and so win ties: they have fewer conflict misses. */
		for (unsigned ways = NUCA_MIN(tallest, all_ways); ways >= lowest; ways--)
			try_bands(banding, first, ways);
	}
	for (unsigned used = 1; used <= all_ways; used++)
		if (isfinite(last[used].misses) && last[used].misses <= last[best].misses)
			best = used;
	return best;
}

/* Spare colours go, one at a time, to the part that is furthest below its size. */
static void
spread_spare_colors(const struct band *band, unsigned *colors, unsigned spare)
{
	for (; spare > 0; spare--) {
		unsigned poorest = band->count;
		double worst = -1;

		for (unsigned i = 0; i < band->count; i++) {
			const struct nuca_part *part = band->parts[i];
			unsigned regions = colors[i] * band->ways;

			if (part->misses[regions + band->ways] <= part->misses[regions] &&
			    (double)part->size / regions > worst) {
				worst = (double)part->size / regions;
				poorest = i;
			}
		}
		if (poorest == band->count)
			return;
		colors[poorest]++;
	}
}

static int
by_old_colors(const void *left, const void *right)
{
	const struct nuca_part *a = *(struct nuca_part *const *)left;
	const struct nuca_part *b = *(struct nuca_part *const *)right;

	if (a->old.colors != b->old.colors)
		return a->old.colors < b->old.colors ? -1 : 1;
	return (int)(a - b);
}

static void
lay_out_band(struct banding *banding, const struct band *band, unsigned first_way)
{
	unsigned colors[NUCA_MAX_COLORS] = {0}, spare = banding->grid->colors, next = 0;

	qsort(band->parts, band->count, sizeof(*band->parts), by_old_colors);
	for (unsigned i = 0; i < band->count; i++)
		add_to_band(banding, band->parts[i], i, band->ways);
	for (unsigned i = band->count; i > 0; i--) {
		colors[i - 1] = banding->division.last_colors[i][spare];
		spare -= colors[i - 1];
	}
	spread_spare_colors(band, colors, spare);
	for (unsigned i = 0; i < band->count; i++) {
		band->parts[i]->rect.colors = nuca_bit_run(next, colors[i]);
		band->parts[i]->rect.ways = nuca_bit_run(first_way, band->ways);
		next += colors[i];
	}
}

static int
larger_first(const void *left, const void *right)
{
	const struct nuca_part *a = *(struct nuca_part *const *)left;
	const struct nuca_part *b = *(struct nuca_part *const *)right;

	return a->size != b->size ? (int)b->size - (int)a->size : (int)(a - b);
}

bool
nuca_place_bands(const struct nuca_grid *grid, unsigned min_ways, struct nuca_part *parts,
		 unsigned count)
{
	struct banding banding = {.grid = grid, .min_ways = min_ways, .count = count};
	unsigned used;

	for (unsigned i = 0; i < count; i++)
		banding.order[i] = &parts[i];
	qsort(banding.order, count, sizeof(*banding.order), larger_first);
	if ((used = search(&banding)) == 0)
		return false;
	for (unsigned end = count; end > 0;) {
		struct step step = banding.steps[end][used];
		struct band band = {banding.order + step.first_part, end - step.first_part,
				    step.ways};

		used -= step.ways;
		lay_out_band(&banding, &band, used);
		end = step.first_part;
	}
	return true;
}
