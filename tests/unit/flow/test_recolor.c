/* SPDX-License-Identifier: BSD-3-Clause */
/* When an arena's colours change, the table's nodes follow, in small steps, and none is lost. */
#include <stdlib.h>

#include "flow/trace.h"
#include "flows.h"

#define FLOWS 6000

struct colored {
	struct nuca_arena *arena;
	struct fixture fixture;
	uint64_t all; /* the machine's first few colours */
};

static void
colored_open(struct colored *colored, enum nuca_flow_recolor method)
{
	struct nuca_arena_info info;

	colored->arena = nuca_arena_create(NULL);
	require(colored->arena != NULL);
	nuca_arena_describe(colored->arena, &info);
	if (info.color_count < 4) {
		nuca_arena_destroy(colored->arena);
		skip_because("this machine has fewer than four colours");
	}
	colored->all = info.color_count < 8 ? 0xf : 0xff;
	require(nuca_arena_set_colors(colored->arena, 1) == 0);
	fixture_open(
		&colored->fixture,
		(struct nuca_flow_conf){.arena = colored->arena, .recolor = method, .seed = 1});
}

static void
colored_close(struct colored *colored)
{
	fixture_close(&colored->fixture);
	nuca_arena_destroy(colored->arena);
}

static void
settle(struct colored *colored, uint64_t now_ns)
{
	for (bool left = true; left;) {
		uint64_t moved = fixture_stats(&colored->fixture).moved;

		left = nuca_flow_maintain(colored->fixture.table, now_ns, 5);
		assert_in_range(fixture_stats(&colored->fixture).moved - moved, 0, 5);
	}
}

static struct nuca_flow_lines
lines_of(const struct colored *colored, uint32_t flow)
{
	struct nuca_packet packet = packet_of(flow, false, 0);

	return nuca_flow_trace(colored->fixture.table, &packet.key);
}

static void
assert_in_colors(const struct colored *colored, const void *line, uint64_t colors)
{
	int color = line != NULL ? nuca_arena_color_of(colored->arena, line) : 0;

	require(color >= 0);
	assert_true(line == NULL || colors >> color & 1);
}

/* Colours change under traffic, often before the last move has finished; flows come and go. */
static void
run(enum nuca_flow_recolor method, uint64_t seed)
{
	uint64_t *sent = calloc(FLOWS, sizeof(*sent)), now_ns = 0;
	struct colored colored;

	colored_open(&colored, method);
	require(sent != NULL);
	for (uint32_t round = 1; round <= 12; round++) {
		uint64_t colors = 1 + nuca_random(&seed) % colored.all;

		require(nuca_arena_set_colors(colored.arena, colors) == 0);
		for (uint32_t left = nuca_random_below(&seed, 3000); left > 0; left--) {
			uint32_t flow = nuca_random_below(&seed, round * FLOWS / 12);

			now_ns += SECONDS(0.01);
			fixture_send(&colored.fixture, packet_of(flow, left & 1, now_ns));
			sent[flow]++;
		}
		if (round % 3 != 0)
			continue;
		settle(&colored, now_ns);
		for (uint32_t flow = 0; flow < FLOWS; flow++) {
			assert_in_colors(&colored, lines_of(&colored, flow).node, colors);
			assert_in_colors(&colored, lines_of(&colored, flow).addresses, colors);
		}
	}
	assert_true(fixture_stats(&colored.fixture).moved > 0);
	nuca_flow_flush(colored.fixture.table, now_ns);
	for (size_t i = 0; i < colored.fixture.count; i++) {
		const struct nuca_flow *record = &colored.fixture.records[i];

		sent[flow_of(&record->key, NULL)] -=
			record->forward.packets + record->reverse.packets;
	}
	for (uint32_t flow = 0; flow < FLOWS; flow++)
		assert_int_equal(sent[flow], 0);
	colored_close(&colored);
	free(sent);
}

static void
no_flow_is_lost_and_all_end_in_the_new_colors(UNUSED void **state)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		run(NUCA_RECOLOR_SELECTIVE, seed);
		run(NUCA_RECOLOR_REDISTRIBUTE, seed);
	}
}

/* Gives a table in one colour, whose first third of flows is hot, three colours more. */
static void
expand(enum nuca_flow_recolor method, unsigned hot[4], unsigned cold[4], uint64_t *moved)
{
	struct colored colored;

	colored_open(&colored, method);
	for (uint32_t flow = FLOWS; flow-- > 0;)
		fixture_send(&colored.fixture,
			     packet_of(flow, false, flow < FLOWS / 3 ? SECONDS(9) : 0));
	require(nuca_arena_set_colors(colored.arena, 0xf) == 0);
	settle(&colored, SECONDS(9));
	for (uint32_t flow = 0; flow < FLOWS; flow++) {
		int color = nuca_arena_color_of(colored.arena, lines_of(&colored, flow).node);

		require(color >= 0 && color < 4);
		(flow < FLOWS / 3 ? hot : cold)[color]++;
	}
	*moved = fixture_stats(&colored.fixture).moved;
	colored_close(&colored);
}

static void
selective_moving_moves_just_enough_for_equal_shares(UNUSED void **state)
{
	unsigned hot[4] = {0}, cold[4] = {0};
	uint64_t moved;

	expand(NUCA_RECOLOR_SELECTIVE, hot, cold, &moved);
	assert_int_equal(moved, FLOWS * 3 / 4);
	for (unsigned color = 0; color < 4; color++)
		assert_int_equal(hot[color] + cold[color], FLOWS / 4);
}

static void
redistribution_deals_out_only_the_hot_flows(UNUSED void **state)
{
	unsigned hot[4] = {0}, cold[4] = {0};
	uint64_t moved;

	expand(NUCA_RECOLOR_REDISTRIBUTE, hot, cold, &moved);
	assert_int_equal(cold[0], FLOWS * 2 / 3);
	for (unsigned color = 0; color < 4; color++)
		assert_in_range(hot[color], FLOWS / 15, FLOWS / 10);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_flow_is_lost_and_all_end_in_the_new_colors),
		cmocka_unit_test(selective_moving_moves_just_enough_for_equal_shares),
		cmocka_unit_test(redistribution_deals_out_only_the_hot_flows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
