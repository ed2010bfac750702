/* SPDX-License-Identifier: BSD-3-Clause */
/* The backend under threads. This also runs under ThreadSanitizer. */
#include <pthread.h>
#include <unistd.h>

#include "toy_pool.h"

#define THREADS 6
#define MAX_BURST 48
#define STEPS 20000

struct worker {
	pthread_t thread;
	const struct toy *toy;
	uint32_t id;
	unsigned refusals, clashes, overcounts;
};

/* `holder` is not atomic, so that the sanitizer also checks that the backend orders its users. */
static void *
work(void *argument)
{
	struct worker *worker = argument;
	struct nuca_backend *backend = worker->toy->backend;
	uint64_t seed = worker->id;

	for (unsigned step = 0; step < STEPS; step++) {
		unsigned count = step % 2 ? MAX_BURST : 1 + nuca_random_below(&seed, MAX_BURST);
		struct toy_object *burst[MAX_BURST];

		if (toy_try_get(worker->toy, worker->id % TOY_CPUS, burst, count) < 0) {
			worker->refusals++;
			continue;
		}
		for (unsigned i = 0; i < count; i++)
			burst[i]->holder += worker->id;
		if (step % 64 == 0) {
			worker->overcounts +=
				nuca_backend_count(backend).least > worker->toy->count - count;
			sched_yield();
		}
		for (unsigned i = 0; i < count; i++)
			worker->clashes += (burst[i]->holder -= worker->id) != 0;
		toy_put(worker->toy, nuca_random_below(&seed, TOY_CPUS), burst, count);
	}
	return NULL;
}

/* With just enough objects for everyone, any refusal is a wrong one. */
static void
run_threads(bool steered, enum nuca_handoff handoff)
{
	struct toy toy = toy_create((struct toy_conf){.count = THREADS * MAX_BURST,
						      .steers = steered,
						      .two_llcs = true,
						      .samples = handoff == NUCA_HANDOFF_HOT,
						      .handoff = handoff});
	struct worker workers[THREADS];

	for (uint32_t i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){.toy = &toy, .id = i + 1};
		require(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
	}
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	for (unsigned i = 0; i < THREADS; i++) {
		assert_int_equal(workers[i].refusals, 0);
		assert_int_equal(workers[i].clashes, 0);
		assert_int_equal(workers[i].overcounts, 0);
	}
	toy_check_and_free(&toy);
}

static void
homes_lose_double_and_refuse_nothing(void **state UNUSED)
{
	run_threads(true, NUCA_HANDOFF_AUTO);
}

static void
unsteered_cpus_lose_double_and_refuse_nothing(void **state UNUSED)
{
	run_threads(false, NUCA_HANDOFF_AUTO);
	run_threads(false, NUCA_HANDOFF_HOT);
}

/* One thread recycles single objects, and claims the bias whenever another has revoked it. */
static void *
recycle(void *argument)
{
	struct worker *worker = argument;
	struct nuca_local *local = nuca_backend_local(worker->toy->backend, 0);

	while (NUCA_READ_ONCE(worker->id) != 0) {
		struct toy_object *object;

		if (NUCA_READ_ONCE(local->lock.favoured) == 0) {
			nuca_local_lock(local, true);
			nuca_bias_to_caller(&local->lock);
			nuca_unlock(&local->lock.lock);
		}
		toy_get(worker->toy, 0, &object, 1);
		worker->clashes += object->holder++ != 0;
		worker->clashes += --object->holder != 0;
		toy_put(worker->toy, 0, &object, 1);
	}
	return NULL;
}

static void
a_thread_takes_objects_from_a_biased_stack(void **state UNUSED)
{
	struct toy toy = toy_create((struct toy_conf){.count = 8});
	const struct nuca_local *local = nuca_backend_local(toy.backend, 0);
	struct worker owner = {.toy = &toy, .id = 1};

	nuca_bias_allow();
	require(pthread_create(&owner.thread, NULL, recycle, &owner) == 0);
	for (unsigned round = 0; round < 500; round++) {
		struct toy_object *objects[7];

		for (unsigned naps = 0; NUCA_READ_ONCE(local->lock.favoured) == 0 && naps < 20;
		     naps++)
			usleep(10);
		toy_get(&toy, round % 2, objects, 7);
		for (unsigned i = 0; i < 7; i++)
			assert_int_equal(objects[i]->holder++, 0);
		for (unsigned i = 0; i < 7; i++)
			objects[i]->holder--;
		toy_put(&toy, 0, objects, 7);
	}
	NUCA_WRITE_ONCE(owner.id, 0);
	pthread_join(owner.thread, NULL);
	assert_int_equal(owner.clashes, 0);
	if (local->lock.owner == 0)
		skip_because("the kernel does not allow membarrier()");
	toy_check_and_free(&toy);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(homes_lose_double_and_refuse_nothing),
		cmocka_unit_test(unsteered_cpus_lose_double_and_refuse_nothing),
		cmocka_unit_test(a_thread_takes_objects_from_a_biased_stack),
	};

	nuca_lock_join(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
