/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds a pool out of runs of memory: surveys each run, carves it or notes the objects that the
 * caller laid out, and at last describes the backend that will hold them.
 * For one thread at a time.
 */
#ifndef NUCA_BUILDER_H
#define NUCA_BUILDER_H

#include "pool/pairing.h"

struct nuca_builder_conf {
	struct nuca_steering *steering; /* borrowed; it may be made to stop steering */
	const struct nuca_settings *settings;
	struct nuca_shape shape;
	size_t object_offset; /* in its slot */
	uint32_t objects;
	struct nuca_pool_users users;
	bool carved;
	unsigned budget_percent;
};

struct nuca_record {
	void *object;
	uint64_t colors;
	uint8_t home; /* a slice, or NUCA_SLICE_UNKNOWN */
};

struct nuca_builder {
	struct nuca_builder_conf conf;
	struct nuca_pairing pairing;
	struct nuca_carver carver;
	struct nuca_homes *homes;
	bool homes_chosen;
	struct nuca_run run;
	uintptr_t cursor;
	uint8_t *survey;
	struct nuca_record *records;
	uint32_t count;

	/* The rest is set by nuca_builder_finish(). */
	uint32_t members[NUCA_MAX_SLICES]; /* by home */
	void **objects;			   /* in address order, as the records then are */
	struct nuca_index index;
	uint16_t llcs[NUCA_MAX_CPUS];
	unsigned pool_llcs; /* those of the CPUs that it expects, which are numbered first */
};

/* Fails with EINVAL if no object can lie in the colours allowed. */
struct nuca_builder *nuca_builder_create(const struct nuca_builder_conf *conf);
void nuca_builder_free(struct nuca_builder *builder);

static inline bool
nuca_builder_is_tenant(const struct nuca_builder *builder)
{
	return *builder->conf.settings->tenant != '\0';
}

/* Starts on a run of writable memory. */
int nuca_builder_survey(struct nuca_builder *builder, void *start, size_t length);
/* The next object of a carved run, or NULL. */
void *nuca_builder_carve(struct nuca_builder *builder);
/* Every object, carved or not, is noted while its run is the current one. */
void nuca_builder_note(struct nuca_builder *builder, void *object);

/* Pairs CPUs with the homes that came about, and plans the index. */
int nuca_builder_finish(struct nuca_builder *builder);
/*
 * Then this fills the index into `index.bytes` of zeroed memory, and describes the backend but for
 * what only DPDK knows: `threads` and `cached`.
 */
struct nuca_backend_conf nuca_builder_index(struct nuca_builder *builder, void *tables);

/* Tags some of the objects anew, and parks those that lie outside `colors`. 0 allows all. */
void nuca_builder_tag(const struct nuca_builder *builder, uint64_t colors, uint32_t first,
		      uint32_t count);

/* Frees what only the making of the backend needed. CPUs can still be paired again. */
void nuca_builder_trim(struct nuca_builder *builder);

#endif
