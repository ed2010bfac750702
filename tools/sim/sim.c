/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a simulated machine, and gives tests its true hash. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sim/state.h"
#include "timing/patterns.h"

/* Close to the Gold 6134's published figures. */
#define MESH_BASE_CYCLES 40
#define MESH_ACROSS_CYCLES 4
#define MESH_DOWN_CYCLES 2.5F
#define FLAT_CYCLES 45

/* Every slice gets an equal share, as nearly as the table's size allows. */
static void
generate_table(struct nuca_hash *hash, uint64_t seed)
{
	uint32_t size = 1U << hash->mask_count;

	for (uint32_t i = 0; i < size; i++) {
		uint32_t other = size == hash->slices ? i : nuca_random_below(&seed, i + 1);

		hash->table[i] = hash->table[other];
		hash->table[other] = (uint8_t)(i % hash->slices);
	}
}

static void
build_hash(struct sim *sim, const struct nuca_hash *given)
{
	if (given->table != NULL)
		memcpy(sim->conf.hash.table, given->table, (size_t)1 << given->mask_count);
	else
		generate_table(&sim->conf.hash, sim->conf.seed);
	for (unsigned field = 0; field < SIM_FIELDS; field++)
		for (uint64_t value = 0; value < 1 << SIM_FIELD_BITS; value++)
			sim->index_of[field][value] = nuca_hash_index(
				given, (value << (field * SIM_FIELD_BITS)) * NUCA_LINE);
}

/* Slices fill a grid, column by column, and the cores are spread evenly over its tiles. */
static float
mesh_latency(const struct sim_conf *conf, unsigned core, unsigned slice)
{
	int height = (int)ceil(sqrt(conf->hash.slices));
	int tile = (int)(core * conf->hash.slices / conf->cores_per_llc), other = (int)slice;

	return MESH_BASE_CYCLES + MESH_ACROSS_CYCLES * (float)abs(tile / height - other / height) +
	       MESH_DOWN_CYCLES * (float)abs(tile % height - other % height);
}

static void
build_latency(struct sim *sim)
{
	const struct sim_conf *conf = &sim->conf;

	for (unsigned i = 0; i < conf->cores_per_llc * conf->hash.slices; i++) {
		if (conf->flat)
			sim->latency[i] = FLAT_CYCLES;
		else if (conf->latency != NULL)
			sim->latency[i] = conf->latency[i];
		else
			sim->latency[i] =
				mesh_latency(conf, i / conf->hash.slices, i % conf->hash.slices);
	}
}

/* Box and Muller's transform, in pairs of opposite sign so that the mean is exactly zero. */
static void
build_jitters(struct sim *sim)
{
	for (unsigned i = 0; i < SIM_JITTERS; i += 2) {
		double radius = sqrt(-2 * log(1 - nuca_random_unit(&sim->random)));
		double angle = 2 * M_PI * nuca_random_unit(&sim->random);

		sim->jitters[i] = sim->conf.noise.jitter * (float)(radius * cos(angle));
		sim->jitters[i + 1] = -sim->jitters[i];
	}
}

static unsigned
core_count(const struct sim_conf *conf)
{
	return conf->nodes * conf->llcs_per_node * conf->cores_per_llc;
}

static void
describe(const struct sim_conf *conf, struct nuca_machine_info *info)
{
	info->id = conf->id;
	snprintf(info->name, sizeof(info->name), "simulated %s", conf->name);
	info->guest = conf->guest && !conf->hidden_hypervisor;
	info->page_size = SIM_PAGE;
	info->l1 = conf->l1;
	info->l2 = conf->l2;
	info->largest_l2 = conf->l2.bytes;
	info->llc = conf->llc;
	info->node_count = conf->nodes;
	info->cpu_count = core_count(conf) * conf->threads_per_core;
	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++) {
		unsigned core = cpu % core_count(conf), llc = core / conf->cores_per_llc;

		info->cpus[cpu] = (struct nuca_cpu){true, true, (int)core, (int)llc,
						    (int)(llc / conf->llcs_per_node)};
	}
}

struct sim *
sim_create(const struct sim_conf *conf)
{
	unsigned cpus = core_count(conf) * conf->threads_per_core;
	struct sim *sim;

	if (cpus == 0 || cpus > NUCA_MAX_CPUS || conf->hash.slices == 0 || conf->noise.step <= 0)
		return nuca_fail_null(EINVAL, "a simulated machine needs CPUs, slices and a timer");
	sim = calloc(1, sizeof(*sim));
	if (sim == NULL)
		return nuca_fail_null(ENOMEM, "no memory for a simulated machine");
	sim->conf = *conf;
	sim->conf.hash.table = calloc((size_t)1 << conf->hash.mask_count, 1);
	sim->latency = calloc((size_t)conf->cores_per_llc * conf->hash.slices, sizeof(float));
	if (sim->conf.hash.table == NULL || sim->latency == NULL) {
		sim_free(sim);
		return nuca_fail_null(ENOMEM, "no memory for a simulated machine");
	}
	sim->machine.ops = &sim_ops;
	sim->machine.counter_ops = &sim_counter_ops;
	sim->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	sim->generation = 1;
	sim->random = conf->seed;
	describe(conf, &sim->machine.info);
	build_hash(sim, &conf->hash);
	build_latency(sim);
	build_jitters(sim);
	return sim;
}

void
sim_free(struct sim *sim)
{
	if (sim == NULL)
		return;
	nuca_patterns_forget(&sim->machine);
	for (unsigned i = 0; i < sim->region_count; i++)
		munmap((void *)sim->regions[i].start, sim->regions[i].bytes);
	free(sim->conf.hash.table);
	free(sim->latency);
	free(sim);
}

const struct nuca_machine *
sim_machine(const struct sim *sim)
{
	return &sim->machine;
}

const struct nuca_hash *
sim_hash(const struct sim *sim)
{
	return &sim->conf.hash;
}
