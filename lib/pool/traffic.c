/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reviews each CPU's traffic after every few thousand objects. Steering pays only on a CPU that
 * recycles the objects of its own homes. On any other it adds work and cache misses, so under
 * `auto` such a CPU gives way, and behaves as in an unsteered pool.
 */
#include "pool/backend.h"

/* The first periods may be spent on the mbufs that another lcore put into this one's RX rings. */
#define PERIODS_TO_CONVERGE 3
/* One object of another home in a period is not yet trade. */
#define FOREIGN_ALLOWED 1
/* A CPU only passes objects on, or only frees them, if one count is this many times the other. */
#define ONE_WAY_RATIO 2
/* A sampled object is cold, and costs a microsecond or two, so this pace keeps that under 2%. */
#define TICK_NS 125000
#define MIN_TICK_GETS 32
#define MAX_TICK_GETS 32768

/* A tenant's CPU that does not steer takes any object that is not parked. */
static const struct nuca_route unparked = {.own = 1, .length = 1, .order = {NUCA_TAG_UNPARKED}};

static bool
has_given_way(enum nuca_cpu_state state)
{
	return state == NUCA_CPU_TRADES || state == NUCA_CPU_SMALL_HOME;
}

const struct nuca_route *
nuca_local_route(const struct nuca_backend *backend, const struct nuca_local *local)
{
	if (backend->conf.steers && !has_given_way(local->state))
		return nuca_backend_route(backend, local->cpu);
	return backend->conf.parks ? &unparked : NULL;
}

/* A CPU that has no home, or does not steer, keeps all but parked and sampled objects. */
static void
set_state(const struct nuca_backend *backend, struct nuca_local *local, enum nuca_cpu_state state)
{
	const struct nuca_route *route;
	unsigned homes;

	NUCA_WRITE_ONCE(local->state, state);
	route = nuca_local_route(backend, local);
	homes = route != NULL && route != &unparked ? NUCA_READ_ONCE(route->own) : 0;
	local->keeps[NUCA_TAG_HOMELESS] = homes == 0;
	memset(&local->keeps[NUCA_TAG_HOME], homes == 0, NUCA_MAX_SLICES * sizeof(bool));
	for (unsigned i = 0; i < homes; i++)
		local->keeps[NUCA_READ_ONCE(route->order[i])] = true;
}

static void
start_period(struct nuca_local *local)
{
	NUCA_WRITE_ONCE(local->reviewed[1].gets, local->reviewed[0].gets);
	NUCA_WRITE_ONCE(local->reviewed[1].away, local->reviewed[0].away);
	local->reviewed[0] = local->totals;
}

/* What the CPU has kept is handed out once more, and then freed to where it now belongs. */
static void
restart(const struct nuca_backend *backend, struct nuca_local *local, uint32_t epoch)
{
	/* New tags void what the shared sets knew about where each tag's objects are. */
	for (unsigned llc = 0; backend->conf.parks && llc < backend->llc_count; llc++) {
		nuca_shared_lock(backend, &backend->shared[llc]);
		for (unsigned tag = 0; tag < backend->conf.index.mask_count; tag++)
			NUCA_WRITE_ONCE(backend->shared[llc].lowest[tag], 0);
		nuca_unlock(&backend->shared[llc].lock);
	}
	local->set_limit = local->bad_periods = 0;
	local->tick_at = backend->conf.index.mask_count > 0 || backend->conf.samples > 0
				 ? local->totals.gets + MIN_TICK_GETS
				 : UINT64_MAX;
	set_state(backend, local, NUCA_CPU_STEERS);
	start_period(local);
	local->epoch = epoch;
}

static enum nuca_cpu_state
classify(const struct nuca_totals *now, const struct nuca_totals *then)
{
	uint64_t puts = now->puts - then->puts, gets = now->gets - then->gets;
	uint64_t foreign = now->foreign - then->foreign, away = now->away - then->away;

	if (puts > ONE_WAY_RATIO * gets || gets > ONE_WAY_RATIO * puts)
		return NUCA_CPU_TRADES;
	if (foreign <= FOREIGN_ALLOWED)
		return NUCA_CPU_AT_HOME;
	return away > foreign / 2 ? NUCA_CPU_SMALL_HOME : NUCA_CPU_TRADES;
}

static void
end_period(const struct nuca_backend *backend, struct nuca_local *local)
{
	enum nuca_cpu_state state = classify(&local->totals, &local->reviewed[0]);

	local->bad_periods = state == NUCA_CPU_AT_HOME ? 0 : local->bad_periods + 1;
	if (backend->conf.may_give_way && !has_given_way(local->state) && state != local->state &&
	    (state == NUCA_CPU_AT_HOME || local->bad_periods >= PERIODS_TO_CONVERGE))
		set_state(backend, local, state);
	/* Only where the stack stands in for DPDK's cache is it worth the cost of revoking. */
	if (backend->conf.cached && local->tick_at != UINT64_MAX &&
	    local->totals.gets + local->totals.puts >= local->bias_at)
		nuca_bias_to_caller(&local->lock);
	start_period(local);
}

void
nuca_traffic_review(struct nuca_backend *backend, struct nuca_local *local)
{
	uint32_t epoch = __atomic_load_n(&backend->epoch, __ATOMIC_ACQUIRE);

	if (local->epoch != epoch)
		restart(backend, local, epoch);
	else if (local->totals.puts - local->reviewed[0].puts >= NUCA_REVIEW_PERIOD ||
		 local->totals.gets - local->reviewed[0].gets >= NUCA_REVIEW_PERIOD)
		end_period(backend, local);
}

/* The gap is random, so that it cannot fall in step with a pattern in the program's calls. */
void
nuca_traffic_tick(struct nuca_local *local)
{
	uint64_t now = nuca_now_ns(), gets = local->totals.gets;
	uint64_t gap = (gets - local->tick_gets) * TICK_NS / (now - local->tick_ns + 1);

	gap = NUCA_MIN(NUCA_MAX(gap, MIN_TICK_GETS), MAX_TICK_GETS);
	local->tick_gets = gets;
	local->tick_ns = now;
	local->tick_at = gets + gap / 2 + nuca_random_below(&now, (uint32_t)gap);
}

struct nuca_cpu_stats
nuca_traffic_stats(const struct nuca_backend *backend, unsigned cpu)
{
	const struct nuca_local *local = nuca_local_of(backend, cpu);
	struct nuca_cpu_stats stats = {0};
	uint64_t gets_then, away_then, away;

	if (local == NULL || local->cpu != cpu)
		return stats;
	gets_then = NUCA_READ_ONCE(local->reviewed[1].gets);
	away_then = NUCA_READ_ONCE(local->reviewed[1].away);
	away = NUCA_READ_ONCE(local->totals.away);
	stats.recent = NUCA_READ_ONCE(local->totals.gets) - gets_then;
	stats.steals = away;
	stats.state = NUCA_READ_ONCE(local->state);
	/* A CPU that has given way, or has no home, does not look at homes, so it claims none. */
	if (backend->conf.steers && !has_given_way(stats.state) &&
	    NUCA_READ_ONCE(nuca_backend_route(backend, cpu)->own) > 0)
		stats.recent_at_home = stats.recent - NUCA_MIN(stats.recent, away - away_then);
	return stats;
}
