/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_ARENA_H
#define NUCASLICE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include <nucaslice/settings.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nuca_arena;

enum nuca_arena_pages {
	NUCA_ARENA_PAGES_ANY,
	NUCA_ARENA_PAGES_HUGE,
	NUCA_ARENA_PAGES_TRANSPARENT,
	NUCA_ARENA_PAGES_PLAIN,
};

struct nuca_arena_memory {
	void *(*get)(size_t bytes, void *context);
	void (*put)(void *start, size_t bytes, void *context);
	void *context;
};

struct nuca_arena_conf {
	const struct nuca_settings *settings;
	const int *cpu;
	size_t expected_bytes;
	size_t max_bytes;
	enum nuca_arena_pages pages;
	struct nuca_arena_memory memory;
	uint64_t reserved[8];
};

struct nuca_arena *nuca_arena_create(const struct nuca_arena_conf *conf);

void nuca_arena_destroy(struct nuca_arena *arena);

struct nuca_arena *nuca_thread_arena(void);

void *nuca_alloc(struct nuca_arena *arena);
void nuca_free(struct nuca_arena *arena, void *line);

int nuca_alloc_bulk(struct nuca_arena *arena, void **lines, size_t count);
void nuca_free_bulk(struct nuca_arena *arena, void *const *lines, size_t count);

void *nuca_alloc_pair(struct nuca_arena *arena);
void nuca_free_pair(struct nuca_arena *arena, void *pair);

int nuca_arena_reserve(struct nuca_arena *arena, size_t lines, size_t pairs);

void nuca_arena_adopt(struct nuca_arena *arena);

int nuca_arena_retime(struct nuca_arena *arena);

int nuca_arena_set_colors(struct nuca_arena *arena, uint64_t colors);

uint64_t nuca_arena_colors(struct nuca_arena *arena);

int nuca_arena_color_of(const struct nuca_arena *arena, const void *object);

bool nuca_arena_suits(struct nuca_arena *arena, const void *object, unsigned lines);

#define NUCA_NEXT_COLOR (-1)

void *nuca_move(struct nuca_arena *arena, void *object, unsigned lines, int color);

struct nuca_arena_info {
	enum nuca_policy policy;
	char reason[256];
	int cpu;
	bool timed;
	unsigned slice_count;
	uint8_t slices[NUCA_MAX_SLICES];
	unsigned color_count;
	uint64_t colors;
	size_t held_bytes;
	size_t unsteered_bytes;
	size_t mapped_bytes;
	uint64_t pairings;
	uint64_t reserved[8];
};

void nuca_arena_describe(struct nuca_arena *arena, struct nuca_arena_info *info);

#ifdef __cplusplus
}
#endif

#endif
