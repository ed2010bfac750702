/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The free objects of a pool. A freed object goes to the first of three places that will take it,
 * and a get looks in them in the same order:
 *
 * 1. The CPU's stack, which serves small calls for the price of one copy.
 * 2. The CPU's own set, up to as many objects as that CPU has had to fetch from elsewhere. A CPU
 *    that recycles its objects so keeps them, and one that only frees keeps none.
 * 3. The shared set of the CPU's last-level cache (LLC).
 *
 * Sets hand objects out in address order, which suits the prefetchers and the TLB. A CPU that
 * steers keeps only the objects of its homes, and picks them out of a shared set with a mask.
 *
 * The objects that sampled tracking follows rest in a queue of their own, and are handed out one at
 * a time at a steady pace. They never reach a stack, so the quick paths need not look for them.
 *
 * A call holds its CPU's lock throughout, and inside that at most one other. Counting, and a get
 * that must fail, take no lock. Nothing here points to code or to private memory, so processes can
 * share a backend.
 */
#ifndef NUCA_BACKEND_H
#define NUCA_BACKEND_H

#include <sched.h>
#include <string.h>

#include "pool/handoff.h"
#include "pool/queue.h"
#include "pool/set.h"

#if __has_include(<sys/rseq.h>) && !defined(__SANITIZE_THREAD__)
#include <sys/rseq.h>

/* Each file's own copy is one load nearer than libc's, which saves a tenth of a single get. */
static ptrdiff_t nuca_rseq_offset;

__attribute__((constructor(101))) static void
nuca_copy_rseq_offset(void)
{
	nuca_rseq_offset = __rseq_offset;
}
#endif

#define NUCA_STACK_SIZE 128
/* Longer bursts, such as a flush of DPDK's cache, are worth putting back in address order. */
#define NUCA_MAX_STACKED_BURST 64
/* Gets, or puts, between two reviews of a CPU's traffic: many turns of the largest RX ring. */
#define NUCA_REVIEW_PERIOD 16384
/* Two lines, because CPUs fetch them in pairs. */
#define NUCA_OWN_LINES __attribute__((aligned(2 * NUCA_LINE)))

/* Which objects a CPU wants. It may be rewritten under a reader, who then only loses time. */
struct nuca_route {
	uint8_t own, length; /* its homes are the first `own` of `length` tags in `order` */
	bool interleave;     /* it takes from all its homes alike, not from one after the other */
	uint8_t order[];
};

/* Only `auto` moves a CPU on from the first of these. In the last two it no longer steers. */
enum nuca_cpu_state {
	NUCA_CPU_STEERS,
	NUCA_CPU_AT_HOME,    /* it only recycles its own objects, as DPDK's cache would too */
	NUCA_CPU_TRADES,     /* it passes objects to other CPUs, or frees theirs */
	NUCA_CPU_SMALL_HOME, /* it holds more objects than its homes have */
};

struct nuca_shared {
	struct nuca_lock lock;
	uint32_t sweep;	 /* the word at which the latest take ended */
	uint32_t fewest; /* objects that a take has ever left in the set */
	struct nuca_set set;
	uint32_t *lowest;		    /* by tag: no word below this has such an object */
	struct nuca_handoff_choice handoff; /* only `auto` changes it */
} NUCA_OWN_LINES;

/* Running totals of objects. They only grow, which is what lets them be summed without a lock. */
struct nuca_totals {
	uint64_t puts, gets;
	uint64_t foreign; /* of the puts, those that were not at home */
	uint64_t away;	  /* of the gets, likewise */
};

/* One CPU's part of the backend. Threads that share a CPU share it too. */
struct nuca_local {
	struct nuca_biased_lock lock;
	uint64_t tick_at; /* in gets: the one that passes this goes the slow way */
	uint32_t depth;	  /* of the stack */
	enum nuca_cpu_state state;
	struct nuca_totals totals;

	struct nuca_set set;
	uint32_t set_limit;
	uint32_t to_prefetch; /* the next so many objects from the set are prefetched */
	unsigned cpu, llc, turn;
	uint32_t lows;			     /* the backend's, as last seen */
	uint64_t peak_check_at, peaks_until; /* in gets */

	uint32_t epoch;
	unsigned bad_periods;		/* in a row */
	uint64_t bias_at;		/* in gets and puts together */
	uint64_t tick_gets, tick_ns;	/* at the latest tick */
	struct nuca_totals reviewed[2]; /* at the latest review, and at the one before */

	bool keeps[NUCA_TAG_STRAY]; /* by tag */
	void *stack[NUCA_STACK_SIZE] __attribute__((aligned(NUCA_LINE)));
} NUCA_OWN_LINES;

struct nuca_backend_conf {
	struct nuca_index index; /* whose tables must outlast the backend */
	uint32_t size;		 /* in objects */
	unsigned cpus;		 /* one more than the highest CPU number */
	unsigned threads;	 /* how many are known to use it */
	bool steers;		 /* each CPU has a route, to be written before the first call */
	bool may_give_way;	 /* a CPU stops steering where that cannot pay */
	bool parks;		 /* a tenant's: objects can be set aside for their colour */
	uint32_t samples;	 /* how many objects have NUCA_TAG_SAMPLED */
	bool cached;		 /* the pool was made with DPDK's caches */
	bool rising;		 /* a cache gets even new objects lowest address first */
	enum nuca_handoff handoff;
};

struct nuca_backend {
	struct nuca_backend_conf conf;
	uint32_t epoch;	 /* change it after the routes or the tags, and every CPU starts afresh */
	uint32_t lows;	 /* how often a shared set has been emptier than ever */
	uint32_t filled; /* the objects that were free at the start */

	struct nuca_local *locals;
	unsigned local_count, locals_given;
	struct nuca_lock giving;
	struct nuca_shared *shared; /* by LLC, and then one for the objects that are used last */
	unsigned llc_count;
	uint16_t *llc_of; /* by CPU */
	uint8_t *routes;  /* see nuca_backend_route() */
	struct nuca_queue *samples;
	struct nuca_local *local_of[NUCA_MAX_CPUS]; /* by CPU; NULL before its first call */
} NUCA_OWN_LINES;

/* backend.c */

/* `llcs` gives each CPU's LLC, numbered from 0. */
size_t nuca_backend_bytes(const struct nuca_backend_conf *conf, const uint16_t *llcs);
/* `backend` and its `tables` must be zeroed and aligned to two lines. No object is free yet. */
void nuca_backend_init(struct nuca_backend *backend, void *tables,
		       const struct nuca_backend_conf *conf, const uint16_t *llcs);
/* Before any call, divides the free objects among the first `llcs` LLCs, in the order given. */
void nuca_backend_fill(struct nuca_backend *backend, unsigned llcs, void *const *objects,
		       uint32_t count);
struct nuca_route *nuca_backend_route(const struct nuca_backend *backend, unsigned cpu);
struct nuca_local *nuca_backend_local(struct nuca_backend *backend, unsigned cpu);
/* Both repair what a killed holder has left. Without `waits`, the first fails on a held lock. */
bool nuca_local_lock(struct nuca_local *local, bool waits);
void nuca_shared_lock(const struct nuca_backend *backend, struct nuca_shared *shared);

/* count.c */

/* Bounds on the objects that were free at one instant. They are equal while no object moves. */
struct nuca_free_count {
	uint32_t least, most;
} nuca_backend_count(const struct nuca_backend *backend);
/* The sum of all CPUs' puts, or else of their gets. */
uint64_t nuca_backend_total(const struct nuca_backend *backend, bool puts);
/* Adds the free objects to `counts`, by tag. Only an estimate while objects move. */
void nuca_backend_count_by_tag(const struct nuca_backend *backend, uint32_t *counts);

/* traffic.c */

/* Does whatever is due before a get or a put. The caller holds the CPU's lock. */
void nuca_traffic_review(struct nuca_backend *backend, struct nuca_local *local);
/* NULL if any object will do. */
const struct nuca_route *nuca_local_route(const struct nuca_backend *backend,
					  const struct nuca_local *local);
/* Sets the next tick, so that ticks come at about the same pace whatever the traffic. */
void nuca_traffic_tick(struct nuca_local *local);

struct nuca_cpu_stats {
	uint64_t recent, recent_at_home; /* of the objects that it was handed lately */
	uint64_t steals;
	enum nuca_cpu_state state;
};

/* All zero for a CPU that has made no call. Takes no lock. */
struct nuca_cpu_stats nuca_traffic_stats(const struct nuca_backend *backend, unsigned cpu);

/* put.c */

/*
 * Frees objects, and returns how many. It stops at the first address that is no object's, and
 * unless `samples_seen` at the first sampled object. A second copy of a free object is dropped when
 * the two meet in a set.
 */
unsigned nuca_backend_put(struct nuca_backend *backend, unsigned cpu, void *const *objects,
			  unsigned count, bool samples_seen);
/* Not inline, because its loop needs every register, and one spill costs a burst 5%. */
bool nuca_local_keeps_all(const struct nuca_backend *backend, const struct nuca_local *local,
			  void *const *objects, size_t count);
/* Moves the CPU's stack into `set`. The caller holds the locks of both. */
void nuca_local_unstack(const struct nuca_backend *backend, struct nuca_local *local,
			struct nuca_set *set);

/* get.c */

enum nuca_get_event {
	NUCA_GET_PEAK = 1,    /* the pool may now have more objects in use than ever before */
	NUCA_GET_TICK = 2,    /* it is time for the caller's own periodic work on this CPU */
	NUCA_GET_SAMPLED = 4, /* some of the objects are sampled ones */
};

/*
 * Gets all the objects and returns its events, or -ENOBUFS if at one instant too few were free.
 * A `refill` is for DPDK's cache, which hands it out from its end.
 */
int nuca_backend_get(struct nuca_backend *backend, unsigned cpu, void **objects, unsigned count,
		     bool refill);

/* Readers sum totals without the lock, and must see a CPU's changes in the order they were made. */
static inline void
nuca_total_add(uint64_t *total, uint64_t count)
{
	__atomic_store_n(total, *total + count, __ATOMIC_RELEASE);
}

/* The caller's CPU, which the kernel keeps in the thread's memory. Without rseq, a huge number. */
static inline unsigned
nuca_cpu_without_call(void)
{
#ifdef RSEQ_SIG
	return ((volatile struct rseq *)((char *)__builtin_thread_pointer() + nuca_rseq_offset))
		->cpu_id;
#else
	return UINT32_MAX;
#endif
}

/* The CPU that the caller is on, as an index into the backend's tables. */
static inline unsigned
nuca_backend_cpu(const struct nuca_backend *backend)
{
	unsigned cpu = nuca_cpu_without_call();

	return NUCA_LIKELY(cpu < backend->conf.cpus)
		       ? cpu
		       : (unsigned)sched_getcpu() % backend->conf.cpus;
}

/* NULL before the CPU's first call. */
static inline struct nuca_local *
nuca_local_of(const struct nuca_backend *backend, unsigned cpu)
{
	return NUCA_LIKELY(cpu < backend->conf.cpus)
		       ? __atomic_load_n(&backend->local_of[cpu], __ATOMIC_ACQUIRE)
		       : NULL;
}

/* Whether `object` may go on this CPU's stack. False too outside the pool's first region. */
static inline bool
nuca_local_keeps(const struct nuca_local *local, const struct nuca_index *index, const void *object)
{
	size_t number = nuca_granule_of(index->inverse, &index->first_region, object);
	uint64_t tag;

	return NUCA_LIKELY(number < index->first_region.granules &&
			   (tag = nuca_index_tag_at(index, number, object)) < NUCA_TAG_STRAY &&
			   local->keeps[tag]);
}

/* The quick part of a put: it frees all the objects if the CPU's stack can take them, or none. */
static inline __attribute__((always_inline)) bool
nuca_backend_push(struct nuca_backend *backend, unsigned cpu, void *const *objects, unsigned count)
{
	struct nuca_local *local = nuca_local_of(backend, cpu);
	struct nuca_lock *held;
	uint32_t depth;
	bool pushes;

	if (!NUCA_LIKELY(local != NULL && count <= NUCA_MAX_STACKED_BURST &&
			 (held = nuca_biased_try_lock(&local->lock)) != NULL))
		return false;
	depth = local->depth;
	pushes = depth + count <= NUCA_STACK_SIZE &&
		 (count == 1 ? nuca_local_keeps(local, &backend->conf.index, *objects)
			     : nuca_local_keeps_all(backend, local, objects, count));
	if (NUCA_LIKELY(pushes)) {
		memcpy(&local->stack[depth], objects, count * sizeof(*objects));
		nuca_total_add(&local->totals.puts, count);
		__atomic_store_n(&local->depth, depth + count, __ATOMIC_RELEASE);
	}
	nuca_unlock(held);
	return pushes;
}

static inline void
nuca_local_pop(struct nuca_local *local, void **objects, unsigned count)
{
	uint32_t depth = local->depth - count;

	NUCA_WRITE_ONCE(local->depth, depth);
	memcpy(objects, &local->stack[depth], count * sizeof(*objects));
}

/* The quick part of a get. It looks at the stack first, so a get that must fail takes no lock. */
static inline __attribute__((always_inline)) bool
nuca_backend_pop(struct nuca_backend *backend, unsigned cpu, void **objects, unsigned count)
{
	struct nuca_local *local = nuca_local_of(backend, cpu);
	struct nuca_lock *held;
	bool pops;

	if (!NUCA_LIKELY(local != NULL && count <= NUCA_READ_ONCE(local->depth) &&
			 (held = nuca_biased_try_lock(&local->lock)) != NULL))
		return false;
	pops = local->depth >= count && local->totals.gets + count <= local->tick_at;
	if (NUCA_LIKELY(pops)) {
		nuca_local_pop(local, objects, count);
		nuca_total_add(&local->totals.gets, count);
	}
	nuca_unlock(held);
	return pops;
}

#endif
