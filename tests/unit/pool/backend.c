/* SPDX-License-Identifier: BSD-3-Clause */
/* The backend from one thread at a time, and its locks across processes. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "toy_pool.h"

#define OBJECTS 3000
#define BURST 32

static void
run_random_calls(struct toy *toy, uint64_t seed)
{
	static void *held[OBJECTS + 1100];
	uint32_t count = 0;

	for (int step = 0; step < 800; step++) {
		unsigned cpu = nuca_random_below(&seed, TOY_CPUS);
		unsigned size = nuca_random_below(&seed, step % 4 == 0 ? 1100 : 70);

		if (nuca_random_below(&seed, 2) == 0) {
			bool enough = count + size <= toy->count;

			assert_int_equal(toy_try_get(toy, cpu, held + count, size) >= 0, enough);
			count += enough ? size : 0;
		} else {
			nuca_shuffle(held, step % 8 == 0 ? count : 0, &seed);
			size = NUCA_MIN(size, count);
			count -= size;
			toy_put(toy, cpu, held + count, size);
		}
		assert_int_equal(nuca_backend_count(toy->backend).least, toy->count - count);
	}
	toy_put(toy, 0, held, count);
}

static void
any_cpu_gets_every_free_object_or_none(void **state UNUSED)
{
	const uint32_t sizes[] = {1, 7, 100, OBJECTS};

	for (unsigned i = 0; i < 64 * NUCA_COUNT(sizes); i++) {
		struct toy toy = toy_create((struct toy_conf){
			.count = sizes[i / 64],
			.handoff = (enum nuca_handoff)(i % 4 % 3),
			.steers = i & 4,
			.cached = i & 8,
			.two_llcs = i & 16,
			.samples = i & 32,
		});

		run_random_calls(&toy, i);
		toy_check_and_free(&toy);
	}
}

static void
objects_come_back_in_address_order(void **state UNUSED)
{
	for (unsigned cached = 0; cached < 2; cached++) {
		struct toy toy = toy_create((struct toy_conf){.count = OBJECTS, .cached = cached});
		struct toy_object *objects[1000];
		uint64_t seed = 1;

		toy_get(&toy, 0, objects, 1000);
		nuca_shuffle((void **)objects, 1000, &seed);
		for (unsigned i = 0; i < 1000; i += 250)
			toy_put(&toy, 0, objects + i, 250);
		toy_get(&toy, 0, objects, 1000);
		/* DPDK's cache hands out the end of a refill first. */
		for (unsigned i = 0; i < 1000; i++)
			assert_int_equal(objects[cached ? 999 - i : i]->number, i);
		toy_put(&toy, 0, objects, 1000);
		toy_check_and_free(&toy);
	}
}

static void
new_objects_reach_a_cache_in_the_order_that_suits_the_machine(void **state UNUSED)
{
	for (unsigned rising = 0; rising < 2; rising++) {
		struct toy toy = toy_create((struct toy_conf){.count = OBJECTS, .cached = true});
		struct toy_object *refill[288];

		toy.backend->conf.rising = rising;
		toy_get(&toy, 0, refill, 288);
		for (unsigned i = 0; i < 288; i++)
			assert_int_equal(refill[rising ? 287 - i : i]->number, i);
		toy_put(&toy, 0, refill, 288);
		toy_check_and_free(&toy);
	}
}

static void
objects_stay_in_the_llc_that_freed_them(void **state UNUSED)
{
	struct toy toy = toy_create(
		(struct toy_conf){.count = 250, .two_llcs = true, .handoff = NUCA_HANDOFF_HOT});
	struct toy_object *first[100], *second[125], *third[125];

	/* The lowest addresses cross to the second LLC, where its other CPU finds them first. */
	toy_get(&toy, 0, first, 100);
	toy_put(&toy, 2, first, 100);
	toy_get(&toy, 3, second, 125);
	assert_int_equal(second[0]->number, 0);
	/* The first LLC uses up its own before it takes any from the other. */
	toy_get(&toy, 1, third, 125);
	assert_int_equal(third[24]->number, 124);
	assert_int_equal(third[25]->number, 150);
	toy_put(&toy, 0, second, 125);
	toy_put(&toy, 0, third, 125);
	toy_check_and_free(&toy);
}

static void
the_nearest_homes_come_first(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 40, .steers = true, .cached = true});
	struct toy_object *objects[25];
	unsigned by_home[TOY_HOMES] = {0};

	toy_get(&toy, 2, objects, 25);
	for (unsigned i = 0; i < 25; i++)
		by_home[objects[i]->number % TOY_HOMES]++;
	assert_memory_equal(by_home, ((unsigned[]){5, 0, 10, 10}), sizeof(by_home));
	assert_int_equal(nuca_traffic_stats(toy.backend, 2).steals, 15);
	toy_put(&toy, 3, objects, 25);
	assert_int_equal(toy.backend->local_of[3]->totals.foreign, 15);
	toy_check_and_free(&toy);
}

static void
parked_objects_are_the_last_resort(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 40, .steers = true, .cached = true});
	uint32_t counts[NUCA_MAX_TAGS] = {0};
	struct toy_object *objects[40];

	for (uint32_t i = 0; i < 30; i++)
		nuca_index_set_tag(&toy.backend->conf.index, &toy.objects[i], NUCA_TAG_PARKED);
	toy.backend->epoch++;
	toy_get(&toy, 0, objects, 11);
	for (unsigned i = 0; i < 11; i++)
		assert_int_equal(objects[i]->number >= 30, i < 10);
	toy_put(&toy, 0, objects, 11);
	nuca_backend_count_by_tag(toy.backend, counts);
	assert_int_equal(counts[NUCA_TAG_PARKED], 30);
	toy_check_and_free(&toy);
}

/* Passes bursts from CPU 1 to CPU 0, and returns how many different objects they had. */
static unsigned
objects_in_a_pipeline(enum nuca_handoff handoff)
{
	struct toy toy = toy_create((struct toy_conf){.count = 30000, .handoff = handoff});
	struct toy_object *burst[BURST];
	static bool used[30000];
	unsigned count = 0;

	memset(used, 0, sizeof(used));
	for (uint32_t step = 0; step < 2000; step++) {
		toy_get(&toy, 1, burst, BURST);
		for (unsigned i = 0; i < BURST; i++) {
			count += !used[burst[i]->number];
			used[burst[i]->number] = true;
		}
		toy_put(&toy, 0, burst, BURST);
	}
	toy_check_and_free(&toy);
	return count;
}

static void
cool_goes_round_all_but_the_tail_and_hot_does_not(void **state UNUSED)
{
	assert_int_equal(objects_in_a_pipeline(NUCA_HANDOFF_COOL), 30000 - 30000 / 256);
	assert_in_range(objects_in_a_pipeline(NUCA_HANDOFF_HOT), BURST,
			2 * NUCA_STACK_SIZE + 2 * BURST);
}

static void
a_second_free_loses_nothing_and_counts_no_more(void **state UNUSED)
{
	for (uint64_t round = 0; round < 40; round++) {
		struct toy toy = toy_create((struct toy_conf){
			.count = 500, .steers = round & 1, .two_llcs = round & 2});
		struct toy_object *all[500], *object;
		uint64_t seed = round;

		toy_get(&toy, 0, all, 500);
		for (unsigned i = 0; i < 500; i++) {
			toy_put(&toy, nuca_random_below(&seed, TOY_CPUS), &all[i], 1);
			toy_put(&toy, nuca_random_below(&seed, TOY_CPUS), all,
				nuca_random_below(&seed, i + 1));
			assert_in_range(nuca_backend_count(toy.backend).least, i + 1, 500);
		}
		while (toy_try_get(&toy, 3, &object, 1) >= 0)
			object->holder = 1;
		for (unsigned i = 0; i < 500; i++)
			assert_int_equal(all[i]->holder--, 1);
		assert_int_equal(nuca_backend_count(toy.backend).least, 0);
		toy_put(&toy, 0, all, 500);
		toy_check_and_free(&toy);
	}
}

/* CPU 0 holds `held` objects, and swaps a burst at a time. `freeing_cpu` frees the old ones. */
static struct nuca_cpu_stats
run_periods(struct toy *toy, unsigned held, unsigned freeing_cpu, unsigned periods)
{
	static struct toy_object *ring[OBJECTS];

	toy_get(toy, 0, ring, held);
	for (unsigned done = 0; done < periods * NUCA_REVIEW_PERIOD; done += BURST) {
		toy_put(toy, freeing_cpu, &ring[done % held], BURST);
		toy_get(toy, 0, &ring[done % held], BURST);
	}
	toy_put(toy, 0, ring, held);
	return nuca_traffic_stats(toy->backend, 0);
}

static void
auto_gives_way_where_steering_cannot_pay(void **state UNUSED)
{
	const struct toy_conf conf = {.count = OBJECTS, .steers = true, .may_give_way = true};
	struct toy toy = toy_create(conf);
	struct nuca_cpu_stats stats = run_periods(&toy, 512, 0, 5);

	assert_true(stats.state == NUCA_CPU_AT_HOME && stats.recent_at_home == stats.recent);
	stats = run_periods(&toy, 512, 1, 5);
	assert_true(stats.state == NUCA_CPU_TRADES && stats.recent_at_home == 0);
	assert_int_equal(nuca_traffic_stats(toy.backend, 1).state, NUCA_CPU_TRADES);
	toy.backend->epoch++;
	assert_int_equal(run_periods(&toy, 512, 0, 5).state, NUCA_CPU_AT_HOME);
	assert_int_equal(run_periods(&toy, 1024, 0, 5).state, NUCA_CPU_SMALL_HOME);
	toy_check_and_free(&toy);
}

static void
a_named_policy_never_gives_way(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = OBJECTS, .steers = true});
	struct nuca_cpu_stats stats = run_periods(&toy, 512, 1, 5);

	assert_true(stats.state == NUCA_CPU_STEERS && stats.recent_at_home == stats.recent);
	stats = run_periods(&toy, 1024, 0, 5);
	assert_int_equal(stats.state, NUCA_CPU_STEERS);
	assert_in_range(100 * stats.recent_at_home / stats.recent, 70, 75);
	toy_check_and_free(&toy);
}

static void
a_foreign_object_goes_home_at_its_first_free(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = OBJECTS, .steers = true});
	struct toy_object *burst[BURST], *foreign;

	run_periods(&toy, 512, 0, 2);
	toy_get(&toy, 1, &foreign, 1);
	toy_get(&toy, 0, burst, BURST - 1);
	burst[BURST - 1] = foreign;
	toy_put(&toy, 0, burst, BURST);
	toy_get(&toy, 0, burst, BURST);
	for (unsigned i = 0; i < BURST; i++)
		assert_int_equal(burst[i]->number % TOY_HOMES, 0);
	toy_put(&toy, 0, burst, BURST);
	toy_check_and_free(&toy);
}

enum holder {
	SLOW,
	KILLED,
	KILLED_AFTER_FORKING, /* whose own child lives on, until the pipe is closed */
};

/* A forked child, which inherits this process's token and file, takes CPU 0's lock. */
static pid_t
fork_holder(struct toy *toy, enum holder kind, const int *pipe_ends)
{
	struct nuca_local *local = nuca_backend_local(toy->backend, 0);
	pid_t child = fork();
	char byte;

	require(child >= 0);
	if (child == 0) {
		close(pipe_ends[1]);
		nuca_lock_join(scratch_path("alive"));
		if (kind == KILLED_AFTER_FORKING && fork() == 0)
			_exit((int)read(pipe_ends[0], &byte, 1));
		nuca_local_lock(local, true);
		usleep(kind == SLOW ? 100000 : 600000000);
		toy->objects[0].number = 99;
		nuca_unlock(&local->lock.lock);
		_exit(0);
	}
	while (NUCA_READ_ONCE(local->lock.lock.holder) == 0 && toy->objects[0].number != 99)
		usleep(1000);
	return child;
}

static void
a_lock_is_taken_from_the_dead_but_not_from_the_slow(void **state UNUSED)
{
	for (enum holder kind = SLOW; kind <= KILLED_AFTER_FORKING; kind++) {
		struct toy toy = toy_create((struct toy_conf){.count = 10});
		struct toy_object *object;
		int pipe_ends[2];
		pid_t child;

		require(pipe(pipe_ends) == 0);
		child = fork_holder(&toy, kind, pipe_ends);
		if (kind != SLOW)
			kill(child, SIGKILL);
		toy_get(&toy, 0, &object, 1);
		assert_int_equal(toy.objects[0].number == 99, kind == SLOW);
		waitpid(child, NULL, 0);
		close(pipe_ends[0]);
		close(pipe_ends[1]);
		toy_put(&toy, 0, &object, 1);
		toy_check_and_free(&toy);
	}
}

static void
objects_that_died_with_a_get_stop_counting(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 100});
	struct toy_object *objects[100], *lost[40];

	toy_get(&toy, 0, lost, 40);
	toy.backend->local_of[0]->totals.gets -= 40;
	assert_int_equal(nuca_backend_get(toy.backend, 1, (void **)objects, 61, false), -ENOBUFS);
	assert_int_equal(nuca_backend_count(toy.backend).least, 60);
	toy_put(&toy, 0, lost, 40);
	toy_check_and_free(&toy);
}

static void
a_put_stops_at_an_address_that_is_no_objects(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 100});
	struct toy_object *held[100], outside;
	char *strays[] = {(char *)toy.objects + 8, (char *)&toy.objects[100], (char *)&outside,
			  NULL};

	toy_get(&toy, 0, held, 100);
	for (unsigned i = 0; i < NUCA_COUNT(strays); i++) {
		void *burst[] = {held[i], strays[i], held[99]};

		assert_false(nuca_backend_push(toy.backend, 0, burst, 3));
		assert_int_equal(nuca_backend_put(toy.backend, 0, burst, 3, true), 1);
		assert_int_equal(nuca_backend_count(toy.backend).least, i + 1);
	}
	toy_put(&toy, 0, held + NUCA_COUNT(strays), 100 - NUCA_COUNT(strays));
	toy_check_and_free(&toy);
}

static void
no_sampled_object_passes_unannounced(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 310, .samples = true});
	bool seen[310] = {false};
	uint64_t seed = 1;

	for (unsigned step = 0; step < 20000; step++) {
		unsigned count = 1 + nuca_random_below(&seed, step % 512 == 511 ? 310 : 40);
		struct toy_object *burst[310];
		int events = toy_try_get(&toy, step / 64 % 2, burst, count);
		unsigned first = count;

		for (unsigned i = count; i-- > 0;) {
			seen[burst[i]->number] = true;
			first = burst[i]->number % TOY_SAMPLE_RATIO == 0 ? i : first;
		}
		assert_int_equal((events & NUCA_GET_SAMPLED) != 0, first < count);
		assert_true(first == count ||
			    !nuca_backend_push(toy.backend, 0, (void **)burst, count));
		assert_int_equal(nuca_backend_put(toy.backend, 0, (void **)burst, count, false),
				 first);
		toy_put(&toy, 0, burst + first, count - first);
	}
	for (unsigned number = 0; number < 310; number += TOY_SAMPLE_RATIO)
		assert_true(seen[number]);
	toy_check_and_free(&toy);
}

static uint32_t
free_on(const struct toy *toy, unsigned cpu)
{
	return toy->backend->local_of[cpu]->set.count + toy->backend->local_of[cpu]->depth;
}

static void
a_call_moves_and_searches_little_in_a_large_pool(void **state UNUSED)
{
	enum {
		LARGE = 1 << 18
	};
	struct toy toy = toy_create((struct toy_conf){.count = LARGE});
	static struct toy_object *all[LARGE];

	toy_get(&toy, 0, all, LARGE);
	toy_put(&toy, 0, all, LARGE);
	toy_get(&toy, 1, all, 2000);
	assert_int_equal(free_on(&toy, 0), LARGE - 2000);
	toy_put(&toy, 1, all, 2000);
	toy_check_and_free(&toy);

	/* CPU 0's home begins half way up. One get gives up before that, and later ones go on. */
	toy = toy_create((struct toy_conf){.count = LARGE, .steers = true, .may_give_way = true});
	for (uint32_t i = 0; i < LARGE / 2; i += TOY_HOMES)
		nuca_index_set_tag(&toy.backend->conf.index, &toy.objects[i], NUCA_TAG_HOME + 1);
	for (unsigned i = 0; i < 4; i++)
		toy_get(&toy, 0, &all[i], 1);
	assert_true(all[0]->number < LARGE / 2 && all[3]->number >= LARGE / 2);
	toy_put(&toy, 0, all, 4);
	toy_check_and_free(&toy);
}

static void
move(const struct toy *toy, unsigned from, unsigned to, unsigned count)
{
	struct toy_object *burst[BURST];

	for (unsigned done = 0; done < count; done += BURST) {
		toy_get(toy, from, burst, BURST);
		toy_put(toy, to, burst, BURST);
	}
}

/* Leaves the shared set far above its lowest, so that gets may fetch ahead. */
static void
dip(const struct toy *toy, unsigned count)
{
	static struct toy_object *held[1 << 13];

	toy_get(toy, 2, held, count);
	toy_put(toy, 3, held, count);
}

static void
only_a_receiver_fetches_far_ahead(void **state UNUSED)
{
	for (unsigned steers = 0; steers < 2; steers++) {
		struct toy toy = toy_create((struct toy_conf){.count = 1 << 15, .steers = steers});
		uint32_t most = 0;

		dip(&toy, 1 << 13);
		move(&toy, 1, 1, BURST);
		assert_in_range(free_on(&toy, 1), BURST, 256);
		move(&toy, 0, 3, 2 * NUCA_REVIEW_PERIOD);
		for (unsigned i = 0; i < 64; i++) {
			move(&toy, 0, 3, BURST);
			most = NUCA_MAX(most, free_on(&toy, 0));
		}
		assert_int_equal(most > 256, !steers);
		toy_check_and_free(&toy);
	}
}

static void
a_peak_shows_in_objects_that_were_fetched_ahead(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 1 << 14});
	static struct toy_object *held[1 << 14];
	unsigned count = 1 << 13;

	dip(&toy, 1 << 12);
	move(&toy, 0, 3, 2 * NUCA_REVIEW_PERIOD);
	while (free_on(&toy, 0) < 768)
		move(&toy, 0, 3, BURST);
	toy_get(&toy, 1, held, count);
	for (; free_on(&toy, 0) >= 100; count += 100)
		assert_true(nuca_backend_get(toy.backend, 0, (void **)&held[count], 100, false) &
			    NUCA_GET_PEAK);
	toy_put(&toy, 0, held, count);
	toy_check_and_free(&toy);
}

static void
the_tail_comes_after_what_other_cpus_keep(void **state UNUSED)
{
	enum {
		SIZE = 8192,
		BODY = SIZE - SIZE / 256
	};
	struct toy toy = toy_create((struct toy_conf){.count = SIZE});
	static struct toy_object *held[BODY];

	dip(&toy, SIZE / 2);
	move(&toy, 1, 1, BURST);
	for (unsigned i = 0; i < BODY; i++) {
		toy_get(&toy, 0, &held[i], 1);
		assert_in_range(held[i]->number, 0, BODY - 1);
	}
	toy_put(&toy, 0, held, BODY);
	toy_check_and_free(&toy);
}

static void
a_small_pool_does_not_pay_for_every_cpu(void **state UNUSED)
{
	static const uint16_t llcs[512];
	struct toy toy = toy_create((struct toy_conf){.count = 255, .steers = true});
	struct nuca_backend_conf conf = toy.backend->conf;

	conf.cpus = NUCA_COUNT(llcs);
	assert_in_range(nuca_backend_bytes(&conf, llcs), 0, 40 * NUCA_KIB);
	toy_check_and_free(&toy);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_cpu_gets_every_free_object_or_none),
		cmocka_unit_test(objects_come_back_in_address_order),
		cmocka_unit_test(new_objects_reach_a_cache_in_the_order_that_suits_the_machine),
		cmocka_unit_test(objects_stay_in_the_llc_that_freed_them),
		cmocka_unit_test(the_nearest_homes_come_first),
		cmocka_unit_test(parked_objects_are_the_last_resort),
		cmocka_unit_test(cool_goes_round_all_but_the_tail_and_hot_does_not),
		cmocka_unit_test(a_second_free_loses_nothing_and_counts_no_more),
		cmocka_unit_test(auto_gives_way_where_steering_cannot_pay),
		cmocka_unit_test(a_named_policy_never_gives_way),
		cmocka_unit_test(a_foreign_object_goes_home_at_its_first_free),
		cmocka_unit_test(a_lock_is_taken_from_the_dead_but_not_from_the_slow),
		cmocka_unit_test(objects_that_died_with_a_get_stop_counting),
		cmocka_unit_test(a_put_stops_at_an_address_that_is_no_objects),
		cmocka_unit_test(no_sampled_object_passes_unannounced),
		cmocka_unit_test(a_call_moves_and_searches_little_in_a_large_pool),
		cmocka_unit_test(only_a_receiver_fetches_far_ahead),
		cmocka_unit_test(a_peak_shows_in_objects_that_were_fetched_ahead),
		cmocka_unit_test(the_tail_comes_after_what_other_cpus_keep),
		cmocka_unit_test(a_small_pool_does_not_pay_for_every_cpu),
	};

	nuca_lock_join(scratch_path("alive"));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
