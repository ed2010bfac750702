/* SPDX-License-Identifier: BSD-3-Clause */
#include "arena/watch.h"

#include <stdio.h>
#include <stdlib.h>

#include "arena/directory.h"

/* The sanitizers' own interface. These are NULL in a program that has none. */
#define SANITIZER_CALL(name, symbol)                                                               \
	extern void name(const volatile void *start, size_t bytes) __asm__(symbol)                 \
		__attribute__((weak))

SANITIZER_CALL(asan_poison, "__asan_poison_memory_region");
SANITIZER_CALL(asan_unpoison, "__asan_unpoison_memory_region");
SANITIZER_CALL(lsan_add_root, "__lsan_register_root_region");
SANITIZER_CALL(lsan_remove_root, "__lsan_unregister_root_region");

bool
nuca_watching(void)
{
	return NUCA_CHECKS || asan_poison != NULL;
}

static void
poison(const void *start, size_t lines)
{
	if (asan_poison != NULL)
		asan_poison(start, lines * NUCA_LINE);
}

static void
unpoison(const void *start, size_t lines)
{
	if (asan_unpoison != NULL)
		asan_unpoison(start, lines * NUCA_LINE);
}

void
nuca_watch_chunk(const struct nuca_chunk *chunk)
{
	poison(chunk->start, chunk->lines);
	/* An object may hold the only pointer to a block from malloc. */
	if (lsan_add_root != NULL)
		lsan_add_root(chunk->start, chunk->lines * NUCA_LINE);
}

void
nuca_unwatch_chunk(const struct nuca_chunk *chunk)
{
	unpoison(chunk->start, chunk->lines);
	if (lsan_remove_root != NULL)
		lsan_remove_root(chunk->start, chunk->lines * NUCA_LINE);
}

void
nuca_watch_evicted(struct nuca_chunk *chunk, size_t line)
{
	if (NUCA_CHECKS)
		atomic_store_explicit(&chunk->out[line], 0, memory_order_relaxed);
	poison(chunk->start + line * NUCA_LINE, 1);
}

void
nuca_watch_alloc(const void *object, unsigned lines)
{
	if (NUCA_CHECKS) {
		struct nuca_chunk *chunk = nuca_chunk_of_object(object);

		chunk->out[nuca_chunk_line(chunk, object)] = (unsigned char)lines;
	}
	unpoison(object, lines);
}

/* As a failed assertion does: the free lists would be corrupt from here on. */
__attribute__((noreturn)) static void
stop(const char *fault, const void *object)
{
	if (nuca_has_log_hook())
		nuca_log(NUCA_LOG_ERROR, "%s of %p", fault, object);
	else
		fprintf(stderr, "nucaslice: %s of %p\n", fault, object);
	abort();
}

static void
check_free(const void *object, unsigned lines, uint16_t holder)
{
	struct nuca_chunk *chunk = nuca_chunk_of(object);
	unsigned live;
	size_t line;

	if (chunk == NULL || (uintptr_t)object % NUCA_LINE != 0)
		stop("foreign free", object);
	line = nuca_chunk_line(chunk, object);
	if (chunk->holders[line] != holder)
		stop("foreign free", object);
	live = atomic_exchange(&chunk->out[line], 0);
	if (live != lines)
		stop(live == 0 ? "double free" : "wrong-sized free", object);
}

void
nuca_watch_free(const void *object, unsigned lines, uint16_t holder)
{
	if (NUCA_CHECKS)
		check_free(object, lines, holder);
	poison(object, lines);
}
