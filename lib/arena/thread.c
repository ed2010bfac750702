/* SPDX-License-Identifier: BSD-3-Clause */
/* An arena for each thread, for callers with nowhere to keep one: malloc and C++ allocators. */
#include "arena/internal.h"

#include <sched.h>

#include "arena/state.h"

static pthread_key_t key;
static int key_error;

static void
park(void *arena)
{
	nuca_registry_park(arena);
}

static void
create_key(void)
{
	key_error = pthread_key_create(&key, park);
}

/* Avoids hugetlb pages: after a fork, a copy-on-write that finds none free raises SIGBUS. */
static struct nuca_arena *
create(struct nuca_arena_conf conf)
{
	struct nuca_arena *arena;

	conf.pages = NUCA_ARENA_PAGES_TRANSPARENT;
	arena = nuca_arena_create(&conf);
	if (arena == NULL && errno == ENOTSUP) {
		conf.pages = NUCA_ARENA_PAGES_PLAIN;
		arena = nuca_arena_create(&conf);
	}
	if (arena != NULL)
		nuca_arena_adopt(arena);
	return arena;
}

struct nuca_arena *
nuca_thread_arena_with(const struct nuca_arena_conf *conf)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct nuca_arena *arena;

	pthread_once(&once, create_key);
	if (key_error != 0)
		return nuca_fail_null(key_error, "no key is left for the threads' arenas");
	arena = pthread_getspecific(key);
	if (arena != NULL)
		return arena;
	arena = nuca_registry_unpark(sched_getcpu());
	if (arena == NULL)
		arena = create(*conf);
	if (arena == NULL || pthread_setspecific(key, arena) == 0)
		return arena;
	nuca_registry_park(arena);
	return nuca_fail_null(ENOMEM, "no memory to keep the thread's arena");
}

struct nuca_arena *
nuca_thread_arena(void)
{
	static const struct nuca_arena_conf from_environment;

	return nuca_thread_arena_with(&from_environment);
}
