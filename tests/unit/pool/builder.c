/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools laid out on simulated machines, checked against where their lines really are. */
#include <stdlib.h>

#include "built.h"
#include "unit/steering/fixture.h"

#define OBJECTS 4000
#define SLOT 2368
#define PACKET 320
#define HUGEPAGE (2 * NUCA_MIB)

struct pool {
	struct fixture fixture;
	struct nuca_builder *builder;
	struct nuca_backend *backend;
	size_t used;
};

static void
fill_backend(struct pool *pool)
{
	for (unsigned i = 0; i < OBJECTS; i++) {
		char *object = nuca_builder_carve(pool->builder);

		require(object != NULL);
		nuca_builder_note(pool->builder, object);
		pool->used = (size_t)(object + SLOT - (char *)pool->fixture.memory.start);
	}
	pool->backend = build_backend(pool->builder);
}

static uint32_t
free_with_tag(const struct pool *pool, unsigned tag)
{
	uint32_t counts[NUCA_MAX_TAGS] = {0};

	nuca_backend_count_by_tag(pool->backend, counts);
	return counts[tag];
}

static void
carve_pool(struct pool *pool, size_t page, size_t bytes)
{
	struct fixture *fixture = &pool->fixture;
	void *start =
		fixture_map(fixture, bytes, page == HUGEPAGE ? NUCA_PAGES_HUGE : NUCA_PAGES_PLAIN);

	pool->builder = nuca_builder_create(&(struct nuca_builder_conf){
		.steering = fixture_open(fixture),
		.settings = &fixture->settings,
		.shape = {SLOT, page, 3, {64, 128, PACKET}, {2, 1, 4}, 0},
		.objects = OBJECTS,
		.carved = true,
		.budget_percent = fixture->settings.budget_percent,
	});
	require(pool->builder != NULL && nuca_builder_survey(pool->builder, start, bytes) == 0);
	fill_backend(pool);
}

static void
free_pool(struct pool *pool)
{
	free_backend(pool->backend);
	nuca_builder_free(pool->builder);
	fixture_stop(&pool->fixture);
}

static double
mean_of_row(const struct pool *pool, int cpu)
{
	unsigned slices = sim_hash(pool->fixture.sim)->slices;
	double sum = 0;

	for (unsigned slice = 0; slice < slices; slice++)
		sum += sim_row(pool->fixture.sim, cpu)[slice];
	return sum / slices;
}

/* Takes objects for `cpu`, all from its homes, and returns the mean latency at `offset` in them. */
static double
take_and_rate(struct pool *pool, int cpu, unsigned count, size_t offset)
{
	const struct nuca_route *route = nuca_backend_route(pool->backend, cpu);
	double sum = 0;

	for (unsigned i = 0; i < count; i++) {
		char *object;

		require(nuca_backend_get(pool->backend, cpu, (void **)&object, 1, false) >= 0);
		/* Page patterns number the slices in their own way. */
		if (!pool->fixture.steering->by_patterns)
			assert_non_null(memchr(
				route->order,
				NUCA_TAG_HOME + sim_slice(pool->fixture.sim, object + PACKET),
				route->own));
		sum += sim_latency(pool->fixture.sim, cpu, object + offset);
	}
	assert_int_equal(nuca_traffic_stats(pool->backend, cpu).steals, 0);
	return sum / count;
}

static void
carving_finds_cheap_addresses_inside_the_budget(void **state UNUSED)
{
	const struct sim_conf machines[] = {sim_haswell(), sim_gold_6134(), sim_mesh(56, 14, 1)};

	for (size_t i = 0; i < NUCA_COUNT(machines); i++) {
		struct pool pool;

		fixture_start(&pool.fixture, machines[i]);
		fixture_name_profile(&pool.fixture);
		pool.fixture.conf.cpu_count = 8;
		carve_pool(&pool, HUGEPAGE, 16 * NUCA_MIB);
		assert_in_range(pool.used, OBJECTS * SLOT, OBJECTS * SLOT * 5 / 4);
		for (int cpu = 0; cpu < 8; cpu++) {
			assert_true(take_and_rate(&pool, cpu, 100, 64) < mean_of_row(&pool, cpu));
			assert_true(take_and_rate(&pool, cpu, 200, PACKET) <
				    0.9 * mean_of_row(&pool, cpu));
		}
		free_pool(&pool);
	}
}

static void
a_small_page_gives_its_slack_for_free(void **state UNUSED)
{
	struct pool pool;

	fixture_start(&pool.fixture, sim_haswell());
	fixture_name_profile(&pool.fixture);
	pool.fixture.settings.budget_percent = 0;
	pool.fixture.settings.policy = NUCA_POLICY_FARTHEST;
	carve_pool(&pool, 4096, 16 * NUCA_MIB);
	assert_in_range(pool.used, 0, OBJECTS * 4096);
	for (int cpu = 0; cpu < 2; cpu++)
		assert_true(take_and_rate(&pool, cpu, OBJECTS * 9 / 20, PACKET) >
			    mean_of_row(&pool, cpu));
	free_pool(&pool);
}

static void
dynamic_carves_a_slice_to_its_capacity_then_the_next(void **state UNUSED)
{
	const uint8_t *order;
	struct pool pool;

	fixture_start(&pool.fixture, sim_haswell());
	pool.fixture.profile->slice_capacity = 1500 * 3 * NUCA_LINE;
	fixture_name_profile(&pool.fixture);
	pool.fixture.settings.policy = NUCA_POLICY_DYNAMIC;
	pool.fixture.conf.cpu_count = 1;
	carve_pool(&pool, HUGEPAGE, 16 * NUCA_MIB);
	order = pool.builder->pairing.shares[0].order;
	assert_in_range(pool.builder->members[order[0]], 1400, 1600);
	assert_in_range(pool.builder->members[order[2]], 900, 1100);
	/* The pool's last objects, whatever their home, are kept for when no other is free. */
	take_and_rate(&pool, 0, pool.builder->members[order[0]] - OBJECTS / 256 - 32, PACKET);
	assert_int_equal(free_with_tag(&pool, NUCA_TAG_HOME + order[1]),
			 pool.builder->members[order[1]]);
	take_and_rate(&pool, 0, 100, PACKET);
	assert_in_range(free_with_tag(&pool, NUCA_TAG_HOME + order[0]), 0, OBJECTS / 256);
	assert_int_equal(free_with_tag(&pool, NUCA_TAG_HOME + order[2]),
			 pool.builder->members[order[2]]);
	free_pool(&pool);
}

static void
page_colors_confine_whole_objects_and_still_steer(void **state UNUSED)
{
	unsigned by_color[16] = {0};
	struct pool pool;

	fixture_start(&pool.fixture, sim_haswell());
	fixture_name_profile(&pool.fixture);
	nuca_settings_set(&pool.fixture.settings, "colors", "0-3,8");
	carve_pool(&pool, HUGEPAGE, 64 * NUCA_MIB);
	for (unsigned i = 0; i < OBJECTS; i++) {
		const char *object = pool.builder->records[i].object;

		by_color[sim_address(pool.fixture.sim, object) >> 12 & 15]++;
		by_color[sim_address(pool.fixture.sim, object + SLOT - 1) >> 12 & 15]++;
	}
	for (unsigned color = 0; color < 16; color++)
		assert_int_equal(by_color[color] > OBJECTS / 5, color <= 3 || color == 8);
	assert_int_equal(by_color[0] + by_color[1] + by_color[2] + by_color[3] + by_color[8],
			 2 * OBJECTS);
	take_and_rate(&pool, 1, OBJECTS / 4, PACKET);
	free_pool(&pool);
}

static void
without_a_hash_page_patterns_give_every_object_a_home(void **state UNUSED)
{
	struct sim_conf machine = sim_ice_lake_guest();
	struct pool pool;

	machine.move_ms = 0;
	fixture_start(&pool.fixture, machine);
	carve_pool(&pool, HUGEPAGE, 16 * NUCA_MIB);
	assert_true(pool.fixture.steering->by_patterns);
	assert_int_equal(free_with_tag(&pool, NUCA_TAG_HOMELESS), 0);
	for (int cpu = 0; cpu < 2; cpu++)
		assert_true(take_and_rate(&pool, cpu, 200, PACKET) < 0.8 * mean_of_row(&pool, cpu));
	free_pool(&pool);
}

static void
memory_out_of_range_makes_an_unsteered_pool(void **state UNUSED)
{
	struct pool pool;

	fixture_start(&pool.fixture, sim_haswell());
	pool.fixture.profile->hash.top_bit = 20;
	fixture_name_profile(&pool.fixture);
	carve_pool(&pool, HUGEPAGE, 16 * NUCA_MIB);
	assert_false(pool.backend->conf.steers);
	assert_non_null(strstr(pool.fixture.steering->reason, "validated"));
	assert_int_equal(nuca_backend_count(pool.backend).least, OBJECTS);
	free_pool(&pool);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(carving_finds_cheap_addresses_inside_the_budget),
		cmocka_unit_test(a_small_page_gives_its_slack_for_free),
		cmocka_unit_test(dynamic_carves_a_slice_to_its_capacity_then_the_next),
		cmocka_unit_test(page_colors_confine_whole_objects_and_still_steer),
		cmocka_unit_test(without_a_hash_page_patterns_give_every_object_a_home),
		cmocka_unit_test(memory_out_of_range_makes_an_unsteered_pool),
	};

	nuca_lock_join(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
