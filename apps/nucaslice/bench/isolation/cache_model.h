/* SPDX-License-Identifier: BSD-3-Clause */
/* Made-up tenants that take turns on a simulated LLC of 4 slices, 16 page colours and 16 ways. */
#ifndef BENCH_CACHE_MODEL_H
#define BENCH_CACHE_MODEL_H

#include "partition/plan.h"

#define MODEL_COLORS 16
#define MODEL_WAYS 16
#define MODEL_REGIONS (MODEL_COLORS * MODEL_WAYS)
#define MODEL_REGION_LINES 256
#define MODEL_MAX_TENANTS 48
#define MODEL_WHOLE ((struct nuca_rect){0xffff, 0xffff})

enum tenant_pattern {
	PATTERN_STREAM,	 /* never comes back to a line */
	PATTERN_UNIFORM, /* any of its lines, equally often */
	PATTERN_SKEWED,	 /* an eighth of its lines take half of the accesses */
	PATTERN_FLOWS,	 /* a flow's bucket, which colours do not confine, and then its node */
};

struct model_tenant {
	enum tenant_pattern pattern;
	uint32_t lines;		 /* or flows */
	unsigned pace;		 /* accesses in each of its turns */
	const uint32_t *buckets; /* the index line of each flow */
	/* Where it is in its sequence of addresses. */
	uint64_t seed, steps;
	uint32_t flow;
};

/* The user sets the tenants and the turns. A failure stays in `status`, for model_finish(). */
struct cache_model {
	struct model_tenant tenants[MODEL_MAX_TENANTS];
	unsigned count;
	unsigned turns; /* of each tenant, in one run */
	struct nuca_reading readings[MODEL_MAX_TENANTS];
	struct nuca_demands demands;
	struct sim_llc *llc;
	int status;
};

/* Empties the cache, and takes every tenant back to its first address. */
void model_restart(struct cache_model *model);
/* Runs once to fill the cache, and again to set `readings`. NULL gives all the whole cache. */
void model_run(struct cache_model *model, const struct nuca_rect *rects);
/* The percentage of the accesses of the first `judged` tenants that miss, in a new run. */
double model_misses(struct cache_model *model, const struct nuca_rect *rects, unsigned judged);

/* Sets `demands` to the tenants' curves, in misses a turn, from a trace of `turns` turns. */
void model_trace(struct cache_model *model, unsigned turns, unsigned colors, unsigned ways);
/* As model_misses(), in the rectangles that the planner makes from `demands`. */
double model_planned_misses(struct cache_model *model, unsigned judged);

/* Frees what the model holds, and returns its status. */
int model_finish(struct cache_model *model);

#endif
