/* SPDX-License-Identifier: BSD-3-Clause */
/* The free lists behind an arena's cache: the bins, the unsorted list and remote frees. */
#include "arena/state.h"

#include <string.h>

#include "arena/misuse.h"

/* Each leaves the cache half full, so that alternating calls do not refill and flush in turn. */
#define REFILL 128
#define FLUSH 128
/* Bounds the time of one allocation. Only one that finds no memory sorts more than this. */
#define SORT_LIMIT NUCA_CACHE_SLOTS

static void
push_remote(struct nuca_size_class *size_class, const struct nuca_list *list)
{
	uintptr_t head = NUCA_READ_ONCE(size_class->remote);

	do
		nuca_link_set(list->tail, head);
	while (!__atomic_compare_exchange_n(&size_class->remote, &head, list->head, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED));
}

void
nuca_push_remote(struct nuca_size_class *size_class, void *const *objects, size_t count)
{
	struct nuca_list list = {0};

	nuca_list_push_all(&list, objects, count);
	if (count > 0)
		push_remote(size_class, &list);
}

void
nuca_free_remotely(struct nuca_arena *arena, struct nuca_size_class *size_class, void *object)
{
	if (arena->checked)
		nuca_misuse_note_free(object, size_class->lines, arena->number);
	nuca_push_remote(size_class, &object, 1);
}

void
nuca_give_back_all(struct nuca_arena *arena, struct nuca_size_class *size_class,
		   void *const *objects, size_t count)
{
	if (count == 0)
		return;
	pthread_mutex_lock(&arena->heap->lock);
	for (size_t i = 0; i < count; i++)
		nuca_give_back(arena, size_class, objects[i]);
	pthread_mutex_unlock(&arena->heap->lock);
}

/* `*chunk` is that of the object before, which saves most look-ups in the directory. */
static inline unsigned
slice_of(const struct nuca_chunk **chunk, const void *object)
{
	if (!nuca_likely(nuca_chunk_line(*chunk, object) < (*chunk)->lines)) {
		const struct nuca_chunk *found = nuca_chunk_of(object);

		if (found == NULL || found->slices == NULL)
			return NUCA_SLICE_UNKNOWN;
		*chunk = found;
	}
	return (*chunk)->slices[nuca_chunk_line(*chunk, object)];
}

static void
bin_by_slice(const struct nuca_target *target, struct nuca_list *bins, void *const *objects,
	     size_t count)
{
	static const struct nuca_chunk no_chunk;
	const struct nuca_chunk *chunk = &no_chunk;
	unsigned any_bits = 0, all_bits = UINT8_MAX;
	uint16_t slices[NUCA_CACHE_SLOTS];

	for (size_t i = 0; i < count; i++) {
		slices[i] = (uint16_t)slice_of(&chunk, objects[i]);
		any_bits |= slices[i];
		all_bits &= slices[i];
	}
	/* Lines that left a bin together tend to be freed together, so all may share a slice. */
	if (any_bits == all_bits) {
		nuca_list_push_all(&bins[target->rank[all_bits]], objects, count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		nuca_list_push(&bins[target->rank[slices[i]]], objects[i]);
}

static void
bin(struct nuca_arena *arena, struct nuca_size_class *size_class, void *const *objects,
    size_t count)
{
	if (size_class->bin_count == 1)
		nuca_list_push_all(size_class->bins, objects, count);
	else if (count > 0)
		bin_by_slice(&arena->target, size_class->bins, objects, count);
}

void
nuca_cache_flush(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	/* Other threads that allocate cannot take from the bins, but can from the remote list. */
	if (NUCA_READ_ONCE(size_class->shared))
		nuca_push_remote(size_class, size_class->cache, FLUSH);
	else
		bin(arena, size_class, size_class->cache, FLUSH);
	size_class->cached -= FLUSH;
	memmove(size_class->cache, size_class->cache + FLUSH, size_class->cached * sizeof(void *));
}

void
nuca_unsort(struct nuca_size_class *size_class)
{
	nuca_list_push_all(size_class->bins, size_class->cache, size_class->cached);
	size_class->cached = 0;
	for (unsigned i = size_class->bin_count; i-- > 0;)
		nuca_list_splice(&size_class->bins[i], &size_class->unsorted);
}

/*
 * Takes a batch of unsorted objects. With `keep`, those that match the target go to the bins. The
 * rest go back to the heap. Returns whether there were any.
 */
static bool
sort(struct nuca_arena *arena, struct nuca_size_class *size_class, bool keep)
{
	void *objects[SORT_LIMIT];
	size_t kept = 0, first_returned = SORT_LIMIT;
	bool mixed = NUCA_READ_ONCE(size_class->misplaced) != 0;

	if (size_class->unsorted == 0 && NUCA_READ_ONCE(size_class->remote) != 0)
		size_class->unsorted =
			__atomic_exchange_n(&size_class->remote, 0, __ATOMIC_ACQUIRE);
	if (size_class->unsorted == 0)
		return false;
	while (size_class->unsorted != 0 && kept < first_returned) {
		void *object = nuca_link_pop(&size_class->unsorted);

		if (keep && (!mixed || nuca_suits(arena, object, size_class->lines)))
			objects[kept++] = object;
		else
			objects[--first_returned] = object;
	}
	bin(arena, size_class, objects, kept);
	nuca_give_back_all(arena, size_class, objects + first_returned,
			   SORT_LIMIT - first_returned);
	return true;
}

/* Moves up to `most` objects into the cache, which must be empty. */
static bool
take_from_bin(struct nuca_size_class *size_class, struct nuca_list *bin, size_t most)
{
	size_t count = NUCA_MIN(bin->count, NUCA_MIN(most, REFILL));

	nuca_list_pop_all(bin, size_class->cache, count);
	size_class->cached = count;
	return count > 0;
}

/* `dynamic` reuses free lines from the nearest slice whose live lines do not yet fill it. */
static bool
take_nearest(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	const struct nuca_share *share = &arena->target.share;

	for (unsigned rank = 0; rank < share->count; rank++) {
		struct nuca_list *bin = &size_class->bins[rank];
		size_t held = NUCA_READ_ONCE(size_class->held_in_slice[share->order[rank]]);
		size_t used = held - NUCA_MIN(held, bin->count);

		if (used < arena->capacity &&
		    take_from_bin(size_class, bin, arena->capacity - used))
			return true;
	}
	return false;
}

static bool
take_from_bins(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	unsigned own = NUCA_MAX(size_class->bin_count - 1, 1);

	if (size_class->bin_count > 1 && arena->steering->policy == NUCA_POLICY_DYNAMIC &&
	    take_nearest(arena, size_class))
		return true;
	for (unsigned tried = 0; tried < own; tried++)
		if (take_from_bin(size_class, &size_class->bins[size_class->next_bin++ % own],
				  REFILL))
			return true;
	return take_from_bin(size_class, &size_class->bins[size_class->bin_count - 1], REFILL);
}

static bool
take_from_heap(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	void *objects[REFILL];
	size_t count;

	pthread_mutex_lock(&arena->heap->lock);
	count = nuca_take_objects(arena, size_class, objects, REFILL);
	pthread_mutex_unlock(&arena->heap->lock);
	for (size_t i = 0; i < count; i++)
		size_class->cache[i] = objects[count - 1 - i];
	size_class->cached = count;
	return count > 0;
}

/*
 * The last resort when the heap cannot grow: sorts every unsorted object, and then gives the other
 * size class's free objects back to the heap, whose lines may serve this one.
 */
static bool
reclaim_and_take(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	struct nuca_size_class *other = &arena->classes[size_class->lines == 1];

	while (sort(arena, size_class, true))
		if (take_from_bins(arena, size_class))
			return true;
	nuca_unsort(other);
	while (sort(arena, other, false))
		continue;
	pthread_mutex_lock(&arena->heap->lock);
	while (other->locked_list != 0)
		nuca_give_back(arena, other, nuca_link_pop(&other->locked_list));
	pthread_mutex_unlock(&arena->heap->lock);
	return take_from_heap(arena, size_class);
}

bool
nuca_cache_refill(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	return take_from_bins(arena, size_class) ||
	       (sort(arena, size_class, true) && take_from_bins(arena, size_class)) ||
	       take_from_heap(arena, size_class) || reclaim_and_take(arena, size_class);
}
