/* SPDX-License-Identifier: BSD-3-Clause */
/* A store of line-sized objects in shared memory. Object i has home i % 4, and so has CPU i. */
#ifndef CORE_TOY_STORE_H
#define CORE_TOY_STORE_H

#include "pool/store.h"
#include "support/support.h"

#define TOY_HOMES 4
#define TOY_CPUS 4

struct toy_object {
	uint32_t holder;
	uint32_t number;
} __attribute__((aligned(NUCA_LINE)));

struct toy {
	struct nuca_store *store;
	struct toy_object *objects;
	uint32_t count;
	size_t bytes;
};

struct toy toy_create(uint32_t count, bool steered, enum nuca_handoff handoff);
void toy_put(const struct toy *toy, unsigned cpu, void *const *objects, unsigned count);
/* Checks that every object is free exactly once. */
void toy_check_and_free(struct toy *toy);

#endif
