/* SPDX-License-Identifier: BSD-3-Clause */
/* Arenas on simulated machines (scattered pages, no hash, moving CPUs), and across a real fork. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nucaslice/flow.h>

#include "arena/directory.h"
#include "fixture.h"
#include "probe/write.h"
#include "sim/sim.h"
#include "steering/locate.h"
#include "steering/steering.h"
#include "timing/follow.h"

/* Writes the hash as a profile, with `row` for CPU `cpu`, and names it in the recipe. */
static void
use_profile(struct recipe *recipe, const struct nuca_hash *hash, int cpu, const float *row)
{
	struct nuca_profile *profile = nuca_profile_create("made-up");
	const char *path = scratch_path("made-up.json");

	require(profile != NULL);
	profile->hash = *hash;
	profile->latency[cpu] = (float *)row;
	require(nuca_profile_save(profile, path) == 0);
	profile->hash.table = NULL;
	profile->latency[cpu] = NULL;
	nuca_profile_free(profile);
	snprintf(recipe->settings.profile, sizeof(recipe->settings.profile), "%s", path);
}

static struct sim *
start(struct sim_conf conf, struct recipe *recipe, enum nuca_policy policy)
{
	struct sim *sim = sim_create(&conf);

	require(sim != NULL);
	recipe_init(recipe, policy);
	use_profile(recipe, sim_hash(sim), 0, sim_row(sim, 0));
	return sim;
}

static struct nuca_arena *
arena_on(const struct sim *sim, const struct recipe *recipe)
{
	struct nuca_arena *arena = nuca_arena_create_on(sim_machine(sim), &recipe->conf);

	require(arena != NULL);
	return arena;
}

static float
latency_at_rank(const struct sim *sim, unsigned rank)
{
	uint8_t order[NUCA_MAX_SLICES];

	nuca_rank_slices(sim_row(sim, 0), sim_hash(sim)->slices, order);
	return sim_row(sim, 0)[order[rank]];
}

static float
mean_latency(const struct sim *sim)
{
	float sum = 0;

	for (unsigned slice = 0; slice < sim_hash(sim)->slices; slice++)
		sum += sim_row(sim, 0)[slice];
	return sum / (float)sim_hash(sim)->slices;
}

static void
lines_and_colors_follow_physical_addresses(void **state UNUSED)
{
	const struct sim_conf confs[] = {sim_haswell(), sim_gold_6134(), sim_mesh(28, 12, 7)};

	for (size_t c = 0; c < NUCA_COUNT(confs); c++) {
		struct recipe recipe;
		struct sim *sim = start(confs[c], &recipe, NUCA_POLICY_CLOSEST_TWO);
		struct nuca_coloring coloring = nuca_machine_coloring(sim_machine(sim));
		struct nuca_arena *arena;
		float pair_sum = 0;

		recipe.conf.pages = NUCA_ARENA_PAGES_PLAIN;
		recipe.settings.colors = 0x2d;
		arena = arena_on(sim, &recipe);
		assert_true(coloring.shift >= 12);
		for (unsigned i = 0; i < 2000; i++) {
			char *line = nuca_alloc(arena), *pair = nuca_alloc_pair(arena);

			require(line != NULL && pair != NULL);
			assert_true(sim_latency(sim, 0, line) <= latency_at_rank(sim, 1));
			assert_true(0x2d >> nuca_color_at(coloring, sim_address(sim, line)) & 1);
			assert_true(0x2d >> nuca_color_at(coloring, sim_address(sim, pair)) & 1);
			pair_sum +=
				sim_latency(sim, 0, pair) + sim_latency(sim, 0, pair + NUCA_LINE);
		}
		assert_true(pair_sum / 4000 < mean_latency(sim));
		nuca_arena_destroy(arena);
		sim_free(sim);
	}
}

static void
on_a_flat_machine_it_says_that_it_does_not_steer(void **state UNUSED)
{
	struct sim_conf conf = sim_ice_lake_guest();
	struct nuca_arena *arena;
	struct recipe recipe;
	struct sim *sim;

	conf.flat = true;
	sim = start(conf, &recipe, NUCA_POLICY_CLOSEST_ONE);
	arena = arena_on(sim, &recipe);
	assert_int_equal(info_of(arena).policy, NUCA_POLICY_SPREAD);
	assert_non_null(strstr(info_of(arena).reason, "equally near"));
	assert_non_null(nuca_alloc(arena));
	assert_int_equal(nuca_arena_retime(arena), -ENOTSUP);
	nuca_arena_destroy(arena);
	sim_free(sim);
}

static void
with_no_hash_it_steers_and_follows_by_page_patterns(void **state UNUSED)
{
	struct sim_conf conf = sim_ice_lake_guest();
	struct nuca_arena *arena;
	struct recipe recipe;
	struct sim *sim;

	conf.move_ms = 0;
	sim = start(conf, &recipe, NUCA_POLICY_CLOSEST_ONE);
	strcpy(recipe.settings.profile, "none");
	arena = arena_on(sim, &recipe);
	assert_int_equal(info_of(arena).slice_count, 1);
	for (unsigned i = 0; i < 2048; i++)
		assert_true(sim_latency(sim, 0, nuca_alloc(arena)) == latency_at_rank(sim, 0));
	assert_int_equal(info_of(arena).unsteered_bytes, 0);
	assert_non_null(nuca_alloc_pair(arena));
	sim_move(sim);
	for (unsigned step = 0; nuca_arena_retime(arena) != 1; step++)
		assert_true(step < 50);
	assert_true(sim_latency(sim, 0, nuca_alloc(arena)) == latency_at_rank(sim, 0));
	nuca_arena_destroy(arena);
	sim_free(sim);
}

static void
a_flow_tables_state_is_near_by_page_patterns(void **state UNUSED)
{
	struct sim_conf conf = sim_ice_lake_guest();
	struct nuca_flow_table *table;
	struct nuca_arena *arena;
	struct recipe recipe;
	struct sim *sim;
	double sum = 0;

	conf.move_ms = 0;
	sim = start(conf, &recipe, NUCA_POLICY_CLOSEST_HALF);
	strcpy(recipe.settings.profile, "none");
	arena = arena_on(sim, &recipe);
	table = nuca_flow_table_create(&(struct nuca_flow_conf){.arena = arena, .state_bytes = 64});
	require(table != NULL);
	for (uint16_t port = 1; port <= 2000; port++) {
		struct nuca_packet packet = {.key = {.sport = port, .proto = 17, .version = 4}};
		struct nuca_flow_ref ref;

		nuca_flow_track(table, &packet, 1, &ref);
		require(ref.state != NULL);
		sum += sim_latency(sim, 0, ref.state);
	}
	assert_true(sum / 2000 < 0.9 * mean_latency(sim));
	assert_int_equal(info_of(arena).unsteered_bytes, 0);
	nuca_flow_table_destroy(table);
	nuca_arena_destroy(arena);
	sim_free(sim);
}

static void
when_the_timing_budget_is_spent_it_owns_up(void **state UNUSED)
{
	struct nuca_arena *arena;
	struct recipe recipe;
	struct sim *sim = start(sim_ice_lake_guest(), &recipe, NUCA_POLICY_CLOSEST_ONE);
	void **lines;

	strcpy(recipe.settings.profile, "none");
	recipe.settings.timing_ms = 160;
	arena = arena_on(sim, &recipe);
	lines = take_lines(arena, 60000);
	assert_distinct(lines, 60000);
	assert_true(info_of(arena).unsteered_bytes > 50000 * NUCA_LINE);
	assert_true(info_of(arena).mapped_bytes <= 16 * NUCA_MIB);
	nuca_arena_destroy(arena);
	sim_free(sim);
	free(lines);
}

/* Moves the CPU until `line` is farther from it than the average. */
static void
move_away_from(struct sim *sim, const void *line)
{
	do
		sim_move(sim);
	while (sim_latency(sim, 0, line) < mean_latency(sim));
}

static void
retiming_pairs_anew_and_moves_nothing(void **state UNUSED)
{
	struct recipe recipe;
	struct sim *sim = start(sim_zen3(), &recipe, NUCA_POLICY_CLOSEST_ONE);
	const struct nuca_machine *machine = sim_machine(sim);
	struct nuca_arena *arena = arena_on(sim, &recipe);
	void **lines = take_lines(arena, 1000);
	unsigned changes = 0;

	for (unsigned step = 0; step < 200; step++)
		assert_int_equal(nuca_arena_retime(arena), 0);
	move_away_from(sim, lines[0]);
	for (unsigned step = 0; step < 500; step++) {
		uint64_t started = machine->ops->now_ns(machine);

		changes += nuca_arena_retime(arena) == 1;
		assert_true(machine->ops->now_ns(machine) - started <= 200000);
	}
	assert_in_range(changes, 1, 2);
	for (unsigned i = 0; i < 1000; i++) {
		assert_int_equal(((uint8_t *)lines[i])[NUCA_LINE - 1], 0xa5);
		nuca_free(arena, lines[i]);
		assert_true(sim_latency(sim, 0, nuca_alloc(arena)) == latency_at_rank(sim, 0));
	}
	nuca_arena_destroy(arena);
	sim_free(sim);
	free(lines);
}

static void
following_needs_no_call(void **state UNUSED)
{
	struct recipe recipe;
	struct sim *sim = start(sim_zen3(), &recipe, NUCA_POLICY_CLOSEST_ONE);
	struct nuca_arena *arena;

	recipe.settings.follow_ms = 5;
	arena = arena_on(sim, &recipe);
	move_away_from(sim, nuca_alloc(arena));
	for (unsigned ms = 0; ms < 1000; ms++) {
		for (unsigned i = 0; i < 50; i++)
			nuca_free(arena, nuca_alloc(arena));
		sim_wait(sim, 1);
	}
	assert_true(info_of(arena).pairings >= 1);
	assert_true(sim_latency(sim, 0, nuca_alloc(arena)) == latency_at_rank(sim, 0));
	nuca_arena_destroy(arena);
	sim_free(sim);
}

static void
a_follower_keeps_its_row_until_it_is_released(void **state UNUSED)
{
	struct sim_conf conf = sim_zen3();
	struct sim *sim = sim_create(&conf);
	struct nuca_follower *follower = nuca_follower_create(sim_machine(sim), sim_hash(sim), 1);
	unsigned failures = 0;

	require(follower != NULL);
	assert_null(nuca_follower_row(follower));
	/* A row takes several steps, so each but the last reaches this follower's limit. */
	while (nuca_follower_step(follower) == NUCA_FOLLOW_GAVE_UP && failures < 500)
		failures++;
	assert_in_range(failures, 1, 499);
	assert_int_equal(nuca_follower_step(follower), NUCA_FOLLOW_WAITING);
	assert_false(nuca_row_has_moved(sim_row(sim, 0), nuca_follower_row(follower),
					sim_hash(sim)->slices, NUCA_SLICE_UNKNOWN));
	nuca_follower_release_row(follower);
	assert_null(nuca_follower_row(follower));

	assert_true(nuca_follower_is_due(follower));
	nuca_follower_postpone(follower, 2000000);
	assert_false(nuca_follower_is_due(follower));
	sim_wait(sim, 2);
	assert_true(nuca_follower_is_due(follower));
	nuca_follower_free(follower);
	sim_free(sim);
}

static void
a_home_can_move_while_the_nearest_slice_stays(void **state UNUSED)
{
	static const float known[] = {30, 34, 50, 60}, row[] = {30, 50, 34, 60};

	assert_true(nuca_row_has_moved(known, row, 4, 1));
	assert_false(nuca_row_has_moved(known, row, 4, 0));
	assert_false(nuca_row_has_moved(known, row, 4, NUCA_SLICE_UNKNOWN));
}

/* Writes to each line first, so that a page still shared with the other process is copied. */
static unsigned
count_misplaced(struct nuca_arena *arena, const struct nuca_hash *hash, unsigned count)
{
	const struct nuca_machine *host = nuca_machine_host();
	unsigned misplaced = 0;

	while (count-- > 0) {
		char *line = nuca_alloc(arena);
		size_t offset = (uintptr_t)line % host->info.page_size;
		uint64_t page = 0;

		*line = 1;
		host->ops->physical(host, line - offset, 1, &page);
		misplaced += nuca_hash_slice(hash, page + offset) != 2;
	}
	return misplaced;
}

static void
both_sides_of_a_fork_find_their_new_pages(void **state UNUSED)
{
	static uint8_t table[] = {0, 1, 2, 3};
	static const float row[] = {50, 50, 30, 50};
	const struct nuca_hash hash = {.slices = 4,
				       .mask_count = 2,
				       .masks = {0x55555040, 0x33336080},
				       .top_bit = 63,
				       .table = table};
	const struct nuca_machine *host = nuca_machine_host();
	struct nuca_arena *arena;
	struct recipe recipe;
	int status;
	void **lines;
	pid_t child;

	if (nuca_locate_check_privilege(host, UINT64_MAX) < 0)
		skip_because("physical addresses need CAP_SYS_ADMIN");
	recipe_init(&recipe, NUCA_POLICY_CLOSEST_ONE);
	recipe.cpu = sched_getcpu();
	recipe.conf.pages = NUCA_ARENA_PAGES_PLAIN;
	use_profile(&recipe, &hash, recipe.cpu, row);
	arena = nuca_arena_create(&recipe.conf);
	require(arena != NULL);
	lines = take_lines(arena, 2000);
	nuca_free_bulk(arena, lines, 1000);
	child = fork();
	require(child >= 0);
	nuca_free_bulk(arena, lines + 1000, 1000);
	/*
	 * The kernel may migrate a page or two at any time, so a tenth may be misplaced. With stale
	 * tables, three in four would be.
	 */
	if (child == 0)
		_exit(count_misplaced(arena, &hash, 3000) > 300);
	assert_in_range(count_misplaced(arena, &hash, 3000), 0, 300);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	nuca_arena_destroy(arena);
	free(lines);
}

/* A child's first write to a reserved hugepage is fatal if the kernel has none left to copy to. */
static void
default_pages_can_always_be_copied_for_a_child(void **state UNUSED)
{
	struct nuca_arena *arena;
	struct recipe recipe;
	char *line;

	recipe_init(&recipe, NUCA_POLICY_SPREAD);
	recipe.cpu = sched_getcpu();
	arena = nuca_arena_create(&recipe.conf);
	require(arena != NULL && (line = nuca_alloc(arena)) != NULL);
	assert_int_not_equal(nuca_chunk_of(line)->mapping.pages, NUCA_PAGES_HUGE);
	nuca_arena_destroy(arena);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_and_colors_follow_physical_addresses),
		cmocka_unit_test(on_a_flat_machine_it_says_that_it_does_not_steer),
		cmocka_unit_test(with_no_hash_it_steers_and_follows_by_page_patterns),
		cmocka_unit_test(a_flow_tables_state_is_near_by_page_patterns),
		cmocka_unit_test(when_the_timing_budget_is_spent_it_owns_up),
		cmocka_unit_test(retiming_pairs_anew_and_moves_nothing),
		cmocka_unit_test(following_needs_no_call),
		cmocka_unit_test(a_follower_keeps_its_row_until_it_is_released),
		cmocka_unit_test(a_home_can_move_while_the_nearest_slice_stays),
		cmocka_unit_test(both_sides_of_a_fork_find_their_new_pages),
		cmocka_unit_test(default_pages_can_always_be_copied_for_a_child),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
