/* SPDX-License-Identifier: BSD-3-Clause */
/* Generates each made-up tenant's addresses, and runs them through the simulated LLC. */
#include "bench/isolation/cache_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "partition/reuse.h"
#include "sim/llc.h"

#define SETS 1024
#define PAGE_LINES 64
#define HUGEPAGE_STRIPES 32 /* a stripe is one page of each colour */
#define INDEX_LINE (UINT64_C(1) << 40)

/* Made up, in the manner of Intel's: two parities of bits from all over the address. */
static uint8_t slice_table[] = {0, 1, 2, 3};
static const struct nuca_hash slice_hash = {
	.slices = 4,
	.mask_count = 2,
	.masks = {0x2d9b4d6540, 0x35a6f2a880},
	.top_bit = 63,
	.table = slice_table,
};

static uint64_t
next_line(struct model_tenant *tenant)
{
	double unit;

	switch (tenant->pattern) {
	case PATTERN_STREAM:
		return tenant->steps++;
	case PATTERN_UNIFORM:
		return nuca_random_below(&tenant->seed, tenant->lines);
	case PATTERN_SKEWED:
		unit = nuca_random_unit(&tenant->seed);
		return (uint64_t)(unit * unit * unit * tenant->lines);
	default:
		if (tenant->steps++ % 2 == 1)
			return tenant->flow;
		tenant->flow = nuca_random_below(&tenant->seed, tenant->lines);
		return INDEX_LINE + tenant->buckets[tenant->flow];
	}
}

static unsigned
nth_color(uint64_t colors, unsigned nth)
{
	for (; nth > 0; nth--)
		colors &= colors - 1;
	return (unsigned)__builtin_ctzll(colors);
}

/* Lays lines out as an arena does: in pages of the tenant's colours, from scattered hugepages. */
static uint64_t
address_of(unsigned tenant, uint64_t line, uint64_t tenant_colors)
{
	uint64_t colors = line >= INDEX_LINE ? MODEL_WHOLE.colors : tenant_colors;
	uint64_t page = line / PAGE_LINES, stripe = page / nuca_bit_count(colors);
	uint64_t seed = stripe / HUGEPAGE_STRIPES * MODEL_MAX_TENANTS + tenant;
	uint64_t hugepage = nuca_random(&seed) >> 24;
	uint64_t frame = (hugepage * HUGEPAGE_STRIPES + stripe % HUGEPAGE_STRIPES) * MODEL_COLORS +
			 nth_color(colors, (unsigned)(page % nuca_bit_count(colors)));

	return (frame * PAGE_LINES + line % PAGE_LINES) * NUCA_LINE;
}

void
model_restart(struct cache_model *model)
{
	sim_llc_free(model->llc);
	model->llc = sim_llc_create(&slice_hash, SETS, MODEL_WAYS);
	if (model->llc == NULL)
		model->status = -ENOMEM;
	for (unsigned i = 0; i < model->count; i++) {
		model->tenants[i].seed = (uint64_t)i << 32;
		model->tenants[i].steps = 0;
	}
}

void
model_run(struct cache_model *model, const struct nuca_rect *rects)
{
	for (unsigned turn = 0; model->status == 0 && turn < 2 * model->turns; turn++) {
		if (turn == model->turns)
			memset(model->readings, 0, sizeof(model->readings));
		for (unsigned i = 0; i < model->count; i++) {
			struct nuca_rect rect = rects != NULL ? rects[i] : MODEL_WHOLE;
			struct model_tenant *tenant = &model->tenants[i];

			model->readings[i].accesses += tenant->pace;
			for (unsigned left = tenant->pace; left > 0; left--)
				model->readings[i].misses += !sim_llc_access(
					model->llc, address_of(i, next_line(tenant), rect.colors),
					rect.ways);
		}
	}
}

double
model_misses(struct cache_model *model, const struct nuca_rect *rects, unsigned judged)
{
	uint64_t misses = 0, accesses = 0;

	model_restart(model);
	model_run(model, rects);
	for (unsigned i = 0; i < judged; i++) {
		misses += model->readings[i].misses;
		accesses += model->readings[i].accesses;
	}
	return 100.0 * (double)misses / (double)NUCA_MAX(accesses, 1);
}

/* This trace has another seed than the runs, so that a plan is not judged on its own input. */
static double *
curve_of(struct model_tenant tenant, unsigned turns, unsigned regions)
{
	struct nuca_reuse *reuse =
		nuca_reuse_create((size_t)MODEL_REGIONS * MODEL_REGION_LINES * NUCA_LINE, regions);
	double *misses = reuse != NULL ? calloc(regions + 1, sizeof(*misses)) : NULL;

	tenant.seed = 1;
	tenant.steps = 0;
	if (misses != NULL) {
		for (unsigned left = turns * tenant.pace; left > 0; left--)
			nuca_reuse_touch(reuse, next_line(&tenant) * NUCA_LINE);
		nuca_reuse_curve(reuse, misses);
		for (unsigned i = 0; i <= regions; i++)
			misses[i] *= tenant.pace;
	}
	nuca_reuse_free(reuse);
	return misses;
}

void
model_trace(struct cache_model *model, unsigned turns, unsigned colors, unsigned ways)
{
	nuca_demands_clear(&model->demands);
	model->demands.grid = (struct nuca_grid){colors, ways, 1, 0};
	for (unsigned i = 0; i < model->count; i++) {
		struct nuca_demand *demand = &model->demands.tenants[model->demands.count++];

		snprintf(demand->name, sizeof(demand->name), "%u", i);
		demand->misses = curve_of(model->tenants[i], turns, colors * ways);
		if (demand->misses == NULL)
			model->status = nuca_fail(ENOMEM, "no memory for the miss curves");
	}
}

/* A grid's single colour, or single way, stands for all those of the cache. */
double
model_planned_misses(struct cache_model *model, unsigned judged)
{
	struct nuca_rect rects[MODEL_MAX_TENANTS] = {0};
	struct nuca_plan plan;

	if (model->status == 0)
		model->status = nuca_plan_make(&model->demands, NULL, &plan);
	for (unsigned i = 0; model->status == 0 && i < model->count; i++) {
		rects[i].colors =
			plan.colors > 1 ? plan.tenants[i].rect.colors : MODEL_WHOLE.colors;
		rects[i].ways = plan.ways > 1 ? plan.tenants[i].rect.ways : MODEL_WHOLE.ways;
	}
	return model_misses(model, rects, judged);
}

int
model_finish(struct cache_model *model)
{
	sim_llc_free(model->llc);
	nuca_demands_clear(&model->demands);
	return model->status;
}
