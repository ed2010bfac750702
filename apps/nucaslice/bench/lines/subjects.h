/* SPDX-License-Identifier: BSD-3-Clause */
/* The allocators that `bench lines` compares, behind one way of getting lines from them. */
#ifndef SUBJECTS_H
#define SUBJECTS_H

#include <nucaslice/arena.h>

#include "bench/lines/chunks.h"

#define MAX_SUBJECTS 11

enum allocator_kind {
	ALLOCATOR_ARRAY, /* contiguous memory */
	ALLOCATOR_PEER,
	ALLOCATOR_ARENA,
};

struct allocator {
	const char *name;
	enum allocator_kind kind;
	struct {
		void *(*malloc)(size_t bytes);
		void *(*aligned_alloc)(size_t alignment, size_t bytes);
		void (*free)(void *block);
	} peer;
	struct nuca_settings settings; /* of an arena */
	const struct allocators *allocators;
};

/* All the subjects of a run. The contiguous array comes first. */
struct allocators {
	const struct nuca_machine *machine;
	enum nuca_pages pages;
	struct chunks *chunks; /* for the array and the arenas */
	struct allocator subjects[MAX_SUBJECTS];
	unsigned count;
	const struct allocator *closest_one; /* NULL if this machine cannot be steered */
};

/* Lines that one thread has allocated from one subject. All zero is an empty set. */
struct line_set {
	const struct allocator *subject;
	struct nuca_arena *arena;
	void **blocks; /* as allocated, with those that were taken only to vary the memory */
	size_t block_count;
	void **lines; /* for the caller to reorder */
};

struct results;

/*
 * The peers (other allocators) read their settings only at start-up, and the loader reserves room
 * for jemalloc's thread-local data only then. So this starts the program again with those variables
 * set, unless that has happened already.
 */
int restart_for_peers(enum nuca_pages pages, int argc, char **argv);

/*
 * Notes in `results` which subjects are missing, and why. The caller frees `chunks`, even after a
 * failure.
 */
int allocators_load(struct allocators *allocators, enum nuca_pages pages, struct results *results);

/* Times the calling thread's CPU anew, for the arenas that are made next. */
int allocators_rerank(const struct allocators *allocators);

/* Starts a set, with an arena if the subject is one. -EAGAIN if that does not steer as named. */
int line_set_open(struct line_set *line_set, const struct allocator *subject, size_t count);
/*
 * Allocates the lines. It is a step of its own, so that the arenas of all threads are paired with
 * their slices before any of them allocates.
 */
int line_set_fill(struct line_set *line_set, size_t count, uint64_t *seed);
/* Destroys the arena. Its lines stay usable, because the chunks stay mapped. */
void line_set_drop_arena(struct line_set *line_set);
void line_set_close(struct line_set *line_set);

#endif
