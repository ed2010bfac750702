/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Kills a call after each of its instructions. The victim has the token of a process that does not
 * exist. At each stop a survivor drains the pool, and the pool's memory is then put back as it was.
 */
#include <stdlib.h>

#include "pool/queue.h"
#include "support/stepper.h"
#include "toy_pool.h"

#define OBJECTS 512
#define VICTIM 12345
#define VICTIM_CPU 0

static struct toy toy;
static uint32_t survivor;
static struct toy_object *held[OBJECTS];
/* The victim's call is for the first so many of `held`. Others hold the rest up to `held_count`. */
static unsigned call_count, held_count;
static bool call_gets;
static unsigned most_lost, doubled, miscounted;
static char snapshot[1 << 16];

static unsigned
drain(void)
{
	bool out[OBJECTS] = {false};
	struct toy_object *burst[64];
	unsigned found = 0;

	for (unsigned i = call_count; i < held_count; i++)
		out[held[i]->number] = true;
	for (unsigned count = NUCA_COUNT(burst); count > 0; count /= 4)
		for (; toy_try_get(&toy, 1, burst, count) >= 0; found += count)
			for (unsigned i = 0; i < count; i++) {
				doubled += out[burst[i]->number];
				out[burst[i]->number] = true;
			}
	return found;
}

static void
survive(void)
{
	unsigned others = held_count - call_count, found;
	int64_t at_most = nuca_backend_count(toy.backend).most;

	memcpy(snapshot, toy.backend, toy.bytes);
	nuca_lock_token = survivor;
	miscounted += nuca_backend_count(toy.backend).least > OBJECTS - others;
	found = drain();
	/* A bound that is too low would make a get fail while objects are free. */
	miscounted += at_most < found || nuca_backend_count(toy.backend).least != 0;
	most_lost = NUCA_MAX(most_lost, OBJECTS - others - found);
	nuca_lock_token = VICTIM;
	memcpy(toy.backend, snapshot, toy.bytes);
}

static void
victims_call(void)
{
	if (call_gets)
		toy_get(&toy, VICTIM_CPU, held, call_count);
	else
		toy_put(&toy, VICTIM_CPU, held, call_count);
}

/* The victim gets or puts `count` objects, while others hold the next `others` of `held`. */
static void
kill_everywhere(bool gets, unsigned count, unsigned others)
{
	call_gets = gets;
	call_count = count;
	held_count = count + others;
	most_lost = doubled = miscounted = 0;
	require(toy.bytes <= sizeof(snapshot));
	nuca_lock_token = VICTIM;
	assert_true(step_through(victims_call, survive) > 20);
	nuca_lock_token = survivor;
	assert_int_equal(doubled, 0);
	assert_int_equal(miscounted, 0);
	assert_in_range(most_lost, count, count + 32);
}

static void
a_killed_get_loses_little(void **state UNUSED)
{
	needs_trap_flag();
	for (unsigned kind = 0; kind < 4; kind++) {
		unsigned count = kind % 2 ? 1 : 70;

		toy = toy_create((struct toy_conf){
			.count = OBJECTS, .steers = kind / 2, .samples = kind == 3});
		kill_everywhere(true, count, 0);
		toy_put(&toy, 0, held, count);
		toy_check_and_free(&toy);
	}
}

static void
a_get_that_is_killed_as_it_reclaims_loses_little(void **state UNUSED)
{
	needs_trap_flag();
	for (unsigned stacked = 0; stacked < 2; stacked++) {
		unsigned kept = stacked ? 100 : OBJECTS;

		toy = toy_create((struct toy_conf){.count = OBJECTS});
		toy_get(&toy, 2, held, OBJECTS);
		toy_put(&toy, 2, held, kept / 2);
		toy_put(&toy, 2, held + kept / 2, kept / 2);
		memmove(&held[1], &held[kept], (OBJECTS - kept) * sizeof(void *));
		kill_everywhere(true, 1, OBJECTS - kept);
		toy_put(&toy, 0, held, 1 + OBJECTS - kept);
		toy_check_and_free(&toy);
	}
}

/* To a stack that is full, and in a burst that goes to a set; each steered and not. */
static void
a_killed_put_loses_little(void **state UNUSED)
{
	needs_trap_flag();
	for (unsigned kind = 0; kind < 4; kind++) {
		unsigned count = kind % 2 ? 8 : 70;

		toy = toy_create((struct toy_conf){.count = OBJECTS, .steers = kind / 2});
		toy_get(&toy, 3, held, count);
		toy_get(&toy, VICTIM_CPU, held + count, 126);
		toy_put(&toy, VICTIM_CPU, held + count, 63);
		toy_put(&toy, VICTIM_CPU, held + count + 63, 63);
		toy.backend->local_of[VICTIM_CPU]->set_limit = 0;
		kill_everywhere(false, count, 0);
		toy_check_and_free(&toy);
	}
}

static void
a_favoured_thread_can_be_killed_too(void **state UNUSED)
{
	struct nuca_local *local;

	needs_trap_flag();
	toy = toy_create((struct toy_conf){.count = OBJECTS});
	toy_get(&toy, VICTIM_CPU, held, 1);
	local = toy.backend->local_of[VICTIM_CPU];
	local->lock.favoured = local->lock.owner = nuca_thread_id(VICTIM);
	kill_everywhere(false, 1, 0);
	kill_everywhere(true, 1, 0);
	assert_true(local->lock.favoured != 0);
	toy_put(&toy, 0, held, 1);
	toy_check_and_free(&toy);
}

static unsigned unnoticed;

static void
review(void)
{
	nuca_traffic_review(toy.backend, toy.backend->local_of[VICTIM_CPU]);
}

static void
look_at_what_is_kept(void)
{
	const bool *keeps = toy.backend->local_of[VICTIM_CPU]->keeps;

	unnoticed += keeps[NUCA_TAG_SAMPLED] || keeps[NUCA_TAG_PARKED];
}

/* On a stack it would be handed out unannounced, and its next free dropped as a second one. */
static void
no_kill_leaves_a_cpu_keeping_sampled_objects(void **state UNUSED)
{
	needs_trap_flag();
	toy = toy_create((struct toy_conf){.count = OBJECTS, .samples = true});
	nuca_backend_local(toy.backend, VICTIM_CPU);
	assert_true(step_through(review, look_at_what_is_kept) > 20);
	assert_int_equal(unnoticed, 0);
	toy_check_and_free(&toy);
}

static struct {
	struct nuca_queue queue;
	void *slots[8];
} fifo;
static char letters[8];

static void
turn_queue(void)
{
	void *burst[3];

	nuca_queue_get(&fifo.queue, burst, 3);
	nuca_queue_put(&fifo.queue, burst, 3);
}

static void
survive_in_queue(void)
{
	unsigned seen = 0;
	char *object;

	memcpy(snapshot, &fifo, sizeof(fifo));
	nuca_lock_token = survivor;
	while (nuca_queue_get(&fifo.queue, (void **)&object, 1) == 0) {
		doubled += seen >> (object - letters) & 1;
		seen |= 1U << (object - letters);
	}
	most_lost = NUCA_MAX(most_lost, 8U - (unsigned)__builtin_popcount(seen));
	nuca_lock_token = VICTIM;
	memcpy(&fifo, snapshot, sizeof(fifo));
}

static void
a_queue_loses_only_what_was_held(void **state UNUSED)
{
	needs_trap_flag();
	fifo.queue = (struct nuca_queue){.capacity = 8, .slots = fifo.slots};
	for (unsigned i = 0; i < 8; i++)
		nuca_queue_put(&fifo.queue, (void *[]){&letters[i]}, 1);
	most_lost = doubled = 0;
	nuca_lock_token = VICTIM;
	for (unsigned turn = 0; turn < 3; turn++)
		step_through(turn_queue, survive_in_queue);
	nuca_lock_token = survivor;
	assert_int_equal(doubled, 0);
	assert_int_equal(most_lost, 3);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_killed_get_loses_little),
		cmocka_unit_test(a_get_that_is_killed_as_it_reclaims_loses_little),
		cmocka_unit_test(a_killed_put_loses_little),
		cmocka_unit_test(a_favoured_thread_can_be_killed_too),
		cmocka_unit_test(no_kill_leaves_a_cpu_keeping_sampled_objects),
		cmocka_unit_test(a_queue_loses_only_what_was_held),
	};

	nuca_lock_join(scratch_path("alive"));
	survivor = nuca_lock_token;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
