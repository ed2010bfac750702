/* SPDX-License-Identifier: BSD-3-Clause */
/* The experiments of `nucaslice bench isolation`. Each adds its charts to `results`. */
#ifndef BENCH_ISOLATION_H
#define BENCH_ISOLATION_H

#include <nucaslice/flow.h>

#include "bench/bench.h"

int bench_real_neighbour(struct results *results, bool quick);
int bench_simulated_neighbour(struct results *results, bool quick);
int bench_many_tenants(struct results *results, bool quick);
int bench_phases(struct results *results, bool quick);
int bench_planner(struct results *results, bool quick);

/* A table of the flows that bench_packet() makes, in an arena of its own. */
struct bench_table {
	struct nuca_arena *arena;
	struct nuca_flow_table *table;
	uint32_t flows;
};

/* An arena that does not steer, limited to `colors`; 0 allows all. `memory` may be all zeros. */
struct nuca_arena *bench_arena(uint64_t colors, struct nuca_arena_memory memory);
int bench_table_fill(struct bench_table *table, uint32_t flows, uint64_t colors);
void bench_table_free(struct bench_table *table);

/* A packet whose source address is `flow`. */
struct nuca_packet bench_packet(uint32_t flow);

#endif
