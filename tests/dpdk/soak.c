/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Usage: pool_soak EAL_OPTIONS -- OBJECTS [SECONDARIES]
 *
 * Gets and puts OBJECTS objects on lcores and on threads that come and go, and passes some between
 * threads and processes through mailboxes. Each object records whether it is out, so one that is
 * handed out twice shows at once. The primary waits for its secondaries, then counts the pool.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_launch.h>

#include <nucaslice/mempool.h>

#include "util/util.h"

#define POOL_SIZE 16383
#define MAX_BURST 96
#define EXTRA_THREADS 3
#define OBJECTS_PER_THREAD_LIFE 2000000
#define MAILBOXES 16

/* A burst that waits for any thread to take it. A ring would spin on threads that are preempted. */
struct mailbox {
	uint32_t state; /* empty, busy or full */
	uint32_t count;
	uint32_t *objects[MAX_BURST];
};

enum {
	EMPTY,
	BUSY,
	FULL
};

/* In the pool's private area. */
struct shared {
	uint32_t secondaries_done;
	uint64_t moved;
	struct mailbox mailboxes[MAILBOXES];
};

static struct rte_mempool *pool;
static struct shared *shared;
static int64_t objects_left;

static void
mark(uint32_t **objects, unsigned count, uint32_t out)
{
	for (unsigned i = 0; i < count; i++)
		if (__atomic_exchange_n(objects[i], out, __ATOMIC_RELAXED) == out)
			rte_exit(EXIT_FAILURE, "object %p was handed out twice\n",
				 (void *)objects[i]);
}

static void
put(uint32_t **objects, unsigned count)
{
	mark(objects, count, 0);
	rte_mempool_put_bulk(pool, (void **)objects, count);
}

/* Leaves the burst in the box, and frees the one that was there. */
static bool
swap_with(struct mailbox *box, uint32_t **objects, unsigned count)
{
	uint32_t state = __atomic_exchange_n(&box->state, BUSY, __ATOMIC_ACQUIRE);

	if (state == BUSY)
		return false;
	if (state == FULL)
		put(box->objects, box->count);
	memcpy(box->objects, objects, count * sizeof(*objects));
	box->count = count;
	__atomic_store_n(&box->state, FULL, __ATOMIC_RELEASE);
	return true;
}

static void
churn(uint64_t limit)
{
	uint64_t seed = nuca_now_ns(), moved = 0;

	while (moved < limit && __atomic_load_n(&objects_left, __ATOMIC_RELAXED) > 0) {
		unsigned batch = 0;

		/* Now and then it trades, and in between it has the calm that opens a cache. */
		for (bool trades = nuca_random_below(&seed, 4) == 0; batch < 50000;) {
			unsigned count = 1 + nuca_random_below(&seed, MAX_BURST);
			uint32_t *objects[MAX_BURST];

			if (rte_mempool_get_bulk(pool, (void **)objects, count) != 0)
				rte_exit(EXIT_FAILURE,
					 "refused %u objects while enough were free\n", count);
			mark(objects, count, 1);
			if (!trades ||
			    !swap_with(&shared->mailboxes[seed % MAILBOXES], objects, count))
				put(objects, count);
			batch += count;
		}
		moved += batch;
		__atomic_fetch_sub(&objects_left, batch, __ATOMIC_RELAXED);
	}
	__atomic_fetch_add(&shared->moved, moved, __ATOMIC_RELAXED);
}

static int
run_lcore(void *unused __rte_unused)
{
	churn(UINT64_MAX);
	return 0;
}

static void *
live_briefly(void *unused __rte_unused)
{
	cpu_set_t anywhere;

	memset(&anywhere, 0xff, sizeof(anywhere));
	sched_setaffinity(0, sizeof(anywhere), &anywhere);
	churn(OBJECTS_PER_THREAD_LIFE);
	return NULL;
}

static void
run_threads(void)
{
	rte_eal_mp_remote_launch(run_lcore, NULL, SKIP_MAIN);
	while (__atomic_load_n(&objects_left, __ATOMIC_RELAXED) > 0) {
		pthread_t threads[EXTRA_THREADS];

		for (unsigned i = 0; i < EXTRA_THREADS; i++)
			if (pthread_create(&threads[i], NULL, live_briefly, NULL) != 0)
				rte_exit(EXIT_FAILURE, "cannot start a thread\n");
		churn(OBJECTS_PER_THREAD_LIFE);
		for (unsigned i = 0; i < EXTRA_THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	rte_eal_mp_wait_lcore();
}

static void
clear_object(struct rte_mempool *mp __rte_unused, void *unused __rte_unused, void *object,
	     unsigned index __rte_unused)
{
	*(uint32_t *)object = 0;
}

static void
create_pool(void)
{
	pool = rte_mempool_create_empty("soak", POOL_SIZE, 200, 256, sizeof(*shared), SOCKET_ID_ANY,
					0);
	if (pool == NULL || rte_mempool_set_ops_byname(pool, NUCA_MEMPOOL_OPS, NULL) != 0 ||
	    rte_mempool_populate_default(pool) != POOL_SIZE)
		rte_exit(EXIT_FAILURE, "cannot create the pool\n");
	rte_mempool_obj_iter(pool, clear_object, NULL);
	memset(rte_mempool_get_priv(pool), 0, sizeof(*shared));
}

/* Only this process's. One that was killed may have been in the middle of flushing its own. */
static void
flush_caches(void)
{
	unsigned lcore;

	RTE_LCORE_FOREACH(lcore)
		rte_mempool_cache_flush(rte_mempool_default_cache(pool, lcore), pool);
}

/* Takes every object once more, which shows that none is lost and none is there twice. */
static unsigned
count_lost(void)
{
	uint32_t *object;
	unsigned found = 0;

	for (unsigned i = 0; i < MAILBOXES; i++)
		if (shared->mailboxes[i].state == FULL)
			put(shared->mailboxes[i].objects, shared->mailboxes[i].count);
	flush_caches();
	for (; rte_mempool_generic_get(pool, (void **)&object, 1, NULL) == 0; found++)
		mark(&object, 1, 1);
	return POOL_SIZE - found;
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	bool primary = rte_eal_process_type() == RTE_PROC_PRIMARY;
	struct nuca_mempool_stats stats = {0};
	unsigned long secondaries;
	unsigned lost;

	if (used < 0 || argc - used < 2)
		rte_exit(EXIT_FAILURE, "usage: pool_soak EAL_OPTIONS -- OBJECTS [SECONDARIES]\n");
	objects_left = strtoll(argv[used + 1], NULL, 10);
	secondaries = argc - used > 2 ? strtoul(argv[used + 2], NULL, 10) : 0;
	if (primary)
		create_pool();
	else if ((pool = rte_mempool_lookup("soak")) == NULL)
		rte_exit(EXIT_FAILURE, "the primary has no pool\n");
	shared = rte_mempool_get_priv(pool);
	puts("ready");
	fflush(stdout);
	run_threads();
	if (!primary) {
		flush_caches();
		__atomic_fetch_add(&shared->secondaries_done, 1, __ATOMIC_RELEASE);
		return rte_eal_cleanup();
	}
	while (__atomic_load_n(&shared->secondaries_done, __ATOMIC_ACQUIRE) < secondaries)
		usleep(10000);
	nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats);
	lost = count_lost();
	printf("%" PRIu64 " objects got and put, %u lost, %" PRIu64 " stolen, policy %s\n",
	       shared->moved, lost, stats.steals, nuca_policy_name(stats.policy));
	rte_mempool_free(pool);
	rte_eal_cleanup();
	return lost != 0;
}
