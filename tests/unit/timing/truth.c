/* SPDX-License-Identifier: BSD-3-Clause */
/* Compares measured hashes and latencies with those of the simulated machine. */
#include "truth.h"

#include <math.h>
#include <stdlib.h>

#include "io/files.h"
#include "timing/subspace.h"

#define SAMPLED_ADDRESSES 20000
#define MAX_ADDRESS_BITS 38
#define MAX_JOINT_RANK 22

static json_t *functions;

json_t *
published_functions(void)
{
	if (functions == NULL)
		functions = nuca_read_json(shared_path("hashes/functions.json"), 4 * NUCA_MIB);
	require(json_object_size(functions) >= 30);
	return functions;
}

struct sim_conf
published_machine(const char *name)
{
	static uint8_t table[1 << 14];
	const json_t *function = json_object_get(published_functions(), name);
	const json_t *masks = json_object_get(function, "masks"),
		     *entries = json_object_get(function, "table");
	json_int_t top_bit = json_integer_value(json_object_get(function, "claimed_top_bit"));
	struct sim_conf conf =
		sim_mesh((unsigned)json_integer_value(json_object_get(function, "slices")),
			 (unsigned)json_array_size(masks), nuca_checksum(name, strlen(name)));

	require(json_array_size(entries) <= sizeof(table) && top_bit > 30);
	for (size_t i = 0; i < json_array_size(masks); i++)
		conf.hash.masks[i] =
			strtoull(json_string_value(json_array_get(masks, i)), NULL, 16);
	for (size_t i = 0; i < json_array_size(entries); i++)
		table[i] = (uint8_t)json_integer_value(json_array_get(entries, i));
	conf.hash.table = table;
	conf.address_bits = (unsigned)NUCA_MIN(top_bit + 1, MAX_ADDRESS_BITS);
	conf.cores_per_llc = NUCA_MIN(conf.hash.slices, 4);
	conf.hugepages = false;
	return conf;
}

const int *
first_cpus(void)
{
	static int cpus[NUCA_MAX_CPUS];

	for (int cpu = 0; cpu < NUCA_MAX_CPUS; cpu++)
		cpus[cpu] = cpu;
	return cpus;
}

struct sim *
must_simulate(const struct sim_conf *conf)
{
	struct sim *sim = sim_create(conf);

	require(sim != NULL);
	return sim;
}

struct nuca_profile *
must_probe(const struct sim *sim)
{
	struct nuca_profile *profile =
		nuca_probe(&(struct nuca_probe_conf){.machine = sim_machine(sim)});

	require(profile != NULL);
	return profile;
}

double
sim_elapsed_ms(const struct sim *sim)
{
	return (double)sim_machine(sim)->ops->now_ns(sim_machine(sim)) / 1e6;
}

void
assert_true_row(const struct sim *sim, int cpu, const float *row, float tolerance)
{
	unsigned slices = sim_hash(sim)->slices;
	const float *truth = sim_row(sim, cpu);
	float shift = 0;

	for (unsigned slice = 0; slice < slices; slice++)
		shift += (row[slice] - truth[slice]) / (float)slices;
	assert_true(fabsf(shift) < 4);
	for (unsigned slice = 0; slice < slices; slice++)
		if (fabsf(row[slice] - shift - truth[slice]) > tolerance)
			fail_msg("CPU %d, slice %u: %.1f cycles for %.1f", cpu, slice,
				 row[slice] - shift, truth[slice]);
}

/* The pair of indexes is linear in the address, so its few possible values stand for all memory. */
bool
same_hash(const struct nuca_hash *truth, const struct nuca_hash *found, unsigned bits)
{
	uint8_t renamed[256];
	struct nuca_subspace pairs = {0};
	uint64_t basis[64], pair = 0;
	unsigned rank;

	if (found->slices != truth->slices || found->top_bit < bits - 1)
		return false;
	for (uint64_t bit = NUCA_LINE; bit >> bits == 0; bit *= 2)
		nuca_subspace_add(&pairs,
				  (uint64_t)nuca_hash_index(truth, bit) << 32 |
					  nuca_hash_index(found, bit),
				  0);
	rank = nuca_subspace_basis(&pairs, basis);
	require(rank <= MAX_JOINT_RANK);
	memset(renamed, NUCA_SLICE_UNKNOWN, sizeof(renamed));
	for (uint64_t step = 1; step <= (uint64_t)1 << rank; step++) {
		uint8_t *name = &renamed[found->table[(uint32_t)pair]],
			slice = truth->table[pair >> 32];

		if (*name != NUCA_SLICE_UNKNOWN && *name != slice)
			return false;
		*name = slice;
		if (step >> rank == 0)
			pair ^= basis[__builtin_ctzll(step)]; /* a Gray code */
	}
	return true;
}

static float
cost_error(const struct sim *sim, const struct nuca_profile *profile, unsigned cpu,
	   uint64_t address)
{
	return profile->latency[cpu][nuca_hash_slice(&profile->hash, address)] -
	       sim_row(sim, (int)cpu)[nuca_hash_slice(sim_hash(sim), address)];
}

double
share_at_right_cost(const struct sim *sim, const struct nuca_profile *profile, unsigned bits,
		    float tolerance)
{
	unsigned cpus = sim_machine(sim)->info.cpu_count, right = 0;
	float shifts[NUCA_MAX_CPUS] = {0};
	uint64_t seed = 7;

	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		require(profile->latency[cpu] != NULL);
		for (unsigned i = 0; i < 500; i++)
			shifts[cpu] +=
				cost_error(sim, profile, cpu, nuca_random(&seed) >> (64 - bits)) /
				500;
	}
	for (unsigned i = 0; i < SAMPLED_ADDRESSES; i++) {
		uint64_t address = nuca_random(&seed) >> (64 - bits);
		bool fits = nuca_hash_covers(&profile->hash, address);

		for (unsigned cpu = 0; fits && cpu < cpus; cpu++)
			fits = fabsf(cost_error(sim, profile, cpu, address) - shifts[cpu]) <=
			       tolerance;
		right += fits;
	}
	return (double)right / SAMPLED_ADDRESSES;
}
