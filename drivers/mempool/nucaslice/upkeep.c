/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a pool does from time to time: it times CPUs that may have moved, and takes up a tenant's
 * new colours. Both happen in short steps inside gets, and no thread ever waits for another's step.
 */
#include <stdlib.h>

#include "pool.h"

/* A CPU that gives no trustworthy row in this many steps is left until its next turn. */
#define MAX_STEPS 200
/* Between steps of at most 200 us, so that the lcore can empty its RX ring again. */
#define STEP_GAP_NS 2000000
#define RECOLORED_PER_STEP 512

int
nuca_upkeep_start(struct nuca_private *priv)
{
	unsigned cpus = priv->steering->machine->info.cpu_count;

	if (priv->settings.follow_ms == 0 || !nuca_steering_active(priv->steering))
		return 0;
	priv->step_at_ns = malloc(cpus * sizeof(*priv->step_at_ns));
	if (priv->step_at_ns == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		priv->step_at_ns[cpu] = nuca_now_ns() + priv->settings.follow_ms * 1000000ULL;
	priv->follower = nuca_steering_follower(priv->steering, MAX_STEPS);
	return priv->follower != NULL ? 0 : -ENOMEM;
}

static void
pair_anew(struct nuca_private *priv, unsigned cpu, const float *row)
{
	struct nuca_backend *backend = ((struct nuca_pool *)priv->mp->pool_data)->backend;
	const struct nuca_route *route = nuca_backend_route(backend, cpu);
	struct nuca_steering *steering = priv->steering;

	for (unsigned i = 0; i < steering->cpu_count; i++) {
		float *known = &steering->rows[i * steering->slices];

		if (steering->cpus[i] != (int)cpu ||
		    !nuca_row_has_moved(known, row, steering->slices,
					route->order[0] - NUCA_TAG_HOME))
			continue;
		memcpy(known, row, steering->slices * sizeof(*row));
		if (nuca_pairing_update(&priv->builder->pairing) == 0)
			nuca_pairing_routes(&priv->builder->pairing, backend);
		nuca_log(NUCA_LOG_DEBUG, "pool %s: CPU %u has moved, and its home is now slice %u",
			 priv->mp->name, cpu, route->order[0] - NUCA_TAG_HOME);
	}
}

/* CPUs have the one follower in turn. One that stops calling loses it after a few refusals. */
static enum nuca_follow_state
time_cpu(struct nuca_private *priv, unsigned cpu)
{
	enum nuca_follow_state state;

	if (priv->timed_cpu != cpu && priv->patience > 0 && --priv->patience > 0)
		return NUCA_FOLLOW_TIMING;
	if (priv->timed_cpu != cpu)
		nuca_follower_restart(priv->follower);
	priv->timed_cpu = cpu;
	state = nuca_follower_step(priv->follower);
	priv->patience = state == NUCA_FOLLOW_TIMING ? 4 * priv->steering->cpu_count : 0;
	if (state == NUCA_FOLLOW_DONE) {
		pair_anew(priv, cpu, nuca_follower_row(priv->follower));
		nuca_follower_release_row(priv->follower);
	}
	return state;
}

/* Only the tags change. When all have, each CPU looks for its objects afresh. */
static void
recolor(struct nuca_private *priv, uint64_t colors)
{
	struct nuca_backend *backend = ((struct nuca_pool *)priv->mp->pool_data)->backend;
	uint32_t left = colors != priv->colors ? priv->builder->count : priv->to_recolor;
	uint32_t step = NUCA_MIN(left, RECOLORED_PER_STEP);

	NUCA_WRITE_ONCE(priv->colors, colors);
	NUCA_WRITE_ONCE(priv->to_recolor, left - step);
	nuca_builder_tag(priv->builder,
			 colors == nuca_every_color(priv->steering->coloring) ? 0 : colors,
			 left - step, step);
	if (step > 0 && step == left)
		__atomic_fetch_add(&backend->epoch, 1, __ATOMIC_RELEASE);
}

void
nuca_upkeep(struct nuca_private *priv, unsigned cpu)
{
	uint64_t colors = priv->tenant != NULL ? nuca_tenant_colors(priv->tenant) : 0;
	bool times =
		priv->step_at_ns != NULL && nuca_now_ns() >= NUCA_READ_ONCE(priv->step_at_ns[cpu]);
	bool recolors;

	colors &= nuca_every_color(priv->steering->coloring);
	recolors = colors != 0 &&
		   (colors != NUCA_READ_ONCE(priv->colors) || NUCA_READ_ONCE(priv->to_recolor) > 0);
	if ((!times && !recolors) || __atomic_exchange_n(&priv->busy, true, __ATOMIC_ACQUIRE))
		return;
	if (recolors) {
		recolor(priv, colors);
	} else {
		bool goes_on = time_cpu(priv, cpu) == NUCA_FOLLOW_TIMING;
		uint64_t rest_ns = goes_on ? STEP_GAP_NS : priv->settings.follow_ms * 1000000ULL;

		NUCA_WRITE_ONCE(priv->step_at_ns[cpu], nuca_now_ns() + rest_ns);
	}
	__atomic_store_n(&priv->busy, false, __ATOMIC_RELEASE);
}

int
nuca_mempool_retime(struct rte_mempool *mp)
{
	const struct nuca_pool *pool = nuca_pool_of(mp);
	struct nuca_private *priv = pool != NULL ? nuca_pool_private(pool) : NULL;
	int result;

	if (pool == NULL)
		return -EINVAL;
	if (priv == NULL || !pool->facts.steering)
		return nuca_fail(ENOTSUP, "this process does not steer pool %s", mp->name);
	if (__atomic_exchange_n(&priv->busy, true, __ATOMIC_ACQUIRE))
		return 0;
	if (priv->follower == NULL)
		priv->follower = nuca_steering_follower(priv->steering, MAX_STEPS);
	if (priv->follower == NULL)
		result = -errno;
	else
		result = time_cpu(priv, nuca_backend_cpu(pool->backend)) == NUCA_FOLLOW_DONE;
	__atomic_store_n(&priv->busy, false, __ATOMIC_RELEASE);
	return result;
}
