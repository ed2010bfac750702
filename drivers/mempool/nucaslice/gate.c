/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

/* Counts both gets and puts, so it is many turns of the largest RX ring. */
#define STREAK_TO_OPEN 65536
#define MAX_RELAPSES 6
/* How long a closed gate watches before it concludes that the lcore cannot converge. */
#define WINDOW 16384
#define STARVED_SHARE 8
/* Where nothing pokes the cache, a relaxed gate looks again after this many objects. */
#define RELAXED_WINDOW (64 * WINDOW)

/* One call from an lcore. */
struct call {
	struct nuca_pool *pool;
	struct nuca_gate *gate;
	struct rte_mempool_cache *cache;
	unsigned cpu;
	bool on_behalf_of_cache; /* a flush or a refill */
};

static struct call
begin_call(struct rte_mempool *mp, unsigned lcore, const void *table)
{
	struct nuca_pool *pool = mp->pool_data;
	struct rte_mempool_cache *cache = &mp->local_cache[lcore];

	return (struct call){
		.pool = pool,
		.gate = &pool->gates[lcore],
		.cache = cache,
		.cpu = nuca_store_cpu(pool->store),
		.on_behalf_of_cache =
			(uintptr_t)table - (uintptr_t)cache->objs < sizeof(cache->objs),
	};
}

static void
enter(struct nuca_gate *gate, enum nuca_gate_state state)
{
	*gate = (struct nuca_gate){.state = state, .relapses = gate->relapses};
}

/* Each relapse doubles the proof needed, so a trickle of foreign objects keeps the gate shut. */
static void
relapse(struct nuca_gate *gate)
{
	gate->relapses += gate->relapses < MAX_RELAPSES;
	enter(gate, NUCA_GATE_CLOSED);
}

static void
review_closed(struct nuca_gate *gate)
{
	if (gate->streak >= (uint32_t)STREAK_TO_OPEN << gate->relapses) {
		enter(gate, NUCA_GATE_OPEN);
	} else if (gate->freed + gate->got >= WINDOW) {
		/* It only frees, or its homes are too small for it: speed is all that is left. */
		if (gate->got == 0 || gate->stolen > gate->got / STARVED_SHARE)
			enter(gate, NUCA_GATE_RELAXED);
		gate->freed = gate->got = gate->stolen = 0;
	}
}

static void
account(struct nuca_gate *gate, unsigned count, unsigned foreign)
{
	gate->streak = foreign > 0 ? 0 : gate->streak + count;
	if (gate->state == NUCA_GATE_CLOSED)
		review_closed(gate);
	else if (gate->state == NUCA_GATE_OPEN && foreign > 0)
		relapse(gate);
	else if (gate->state == NUCA_GATE_RELAXED && gate->freed + gate->got >= RELAXED_WINDOW)
		enter(gate, NUCA_GATE_CLOSED);
}

static uint32_t
wanted_size(const struct call *call)
{
	return call->gate->state == NUCA_GATE_CLOSED ? 0 : call->pool->cache_size;
}

/* Makes the cache agree with the gate, as far as this call allows. */
static void
apply(const struct call *call)
{
	struct rte_mempool_cache *cache = call->cache;
	uint32_t *threshold = nuca_cache_threshold(cache), size = wanted_size(call);

	if (threshold != NULL)
		NUCA_POKE(*threshold, size > 0 ? call->pool->cache_threshold : 0);
	if (call->on_behalf_of_cache)
		return;
	cache->size = size;
	if (size == 0 && cache->len > 0) {
		unsigned count = cache->len;

		cache->len = 0;
		nuca_store_put_sorted(call->pool->store, call->cpu, cache->objs, count);
	}
}

/* The watcher zeroes the threshold of open caches, because a balanced loop never calls by itself.
 */
static bool
was_poked(const struct call *call)
{
	uint32_t *threshold = nuca_cache_threshold(call->cache);

	return call->gate->state != NUCA_GATE_CLOSED && threshold != NULL &&
	       NUCA_PEEK(*threshold) != call->pool->cache_threshold;
}

/* Checks what a poked lcore is recycling: the burst that it frees, and its cache. */
static void
inspect(const struct call *call, unsigned count, unsigned foreign)
{
	struct nuca_store *store = call->pool->store;
	unsigned cached = call->on_behalf_of_cache ? 0 : call->cache->len;

	if (call->gate->state == NUCA_GATE_RELAXED) {
		enter(call->gate, NUCA_GATE_CLOSED);
		return;
	}
	foreign += nuca_store_count_foreign(store, call->cpu, call->cache->objs, cached);
	nuca_tally_note(&store->tallies[call->cpu], count + cached, foreign);
	if (foreign > 0)
		relapse(call->gate);
}

int
nuca_gate_put(struct rte_mempool *mp, unsigned lcore, void *const *objects, unsigned count)
{
	struct call call = begin_call(mp, lcore, objects);
	struct rte_mempool_cache *cache = call.cache;
	unsigned foreign;

	/*
	 * Intel's vector PMDs flush objs[size..len) themselves once len reaches the threshold, then
	 * set len to size. With the threshold at 0 that range can be negative, so take everything.
	 */
	if (unlikely(objects == &cache->objs[cache->size] && cache->len < cache->size)) {
		objects = cache->objs;
		count = cache->len;
		cache->size = 0;
	}
	foreign = nuca_store_put_sorted(call.pool->store, call.cpu, objects, count);
	call.gate->freed += count;
	if (unlikely(was_poked(&call)))
		inspect(&call, count, foreign);
	else
		account(call.gate, count, foreign);
	apply(&call);
	return 0;
}

/*
 * DPDK follows a failed refill with a direct call for just the shortfall. That call may resize the
 * cache, and needs fewer objects, so it may get by without stealing.
 */
static bool
should_refuse_refill(const struct call *call, unsigned count)
{
	const struct nuca_store *store = call->pool->store;

	if (!call->on_behalf_of_cache || call->gate->refused)
		return false;
	if (call->cache->size != wanted_size(call))
		return call->cache->len == 0;
	return call->gate->state == NUCA_GATE_OPEN && store->steers && call->cache->len == 0 &&
	       nuca_store_count_own(store, call->cpu) < count;
}

int
nuca_gate_get(struct rte_mempool *mp, unsigned lcore, void **objects, unsigned count)
{
	struct call call = begin_call(mp, lcore, objects);
	bool poked = was_poked(&call);
	int stolen;

	call.gate->refused = should_refuse_refill(&call, count);
	if (call.gate->refused)
		return -ENOBUFS;
	stolen = nuca_store_get(call.pool->store, call.cpu, objects, count);
	if (stolen < 0)
		return stolen;
	call.gate->got += count;
	call.gate->stolen += (unsigned)stolen;
	account(call.gate, count, call.pool->store->steers ? (unsigned)stolen : 0);
	/* A poke is left for the next put to answer. */
	if (!poked || call.cache->size != wanted_size(&call))
		apply(&call);
	return 0;
}

void
nuca_gates_install(struct rte_mempool *mp, struct nuca_gate *gates)
{
	struct nuca_pool *pool = mp->pool_data;
	uint32_t *threshold = nuca_cache_threshold(&mp->local_cache[0]);

	pool->cache_size = mp->local_cache[0].size;
	pool->cache_threshold = threshold != NULL ? *threshold : 0;
	pool->gates = gates;
	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		struct call call = begin_call(mp, lcore, NULL);

		apply(&call);
	}
}
