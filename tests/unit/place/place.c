/* SPDX-License-Identifier: BSD-3-Clause */
/* Pairing, policies and colours. */
#include <math.h>
#include <string.h>

#include "place/place.h"
#include "support/support.h"

#define MAX_SIDE 6

/* The total cost of a choice; infinite unless it uses the columns evenly. */
static float
cost_if_even(const float *cost, unsigned rows, unsigned columns, const unsigned *choice)
{
	unsigned uses[MAX_SIDE] = {0};
	float total = 0;

	for (unsigned row = 0; row < rows; row++) {
		uses[choice[row]]++;
		total += cost[row * columns + choice[row]];
	}
	for (unsigned column = 0; column < columns; column++)
		if (uses[column] < rows / columns || uses[column] > (rows + columns - 1) / columns)
			return INFINITY;
	return total;
}

static float
brute_force(const float *cost, unsigned rows, unsigned columns)
{
	unsigned choice[MAX_SIDE + 1] = {0};
	float best = INFINITY;

	while (choice[rows] == 0) {
		best = fminf(best, cost_if_even(cost, rows, columns, choice));
		for (unsigned row = 0; ++choice[row] == columns && row < rows; row++)
			choice[row] = 0;
	}
	return best;
}

static void
assignment_is_as_cheap_as_brute_force(void **state UNUSED)
{
	uint64_t seed = 2;

	for (int i = 0; i < 400; i++) {
		unsigned rows = 1 + nuca_random_below(&seed, MAX_SIDE);
		unsigned columns = 1 + nuca_random_below(&seed, MAX_SIDE - 1), choice[MAX_SIDE];
		float cost[MAX_SIDE * MAX_SIDE];

		for (unsigned cell = 0; cell < NUCA_COUNT(cost); cell++)
			cost[cell] = (float)nuca_random_below(&seed, 40) - 10;
		assert_int_equal(nuca_assign(cost, rows, columns, choice), 0);
		assert_true(cost_if_even(cost, rows, columns, choice) ==
			    brute_force(cost, rows, columns));
	}
}

/* Both are nearest to slice 0, but the second loses more by giving it up. */
static const float rows[2][4] = {{30, 32, 40, 50}, {30, 44, 52, 41}};

static void
assert_shares(enum nuca_policy policy, int second_core, int second_llc, const char *first,
	      const char *second)
{
	const struct nuca_cpu_row cpu_rows[] = {{rows[0], 0, 0},
						{rows[1], second_core, second_llc}};
	struct nuca_share shares[2];

	assert_int_equal(nuca_share_slices(policy, cpu_rows, 2, 4, shares), 0);
	for (unsigned i = 0; i < 2; i++) {
		char own[5] = "";
		unsigned listed = 0;

		for (unsigned place = 0; place < 4; place++) {
			listed |= 1U << shares[i].order[place];
			if (place < shares[i].count)
				own[place] = (char)('0' + shares[i].order[place]);
		}
		assert_string_equal(own, i == 0 ? first : second);
		assert_int_equal(listed, 0xf);
	}
}

static void
policies_name_the_right_slices(void **state UNUSED)
{
	assert_shares(NUCA_POLICY_CLOSEST_ONE, 1, 0, "1", "0");
	assert_shares(NUCA_POLICY_CLOSEST_TWO, 1, 0, "10", "03");
	assert_shares(NUCA_POLICY_CLOSEST_HALF, 1, 0, "10", "03");
	assert_shares(NUCA_POLICY_DYNAMIC, 1, 0, "12", "03");
	assert_shares(NUCA_POLICY_FARTHEST, 1, 0, "3", "2");
	assert_shares(NUCA_POLICY_SPREAD, 1, 0, "1023", "0312");
}

static void
siblings_share_and_other_llcs_do_not_compete(void **state UNUSED)
{
	assert_shares(NUCA_POLICY_CLOSEST_ONE, 0, 0, "0", "0");
	assert_shares(NUCA_POLICY_DYNAMIC, 1, 1, "0123", "0312");
}

static void
dynamic_fills_slices_in_order_then_takes_turns(void **state UNUSED)
{
	const struct nuca_share share = {2, {5, 3}};
	const unsigned wanted[] = {5, 5, 5, 3, 3, 3, 5, 3, 5};

	for (size_t held = 0; held < NUCA_COUNT(wanted); held++)
		assert_int_equal(nuca_next_slice(NUCA_POLICY_DYNAMIC, &share, held, 3),
				 wanted[held]);
	assert_int_equal(nuca_next_slice(NUCA_POLICY_CLOSEST_TWO, &share, 1, 3), 3);
}

/* Nodes of 1.5 and 3 MiB on 32 slices. A page has two lines of each. */
static void
dynamic_widens_in_a_guest_rather_than_outgrow_the_tlb(void **state UNUSED)
{
	static struct nuca_machine_info info = {.llc = {48 * NUCA_MIB, 12}};
	struct nuca_share share = {.count = 32};

	for (unsigned slice = 0; slice < share.count; slice++)
		share.order[slice] = (uint8_t)slice;
	assert_int_equal(nuca_default_capacity(&info, 32), 1536 * NUCA_KIB);
	info.guest = true;
	for (size_t kib = 1536; kib <= 3072; kib *= 2) {
		size_t capacity = nuca_default_capacity(&info, 32) / NUCA_LINE;
		unsigned lines[32] = {0}, used = 0;

		for (size_t held = 0; held < kib * NUCA_KIB / NUCA_LINE; held++)
			lines[nuca_next_slice(NUCA_POLICY_DYNAMIC, &share, held, capacity)]++;
		for (unsigned slice = 0; slice < share.count; slice++) {
			assert_in_range(lines[slice] / 2, 0, 1536);
			used += lines[slice] > 0;
		}
		assert_int_equal(used, kib == 1536 ? 8 : 16);
	}
}

static void
colors_use_only_bits_that_reach_the_cache(void **state UNUSED)
{
	static struct nuca_machine_info info = {.page_size = 4096, .llc = {20 * NUCA_MIB, 20}};

	assert_int_equal(nuca_color_at(nuca_coloring_of(&info, true), 0x1fe00), 15);
	assert_int_equal(nuca_color_at(nuca_coloring_of(&info, false), 0x1fe00), 7);
	info.guest = true;
	info.page_size = 65536;
	assert_int_equal(nuca_coloring_of(&info, true).shift, 9);
	assert_int_equal(nuca_color_count(nuca_coloring_of(&info, true)), 8);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(assignment_is_as_cheap_as_brute_force),
		cmocka_unit_test(policies_name_the_right_slices),
		cmocka_unit_test(siblings_share_and_other_llcs_do_not_compete),
		cmocka_unit_test(dynamic_fills_slices_in_order_then_takes_turns),
		cmocka_unit_test(dynamic_widens_in_a_guest_rather_than_outgrow_the_tlb),
		cmocka_unit_test(colors_use_only_bits_that_reach_the_cache),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
