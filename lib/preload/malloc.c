/* SPDX-License-Identifier: BSD-3-Clause */
/* The malloc family. valloc and pvalloc are left to the next allocator: they are never small. */
#include "preload/shim.h"

#include <malloc.h>
#include <stdlib.h>

/* These are new in C23, so older C libraries do not declare them. */
void free_sized(void *block, size_t bytes);
void free_aligned_sized(void *block, size_t alignment, size_t bytes);

/*
 * An allocation that fails costs a search of the heap and perhaps system calls, and the next would
 * most likely fail too. So this many go to the next allocator before the arena is asked again.
 */
#define BACKOFF_BLOCKS 16384

__attribute__((noinline)) static void *
take_slowly(void)
{
	struct nuca_shim_thread *self = &nuca_shim_thread;
	int caller_errno = errno;
	void *line = NULL;

	if (self->backoff > 0) {
		self->backoff--;
		return NULL;
	}
	self->in_library = true;
	if (self->arena == NULL)
		nuca_shim_attach_thread();
	if (self->arena != NULL)
		line = nuca_alloc(self->arena);
	if (line == NULL)
		self->backoff = BACKOFF_BLOCKS;
	self->in_library = false;
	errno = caller_errno;
	return line;
}

/* A line from the arena, or NULL if the request is for the next allocator. */
static inline void *
take(size_t bytes)
{
	struct nuca_shim_thread *self = &nuca_shim_thread;

	if (bytes > NUCA_LINE || !nuca_shim_steers || self->in_library || self->has_no_arena)
		return NULL;
	if (nuca_likely(self->arena != NULL) && nuca_cache_can_take(self->arena->classes))
		return self->arena->classes[0].cache[--self->arena->classes[0].cached];
	return take_slowly();
}

/* An invalid alignment goes to the next allocator, which refuses or rounds it in its own way. */
static inline void *
take_aligned(size_t alignment, size_t bytes)
{
	return alignment != 0 && NUCA_LINE % alignment == 0 ? take(bytes) : NULL;
}

__attribute__((noinline)) static void
give_slowly(struct nuca_arena *arena, void *line)
{
	struct nuca_shim_thread *self = &nuca_shim_thread;
	int caller_errno = errno;

	/* This thread may hold the library's locks, and a remote free takes none. */
	if (self->in_library) {
		nuca_free_remotely(arena, arena->classes, line);
		return;
	}
	self->in_library = true;
	nuca_free(arena, line);
	self->in_library = false;
	errno = caller_errno;
}

/* NULL for a block of the next allocator's. */
static inline struct nuca_arena *
arena_of(const void *block)
{
	const struct nuca_chunk *chunk = nuca_shim_steers ? nuca_chunk_of(block) : NULL;

	return chunk == NULL
		       ? NULL
		       : NUCA_READ_ONCE(nuca_arenas[chunk->holders[nuca_chunk_line(chunk, block)]]);
}

static inline void
give(struct nuca_arena *arena, void *line)
{
	if (nuca_cache_can_put(arena->classes) && !nuca_shim_thread.in_library)
		arena->classes[0].cache[arena->classes[0].cached++] = line;
	else
		give_slowly(arena, line);
}

NUCA_FAST_PATH void *
malloc(size_t bytes)
{
	void *line = take(bytes);

	return line != NULL ? line : nuca_next.malloc(bytes);
}

void *
calloc(size_t count, size_t bytes)
{
	size_t total;
	void *line = __builtin_mul_overflow(count, bytes, &total) ? NULL : take(total);

	return line != NULL ? __builtin_memset(line, 0, NUCA_LINE) : nuca_next.calloc(count, bytes);
}

NUCA_FAST_PATH void
free(void *block)
{
	struct nuca_arena *arena = arena_of(block);

	if (arena != NULL)
		give(arena, block);
	else
		nuca_next.free(block);
}

void
free_sized(void *block, size_t bytes)
{
	(void)bytes;
	free(block);
}

void
free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
	(void)alignment;
	free_sized(block, bytes);
}

void *
realloc(void *block, size_t bytes)
{
	struct nuca_arena *arena = arena_of(block);
	void *moved = NULL;

	if (block == NULL)
		return malloc(bytes);
	if (arena == NULL)
		return nuca_next.realloc(block, bytes);
	/* As in glibc, a size of 0 frees. */
	if (bytes > 0 && bytes <= NUCA_LINE)
		return block;
	if (bytes > 0) {
		moved = nuca_next.malloc(bytes);
		if (moved == NULL)
			return NULL;
		__builtin_memcpy(moved, block, NUCA_LINE);
	}
	give(arena, block);
	return moved;
}

void *
reallocarray(void *block, size_t count, size_t bytes)
{
	size_t total;

	if (!__builtin_mul_overflow(count, bytes, &total))
		return realloc(block, total);
	errno = ENOMEM;
	return NULL;
}

void *
memalign(size_t alignment, size_t bytes)
{
	void *line = take_aligned(alignment, bytes);

	return line != NULL ? line : nuca_next.memalign(alignment, bytes);
}

void *
aligned_alloc(size_t alignment, size_t bytes)
{
	void *line = take_aligned(alignment, bytes);

	return line != NULL ? line : nuca_next.aligned_alloc(alignment, bytes);
}

int
posix_memalign(void **block, size_t alignment, size_t bytes)
{
	void *line = alignment >= sizeof(void *) ? take_aligned(alignment, bytes) : NULL;

	if (line == NULL)
		return nuca_next.posix_memalign(block, alignment, bytes);
	*block = line;
	return 0;
}

size_t
malloc_usable_size(void *block)
{
	return arena_of(block) != NULL ? NUCA_LINE : nuca_next.usable_size(block);
}
