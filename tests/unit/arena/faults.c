/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes each allocation and each mapping fail in turn, and checks that nothing is left behind. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

#if defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

static long countdown = -1; /* of requests until one fails */
static long live_blocks;
static bool has_failed;

static bool
fails_now(void)
{
	if (countdown < 0 || countdown-- > 0)
		return false;
	has_failed = true;
	errno = ENOMEM;
	return true;
}

/* A sanitizer has a malloc of its own. Only mappings fail then, and it finds the leaks. */
#if !SANITIZED
void *real_malloc(size_t bytes) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t bytes) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");
void real_free(void *block) __asm__("__libc_free");

static void *
counted(void *block)
{
	live_blocks += block != NULL;
	return block;
}

static void *
reliable_malloc(size_t bytes)
{
	return counted(real_malloc(bytes));
}

void *
malloc(size_t bytes)
{
	return fails_now() ? NULL : reliable_malloc(bytes);
}

void *
calloc(size_t count, size_t bytes)
{
	return fails_now() ? NULL : counted(real_calloc(count, bytes));
}

void *
realloc(void *block, size_t bytes)
{
	if (block == NULL)
		return malloc(bytes);
	return fails_now() ? NULL : real_realloc(block, bytes);
}

void *
aligned_alloc(size_t alignment, size_t bytes)
{
	return fails_now() ? NULL : counted(real_memalign(alignment, bytes));
}

void
free(void *block)
{
	live_blocks -= block != NULL;
	real_free(block);
}

/* jansson 2.14 asserts when its lexer cannot grow a buffer, so its own blocks never fail here. */
__attribute__((constructor)) static void
spare_jansson(void)
{
	json_set_alloc_funcs(reliable_malloc, free);
}
#endif

static int
unreliable_map(const struct nuca_machine *machine, size_t bytes, enum nuca_pages pages, int node,
	       struct nuca_mapping *mapping)
{
	return fails_now() ? nuca_fail(ENOMEM, "no pages")
			   : toy_machine()->ops->map(machine, bytes, pages, node, mapping);
}

static const struct nuca_machine *
unreliable_machine(void)
{
	static struct nuca_machine_ops ops;
	static struct nuca_machine machine;

	machine = *toy_machine();
	ops = *machine.ops;
	ops.map = unreliable_map;
	machine.ops = &ops;
	return &machine;
}

/* An allocation that fails must leave the arena as it was, so that the next one works. */
static void
grow(struct nuca_arena *arena)
{
	static void *lines[3000];

	for (size_t i = 0; i < NUCA_COUNT(lines); i++) {
		lines[i] = nuca_alloc(arena);
		if (lines[i] == NULL) {
			assert_int_equal(errno, ENOMEM);
			lines[i] = nuca_alloc(arena);
		}
		require(lines[i] != NULL);
		assert_in_range(color_of(lines[i]), 0, 1);
	}
	assert_distinct(lines, NUCA_COUNT(lines));
}

/* Returns whether creation failed. */
static bool
live_once(const struct nuca_machine *machine, const struct recipe *recipe, long fail_at)
{
	struct nuca_arena *arena;

	has_failed = false;
	countdown = fail_at;
	arena = nuca_arena_create_on(machine, &recipe->conf);
	if (arena != NULL)
		grow(arena);
	else
		assert_true(has_failed && errno != 0 && *nuca_last_error() != '\0');
	nuca_arena_destroy(arena);
	countdown = -1;
	return arena == NULL;
}

static void
every_failure_unwinds(void **state UNUSED)
{
	const struct nuca_machine *machine = unreliable_machine();
	unsigned refusals = 0, survivals = 0;
	struct nuca_arena *rival;
	struct recipe recipe;
	long before;

	setenv("NUCASLICE_RUN_DIR", scratch_path("run"), 1);
	recipe_init(&recipe, NUCA_POLICY_CLOSEST_ONE);
	recipe.settings.colors = 0x03;
	strcpy(recipe.settings.tenant, "fw");
	/* A rival with another kind of page is re-paired every time, but shares no memory. */
	recipe.cpu = 1;
	rival = nuca_arena_create_on(machine, &recipe.conf);
	require(rival != NULL);
	recipe.cpu = 0;
	recipe.conf.pages = NUCA_ARENA_PAGES_PLAIN;
	live_once(machine, &recipe, -1);
	before = live_blocks;
	for (long fail_at = 0; fail_at == 0 || has_failed; fail_at++) {
		if (live_once(machine, &recipe, fail_at))
			refusals++;
		else
			survivals += has_failed;
		assert_int_equal(toy_mapped(), 2 * NUCA_MIB);
		/* The directory keeps a leaf for each 8 GiB of addresses that was ever used. */
		assert_in_range(live_blocks, before, before + 1);
	}
	assert_true(refusals >= (SANITIZED ? 1 : 10) && survivals >= 2);
	assert_in_range(slice_of(nuca_alloc(rival)), 5, 6);
	nuca_arena_destroy(rival);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_failure_unwinds)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
