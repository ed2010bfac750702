/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where freed objects go when the CPU's stack cannot simply take them. They are counted as put
 * before any other CPU can find them, so the totals are never too low for a get to go by.
 */
#include "pool/backend.h"

/* Objects that are sorted in one go: a whole flush of DPDK's largest cache. */
#define BATCH 768

/*
 * A set drops an object that was freed twice, and stops at a stray. Counting all that it did not
 * add as taken keeps the totals true. Returns how many objects came before any stray.
 */
static unsigned
add_to(const struct nuca_backend *backend, struct nuca_local *local, struct nuca_set *set,
       void *const *objects, unsigned count)
{
	uint32_t expected = set->count + count;
	unsigned done = nuca_set_add(set, &backend->conf.index, objects, count);

	if (set->count != expected)
		nuca_total_add(&local->totals.gets, expected - set->count);
	return done;
}

static void
lower_to(uint32_t *lowest, uint32_t word)
{
	if (word < *lowest)
		NUCA_WRITE_ONCE(*lowest, word);
}

/* Lets CPUs that steer find new objects whose tags nobody has looked at. */
static void
unlock_with_any_tag(const struct nuca_backend *backend, struct nuca_shared *shared)
{
	for (unsigned tag = 0; tag < backend->conf.index.mask_count; tag++)
		lower_to(&shared->lowest[tag], shared->set.lowest);
	nuca_unlock(&shared->lock);
}

static unsigned
share(struct nuca_backend *backend, struct nuca_local *local, void *const *objects, unsigned count)
{
	struct nuca_shared *shared = &backend->shared[local->llc];
	struct nuca_index index = backend->conf.index;

	nuca_shared_lock(backend, shared);
	count = add_to(backend, local, &shared->set, objects, count);
	if (nuca_local_route(backend, local) == NULL) {
		unlock_with_any_tag(backend, shared);
		return count;
	}
	for (unsigned i = 0; i < count; i++) {
		size_t number = nuca_index_number(&index, &backend->conf.index, objects[i]);

		lower_to(&shared->lowest[nuca_index_tag_at(&index, number, objects[i])],
			 number / NUCA_WORD_BITS);
		lower_to(&shared->lowest[NUCA_TAG_UNPARKED], number / NUCA_WORD_BITS);
	}
	nuca_unlock(&shared->lock);
	return count;
}

void
nuca_local_unstack(const struct nuca_backend *backend, struct nuca_local *local,
		   struct nuca_set *set)
{
	while (local->depth > 0) {
		unsigned count = NUCA_MIN(local->depth, NUCA_MAX_IN_TRANSIT);

		NUCA_WRITE_ONCE(local->depth, local->depth - count);
		add_to(backend, local, set, &local->stack[local->depth], count);
	}
}

/* For objects that suit this CPU. Only a long burst may have strays: see add_to(). */
static unsigned
keep(struct nuca_backend *backend, struct nuca_local *local, void *const *objects, unsigned count)
{
	struct nuca_shared *shared = &backend->shared[local->llc];
	bool overflows = local->depth + count > NUCA_STACK_SIZE;

	if (count > NUCA_MAX_STACKED_BURST && local->set.count + count > local->set_limit)
		return share(backend, local, objects, count);
	if (count > NUCA_MAX_STACKED_BURST)
		return add_to(backend, local, &local->set, objects, count);
	if (overflows && local->set.count + local->depth <= local->set_limit) {
		nuca_local_unstack(backend, local, &local->set);
	} else if (overflows) {
		nuca_shared_lock(backend, shared);
		nuca_local_unstack(backend, local, &shared->set);
		unlock_with_any_tag(backend, shared);
	}
	memcpy(&local->stack[local->depth], objects, count * sizeof(*objects));
	__atomic_store_n(&local->depth, local->depth + count, __ATOMIC_RELEASE);
	return count;
}

bool
nuca_local_keeps_all(const struct nuca_backend *backend, const struct nuca_local *local,
		     void *const *objects, size_t count)
{
	const struct nuca_index index = backend->conf.index;

#pragma GCC unroll 8
	for (void *const *end = objects + count; objects < end; objects++)
		if (!nuca_local_keeps(local, &index, *objects))
			return false;
	return true;
}

/* Returns how many objects it freed, which is fewer if it met a stray or a sampled one. */
static unsigned
put_batch(struct nuca_backend *backend, struct nuca_local *local, void *const *objects,
	  unsigned count)
{
	void *kept[BATCH], *foreign[BATCH];
	unsigned done = 0, kept_count = 0;

	/* The flush of a cache that needs no sorting is checked as it enters a set, in one pass. */
	if ((count > NUCA_MAX_STACKED_BURST && backend->conf.samples == 0 &&
	     nuca_local_route(backend, local) == NULL) ||
	    nuca_local_keeps_all(backend, local, objects, count)) {
		nuca_total_add(&local->totals.puts, count);
		return keep(backend, local, objects, count);
	}
	for (; done < count; done++) {
		uint64_t tag = nuca_index_tag(&backend->conf.index, objects[done]);

		if (tag >= NUCA_TAG_STRAY || tag == NUCA_TAG_SAMPLED)
			break;
		if (local->keeps[tag])
			kept[kept_count++] = objects[done];
		else
			foreign[done - kept_count] = objects[done];
	}
	nuca_total_add(&local->totals.puts, done);
	local->totals.foreign += done - kept_count;
	if (kept_count > 0)
		keep(backend, local, kept, kept_count);
	if (kept_count < done)
		share(backend, local, foreign, done - kept_count);
	return done;
}

unsigned
nuca_backend_put(struct nuca_backend *backend, unsigned cpu, void *const *objects, unsigned count,
		 bool samples_seen)
{
	struct nuca_local *local = nuca_backend_local(backend, cpu);
	unsigned done = 0, step = 1;

	nuca_local_lock(local, true);
	nuca_traffic_review(backend, local);
	for (; done < count && step > 0; done += step) {
		step = put_batch(backend, local, objects + done, NUCA_MIN(BATCH, count - done));
		if (step > 0 || !samples_seen ||
		    nuca_index_tag(&backend->conf.index, objects[done]) != NUCA_TAG_SAMPLED)
			continue;
		nuca_total_add(&local->totals.puts, ++step);
		nuca_queue_put(backend->samples, &objects[done], 1);
	}
	nuca_unlock(&local->lock.lock);
	return done;
}
