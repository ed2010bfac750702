/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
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

#define NUCA_MEMPOOL_OPS "nucaslice"

struct rte_mempool *nuca_pktmbuf_pool_create(const char *name, unsigned count, unsigned cache_size,
					     uint16_t priv_size, uint16_t data_room_size,
					     int socket_id, const struct nuca_settings *settings);

int nuca_mempool_size_for(const char *name, unsigned per_lcore, int socket_id,
			  const struct nuca_settings *settings);

int nuca_mempool_slice(const struct rte_mempool *pool, const void *object);

int nuca_mempool_homes(const struct rte_mempool *pool, unsigned cpu, unsigned *homes,
		       unsigned room);

#define NUCA_ALL_CPUS (-1)

struct nuca_mempool_stats {
	bool steering;
	enum nuca_policy policy;
	enum nuca_layout layout;
	char profile[64];
	char reason[256];
	double memory_overhead;

	double home_rate;
	uint64_t steals;

	enum nuca_handoff handoff;

	unsigned home_count;
	uint32_t objects[NUCA_MAX_SLICES];
	uint32_t free[NUCA_MAX_SLICES];
	uint32_t parked;
	uint32_t padding;

	uint32_t gave_way_trading;
	uint32_t gave_way_small_home;
	uint64_t reserved[15];
};

int nuca_mempool_stats(const struct rte_mempool *pool, int cpu, struct nuca_mempool_stats *stats);

struct nuca_mempool_counters {
	uint32_t size;
	uint32_t in_use;
	uint32_t cached;
	uint32_t peak_in_use;
	uint64_t failed_gets;
	uint64_t gets, puts;

	enum nuca_track track;
	uint32_t padding;
	uint64_t double_frees, foreign_frees, writes_after_free;
	uint64_t reserved[8];
};

int nuca_mempool_counters(const struct rte_mempool *pool, struct nuca_mempool_counters *counters);

int nuca_mempool_cached(const struct rte_mempool *pool, unsigned lcore);

int nuca_mempool_report_held(const struct rte_mempool *pool);

int nuca_mempool_retime(struct rte_mempool *pool);

struct nuca_arena_memory nuca_memzone_memory(int socket_id);

#ifdef __cplusplus
}
#endif

#endif
