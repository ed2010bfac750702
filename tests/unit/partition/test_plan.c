/* SPDX-License-Identifier: BSD-3-Clause */
/* The planner's sizes and rectangles, and the files that it reads and writes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "partition/parts.h"
#include "support/support.h"

enum shape {
	STREAM,
	CLIFF,
	CONVEX,
	CONCAVE,
	NOISE,
	SHAPES
};

static struct nuca_plan plan, old;

static struct nuca_demands *
make_demands(unsigned colors, unsigned ways, unsigned count)
{
	struct nuca_demands *demands = calloc(1, sizeof(*demands));

	require(demands != NULL);
	demands->grid = (struct nuca_grid){colors, ways, 1, 0};
	demands->count = count;
	for (unsigned i = 0; i < count; i++) {
		snprintf(demands->tenants[i].name, NUCA_TENANT_NAME_MAX, "t%u", i);
		demands->tenants[i].misses = calloc(colors * ways + 1, sizeof(double));
		require(demands->tenants[i].misses != NULL);
	}
	return demands;
}

static void
free_demands(struct nuca_demands *demands)
{
	nuca_demands_clear(demands);
	free(demands);
}

static void
set_curve(struct nuca_demands *demands, unsigned tenant, enum shape shape, unsigned knee)
{
	uint64_t seed = knee;

	for (unsigned regions = 0; regions <= nuca_grid_regions(&demands->grid); regions++) {
		double part = (double)regions / NUCA_MAX(knee, 1);
		const double values[] = {1, regions < knee, 1 / (1 + part),
					 fmax(1 - part * part, 0),
					 1 / (1 + part) + nuca_random_unit(&seed) / 4};

		demands->tenants[tenant].misses[regions] = values[shape];
	}
}

static void
assert_rect(unsigned tenant, uint64_t colors, uint64_t ways)
{
	assert_int_equal(plan.tenants[tenant].rect.colors, colors);
	assert_int_equal(plan.tenants[tenant].rect.ways, ways);
}

static void
swap_figure_3_comes_out_as_its_text_says(void **state UNUSED)
{
	struct nuca_demands *demands = make_demands(8, 8, 3);

	set_curve(demands, 0, CLIFF, 40);
	set_curve(demands, 1, CLIFF, 12);
	set_curve(demands, 2, CLIFF, 12);
	require(nuca_plan_make(demands, NULL, &plan) == 0);
	assert_rect(0, 0xff, 0x1f);
	assert_rect(1, 0x0f, 0xe0);
	assert_rect(2, 0xf0, 0xe0);

	old = plan;
	set_curve(demands, 0, CLIFF, 8);
	set_curve(demands, 1, CLIFF, 8);
	set_curve(demands, 2, CLIFF, 48);
	require(nuca_plan_make(demands, &old, &plan) == 0);
	assert_rect(2, 0xff, 0x3f);
	assert_rect(0, 0xf0, 0xc0);
	assert_rect(1, 0x0f, 0xc0);

	/* It is the old plan that sends the first tenant to the upper colours. */
	require(nuca_plan_make(demands, NULL, &plan) == 0);
	assert_rect(0, 0x0f, 0xc0);
	free_demands(demands);
}

static void
lookahead_crosses_a_plateau(void **state UNUSED)
{
	const double cliff[] = {9, 9, 9, 0, 0}, slope[] = {9, 8, 7, 6, 5};
	struct nuca_part parts[] = {{.misses = slope}, {.misses = cliff}};

	require(nuca_lookahead(parts, 2, 4, NULL));
	assert_int_equal(parts[0].size, 1);
	assert_int_equal(parts[1].size, 3);
	parts[0].min = 5;
	assert_false(nuca_lookahead(parts, 2, 4, NULL));
}

static void
the_smallest_coalesce_with_their_own_kind(void **state UNUSED)
{
	struct nuca_demands *demands = make_demands(8, 8, 5);

	set_curve(demands, 0, CLIFF, 56);
	for (unsigned i = 1; i < 5; i++)
		set_curve(demands, i, i % 2 ? STREAM : CLIFF, 2);
	require(nuca_plan_make(demands, NULL, &plan) == 0);
	assert_int_equal(nuca_plan_regions(&plan, 0), 56);
	assert_int_equal(nuca_plan_group(&plan, 0), 0);
	free_demands(demands);

	demands = make_demands(8, 8, 7);
	set_curve(demands, 0, CLIFF, 48);
	for (unsigned i = 1; i < 5; i++)
		set_curve(demands, i, i % 2 ? STREAM : CLIFF, 2);
	set_curve(demands, 5, CLIFF, 4);
	set_curve(demands, 6, CLIFF, 4);
	require(nuca_plan_make(demands, NULL, &plan) == 0);
	for (unsigned i = 1; i < 5; i++) {
		assert_int_equal(nuca_plan_group(&plan, i), 2 - i % 2);
		assert_int_equal(nuca_bit_count(plan.tenants[i].rect.ways), 2);
	}
	free_demands(demands);
}

/* Recomputed cell by cell, with none of the planner's own arithmetic. */
static double
check_cells(const struct nuca_demands *demands)
{
	double misses = 0;

	for (unsigned i = 0; i < plan.count; i++) {
		struct nuca_rect rect = plan.tenants[i].rect;
		unsigned sharers = 1, colors = 0, ways = 0, runs = 0, regions;

		for (unsigned bit = 0; bit < 64; bit++) {
			assert_true(bit < demands->grid.colors || !(rect.colors >> bit & 1));
			assert_true(bit < demands->grid.ways || !(rect.ways >> bit & 1));
			colors += rect.colors >> bit & 1;
			ways += rect.ways >> bit & 1;
			runs += (rect.ways & ~(rect.ways << 1)) >> bit & 1;
		}
		assert_true(colors > 0 && ways >= demands->grid.min_ways && runs == 1);
		for (unsigned other = 0; other < plan.count; other++) {
			struct nuca_rect theirs = plan.tenants[other].rect;

			if (other == i || !(theirs.colors & rect.colors) ||
			    !(theirs.ways & rect.ways))
				continue;
			assert_true(theirs.colors == rect.colors && theirs.ways == rect.ways);
			sharers++;
		}
		regions = colors * ways / sharers;
		assert_true(regions >= demands->tenants[i].min_regions);
		assert_true(sharers == 1 || demands->tenants[i].min_regions == 0);
		misses += demands->tenants[i].misses[regions];
	}
	assert_true(demands->grid.classes == 0 ||
		    nuca_plan_classes(&plan) <= demands->grid.classes);
	return misses;
}

static struct nuca_demands *
random_demands(uint64_t *seed)
{
	static const unsigned sides[] = {1, 2, 3, 4, 8, 8, 11, 12, 16, 16, 16, 20};
	unsigned colors = sides[nuca_random_below(seed, NUCA_COUNT(sides))];
	unsigned ways = sides[nuca_random_below(seed, NUCA_COUNT(sides))];
	unsigned count = 1 + nuca_random_below(seed, nuca_random_below(seed, 2) ? 8 : 60);
	struct nuca_demands *demands = make_demands(colors, ways, count);
	bool alike = nuca_random_below(seed, 4) == 0;
	uint64_t curve_seed = nuca_random(seed);

	if (nuca_random_below(seed, 3) == 0) {
		demands->grid.min_ways = ways > 1 ? 1 + nuca_random_below(seed, 2) : 1;
		demands->grid.classes = 1 + nuca_random_below(seed, 15);
	}
	for (unsigned i = 0; i < count; i++) {
		uint64_t own = alike ? curve_seed : nuca_random(seed);
		enum shape shape = nuca_random_below(&own, SHAPES);

		set_curve(demands, i, shape,
			  nuca_random_below(&own, 3 * colors * ways / count + 2));
	}
	return demands;
}

static void
plans_are_valid_and_never_worse_than_an_equal_split(void **state UNUSED)
{
	uint64_t seed = 1;

	for (unsigned trial = 0; trial < 2000; trial++) {
		struct nuca_demands *demands = random_demands(&seed);
		bool from_old = trial % 2 == 1 && old.colors <= demands->grid.colors;
		double equal = 0;

		for (unsigned i = 0; i < demands->count; i++)
			equal +=
				demands->tenants[i]
					.misses[nuca_grid_regions(&demands->grid) / demands->count];
		require(nuca_plan_make(demands, from_old ? &old : NULL, &plan) == 0);
		assert_true(check_cells(demands) <= equal);
		assert_true(check_cells(demands) == nuca_plan_misses(&plan, demands));

		/* Planning again from a plan recolours nobody. */
		old = plan;
		require(nuca_plan_make(demands, &old, &plan) == 0);
		for (unsigned i = 0; i < plan.count; i++)
			assert_int_equal(plan.tenants[i].rect.colors, old.tenants[i].rect.colors);
		free_demands(demands);
	}
}

static void
minimum_sizes_are_met_whenever_whole_ways_could_meet_them(void **state UNUSED)
{
	uint64_t seed = 2;

	for (unsigned trial = 0; trial < 1500; trial++) {
		struct nuca_demands *demands = random_demands(&seed);
		struct nuca_grid *grid = &demands->grid;
		unsigned ways_needed = grid->min_ways;
		int status;

		grid->classes = 0;
		for (unsigned i = 0; i < NUCA_MIN(demands->count, 3); i++) {
			unsigned min = 1 + nuca_random_below(&seed, nuca_grid_regions(grid) / 2);

			demands->tenants[i].min_regions = min;
			ways_needed +=
				NUCA_MAX((min + grid->colors - 1) / grid->colors, grid->min_ways);
		}
		status = nuca_plan_make(demands, NULL, &plan);
		if (status == 0)
			check_cells(demands);
		else
			assert_true(status == -ENOSPC && ways_needed > grid->ways);
		free_demands(demands);
	}
}

static void
a_small_change_recolours_less_from_the_old_plan(void **state UNUSED)
{
	static struct nuca_plan fresh;
	unsigned moved = 0, moved_fresh = 0;
	uint64_t seed = 3;

	for (unsigned trial = 0; trial < 50; trial++) {
		struct nuca_demands *demands = make_demands(16, 16, 12);

		for (unsigned i = 0; i < 12; i++)
			set_curve(demands, i, CLIFF, 2 + nuca_random_below(&seed, 36));
		require(nuca_plan_make(demands, NULL, &old) == 0);
		set_curve(demands, 0, CLIFF, 2 + nuca_random_below(&seed, 60));
		require(nuca_plan_make(demands, &old, &plan) == 0);
		require(nuca_plan_make(demands, NULL, &fresh) == 0);
		for (unsigned i = 0; i < 12; i++) {
			moved += plan.tenants[i].rect.colors != old.tenants[i].rect.colors;
			moved_fresh += fresh.tenants[i].rect.colors != old.tenants[i].rect.colors;
		}
		free_demands(demands);
	}
	print_message("%u tenants recoloured, against %u from scratch\n", moved, moved_fresh);
	assert_true(2 * moved < moved_fresh);
}

static void
the_largest_grid_is_planned(void **state UNUSED)
{
	struct nuca_demands *demands = make_demands(64, NUCA_MAX_WAYS, NUCA_MAX_TENANTS);

	for (unsigned i = 0; i < demands->count; i++)
		set_curve(demands, i, i % SHAPES, i % 50);
	require(nuca_plan_make(demands, NULL, &plan) == 0);
	assert_true(check_cells(demands) < nuca_equal_split_misses(demands));
	free_demands(demands);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(swap_figure_3_comes_out_as_its_text_says),
		cmocka_unit_test(lookahead_crosses_a_plateau),
		cmocka_unit_test(the_smallest_coalesce_with_their_own_kind),
		cmocka_unit_test(plans_are_valid_and_never_worse_than_an_equal_split),
		cmocka_unit_test(minimum_sizes_are_met_whenever_whole_ways_could_meet_them),
		cmocka_unit_test(a_small_change_recolours_less_from_the_old_plan),
		cmocka_unit_test(the_largest_grid_is_planned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
