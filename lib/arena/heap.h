/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A heap is the memory that arenas of one kind share: chunks, with the slice, colour and holder of
 * every line. Lines that one arena skips, being in the wrong slice or colour, stay free for others.
 */
#ifndef NUCA_HEAP_H
#define NUCA_HEAP_H

#include <pthread.h>
#include <sys/queue.h>

#include <nucaslice/arena.h>

#include "steering/steering.h"

#define NUCA_CHUNK_SHIFT 21
#define NUCA_CHUNK_UNIT ((size_t)1 << NUCA_CHUNK_SHIFT)

struct nuca_chunk {
	char *start;
	size_t lines;
	uint16_t *holders; /* by line: the number of the arena that took it, or 0 */
	uint8_t *slices;   /* by line; NULL in a heap that does not steer */
	uint8_t *colors;   /* by line */
	bool stale;	   /* atomic: a fork may have moved its pages since the tables were made */
	uint8_t *live_sizes; /* atomic, by line, with checks: the size of a live object there */
	size_t held;	     /* lines with a holder */
	uint64_t position;   /* of its first line, counting every line that the heap ever had */
	struct nuca_mapping mapping;
};

/* Arenas share a heap when these are equal. */
struct nuca_heap_key {
	const struct nuca_machine *machine;
	struct nuca_arena_memory memory;
	enum nuca_pages pages;
	int node;
	struct nuca_coloring coloring;
	uint64_t hash; /* a fingerprint of how slices are told apart; 0 if they are not */
	bool confined; /* keeps unconfined arenas, which want consecutive lines, out of the gaps */
};

struct nuca_heap {
	struct nuca_heap_key key;
	bool physical;		    /* its tables depend on which pages lie behind it */
	unsigned users;		    /* under the registry's lock */
	LIST_ENTRY(nuca_heap) link; /* likewise */

	pthread_mutex_t lock;	    /* for the rest, and for the chunks' holders */
	struct nuca_chunk **chunks; /* by position */
	unsigned chunk_count;
	size_t lines;	   /* in them all */
	uint64_t end;	   /* the position of the next chunk */
	uint64_t returned; /* lines that arenas have ever given back */
};

static inline size_t
nuca_chunk_line(const struct nuca_chunk *chunk, const void *address)
{
	return ((uintptr_t)address - (uintptr_t)chunk->start) / NUCA_LINE;
}

static inline bool
nuca_chunk_is_stale(const struct nuca_chunk *chunk)
{
	return __atomic_load_n(&chunk->stale, __ATOMIC_ACQUIRE);
}

/* Caps the bytes of all heaps together. Call it before there is a second thread. */
void nuca_heap_set_process_limit(size_t bytes);

struct nuca_heap *nuca_heap_create(const struct nuca_heap_key *key, bool physical);
/* Every arena must have released its lines. */
void nuca_heap_free(struct nuca_heap *heap);

/* The calls below need the heap's lock. `steering` is that of any of its arenas. */
int nuca_heap_grow(struct nuca_heap *heap, struct nuca_steering *steering);
/* The index of the first chunk that has lines at or after `position`. */
unsigned nuca_heap_seek(const struct nuca_heap *heap, uint64_t position);
/* Frees every line of one holder, and unmaps the chunks that this leaves empty. */
void nuca_heap_release(struct nuca_heap *heap, uint16_t holder);
/* Brings a stale chunk's tables up to date. */
void nuca_chunk_refresh(struct nuca_chunk *chunk, struct nuca_steering *steering);

#endif
