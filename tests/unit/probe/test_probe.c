/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole probes of simulated machines. None needs the published data. */
#include "unit/timing/truth.h"

#include <math.h>

static const char *
note(const struct nuca_profile *profile, const char *key)
{
	return nuca_profile_note(profile, NULL, key);
}

static void
assert_recovers(struct sim_conf conf, const char *method, const char *masks_from)
{
	struct sim *sim = must_simulate(&conf);
	struct nuca_profile *profile = must_probe(sim);

	assert_string_equal(note(profile, "verdict"), "slices");
	assert_string_equal(note(profile, "method"), method);
	assert_string_equal(note(profile, "masks_from"), masks_from);
	assert_true(json_number_value(json_object_get(profile->notes, "accuracy")) >= 0.99);
	assert_true(same_hash(sim_hash(sim), &profile->hash, conf.address_bits));
	assert_true(share_at_right_cost(sim, profile, conf.address_bits, 1.5F) >= 0.99);
	assert_false(profile->ranking_moves);
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
assert_no_slices(struct sim_conf conf, const char *verdict, const char *reason)
{
	struct sim *sim = must_simulate(&conf);
	struct nuca_profile *profile = must_probe(sim);

	assert_int_equal(profile->hash.slices, 0);
	assert_string_equal(note(profile, "verdict"), verdict);
	assert_non_null(strstr(note(profile, "reason"), reason));
	nuca_profile_free(profile);
	sim_free(sim);
}

static struct sim_conf
with_counters(struct sim_conf conf)
{
	conf.counters = conf.hash.slices;
	conf.cores_per_llc = 4;
	return conf;
}

static void
finds_the_same_zen3_hash_every_time_in_a_moving_guest(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= 6; seed++) {
		struct sim_conf conf = sim_zen3();
		struct nuca_profile *profile;
		struct sim *sim;

		conf.seed = seed;
		conf.guest = conf.unprivileged = true;
		conf.move_ms = 60 * seed + 30;
		sim = must_simulate(&conf);
		profile = must_probe(sim);
		assert_int_equal(profile->hash.mask_count, 3);
		assert_memory_equal(profile->hash.masks, conf.hash.masks, sizeof(conf.hash.masks));
		assert_memory_equal(profile->hash.table, sim_hash(sim)->table, 8);
		assert_true(profile->ranking_moves);
		assert_true(sim_elapsed_ms(sim) < 10000);
		nuca_profile_free(profile);
		sim_free(sim);
	}
}

static void
finds_other_hashes_inside_the_page(UNUSED void **state)
{
	struct sim_conf conf = sim_mesh(16, 4, 1);

	conf.hash = (struct nuca_hash){.slices = 16,
				       .mask_count = 4,
				       .masks = {0x840, 0x180, 0xa00, 0x500},
				       .top_bit = 63};
	conf.cores_per_llc = 4;
	conf.guest = conf.unprivileged = true;
	assert_recovers(conf, "page-timing", "");
}

static void
describes_the_levels_and_every_cpu_of_a_big_machine(UNUSED void **state)
{
	struct sim_conf conf = sim_zen3();
	struct nuca_profile *profile;
	const json_t *levels;
	struct sim *sim;

	conf.nodes = conf.llcs_per_node = conf.threads_per_core = 2;
	sim = must_simulate(&conf);
	profile = must_probe(sim);
	for (int cpu = 0; cpu < 64; cpu++) {
		require(profile->latency[cpu] != NULL);
		assert_true_row(sim, cpu, profile->latency[cpu], 1.5F);
	}
	levels = json_object_get(profile->notes, "levels");
	assert_in_range(lround(json_number_value(json_object_get(levels, "l1"))), 3, 5);
	assert_in_range(lround(json_number_value(json_object_get(levels, "l2"))), 13, 15);
	assert_in_range(lround(json_number_value(json_object_get(levels, "llc"))), 41, 45);
	assert_in_range(lround(json_number_value(json_object_get(levels, "dram"))), 210, 235);
	assert_int_equal(profile->origin.cpu_count, 64);
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
times_the_table_behind_published_masks(UNUSED void **state)
{
	struct sim_conf scattered = sim_gold_6134();

	scattered.hugepages = false;
	assert_recovers(sim_haswell(), "timing", "intel-8");
	assert_recovers(scattered, "timing", "skx-18");
}

static void
times_unpublished_xor_masks_across_plain_pages(UNUSED void **state)
{
	struct sim_conf conf = sim_haswell();

	conf.hugepages = false;
	conf.hash.masks[1] ^= (uint64_t)1 << 35;
	assert_recovers(conf, "timing", "");
}

static void
times_an_unpublished_non_linear_hash(UNUSED void **state)
{
	struct sim_conf conf = sim_mesh(6, 9, 4);

	conf.cores_per_llc = 3;
	assert_recovers(conf, "timing", "");
}

static void
counts_every_shipped_xor_hash(UNUSED void **state)
{
	for (unsigned i = 0; i < nuca_shipped_count(); i++) {
		struct nuca_profile *shipped = nuca_shipped_original(i);
		struct sim_conf conf;

		require(shipped != NULL);
		if (shipped->hash.table != NULL && nuca_hash_bits(&shipped->hash) >= 4096) {
			conf = with_counters(
				sim_mesh(shipped->hash.slices, shipped->hash.mask_count, i));
			conf.hash = shipped->hash;
			conf.id = shipped->matches[0];
			conf.hugepages = false;
			assert_recovers(conf, "counters", shipped->name);
		}
		nuca_profile_free(shipped);
	}
}

static void
counts_unpublished_hashes(UNUSED void **state)
{
	assert_recovers(with_counters(sim_mesh(4, 2, 1)), "counters", "");
	assert_recovers(with_counters(sim_mesh(10, 7, 2)), "counters", "");
	assert_recovers(with_counters(sim_mesh(60, 14, 3)), "counters", "");
}

/* As on Sapphire Rapids, where one shift of the table changes only 1 entry in 256. */
static void
tells_apart_shifts_that_nearly_agree(UNUSED void **state)
{
	struct sim_conf conf = with_counters(sim_mesh(6, 10, 8));
	uint8_t table[1024];
	uint64_t seed = 8;

	for (size_t i = 0; i < 512; i++)
		table[i] = table[i + 512] = (uint8_t)nuca_random_below(&seed, 6);
	table[5] = (table[5] + 1) % 6;
	table[300] = (table[300] + 1) % 6;
	conf.hash.table = table;
	assert_recovers(conf, "counters", "");
}

static void
counters_keep_the_hardwares_numbers(UNUSED void **state)
{
	struct sim_conf conf = with_counters(sim_gold_6134());
	struct sim *sim = must_simulate(&conf);
	struct nuca_profile *profile = must_probe(sim);

	require(profile->hash.mask_count == conf.hash.mask_count);
	assert_memory_equal(profile->hash.table, sim_hash(sim)->table, 1 << conf.hash.mask_count);
	nuca_profile_free(profile);
	sim_free(sim);
}

/* As on the i9-10900K. */
static void
falls_back_on_timing_when_some_slices_have_no_counter(UNUSED void **state)
{
	struct sim_conf conf = sim_haswell();

	conf.counters = 6;
	assert_recovers(conf, "timing", "intel-8");
}

static void
leaves_out_cpus_whose_memory_is_beyond_the_hash(UNUSED void **state)
{
	struct sim_conf conf = with_counters(sim_mesh(8, 3, 9));
	struct nuca_profile *profile;
	struct sim *sim;

	conf.nodes = 2;
	sim = must_simulate(&conf);
	profile = must_probe(sim);
	assert_int_equal(profile->hash.top_bit, conf.address_bits - 1);
	assert_non_null(profile->latency[3]);
	assert_null(profile->latency[4]);
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
a_flat_cache_has_no_slices(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= 5; seed++) {
		struct sim_conf conf = seed % 2 ? sim_zen3() : with_counters(sim_gold_6134());

		conf.flat = true;
		conf.seed = seed;
		assert_no_slices(conf, "flat", "under a cycle");
	}
}

static void
assert_page_patterns(struct sim_conf conf, const char *reason, unsigned slices)
{
	struct nuca_profile *profile;
	struct sim *sim;

	conf.noise = sim_ice_lake_guest().noise;
	sim = must_simulate(&conf);
	profile = must_probe(sim);
	assert_string_equal(note(profile, "verdict"), "page-patterns");
	assert_non_null(strstr(note(profile, "reason"), reason));
	assert_true(profile->hash.by_patterns);
	assert_int_equal(profile->hash.slices, slices);
	assert_non_null(profile->latency[conf.cores_per_llc - 1]);
	assert_int_equal(profile->ranking_moves, conf.move_ms > 0);
	nuca_profile_free(profile);
	sim_free(sim);
}

static void
learns_page_patterns_and_says_why_there_is_no_hash(UNUSED void **state)
{
	struct sim_conf user = sim_haswell(), hidden = sim_haswell();
	struct sim_conf small_pages = with_counters(sim_mesh(6, 9, 4)), by_page = sim_mesh(4, 2, 1);

	user.unprivileged = by_page.unprivileged = true;
	hidden.guest = hidden.hidden_hypervisor = true;
	hidden.cores_per_llc = small_pages.cores_per_llc = 2;
	small_pages.hugepages = false;
	by_page.hash = (struct nuca_hash){
		.slices = 4, .mask_count = 2, .masks = {0x80000, 0x100000}, .top_bit = 63};
	assert_page_patterns(sim_ice_lake_guest(), "host", 32);
	assert_page_patterns(user, "CAP_SYS_ADMIN", 8);
	by_page.noise = sim_ice_lake_guest().noise;
	assert_no_slices(by_page, "no-hash", "the lines of a page do not");
	assert_page_patterns(hidden, "hypervisor", 8);
	assert_page_patterns(small_pages, "hugepages", 6);
}

static void
too_much_noise_is_inconclusive(UNUSED void **state)
{
	struct sim_conf confs[] = {sim_zen3(), sim_zen3(), sim_zen3(), sim_ice_lake_guest()};

	/* Single timings are precise, but neighbours make the whole cache slower and faster. */
	confs[3].noise.drift = 0.33F;
	confs[0].noise.jitter = 400;
	confs[1].noise.jitter = 200;
	confs[1].flat = true;
	confs[2].noise.outliers = 0.95F;
	for (unsigned i = 0; i < NUCA_COUNT(confs); i++) {
		struct sim *sim = must_simulate(&confs[i]);

		assert_null(nuca_probe(&(struct nuca_probe_conf){.machine = sim_machine(sim)}));
		assert_int_equal(errno, EAGAIN);
		assert_error_mentions("cycles");
		sim_free(sim);
	}
}

/* The tests above rely on this comparison, so check that it can fail. */
static void
a_wrong_hash_would_be_noticed(UNUSED void **state)
{
	struct sim_conf conf = sim_gold_6134();
	struct sim *truth = must_simulate(&conf), *copy = must_simulate(&conf);
	struct nuca_hash wrong = *sim_hash(copy);

	assert_true(same_hash(sim_hash(truth), &wrong, 36));
	wrong.masks[3] ^= (uint64_t)1 << 35;
	assert_true(same_hash(sim_hash(truth), &wrong, 35));
	assert_false(same_hash(sim_hash(truth), &wrong, 36));
	wrong.table[1234] = (wrong.table[1234] + 1) % 18;
	assert_false(same_hash(sim_hash(truth), &wrong, 35));
	sim_free(truth);
	sim_free(copy);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_same_zen3_hash_every_time_in_a_moving_guest),
		cmocka_unit_test(finds_other_hashes_inside_the_page),
		cmocka_unit_test(describes_the_levels_and_every_cpu_of_a_big_machine),
		cmocka_unit_test(times_the_table_behind_published_masks),
		cmocka_unit_test(times_unpublished_xor_masks_across_plain_pages),
		cmocka_unit_test(times_an_unpublished_non_linear_hash),
		cmocka_unit_test(counts_every_shipped_xor_hash),
		cmocka_unit_test(counts_unpublished_hashes),
		cmocka_unit_test(tells_apart_shifts_that_nearly_agree),
		cmocka_unit_test(counters_keep_the_hardwares_numbers),
		cmocka_unit_test(falls_back_on_timing_when_some_slices_have_no_counter),
		cmocka_unit_test(leaves_out_cpus_whose_memory_is_beyond_the_hash),
		cmocka_unit_test(a_flat_cache_has_no_slices),
		cmocka_unit_test(learns_page_patterns_and_says_why_there_is_no_hash),
		cmocka_unit_test(too_much_noise_is_inconclusive),
		cmocka_unit_test(a_wrong_hash_would_be_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
