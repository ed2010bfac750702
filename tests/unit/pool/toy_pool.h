/* SPDX-License-Identifier: BSD-3-Clause */
/* A small backend in shared memory, for tests. Object n has home n % TOY_HOMES. */
#ifndef TOY_POOL_H
#define TOY_POOL_H

#include "pool/backend.h"
#include "support/support.h"

#define TOY_CPUS 4
#define TOY_HOMES 4
#define TOY_SAMPLE_RATIO 31

struct toy_object {
	uint32_t number, holder;
} __attribute__((aligned(NUCA_LINE)));

struct toy_conf {
	uint32_t count;
	bool steers; /* CPU n then has home n, and the next ones in turn are nearest */
	bool may_give_way, cached;
	bool samples;  /* every TOY_SAMPLE_RATIOth object is sampled */
	bool two_llcs; /* CPUs 2 and 3 are then on the second */
	enum nuca_handoff handoff;
};

struct toy {
	struct nuca_backend *backend;
	struct toy_object *objects;
	uint32_t count;
	size_t bytes;
};

struct toy toy_create(struct toy_conf conf);
/* These use the quick paths where they can, as the driver does. The first returns the events. */
int toy_try_get(const struct toy *toy, unsigned cpu, void *objects, unsigned count);
void toy_get(const struct toy *toy, unsigned cpu, struct toy_object **objects, unsigned count);
void toy_put(const struct toy *toy, unsigned cpu, void *objects, unsigned count);
/* Checks that every object is free, and that none is there twice. */
void toy_check_and_free(struct toy *toy);

#endif
