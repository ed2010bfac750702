/* SPDX-License-Identifier: BSD-3-Clause */
/* The backend under threads. This also runs under ThreadSanitizer. */
#include <pthread.h>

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

		if (nuca_backend_get(backend, worker->id % TOY_CPUS, (void **)burst, count) < 0) {
			worker->refusals++;
			continue;
		}
		for (unsigned i = 0; i < count; i++)
			burst[i]->holder += worker->id;
		if (step % 64 == 0) {
			worker->overcounts +=
				nuca_backend_count(backend) > worker->toy->count - count;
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

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(homes_lose_double_and_refuse_nothing),
		cmocka_unit_test(unsteered_cpus_lose_double_and_refuse_nothing),
	};

	nuca_lock_join(NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
