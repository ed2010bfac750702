/* SPDX-License-Identifier: BSD-3-Clause */
/* How a store's memory is laid out. */
#include "pool/store.h"

/* Room for a few cache flushes, or for the swing of an RX ring. */
#define LANE_CAPACITY 2048
/* All lanes together have this many slots for each object, which is 1% of an mbuf. */
#define LANE_SLOTS_PER_OBJECT 3

/* Hands out parts of one block. With a base of 0 it only adds up their sizes. */
struct block {
	uintptr_t base;
	size_t used;
};

static void *
part_of(struct block *block, size_t count, size_t size)
{
	size_t offset = block->used;

	block->used = nuca_align_up(offset + count * size, _Alignof(struct nuca_stack));
	return (void *)(block->base + offset);
}

/* Fills in `store`, except for its stacks, and returns where the lanes' slots are. */
static void **
lay_out(struct block *block, struct nuca_store *store, uint32_t *lane_capacity)
{
	const struct nuca_store_conf *conf = &store->conf;
	size_t lane_slots = (size_t)conf->objects * LANE_SLOTS_PER_OBJECT;
	size_t lanes = NUCA_MAX(NUCA_MAX(conf->threads, 1), lane_slots / LANE_CAPACITY);

	store->lane_count = (unsigned)NUCA_MIN(lanes, NUCA_MIN(conf->cpus, NUCA_MAX_LANES));
	store->stack_count = conf->homes + store->lane_count + 2;
	*lane_capacity = (uint32_t)NUCA_MIN(lane_slots / store->lane_count,
					    NUCA_MIN(LANE_CAPACITY, conf->objects));
	part_of(block, 1, sizeof(*store) + store->stack_count * sizeof(struct nuca_stack));
	store->tallies = part_of(block, conf->cpus, sizeof(*store->tallies));
	store->lane_of = part_of(block, conf->cpus, sizeof(*store->lane_of));
	if (conf->homes > 0)
		store->routes = part_of(block, conf->cpus, sizeof(*store->routes));
	store->shared_slots = part_of(block, (size_t)conf->objects << conf->parks, sizeof(void *));
	return part_of(block, (size_t)store->lane_count * *lane_capacity, sizeof(void *));
}

size_t
nuca_store_size(const struct nuca_store_conf *conf)
{
	struct nuca_store sketch = {.conf = *conf};
	struct block block = {0};
	uint32_t lane_capacity;

	lay_out(&block, &sketch, &lane_capacity);
	return block.used;
}

static void
give_slots(struct nuca_stack *stack, void **slots, uint32_t capacity)
{
	stack->slots = slots;
	stack->capacity = capacity;
}

struct nuca_store *
nuca_store_init(void *memory, const struct nuca_store_conf *conf)
{
	struct block block = {.base = (uintptr_t)memory};
	struct nuca_store *store = memory;
	uint32_t lane_capacity;
	void **lane_slots;

	store->conf = *conf;
	lane_slots = lay_out(&block, store, &lane_capacity);
	nuca_tuner_init(&store->tuner, conf->handoff, nuca_can_flush());
	store->way = store->tuner.way;
	store->lanes = &store->stacks[conf->homes];
	store->depot = &store->lanes[store->lane_count];
	store->parked = store->depot + 1;
	for (unsigned i = 0; i < store->stack_count; i++)
		give_slots(&store->stacks[i], store->shared_slots, 0);
	for (unsigned i = 0; i < store->lane_count; i++)
		give_slots(&store->lanes[i], lane_slots + (size_t)i * lane_capacity, lane_capacity);
	give_slots(store->depot, store->shared_slots, conf->objects);
	if (conf->parks)
		give_slots(store->parked, store->shared_slots + conf->objects, conf->objects);
	return store;
}

void
nuca_store_settle(struct nuca_store *store, struct nuca_tags *tags, const uint32_t *members)
{
	uint32_t used = 0;

	for (unsigned home = 0; home < store->conf.homes; home++) {
		give_slots(&store->stacks[home], store->shared_slots + used, members[home]);
		used += members[home];
	}
	give_slots(store->depot, store->shared_slots + used, store->conf.objects - used);
	store->tags = tags;
	store->steers = used > 0;
}

uint32_t
nuca_store_count(struct nuca_store *store)
{
	/*
	 * An object that changes stacks during the sum would count twice, and Open vSwitch frees a
	 * pool that counts as full. So no lock is let go before all are held.
	 */
	struct nuca_stack *stacks = store->stacks;
	uint32_t count = 0;

	for (unsigned i = 0; i < store->stack_count; i++)
		nuca_lock(&stacks[i].lock);
	for (unsigned i = 0; i < store->stack_count; i++) {
		count += stacks[i].count;
		nuca_unlock(&stacks[i].lock);
	}
	return count;
}

struct nuca_stack *
nuca_store_give_lane(struct nuca_store *store, unsigned cpu)
{
	unsigned lane = __atomic_fetch_add(&store->lanes_given, 1, __ATOMIC_RELAXED);

	lane %= store->lane_count;
	NUCA_POKE(store->lane_of[cpu], (uint16_t)(lane + 1));
	return &store->lanes[lane];
}
