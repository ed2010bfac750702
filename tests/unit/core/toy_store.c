/* SPDX-License-Identifier: BSD-3-Clause */
#include "toy_store.h"

#include <stdlib.h>
#include <sys/mman.h>

static void
steer(const struct toy *toy, void *memory)
{
	struct nuca_tags header = {.shift = 6}, *tags;
	uint32_t members[TOY_HOMES] = {0};

	for (uint32_t i = 0; i < toy->count; i++)
		nuca_tags_cover(&header, (uintptr_t)&toy->objects[i]);
	tags = nuca_tags_init(memory, &header);
	for (uint32_t i = 0; i < toy->count; i++) {
		*nuca_tag_slot(tags, &toy->objects[i]) = i % TOY_HOMES;
		members[i % TOY_HOMES]++;
	}
	for (unsigned cpu = 0; cpu < TOY_CPUS; cpu++) {
		struct nuca_route *route = &toy->store->routes[cpu];

		*route = (struct nuca_route){.own = 1, .near = 2};
		route->at_home[cpu] = true;
		for (unsigned i = 0; i < TOY_HOMES; i++)
			route->order[i] = (cpu + i) % TOY_HOMES;
	}
	nuca_store_settle(toy->store, tags, members);
}

struct toy
toy_create(uint32_t count, bool steered, enum nuca_handoff handoff)
{
	const struct nuca_store_conf conf = {
		.objects = count,
		.homes = steered ? TOY_HOMES : 0,
		.cpus = TOY_CPUS,
		.threads = TOY_CPUS,
		.header_lines = 1,
		.handoff = handoff,
		.parks = true,
	};
	size_t objects_at = nuca_store_size(&conf), tags_at = objects_at + count * NUCA_LINE;
	struct toy toy = {.count = count, .bytes = tags_at + sizeof(struct nuca_tags) + count};
	char *memory =
		mmap(NULL, toy.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED);
	toy.store = nuca_store_init(memory, &conf);
	toy.objects = (struct toy_object *)(memory + objects_at);
	if (steered)
		steer(&toy, memory + tags_at);
	for (uint32_t i = 0; i < count; i++) {
		void *object = &toy.objects[i];

		toy.objects[i].number = i;
		toy_put(&toy, 0, &object, 1);
	}
	return toy;
}

void
toy_put(const struct toy *toy, unsigned cpu, void *const *objects, unsigned count)
{
	if (toy->store->tags != NULL)
		nuca_store_put_sorted(toy->store, cpu, objects, count);
	else
		nuca_store_put_loose(toy->store, cpu, objects, count);
}

void
toy_check_and_free(struct toy *toy)
{
	struct toy_object **all = calloc(toy->count + 1, sizeof(*all));

	require(all != NULL);
	assert_int_equal(nuca_store_count(toy->store), toy->count);
	assert_int_equal(nuca_store_get(toy->store, 1, (void **)all, toy->count + 1), -ENOBUFS);
	require(nuca_store_get(toy->store, 1, (void **)all, toy->count) >= 0);
	for (uint32_t i = 0; i < toy->count; i++)
		assert_int_equal(all[i]->holder++, 0);
	free(all);
	munmap(toy->store, toy->bytes);
}
