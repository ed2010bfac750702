/* SPDX-License-Identifier: BSD-3-Clause */
/* The strided layout, on pages that each show one pattern of 32 slices under a random shift. */
#include <stdlib.h>

#include "place/layout.h"
#include "support/support.h"

#define SLICES 32
#define SLOT 2368
#define PAGE 4096
#define PAGE_LINES (PAGE / NUCA_LINE)
#define OBJECTS 4096
#define LINES (OBJECTS * 2 * PAGE_LINES)
#define START ((uintptr_t)1 << 30)

static const unsigned wanted_homes[] = {3, 28};
static struct nuca_homes homes;
static uint8_t slices[LINES];
static const struct nuca_run run = {START, LINES, slices, NULL};

struct outcome {
	unsigned objects, repeated_strides, pages;
	double cost; /* the mean */
	uintptr_t end;
};

static int
make_machine(void **state UNUSED)
{
	uint64_t seed = 1;

	for (unsigned page = 0; page < LINES / PAGE_LINES; page++) {
		unsigned shift = nuca_random_below(&seed, PAGE_LINES);

		for (unsigned line = 0; line < PAGE_LINES; line++)
			slices[page * PAGE_LINES + line] = (line ^ shift) * 13 % SLICES;
	}
	for (unsigned i = 0; i < NUCA_COUNT(wanted_homes); i++) {
		homes.demand[wanted_homes[i]] = 1;
		for (unsigned slice = 0; slice < SLICES; slice++)
			homes.cost[wanted_homes[i]][slice] =
				(float)(slice ^ wanted_homes[i]) / (SLICES - 1);
	}
	return 0;
}

/* Carves a pool, and describes the objects of the first home. */
static struct outcome
carve(bool strided, size_t page, double pitch)
{
	const struct nuca_shape shape = {SLOT, page, 3, {64, 128, 320}, {2, 1, 4}, 0};
	struct nuca_carver carver = {
		.shape = &shape, .homes = &homes, .strided = strided, .pitch = pitch};
	uintptr_t cursor = START, last = 0, stride = 0;
	struct outcome outcome = {0};

	for (unsigned i = 0; i < OBJECTS; i++) {
		uintptr_t slot = nuca_carve(&carver, &run, &cursor);

		require(slot >= outcome.end && nuca_carver_allows(&carver, &run, slot));
		outcome.end = slot + SLOT;
		if (nuca_carved_home(&carver, &run, slot) != wanted_homes[0])
			continue;
		outcome.objects++;
		outcome.cost += nuca_carved_cost(&carver, &run, slot);
		outcome.repeated_strides += slot - last == stride;
		outcome.pages += slot / PAGE != last / PAGE;
		stride = slot - last;
		last = slot;
	}
	outcome.cost /= outcome.objects;
	return outcome;
}

static void
strided_groups_are_near_and_keep_the_stride(void **state UNUSED)
{
	struct outcome strided = carve(true, 0, SLOT * 1.25), carved = carve(false, 0, SLOT * 1.25);

	assert_int_equal(strided.objects, OBJECTS / 2);
	/* The mean slice costs 0.5. */
	assert_true(carved.cost < strided.cost && strided.cost < 0.43);
	assert_true(strided.repeated_strides >= 0.85 * strided.objects);
	assert_true(carved.repeated_strides < 0.2 * carved.objects);
	assert_true(strided.pages < 1.1 * strided.objects * SLOT / PAGE);
	assert_true(carved.pages > 1.3 * carved.objects * SLOT / PAGE);
}

static void
a_strided_pool_stays_within_any_budget(void **state UNUSED)
{
	for (unsigned gap = 0; gap <= 256; gap += 16)
		assert_true(carve(true, 0, SLOT + gap).end <=
			    START + (uintptr_t)OBJECTS * (SLOT + gap));
}

static void
a_group_ends_with_its_small_page(void **state UNUSED)
{
	struct outcome outcome = carve(true, PAGE, PAGE);

	assert_int_equal(outcome.objects, OBJECTS / 2);
	assert_true(outcome.end <= START + (uintptr_t)OBJECTS * PAGE);
}

static void
an_object_in_no_known_slice_has_no_home(void **state UNUSED)
{
	const struct nuca_shape shape = {SLOT, 0, 1, {0}, {1}, 0};
	const struct nuca_run unknown = {START, LINES, NULL, NULL};
	struct nuca_carver carver = {
		.shape = &shape, .homes = &homes, .strided = true, .pitch = PAGE};
	uintptr_t cursor = START;

	assert_int_equal(
		nuca_carved_home(&carver, &unknown, nuca_carve(&carver, &unknown, &cursor)),
		NUCA_SLICE_UNKNOWN);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strided_groups_are_near_and_keep_the_stride),
		cmocka_unit_test(a_strided_pool_stays_within_any_budget),
		cmocka_unit_test(a_group_ends_with_its_small_page),
		cmocka_unit_test(an_object_in_no_known_slice_has_no_home),
	};

	return cmocka_run_group_tests(tests, make_machine, NULL);
}
