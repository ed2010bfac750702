/* SPDX-License-Identifier: BSD-3-Clause */
/* The small parts of a pool: its index, sets and queue, its choice of handoff, and its own
 * settings. */
#include <stdlib.h>
#include <string.h>

#include "pool/handoff.h"
#include "pool/queue.h"
#include "pool/set.h"
#include "support/support.h"

#define POOL_SIZE 65535
#define REFILL 288

static void
every_object_has_a_number_of_its_own(void **state UNUSED)
{
	static void *objects[3000];
	uint64_t seed = 7;

	for (unsigned round = 0; round < 50; round++) {
		size_t spacing = 8 * (size_t)(4 + nuca_random_below(&seed, 9000)), previous = 0;
		uintptr_t address = 0x7f0000000040;
		struct nuca_index index, copy;

		for (unsigned i = 0; i < NUCA_COUNT(objects); i++) {
			objects[i] = (void *)address;
			address += spacing + (i % 3 == 0 ? nuca_random_below(&seed, 5000) : 0);
			address += i % 30 == 29 ? (uintptr_t)1 << 32 : 0;
		}
		index = nuca_index_plan(objects, NUCA_COUNT(objects), spacing, 0);
		nuca_index_fill(&index, objects, NUCA_COUNT(objects), test_calloc(1, index.bytes));
		copy = index;
		assert_int_equal(index.region_count, 100);
		for (unsigned i = 0; i < NUCA_COUNT(objects); i++) {
			size_t number = nuca_index_number(&copy, &index, objects[i]);

			assert_in_range(number, i > 0 ? previous + 1 : 0, index.words * 64UL - 1);
			previous = number;
			assert_int_equal(nuca_index_tag(&index, objects[i]), NUCA_TAG_HOMELESS);
			assert_true(nuca_index_tag(&index,
						   (char *)objects[i] + 1 +
							   nuca_random_below(&seed, spacing - 1)) >=
				    NUCA_TAG_STRAY);
		}
		assert_true(nuca_index_tag(&index, NULL) >= NUCA_TAG_STRAY);
		assert_true(nuca_index_tag(&index, (void *)0x7f0080000000) >= NUCA_TAG_STRAY);
		test_free(index.entries);
	}
}

enum {
	SET_OBJECTS = 1000
};

/* Adds most of the objects, partly shuffled and beside strays, and expects them back in order. */
static void
check_set(const struct nuca_index *index, void *const *objects, uint64_t *seed)
{
	void *memory = test_calloc(1, nuca_set_bytes(index->words)), *burst[SET_OBJECTS];
	unsigned count = 0;
	void *sorted[SET_OBJECTS];
	struct nuca_set set;

	for (unsigned i = 0; i < SET_OBJECTS; i++)
		if (nuca_random_below(seed, 100) > 0)
			sorted[count++] = objects[i];
	memcpy(burst, sorted, count * sizeof(*burst));
	nuca_shuffle(burst, nuca_random_below(seed, count), seed);
	nuca_set_init(&set, index->words, memory);
	for (unsigned i = 0; i < count; i += 5) {
		ptrdiff_t miss = i % 3 == 0 ? 1 : (ptrdiff_t)index->spacing - 1;
		void *pair[] = {burst[i], (char *)burst[i] + (i % 2 == 0 ? miss : -miss)};

		assert_int_equal(nuca_set_add(&set, index, pair, 2), 1);
	}
	assert_int_equal(nuca_set_add(&set, index, burst, count), count);
	assert_int_equal(set.count, count);
	for (unsigned taken = 0, step; taken < count; taken += step) {
		step = 1 + nuca_random_below(seed, NUCA_MIN(count - taken, 150));
		nuca_set_take(&set, index, &burst[taken], 1, step);
	}
	assert_memory_equal(burst, sorted, count * sizeof(*burst));
	test_free(memory);
}

static void
words_with_and_without_gaps_hold_the_same(void **state UNUSED)
{
	uint64_t seed = 3;

	for (unsigned round = 0; round < 60; round++) {
		size_t spacing = round < 26 ? (8UL << round) * (round < 16 ? 1 : 3)
					    : 8UL * (1 + nuca_random_below(&seed, 9000));
		uintptr_t address = 0x7f0000000040;
		void *objects[SET_OBJECTS];
		struct nuca_index index;

		for (unsigned i = 0; i < SET_OBJECTS; i++) {
			objects[i] = (void *)address;
			address +=
				spacing + (i % 300 == 299 ? 8 * nuca_random_below(&seed, 900) : 0);
			address += i == 700 ? (uintptr_t)1 << 32 : 0;
		}
		index = nuca_index_plan(objects, SET_OBJECTS, spacing, 0);
		nuca_index_fill(&index, objects, SET_OBJECTS, test_calloc(1, index.bytes));
		assert_int_equal(index.starts[1], spacing < 1 << 29 ? (uintptr_t)objects[64] : 0);
		check_set(&index, objects, &seed);
		memset(index.starts, 0, index.words * sizeof(*index.starts));
		check_set(&index, objects, &seed);
		test_free(index.entries);
	}
}

static void
a_full_queue_drops_only_second_copies(void **state UNUSED)
{
	struct nuca_queue *queue = &(struct nuca_queue){.capacity = 4, .slots = (void *[4]){NULL}};
	char a, b, c, d;
	void *got[4];

	nuca_queue_put(queue, (void *[]){&d, &c, &c}, 3);
	require(nuca_queue_get(queue, got, 1) == 0);
	nuca_queue_put(queue, (void *[]){&b, &b}, 2);
	nuca_queue_put(queue, (void *[]){&a, &c, &d}, 3);
	assert_int_equal(nuca_queue_get(queue, got, 5), -ENOBUFS);
	require(nuca_queue_get(queue, got, 4) == 0);
	assert_memory_equal(got, ((void *[]){&c, &b, &a, &d}), sizeof(got));
}

static uint64_t now_ns;

static uint64_t
made_up_clock(void)
{
	return now_ns;
}

/*
 * Feeds it refills, with lulls, at the pace that `ns` gives for each choice of options. Returns how
 * many in 1000 had the options `expected`.
 */
static unsigned
share_of(struct nuca_handoff_choice *choice, unsigned expected, const unsigned ns[4])
{
	const unsigned refills = 2000000;
	unsigned count = 0;

	for (unsigned refill = 0; refill < refills; refill++) {
		now_ns += REFILL * ns[choice->options] + (refill % 70 ? 0 : 5000000);
		count += choice->options == expected;
		nuca_handoff_count(choice, POOL_SIZE, REFILL, made_up_clock);
	}
	return count / (refills / 1000);
}

static void
an_option_is_kept_only_while_it_is_clearly_faster(void **state UNUSED)
{
	const unsigned prefetch = NUCA_OPTION_PREFETCH, hot = NUCA_OPTION_HOT;
	struct nuca_handoff_choice choice = {0};

	assert_in_range(share_of(&choice, 0, (unsigned[]){38, 45, 52, 60}), 980, 995);
	assert_in_range(share_of(&choice, 0, (unsigned[]){100, 97, 97, 96}), 980, 995);
	assert_in_range(share_of(&choice, hot, (unsigned[]){185, 190, 130, 140}), 960, 995);
	assert_in_range(share_of(&choice, prefetch, (unsigned[]){57, 31, 65, 50}), 960, 995);
	assert_in_range(share_of(&choice, prefetch | hot, (unsigned[]){90, 70, 60, 40}), 960, 995);
	assert_in_range(share_of(&choice, 0, (unsigned[]){20, 20, 20, 20}), 960, 995);
}

static struct nuca_settings
settings_for(const char *pools, const char *name, int status)
{
	struct nuca_settings settings;

	setenv("NUCASLICE_POOLS", pools, 1);
	nuca_settings_default(&settings);
	assert_int_equal(nuca_settings_for_pool(&settings, name), status);
	return settings;
}

static void
the_first_matching_pattern_overrides(void **state UNUSED)
{
	const char *pools = " rx_* : Weights=1,2,3, colors = 0-1,3 ,HANDOFF=Fifo;\r\n*:budget=7;";
	struct nuca_settings rx = settings_for(pools, "rx_0", 0), tx = settings_for(pools, "tx", 0);

	assert_memory_equal(rx.weights, ((unsigned[]){1, 2, 3}), sizeof(rx.weights));
	assert_int_equal(rx.colors, 0xb);
	assert_int_equal(rx.handoff, NUCA_HANDOFF_FIFO);
	assert_int_equal(rx.budget_percent, 25);
	assert_int_equal(tx.handoff, NUCA_HANDOFF_AUTO);
	assert_int_equal(tx.budget_percent, 7);
	assert_int_equal(settings_for(" ", "tx", 0).budget_percent, 25);
}

static void
a_wrong_entry_is_named_even_if_it_does_not_match(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"a:budget=7;b:handoff=lifo", "'handoff=lifo' after 'b:'"},
		{"a:colour=1", "'colour=1'"},
		{"a:fifo", "'fifo' after 'a:' is not name=value"},
		{"handoff=fifo", "'handoff=fifo' is not PATTERN:name=value"},
		{":budget=7", "':budget=7' is not PATTERN"},
		{"a:", "'' after 'a:'"},
	};

	for (size_t i = 0; i < NUCA_COUNT(cases); i++) {
		assert_int_equal(settings_for(cases[i][0], "a", -EINVAL).budget_percent, 25);
		assert_error_mentions("NUCASLICE_POOLS");
		assert_error_mentions(cases[i][1]);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_object_has_a_number_of_its_own),
		cmocka_unit_test(words_with_and_without_gaps_hold_the_same),
		cmocka_unit_test(a_full_queue_drops_only_second_copies),
		cmocka_unit_test(an_option_is_kept_only_while_it_is_clearly_faster),
		cmocka_unit_test(the_first_matching_pattern_overrides),
		cmocka_unit_test(a_wrong_entry_is_named_even_if_it_does_not_match),
	};

	nuca_lock_join(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
