/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A made-up machine for arenas: four cores, and eight slices picked by address bits 6 to 8, so
 * that a test can tell from an address alone where it lies. Bits 9 to 11 are the colour.
 */
#ifndef ARENA_FIXTURE_H
#define ARENA_FIXTURE_H

#include "arena/internal.h"
#include "support/support.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLICES 8
#define COLORS 8
#define CAPACITY 1024 /* lines in a slice */
/* The working sets for which the profile says that `closest-two` wins. */
#define WINDOW_MIN (256 * NUCA_KIB)
#define WINDOW_MAX NUCA_MIB

/* CPU 0's slices, nearest first. CPU 1 has the same nearest, and then slice 6. */
extern const uint8_t ranking[SLICES];

struct recipe {
	struct nuca_settings settings;
	struct nuca_arena_conf conf;
	int cpu;
};

const struct nuca_machine *toy_machine(void);
/* Bytes that it has mapped and not yet unmapped. */
size_t toy_mapped(void);

void recipe_init(struct recipe *recipe, enum nuca_policy policy);
/* NULL if creation fails. */
struct nuca_arena *recipe_try(struct recipe *recipe);
struct nuca_arena *recipe_make(struct recipe *recipe);
struct nuca_arena *arena_for(enum nuca_policy policy, int cpu);

struct nuca_arena_info info_of(struct nuca_arena *arena);
/* An array for the caller to free(). */
void **take_lines(struct nuca_arena *arena, size_t count);
void assert_distinct(void **objects, size_t count);

static inline unsigned
slice_of(const void *line)
{
	return (uintptr_t)line >> 6 & (SLICES - 1);
}

static inline unsigned
color_of(const void *line)
{
	return (uintptr_t)line >> 9 & (COLORS - 1);
}

#ifdef __cplusplus
}
#endif

#endif
