/* SPDX-License-Identifier: BSD-3-Clause */
/* Many tenants: what colours with ways gain over either alone, and how long planning takes. */
#include <math.h>
#include <string.h>

#include "bench/isolation/cache_model.h"
#include "bench/isolation/isolation.h"
#include "partition/parts.h"

#define TURNS 12000
#define MIXES 5
#define PLANS 41
#define UNITS 16 /* colours, or ways */

enum scheme {
	UNPARTITIONED,
	COLORS,
	WAYS,
	BOTH,
	SCHEMES
};

static const char *const scheme_names[] = {"unpartitioned", "colours", "ways", "colours and ways"};

/*
 * The three kinds of tenant in the SWAP paper. Of every eight, two stream, one barely needs the
 * cache and five are sensitive to it. Together the sensitive ones would fill it about one and a
 * half times.
 */
static void
make_mix(struct cache_model *mix, unsigned count, uint64_t seed)
{
	static const enum tenant_pattern patterns[] = {
		PATTERN_STREAM, PATTERN_UNIFORM, PATTERN_SKEWED,  PATTERN_UNIFORM,
		PATTERN_STREAM, PATTERN_SKEWED,	 PATTERN_UNIFORM, PATTERN_UNIFORM,
	};
	double mean_lines = 1.5 * MODEL_REGIONS * MODEL_REGION_LINES / (count * 5.0 / 8);

	*mix = (struct cache_model){.count = count, .turns = TURNS};
	for (unsigned i = 0; i < count; i++) {
		double lines = i % 8 == 7 ? MODEL_REGION_LINES
					  : mean_lines * (0.25 + 1.5 * nuca_random_unit(&seed));

		mix->tenants[i] = (struct model_tenant){patterns[i % 8], (uint32_t)lines,
							.pace = 1 + nuca_random_below(&seed, 3)};
	}
	model_trace(mix, 4 * TURNS, MODEL_COLORS, MODEL_WAYS);
}

static struct nuca_rect
run_of_units(enum scheme scheme, unsigned first, unsigned count)
{
	struct nuca_rect rect = MODEL_WHOLE;

	*(scheme == COLORS ? &rect.colors : &rect.ways) = nuca_bit_run(first, count);
	return rect;
}

/*
 * The SWAP paper's baseline: the lookahead algorithm hands out units, and the tenants that win none
 * share the first `dump` units.
 */
static double
with_dump_area(struct cache_model *mix, enum scheme scheme, unsigned dump)
{
	double curves[MODEL_MAX_TENANTS][UNITS + 1];
	struct nuca_part parts[MODEL_MAX_TENANTS];
	struct nuca_rect rects[MODEL_MAX_TENANTS];
	unsigned next = dump;

	for (unsigned i = 0; i < mix->count; i++) {
		for (unsigned units = 0; units <= UNITS; units++)
			curves[i][units] =
				mix->demands.tenants[i].misses[units * MODEL_REGIONS / UNITS];
		parts[i] = (struct nuca_part){.misses = curves[i], .members = 1};
	}
	nuca_lookahead(parts, mix->count, UNITS - dump, NULL);
	for (unsigned i = 0; i < mix->count; i++) {
		rects[i] = parts[i].size > 0 ? run_of_units(scheme, next, parts[i].size)
					     : run_of_units(scheme, 0, dump);
		next += parts[i].size;
	}
	return model_misses(mix, rects, mix->count);
}

/* What an operator would do by hand: the streams get one unit, and the others share the rest. */
static double
with_streams_fenced(struct cache_model *mix, enum scheme scheme)
{
	struct nuca_rect rects[MODEL_MAX_TENANTS];

	for (unsigned i = 0; i < mix->count; i++)
		rects[i] = mix->tenants[i].pattern == PATTERN_STREAM
				   ? run_of_units(scheme, 0, 1)
				   : run_of_units(scheme, 1, UNITS - 1);
	return model_misses(mix, rects, mix->count);
}

/* To be fair to colours or ways alone, this gives the best of several arrangements. */
static double
best_alone(struct cache_model *mix, enum scheme scheme)
{
	double best = with_streams_fenced(mix, scheme);

	for (unsigned dump = 2; dump <= 8; dump *= 2)
		best = fmin(best, with_dump_area(mix, scheme, dump));
	return best;
}

static int
compare_schemes(struct results *results, unsigned count, unsigned mixes)
{
	double rates[SCHEMES][MIXES];
	struct cache_model mix;

	for (unsigned seed = 0; seed < mixes; seed++) {
		make_mix(&mix, count, seed);
		if (mix.status == 0) {
			rates[UNPARTITIONED][seed] = model_misses(&mix, NULL, count);
			rates[COLORS][seed] = best_alone(&mix, COLORS);
			rates[WAYS][seed] = best_alone(&mix, WAYS);
			rates[BOTH][seed] = model_planned_misses(&mix, count);
		}
		if (model_finish(&mix) < 0)
			return mix.status;
	}
	for (unsigned scheme = 0; scheme < SCHEMES; scheme++)
		results_values(results, scheme_names[scheme], count, rates[scheme], mixes);
	return 0;
}

int
bench_many_tenants(struct results *results, bool quick)
{
	static const struct results_chart chart = {
		"tenants", "Many tenants in a cache of 4 MiB", RESULTS_COUNT,
		"tenants", "% of all accesses miss",	       .simulated = true};
	int status;

	results_note(results,
		     "Of many tenants, a quarter stream. Colours alone and ways alone each "
		     "show the best of four arrangements.");
	results_chart(results, &chart);
	status = compare_schemes(results, 24, quick ? 1 : MIXES);
	return status < 0 ? status : compare_schemes(results, 48, quick ? 1 : MIXES);
}

static void
time_plans(struct results *results, const char *series, struct cache_model *mix,
	   const struct nuca_plan *old, struct nuca_plan *plan)
{
	double times[PLANS] = {0};

	for (unsigned i = 0; mix->status == 0 && i < PLANS; i++) {
		uint64_t start = nuca_now_ns();

		mix->status = nuca_plan_make(&mix->demands, old, plan);
		times[i] = (double)(nuca_now_ns() - start) / 1e6;
	}
	results_values(results, series, 0, times, PLANS);
}

int
bench_planner(struct results *results, bool quick)
{
	struct nuca_plan first, later;
	struct cache_model mix;
	struct nuca_demand *tenants = mix.demands.tenants;

	(void)quick;
	make_mix(&mix, MODEL_MAX_TENANTS, 0);
	if (mix.status < 0)
		return model_finish(&mix);
	results_chart(results, &(struct results_chart){
				       "planner", "Planning 48 tenants on 16 colours by 16 ways",
				       RESULTS_NONE, "", .unit = "ms"});
	time_plans(results, "mixed curves", &mix, NULL, &first);
	memcpy(tenants[0].misses, tenants[1].misses, (MODEL_REGIONS + 1) * sizeof(double));
	time_plans(results, "one changed, from the old plan", &mix, &first, &later);
	/* This is the hard case: only an equal split fits, so the planner has to try many plans. */
	for (unsigned i = 0; i < mix.count; i++)
		for (unsigned regions = 0; regions <= MODEL_REGIONS; regions++)
			tenants[i].misses[regions] = regions < MODEL_REGIONS / mix.count;
	time_plans(results, "a cliff at the equal share", &mix, NULL, &later);
	return model_finish(&mix);
}
