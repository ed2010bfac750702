/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where objects come from when the CPU's stack has too few. A get first moves what it lacks into
 * the CPU's own set, and only then takes any out, so one that fails has nothing to give back.
 */
#include "pool/backend.h"

/* A small get fetches ahead, as DPDK's cache would, so that it seldom needs a shared lock. */
#define MAX_FETCH_AHEAD 256
/* So does every get of a pipeline's receiver, which soon uses up whatever it keeps. */
#define MAX_RECEIVER_FETCH 1024
/* A get looks in vain for a home's objects in so many words, and then takes any. */
#define PATIENCE 1024
/* Attempts before a get stops every other CPU. Others may take the objects that it has seen. */
#define ATTEMPTS_WITH_OWN_LOCK 3
/* A CPU checks for a peak after this many gets for each CPU, since a check reads them all. */
#define PEAK_CHECK_PERIOD 16384
#define ANY_TAG NUCA_MAX_TAGS

static unsigned
kept_by(const struct nuca_local *local)
{
	return NUCA_READ_ONCE(local->depth) + NUCA_READ_ONCE(local->set.count);
}

/*
 * `cool` goes round the whole pool, so that an object has long left the private caches of the CPU
 * that freed it. `hot` takes the lowest addresses, and so keeps the fewest objects in use.
 */
static void
move_any(const struct nuca_backend *backend, struct nuca_local *local, struct nuca_shared *shared,
	 struct nuca_search *search)
{
	unsigned wanted = search->missing, options = shared->handoff.options;
	struct nuca_set *own = &local->set;

	if (!(options & NUCA_OPTION_HOT))
		shared->sweep = nuca_set_move(own, &shared->set, shared->sweep, NULL, search);
	if (search->missing > 0)
		shared->sweep = nuca_set_move(own, &shared->set, shared->set.lowest, NULL, search);
	local->to_prefetch = (options & NUCA_OPTION_PREFETCH) ? own->count : 0;
	if (backend->conf.handoff == NUCA_HANDOFF_AUTO)
		nuca_handoff_count(&shared->handoff, backend->conf.size, wanted - search->missing,
				   nuca_now_ns);
}

static void
fetch_from(struct nuca_backend *backend, struct nuca_local *local, struct nuca_shared *shared,
	   unsigned tag, struct nuca_search *search)
{
	const struct nuca_index *index = &backend->conf.index;

	if (NUCA_READ_ONCE(shared->set.count) == 0 ||
	    (tag != ANY_TAG &&
	     (search->patience == 0 || NUCA_READ_ONCE(shared->lowest[tag]) == index->words)))
		return;
	nuca_shared_lock(backend, shared);
	if (tag == ANY_TAG)
		move_any(backend, local, shared, search);
	else
		NUCA_WRITE_ONCE(shared->lowest[tag],
				nuca_set_move(&local->set, &shared->set, shared->lowest[tag],
					      nuca_index_mask(index, tag), search));
	if (shared->set.count < shared->fewest) {
		NUCA_WRITE_ONCE(shared->fewest, shared->set.count);
		__atomic_fetch_add(&backend->lows, 1, __ATOMIC_RELAXED);
	}
	nuca_unlock(&shared->lock);
}

/* Fetches at most `limit` objects from `sets` shared sets: its LLC's, the others, then the tail. */
static void
fetch(struct nuca_backend *backend, struct nuca_local *local, unsigned sets, unsigned tag,
      unsigned limit, struct nuca_search *search)
{
	unsigned others = search->missing - NUCA_MIN(search->missing, limit);
	unsigned llcs = backend->llc_count;

	search->missing -= others;
	for (unsigned nth = 0; nth < sets && search->missing > 0; nth++)
		fetch_from(backend, local,
			   &backend->shared[nth < llcs ? (local->llc + nth) % llcs : nth], tag,
			   search);
	search->missing += others;
}

/* Fetches only objects that suit this CPU. It may then keep as many more as it had to fetch. */
static void
fetch_own(struct nuca_backend *backend, struct nuca_local *local, unsigned sets,
	  struct nuca_search *search)
{
	const struct nuca_route *route = nuca_local_route(backend, local);
	unsigned own = route != NULL ? NUCA_READ_ONCE(route->own) : 0, turn = local->turn++;
	uint64_t limit = (uint64_t)local->set_limit + search->missing;

	if (route == NULL)
		fetch(backend, local, sets, ANY_TAG, UINT32_MAX, search);
	for (unsigned i = 0; own > 1 && NUCA_READ_ONCE(route->interleave) && i < own; i++)
		fetch(backend, local, sets, NUCA_READ_ONCE(route->order[(turn + i) % own]),
		      (search->missing + own - i - 1) / (own - i), search);
	for (unsigned i = 0; i < own; i++)
		fetch(backend, local, sets, NUCA_READ_ONCE(route->order[i]), UINT32_MAX, search);
	local->set_limit = (uint32_t)NUCA_MIN(limit - search->missing, backend->conf.size);
}

/* Fetches from other homes, nearest first, and then any. Parked ones and the tail come last. */
static void
fetch_foreign(struct nuca_backend *backend, struct nuca_local *local, bool last_resort,
	      struct nuca_search *search)
{
	const struct nuca_route *route = nuca_local_route(backend, local);
	unsigned sets = backend->llc_count, wanted = search->missing;

	for (unsigned i = route != NULL ? NUCA_READ_ONCE(route->own) : 0;
	     route != NULL && i < NUCA_READ_ONCE(route->length) && search->missing > 0; i++)
		fetch(backend, local, sets, NUCA_READ_ONCE(route->order[i]), UINT32_MAX, search);
	if (last_resort || !backend->conf.parks)
		fetch(backend, local, sets + last_resort, ANY_TAG, UINT32_MAX, search);
	nuca_total_add(&local->totals.away, route != NULL ? wanted - search->missing : 0);
}

/* Takes what other CPUs keep. Unless the caller holds `all_locks`, it passes busy CPUs by. */
static void
reclaim(struct nuca_backend *backend, struct nuca_local *local, bool all_locks,
	struct nuca_search *search)
{
	unsigned given = __atomic_load_n(&backend->locals_given, __ATOMIC_ACQUIRE);
	unsigned wanted = search->missing;

	for (unsigned i = 1; i < given && search->missing > 0; i++) {
		struct nuca_local *other = &backend->locals[(local - backend->locals + i) % given];

		if (kept_by(other) == 0 || (!all_locks && !nuca_local_lock(other, false)))
			continue;
		if (other->set.count < search->missing)
			nuca_local_unstack(backend, other, &other->set);
		nuca_set_move(&local->set, &other->set, other->set.lowest, NULL, search);
		other->set_limit = 0;
		if (!all_locks)
			nuca_unlock(&other->lock.lock);
	}
	nuca_total_add(&local->totals.away, wanted - search->missing);
	local->peak_check_at = 0;
}

static bool
only_gets(const struct nuca_local *local)
{
	return local->totals.gets > 2 * local->totals.puts + NUCA_REVIEW_PERIOD;
}

/* Makes the CPU keep at least `count` objects, or returns how many are missing. */
static unsigned
gather(struct nuca_backend *backend, struct nuca_local *local, unsigned count, unsigned attempt)
{
	const struct nuca_shared *shared = &backend->shared[local->llc];
	bool receives = only_gets(local) && nuca_local_route(backend, local) == NULL;
	struct nuca_search search = {.patience = PATIENCE};

	if (kept_by(local) < count && (receives || count <= NUCA_MAX_STACKED_BURST)) {
		/* Fetching further would hide the peak, which is noted at a set's new lows. */
		int64_t spare = NUCA_READ_ONCE(shared->set.count);

		spare = NUCA_MAX(spare - NUCA_READ_ONCE(shared->fewest), NUCA_MAX_IN_TRANSIT);
		search.missing = NUCA_MIN(spare, receives ? MAX_RECEIVER_FETCH : MAX_FETCH_AHEAD);
		fetch_own(backend, local, 1, &search);
	}
	search.missing = count - NUCA_MIN(kept_by(local), count);
	if (search.missing > 0)
		fetch_own(backend, local, backend->llc_count, &search);
	if (search.missing > 0)
		fetch_foreign(backend, local, attempt > 0, &search);
	if (search.missing > 0)
		reclaim(backend, local, attempt == ATTEMPTS_WITH_OWN_LOCK, &search);
	return search.missing;
}

/* A prefetch for reading, as far as L2, costs least when the program only reads the lines. */
static void
take_from_set(const struct nuca_backend *backend, struct nuca_local *local, void **objects,
	      unsigned count, bool from_end)
{
	void **next = from_end ? objects + count - 1 : objects;
	ptrdiff_t step = from_end ? -1 : 1;

	nuca_set_take(&local->set, &backend->conf.index, next, step, count);
	count = NUCA_MIN(count, local->to_prefetch);
	for (local->to_prefetch -= count; count > 0; count--, next += step) {
		__builtin_prefetch(*next, 0, 2);
		__builtin_prefetch((char *)*next + NUCA_LINE, 0, 2);
	}
}

/* The lowest addresses go first, or last `from_end`. A stack is used from its top. */
static void
take_kept(const struct nuca_backend *backend, struct nuca_local *local, bool from_end,
	  void **objects, unsigned count)
{
	unsigned stacked, refill_to = count < NUCA_MAX_IN_TRANSIT ? count : 0;

	/* The stack makes the next small gets quick. A CPU that only gets has use for all of it. */
	if (only_gets(local) && count <= NUCA_MAX_STACKED_BURST)
		refill_to = NUCA_STACK_SIZE;
	while (local->depth < refill_to && local->set.count > 0) {
		unsigned refill = NUCA_MIN(NUCA_MIN(local->set.count, NUCA_MAX_IN_TRANSIT),
					   NUCA_STACK_SIZE - local->depth);

		take_from_set(backend, local, &local->stack[local->depth], refill, true);
		__atomic_store_n(&local->depth, local->depth + refill, __ATOMIC_RELEASE);
	}
	stacked = NUCA_MIN(local->depth, count);
	nuca_local_pop(local, from_end ? objects + count - stacked : objects, stacked);
	if (stacked < count)
		take_from_set(backend, local, from_end ? objects : objects + stacked,
			      count - stacked, from_end);
}

/* After a new low on any CPU, each get may be a peak until this CPU has used what it kept. */
static bool
may_be_peak(const struct nuca_backend *backend, struct nuca_local *local, unsigned count)
{
	uint32_t lows = NUCA_READ_ONCE(backend->lows);
	uint64_t gets = local->totals.gets;

	if (lows != local->lows)
		local->peaks_until = gets + kept_by(local);
	local->lows = lows;
	if (gets - count >= local->peaks_until && gets < local->peak_check_at)
		return false;
	local->peak_check_at =
		gets + (uint64_t)PEAK_CHECK_PERIOD * NUCA_READ_ONCE(backend->locals_given);
	return true;
}

static int
take(struct nuca_backend *backend, struct nuca_local *local, void **objects, unsigned count,
     bool refill, unsigned attempt)
{
	/*
	 * A CPU's own objects do best from the lowest up, and on Intel so do new ones. Elsewhere
	 * those come in the ring's order, which a loop that never calls again then keeps.
	 */
	bool from_end = refill && (backend->conf.rising || kept_by(local) >= count);
	unsigned sampled, events = 0;

	nuca_traffic_review(backend, local);
	if (local->totals.gets + count > local->tick_at)
		events = NUCA_GET_TICK;
	sampled = gather(backend, local, count, attempt);
	if (sampled > 0 && nuca_queue_get(backend->samples, objects, sampled) < 0)
		return -ENOBUFS;
	if (sampled == 0 && events != 0 && count > 0)
		sampled = nuca_queue_get(backend->samples, objects, 1) == 0;
	take_kept(backend, local, from_end, objects + sampled, count - sampled);
	nuca_total_add(&local->totals.gets, count);
	if (events != 0)
		nuca_traffic_tick(local);
	if (sampled > 0) {
		/* The sample's place is random: a program may leak only the last of a burst. */
		void **other = &objects[nuca_random_below(&(uint64_t){local->tick_at}, count)];
		void *first = objects[0];

		objects[0] = *other;
		*other = first;
		nuca_total_add(&local->totals.away, backend->conf.steers ? sampled : 0);
		events |= NUCA_GET_SAMPLED;
	}
	return (int)events | (may_be_peak(backend, local, count) ? NUCA_GET_PEAK : 0);
}

/*
 * With every CPU's lock held no object is on the move, so the answer is final. The totals can then
 * be corrected for the objects that killed processes have lost, which still count as free.
 */
static int
take_with_all_locks(struct nuca_backend *backend, struct nuca_local *local, void **objects,
		    unsigned count, bool refill)
{
	int64_t lost = backend->filled;
	int result;

	for (unsigned i = 0; i < backend->local_count; i++) {
		nuca_local_lock(&backend->locals[i], true);
		lost -= kept_by(&backend->locals[i]);
	}
	for (unsigned i = 0; i <= backend->llc_count; i++) {
		nuca_shared_lock(backend, &backend->shared[i]);
		lost -= backend->shared[i].set.count;
		nuca_unlock(&backend->shared[i].lock);
	}
	lost += (int64_t)(nuca_backend_total(backend, true) - nuca_backend_total(backend, false)) -
		nuca_queue_count(backend->samples);
	nuca_total_add(&local->totals.gets, (uint64_t)NUCA_MAX(lost, 0));
	result = take(backend, local, objects, count, refill, ATTEMPTS_WITH_OWN_LOCK);
	for (unsigned i = 0; i < backend->local_count; i++)
		nuca_unlock(&backend->locals[i].lock.lock);
	return result;
}

/* It reads other CPUs' totals only if no one place has enough. A sum could count objects twice. */
static bool
must_fail(const struct nuca_backend *backend, unsigned cpu, unsigned count)
{
	const struct nuca_local *local = nuca_local_of(backend, cpu);

	if (local != NULL &&
	    (NUCA_READ_ONCE(local->depth) >= count || NUCA_READ_ONCE(local->set.count) >= count))
		return false;
	return NUCA_READ_ONCE(backend->shared[backend->llc_of[cpu]].set.count) < count &&
	       nuca_backend_count(backend).most < count;
}

int
nuca_backend_get(struct nuca_backend *backend, unsigned cpu, void **objects, unsigned count,
		 bool refill)
{
	int result = -ENOBUFS;

	for (unsigned attempt = 0; result < 0 && !must_fail(backend, cpu, count); attempt++) {
		struct nuca_local *local = nuca_backend_local(backend, cpu);

		if (attempt == ATTEMPTS_WITH_OWN_LOCK)
			return take_with_all_locks(backend, local, objects, count, refill);
		nuca_local_lock(local, true);
		result = take(backend, local, objects, count, refill, attempt);
		nuca_unlock(&local->lock.lock);
	}
	return result;
}
