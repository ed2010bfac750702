/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The registry of the process's live arenas. It gives each a number and a heap, divides the slices
 * among them, hands them from thread to thread, and carries them across a fork.
 */
#include "arena/state.h"

#include <stdlib.h>
#include <string.h>

/* The CPUs of one group of arenas, each of which claims a share of the slices. */
struct claims {
	unsigned count;
	uint16_t claim_of_cpu[NUCA_MAX_CPUS]; /* its index in `claimants` plus one, or 0 */
	struct nuca_cpu_row *claimants;
	struct nuca_share *shares;
};

struct nuca_arena *nuca_arenas[NUCA_MAX_ARENAS + 1];

/* A thread that needs both takes this before any heap's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, nuca_arena) arenas;
static LIST_HEAD(, nuca_heap) heaps;
static unsigned arena_count;

static uintptr_t
owner_of(const struct nuca_arena *arena)
{
	return __atomic_load_n(&arena->owner, __ATOMIC_SEQ_CST);
}

/* Also disables the fast path, so that the owner's next call sees the events. */
static void
post_events(struct nuca_arena *arena, unsigned events)
{
	__atomic_fetch_or(&arena->events, events, __ATOMIC_SEQ_CST);
	__atomic_store_n(&arena->classes[0].fast_owner, NUCA_NOBODY, __ATOMIC_SEQ_CST);
	__atomic_store_n(&arena->classes[1].fast_owner, NUCA_NOBODY, __ATOMIC_SEQ_CST);
}

static bool
competes(const struct nuca_arena *arena, uint64_t group)
{
	return arena->entry.group == group && owner_of(arena) != NUCA_PARKED &&
	       owner_of(arena) != NUCA_ORPHANED;
}

/* Arenas on one CPU make one claim, by the newest row, which comes first in the list. */
static void
gather_claims(struct claims *claims, const struct nuca_arena *member)
{
	const struct nuca_cpu *cpus = member->steering->machine->info.cpus;
	const struct nuca_arena *arena;

	LIST_FOREACH(arena, &arenas, entry.link) {
		int cpu = arena->entry.cpu;

		if (!competes(arena, member->entry.group) || claims->claim_of_cpu[cpu] != 0)
			continue;
		claims->claimants[claims->count++] = (struct nuca_cpu_row){
			.row = arena->entry.row, .core = cpus[cpu].core, .llc = cpus[cpu].llc};
		claims->claim_of_cpu[cpu] = (uint16_t)claims->count;
	}
}

static void
assign_shares(const struct claims *claims, uint64_t group)
{
	struct nuca_arena *arena;

	LIST_FOREACH(arena, &arenas, entry.link) {
		const struct nuca_share *share;

		if (!competes(arena, group))
			continue;
		share = &claims->shares[claims->claim_of_cpu[arena->entry.cpu] - 1];
		if (nuca_same_share(share, &arena->entry.share))
			continue;
		arena->entry.share = *share;
		post_events(arena, NUCA_EVENT_SHARE);
	}
}

/* Pairs the group of `member` with slices. `member` may have left. A failure changes nothing. */
static int
pair_group(const struct nuca_arena *member)
{
	size_t most = NUCA_MIN(arena_count, NUCA_MAX_CPUS);
	struct claims claims = {0};
	int status = 0;

	if (member->entry.group == 0 || most == 0)
		return 0;
	claims.claimants = calloc(most, sizeof(*claims.claimants));
	claims.shares = calloc(most, sizeof(*claims.shares));
	if (claims.claimants == NULL || claims.shares == NULL)
		status = nuca_fail(ENOMEM, "no memory to pair arenas with slices");
	else
		gather_claims(&claims, member);
	if (claims.count > 0)
		status = nuca_share_slices(member->steering->policy, claims.claimants, claims.count,
					   member->steering->slices, claims.shares);
	if (claims.count > 0 && status == 0)
		assign_shares(&claims, member->entry.group);
	free(claims.claimants);
	free(claims.shares);
	return status;
}

static bool
same_key(const struct nuca_heap_key *a, const struct nuca_heap_key *b)
{
	return a->machine == b->machine && a->memory.get == b->memory.get &&
	       a->memory.put == b->memory.put && a->memory.context == b->memory.context &&
	       a->pages == b->pages && a->node == b->node && a->hash == b->hash &&
	       a->coloring.shift == b->coloring.shift && a->coloring.bits == b->coloring.bits &&
	       a->confined == b->confined;
}

static struct nuca_heap *
use_heap(const struct nuca_heap_key *key, bool physical)
{
	struct nuca_heap *heap;

	LIST_FOREACH(heap, &heaps, link)
		if (same_key(&heap->key, key))
			break;
	if (heap == NULL) {
		heap = nuca_heap_create(key, physical);
		if (heap == NULL)
			return NULL;
		LIST_INSERT_HEAD(&heaps, heap, link);
	}
	heap->users++;
	return heap;
}

static void
remove_arena(struct nuca_arena *arena)
{
	LIST_REMOVE(arena, entry.link);
	arena_count--;
	__atomic_store_n(&nuca_arenas[arena->number], NULL, __ATOMIC_SEQ_CST);
	if (--arena->heap->users == 0) {
		LIST_REMOVE(arena->heap, link);
		nuca_heap_free(arena->heap);
	}
	arena->heap = NULL;
}

static int
add_arena(struct nuca_arena *arena, const struct nuca_heap_key *key, bool physical)
{
	int status;

	if (arena_count == NUCA_MAX_ARENAS)
		return nuca_fail(EMFILE, "a process can have %d arenas", NUCA_MAX_ARENAS);
	arena->heap = use_heap(key, physical);
	if (arena->heap == NULL)
		return -ENOMEM;
	for (arena->number = 1; NUCA_READ_ONCE(nuca_arenas[arena->number]) != NULL;)
		arena->number++;
	__atomic_store_n(&nuca_arenas[arena->number], arena, __ATOMIC_SEQ_CST);
	arena_count++;
	LIST_INSERT_HEAD(&arenas, arena, entry.link);
	status = pair_group(arena);
	if (status < 0)
		remove_arena(arena);
	return status;
}

int
nuca_registry_join(struct nuca_arena *arena, const struct nuca_heap_key *key, bool physical)
{
	int status = nuca_registry_start();

	if (status < 0)
		return status;
	pthread_mutex_lock(&lock);
	status = add_arena(arena, key, physical);
	pthread_mutex_unlock(&lock);
	return status;
}

void
nuca_registry_leave(struct nuca_arena *arena)
{
	pthread_mutex_lock(&arena->heap->lock);
	nuca_heap_release(arena->heap, arena->number);
	pthread_mutex_unlock(&arena->heap->lock);

	pthread_mutex_lock(&lock);
	remove_arena(arena);
	/* If this fails, the others keep shares that are merely smaller than they could be. */
	pair_group(arena);
	pthread_mutex_unlock(&lock);
}

int
nuca_registry_rerank(struct nuca_arena *arena, const float *row)
{
	const struct nuca_machine *machine = arena->steering->machine;
	int cpu = machine->ops->current_cpu(machine), status = 0;
	unsigned slices = arena->steering->slices;

	pthread_mutex_lock(&lock);
	if (cpu < 0 || cpu >= NUCA_MAX_CPUS)
		cpu = arena->entry.cpu;
	if (cpu != arena->entry.cpu ||
	    nuca_row_has_moved(arena->entry.row, row, slices, NUCA_SLICE_UNKNOWN)) {
		NUCA_WRITE_ONCE(arena->entry.cpu, cpu);
		memcpy(arena->entry.row, row, slices * sizeof(*row));
		LIST_REMOVE(arena, entry.link);
		LIST_INSERT_HEAD(&arenas, arena, entry.link);
		post_events(arena, NUCA_EVENT_SHARE);
		status = pair_group(arena) < 0 ? -ENOMEM : 1;
	}
	pthread_mutex_unlock(&lock);
	return status;
}

void
nuca_registry_read_share(struct nuca_arena *arena, struct nuca_share *share, float *row)
{
	pthread_mutex_lock(&lock);
	*share = arena->entry.share;
	if (row != NULL)
		memcpy(row, arena->entry.row, sizeof(arena->entry.row));
	pthread_mutex_unlock(&lock);
}

void
nuca_arena_adopt(struct nuca_arena *arena)
{
	if (owner_of(arena) == NUCA_ORPHANED)
		return;
	__atomic_store_n(&arena->owner, nuca_thread(), __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < NUCA_COUNT(arena->classes); i++) {
		__atomic_store_n(&arena->classes[i].fast_owner, NUCA_NOBODY, __ATOMIC_SEQ_CST);
		NUCA_WRITE_ONCE(arena->classes[i].shared, false);
	}
}

void
nuca_registry_park(struct nuca_arena *arena)
{
	pthread_mutex_lock(&lock);
	if (owner_of(arena) == nuca_thread()) {
		__atomic_store_n(&arena->owner, NUCA_PARKED, __ATOMIC_SEQ_CST);
		post_events(arena, 0);
		pair_group(arena);
	}
	pthread_mutex_unlock(&lock);
}

struct nuca_arena *
nuca_registry_unpark(int cpu)
{
	struct nuca_arena *arena;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(arena, &arenas, entry.link)
		if (owner_of(arena) == NUCA_PARKED && arena->entry.cpu == cpu)
			break;
	if (arena != NULL) {
		nuca_arena_adopt(arena);
		pair_group(arena);
	}
	pthread_mutex_unlock(&lock);
	return arena;
}

static void
before_fork(void)
{
	struct nuca_heap *heap;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(heap, &heaps, link)
		pthread_mutex_lock(&heap->lock);
}

/*
 * Whichever process writes to a page first gets a copy of it, in other slices and colours. So both
 * must look their lines up again.
 */
static void
after_fork(void)
{
	struct nuca_arena *arena;
	struct nuca_heap *heap;

	LIST_FOREACH(arena, &arenas, entry.link)
		if (arena->heap->physical)
			post_events(arena, NUCA_EVENT_FORK);
	LIST_FOREACH(heap, &heaps, link) {
		for (unsigned i = 0; heap->physical && i < heap->chunk_count; i++)
			__atomic_store_n(&heap->chunks[i]->stale, true, __ATOMIC_SEQ_CST);
		pthread_mutex_unlock(&heap->lock);
	}
	pthread_mutex_unlock(&lock);
}

/*
 * The child has none of the other threads. Their arenas must lose their owners, because a new
 * thread may get the same nuca_thread() as one of them.
 */
static void
after_fork_in_child(void)
{
	struct nuca_arena *arena;

	LIST_FOREACH(arena, &arenas, entry.link) {
		if (owner_of(arena) <= NUCA_ORPHANED || owner_of(arena) == nuca_thread())
			continue;
		__atomic_store_n(&arena->owner, NUCA_ORPHANED, __ATOMIC_SEQ_CST);
		post_events(arena, 0);
	}
	after_fork();
}

int
nuca_registry_start(void)
{
	static bool started;

	/*
	 * Taking `lock` here could deadlock: pthread_atfork() waits for any fork in progress, whose
	 * before_fork() waits for `lock`.
	 */
	if (__atomic_exchange_n(&started, true, __ATOMIC_SEQ_CST) ||
	    pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0)
		return 0;
	__atomic_store_n(&started, false, __ATOMIC_SEQ_CST);
	return nuca_fail(ENOMEM, "no memory for the arenas' fork handlers");
}
