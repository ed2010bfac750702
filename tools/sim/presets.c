/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Machines to simulate. The Xeons' latencies are the medians of the plots in Alireza Farshin's
 * slice-aware repository (github.com/aliireza/slice-aware). The Haswell masks are from Maurice et
 * al., and the Skylake masks from John McCalpin (github.com/jdmccalpin/Intel_Address_Hash).
 */
#include "sim/sim.h"

/* Only core 0 was published. The other rows are that row, permuted. */
static const float haswell_latency[8][8] = {
	{32, 47, 32, 44, 32, 44, 35, 41}, {47, 32, 44, 32, 44, 32, 41, 35},
	{32, 44, 32, 47, 35, 41, 32, 44}, {44, 32, 47, 32, 41, 35, 44, 32},
	{32, 44, 35, 41, 32, 47, 32, 44}, {44, 32, 41, 35, 47, 32, 44, 32},
	{35, 41, 32, 44, 32, 44, 32, 47}, {41, 35, 44, 32, 44, 32, 47, 32},
};

static const float gold_6134_latency[8][18] = {
	{42, 50, 44, 50, 50, 54, 50, 60, 64, 58, 64, 70, 66, 66, 68, 74, 74, 74},
	{48, 46, 46, 46, 44, 46, 56, 48, 54, 58, 56, 58, 70, 66, 64, 68, 68, 68},
	{62, 54, 60, 58, 54, 50, 52, 48, 42, 60, 54, 48, 64, 64, 58, 54, 66, 58},
	{66, 74, 62, 64, 68, 68, 52, 58, 62, 50, 56, 60, 40, 44, 46, 52, 48, 50},
	{66, 58, 58, 56, 54, 56, 52, 46, 52, 48, 42, 48, 54, 50, 50, 54, 50, 54},
	{68, 68, 68, 64, 62, 66, 56, 54, 58, 54, 50, 56, 46, 44, 40, 48, 42, 44},
	{48, 48, 42, 42, 42, 44, 52, 50, 58, 60, 58, 62, 68, 62, 70, 70, 68, 68},
	{74, 68, 74, 70, 68, 66, 64, 58, 52, 60, 56, 50, 52, 48, 46, 40, 48, 46},
};

/* A ring, between the nearest and the farthest latency that a Zen 3 core sees. */
static const float zen3_latency[8][8] = {
	{35, 39, 43, 47, 51, 47, 43, 39}, {39, 35, 39, 43, 47, 51, 47, 43},
	{43, 39, 35, 39, 43, 47, 51, 47}, {47, 43, 39, 35, 39, 43, 47, 51},
	{51, 47, 43, 39, 35, 39, 43, 47}, {47, 51, 47, 43, 39, 35, 39, 43},
	{43, 47, 51, 47, 43, 39, 35, 39}, {39, 43, 47, 51, 47, 43, 39, 35},
};

/* Bare metal with privilege and no counters. The noise is that of a cloud guest. */
static struct sim_conf
server(const char *name, struct nuca_cpu_id id, unsigned cores, size_t l2_kib,
       struct nuca_cache llc)
{
	return (struct sim_conf){
		.name = name,
		.id = id,
		.seed = 1,
		.nodes = 1,
		.llcs_per_node = 1,
		.cores_per_llc = cores,
		.threads_per_core = 1,
		.l1 = {32 * NUCA_KIB, 8},
		.l2 = {l2_kib * NUCA_KIB, l2_kib > 512 ? 16 : 8},
		.llc = llc,
		.address_bits = 36,
		.hugepages = true,
		.foreign_page_size = 4096,
		.noise = {.jitter = 6, .step = 24, .outliers = 0.01F, .drift = 0.04F},
	};
}

struct sim_conf
sim_zen3(void)
{
	struct sim_conf conf = server("Zen 3", (struct nuca_cpu_id){"AuthenticAMD", 25, 1}, 8, 512,
				      (struct nuca_cache){32 * NUCA_MIB, 16});

	conf.hash = (struct nuca_hash){
		.slices = 8, .mask_count = 3, .masks = {0x40, 0x80, 0x100}, .top_bit = 63};
	conf.latency = zen3_latency[0];
	return conf;
}

struct sim_conf
sim_haswell(void)
{
	struct sim_conf conf =
		server("Xeon E5-2667 v3", (struct nuca_cpu_id){"GenuineIntel", 6, 0x3f}, 8, 256,
		       (struct nuca_cache){20 * NUCA_MIB, 20});

	conf.hash = (struct nuca_hash){.slices = 8,
				       .mask_count = 3,
				       .masks = {0x1b5f575440, 0x2eb5faa880, 0x3cccc93100},
				       .top_bit = 37};
	conf.latency = haswell_latency[0];
	return conf;
}

struct sim_conf
sim_gold_6134(void)
{
	struct sim_conf conf =
		server("Xeon Gold 6134", (struct nuca_cpu_id){"GenuineIntel", 6, 0x55}, 8, 1024,
		       (struct nuca_cache){18 * 1408 * NUCA_KIB, 11});

	conf.hash = (struct nuca_hash){
		.slices = 18,
		.mask_count = 12,
		.masks = {0x4c8fc0040, 0x1d05380080, 0x262b8c0100, 0x41f500200, 0x2c6d780400,
			  0x2cd5140800, 0x21d80c1000, 0x3b3f482000, 0x3a03504000, 0x3033288000,
			  0x10000, 0x1469b60000},
		.top_bit = 37,
	};
	conf.latency = gold_6134_latency[0];
	return conf;
}

/* In the published form: each mask has one bit of its own, and high bits that permute the table. */
struct sim_conf
sim_mesh(unsigned slices, unsigned mask_count, uint64_t seed)
{
	struct sim_conf conf = server("mesh", (struct nuca_cpu_id){"GenuineIntel", 6, 0x8f}, slices,
				      1024, (struct nuca_cache){slices * 1920 * NUCA_KIB, 15});
	uint64_t high_bits = ((uint64_t)1 << 38) - ((uint64_t)NUCA_LINE << mask_count);

	conf.seed = seed;
	conf.hash = (struct nuca_hash){.slices = slices, .mask_count = mask_count, .top_bit = 37};
	for (unsigned i = 0; i < mask_count; i++)
		conf.hash.masks[i] = (uint64_t)NUCA_LINE << i | (nuca_random(&seed) & high_bits);
	return conf;
}

struct sim_conf
sim_ice_lake_guest(void)
{
	struct sim_conf conf = sim_mesh(32, 5, 1);

	conf.name = "Ice Lake guest";
	conf.id.model = 0x6a;
	conf.l2.bytes = 1280 * NUCA_KIB;
	conf.guest = conf.unprivileged = true;
	conf.move_ms = 600;
	conf.noise = (struct sim_noise){
		.jitter = 4, .step = 2, .outliers = 0.04F, .drift = 0.04F, .lost = 0.3F};
	return conf;
}

struct sim_conf
sim_two_socket_xeon(void)
{
	struct sim_conf conf = sim_mesh(56, 14, 1);

	conf.name = "two-socket Xeon";
	conf.nodes = 2;
	conf.threads_per_core = 2;
	return conf;
}

struct sim_conf
sim_epyc_12_ccx(void)
{
	struct sim_conf conf = sim_zen3();

	conf.name = "12-CCX EPYC";
	conf.llcs_per_node = 12;
	conf.threads_per_core = 2;
	return conf;
}
