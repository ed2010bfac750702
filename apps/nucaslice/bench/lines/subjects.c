/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads the peer allocators, configures the arenas, and allocates lines from either. */
#include "bench/lines/subjects.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arena/internal.h"
#include "bench/bench.h"

#define RESTARTED "NUCASLICE_BENCH_RESTARTED"
#define TUNABLES "glibc.rtld.optional_static_tls=16384"
/* A peer gives the same memory every time, unless a varying amount is taken first. */
#define MAX_PADDING_LINES 32768
#define PAGE_LINES 64
#define MIMALLOC_BYTES (16384 * NUCA_MIB)
#define MIMALLOC_ALIGNMENT (64 * NUCA_MIB)

static const enum nuca_policy steering_policies[] = {
	NUCA_POLICY_CLOSEST_ONE, NUCA_POLICY_CLOSEST_TWO, NUCA_POLICY_CLOSEST_HALF,
	NUCA_POLICY_DYNAMIC,	 NUCA_POLICY_FARTHEST,
};

int
restart_for_peers(enum nuca_pages pages, int argc, char **argv)
{
	bool huge = pages != NUCA_PAGES_PLAIN;
	char **words;

	if (getenv(RESTARTED) != NULL)
		return 0;
	words = calloc((size_t)argc + 3, sizeof(*words));
	if (words == NULL)
		return nuca_fail(ENOMEM, "no memory for the command line");
	words[0] = "nucaslice";
	words[1] = "bench";
	memcpy(words + 2, argv, (size_t)argc * sizeof(*argv));
	if (setenv(RESTARTED, "1", 1) == 0 &&
	    setenv("GLIBC_TUNABLES", huge ? TUNABLES ":glibc.malloc.hugetlb=1" : TUNABLES, 1) ==
		    0 &&
	    setenv("MALLOC_CONF", huge ? "thp:always" : "", 1) == 0)
		execv("/proc/self/exe", words);
	free(words);
	return nuca_fail(errno, "cannot start the benchmark: %s", strerror(errno));
}

static struct allocator *
add_subject(struct allocators *allocators, const char *name, enum allocator_kind kind)
{
	struct allocator *subject = &allocators->subjects[allocators->count++];

	*subject = (struct allocator){.name = name, .kind = kind, .allocators = allocators};
	return subject;
}

static void *
find_function(void *library, const char *prefix, const char *name)
{
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "%s%s", prefix, name);
	return dlsym(library, symbol);
}

/* mimalloc's own option for large pages would take hugetlb ones, unlike the other peers. */
static void
give_transparent_pages(void *library)
{
	bool (*manage)(void *start, size_t bytes, bool committed, bool large, bool zero, int node) =
		dlsym(library, "mi_manage_os_memory");
	void *start;

	if (manage == NULL)
		return;
	start = mmap(NULL, MIMALLOC_BYTES + MIMALLOC_ALIGNMENT, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		return;
	start = (void *)nuca_align_up((uintptr_t)start, MIMALLOC_ALIGNMENT);
	madvise(start, MIMALLOC_BYTES, MADV_HUGEPAGE);
	manage(start, MIMALLOC_BYTES, true, false, true, -1);
}

/* The library stays loaded: an allocator's threads and destructors outlive its last block. */
static void
add_peer(struct allocators *allocators, const char *name, const char *const *files,
	 const char *prefix, struct results *results)
{
	void *library = RTLD_DEFAULT;
	struct allocator *subject;

	for (; files != NULL && *files != NULL && library == NULL; files++)
		library = dlopen(*files, RTLD_NOW | RTLD_LOCAL);
	if (files != NULL && library == NULL) {
		results_note(results, "%s was not measured: %s.", name, dlerror());
		return;
	}
	if (files != NULL && allocators->pages != NUCA_PAGES_PLAIN)
		give_transparent_pages(library);
	subject = add_subject(allocators, name, ALLOCATOR_PEER);
	subject->peer.malloc = find_function(library, prefix, "malloc");
	subject->peer.aligned_alloc = find_function(library, prefix, "aligned_alloc");
	subject->peer.free = find_function(library, prefix, "free");
}

static struct allocator *
add_arena(struct allocators *allocators, const struct nuca_settings *settings,
	  enum nuca_policy policy)
{
	struct allocator *subject =
		add_subject(allocators, nuca_policy_name(policy), ALLOCATOR_ARENA);

	subject->settings = *settings;
	subject->settings.policy = policy;
	/* `auto` decides by follow_ms too. The other arenas are rebuilt too often to need it. */
	if (policy != NUCA_POLICY_AUTO)
		subject->settings.follow_ms = 0;
	return subject;
}

static int
add_steering_arenas(struct allocators *allocators, const struct nuca_settings *settings,
		    struct results *results)
{
	struct allocator *first = add_arena(allocators, settings, steering_policies[0]);
	struct nuca_arena *arena = nuca_arena_create(&(struct nuca_arena_conf){
		.settings = &first->settings, .pages = (enum nuca_arena_pages)allocators->pages});
	struct nuca_arena_info info;

	if (arena == NULL)
		return -errno;
	nuca_arena_describe(arena, &info);
	nuca_arena_destroy(arena);
	if (info.policy == NUCA_POLICY_SPREAD) {
		results_note(results, "No steering policy was measured: %s.", info.reason);
		allocators->count--;
		return 0;
	}
	allocators->closest_one = first;
	for (size_t i = 1; i < NUCA_COUNT(steering_policies); i++)
		add_arena(allocators, settings, steering_policies[i]);
	return 0;
}

int
allocators_load(struct allocators *allocators, enum nuca_pages pages, struct results *results)
{
	static const char *const jemalloc[] = {"libjemalloc.so.2", NULL};
	static const char *const mimalloc[] = {"libmimalloc.so.3", "libmimalloc.so.2", NULL};
	struct nuca_settings settings;

	*allocators = (struct allocators){.machine = nuca_machine_host(), .pages = pages};
	if (allocators->machine == NULL || nuca_settings_from_env(&settings) < 0)
		return -errno;
	allocators->chunks = chunks_create(allocators->machine, pages);
	if (allocators->chunks == NULL)
		return -ENOMEM;
	add_subject(allocators, "contiguous", ALLOCATOR_ARRAY);
	add_peer(allocators, "malloc", NULL, "", results);
	add_peer(allocators, "jemalloc", jemalloc, "", results);
	add_peer(allocators, "mimalloc", mimalloc, "mi_", results);
	add_arena(allocators, &settings, NUCA_POLICY_AUTO);
	add_arena(allocators, &settings, NUCA_POLICY_SPREAD);
	return add_steering_arenas(allocators, &settings, results);
}

int
allocators_rerank(const struct allocators *allocators)
{
	struct nuca_arena *arena;

	if (allocators->closest_one == NULL)
		return 0;
	arena = nuca_arena_create_fresh(
		&(struct nuca_arena_conf){.settings = &allocators->closest_one->settings,
					  .pages = (enum nuca_arena_pages)allocators->pages});
	nuca_arena_destroy(arena);
	return arena != NULL ? 0 : -errno;
}

/* Arenas with the same context share their heaps, so each subject is its own context. */
static void *
get_memory(size_t bytes, void *context)
{
	const struct allocator *subject = context;

	return bytes == CHUNK_BYTES ? chunks_take(subject->allocators->chunks) : NULL;
}

int
line_set_open(struct line_set *line_set, const struct allocator *subject, size_t count)
{
	enum nuca_policy policy = subject->settings.policy;
	struct nuca_arena_info info;

	*line_set = (struct line_set){.subject = subject};
	if (subject->kind != ALLOCATOR_ARENA)
		return 0;
	line_set->arena = nuca_arena_create(&(struct nuca_arena_conf){
		.settings = &subject->settings,
		.expected_bytes = count * NUCA_LINE,
		.memory = {.get = get_memory, .context = (void *)subject},
	});
	if (line_set->arena == NULL)
		return -errno;
	nuca_arena_describe(line_set->arena, &info);
	if (policy == NUCA_POLICY_AUTO || policy == NUCA_POLICY_SPREAD || info.policy == policy)
		return 0;
	return nuca_fail(EAGAIN, "timing does not confirm the slices any more");
}

static int
fill_from_array(struct line_set *line_set, size_t count)
{
	char *chunk = NULL;

	for (size_t i = 0; i < count; i++) {
		size_t offset = i * NUCA_LINE % CHUNK_BYTES;

		if (offset == 0 &&
		    (chunk = chunks_take(line_set->subject->allocators->chunks)) == NULL)
			return nuca_fail(ENOMEM, "no memory for %zu lines", count);
		line_set->lines[i] = chunk + offset;
	}
	return 0;
}

static int
fill_from_peer(struct line_set *line_set, size_t count, uint64_t *seed)
{
	size_t padding = nuca_random_below(seed, MAX_PADDING_LINES / PAGE_LINES) * PAGE_LINES;

	line_set->blocks = calloc(padding + count, sizeof(*line_set->blocks));
	while (line_set->blocks != NULL && line_set->block_count < padding + count) {
		void *block = line_set->subject->peer.aligned_alloc(NUCA_LINE, NUCA_LINE);

		if (block == NULL)
			break;
		line_set->blocks[line_set->block_count++] = block;
	}
	if (line_set->blocks == NULL || line_set->block_count < padding + count)
		return nuca_fail(ENOMEM, "%s has no memory for %zu lines", line_set->subject->name,
				 count);
	memcpy(line_set->lines, line_set->blocks + padding, count * sizeof(*line_set->lines));
	return 0;
}

int
line_set_fill(struct line_set *line_set, size_t count, uint64_t *seed)
{
	line_set->lines = calloc(count, sizeof(*line_set->lines));
	if (line_set->lines == NULL)
		return nuca_fail(ENOMEM, "no memory to list %zu lines", count);
	if (line_set->subject->kind == ALLOCATOR_ARRAY)
		return fill_from_array(line_set, count);
	if (line_set->subject->kind == ALLOCATOR_PEER)
		return fill_from_peer(line_set, count, seed);
	return nuca_alloc_bulk(line_set->arena, line_set->lines, count);
}

void
line_set_drop_arena(struct line_set *line_set)
{
	nuca_arena_destroy(line_set->arena);
	line_set->arena = NULL;
}

void
line_set_close(struct line_set *line_set)
{
	/* In reverse, so that the peer's free lists are in order for the next batch. */
	while (line_set->block_count > 0)
		line_set->subject->peer.free(line_set->blocks[--line_set->block_count]);
	nuca_arena_destroy(line_set->arena);
	free(line_set->blocks);
	free(line_set->lines);
	*line_set = (struct line_set){0};
}
