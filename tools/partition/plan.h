/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The cache as a grid of colours by ways, whose cells are regions; what tenants ask of it; and
 * plans, which give each tenant a rectangle. After SWAP (Wang, Chen, Setter and Martinez).
 */
#ifndef NUCA_PLAN_H
#define NUCA_PLAN_H

#include <jansson.h>
#include <sched.h>

#include "tenant/page.h"

#define NUCA_MAX_TENANTS 256
#define NUCA_MAX_WAYS 64
#define NUCA_PLAN_FORMAT 1

struct nuca_grid {
	unsigned colors, ways;
	unsigned min_ways; /* the shortest way mask that the hardware takes; at least 1 */
	unsigned classes;  /* how many different way masks it can hold; 0 for any number */
};

/* One entry of TENANTS.json. */
struct nuca_demand {
	char name[NUCA_TENANT_NAME_MAX];
	double *misses;	       /* for 0 to all regions; NULL if it has no curve */
	unsigned min_regions;  /* if not 0, it also never shares a rectangle */
	cpu_set_t cpus;	       /* may be empty */
	double low, high;      /* the governor's thresholds; negative for its global ones */
	double latency_target; /* 0 if it has none */
};

struct nuca_demands {
	struct nuca_grid grid;
	unsigned count;
	struct nuca_demand tenants[NUCA_MAX_TENANTS];
};

/* A rectangle of the grid, as two bit sets. Tenants whose rectangles are equal are a group. */
struct nuca_rect {
	uint64_t colors, ways;
};

struct nuca_grant {
	char name[NUCA_TENANT_NAME_MAX];
	struct nuca_rect rect;
	cpu_set_t cpus;
};

struct nuca_plan {
	unsigned colors, ways;
	unsigned count;
	struct nuca_grant tenants[NUCA_MAX_TENANTS];
};

static inline unsigned
nuca_bit_count(uint64_t bits)
{
	return (unsigned)__builtin_popcountll(bits);
}

static inline uint64_t
nuca_bit_run(unsigned first, unsigned count)
{
	return count == 0 ? 0 : UINT64_MAX >> (64 - count) << first;
}

static inline unsigned
nuca_grid_regions(const struct nuca_grid *grid)
{
	return grid->colors * grid->ways;
}

static inline bool
nuca_rect_equal(struct nuca_rect a, struct nuca_rect b)
{
	return a.colors == b.colors && a.ways == b.ways;
}

/*
 * Joins the tenants of up to NUCA_MAX_TENANTS files into `demands`, which is all zeros. `machine`
 * gives the geometry that the files leave out. Clear it afterwards, even after a failure.
 */
int nuca_demands_read(struct nuca_demands *demands, char *const *paths, unsigned count,
		      const struct nuca_grid *machine);
void nuca_demands_clear(struct nuca_demands *demands);

/*
 * Every tenant needs a curve. `old` may be NULL. -ENOSPC if the minimum sizes do not fit. Unless a
 * tenant has a minimum, nuca_plan_misses() of the result is at most nuca_equal_split_misses().
 */
int nuca_plan_make(const struct nuca_demands *demands, const struct nuca_plan *old,
		   struct nuca_plan *plan);

/* The tenant's rectangle, divided by the tenants that share it and rounded down. */
unsigned nuca_plan_regions(const struct nuca_plan *plan, unsigned tenant);
/* The sum of each tenant's misses at nuca_plan_regions(), for a plan made from `demands`. */
double nuca_plan_misses(const struct nuca_plan *plan, const struct nuca_demands *demands);
/* The same sum when each has the grid divided by the number of tenants, rounded down. */
double nuca_equal_split_misses(const struct nuca_demands *demands);

/* Groups are numbered from 1. A tenant that shares with nobody has 0. */
unsigned nuca_plan_group(const struct nuca_plan *plan, unsigned tenant);
/* How many different way masks it has. */
unsigned nuca_plan_classes(const struct nuca_plan *plan);
/* NULL if there is no such tenant, or no plan. */
const struct nuca_grant *nuca_plan_find(const struct nuca_plan *plan, const char *name);
/* -EINVAL unless rectangles are inside the grid, contiguous in ways, and equal or disjoint. */
int nuca_plan_check(const struct nuca_plan *plan);

/* Reads and checks a plan. `plan` is all zeros. */
int nuca_plan_read(const char *path, struct nuca_plan *plan);
/* Both give NULL for lack of memory. */
json_t *nuca_plan_to_json(const struct nuca_plan *plan);
json_t *nuca_bits_to_json(uint64_t bits);
/* Like jansson's own calls, takes over both arguments and passes a failure on as NULL. */
json_t *nuca_json_appended(json_t *list, json_t *item);

#endif
