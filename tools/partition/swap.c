/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * SWAP's placement. A part's size puts it in a class of all the colours, half, a quarter and so on,
 * and it takes an aligned block of that many. Blocks nest, so stacking the wider ones first leaves
 * no holes, and a count of the ways used in each colour is all there is to track.
 */
#include <math.h>
#include <stdlib.h>

#include <nucaslice/settings.h>

#include "partition/parts.h"

struct block {
	struct nuca_part *part;
	unsigned first, colors;
	unsigned ways, min_ways;
};

struct packing {
	const struct nuca_grid *grid;
	struct block blocks[NUCA_MAX_TENANTS];
	unsigned count;
	unsigned used[NUCA_MAX_COLORS];
	double promised[NUCA_MAX_COLORS]; /* ways that parts not yet placed hope to keep */
};

/*
 * The colours in the class of a size. A quarter of the cache or more gets every colour, an eighth
 * gets half of them, and so on down to two.
 */
static unsigned
class_colors(const struct nuca_grid *grid, unsigned size)
{
	unsigned colors = grid->colors;

	while (colors % 2 == 0 && colors > 2 && 4 * size < colors * grid->ways)
		colors /= 2;
	return colors;
}

void
nuca_swap_sizes(const struct nuca_grid *grid, bool *allowed)
{
	for (unsigned size = 0; size <= nuca_grid_regions(grid); size++) {
		unsigned colors = class_colors(grid, size);

		allowed[size] = size % colors == 0 && size / colors >= grid->min_ways;
	}
}

static double
misses_with(const struct block *block, unsigned ways)
{
	return block->part->misses[block->colors * ways];
}

static unsigned
useful_ways(const struct block *block)
{
	unsigned ways = block->min_ways;

	while (ways < block->ways && misses_with(block, ways) > misses_with(block, block->ways))
		ways++;
	return ways;
}

static unsigned
most_used(const struct packing *packing, unsigned first, unsigned colors)
{
	unsigned most = 0;

	for (unsigned color = first; color < first + colors; color++)
		most = NUCA_MAX(most, packing->used[color]);
	return most;
}

static void
resize(struct packing *packing, struct block *block, unsigned ways)
{
	for (unsigned color = block->first; color < block->first + block->colors; color++)
		packing->used[color] += ways - block->ways;
	block->ways = ways;
}

/*
 * Adds or, by `sign`, removes the ways that a part is expected to keep in its old colours. One that
 * moves to a narrower class is equally likely to keep each of them.
 */
static void
promise(struct packing *packing, const struct block *block, double sign)
{
	uint64_t old = block->part->old.colors;

	if (nuca_bit_count(old) < block->colors)
		return;
	for (unsigned color = 0; color < packing->grid->colors; color++)
		if (old >> color & 1)
			packing->promised[color] +=
				sign * block->ways * block->colors / nuca_bit_count(old);
}

/* Lower is better: room comes first, then colours kept, then the least use. */
static double
rate_position(const struct packing *packing, const struct block *block, unsigned first)
{
	unsigned top = most_used(packing, first, block->colors) + useful_ways(block);
	unsigned shortfall = top > packing->grid->ways ? top - packing->grid->ways : 0;
	unsigned kept =
		nuca_bit_count(block->part->old.colors & nuca_bit_run(first, block->colors));
	double use = 0;

	for (unsigned color = first; color < first + block->colors; color++)
		use += packing->used[color] + packing->promised[color];
	return 1e9 * shortfall - 1e6 * kept + use;
}

static void
place(struct packing *packing, struct block *block)
{
	unsigned ways = block->ways;
	double best = INFINITY;

	promise(packing, block, -1);
	for (unsigned first = 0; first < packing->grid->colors; first += block->colors) {
		double rating = rate_position(packing, block, first);

		if (rating < best) {
			best = rating;
			block->first = first;
		}
	}
	block->ways = 0;
	resize(packing, block, ways);
}

/* Sizes that fit in total may overfill one colour. Takes ways from the parts that lose least. */
static bool
trim_color(struct packing *packing, unsigned color)
{
	while (packing->used[color] > packing->grid->ways) {
		struct block *victim = NULL;
		double least = INFINITY;

		for (unsigned i = 0; i < packing->count; i++) {
			struct block *block = &packing->blocks[i];
			double loss;

			if (color - block->first >= block->colors || block->ways == block->min_ways)
				continue;
			loss = misses_with(block, block->ways - 1) -
			       misses_with(block, block->ways);
			if (loss < least) {
				least = loss;
				victim = block;
			}
		}
		if (victim == NULL)
			return false;
		resize(packing, victim, victim->ways - 1);
	}
	return true;
}

/* Gives free ways to the part that gains most per region, or else to one that uses the cache. */
static bool
grow_one(struct packing *packing)
{
	struct block *winner = NULL;
	unsigned winner_ways = 0;
	double best = -1;

	for (unsigned i = 0; i < packing->count; i++) {
		struct block *block = &packing->blocks[i];
		unsigned room =
			packing->grid->ways - most_used(packing, block->first, block->colors);

		for (unsigned more = 1; more <= room; more++) {
			unsigned ways = block->ways + more;
			double saved = misses_with(block, block->ways) - misses_with(block, ways);
			double gain = saved / (more * block->colors);

			if (saved == 0 && !nuca_part_benefits(block->part))
				gain = -0.5;
			if (saved >= 0 && gain > best) {
				best = gain;
				winner = block;
				winner_ways = ways;
			}
		}
	}
	if (winner != NULL)
		resize(packing, winner, winner_ways);
	return winner != NULL;
}

static int
larger_first(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	if (a->colors != b->colors)
		return (int)b->colors - (int)a->colors;
	if (a->ways != b->ways)
		return (int)b->ways - (int)a->ways;
	return (int)(a->part - b->part);
}

/* A group keeps the class of its members, so that coalescing adds ways. */
static bool
shape(const struct nuca_grid *grid, struct nuca_part *part, struct block *block)
{
	unsigned colors = class_colors(grid, part->size / part->members);
	unsigned min_ways = NUCA_MAX((part->min + colors - 1) / colors, grid->min_ways);
	unsigned ways = NUCA_MIN(part->size / colors, grid->ways);

	*block = (struct block){part, 0, colors, NUCA_MAX(ways, min_ways), min_ways};
	return min_ways <= grid->ways;
}

static void
stack_blocks(const struct packing *packing)
{
	unsigned next_way[NUCA_MAX_COLORS] = {0};

	for (unsigned i = 0; i < packing->count; i++) {
		const struct block *block = &packing->blocks[i];

		block->part->rect.colors = nuca_bit_run(block->first, block->colors);
		block->part->rect.ways = nuca_bit_run(next_way[block->first], block->ways);
		for (unsigned color = block->first; color < block->first + block->colors; color++)
			next_way[color] += block->ways;
	}
}

bool
nuca_place_swap(const struct nuca_grid *grid, struct nuca_part *parts, unsigned count)
{
	struct packing packing = {.grid = grid, .count = count};

	for (unsigned i = 0; i < count; i++) {
		if (!shape(grid, &parts[i], &packing.blocks[i]))
			return false;
		promise(&packing, &packing.blocks[i], 1);
	}
	qsort(packing.blocks, count, sizeof(*packing.blocks), larger_first);
	for (unsigned i = 0; i < count; i++)
		place(&packing, &packing.blocks[i]);
	for (unsigned color = 0; color < grid->colors; color++)
		if (!trim_color(&packing, color))
			return false;
	while (grow_one(&packing))
		continue;
	stack_blocks(&packing);
	return true;
}
