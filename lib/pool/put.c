/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where freed objects go when the CPU's stack cannot simply take them. They are counted as put
 * before any other CPU can find them, so the totals are never too low for a get to go by.
 */
#include "pool/backend.h"

/* Objects that are sorted in one go: a whole flush of DPDK's largest cache. */
#define BATCH 768

/* A set drops an object that was freed twice. Counting it as taken keeps the totals true. */
static void
add_to(struct nuca_local *local, struct nuca_set *set, const uint32_t *numbers, unsigned count)
{
	unsigned dropped = nuca_set_add(set, numbers, count);

	if (dropped > 0)
		nuca_total_add(&local->totals.gets, dropped);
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

static void
share(struct nuca_backend *backend, struct nuca_local *local, const uint32_t *numbers,
      unsigned count)
{
	struct nuca_shared *shared = &backend->shared[local->llc];

	nuca_shared_lock(backend, shared);
	add_to(local, &shared->set, numbers, count);
	if (nuca_local_route(backend, local) == NULL) {
		unlock_with_any_tag(backend, shared);
		return;
	}
	for (unsigned i = 0; i < count; i++) {
		uint8_t tag = (uint8_t)NUCA_READ_ONCE(backend->conf.index.entries[numbers[i]]);

		lower_to(&shared->lowest[tag], numbers[i] / NUCA_WORD_BITS);
		lower_to(&shared->lowest[NUCA_TAG_UNPARKED], numbers[i] / NUCA_WORD_BITS);
	}
	nuca_unlock(&shared->lock);
}

void
nuca_local_unstack(const struct nuca_backend *backend, struct nuca_local *local,
		   struct nuca_set *set)
{
	struct nuca_index index = backend->conf.index;

	while (local->depth > 0) {
		unsigned count = NUCA_MIN(local->depth, NUCA_MAX_IN_TRANSIT);
		void *const *objects = &local->stack[local->depth - count];
		uint32_t numbers[NUCA_MAX_IN_TRANSIT];

		for (unsigned i = 0; i < count; i++)
			numbers[i] = nuca_index_number(&index, &backend->conf.index, objects[i]);
		NUCA_WRITE_ONCE(local->depth, local->depth - count);
		add_to(local, set, numbers, count);
	}
}

static void
empty_stack(struct nuca_backend *backend, struct nuca_local *local)
{
	struct nuca_shared *shared = &backend->shared[local->llc];

	if (local->set.count + local->depth <= local->set_limit) {
		nuca_local_unstack(backend, local, &local->set);
		return;
	}
	nuca_shared_lock(backend, shared);
	nuca_local_unstack(backend, local, &shared->set);
	unlock_with_any_tag(backend, shared);
}

/* For objects that suit this CPU. */
static void
keep(struct nuca_backend *backend, struct nuca_local *local, const uint32_t *numbers,
     unsigned count)
{
	if (count <= NUCA_MAX_STACKED_BURST) {
		if (local->depth + count > NUCA_STACK_SIZE)
			empty_stack(backend, local);
		for (unsigned i = 0; i < count; i++)
			local->stack[local->depth + i] =
				nuca_entry_object(&backend->conf.index.entries[numbers[i]]);
		__atomic_store_n(&local->depth, local->depth + count, __ATOMIC_RELEASE);
	} else if (local->set.count + count <= local->set_limit) {
		add_to(local, &local->set, numbers, count);
	} else {
		share(backend, local, numbers, count);
	}
}

/* Returns how many objects it freed, which is fewer if it met a stray or a sampled one. */
static unsigned
put_batch(struct nuca_backend *backend, struct nuca_local *local, void *const *objects,
	  unsigned count)
{
	struct nuca_index index = backend->conf.index;
	uint32_t kept[BATCH], foreign[BATCH];
	unsigned done = nuca_local_count_kept(local, index, objects, count, kept),
		 kept_count = done;

	for (; done < count; done++) {
		size_t number = nuca_index_number(&index, &backend->conf.index, objects[done]);
		uint64_t tag = number != SIZE_MAX ? nuca_index_tag_at(&index, number, objects[done])
						  : NUCA_TAG_STRAY;

		if (__builtin_expect(tag >= NUCA_TAG_STRAY || tag == NUCA_TAG_SAMPLED, 0))
			break;
		if (local->keeps[tag])
			kept[kept_count++] = (uint32_t)number;
		else
			foreign[done - kept_count] = (uint32_t)number;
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
