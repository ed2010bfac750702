/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks from addresses that lines are where their policy says. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

static void
assert_takes_in_turn(enum nuca_policy policy, const uint8_t *slices, unsigned count)
{
	const size_t total = 20000; /* several chunks' worth */
	struct nuca_arena *arena = arena_for(policy, 0);
	void **lines = take_lines(arena, total);

	for (size_t i = 0; i < total; i++)
		assert_int_equal(slice_of(lines[i]), slices[i % count]);
	assert_distinct(lines, total);
	assert_int_equal(info_of(arena).slice_count, count);
	assert_memory_equal(info_of(arena).slices, slices, count);
	assert_int_equal(info_of(arena).unsteered_bytes, 0);
	/* The overhead that the manual states: memory in the ratio of all slices to its own. */
	assert_true(toy_mapped() <= total * NUCA_LINE * SLICES / count + 2 * NUCA_MIB);
	nuca_arena_destroy(arena);
	assert_int_equal(toy_mapped(), 0);
	free(lines);
}

static void
fixed_policies_use_the_slices_they_name(void **state UNUSED)
{
	assert_takes_in_turn(NUCA_POLICY_CLOSEST_ONE, ranking, 1);
	assert_takes_in_turn(NUCA_POLICY_CLOSEST_TWO, ranking, 2);
	assert_takes_in_turn(NUCA_POLICY_CLOSEST_HALF, ranking, 4);
	assert_takes_in_turn(NUCA_POLICY_FARTHEST, &ranking[SLICES - 1], 1);
}

static void
spread_is_contiguous(void **state UNUSED)
{
	struct nuca_arena *arena = arena_for(NUCA_POLICY_SPREAD, 0);
	void **lines = take_lines(arena, 32768);

	for (size_t i = 1; i < 32768; i++)
		assert_ptr_equal(lines[i], (char *)lines[i - 1] + NUCA_LINE);
	assert_int_equal(toy_mapped(), 2 * NUCA_MIB);
	nuca_arena_destroy(arena);
	free(lines);
}

static void
assert_spills_in_order(void **lines, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_int_equal(slice_of(lines[i]),
				 ranking[i < SLICES * CAPACITY ? i / CAPACITY : i % SLICES]);
}

static void
dynamic_spills_in_order(void **state UNUSED)
{
	const size_t total = (SLICES + 2) * CAPACITY;
	struct nuca_arena *arena = arena_for(NUCA_POLICY_DYNAMIC, 0);
	void **lines = take_lines(arena, total);

	assert_spills_in_order(lines, total);
	nuca_arena_destroy(arena);
	free(lines);

	arena = arena_for(NUCA_POLICY_DYNAMIC, 0);
	assert_int_equal(nuca_arena_reserve(arena, 3 * CAPACITY, 0), 0);
	lines = take_lines(arena, total);
	assert_spills_in_order(lines, total);
	nuca_arena_destroy(arena);
	free(lines);
}

static void
dynamic_goes_back_to_the_nearest_after_shrinking(void **state UNUSED)
{
	const size_t total = 5 * CAPACITY, cached = 256;
	struct nuca_arena *arena = arena_for(NUCA_POLICY_DYNAMIC, 0);
	void **lines = take_lines(arena, total);

	nuca_free_bulk(arena, lines, total);
	assert_int_equal(nuca_alloc_bulk(arena, lines, total), 0);
	assert_spills_in_order(lines + cached, total - cached);
	assert_int_equal(info_of(arena).held_bytes, total * NUCA_LINE);
	nuca_arena_destroy(arena);
	free(lines);
}

static void
churn_keeps_the_policy_and_the_size(void **state UNUSED)
{
	const uint32_t total = 2 * CAPACITY + CAPACITY / 2;
	struct nuca_arena *arena = arena_for(NUCA_POLICY_DYNAMIC, 0);
	void **lines = take_lines(arena, total);
	uint64_t seed = 1;

	for (unsigned round = 0; round < 200; round++) {
		size_t some = nuca_random_below(&seed, total);

		nuca_shuffle(lines, total, &seed);
		nuca_free_bulk(arena, lines, some);
		assert_int_equal(nuca_alloc_bulk(arena, lines, some), 0);
	}
	for (size_t i = 0; i < total; i++)
		assert_non_null(memchr(ranking, (int)slice_of(lines[i]), 3));
	assert_distinct(lines, total);
	assert_int_equal(info_of(arena).held_bytes, total * NUCA_LINE);
	nuca_arena_destroy(arena);
	free(lines);
}

/* Both CPUs are nearest to slice 5. CPU 1 loses 1 cycle by giving way, and CPU 0 would lose 7. */
static void
live_arenas_are_paired_at_least_total_cost(void **state UNUSED)
{
	struct nuca_arena *one = arena_for(NUCA_POLICY_CLOSEST_ONE, 1), *zero, *twin;
	void *early = nuca_alloc(one);

	assert_int_equal(slice_of(early), 5);
	zero = arena_for(NUCA_POLICY_CLOSEST_ONE, 0);
	twin = arena_for(NUCA_POLICY_CLOSEST_ONE, 0);
	assert_int_equal(slice_of(nuca_alloc(zero)), 5);
	assert_int_equal(slice_of(nuca_alloc(twin)), 5);
	assert_int_equal(slice_of(nuca_alloc(one)), 6);
	assert_false(nuca_arena_suits(one, early, 1));
	nuca_free(one, early);
	for (unsigned i = 0; i < 1000; i++)
		assert_int_equal(slice_of(nuca_alloc(one)), 6);
	nuca_arena_destroy(zero);
	nuca_arena_destroy(twin);
	assert_int_equal(slice_of(nuca_alloc(one)), 5);
	assert_int_equal(info_of(one).pairings, 2);
	nuca_arena_destroy(one);
}

static void
dynamic_divides_the_slices_and_wastes_none(void **state UNUSED)
{
	struct nuca_arena *arenas[4];
	unsigned all = 0;

	for (int cpu = 0; cpu < 4; cpu++)
		arenas[cpu] = arena_for(NUCA_POLICY_DYNAMIC, cpu);
	for (int cpu = 0; cpu < 4; cpu++) {
		void **lines = take_lines(arenas[cpu], 8192);
		unsigned own = 0;

		for (size_t i = 0; i < 8192; i++)
			own |= 1U << slice_of(lines[i]);
		assert_int_equal(__builtin_popcount(own), 2);
		assert_int_equal(all & own, 0);
		all |= own;
		free(lines);
	}
	assert_int_equal(toy_mapped(), 4 * 8192 * NUCA_LINE);
	for (int cpu = 0; cpu < 4; cpu++)
		nuca_arena_destroy(arenas[cpu]);
}

/* CPU 0's pairs cost 81 (slices 0 and 1), 97, 85 (with the nearest slice in it) and 94. */
static void
pairs_are_placed_by_summed_cost(void **state UNUSED)
{
	static const struct {
		enum nuca_policy policy;
		unsigned first_slices;
	} cases[] = {
		{NUCA_POLICY_CLOSEST_ONE, 1 << 0},
		{NUCA_POLICY_CLOSEST_HALF, 1 << 0 | 1 << 4},
		{NUCA_POLICY_FARTHEST, 1 << 2},
		{NUCA_POLICY_SPREAD, 0x55},
	};

	for (size_t c = 0; c < NUCA_COUNT(cases); c++) {
		struct nuca_arena *arena = arena_for(cases[c].policy, 0);
		static void *objects[3 * 6000];
		unsigned seen = 0;

		for (size_t i = 0; i < NUCA_COUNT(objects); i += 3) {
			objects[i] = nuca_alloc_pair(arena);
			require(objects[i] != NULL);
			objects[i + 1] = (char *)objects[i] + NUCA_LINE;
			objects[i + 2] = nuca_alloc(arena);
			seen |= 1U << slice_of(objects[i]);
		}
		assert_int_equal(seen, cases[c].first_slices);
		assert_distinct(objects, NUCA_COUNT(objects));
		nuca_free_pair(arena, objects[0]);
		assert_ptr_equal(nuca_alloc_pair(arena), objects[0]);
		nuca_arena_destroy(arena);
	}
}

static struct nuca_arena *
automatic_arena(size_t expected_bytes)
{
	struct recipe recipe;

	recipe_init(&recipe, NUCA_POLICY_AUTO);
	recipe.conf.expected_bytes = expected_bytes;
	return recipe_make(&recipe);
}

static void
auto_steers_only_inside_the_window(void **state UNUSED)
{
	static const size_t outside[] = {0, WINDOW_MIN / 2, 2 * WINDOW_MAX};

	for (size_t i = 0; i < NUCA_COUNT(outside); i++) {
		struct nuca_arena *arena = automatic_arena(outside[i]);
		char *first = nuca_alloc(arena);

		assert_int_equal(info_of(arena).policy, NUCA_POLICY_SPREAD);
		assert_non_null(strstr(info_of(arena).reason, "working set"));
		assert_ptr_equal(nuca_alloc(arena), first + NUCA_LINE);
		nuca_arena_destroy(arena);
	}
}

static void
auto_stops_steering_when_the_hint_was_too_low(void **state UNUSED)
{
	const size_t steered = WINDOW_MAX / NUCA_LINE, total = 4 * steered;
	struct nuca_arena *arena = automatic_arena(WINDOW_MIN);
	void **lines = take_lines(arena, total);

	assert_int_equal(info_of(arena).policy, NUCA_POLICY_CLOSEST_TWO);
	for (size_t i = 0; i < steered; i++)
		assert_int_equal(slice_of(lines[i]), ranking[i % 2]);
	/* It has filled the gaps that it left, and so is as dense as ordinary memory. */
	assert_int_equal(toy_mapped(), total * NUCA_LINE);
	assert_int_equal(info_of(arena).unsteered_bytes, (total - steered) * NUCA_LINE);
	assert_distinct(lines, total);
	nuca_arena_destroy(arena);
	free(lines);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_policies_use_the_slices_they_name),
		cmocka_unit_test(spread_is_contiguous),
		cmocka_unit_test(dynamic_spills_in_order),
		cmocka_unit_test(dynamic_goes_back_to_the_nearest_after_shrinking),
		cmocka_unit_test(churn_keeps_the_policy_and_the_size),
		cmocka_unit_test(live_arenas_are_paired_at_least_total_cost),
		cmocka_unit_test(dynamic_divides_the_slices_and_wastes_none),
		cmocka_unit_test(pairs_are_placed_by_summed_cost),
		cmocka_unit_test(auto_steers_only_inside_the_window),
		cmocka_unit_test(auto_stops_steering_when_the_hint_was_too_low),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
