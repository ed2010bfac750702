/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The malloc shim. Blocks of up to one line come from the calling thread's arena. Everything else
 * goes to the next allocator, and so does whatever is asked for before the shim has started, or by
 * the library itself. An address alone tells which of the two a block came from.
 */
#ifndef NUCA_SHIM_H
#define NUCA_SHIM_H

#include "arena/state.h"

#pragma GCC visibility push(hidden)

struct nuca_shim_thread {
	struct nuca_arena *arena; /* NULL until its first small block */
	bool inside;		  /* the library is at work, and may hold its locks */
	bool declined;		  /* it could not have an arena */
};

/* Any other model of thread-local storage may call malloc. */
extern _Thread_local struct nuca_shim_thread nuca_shim_thread
	__attribute__((tls_model("initial-exec")));

/* Set once, while the process has one thread. */
extern bool nuca_shim_steers;

/* Gives the calling thread an arena, or marks it as declined. */
void nuca_shim_enrol(void);

/* The allocator that the program would have had. Always callable. */
struct nuca_allocator {
	void *(*malloc)(size_t bytes);
	void *(*calloc)(size_t count, size_t bytes);
	void *(*realloc)(void *block, size_t bytes);
	void (*free)(void *block);
	void *(*memalign)(size_t alignment, size_t bytes);
	void *(*aligned_alloc)(size_t alignment, size_t bytes);
	int (*posix_memalign)(void **block, size_t alignment, size_t bytes);
	size_t (*usable_size)(void *block);
};

extern struct nuca_allocator nuca_next;

#pragma GCC visibility pop

#endif
