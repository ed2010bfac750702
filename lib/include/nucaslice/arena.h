/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Arenas hand out cache lines from the slices, and the colours, that suit one CPU.
 *
 * An arena's owner is the first thread that allocates from it, or that makes a call marked
 * "owner". The owner allocates and frees with no lock and no atomic write. Any other thread may
 * free, with one compare-and-swap, and allocate, under a lock. Calls marked "owner" give -EPERM to
 * other threads.
 *
 * Freeing an object twice, to another arena or as the other size, or freeing any other address,
 * corrupts the arena, as it would malloc. A library built with -Dchecks=true, or without
 * optimisation, reports such a free and calls abort(), as it does on finding a free list corrupt.
 * The report goes to the log hook or, if there is none, to standard error. No other build aborts.
 */
#ifndef NUCASLICE_ARENA_H
#define NUCASLICE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include <nucaslice/settings.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An allocator of lines and pairs of lines. Its members are private. */
struct nuca_arena;

/* The kind of pages that an arena maps for itself. */
enum nuca_arena_pages {
	NUCA_ARENA_PAGES_ANY,  /* transparent hugepages, or else plain pages */
	NUCA_ARENA_PAGES_HUGE, /* reserved ones: a forked child gets SIGBUS if none is left to copy
				  to */
	NUCA_ARENA_PAGES_TRANSPARENT,
	NUCA_ARENA_PAGES_PLAIN,
};

/*
 * Memory from the caller, such as DPDK memzones. Arenas with the same three members share it. The
 * calls come from any thread that allocates or destroys, one at a time, and must not use an arena.
 */
struct nuca_arena_memory {
	/* Writable memory aligned to 4 KiB, or NULL. `bytes` is a multiple of 2 MiB. */
	void *(*get)(size_t bytes, void *context);
	/* Takes back all that one `get` gave. May be NULL. */
	void (*put)(void *start, size_t bytes, void *context);
	void *context;
};

/*
 * Zero is the default for every member. If `settings` is NULL and `expected_bytes` is 0, the
 * latter comes from NUCASLICE_WORKING_SET.
 */
struct nuca_arena_conf {
	const struct nuca_settings *settings; /* copied; NULL reads the environment */
	const int *cpu;			      /* that will use the lines; NULL: the caller's */
	size_t expected_bytes; /* the working set: `auto` steers only if it is given */
	size_t max_bytes;      /* of objects; more fail with ENOMEM. 0: no limit */
	enum nuca_arena_pages pages;
	struct nuca_arena_memory memory; /* used in place of `pages` if it has a `get` */
	uint64_t reserved[8];
};

/*
 * NULL for `conf` means all defaults. A machine that cannot be steered gives an arena that acts as
 * `spread`: nuca_arena_describe() says why. Fails for bad settings or lack of memory.
 */
struct nuca_arena *nuca_arena_create(const struct nuca_arena_conf *conf);

/* Frees all its objects too. Any thread may call it, once no other uses the arena. Takes NULL. */
void nuca_arena_destroy(struct nuca_arena *arena);

/*
 * The calling thread's own arena, made from the environment on first use. Never destroy or adopt
 * it: its objects stay valid when the thread exits, and a later thread takes it over.
 */
struct nuca_arena *nuca_thread_arena(void);

/* One line: 64 bytes, aligned to 64, not cleared. NULL with ENOMEM. */
void *nuca_alloc(struct nuca_arena *arena);
/* `line` came from this arena, or is NULL. */
void nuca_free(struct nuca_arena *arena, void *line);

/* All `count` lines, or none and -ENOMEM. */
int nuca_alloc_bulk(struct nuca_arena *arena, void **lines, size_t count);
/* None of `lines` may be NULL. */
void nuca_free_bulk(struct nuca_arena *arena, void *const *lines, size_t count);

/* Two lines: 128 bytes, aligned to 128, placed by the sum of their latencies. */
void *nuca_alloc_pair(struct nuca_arena *arena);
/* `pair` came from nuca_alloc_pair() on this arena, or is NULL. */
void nuca_free_pair(struct nuca_arena *arena, void *pair);

/*
 * Takes memory now, so that this many more lines and pairs can be allocated with no system call.
 * Any thread may call it, and does not become the owner by it. Fails with -ENOMEM.
 */
int nuca_arena_reserve(struct nuca_arena *arena, size_t lines, size_t pairs);

/* Makes the caller the owner. The previous one must have exited, or be making no call. */
void nuca_arena_adopt(struct nuca_arena *arena);

/*
 * Owner. One step, of at most 200 us, of timing the slices from wherever the thread now runs. The
 * step that finds the ranking changed pairs the arena anew and returns 1; others return 0. No
 * object moves: later allocations follow the new ranking. -ENOTSUP if the arena does not steer.
 * The FOLLOW_MS setting takes these steps by itself. Without it, the first call only sets up
 * the memory to time, which takes a few milliseconds: make that one before the packet loop.
 */
int nuca_arena_retime(struct nuca_arena *arena);

/*
 * Owner. Confines later allocations to `colors`, or with 0 allows all. Objects in the colours that
 * it loses stay valid, and are not handed out again once freed. -EINVAL for a colour that the
 * machine lacks.
 */
int nuca_arena_set_colors(struct nuca_arena *arena, uint64_t colors);

/*
 * The colours in force, never 0. On the owner it first applies a governor's change, as allocating
 * and freeing do. A few loads, so it can be polled.
 */
uint64_t nuca_arena_colors(struct nuca_arena *arena);

/* The colour of an object's first line, or -ENOENT. Reads a table, and not the object. */
int nuca_arena_color_of(const struct nuca_arena *arena, const void *object);

/*
 * Owner. Whether an object of 1 or 2 `lines` is still in the arena's slices and colours. True for
 * any other thread, which could not move it.
 */
bool nuca_arena_suits(struct nuca_arena *arena, const void *object, unsigned lines);

/* As the `color` of nuca_move(): each of the colours in force, in turn. */
#define NUCA_NEXT_COLOR (-1)

/*
 * Owner. Copies an object of 1 or 2 `lines` to a new place in `color`, or in the next colour in
 * turn, and leaves the old place to other arenas. Returns the new address. After NULL, with ENOMEM
 * or EINVAL, the object is where it was.
 */
void *nuca_move(struct nuca_arena *arena, void *object, unsigned lines, int color);

/* Where an arena puts its lines, and how much memory it holds: see nuca_arena_describe(). */
struct nuca_arena_info {
	enum nuca_policy policy; /* in force: never `auto`, and `spread` if it does not steer */
	char reason[256];	 /* why it does not steer */
	int cpu;
	bool timed;			 /* always false */
	unsigned slice_count;		 /* of its own; 0 if it does not steer */
	uint8_t slices[NUCA_MAX_SLICES]; /* those slices, in the order of use */
	unsigned color_count;		 /* that this process can tell apart */
	uint64_t colors;		 /* those in force */
	size_t held_bytes;		 /* in objects and on its free lists */
	size_t unsteered_bytes;		 /* ever taken outside its slices, for lack of better */
	size_t mapped_bytes;		 /* in the heap that it shares with like arenas */
	uint64_t pairings;		 /* how often its slices have changed */
	uint64_t reserved[8];
};

/* Any thread may call it. */
void nuca_arena_describe(struct nuca_arena *arena, struct nuca_arena_info *info);

#ifdef __cplusplus
}
#endif

#endif
