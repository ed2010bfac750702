/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow table that the experiments of `bench isolation` protect. */
#include "bench/isolation/isolation.h"

#include <string.h>

struct nuca_packet
bench_packet(uint32_t flow)
{
	struct nuca_packet packet = {
		.key = {.dst = {192, 0, 2, 1},
			.sport = 1024,
			.dport = 443,
			.proto = 17,
			.version = 4},
		.bytes = 64,
	};

	memcpy(packet.key.src, &flow, sizeof(flow));
	return packet;
}

struct nuca_arena *
bench_arena(uint64_t colors, struct nuca_arena_memory memory)
{
	struct nuca_settings settings;

	nuca_settings_default(&settings);
	settings.policy = NUCA_POLICY_SPREAD;
	settings.colors = colors;
	return nuca_arena_create(
		&(struct nuca_arena_conf){.settings = &settings, .memory = memory});
}

int
bench_table_fill(struct bench_table *table, uint32_t flows, uint64_t colors)
{
	struct nuca_flow_conf conf = {.max_flows = flows, .expected_flows = flows, .seed = 1};

	*table = (struct bench_table){.arena = bench_arena(colors, (struct nuca_arena_memory){0}),
				      .flows = flows};
	conf.arena = table->arena;
	if (table->arena == NULL || nuca_arena_reserve(table->arena, flows, 0) < 0 ||
	    (table->table = nuca_flow_table_create(&conf)) == NULL)
		return nuca_set_errno(errno);
	for (uint32_t flow = 0; flow < flows; flow++) {
		struct nuca_packet packet = bench_packet(flow);

		nuca_flow_update(table->table, &packet, 1);
	}
	return 0;
}

void
bench_table_free(struct bench_table *table)
{
	nuca_flow_table_destroy(table->table);
	nuca_arena_destroy(table->arena);
	*table = (struct bench_table){0};
}
