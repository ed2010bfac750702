/* SPDX-License-Identifier: BSD-3-Clause */
/* The store from one thread, its tags, its tuner, and its lock across processes. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "toy_store.h"

#define OBJECTS 3000

static void
assert_sorted(const struct toy *toy)
{
	for (unsigned home = 0; home < toy->store->conf.homes; home++) {
		const struct nuca_stack *stack = &toy->store->stacks[home];

		for (uint32_t i = 0; i < stack->count; i++)
			assert_int_equal(((struct toy_object *)stack->slots[i])->number % TOY_HOMES,
					 home);
	}
}

static void
run_random_calls(struct toy *toy, uint64_t seed)
{
	static void *held[OBJECTS + 1100];
	uint32_t count = 0;

	for (int step = 0; step < 1500; step++) {
		unsigned cpu = nuca_random_below(&seed, TOY_CPUS);
		unsigned size = nuca_random_below(&seed, step % 4 == 0 ? 1100 : 70);

		if (nuca_random_below(&seed, 2) == 0) {
			bool enough = count + size <= toy->count;

			assert_int_equal(nuca_store_get(toy->store, cpu, held + count, size) >= 0,
					 enough);
			count += enough ? size : 0;
		} else {
			nuca_shuffle(held, step % 8 == 0 ? count : 0, &seed);
			size = NUCA_MIN(size, count);
			count -= size;
			toy_put(toy, cpu, held + count, size);
		}
		assert_int_equal(nuca_store_count(toy->store), toy->count - count);
	}
	toy_put(toy, 0, held, count);
}

static void
any_cpu_gets_every_free_object_or_none(void **state UNUSED)
{
	const uint32_t sizes[] = {1, 7, 100, OBJECTS};

	for (unsigned i = 0; i < 4 * NUCA_COUNT(sizes); i++) {
		struct toy toy = toy_create(sizes[i / 4], i % 4 == 0, (enum nuca_handoff)(i % 4));

		run_random_calls(&toy, i);
		assert_sorted(&toy);
		toy_check_and_free(&toy);
	}
}

static void
nearest_homes_come_first_and_lie_last(void **state UNUSED)
{
	struct toy toy = toy_create(40, true, NUCA_HANDOFF_AUTO);
	struct toy_object *objects[25];

	assert_int_equal(nuca_store_get(toy.store, 2, (void **)objects, 25), 15);
	for (unsigned i = 0; i < 25; i++)
		assert_int_equal(objects[i]->number % TOY_HOMES, i >= 15 ? 2 : i >= 5 ? 3 : 0);
	assert_int_equal(toy.store->tallies[2].steals, 15);
	assert_int_equal(nuca_store_put_sorted(toy.store, 3, (void **)objects, 25), 15);
	toy_check_and_free(&toy);
}

static void
parked_objects_are_the_last_resort(void **state UNUSED)
{
	struct toy toy = toy_create(40, true, NUCA_HANDOFF_AUTO);
	struct toy_object *objects[40];

	for (uint32_t i = 0; i < 30; i++)
		toy.store->tags->table[i] = NUCA_TAG_PARKED;
	toy.store->resort_due = 1;
	nuca_store_resort(toy.store);
	require(nuca_store_get(toy.store, 0, (void **)objects, 11) >= 0);
	for (unsigned i = 0; i < 11; i++)
		assert_int_equal(objects[i]->number >= 30, i > 0);
	toy_put(&toy, 0, (void **)objects, 11);
	assert_int_equal(toy.store->parked->count, 30);
	toy_check_and_free(&toy);
}

static void
the_cool_way_lets_objects_rest(void **state UNUSED)
{
	struct toy toy = toy_create(30000, false, NUCA_HANDOFF_COOL);
	static uint32_t last_used[30000];
	struct toy_object *burst[32];

	for (uint32_t step = 1; step <= 2000; step++) {
		require(nuca_store_get(toy.store, 1, (void **)burst, 32) == 0);
		for (unsigned i = 0; i < 32; i++) {
			uint32_t *last = &last_used[burst[i]->number];

			assert_true(*last == 0 || step - *last > 200);
			*last = step;
		}
		toy_put(&toy, 0, (void **)burst, 32);
	}
	toy_check_and_free(&toy);
}

/* Feeds the tuner bursts at the pace that each way would give, and returns the way most used. */
static enum nuca_handoff
drive(struct nuca_tuner *tuner, const unsigned *pace_ns, unsigned *percent)
{
	static uint64_t now_ns;
	unsigned bursts[NUCA_HANDOFF_FLUSH + 1] = {0};
	enum nuca_handoff most = NUCA_HANDOFF_HOT;

	for (unsigned burst = 0; burst < 100000; burst++) {
		now_ns += 288 * pace_ns[tuner->way] + (burst % 40 == 0 ? 5000000 : 0);
		if (++bursts[tuner->way] > bursts[most])
			most = tuner->way;
		if (nuca_tuner_count(tuner, 288))
			nuca_tuner_advance(tuner, now_ns);
	}
	*percent = bursts[most] / 1000;
	return most;
}

static void
the_tuner_keeps_to_the_fastest_way(void **state UNUSED)
{
	struct nuca_tuner tuner;
	unsigned percent;

	nuca_tuner_init(&tuner, NUCA_HANDOFF_AUTO, true);
	assert_int_equal(drive(&tuner, (unsigned[]){0, 50, 50, 30}, &percent), NUCA_HANDOFF_FLUSH);
	assert_in_range(percent, 96, 99);
	assert_int_equal(drive(&tuner, (unsigned[]){0, 16, 12, 22}, &percent), NUCA_HANDOFF_COOL);
	assert_int_equal(drive(&tuner, (unsigned[]){0, 100, 99, 99}, &percent), NUCA_HANDOFF_HOT);
	assert_int_equal(drive(&tuner, (unsigned[]){0, 900, 10, 10}, &percent), NUCA_HANDOFF_HOT);
	assert_in_range(percent, 99, 100);
	nuca_tuner_init(&tuner, NUCA_HANDOFF_FLUSH, false);
	assert_int_equal(drive(&tuner, (unsigned[]){0, 10, 50, 10}, &percent), NUCA_HANDOFF_COOL);
	assert_int_equal(percent, 100);
}

static void
both_matchers_agree_with_a_plain_loop(void **state UNUSED)
{
	uint64_t seed = 3;

	for (int i = 0; i < 5000; i++) {
		uint8_t tags[64], wanted = (uint8_t)nuca_random(&seed);
		uint64_t mask = 0;

		for (unsigned at = 0; at < 64; at++) {
			tags[at] = wanted ^ (uint8_t)(1U << nuca_random_below(&seed, 12));
			mask |= (uint64_t)(tags[at] == wanted) << at;
		}
		assert_int_equal(nuca_match_portable(tags, wanted), mask);
		assert_int_equal(nuca_match_tags(tags, wanted), mask);
	}
}

static void
tags_cover_far_apart_regions(void **state UNUSED)
{
	void *objects[] = {(void *)0x1000, (void *)0x1940, (void *)0x7000000040,
			   (void *)0x40000000};
	struct nuca_tags header = {.shift = 11}, *tags;
	uint8_t read[4];

	for (unsigned i = 0; i < 3; i++)
		nuca_tags_cover(&header, (uintptr_t)objects[i]);
	assert_int_equal(header.table_bytes, 3);
	tags = nuca_tags_init(test_malloc(sizeof(header) + header.table_bytes), &header);
	for (unsigned i = 0; i < 3; i++)
		*nuca_tag_slot(tags, objects[i]) = (uint8_t)(7 + i);
	nuca_tags_read(tags, objects, 4, read);
	assert_memory_equal(read, ((uint8_t[]){7, 8, 9, NUCA_TAG_NONE}), 4);
	test_free(tags);
}

/* Joins as a process of its own, takes the lock, and says so. It lets go only if told to. */
static pid_t
fork_holder(struct toy *toy, bool lets_go)
{
	pid_t child = fork();

	require(child >= 0);
	if (child == 0) {
		nuca_lock_token = 0;
		nuca_lock_join(scratch_path("roll"));
		nuca_lock(&toy->store->depot->lock);
		usleep(lets_go ? 100000 : 600000000);
		toy->objects[0].number = 99;
		nuca_unlock(&toy->store->depot->lock);
		_exit(0);
	}
	while (NUCA_PEEK(toy->store->depot->lock.holder) == 0 && toy->objects[0].number != 99)
		usleep(1000);
	return child;
}

static void
a_lock_is_taken_from_the_dead_but_not_from_the_slow(void **state UNUSED)
{
	struct toy toy = toy_create(10, false, NUCA_HANDOFF_AUTO);
	pid_t child = fork_holder(&toy, false);

	kill(child, SIGKILL);
	assert_int_equal(nuca_store_count(toy.store), 10);
	waitpid(child, NULL, 0);
	child = fork_holder(&toy, true);
	assert_int_equal(nuca_store_count(toy.store), 10);
	assert_int_equal(toy.objects[0].number, 99);
	waitpid(child, NULL, 0);
	toy_check_and_free(&toy);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_cpu_gets_every_free_object_or_none),
		cmocka_unit_test(nearest_homes_come_first_and_lie_last),
		cmocka_unit_test(parked_objects_are_the_last_resort),
		cmocka_unit_test(the_cool_way_lets_objects_rest),
		cmocka_unit_test(the_tuner_keeps_to_the_fastest_way),
		cmocka_unit_test(both_matchers_agree_with_a_plain_loop),
		cmocka_unit_test(tags_cover_far_apart_regions),
		cmocka_unit_test(a_lock_is_taken_from_the_dead_but_not_from_the_slow),
	};

	nuca_lock_join(scratch_path("roll"));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
