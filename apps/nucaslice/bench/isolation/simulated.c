/* SPDX-License-Identifier: BSD-3-Clause */
/* Two tenants on the simulated LLC: a flow table beside a stream, and a change of phase. */
#include "bench/isolation/cache_model.h"
#include "bench/isolation/isolation.h"
#include "flow/trace.h"
#include "partition/governor.h"

#define STREAM_PACE 8
#define MAX_FLOWS 48000
#define PERIODS 44
#define PERIOD_TURNS 100000

static const struct {
	const char *name;
	unsigned colors, ways;
} grids[] = {
	{"colours", MODEL_COLORS, 1},
	{"ways", 1, MODEL_WAYS},
	{"colours and ways", MODEL_COLORS, MODEL_WAYS},
};

struct neighbour_misses {
	uint32_t flows;
	double alone, shared, planned[NUCA_COUNT(grids)];
};

/* Which line of its index a real table uses for each flow. */
static int
find_buckets(uint32_t flows, uint32_t *buckets)
{
	struct bench_table table;
	int status = bench_table_fill(&table, flows, 0);
	uint32_t lowest = UINT32_MAX;

	for (uint32_t flow = 0; status == 0 && flow < flows; flow++) {
		struct nuca_packet packet = bench_packet(flow);
		uintptr_t bucket = (uintptr_t)nuca_flow_trace(table.table, &packet.key).bucket;

		buckets[flow] = (uint32_t)(bucket / NUCA_LINE);
		lowest = NUCA_MIN(lowest, buckets[flow]);
	}
	for (uint32_t flow = 0; status == 0 && flow < flows; flow++)
		buckets[flow] -= lowest;
	bench_table_free(&table);
	return status;
}

static int
measure_neighbour(struct neighbour_misses *misses)
{
	uint32_t buckets[MAX_FLOWS];
	struct cache_model model = {
		.tenants = {{PATTERN_FLOWS, misses->flows, .pace = 2, .buckets = buckets},
			    {PATTERN_STREAM, .pace = STREAM_PACE}},
		.count = 1,
		.turns = 6 * misses->flows,
	};
	int status = find_buckets(misses->flows, buckets);

	if (status < 0)
		return status;
	misses->alone = model_misses(&model, NULL, 1);
	model.count = 2;
	misses->shared = model_misses(&model, NULL, 1);
	for (unsigned i = 0; i < NUCA_COUNT(grids); i++) {
		model_trace(&model, model.turns, grids[i].colors, grids[i].ways);
		misses->planned[i] = model_planned_misses(&model, 1);
	}
	return model_finish(&model);
}

int
bench_simulated_neighbour(struct results *results, bool quick)
{
	struct neighbour_misses sizes[] = {
		{.flows = 16000}, {.flows = 32000}, {.flows = MAX_FLOWS}};
	const struct neighbour_misses *end = sizes + (quick ? 1 : NUCA_COUNT(sizes));
	struct results_chart chart = {"neighbour",
				      "A flow table beside a stream, in a cache of 4 MiB",
				      RESULTS_COUNT,
				      "flows",
				      "% of the table's accesses miss",
				      .simulated = true};

	results_chart(results, &chart);
	for (struct neighbour_misses *size = sizes; size < end; size++) {
		int status = measure_neighbour(size);

		if (status < 0)
			return status;
		results_value(results, "alone", size->flows, size->alone);
		results_value(results, "unpartitioned", size->flows, size->shared);
		for (unsigned i = 0; i < NUCA_COUNT(grids); i++)
			results_value(results, grids[i].name, size->flows, size->planned[i]);
	}
	chart.id = "removed";
	chart.title = "How much of the stream's harm a plan removes";
	chart.unit = "% of the added misses";
	results_chart(results, &chart);
	for (const struct neighbour_misses *size = sizes; size < end; size++)
		for (unsigned i = 0; i < NUCA_COUNT(grids); i++)
			results_value(results, grids[i].name, size->flows,
				      100 * (size->shared - size->planned[i]) /
					      (size->shared - size->alone));
	return 0;
}

/* The tenants need 13 colours and 2 for the first half of the periods, and then 2 and 13. */
static int
govern_phases(double colors[PERIODS][2], double misses[PERIODS][2])
{
	/* A real period is far longer than refilling the cache, so only its second half counts. */
	struct cache_model model = {
		.tenants = {{PATTERN_UNIFORM, .pace = 2}, {PATTERN_UNIFORM, .pace = 2}},
		.count = 2,
		.turns = PERIOD_TURNS / 2,
		.demands.grid = {MODEL_COLORS, 1, 1, 0},
		.demands.count = 2,
		.demands.tenants = {{.low = 0.02, .high = 0.15}, {.low = 0.02, .high = 0.15}},
	};
	struct nuca_governor_conf conf = nuca_governor_defaults(MODEL_COLORS);
	struct nuca_governor governor;

	model.status = nuca_governor_init(&governor, &conf, &model.demands);
	model_restart(&model);
	for (unsigned period = 0; model.status == 0 && period < PERIODS; period++) {
		struct nuca_rect rects[2];

		for (unsigned i = 0; i < 2; i++) {
			bool hungry = i == (period >= PERIODS / 2);

			model.tenants[i].lines =
				(hungry ? 13 : 2) * MODEL_WAYS * MODEL_REGION_LINES;
			rects[i] = (struct nuca_rect){governor.tenants[i].rect.colors,
						      MODEL_WHOLE.ways};
			colors[period][i] = nuca_bit_count(rects[i].colors);
		}
		model_run(&model, rects);
		nuca_governor_step(&governor, model.readings);
		for (unsigned i = 0; i < 2; i++)
			misses[period][i] = 100 * governor.tenants[i].miss_rate;
	}
	return model_finish(&model);
}

static void
chart_phases(struct results *results, const char *id, const char *title, const char *unit,
	     double values[PERIODS][2])
{
	results_chart(results, &(struct results_chart){id, title, RESULTS_COUNT, "period", unit,
						       NULL, true});
	for (unsigned period = 1; period < PERIODS; period += 2) {
		results_value(results, "hungry first", period + 1, values[period][0]);
		results_value(results, "hungry second", period + 1, values[period][1]);
	}
}

int
bench_phases(struct results *results, bool quick)
{
	double colors[PERIODS][2] = {0}, misses[PERIODS][2] = {0};
	int status = govern_phases(colors, misses);

	(void)quick;
	chart_phases(results, "phase_colors",
		     "The governor, as two tenants swap their needs half-way", "colours of 16",
		     colors);
	chart_phases(results, "phase_misses", "Their miss rates, which it is to keep below 15%",
		     "% of accesses miss", misses);
	return status;
}
