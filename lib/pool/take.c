/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking objects from several stacks at once, all or nothing. */
#include "pool/store.h"

#define MAX_STACKS (NUCA_MAX_SLICES + NUCA_MAX_LANES + 2)
#define WORDS ((MAX_STACKS + 63) / 64)

/* The stacks to take from, best first. They are locked in order of number, against deadlock. */
struct plan {
	uint16_t stacks[MAX_STACKS];
	unsigned length;
	unsigned own; /* the first few, which it is no theft to take from */
	uint64_t members[WORDS];
	uint64_t missing; /* how many more objects it has to find */
	bool everything;  /* include stacks that look empty, too */
};

static void
consider(struct plan *plan, const struct nuca_store *store, const struct nuca_stack *stack)
{
	size_t index = (size_t)(stack - store->stacks);
	uint64_t bit = (uint64_t)1 << (index % 64);

	if (plan->members[index / 64] & bit)
		return;
	if (!plan->everything) {
		uint32_t count = plan->missing > 0 ? NUCA_PEEK(stack->count) : 0;

		if (count == 0)
			return;
		plan->missing -= NUCA_MIN(plan->missing, count);
	}
	plan->members[index / 64] |= bit;
	plan->stacks[plan->length++] = (uint16_t)index;
}

static void
consider_homes(struct plan *plan, const struct nuca_store *store, const struct nuca_route *route,
	       unsigned from, unsigned to)
{
	for (unsigned i = from; i < to && plan->missing > 0; i++)
		consider(plan, store, &store->stacks[route->order[i]]);
}

static void
draw_up(struct plan *plan, struct nuca_store *store, unsigned cpu, unsigned count)
{
	const struct nuca_route *route = store->steers ? &store->routes[cpu] : NULL;

	memset(plan->members, 0, sizeof(plan->members));
	plan->length = 0;
	plan->missing = count;
	if (route != NULL) {
		unsigned start = nuca_route_start(route, &store->tallies[cpu]);

		consider_homes(plan, store, route, start, route->own);
		consider_homes(plan, store, route, 0, start);
		plan->own = plan->length;
		consider_homes(plan, store, route, route->own, route->near);
	}
	consider(plan, store, nuca_store_lane(store, cpu));
	consider(plan, store, store->depot);
	if (route == NULL)
		plan->own = plan->length;
	for (unsigned i = 0; i < store->lane_count && plan->missing > 0; i++)
		consider(plan, store, &store->lanes[i]);
	if (route != NULL)
		consider_homes(plan, store, route, route->near, store->conf.homes);
	/* What a half-written route missed, and last of all the parked objects. */
	for (unsigned i = 0; i < store->stack_count && plan->missing > 0; i++)
		consider(plan, store, &store->stacks[i]);
}

static uint64_t
lock_plan(const struct plan *plan, struct nuca_store *store)
{
	uint64_t available = 0;

	for (unsigned word = 0; word < WORDS; word++) {
		for (uint64_t left = plan->members[word]; left != 0; left &= left - 1) {
			struct nuca_stack *stack =
				&store->stacks[word * 64 + __builtin_ctzll(left)];

			nuca_lock(&stack->lock);
			available += stack->count;
		}
	}
	return available;
}

/* Fills `objects` from its end, because DPDK's cache hands out the end of a refill first. */
static int
carry_out(const struct plan *plan, struct nuca_store *store, void **objects, unsigned count)
{
	bool enough = lock_plan(plan, store) >= count;
	unsigned missing = enough ? count : 0, stolen = 0;

	for (unsigned i = 0; i < plan->length; i++) {
		struct nuca_stack *stack = &store->stacks[plan->stacks[i]];
		unsigned taken = NUCA_MIN(missing, stack->count);

		missing -= taken;
		memcpy(objects + missing, &stack->slots[stack->count - taken],
		       taken * sizeof(void *));
		nuca_stack_commit(stack, stack->count - taken);
		nuca_unlock(&stack->lock);
		stolen += i >= plan->own ? taken : 0;
	}
	return enough ? (int)stolen : -ENOBUFS;
}

int
nuca_store_gather(struct nuca_store *store, unsigned cpu, void **objects, unsigned count)
{
	int stolen = -ENOBUFS;
	struct plan plan;

	plan.everything = false;
	draw_up(&plan, store, cpu, count);
	if (plan.missing == 0)
		stolen = carry_out(&plan, store, objects, count);
	if (stolen < 0) {
		/* Objects may have moved behind our back: only all the locks give a true "no". */
		plan.everything = true;
		draw_up(&plan, store, cpu, count);
		stolen = carry_out(&plan, store, objects, count);
	}
	if (stolen > 0)
		__atomic_fetch_add(&store->tallies[cpu].steals, stolen, __ATOMIC_RELAXED);
	return stolen;
}

uint32_t
nuca_store_count_own(const struct nuca_store *store, unsigned cpu)
{
	const struct nuca_route *route = &store->routes[cpu];
	uint32_t count = 0;

	for (unsigned i = 0; i < route->own; i++)
		count += NUCA_PEEK(store->stacks[route->order[i]].count);
	return count;
}
