/* SPDX-License-Identifier: BSD-3-Clause */
#include "toy_pool.h"

#include <stdlib.h>
#include <sys/mman.h>

static void *
map_shared(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED);
	return memory;
}

static void
steer(struct nuca_backend *backend)
{
	for (unsigned cpu = 0; cpu < TOY_CPUS; cpu++) {
		struct nuca_route *route = nuca_backend_route(backend, cpu);

		*route = (struct nuca_route){.own = 1, .length = TOY_HOMES};
		for (unsigned i = 0; i < TOY_HOMES; i++)
			route->order[i] = NUCA_TAG_HOME + (cpu + i) % TOY_HOMES;
	}
}

static struct nuca_index
index_objects(struct toy_conf conf, void *const *addresses)
{
	struct nuca_index index = nuca_index_plan(addresses, conf.count, NUCA_LINE,
						  conf.steers ? NUCA_TAG_HOME + TOY_HOMES : 0);

	nuca_index_fill(&index, addresses, conf.count, map_shared(index.bytes));
	for (uint32_t i = 0; i < conf.count; i++)
		if (conf.samples && i % TOY_SAMPLE_RATIO == 0)
			nuca_index_set_tag(&index, addresses[i], NUCA_TAG_SAMPLED);
		else if (conf.steers)
			nuca_index_set_tag(&index, addresses[i], NUCA_TAG_HOME + i % TOY_HOMES);
	return index;
}

struct toy
toy_create(struct toy_conf conf)
{
	struct toy toy = {.objects = map_shared((size_t)conf.count * NUCA_LINE),
			  .count = conf.count};
	const uint16_t llcs[TOY_CPUS] = {0, 0, conf.two_llcs, conf.two_llcs};
	void **addresses = calloc(conf.count, sizeof(*addresses));
	struct nuca_backend_conf backend = {
		.size = conf.count,
		.cpus = TOY_CPUS,
		.threads = TOY_CPUS,
		.steers = conf.steers,
		.may_give_way = conf.may_give_way,
		.parks = conf.steers && !conf.may_give_way,
		.samples = conf.samples ? conf.count / TOY_SAMPLE_RATIO + 1 : 0,
		.cached = conf.cached,
		.handoff = conf.handoff,
	};

	require(addresses != NULL);
	for (uint32_t i = 0; i < conf.count; i++) {
		toy.objects[i].number = i;
		addresses[i] = &toy.objects[i];
	}
	backend.index = index_objects(conf, addresses);
	toy.bytes = sizeof(*toy.backend) + nuca_backend_bytes(&backend, llcs);
	toy.backend = map_shared(toy.bytes);
	nuca_backend_init(toy.backend, toy.backend + 1, &backend, llcs);
	if (conf.steers)
		steer(toy.backend);
	nuca_backend_fill(toy.backend, 1 + conf.two_llcs, addresses, conf.count);
	free(addresses);
	return toy;
}

int
toy_try_get(const struct toy *toy, unsigned cpu, void *objects, unsigned count)
{
	if (nuca_backend_pop(toy->backend, cpu, objects, count))
		return 0;
	return nuca_backend_get(toy->backend, cpu, objects, count, toy->backend->conf.cached);
}

void
toy_get(const struct toy *toy, unsigned cpu, struct toy_object **objects, unsigned count)
{
	require(toy_try_get(toy, cpu, objects, count) >= 0);
}

void
toy_put(const struct toy *toy, unsigned cpu, void *objects, unsigned count)
{
	if (!nuca_backend_push(toy->backend, cpu, objects, count))
		require(nuca_backend_put(toy->backend, cpu, objects, count, true) == count);
}

void
toy_check_and_free(struct toy *toy)
{
	struct toy_object **all = calloc(toy->count + 1, sizeof(*all));

	require(all != NULL);
	assert_int_equal(nuca_backend_count(toy->backend).least, toy->count);
	assert_int_equal(nuca_backend_get(toy->backend, 1, (void **)all, toy->count + 1, false),
			 -ENOBUFS);
	toy_get(toy, 1, all, toy->count);
	for (uint32_t i = 0; i < toy->count; i++)
		assert_int_equal(all[i]->holder++, 0);
	free(all);
	munmap(toy->backend->conf.index.entries, toy->backend->conf.index.bytes);
	munmap(toy->backend, toy->bytes);
	munmap(toy->objects, (size_t)toy->count * NUCA_LINE);
}
