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
steer(struct nuca_index *index, uint32_t count, struct nuca_route *routes)
{
	for (uint32_t i = 0; i < count; i++)
		nuca_index_set_tag(index, i, NUCA_TAG_HOME + i % TOY_HOMES);
	for (unsigned cpu = 0; cpu < TOY_CPUS; cpu++) {
		routes[cpu] = (struct nuca_route){.own = 1, .length = TOY_HOMES};
		routes[cpu].at_home[NUCA_TAG_HOME + cpu] = true;
		for (unsigned i = 0; i < TOY_HOMES; i++)
			routes[cpu].order[i] = NUCA_TAG_HOME + (cpu + i) % TOY_HOMES;
	}
}

struct toy
toy_create(struct toy_conf conf)
{
	struct toy toy = {.objects = map_shared((size_t)conf.count * NUCA_LINE),
			  .count = conf.count};
	const uint16_t llcs[TOY_CPUS] = {0, 0, conf.two_llcs, conf.two_llcs};
	void **addresses = calloc(conf.count, sizeof(*addresses));
	struct nuca_route routes[TOY_CPUS];
	struct nuca_index index;
	const struct nuca_backend_conf backend = {
		.index = &index,
		.objects = addresses,
		.count = conf.count,
		.cpus = TOY_CPUS,
		.llcs = llcs,
		.threads = TOY_CPUS,
		.routes = conf.steers ? routes : NULL,
		.may_give_way = conf.may_give_way,
		.parks = conf.steers && !conf.may_give_way,
		.cached = conf.cached,
		.handoff = conf.handoff,
		.header_lines = 1,
	};

	require(addresses != NULL);
	for (uint32_t i = 0; i < conf.count; i++) {
		toy.objects[i].number = i;
		addresses[i] = &toy.objects[i];
	}
	require(nuca_index_init(&index, addresses, conf.count, NUCA_LINE,
				conf.steers ? NUCA_TAG_HOME + TOY_HOMES : 0) == 0);
	if (conf.steers)
		steer(&index, conf.count, routes);
	toy.bytes = nuca_backend_bytes(&backend);
	toy.backend = nuca_backend_init(map_shared(toy.bytes), &backend);
	nuca_backend_fill(toy.backend, 1 + conf.two_llcs, addresses, conf.count);
	free(index.regions);
	free(addresses);
	return toy;
}

void
toy_get(const struct toy *toy, unsigned cpu, struct toy_object **objects, unsigned count)
{
	require(nuca_backend_get(toy->backend, cpu, (void **)objects, count) == 0);
}

void
toy_put(const struct toy *toy, unsigned cpu, struct toy_object **objects, unsigned count)
{
	nuca_backend_put(toy->backend, cpu, (void **)objects, count);
}

void
toy_check_and_free(struct toy *toy)
{
	struct toy_object **all = calloc(toy->count + 1, sizeof(*all));

	require(all != NULL);
	assert_int_equal(nuca_backend_count(toy->backend), toy->count);
	assert_int_equal(nuca_backend_get(toy->backend, 1, (void **)all, toy->count + 1), -ENOBUFS);
	toy_get(toy, 1, all, toy->count);
	for (uint32_t i = 0; i < toy->count; i++)
		assert_int_equal(all[i]->holder++, 0);
	free(all);
	munmap(toy->backend, toy->bytes);
	munmap(toy->objects, (size_t)toy->count * NUCA_LINE);
}
