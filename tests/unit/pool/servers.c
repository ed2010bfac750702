/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools on simulated servers, which have many CPUs, many LLCs or two sockets. */
#include <stdlib.h>

#include "built.h"
#include "pool/sizing.h"
#include "unit/steering/fixture.h"

#define SLOT 2368
#define PACKET 320
#define BURST 64
#define XEON_CORES 56
#define CCX_CORES 8
#define CCXS 12

struct server {
	struct fixture fixture;
	struct nuca_builder_conf conf;
	struct nuca_builder *builder;
	struct nuca_backend *backend;
};

static void
start_server(struct server *server, struct sim_conf machine)
{
	*server = (struct server){
		.conf = {.settings = &server->fixture.settings,
			 .shape = {SLOT, 2 * NUCA_MIB, 3, {64, 128, PACKET}, {2, 1, 4}, 0},
			 .objects = 2048},
	};
	fixture_start(&server->fixture, machine);
}

static void
stop_server(struct server *server)
{
	free_backend(server->backend);
	nuca_builder_free(server->builder);
	fixture_stop(&server->fixture);
}

static void
forget_rows(struct server *server, int first, int end)
{
	for (int cpu = first; cpu < end; cpu++) {
		free(server->fixture.profile->latency[cpu]);
		server->fixture.profile->latency[cpu] = NULL;
	}
}

static void
plan_pool(struct server *server)
{
	struct fixture *fixture = &server->fixture;

	fixture->steering = server->conf.steering =
		nuca_pool_steering(fixture->conf.machine, &fixture->settings, &server->conf.users);
	require(fixture->steering != NULL);
	server->builder = nuca_builder_create(&server->conf);
	require(server->builder != NULL);
}

static void
create_pool(struct server *server)
{
	size_t bytes = nuca_align_up((size_t)server->conf.objects * SLOT * 3 / 2, 2 * NUCA_MIB);
	char *start;

	plan_pool(server);
	start = fixture_map(&server->fixture, bytes, NUCA_PAGES_HUGE);
	require(nuca_builder_survey(server->builder, start, bytes) == 0);
	for (size_t i = 0; i < server->conf.objects; i++) {
		void *object = server->conf.carved ? nuca_builder_carve(server->builder)
						   : start + i * SLOT;

		require(object != NULL);
		nuca_builder_note(server->builder, object);
	}
	server->backend = build_backend(server->builder);
}

/* Takes `count` objects, and returns how many have their packets in the CPU's first home. */
static unsigned
take_at_home(struct server *server, unsigned cpu, unsigned count)
{
	const struct nuca_route *route = nuca_backend_route(server->backend, cpu);
	unsigned at_home = 0;

	for (unsigned i = 0; i < count; i++) {
		char *object;

		require(nuca_backend_get(server->backend, cpu, (void **)&object, 1, false) >= 0);
		at_home += route->own > 0 &&
			   route->order[0] ==
				   NUCA_TAG_HOME + sim_slice(server->fixture.sim, object + PACKET);
	}
	return at_home;
}

static void
assert_only_disturbed(const struct server *server, int one, int other)
{
	for (int cpu = 0; cpu < (int)server->fixture.conf.machine->info.cpu_count; cpu++)
		assert_int_equal(sim_was_disturbed(server->fixture.sim, cpu),
				 cpu == one || cpu == other);
}

static void
a_busy_cpu_and_a_far_socket_do_not_stop_steering(void **state UNUSED)
{
	struct server server;

	start_server(&server, sim_two_socket_xeon());
	/* The second socket's memory lies above this. */
	server.fixture.profile->hash.top_bit = 35;
	forget_rows(&server, 0, NUCA_MAX_CPUS);
	fixture_name_profile(&server.fixture);
	sim_occupy(server.fixture.sim, 9);
	server.conf.users.lcore[2] = server.conf.users.lcore[30] = true;
	server.conf.users.lcore[XEON_CORES + 1] = true;
	create_pool(&server);
	assert_true(nuca_steering_active(server.fixture.steering));
	assert_only_disturbed(&server, 2, 30);
	assert_int_equal(take_at_home(&server, 30, 16), 16);
	stop_server(&server);
}

static void
without_a_hash_only_lcores_are_timed_and_have_homes(void **state UNUSED)
{
	struct sim_conf machine = sim_ice_lake_guest();
	struct server server;

	start_server(&server, machine);
	nuca_settings_set(&server.fixture.settings, "profile", "none");
	server.conf.users.lcore[2] = server.conf.users.lcore[30] = true;
	create_pool(&server);
	assert_true(server.fixture.steering->by_patterns);
	assert_int_equal(server.fixture.steering->slices, 32);
	assert_only_disturbed(&server, 2, 30);
	assert_int_equal(nuca_backend_route(server.backend, 3)->own, 0);
	stop_server(&server);
}

static void
a_cpu_that_moves_while_a_pool_is_placed_is_paired_where_it_ends_up(void **state UNUSED)
{
	struct sim_conf machine = sim_ice_lake_guest();
	const size_t bytes = 16 * NUCA_MIB;
	struct server server;
	uint8_t order[NUCA_MAX_SLICES];
	char *start, *object;

	machine.move_ms = 0;
	start_server(&server, machine);
	nuca_settings_set(&server.fixture.settings, "profile", "none");
	server.conf.users.lcore[0] = true;
	plan_pool(&server);
	start = fixture_map(&server.fixture, bytes, NUCA_PAGES_HUGE);
	sim_move(server.fixture.sim);
	require(nuca_builder_survey(server.builder, start, bytes) == 0);
	for (size_t i = 0; i < server.conf.objects; i++)
		nuca_builder_note(server.builder, start + i * SLOT);
	server.backend = build_backend(server.builder);
	require(nuca_backend_get(server.backend, 0, (void **)&object, 1, false) >= 0);
	nuca_rank_slices(sim_row(server.fixture.sim, 0), 32, order);
	assert_int_equal(sim_slice(server.fixture.sim, object + PACKET), order[0]);
	stop_server(&server);
}

static void
a_later_thread_has_a_home_if_its_cpu_has_a_row(void **state UNUSED)
{
	struct server server;

	start_server(&server, sim_two_socket_xeon());
	forget_rows(&server, XEON_CORES + 4, XEON_CORES + 5);
	fixture_name_profile(&server.fixture);
	server.conf.users = (struct nuca_pool_users){1, true, {[0] = true}};
	create_pool(&server);
	assert_only_disturbed(&server, -1, -1);
	assert_int_equal(take_at_home(&server, XEON_CORES + 3, 16), 16);
	assert_int_equal(nuca_backend_route(server.backend, XEON_CORES + 4)->own, 0);
	stop_server(&server);
}

static void
an_lcore_on_another_node_is_never_at_home_and_spares_those_that_are(void **state UNUSED)
{
	struct server server;
	struct nuca_cpu_stats remote;
	unsigned home;

	start_server(&server, sim_two_socket_xeon());
	fixture_name_profile(&server.fixture);
	server.conf.users.lcore[0] = server.conf.users.lcore[XEON_CORES] = true;
	create_pool(&server);
	take_at_home(&server, XEON_CORES, 1900);
	remote = nuca_traffic_stats(server.backend, XEON_CORES);
	assert_int_equal(remote.recent, 1900);
	assert_int_equal(remote.recent_at_home, 0);
	home = server.builder->members[server.builder->pairing.shares[0].order[0]];
	assert_int_equal(take_at_home(&server, 0, home), home);
	stop_server(&server);
}

static void
a_pool_on_a_node_without_lcores_says_so(void **state UNUSED)
{
	struct server server;

	start_server(&server, sim_two_socket_xeon());
	server.conf.users = (struct nuca_pool_users){1, false, {true, true}};
	create_pool(&server);
	assert_non_null(strstr(server.fixture.steering->reason, "no lcore is on"));
	assert_only_disturbed(&server, -1, -1);
	assert_int_equal(nuca_backend_count(server.backend).least, server.conf.objects);
	stop_server(&server);
}

/* Every CCX has a slice 3, so the lcores of twelve CCXs divide the objects of that home. */
static void
the_advised_size_holds_every_lcore_of_every_ccx(void **state UNUSED)
{
	struct server server;

	start_server(&server, sim_epyc_12_ccx());
	fixture_name_profile(&server.fixture);
	memset(server.conf.users.lcore, true, CCXS * CCX_CORES);
	plan_pool(&server);
	server.conf.objects = nuca_objects_for(nuca_dense_share(&server.builder->pairing), 64);
	assert_in_range(server.conf.objects, CCXS * CCX_CORES * 64, CCXS * CCX_CORES * 80);
	assert_int_equal(nuca_pairing_claimed(&server.builder->pairing, (bool[NUCA_MAX_SLICES]){0}),
			 server.fixture.steering->slices);
	nuca_builder_free(server.builder);
	nuca_steering_close(server.fixture.steering);
	create_pool(&server);
	for (unsigned cpu = 0; cpu < CCXS * CCX_CORES; cpu++)
		assert_int_equal(take_at_home(&server, cpu, 64), 64);
	stop_server(&server);
}

/* In each CCX one lcore allocates and another frees, so every object passes a shared set. */
static void
free_objects_stay_within_their_llc(void **state UNUSED)
{
	static const enum nuca_policy policies[] = {NUCA_POLICY_SPREAD, NUCA_POLICY_CLOSEST_ONE};

	for (size_t i = 0; i < NUCA_COUNT(policies); i++) {
		struct server server;
		void *burst[BURST];

		start_server(&server, sim_epyc_12_ccx());
		fixture_name_profile(&server.fixture);
		server.fixture.settings.policy = policies[i];
		memset(server.conf.users.lcore, true, CCXS * CCX_CORES);
		server.conf.objects = CCXS * CCX_CORES * BURST * 2;
		create_pool(&server);
		assert_int_equal(server.builder->pool_llcs, CCXS);
		for (unsigned turn = 0; turn < 40 * CCXS; turn++) {
			unsigned ccx = turn % CCXS, cpu = ccx * CCX_CORES;

			require(nuca_backend_get(server.backend, cpu, burst, BURST, false) >= 0);
			for (unsigned k = 0; k < BURST; k++) {
				uint8_t *last_ccx = burst[k];

				assert_true(*last_ccx == 0 || *last_ccx == ccx + 1);
				*last_ccx = (uint8_t)(ccx + 1);
			}
			nuca_backend_put(server.backend, cpu + 1, burst, BURST, false);
		}
		stop_server(&server);
	}
}

static double
gaps_under(struct sim_conf machine, unsigned lcores, unsigned budget_percent)
{
	struct server server;
	double pitch;

	start_server(&server, machine);
	fixture_name_profile(&server.fixture);
	memset(server.conf.users.lcore, true, lcores);
	server.conf.carved = true;
	server.conf.budget_percent = budget_percent;
	plan_pool(&server);
	pitch = server.builder->carver.pitch;
	stop_server(&server);
	return pitch / SLOT - 1;
}

static void
carving_stops_where_memory_buys_no_latency(void **state UNUSED)
{
	/* The hash of a CCX repeats after eight lines, so no longer gap finds anything new. */
	assert_true(gaps_under(sim_epyc_12_ccx(), CCX_CORES, 300) < 8.0 * NUCA_LINE / SLOT);
	assert_true(gaps_under(sim_haswell(), 8, 300) < 0.5);
	/* Two homes among 56 slices are far apart, and worth the whole of the usual budget. */
	assert_true(gaps_under(sim_two_socket_xeon(), 2, 25) > 0.2);
}

static void
carving_keeps_to_lines_of_128_bytes(void **state UNUSED)
{
	struct server server;

	start_server(&server, sim_haswell());
	fixture_name_profile(&server.fixture);
	server.conf.users.lcore[0] = server.conf.users.lcore[1] = true;
	server.conf.shape.slot = SLOT + NUCA_LINE;
	server.conf.shape.align = 128;
	server.conf.carved = true;
	server.conf.budget_percent = 25;
	create_pool(&server);
	for (uint32_t i = 0; i < server.conf.objects; i++)
		assert_int_equal((uintptr_t)server.builder->records[i].object % 128, 0);
	assert_int_equal(take_at_home(&server, 1, 400), 400);
	stop_server(&server);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_busy_cpu_and_a_far_socket_do_not_stop_steering),
		cmocka_unit_test(without_a_hash_only_lcores_are_timed_and_have_homes),
		cmocka_unit_test(
			a_cpu_that_moves_while_a_pool_is_placed_is_paired_where_it_ends_up),
		cmocka_unit_test(a_later_thread_has_a_home_if_its_cpu_has_a_row),
		cmocka_unit_test(
			an_lcore_on_another_node_is_never_at_home_and_spares_those_that_are),
		cmocka_unit_test(a_pool_on_a_node_without_lcores_says_so),
		cmocka_unit_test(the_advised_size_holds_every_lcore_of_every_ccx),
		cmocka_unit_test(free_objects_stay_within_their_llc),
		cmocka_unit_test(carving_stops_where_memory_buys_no_latency),
		cmocka_unit_test(carving_keeps_to_lines_of_128_bytes),
	};

	nuca_lock_join(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
