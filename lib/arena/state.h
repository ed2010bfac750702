/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How an arena works.
 *
 * Arenas of one kind share a heap: chunks of memory, with tables that give each line's slice, its
 * colour, and the arena that holds it. An arena has a target, which is the slices and colours that
 * it wants, and takes from the heap only lines that match. It has two size classes, single lines
 * and pairs, and one thread, its owner, that uses them with no lock. The owner allocates from the
 * first of these that has an object:
 *
 *   the cache      an array of recently freed objects: the whole of the fast path
 *   the bins       a free list for each slice of the target
 *   unsorted       objects that other threads freed, or that were free when the target changed
 *   the heap       lines that no arena holds, under the heap's lock
 *
 * The target changes when the registry gives the arena another share of the slices, or when its
 * colours change. Other threads never change it themselves: they post an event and switch the fast
 * path off, and the owner applies the change in its next call. No live object moves. One that no
 * longer matches is "misplaced", and goes back to the heap once it is freed.
 *
 * Each file calls only those below it:
 *
 *   thread.c       an arena for each thread
 *   create.c       creating, describing and destroying
 *   alloc.c        the public calls that allocate and free
 *   follow.c       re-timing a CPU that may move
 *   owner.c        applying changes of target
 *   registry.c     all live arenas: pairing them with slices, ownership, forks
 *   bins.c         the free lists behind the cache
 *   take.c         searching the heap for lines that match the target
 *   target.c       which lines match
 *   heap.c         chunks and their tables
 *   misuse.c       checks for bad frees, and AddressSanitizer
 *   directory.c    from an address to its chunk
 */
#ifndef NUCA_ARENA_STATE_H
#define NUCA_ARENA_STATE_H

#include <stdalign.h>
#include <string.h>

#include <nucaslice/tenant.h>

#include "arena/directory.h"
#include "arena/free_list.h"
#include "timing/follow.h"

#pragma GCC visibility push(hidden)

#define NUCA_CACHE_SLOTS 256
#define NUCA_MAX_ARENAS UINT16_MAX
/* How many values a byte of a chunk's slice or colour table can have, "unknown" included. */
#define NUCA_TABLE_VALUES 256
/* In a search: any slice, or any colour. */
#define NUCA_ANY (-1)

/* A short function takes measurably longer if its code straddles two cache lines. */
#define NUCA_FAST_PATH __attribute__((aligned(NUCA_LINE)))
#define nuca_likely(condition) __builtin_expect(!!(condition), 1)

/* Values of `owner` and `fast_owner` that identify no thread. */
enum {
	NUCA_NOBODY,
	NUCA_PARKED,   /* its thread has exited, and the next thread on that CPU will take it */
	NUCA_ORPHANED, /* its thread was lost in a fork, and may have left its lists half changed */
};

/* Bits of `events`, by which other threads tell the owner that its target is out of date. */
enum {
	NUCA_EVENT_SHARE = 1,
	NUCA_EVENT_FORK = 2,
};

/* How far the heap has been searched for lines of one slice and colour. */
struct nuca_scan_cursor {
	uint64_t position;
	uint64_t returned;    /* the heap's `returned` when this search began */
	uint64_t checked_end; /* the heap's `end` when `absent` was worked out */
	bool absent; /* the newest chunk has no such line, so growing is unlikely to help */
};

/* An arena's objects of one size. Members with different writers lie in different cache lines. */
struct nuca_size_class {
	/*
	 * Atomic. The owner, or NUCA_NOBODY while its calls must take the slow path. The fast path
	 * thus tests who is calling, and whether there is other work, in one comparison.
	 */
	alignas(NUCA_LINE) uintptr_t fast_owner;
	unsigned lines; /* in an object */

	/* Atomic. Objects freed by other threads. */
	alignas(NUCA_LINE) nuca_list_link remote;

	/* For the owner only. */
	alignas(NUCA_LINE) size_t cached;
	void *cache[NUCA_CACHE_SLOTS];
	struct nuca_list *bins; /* by rank in the share, and then one for all other slices */
	unsigned bin_count, next_bin;
	nuca_list_link unsorted;

	/* Written under the heap's lock. Those marked atomic are also read without it. */
	alignas(NUCA_LINE) nuca_list_link locked_list; /* free objects that any thread may take */
	bool shared;	  /* atomic: threads other than the owner allocate */
	size_t misplaced; /* atomic: not 0 while any object may lie outside the target */
	size_t held;	  /* objects taken from the heap, live or free */
	size_t held_in_slice[NUCA_TABLE_VALUES]; /* atomic */
	size_t held_in_color[NUCA_TABLE_VALUES];
	size_t turn;		  /* rotates through the slices of the share */
	unsigned useless_growths; /* consecutive growths of the heap that gave no matching line */
	uint8_t next_color[NUCA_TABLE_VALUES]; /* by slice */
	struct nuca_scan_cursor *cursors;      /* [slice + 1][colour + 1], where NUCA_ANY is -1 */
};

/* The slices and colours that an arena wants. Written under the heap's lock. */
struct nuca_target {
	struct nuca_share share;	 /* empty if the arena does not steer */
	uint8_t rank[NUCA_TABLE_VALUES]; /* of each slice in the share; share.count for others */
	float cost[NUCA_TABLE_VALUES];	 /* of each slice, for placing pairs */
	float pair_limit;		 /* atomic: the most that a pair's two lines may cost */
	unsigned pair_slices;		 /* how many slices' worth of memory that limit admits */
	uint64_t colors;		 /* atomic */
	bool confined;			 /* to fewer than all colours */
	bool overflowed;  /* atomic: it had to take lines outside its share, so any slice matches */
	bool forked;	  /* pages may have moved, so the counts by slice and colour are wrong */
	size_t unsteered; /* lines taken outside the share */
	uint64_t pairings; /* how often the share has changed */
};

/* What the registry knows of an arena. Under the registry's lock. */
struct nuca_registry_entry {
	LIST_ENTRY(nuca_arena) link;
	uint64_t group; /* arenas of one group divide the slices among them; 0 is no group */
	int cpu;	/* atomic */
	float row[NUCA_MAX_SLICES]; /* the CPU's latency to each slice */
	struct nuca_share share;    /* the latest, which the owner may not have applied yet */
};

struct nuca_arena {
	struct nuca_size_class classes[2]; /* lines, and pairs */
	uintptr_t owner;		   /* atomic: a value of nuca_thread() */
	unsigned events;		   /* atomic */
	uint16_t number;		   /* stands for it in the chunks' `holders` */
	bool checked;			   /* every allocation and free goes through misuse.c */
	bool automatic; /* the policy was `auto`, which stops steering rather than fail */
	struct nuca_heap *heap;
	struct nuca_steering *steering;
	struct nuca_tenant *tenant;
	size_t capacity;    /* of a slice, in lines */
	size_t max_lines;   /* that it may hold */
	size_t steer_lines; /* beyond which `auto` has no evidence, and stops steering */
	alignas(NUCA_LINE) uint64_t tenant_colors; /* as last read from the governor */
	struct nuca_follower *follower;		   /* NULL until the CPU is to be re-timed */
	uint64_t follow_period_ns;		   /* 0 if only nuca_arena_retime() re-times it */
	unsigned follow_countdown;		   /* calls until the clock is read */
	struct nuca_target target;
	struct nuca_registry_entry entry;
};

/* Identifies the calling thread, in one instruction. */
static inline uintptr_t
nuca_thread(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* Whether the caller is the owner, which it becomes if there is none. */
static inline bool
nuca_owns(struct nuca_arena *arena)
{
	uintptr_t owner = NUCA_READ_ONCE(arena->owner);

	if (owner != NUCA_NOBODY)
		return owner == nuca_thread();
	return __atomic_compare_exchange_n(&arena->owner, &owner, nuca_thread(), false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static inline bool
nuca_may_use_fast_path(struct nuca_size_class *size_class)
{
	return NUCA_READ_ONCE(size_class->fast_owner) == nuca_thread();
}

static inline bool
nuca_cache_can_take(struct nuca_size_class *size_class)
{
	return nuca_likely(nuca_may_use_fast_path(size_class)) &&
	       nuca_likely(size_class->cached > 0);
}

static inline bool
nuca_cache_can_put(struct nuca_size_class *size_class)
{
	return nuca_likely(nuca_may_use_fast_path(size_class)) &&
	       nuca_likely(size_class->cached < NUCA_CACHE_SLOTS);
}

/* Needs the heap's lock. */
static inline size_t
nuca_held_lines(const struct nuca_arena *arena)
{
	return arena->classes[0].held + 2 * arena->classes[1].held;
}

static inline uint64_t
nuca_all_colors(const struct nuca_arena *arena)
{
	return nuca_every_color(arena->steering->coloring);
}

static inline bool
nuca_has_color(uint64_t colors, unsigned color)
{
	return color < NUCA_MAX_COLORS && (colors >> color & 1) != 0;
}

/* False if every line matches, because the arena neither steers nor is confined to colours. */
static inline bool
nuca_has_target(const struct nuca_arena *arena)
{
	return arena->target.share.count > 0 || arena->target.confined;
}

static inline float
nuca_pair_cost(const struct nuca_target *target, const struct nuca_chunk *chunk, size_t line)
{
	return target->cost[chunk->slices[line]] + target->cost[chunk->slices[line + 1]];
}

/* NUCA_READ_ONCE() cannot load a float. */
static inline float
nuca_pair_limit(const struct nuca_target *target)
{
	float limit;

	__atomic_load(&target->pair_limit, &limit, __ATOMIC_RELAXED);
	return limit;
}

static inline bool
nuca_same_share(const struct nuca_share *a, const struct nuca_share *b)
{
	return a->count == b->count && memcmp(a->order, b->order, a->count) == 0;
}

static inline size_t
nuca_cursor_count(const struct nuca_arena *arena, const struct nuca_size_class *size_class)
{
	size_t kinds = size_class->lines == 1 ? arena->steering->slices : 1;

	return (kinds + 1) * (nuca_color_count(arena->steering->coloring) + 1);
}

/* follow.c: only for an arena that steers. */

int nuca_arena_start_following(struct nuca_arena *arena);
/* For the owner to call often. Takes a step of re-timing when one is due. */
void nuca_follow(struct nuca_arena *arena);

/* owner.c */

/* Sets the share and colours of an arena that no thread uses yet. */
void nuca_set_first_target(struct nuca_arena *arena);
/* Owner. Applies posted events and a governor's colours, and enables the fast path if it can. */
void nuca_apply_changes(struct nuca_arena *arena);
/* Begins each public call that is for the owner: gives -EPERM, or calls nuca_apply_changes(). */
int nuca_act_as_owner(struct nuca_arena *arena);

/* registry.c */

/* Atomic. The live arenas, by number. */
extern struct nuca_arena *nuca_arenas[NUCA_MAX_ARENAS + 1];

/* Gives the arena a number, a heap and a share. On failure it has none. */
int nuca_registry_join(struct nuca_arena *arena, const struct nuca_heap_key *key, bool physical);
void nuca_registry_leave(struct nuca_arena *arena);
/* If the caller's CPU, or its `row`, is not the arena's, pairs the group anew and returns 1. */
int nuca_registry_rerank(struct nuca_arena *arena, const float *row);
/* Copies out the arena's latest share and, unless `row` is NULL, its CPU's latencies. */
void nuca_registry_read_share(struct nuca_arena *arena, struct nuca_share *share, float *row);
/* Owner. Gives up the arena, whose slices go to the rest of its group until it is unparked. */
void nuca_registry_park(struct nuca_arena *arena);
/* Makes the caller the owner of an arena that was parked on `cpu`. NULL if there is none. */
struct nuca_arena *nuca_registry_unpark(int cpu);
/* Installs the fork handlers, once. */
int nuca_registry_start(void);

/* bins.c */

/* Both free from any thread, with no lock. Only the second checks for misuse. */
void nuca_push_remote(struct nuca_size_class *size_class, void *const *objects, size_t count);
void nuca_free_remotely(struct nuca_arena *arena, struct nuca_size_class *size_class, void *object);
/* Takes the heap's lock, and gives the objects back to the heap. */
void nuca_give_back_all(struct nuca_arena *arena, struct nuca_size_class *size_class,
			void *const *objects, size_t count);
/* Owner. Puts objects into the empty cache. False if there is no memory. */
bool nuca_cache_refill(struct nuca_arena *arena, struct nuca_size_class *size_class);
/* Owner. Makes room in the full cache. */
void nuca_cache_flush(struct nuca_arena *arena, struct nuca_size_class *size_class);
/* Owner. Moves the cache and the bins to the unsorted list, to be checked before they are used. */
void nuca_unsort(struct nuca_size_class *size_class);

/* take.c: all need the heap's lock. */

/* Takes up to `count` objects, in the policy's order. It grows the heap only for the first. */
size_t nuca_take_objects(struct nuca_arena *arena, struct nuca_size_class *size_class,
			 void **objects, size_t count);
/* One object in `color`, or NUCA_NEXT_COLOR. It ignores `max_lines`, since it serves a move. */
void *nuca_take_in_color(struct nuca_arena *arena, struct nuca_size_class *size_class, int color);
void nuca_give_back(struct nuca_arena *arena, struct nuca_size_class *size_class, void *object);

/* target.c */

/* Whether an object of the arena matches its target. The chunk must not be stale. */
bool nuca_target_admits(struct nuca_arena *arena, const struct nuca_chunk *chunk, size_t line,
			unsigned lines);
/* Owner, without the heap's lock. As nuca_target_admits(), but refreshes a stale chunk first. */
bool nuca_suits(struct nuca_arena *arena, const void *object, unsigned lines);

/* The rest of target.c needs the heap's lock, once the arena is in use. */

void nuca_target_set_share(struct nuca_arena *arena, const struct nuca_share *share,
			   const float *row);
void nuca_target_set_colors(struct nuca_arena *arena, uint64_t colors);
/* Raises the cost limit for pairs as a `dynamic` arena grows into more slices. */
void nuca_target_update_pair_limit(struct nuca_arena *arena);
/* The value for `misplaced` after the target has changed. */
size_t nuca_target_count_misplaced(struct nuca_arena *arena, struct nuca_size_class *size_class);
/* Lowers `misplaced` for an object that goes back to the heap, and that `held` no longer counts. */
void nuca_target_count_returned(struct nuca_arena *arena, struct nuca_size_class *size_class,
				const struct nuca_chunk *chunk, size_t line);
/* Makes searches start again at the beginning of the heap. */
void nuca_reset_cursors(const struct nuca_arena *arena, struct nuca_size_class *size_class);

#pragma GCC visibility pop

#endif
