/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The free objects of a pool: LIFO stacks of pointers, each with its own lock.
 *
 * A steered object belongs in the stack of its home. Any other goes to the lane of the CPU that
 * frees it, so CPUs that do not trade objects share no cache line, and from a full lane to the
 * depot. The store holds no pointer to code or to private memory, so processes can share it.
 */
#ifndef NUCA_STORE_H
#define NUCA_STORE_H

#include <sched.h>
#include <string.h>

#include "place/place.h"
#include "pool/handoff.h"
#include "pool/lock.h"
#include "pool/tags.h"

#if __has_include(<sys/rseq.h>) && !defined(__SANITIZE_THREAD__)
#include <sys/rseq.h>
#endif

#define NUCA_MAX_LANES 256
/*
 * Before DPDK 24.07, af_xdp cannot reach the last objects of a pool, because its UMEM leaves out
 * the gaps at the ends of pages. So the last of every so many lie at the bottom, and are used last.
 */
#define NUCA_TAIL_RATIO 256
/* Two lines, because CPUs fetch them in pairs. */
#define NUCA_OWN_LINES __attribute__((aligned(2 * NUCA_LINE)))
/* For fields that are read, or counted, without their lock. */
#define NUCA_PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define NUCA_POKE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

struct nuca_stack {
	struct nuca_lock lock;
	uint32_t count, capacity;
	void **slots;
	uint32_t latest_giver, cursor; /* the depot's: one more than a CPU, and a slot */
} NUCA_OWN_LINES;

/* Where one CPU looks for objects. It may be rewritten under a reader, who then only loses time. */
struct nuca_route {
	uint8_t own;	 /* its homes are the first `own` of `order` */
	uint8_t near;	 /* this many come before objects that have no home */
	bool interleave; /* it draws on its homes in turn, not one after the other */
	uint8_t order[NUCA_MAX_SLICES];
	bool at_home[256]; /* by tag */
};

/* Counts for one CPU. Threads that share a CPU may lose an update now and then. */
struct nuca_tally {
	uint64_t steals;	/* objects taken from a stack that is not its own */
	uint32_t seen, at_home; /* of the latest objects that it was handed */
	uint32_t turn;
} NUCA_OWN_LINES;

struct nuca_store_conf {
	uint32_t objects;
	unsigned homes;	       /* slices; 0 if it will not steer */
	unsigned cpus;	       /* one more than the highest CPU number */
	unsigned threads;      /* how many are known to use it */
	unsigned header_lines; /* that whoever frees an object reads: 1 or 2 */
	enum nuca_handoff handoff;
	bool parks; /* a tenant's: objects may be set aside for their colour */
};

struct nuca_store {
	struct nuca_tags *tags; /* NULL until settled, and when no object needs sorting */
	struct nuca_stack *lanes, *depot, *parked;
	struct nuca_tally *tallies; /* by CPU */
	struct nuca_route *routes;  /* by CPU; NULL without homes */
	uint16_t *lane_of;	    /* by CPU: one more than its lane, or 0 before its first call */
	void **shared_slots;	    /* those of the depot and the homes */
	struct nuca_store_conf conf;
	unsigned lane_count, stack_count;
	uint32_t lanes_given;
	uint32_t resort_due; /* tags have changed: set it, and the next caller sorts */
	bool steers;
	enum nuca_handoff way; /* the tuner's choice, where it can be read without contention */
	struct nuca_tuner tuner NUCA_OWN_LINES; /* under the depot's lock */
	struct nuca_stack stacks[]; /* the homes, the lanes, the depot, and the parked */
};

size_t nuca_store_size(const struct nuca_store_conf *conf);
/* `memory` is zeroed and aligned to two lines. It starts unsteered. */
struct nuca_store *nuca_store_init(void *memory, const struct nuca_store_conf *conf);

/*
 * Starts sorting by `tags`, on an empty store that no other thread uses yet. `members` counts the
 * objects of each home.
 */
void nuca_store_settle(struct nuca_store *store, struct nuca_tags *tags, const uint32_t *members);

/* Exact at one instant. */
uint32_t nuca_store_count(struct nuca_store *store);

struct nuca_stack *nuca_store_give_lane(struct nuca_store *store, unsigned cpu);

int nuca_depot_put(struct nuca_store *store, unsigned cpu, void *const *objects, unsigned count);
bool nuca_depot_take(struct nuca_store *store, unsigned cpu, void **objects, unsigned count);

/* Returns how many of the objects were not at home on `cpu`. */
unsigned nuca_store_put_sorted(struct nuca_store *store, unsigned cpu, void *const *objects,
			       unsigned count);
unsigned nuca_store_count_foreign(const struct nuca_store *store, unsigned cpu,
				  void *const *objects, unsigned count);

/* Moves the free objects whose tags have changed. It holds every lock meanwhile. */
void nuca_store_resort(struct nuca_store *store);

/*
 * Takes `count` objects from the stacks in the CPU's order, the best last, or none: -ENOBUFS only
 * if at one instant the whole store had too few. Otherwise returns how many were not its own.
 */
int nuca_store_gather(struct nuca_store *store, unsigned cpu, void **objects, unsigned count);

/* The objects that `cpu` could take without stealing. */
uint32_t nuca_store_count_own(const struct nuca_store *store, unsigned cpu);

/* The CPU that the caller is on, as an index into the store's tables. */
static inline unsigned
nuca_store_cpu(const struct nuca_store *store)
{
	int cpu = -1;

#ifdef RSEQ_SIG
	/* The kernel keeps it in the thread's memory. sched_getcpu() reads the same, in a call. */
	cpu = (int)((volatile struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset))
		      ->cpu_id;
#endif
	if (__builtin_expect((unsigned)cpu < store->conf.cpus, 1))
		return (unsigned)cpu;
	return (unsigned)sched_getcpu() % store->conf.cpus;
}

static inline struct nuca_stack *
nuca_store_lane(struct nuca_store *store, unsigned cpu)
{
	unsigned given = NUCA_PEEK(store->lane_of[cpu]);

	return given != 0 ? &store->lanes[given - 1] : nuca_store_give_lane(store, cpu);
}

/* The count is stored last, so a holder that is killed leaves the stack whole. */
static inline void
nuca_stack_commit(struct nuca_stack *stack, uint32_t count)
{
	__atomic_store_n(&stack->count, count, __ATOMIC_RELEASE);
}

static inline bool
nuca_stack_push(struct nuca_stack *stack, void *const *objects, unsigned count)
{
	bool fits;

	nuca_lock(&stack->lock);
	fits = count <= stack->capacity - stack->count;
	if (fits) {
		memcpy(&stack->slots[stack->count], objects, count * sizeof(void *));
		nuca_stack_commit(stack, stack->count + count);
	}
	nuca_unlock(&stack->lock);
	return fits;
}

static inline bool
nuca_stack_pop(struct nuca_stack *stack, void **objects, unsigned count)
{
	bool enough;

	nuca_lock(&stack->lock);
	enough = count <= stack->count;
	if (enough) {
		memcpy(objects, &stack->slots[stack->count - count], count * sizeof(void *));
		nuca_stack_commit(stack, stack->count - count);
	}
	nuca_unlock(&stack->lock);
	return enough;
}

/* For objects that have no home. -ENOBUFS means that some were freed twice. */
static inline int
nuca_store_put_loose(struct nuca_store *store, unsigned cpu, void *const *objects, unsigned count)
{
	if (nuca_stack_push(nuca_store_lane(store, cpu), objects, count))
		return 0;
	return nuca_depot_put(store, cpu, objects, count);
}

static inline void
nuca_tally_note(struct nuca_tally *tally, unsigned count, unsigned foreign)
{
	uint32_t seen = NUCA_PEEK(tally->seen), at_home = NUCA_PEEK(tally->at_home);
	/* Halving makes the rate that of the last few thousand objects. */
	unsigned age = seen >= 4096;

	NUCA_POKE(tally->seen, (seen >> age) + count);
	NUCA_POKE(tally->at_home, (at_home >> age) + count - foreign);
}

/* Which of its homes a CPU draws on first this time. */
static inline unsigned
nuca_route_start(const struct nuca_route *route, const struct nuca_tally *tally)
{
	unsigned own = route->own;

	return route->interleave && own > 1 ? NUCA_PEEK(tally->turn) % own : 0;
}

/* Returns as nuca_store_gather() does. */
static inline int
nuca_store_get(struct nuca_store *store, unsigned cpu, void **objects, unsigned count)
{
	struct nuca_tally *tally = &store->tallies[cpu];
	const struct nuca_route *route;
	struct nuca_stack *first;
	int stolen = 0;

	if (!store->steers) {
		struct nuca_stack *lane = nuca_store_lane(store, cpu);

		if (NUCA_PEEK(lane->count) >= count && nuca_stack_pop(lane, objects, count))
			return 0;
		if (nuca_depot_take(store, cpu, objects, count))
			return 0;
		return nuca_store_gather(store, cpu, objects, count);
	}
	route = &store->routes[cpu];
	first = &store->stacks[route->order[nuca_route_start(route, tally)]];
	if (route->own == 0 || !nuca_stack_pop(first, objects, count))
		stolen = nuca_store_gather(store, cpu, objects, count);
	NUCA_POKE(tally->turn, NUCA_PEEK(tally->turn) + 1);
	if (stolen >= 0)
		nuca_tally_note(tally, count, (unsigned)stolen);
	return stolen;
}

#endif
