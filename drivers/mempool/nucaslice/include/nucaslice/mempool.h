/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nucaslice mempool driver, for programs that link it (pkg-config nucaslice-dpdk).
 *
 * Calls that fail return a negative errno, or NULL with errno and rte_errno set; nuca_last_error()
 * gives the cause. Calls that take a pool give -EINVAL if it is not a populated nucaslice pool.
 * They work from any thread, and unless they say otherwise from secondary processes.
 */
#ifndef NUCASLICE_MEMPOOL_H
#define NUCASLICE_MEMPOOL_H

#include <stdbool.h>

#include <rte_mempool.h>

#include <nucaslice/arena.h>
#include <nucaslice/log.h>
#include <nucaslice/settings.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The name for rte_mempool_set_ops_byname(). Its pool_config is NULL, to read the environment with
 * NUCASLICE_POOLS, or a struct nuca_settings that lasts until the pool is populated.
 */
#define NUCA_MEMPOOL_OPS "nucaslice"

/*
 * As rte_pktmbuf_pool_create(), with these ops. NULL for `settings` reads the environment. Free the
 * pool with rte_mempool_free(), in the process that created it.
 */
struct rte_mempool *nuca_pktmbuf_pool_create(const char *name, unsigned count, unsigned cache_size,
					     uint16_t priv_size, uint16_t data_room_size,
					     int socket_id, const struct nuca_settings *settings);

/*
 * How many objects a pool of this name needs, so that each lcore's homes hold `per_lcore`: count
 * its RX and TX rings, and twice the cache. That is enough in any layout. 0 if the pool would not
 * steer, when any size will do. NULL for `settings` reads the environment.
 */
int nuca_mempool_size_for(const char *name, unsigned per_lcore, int socket_id,
			  const struct nuca_settings *settings);

/*
 * An object's home: the slice of its heaviest hot line, which for an mbuf is by default the first
 * line of the packet. -ENODATA if the pool makes no claim about this object. In a strided
 * pool it is the slice that the object's group was placed for. Slices that were found by page
 * patterns have numbers that hold only for the pool's creator and the pools that it makes.
 */
int nuca_mempool_slice(const struct rte_mempool *pool, const void *object);

/* Writes up to `room` of the homes of an OS CPU, best first. Returns how many it has. */
int nuca_mempool_homes(const struct rte_mempool *pool, unsigned cpu, unsigned *homes,
		       unsigned room);

/* As the `cpu` of nuca_mempool_stats(): all CPUs together. */
#define NUCA_ALL_CPUS (-1)

/* Whether a pool steers, and how well: see nuca_mempool_stats(). */
struct nuca_mempool_stats {
	bool steering;
	enum nuca_policy policy; /* as applied: never `auto` */
	enum nuca_layout layout; /* likewise */
	char profile[64];	 /* its name; empty if none is in use */
	char reason[256];	 /* why it does not steer */
	double memory_overhead;	 /* over a stock pool: 0.25 is a quarter more */

	/* The part of the last 16,000 or so objects handed out that were at home; -1 if unknown. */
	double home_rate;
	uint64_t steals; /* objects taken from another's home, or from another CPU's stack */

	enum nuca_handoff handoff; /* the one in use now: never `auto` */

	unsigned home_count;
	uint32_t objects[NUCA_MAX_SLICES]; /* by home */
	uint32_t free[NUCA_MAX_SLICES];	   /* of those, the ones in no cache and not in use */
	uint32_t parked;		   /* free objects outside a tenant's colours */
	uint32_t padding;

	/* CPUs on which `auto` no longer steers. They count as 0 in `home_rate`. */
	uint32_t gave_way_trading;    /* they pass objects to other CPUs, or free theirs */
	uint32_t gave_way_small_home; /* they hold more objects than their homes have */
	uint64_t reserved[15];
};

/*
 * `home_rate`, `steals` and the counts of CPUs cover one OS CPU, or with NUCA_ALL_CPUS them all. It
 * takes no lock, but for a steered pool it reads a byte for each free object.
 */
int nuca_mempool_stats(const struct rte_mempool *pool, int cpu, struct nuca_mempool_stats *stats);

/* What nuca_mempool_counters() reports about any nucaslice pool, steered or not. */
struct nuca_mempool_counters {
	uint32_t size;
	uint32_t in_use;      /* neither in the driver nor in an lcore's cache */
	uint32_t cached;      /* in the caches of all lcores */
	uint32_t peak_in_use; /* to within the objects that caches hold */
	uint64_t failed_gets; /* calls; not a refill after which DPDK's smaller request succeeded */
	uint64_t gets, puts;  /* objects that passed through the driver, not only through a cache */

	/* What tracking has found, every time. Foreign frees are counted without tracking too. */
	enum nuca_track track;
	uint32_t padding;
	uint64_t double_frees, foreign_frees, writes_after_free;
	uint64_t reserved[8];
};

/* Every pool keeps these. They are estimates while objects move. Takes no lock unless it tracks. */
int nuca_mempool_counters(const struct rte_mempool *pool, struct nuca_mempool_counters *counters);

/* How many free objects one lcore's cache holds. -EINVAL from RTE_MAX_LCORE on. */
int nuca_mempool_cached(const struct rte_mempool *pool, unsigned lcore);

/*
 * Checks the free objects of a tracked pool for writes, and logs those in use by call site, thread
 * and age. Returns how many are in use, or -ENOTSUP if the pool is not tracked. It reads debugging
 * information from disk, so keep it off the packet path.
 */
int nuca_mempool_report_held(const struct rte_mempool *pool);

/*
 * Spends at most 200 us re-timing the CPU that the caller is on. Call it now and then where a host
 * moves vCPUs. Returns 1 when that completes a measurement, and otherwise 0. The first call takes
 * longer unless `follow_ms` is set, and so does one that finds a changed ranking and pairs the CPUs
 * anew. No object moves, so a carved pool can choose only among the homes that it was carved for:
 * all, if `follow_ms` is not 0. -ENOTSUP if the pool does not steer, or another process created it.
 */
int nuca_mempool_retime(struct rte_mempool *pool);

/* For nuca_arena_conf.memory: DPDK's own memory on a NUMA socket, or on SOCKET_ID_ANY. */
struct nuca_arena_memory nuca_memzone_memory(int socket_id);

#ifdef __cplusplus
}
#endif

#endif
