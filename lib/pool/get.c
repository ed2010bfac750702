/* SPDX-License-Identifier: BSD-3-Clause */
/* Where objects come from when the CPU's stack has too few. */
#include "pool/traffic.h"

/* A smaller get fetches this many into the stack, so that the next ones are quick. */
#define STACK_REFILL 32
/* Attempts before a get stops every other CPU. Others may take the objects that it has found. */
#define ATTEMPTS_WITH_OWN_LOCK 3
#define ANY_TAG NUCA_MAX_TAGS

/*
 * `cool` goes round the whole pool, so that an object has long left the private caches of the CPU
 * that freed it. The other modes take the lowest addresses, and so keep the fewest objects in use.
 */
static void
take_any(const struct nuca_backend *backend, struct nuca_shared *shared,
	 struct nuca_request *request)
{
	bool chooses = backend->handoff == NUCA_HANDOFF_AUTO;
	unsigned wanted = request->missing;

	if (chooses ? !shared->handoff.hot : backend->handoff == NUCA_HANDOFF_COOL)
		shared->sweep = nuca_set_take(&shared->set, shared->sweep, NULL, backend->addresses,
					      request);
	if (request->missing > 0) {
		nuca_set_take_lowest(&shared->set, backend->addresses, request);
		shared->sweep = shared->set.lowest;
	}
	if (chooses &&
	    nuca_handoff_count(&shared->handoff, backend->size, wanted - request->missing))
		nuca_handoff_advance(&shared->handoff, backend->size, nuca_now_ns());
}

static void
take_from(const struct nuca_backend *backend, struct nuca_local *local, struct nuca_shared *shared,
	  unsigned tag, struct nuca_request *request)
{
	if (NUCA_READ_ONCE(shared->set.count) == 0 ||
	    (tag != ANY_TAG && NUCA_READ_ONCE(shared->lowest[tag]) == backend->index.words))
		return;
	nuca_lock(&shared->lock);
	if (tag == ANY_TAG)
		take_any(backend, shared, request);
	else
		NUCA_WRITE_ONCE(shared->lowest[tag],
				nuca_set_take(&shared->set, shared->lowest[tag],
					      nuca_index_mask(&backend->index, tag),
					      backend->addresses, request));
	if (shared->set.count < shared->fewest) {
		shared->fewest = shared->set.count;
		NUCA_WRITE_ONCE(local->peak_check_at, 0);
	}
	nuca_unlock(&shared->lock);
}

/* The shared set to look in at the nth try: the CPU's own LLC, the others, and then the tail. */
static struct nuca_shared *
nth_shared(const struct nuca_backend *backend, const struct nuca_local *local, unsigned nth)
{
	unsigned llc = local->llc + nth;

	if (nth == backend->llc_count)
		return &backend->shared[nth];
	return &backend->shared[llc < backend->llc_count ? llc : llc - backend->llc_count];
}

/* Takes at most `limit` objects. */
static void
take_shared(const struct nuca_backend *backend, struct nuca_local *local, unsigned tag,
	    unsigned limit, struct nuca_request *request)
{
	unsigned others = request->missing - NUCA_MIN(request->missing, limit);

	request->missing -= others;
	for (unsigned nth = 0; nth <= backend->llc_count && request->missing > 0; nth++)
		take_from(backend, local, nth_shared(backend, local, nth), tag, request);
	request->missing += others;
}

static void
take_from_homes(const struct nuca_backend *backend, struct nuca_local *local,
		struct nuca_request *request)
{
	const struct nuca_route *route = local->route;
	unsigned own = route->own, turn = local->turn++;

	for (unsigned i = 0; route->interleave && i < own; i++)
		take_shared(backend, local, route->order[(turn + i) % own],
			    (request->missing + own - i - 1) / (own - i), request);
	for (unsigned i = 0; i < own && request->missing > 0; i++)
		take_shared(backend, local, route->order[i], UINT32_MAX, request);
}

/* Takes only objects that suit this CPU. It may then keep as many more as it had to fetch. */
static void
take_own(struct nuca_backend *backend, struct nuca_local *local, struct nuca_request *request)
{
	uint64_t limit;

	if (local->set.count > 0)
		nuca_set_take_lowest(&local->set, backend->addresses, request);
	if (request->missing == 0)
		return;
	limit = (uint64_t)local->set_limit + request->missing;
	if (local->route == NULL)
		take_shared(backend, local, ANY_TAG, UINT32_MAX, request);
	else
		take_from_homes(backend, local, request);
	local->set_limit = (uint32_t)NUCA_MIN(limit - request->missing, backend->size);
}

/* Takes from the homes of others, nearest first. Parked objects are the `last_resort`. */
static void
take_foreign(const struct nuca_backend *backend, struct nuca_local *local, bool last_resort,
	     struct nuca_request *request)
{
	const struct nuca_route *route = local->route;

	for (unsigned i = route->own; i < route->length && request->missing > 0; i++)
		take_shared(backend, local, route->order[i], UINT32_MAX, request);
	if (last_resort)
		take_shared(backend, local, ANY_TAG, UINT32_MAX, request);
}

/* The stack is used from its top, so the lowest addresses go in last. */
static void
refill_stack(struct nuca_backend *backend, struct nuca_local *local)
{
	void *objects[1 + STACK_REFILL];
	struct nuca_request request = {&objects[STACK_REFILL], -1, STACK_REFILL};

	take_own(backend, local, &request);
	nuca_local_push(local, request.next + 1, STACK_REFILL - request.missing);
}

/* The best objects go where the caller will use them first. */
static bool
take(struct nuca_backend *backend, struct nuca_local *local, bool last_resort, void **objects,
     unsigned count)
{
	bool from_end = backend->cached;
	struct nuca_request request;
	unsigned stacked, away;

	if (local->depth < count && count < STACK_REFILL)
		refill_stack(backend, local);
	stacked = NUCA_MIN(local->depth, count);
	nuca_local_pop(local, from_end ? objects + count - stacked : objects, stacked);
	request =
		from_end ? (struct nuca_request){objects + count - stacked - 1, -1, count - stacked}
			 : (struct nuca_request){objects + stacked, 1, count - stacked};
	if (request.missing > 0)
		take_own(backend, local, &request);
	away = request.missing;
	if (away > 0 && local->route != NULL)
		take_foreign(backend, local, last_resort, &request);
	if (request.missing > 0) {
		nuca_local_share(backend, local, from_end ? objects + request.missing : objects,
				 count - request.missing);
		return false;
	}
	nuca_total_add(&local->totals.gets, count);
	nuca_total_add(&local->totals.away, away);
	return true;
}

static uint64_t
kept_by(const struct nuca_local *local)
{
	return (uint64_t)NUCA_READ_ONCE(local->depth) + NUCA_READ_ONCE(local->set.count);
}

/* How many of `count` objects the CPU cannot find without the parts of other CPUs. */
static unsigned
shortfall(const struct nuca_backend *backend, const struct nuca_local *local, unsigned count)
{
	uint64_t found = kept_by(local);

	for (unsigned nth = 0; nth <= backend->llc_count && found < count; nth++)
		found += NUCA_READ_ONCE(nth_shared(backend, local, nth)->set.count);
	return found < count ? count - (unsigned)found : 0;
}

/* Makes other CPUs share what they keep, until `wanted` objects are found. It waits for none. */
static void
reclaim(struct nuca_backend *backend, struct nuca_local *local, unsigned wanted)
{
	unsigned given = __atomic_load_n(&backend->locals_given, __ATOMIC_ACQUIRE);
	uint64_t found = 0;

	for (unsigned i = 1; i < given && found < wanted; i++) {
		struct nuca_local *other = &backend->locals[(local - backend->locals + i) % given];

		if (kept_by(other) == 0 || !nuca_try_lock(&other->lock))
			continue;
		found += kept_by(other);
		nuca_local_share_all(backend, other);
		nuca_unlock(&other->lock);
	}
	__atomic_fetch_add(&local->reclaimed, NUCA_MIN(found, wanted), __ATOMIC_RELAXED);
	NUCA_WRITE_ONCE(local->peak_check_at, 0);
}

/* A process that was killed in the middle of a get has left objects that still count as free. */
static void
correct_totals(const struct nuca_backend *backend, struct nuca_local *local)
{
	int64_t excess = nuca_backend_count_at_most(backend);

	for (unsigned llc = 0; llc <= backend->llc_count; llc++)
		excess -= backend->shared[llc].set.count;
	nuca_total_add(&local->totals.gets, (uint64_t)NUCA_MAX(excess, 0));
}

/* With every CPU's lock held, no object is on the move, so the answer is final. */
static bool
take_with_all_locks(struct nuca_backend *backend, struct nuca_local *local, void **objects,
		    unsigned count)
{
	bool taken;

	for (unsigned i = 0; i < backend->local_count; i++)
		nuca_lock(&backend->locals[i].lock);
	for (unsigned i = 0; i < __atomic_load_n(&backend->locals_given, __ATOMIC_ACQUIRE); i++)
		nuca_local_share_all(backend, &backend->locals[i]);
	taken = take(backend, local, true, objects, count);
	if (!taken)
		correct_totals(backend, local);
	for (unsigned i = 0; i < backend->local_count; i++)
		nuca_unlock(&backend->locals[i].lock);
	return taken;
}

int
nuca_backend_get_slowly(struct nuca_backend *backend, unsigned cpu, void **objects, unsigned count)
{
	struct nuca_local *local = nuca_backend_local(backend, cpu);

	for (unsigned attempt = 0; attempt < ATTEMPTS_WITH_OWN_LOCK; attempt++) {
		unsigned short_by = shortfall(backend, local, count);
		bool taken;

		if (short_by > 0 && nuca_backend_count_at_most(backend) < count)
			return -ENOBUFS;
		if (short_by > 0 || attempt > 0)
			reclaim(backend, local, short_by > 0 ? short_by : count);
		nuca_lock(&local->lock);
		nuca_traffic_review(backend, local);
		taken = take(backend, local, attempt > 0, objects, count);
		nuca_unlock(&local->lock);
		if (taken)
			return 0;
	}
	return take_with_all_locks(backend, local, objects, count) ? 0 : -ENOBUFS;
}
