/* SPDX-License-Identifier: BSD-3-Clause */
#include "follow.h"

#include <stdlib.h>
#include <unistd.h>

#include "machine/threads.h"
#include "remote.h"
#include "thread.h"

/* A CPU that gives no trustworthy row in this many steps is left for the next pass. */
#define MAX_STEPS 200
/* Between steps of at most 200 us, which are taken from an lcore. */
#define STEP_GAP_US 5000
#define MAX_REST_NS 100000000

/* `index` is the CPU's place in the steering's list. The caller holds the creation's lock. */
static void
take_row(struct nuca_creation *creation, unsigned index, const float *row)
{
	struct nuca_steering *steering = creation->steering;
	struct nuca_builder *builder = creation->builder;
	const uint8_t *homes = builder->pairing.shares[index].order;
	float *known = &steering->rows[index * steering->slices];
	unsigned cpus = steering->machine->info.cpu_count;

	if (!nuca_row_has_moved(known, row, steering->slices, homes[0]))
		return;
	memcpy(known, row, steering->slices * sizeof(*row));
	if (nuca_pairing_update(&builder->pairing) < 0)
		return;
	nuca_pairing_routes(&builder->pairing, cpus, builder->routes);
	if (nuca_remote_write(creation, creation->remote.routes, builder->routes,
			      cpus * sizeof(*builder->routes)))
		nuca_remote_next_epoch(creation);
	nuca_log(NUCA_LOG_DEBUG, "pool %s: CPU %d has moved, and its home is now slice %u",
		 creation->name, steering->cpus[index], homes[0]);
}

static struct nuca_follower *
make_follower(const struct nuca_steering *steering)
{
	return nuca_steering_follower(steering, MAX_STEPS);
}

static enum nuca_follow_state
step_on(struct nuca_follower *follower, int cpu)
{
	enum nuca_follow_state state;
	cpu_set_t usual, there = nuca_only_cpu(cpu);

	if (sched_getaffinity(0, sizeof(usual), &usual) != 0 ||
	    sched_setaffinity(0, sizeof(there), &there) != 0)
		return NUCA_FOLLOW_GAVE_UP;
	state = nuca_follower_step(follower);
	sched_setaffinity(0, sizeof(usual), &usual);
	return state;
}

static bool
is_followed(struct nuca_creation *creation)
{
	bool followed;

	pthread_mutex_lock(&creation->lock);
	followed = creation->monitored && creation->retimings != NULL &&
		   creation->settings.follow_ms > 0;
	pthread_mutex_unlock(&creation->lock);
	return followed;
}

/* No lock is held on the lcore's CPU, because a real-time lcore may keep us waiting there. */
static void
retime_cpu(struct nuca_creation *creation, unsigned index)
{
	enum nuca_follow_state state = NUCA_FOLLOW_TIMING;

	while (state == NUCA_FOLLOW_TIMING && is_followed(creation)) {
		state = step_on(creation->follower, creation->steering->cpus[index]);
		usleep(STEP_GAP_US);
	}
	if (state != NUCA_FOLLOW_DONE)
		return;
	pthread_mutex_lock(&creation->lock);
	if (creation->monitored)
		take_row(creation, index, nuca_follower_row(creation->follower));
	pthread_mutex_unlock(&creation->lock);
	nuca_follower_release_row(creation->follower);
}

/* A CPU that has never called the pool may be another program's, and is left in peace. */
static bool
uses_pool(struct nuca_creation *creation, unsigned index)
{
	const struct nuca_backend *backend = NULL;
	const struct nuca_local *local = NULL;

	if (index < creation->steering->known_count)
		return true;
	pthread_mutex_lock(&creation->lock);
	if (creation->monitored &&
	    nuca_remote_read(creation, &backend, &creation->remote.pool->backend, sizeof(void *)))
		nuca_remote_read(creation, &local,
				 &backend->local_of[creation->steering->cpus[index]],
				 sizeof(void *));
	pthread_mutex_unlock(&creation->lock);
	return local != NULL;
}

static void
retime_lcores(struct nuca_creation *creation)
{
	if (creation->follower == NULL)
		creation->follower = make_follower(creation->steering);
	for (unsigned i = 0; creation->follower != NULL && i < creation->steering->cpu_count; i++)
		if (uses_pool(creation, i))
			retime_cpu(creation, i);
	creation->follow_at_ns = nuca_now_ns() + creation->settings.follow_ms * 1000000ULL;
}

static uint64_t
follow_pools(void)
{
	struct nuca_creation *creation = NULL;
	uint64_t rest_ns = 0;

	while ((creation = nuca_creation_next(creation)) != NULL) {
		if (!is_followed(creation))
			continue;
		if (nuca_now_ns() >= creation->follow_at_ns)
			retime_lcores(creation);
		rest_ns = NUCA_MIN(rest_ns > 0 ? rest_ns : MAX_REST_NS,
				   creation->settings.follow_ms * 1000000ULL);
	}
	return rest_ns;
}

int
nuca_follow_start(struct nuca_creation *creation)
{
	static struct nuca_thread thread = {.name = "nucaslice-time", .round = follow_pools};
	const struct nuca_steering *steering = creation->steering;

	if (!nuca_steering_active(steering))
		return 0;
	creation->retimings =
		calloc(steering->machine->info.cpu_count, sizeof(struct nuca_retiming));
	if (creation->retimings == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	creation->follow_at_ns = nuca_now_ns() + creation->settings.follow_ms * 1000000ULL;
	return creation->settings.follow_ms > 0 ? nuca_thread_wake(&thread) : 0;
}

void
nuca_follow_serve_lcores(struct nuca_creation *creation)
{
	const struct nuca_steering *steering = creation->steering;

	for (unsigned i = 0; creation->retimings != NULL && i < steering->cpu_count; i++) {
		struct nuca_retiming *retiming = &creation->retimings[steering->cpus[i]];
		const float *row;

		if (retiming->follower == NULL &&
		    __atomic_exchange_n(&retiming->wanted, false, __ATOMIC_RELAXED))
			__atomic_store_n(&retiming->follower, make_follower(steering),
					 __ATOMIC_RELEASE);
		row = retiming->follower != NULL ? nuca_follower_row(retiming->follower) : NULL;
		if (row != NULL) {
			take_row(creation, i, row);
			nuca_follower_release_row(retiming->follower);
		}
	}
}

int
nuca_mempool_retime(struct rte_mempool *mp)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	const struct nuca_creation *creation = pool != NULL ? nuca_creation_of(mp) : NULL;
	struct nuca_retiming *retiming;
	struct nuca_follower *follower;
	bool done;

	if (pool == NULL)
		return -EINVAL;
	if (creation == NULL || creation->retimings == NULL)
		return nuca_fail(ENOTSUP, "this process does not steer pool %s by a hash",
				 mp->name);
	retiming = &creation->retimings[nuca_backend_cpu(pool->backend)];
	follower = __atomic_load_n(&retiming->follower, __ATOMIC_ACQUIRE);
	if (follower == NULL)
		NUCA_WRITE_ONCE(retiming->wanted, true);
	if (follower == NULL || __atomic_exchange_n(&retiming->busy, true, __ATOMIC_ACQUIRE))
		return 0;
	done = nuca_follower_step(follower) == NUCA_FOLLOW_DONE;
	__atomic_store_n(&retiming->busy, false, __ATOMIC_RELEASE);
	return done;
}
