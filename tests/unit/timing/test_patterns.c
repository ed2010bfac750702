/* SPDX-License-Identifier: BSD-3-Clause */
/* Page patterns, on simulated machines and on timings that were recorded on an Ice Lake guest. */
#include "truth.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "steering/steering.h"
#include "timing/patterns.h"
#include "timing/timing.h"

#define RECORDED_PAGES 64
#define RECORDED_PASSES 128
#define RECORDED_OVERHEAD 57

/* A simulated machine, and memory on it whose slices have been asked for. */
struct placed {
	struct sim *sim;
	const struct nuca_machine *machine;
	struct nuca_settings settings;
	struct nuca_steering *steering;
	struct nuca_mapping memory;
	size_t lines;
	uint8_t *slices;
};

/* A test may change what the simulated machine's timer gives. */
static void (*tamper)(const struct nuca_loads *loads, float *cycles);
static const struct nuca_machine_ops *simulated_ops;
static size_t loads_timed;

static void
time_and_tamper(const struct nuca_machine *machine, const struct nuca_loads *loads, float *cycles)
{
	simulated_ops->time_loads(machine, loads, cycles);
	loads_timed += loads->count;
	if (tamper != NULL)
		tamper(loads, cycles);
}

static void
start(struct placed *placed, struct sim_conf conf)
{
	static struct nuca_machine_ops ops;

	*placed = (struct placed){.sim = must_simulate(&conf)};
	placed->machine = sim_machine(placed->sim);
	simulated_ops = placed->machine->ops;
	ops = *simulated_ops;
	ops.time_loads = time_and_tamper;
	((struct nuca_machine *)placed->machine)->ops = &ops;
	tamper = NULL;
	nuca_settings_default(&placed->settings);
	placed->settings.policy = NUCA_POLICY_CLOSEST_ONE;
}

static const struct nuca_steering *
open_steering(struct placed *placed)
{
	nuca_steering_close(placed->steering);
	placed->steering = nuca_steering_open(&(struct nuca_steering_conf){
		.settings = &placed->settings,
		.machine = placed->machine,
		.cpus = (int[]){0, (int)(placed->machine->info.cpu_count + 1) / 3},
		.cpu_count = 2,
		.for_pool = true,
	});
	require(placed->steering != NULL);
	return placed->steering;
}

static void
map(struct placed *placed, size_t bytes)
{
	require(placed->machine->ops->map(placed->machine, bytes, NUCA_PAGES_ANY, -1,
					  &placed->memory) == 0);
	placed->lines = bytes / NUCA_LINE;
	placed->slices = malloc(placed->lines + 1);
	require(placed->slices != NULL);
}

static void
place(struct placed *placed, size_t bytes)
{
	if (!open_steering(placed)->by_patterns)
		fail_msg("not by page patterns: %s", placed->steering->reason);
	if (placed->slices == NULL)
		map(placed, bytes);
	nuca_steering_slices(placed->steering, placed->memory.start, placed->lines, placed->slices);
}

static void
stop_sim(struct placed *placed)
{
	nuca_steering_close(placed->steering);
	sim_free(placed->sim);
	free(placed->slices);
}

static double
share_known(const struct placed *placed)
{
	size_t known = 0;

	for (size_t line = 0; line < placed->lines; line++)
		known += placed->slices[line] != NUCA_SLICE_UNKNOWN;
	return (double)known / (double)placed->lines;
}

/* Times CPU 0 where it is now, and gives its true row too. */
static void
time_row(struct placed *placed, float *row, const float **truth)
{
	bool confirmed;

	do {
		*truth = sim_row(placed->sim, 0);
		require(nuca_time_slices(placed->machine, &placed->steering->profile->hash,
					 first_cpus(), 1, 1000, row, &confirmed) == 0);
	} while (*truth != sim_row(placed->sim, 0));
}

/*
 * The share of the lines whose cost by a new row is within 2 cycles of the true one, once the
 * machine's changing speed is taken out. Each seventh line is looked at, from several places.
 */
static double
share_at_true_cost(struct placed *placed)
{
	size_t right = 0, all = 0;

	for (unsigned move = 0; move < 4; move++) {
		double measured = 0, real = 0;
		float row[NUCA_SLICE_UNKNOWN + 1] = {0};
		const float *truth;

		sim_move(placed->sim);
		time_row(placed, row, &truth);
		for (unsigned turn = 0; turn < 2; turn++)
			for (size_t line = 0; line < placed->lines; line += 7) {
				float cost = row[placed->slices[line]];
				float true_cost =
					truth[sim_slice(placed->sim, (char *)placed->memory.start +
									     line * NUCA_LINE)];

				measured += turn == 0 ? cost : 0;
				real += turn == 0 && cost > 0 ? true_cost : 0;
				right += turn == 1 && fabs(cost * real / measured - true_cost) <= 2;
				all += turn;
			}
	}
	return (double)right / (double)all;
}

static double
share_placed_alike_again(struct placed *placed)
{
	uint8_t *first = placed->slices;
	size_t alike = 0;

	placed->slices = malloc(placed->lines + 1);
	require(placed->slices != NULL);
	place(placed, 0);
	for (size_t line = 0; line < placed->lines; line++)
		alike += first[line] == placed->slices[line] && first[line] != NUCA_SLICE_UNKNOWN;
	free(first);
	return (double)alike / (double)placed->lines;
}

static void
a_large_pool_is_placed_in_three_seconds(void **state UNUSED)
{
	struct placed placed;

	start(&placed, sim_ice_lake_guest());
	place(&placed, 150 * NUCA_MIB);
	print_message("150 MiB in %.0f simulated ms\n", sim_elapsed_ms(placed.sim));
	assert_true(sim_elapsed_ms(placed.sim) < 3000);
	assert_int_equal(placed.steering->slices, 32);
	assert_true(share_known(&placed) >= 0.999);
	placed.lines /= 16;
	assert_true(share_at_true_cost(&placed) >= 0.99);
	assert_true(share_placed_alike_again(&placed) >= 0.99);
	stop_sim(&placed);
}

/* A guest with two CPUs, which its host moves all over the mesh. */
static struct sim_conf
guest_with(struct nuca_hash hash, unsigned address_bits)
{
	struct sim_conf conf = sim_ice_lake_guest();

	conf.hash = hash;
	conf.address_bits = address_bits;
	conf.cores_per_llc = hash.slices;
	conf.move_ms = 100;
	return conf;
}

static bool
is_placed_well(const char *name, struct sim_conf conf)
{
	double right, alike, ms;
	struct placed placed;

	start(&placed, conf);
	place(&placed, 2 * NUCA_MIB);
	ms = sim_elapsed_ms(placed.sim);
	right = share_at_true_cost(&placed);
	alike = share_placed_alike_again(&placed);
	print_message("%-11s %2u patterns, %2u slices, %4.0f ms: %.2f%% right, %.2f%% twice\n",
		      name, placed.steering->profile->hash.patterns->count, placed.steering->slices,
		      ms, 100 * right, 100 * alike);
	stop_sim(&placed);
	return right >= 0.98 && alike >= 0.99;
}

static void
every_published_hash_is_learnt(void **state UNUSED)
{
	json_t *functions = published_functions(), *function, *earlier = json_object();
	unsigned failures = 0;
	const char *name;

	json_object_foreach(functions, name, function) {
		struct sim_conf conf = published_machine(name);
		char key[32];

		/* Several client CPUs have one function. */
		snprintf(key, sizeof(key), "%u %lx", conf.hash.slices, conf.hash.masks[0]);
		if (json_object_get(earlier, key) == NULL)
			failures += !is_placed_well(name, guest_with(conf.hash, conf.address_bits));
		json_object_set_new(earlier, key, json_true());
	}
	json_decref(earlier);
	assert_int_equal(failures, 0);
}

/* As Intel's: 32 slices by XOR, of which the last four are dealt out to the others by page. */
static struct nuca_hash
hash_with_28_slices(void)
{
	static uint8_t table[1 << 9];
	struct nuca_hash hash = sim_mesh(28, 9, 3).hash;

	for (unsigned index = 0; index < sizeof(table); index++)
		table[index] = index % 32 < 28 ? index % 32 : index / 64 % 7 * 4 + index % 4;
	hash.table = table;
	return hash;
}

static void
a_non_linear_hash_is_learnt(void **state UNUSED)
{
	struct sim_conf conf = guest_with(hash_with_28_slices(), 36);

	/* Moves are then so rare that learning has to wait for them. */
	conf.move_ms = sim_ice_lake_guest().move_ms;
	assert_true(is_placed_well("made up", conf));
}

static uint16_t recorded[RECORDED_PASSES][RECORDED_PAGES][NUCA_PAGE_LINES];

/* Each page replays the recorded one of its number. The CPU moves every 64 passes. */
static void
replay(const struct nuca_loads *loads, float *cycles)
{
	static unsigned pass;

	for (unsigned i = 0; i < loads->count; i++) {
		size_t line = (uintptr_t)loads->lines[i] / NUCA_LINE;

		cycles[i] = (float)recorded[pass][line / NUCA_PAGE_LINES % RECORDED_PAGES]
					   [line % NUCA_PAGE_LINES] -
			    RECORDED_OVERHEAD;
	}
	pass = (pass + 1) % RECORDED_PASSES;
}

static void
recorded_timings_give_the_recorded_shifts(void **state UNUSED)
{
	static const uint8_t shifts[RECORDED_PAGES] = {
		0,  5,	15, 6,	38, 1,	40, 32, 45, 0,	35, 40, 2,  1,	45, 5,
		38, 11, 0,  33, 32, 39, 6,  44, 12, 4,	11, 43, 47, 43, 40, 0,
		33, 34, 41, 15, 4,  15, 45, 15, 34, 7,	4,  38, 10, 2,	5,  15,
		0,  36, 14, 46, 13, 46, 40, 11, 38, 33, 11, 33, 8,  33, 38, 33};
	FILE *file = fopen(shared_path("timings/icx-32-guest.u16"), "rb");
	struct placed placed;

	require(file != NULL && fread(recorded, sizeof(recorded), 1, file) == 1);
	fclose(file);
	start(&placed, sim_ice_lake_guest());
	tamper = replay;
	/* Placing again and again starts at every part of the recording. */
	for (unsigned turn = 0; turn < 40; turn++) {
		place(&placed, RECORDED_PAGES * NUCA_PAGE);
		assert_int_equal(placed.steering->slices, 32);
		assert_int_equal(placed.steering->profile->hash.patterns->count, 1);
		assert_true(share_known(&placed) == 1);
		for (size_t line = 0; line < placed.lines; line++)
			assert_int_equal(placed.slices[line],
					 placed.slices[line % NUCA_PAGE_LINES ^
						       shifts[line / NUCA_PAGE_LINES]]);
	}
	stop_sim(&placed);
}

static void
assert_declines(struct sim_conf conf, const char *words)
{
	struct placed placed;
	double first_ms;

	start(&placed, conf);
	assert_false(nuca_steering_active(open_steering(&placed)));
	if (strstr(placed.steering->reason, words) == NULL)
		fail_msg("'%s' does not mention '%s'", placed.steering->reason, words);
	first_ms = sim_elapsed_ms(placed.sim);
	assert_true(first_ms < 2000);
	assert_non_null(strstr(open_steering(&placed)->reason, words));
	assert_true(sim_elapsed_ms(placed.sim) < first_ms + 1);
	stop_sim(&placed);
}

static void
a_flat_or_busy_machine_declines_with_the_reason(void **state UNUSED)
{
	struct sim_conf flat = sim_ice_lake_guest(), busy = flat, thrashed = flat;

	flat.flat = true;
	assert_declines(flat, "equally near");
	busy.noise.jitter = 40;
	assert_declines(busy, "too busy");
	thrashed.noise.outliers = 0.8F;
	assert_declines(thrashed, "too busy");
}

static uintptr_t odd_start, odd_bytes;

/* Gives each line of the odd pages a latency of its own, which no slice explains. */
static void
make_pages_odd(const struct nuca_loads *loads, float *cycles)
{
	for (unsigned i = 0; i < loads->count; i++) {
		uint64_t offset = (uintptr_t)loads->lines[i] - odd_start;

		if (offset < odd_bytes)
			cycles[i] = 40 + (float)nuca_random_below(&offset, 30);
	}
}

static void
a_page_that_fits_no_pattern_gets_no_home(void **state UNUSED)
{
	struct placed placed;

	start(&placed, sim_ice_lake_guest());
	map(&placed, NUCA_MIB);
	tamper = make_pages_odd;
	odd_start = (uintptr_t)placed.memory.start;
	odd_bytes = 32 * NUCA_PAGE;
	place(&placed, 0);
	for (size_t line = 0; line < placed.lines; line++)
		assert_int_equal(placed.slices[line] == NUCA_SLICE_UNKNOWN,
				 line < odd_bytes / NUCA_LINE);
	stop_sim(&placed);
}

static void
a_process_learns_once(void **state UNUSED)
{
	struct placed placed;
	size_t first;

	start(&placed, sim_ice_lake_guest());
	loads_timed = 0;
	open_steering(&placed);
	first = loads_timed;
	assert_true(open_steering(&placed)->by_patterns);
	assert_true(loads_timed - first < first / 10);
	stop_sim(&placed);
}

static void
contiguous_hugepages_need_few_pages(void **state UNUSED)
{
	struct sim_conf confs[] = {sim_ice_lake_guest(), guest_with(hash_with_28_slices(), 36)};

	for (size_t i = 0; i < NUCA_COUNT(confs); i++) {
		struct placed placed;

		confs[i].guest = false;
		start(&placed, confs[i]);
		place(&placed, 16 * NUCA_MIB);
		assert_true(share_at_true_cost(&placed) >= 0.98);
		loads_timed = 0;
		nuca_steering_slices(placed.steering, placed.memory.start, placed.lines,
				     placed.slices);
		assert_true(loads_timed < placed.lines * (i + 1) / 2);
		assert_true(share_at_true_cost(&placed) >= 0.98);
		stop_sim(&placed);
	}
}

static void
the_time_allowed_is_obeyed(void **state UNUSED)
{
	struct placed placed;

	start(&placed, sim_ice_lake_guest());
	placed.settings.timing_ms = 20;
	assert_non_null(strstr(open_steering(&placed)->reason, "NUCASLICE_TIMING_MS"));
	assert_null(placed.steering->profile);
	assert_true(sim_elapsed_ms(placed.sim) < 25);
	placed.settings.timing_ms = 250;
	place(&placed, 64 * NUCA_MIB);
	/* Mapping the memory takes some of the simulated time too. */
	assert_true(sim_elapsed_ms(placed.sim) < 25 + 250 + 15);
	assert_true(share_known(&placed) > 0.01 && share_known(&placed) < 0.5);
	assert_non_null(strstr(nuca_steering_why_unplaced(placed.steering), "NUCASLICE_TIMING_MS"));
	stop_sim(&placed);
}

/* One step every 2 ms, as pools and arenas take them. */
static void
a_follower_catches_a_move_within_100_ms(void **state UNUSED)
{
	struct sim_conf conf = sim_ice_lake_guest();
	struct nuca_follower *follower;
	struct placed placed;
	float row[NUCA_MAX_SLICES];
	const float *truth;
	double moved_ms;

	conf.move_ms = 0;
	start(&placed, conf);
	follower = nuca_steering_follower(open_steering(&placed), 200);
	require(follower != NULL);
	nuca_follower_step(follower);
	sim_move(placed.sim);
	moved_ms = sim_elapsed_ms(placed.sim);
	while (nuca_follower_row(follower) == NULL) {
		double before_ms = sim_elapsed_ms(placed.sim);

		nuca_follower_step(follower);
		assert_true(sim_elapsed_ms(placed.sim) - before_ms <= 0.2);
		sim_wait(placed.sim, 2);
		assert_true(sim_elapsed_ms(placed.sim) - moved_ms <= 100);
	}
	time_row(&placed, row, &truth);
	assert_true(nuca_ranking_changed(placed.steering->rows, nuca_follower_row(follower), 32));
	assert_false(nuca_ranking_changed(row, nuca_follower_row(follower), 32));
	nuca_follower_free(follower);
	stop_sim(&placed);
}

static void
distance_is_the_mean_latency_of_the_lines(void **state UNUSED)
{
	struct sim_conf conf = sim_ice_lake_guest();
	const void *lines[512];
	double cycles, truth = 0;
	struct placed placed;

	conf.move_ms = 0;
	conf.noise.drift = 0;
	start(&placed, conf);
	map(&placed, 8 * NUCA_MIB);
	for (size_t line = 0, count = 0; count < NUCA_COUNT(lines); line += 37) {
		lines[count] = (char *)placed.memory.start + line * NUCA_LINE;
		if (sim_latency(placed.sim, 0, lines[count]) < 50)
			truth += sim_latency(placed.sim, 0, lines[count++]) / 512.0;
	}
	assert_int_equal(nuca_time_distance(placed.machine, lines, NUCA_COUNT(lines), &cycles), 0);
	assert_true(fabs(cycles - truth) < 0.5);
	stop_sim(&placed);
}

static void
assert_pages_differ(const struct nuca_mapping *memory)
{
	const char *start = memory->start;

	for (size_t page = NUCA_PAGE; page < memory->bytes; page += NUCA_PAGE)
		for (size_t other = 0; other < page; other += NUCA_PAGE)
			require(memcmp(start + page, start + other, NUCA_PAGE) != 0);
}

static void
a_host_finds_no_equal_pages_to_merge(void **state UNUSED)
{
	const struct nuca_patterns *patterns;
	struct placed placed;

	start(&placed, sim_ice_lake_guest());
	patterns = open_steering(&placed)->profile->hash.patterns;
	assert_pages_differ(&patterns->reference.mapping);
	assert_pages_differ(&patterns->pass.sampler.evictor.mapping);
	stop_sim(&placed);
}

/* The real timer writes to every line. Whatever this machine's caches are like, none may change. */
static void
timing_real_pages_leaves_their_contents(void **state UNUSED)
{
	const struct nuca_machine *host = nuca_machine_host();
	struct nuca_pass *pass = calloc(1, sizeof(*pass));
	uint64_t written = 7, expected = 7, *words;
	struct nuca_area area;

	require(pass != NULL && nuca_sampler_open(&pass->sampler, host) == 0);
	require(nuca_area_open(&area, host, NUCA_PASS_PAGES * NUCA_PAGE, NUCA_PAGES_SHARED, -1) ==
		0);
	words = area.mapping.start;
	for (size_t i = 0; i < area.mapping.bytes / sizeof(*words); i++)
		words[i] = nuca_random(&written);
	for (size_t page = 0; page < NUCA_PASS_PAGES; page++)
		pass->pages[page] = nuca_area_line(&area, page * NUCA_PAGE_LINES);
	nuca_pass_time(pass, NUCA_PASS_PAGES);
	for (size_t i = 0; i < area.mapping.bytes / sizeof(*words); i++)
		require(words[i] == nuca_random(&expected));
	nuca_area_close(&area);
	nuca_sampler_close(&pass->sampler);
	free(pass);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_pool_is_placed_in_three_seconds),
		cmocka_unit_test(every_published_hash_is_learnt),
		cmocka_unit_test(a_non_linear_hash_is_learnt),
		cmocka_unit_test(recorded_timings_give_the_recorded_shifts),
		cmocka_unit_test(a_flat_or_busy_machine_declines_with_the_reason),
		cmocka_unit_test(a_page_that_fits_no_pattern_gets_no_home),
		cmocka_unit_test(a_process_learns_once),
		cmocka_unit_test(contiguous_hugepages_need_few_pages),
		cmocka_unit_test(the_time_allowed_is_obeyed),
		cmocka_unit_test(a_follower_catches_a_move_within_100_ms),
		cmocka_unit_test(distance_is_the_mean_latency_of_the_lines),
		cmocka_unit_test(a_host_finds_no_equal_pages_to_merge),
		cmocka_unit_test(timing_real_pages_leaves_their_contents),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
