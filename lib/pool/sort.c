/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending freed objects to their homes, a burst at a time and without touching them. */
#include "pool/store.h"

/* As many tags as one mask describes. */
#define GROUP 64
/* A whole cache flush in one go, so that each home is locked once. */
#define BATCH_GROUPS 12
#define BATCH (BATCH_GROUPS * GROUP)

struct batch {
	void *const *objects;
	unsigned groups;
	uint64_t unsent[BATCH_GROUPS];
	uint8_t tags[BATCH];
};

static bool
is_at_home(const struct nuca_store *store, unsigned cpu, uint8_t tag)
{
	return store->steers ? store->routes[cpu].at_home[tag] : tag != NUCA_TAG_PARKED;
}

static void
send(struct nuca_store *store, unsigned cpu, uint8_t tag, void *const *objects, unsigned count)
{
	if (tag == NUCA_TAG_NONE)
		nuca_store_put_loose(store, cpu, objects, count);
	else
		nuca_stack_push(tag == NUCA_TAG_PARKED ? store->parked : &store->stacks[tag],
				objects, count);
}

/* Picks out the unsent objects that have `tag`, and returns how many. */
static unsigned
pick(struct batch *batch, uint8_t tag, void **picked)
{
	unsigned count = 0;

	for (unsigned group = 0; group < batch->groups; group++) {
		void *const *objects = &batch->objects[group * GROUP];
		uint64_t mask = nuca_match_tags(&batch->tags[group * GROUP], tag);

		mask &= batch->unsent[group];
		batch->unsent[group] ^= mask;
		for (; mask != 0; mask &= mask - 1)
			picked[count++] = objects[__builtin_ctzll(mask)];
	}
	return count;
}

static unsigned
send_mixed(struct nuca_store *store, unsigned cpu, struct batch *batch, unsigned count)
{
	unsigned foreign = 0;
	void *picked[BATCH];

	batch->groups = (count + GROUP - 1) / GROUP;
	memset(&batch->tags[count], 0, batch->groups * GROUP - count);
	memset(batch->unsent, 0xff, sizeof(batch->unsent));
	batch->unsent[batch->groups - 1] >>= batch->groups * GROUP - count;
	for (unsigned group = 0; group < batch->groups; group++) {
		while (batch->unsent[group] != 0) {
			uint8_t tag =
				batch->tags[group * GROUP + __builtin_ctzll(batch->unsent[group])];
			unsigned alike = pick(batch, tag, picked);

			send(store, cpu, tag, picked, alike);
			foreign += is_at_home(store, cpu, tag) ? 0 : alike;
		}
	}
	return foreign;
}

static unsigned
send_batch(struct nuca_store *store, unsigned cpu, void *const *objects, unsigned count)
{
	struct batch batch;

	batch.objects = objects;
	nuca_tags_read(store->tags, objects, count, batch.tags);
	if (count > 1 && memcmp(batch.tags, batch.tags + 1, count - 1) != 0)
		return send_mixed(store, cpu, &batch, count);
	send(store, cpu, batch.tags[0], objects, count);
	return is_at_home(store, cpu, batch.tags[0]) ? 0 : count;
}

unsigned
nuca_store_put_sorted(struct nuca_store *store, unsigned cpu, void *const *objects, unsigned count)
{
	unsigned foreign = 0;

	for (unsigned done = 0; done < count; done += BATCH)
		foreign += send_batch(store, cpu, objects + done, NUCA_MIN(BATCH, count - done));
	return foreign;
}

static uint8_t
tag_of(const struct nuca_store *store, void *object)
{
	uint8_t tag;

	nuca_tags_read(store->tags, &object, 1, &tag);
	return tag;
}

unsigned
nuca_store_count_foreign(const struct nuca_store *store, unsigned cpu, void *const *objects,
			 unsigned count)
{
	unsigned foreign = 0;

	for (unsigned i = 0; i < count; i++)
		foreign += !is_at_home(store, cpu, tag_of(store, objects[i]));
	return foreign;
}

/* The stack that an object now in `stack` should be in. */
static struct nuca_stack *
proper_stack(struct nuca_store *store, struct nuca_stack *stack, void *object)
{
	uint8_t tag = tag_of(store, object);

	if (tag == NUCA_TAG_PARKED)
		return store->parked;
	if (tag != NUCA_TAG_NONE)
		return &store->stacks[tag];
	return stack == store->parked ? store->depot : stack;
}

/* The stack is emptied first: a holder that is killed then loses objects, but doubles none. */
static void
resort_stack(struct nuca_store *store, struct nuca_stack *stack)
{
	uint32_t count = stack->count;

	nuca_stack_commit(stack, 0);
	for (uint32_t i = 0; i < count; i++) {
		void *object = stack->slots[i];
		struct nuca_stack *target = proper_stack(store, stack, object);

		if (target->count == target->capacity)
			target = stack;
		target->slots[target->count] = object;
		nuca_stack_commit(target, target->count + 1);
	}
}

void
nuca_store_resort(struct nuca_store *store)
{
	if (!__atomic_exchange_n(&store->resort_due, 0, __ATOMIC_ACQUIRE))
		return;
	for (unsigned i = 0; i < store->stack_count; i++)
		nuca_lock(&store->stacks[i].lock);
	for (unsigned i = 0; i < store->stack_count; i++)
		resort_stack(store, &store->stacks[i]);
	for (unsigned i = 0; i < store->stack_count; i++)
		nuca_unlock(&store->stacks[i].lock);
}
