/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool's state, and what the driver's files offer each other. ops.c describes the whole. */
#ifndef NUCA_POOL_H
#define NUCA_POOL_H

#include <rte_mempool.h>

#include <nucaslice/mempool.h>
#include <nucaslice/tenant.h>

#include "pool/builder.h"
#include "track/track.h"

/* What only the process that created a pool knows about it, and its forks. */
struct nuca_private {
	struct rte_mempool *mp;
	struct nuca_settings settings;
	struct nuca_steering *steering;
	struct nuca_builder *builder;
	size_t memory_bytes;	/* that its objects were given */
	uint32_t lcore_objects; /* that an lcore is taken to hold; 0 unless they are mbufs */
	bool wants_memory;	/* DPDK has asked how much it needs, and it is not yet complete */

	/* For upkeep.c. The thread that sets `busy` has the rest, the steering and the builder. */
	bool busy;
	struct nuca_tenant *tenant;
	uint64_t colors;     /* the tenant's latest */
	uint32_t to_recolor; /* the first so many objects still have the tags of earlier colours */
	struct nuca_follower *follower;
	unsigned timed_cpu;   /* that has the follower for now */
	unsigned patience;    /* how often others will yet leave it to that CPU; 0 if none has it */
	uint64_t *step_at_ns; /* by CPU, if the pool follows them */
};

#define NUCA_RELEASE_BYTES 8
_Static_assert(sizeof(NUCA_VERSION) <= NUCA_RELEASE_BYTES, "the release's name is too long");

/* The pool_data of a mempool, in the memory that every process maps. */
struct nuca_pool {
	/* Of the driver that made the pool. It stays first, for the rest may differ. */
	char release[NUCA_RELEASE_BYTES];
	/* The populated size while calls may go straight to the backend; otherwise UINT32_MAX. */
	uint32_t quick_size;
	bool returns_caches; /* an lcore may take its cache back */
	bool complete;	     /* every object has been added */
	bool closing;	     /* DPDK is taking the objects back, to free the pool */
	/* `own_backend`, or NULL while `queue` has the free objects. */
	struct nuca_backend *backend;
	struct nuca_tracking tracking;
	struct nuca_index index; /* has no tables until the pool is complete */

	struct rte_mempool *mp;
	struct nuca_pool *next; /* in the list of all pools */
	uint64_t creator;	/* which process can use `priv`: see nuca_pool_private() */
	struct nuca_private *priv;
	uint32_t cache_threshold; /* as DPDK set it */
	unsigned cpus;		  /* one more than the highest CPU number */
	size_t margin;		  /* what a request for carved memory needs beyond the pitch */
	double pitch;		  /* of a carved pool, in bytes; 0 for a dense one */
	struct nuca_mempool_stats facts; /* those that do not change */

	/* In place, because each pointer that a single get must follow costs it a tenth. */
	struct nuca_backend own_backend;
	struct nuca_queue queue NUCA_OWN_LINES;

	/* For counters.c. They have no lock, so a thread that counts or fails delays nobody. */
	uint64_t failed_gets NUCA_OWN_LINES;
	uint64_t stray_frees;
	uint64_t quiet_until_ns; /* no exhaustion is logged before this */
	uint32_t peak_in_use;
	uint32_t most_taken; /* out of the driver, so with those in DPDK's caches */
	uint32_t refill_failed_at[RTE_MAX_LCORE];
};

static inline bool
nuca_pool_is_this_release(const struct nuca_pool *pool)
{
	static const char ours[NUCA_RELEASE_BYTES] = NUCA_VERSION;

	return likely(memcmp(pool->release, ours, sizeof(ours)) == 0);
}

/* Whether a call is a refill or a flush of the caller's own lcore's cache. */
static inline bool
nuca_is_own_cache(const struct rte_mempool *mp, const void *table)
{
	unsigned lcore = rte_lcore_id();

	return mp->cache_size > 0 && lcore < RTE_MAX_LCORE &&
	       (uintptr_t)table - (uintptr_t)&mp->local_cache[lcore] < sizeof(*mp->local_cache);
}

/* ops.c */
extern const struct rte_mempool_ops nuca_pool_ops;

/* pool.c */

/* Lets this process take the pools' locks, and log. Cheap once it has. */
void nuca_pool_join(void);
/* For a pool of another release: sets the error, logs it once, and returns -EPROTO. */
int nuca_pool_refuse(const struct rte_mempool *mp);
/* NULL, with an error, unless it is a populated pool of ours, and of this release. */
struct nuca_pool *nuca_pool_of(const struct rte_mempool *mp);
/* NULL in a process that is neither the pool's creator nor a fork of it. */
struct nuca_private *nuca_pool_private(const struct nuca_pool *pool);
/* Enters a new pool in the list that all processes share, as this process's. */
int nuca_pool_enlist(struct nuca_pool *pool);
/* Waits until no visitor has the pool. */
void nuca_pool_delist(struct nuca_pool *pool);
/* Visits each populated pool, oldest first. None can be freed meanwhile. */
void nuca_pool_walk(void (*visit)(struct rte_mempool *mp, void *context), void *context);

/* A log hook that writes to DPDK's log, under the type pmd.mempool.nucaslice. */
void nuca_driver_log(enum nuca_log_level level, const char *message, void *unused);

/* create.c */

int nuca_pool_alloc(struct rte_mempool *mp);
/* For a pool whose last object is in: starts its backend and its tracking, and logs its line. */
void nuca_pool_complete(struct nuca_private *priv);
void nuca_pool_free(struct rte_mempool *mp);
/* Logs the latest error as the reason that `mp` could not be made, and returns `status`. */
int nuca_log_pool_failure(const struct rte_mempool *mp, int status);

/* populate.c */

ssize_t nuca_pool_calc_mem_size(const struct rte_mempool *mp, uint32_t objects, uint32_t page_shift,
				size_t *min_chunk_size, size_t *align);
int nuca_pool_populate(struct rte_mempool *mp, unsigned max_objects, void *start, rte_iova_t iova,
		       size_t length, rte_mempool_populate_obj_cb_t *add_object, void *context);

/* describe.c */

/* Gives `priv` its settings, its steering and its builder. */
int nuca_describe_pool(struct nuca_private *priv);
/* Whether a dense pool's homes would be larger if it were carved, and nothing rules that out. */
bool nuca_gaps_would_help(const struct nuca_private *priv);
/* NULL unless the pool holds mbufs. */
const struct rte_pktmbuf_pool_private *nuca_mbuf_geometry(struct rte_mempool *mp);

/* summary.c */

/* Records and logs what became of a pool, whose own state takes `own_bytes`. */
void nuca_summarize_pool(const struct nuca_private *priv, size_t own_bytes);
/* Logs why a pool that ran out of memory needed so much. */
void nuca_explain_shortage(const struct nuca_private *priv);

/* upkeep.c */

int nuca_upkeep_start(struct nuca_private *priv);
/* Does a short step of whatever is due on the caller's CPU. */
void nuca_upkeep(struct nuca_private *priv, unsigned cpu);

/* counters.c */

/* After a get that may have left fewer objects free than ever before. */
void nuca_count_peak(const struct rte_mempool *mp);
/* After a get of `count` objects into `table` has failed. It may log that the pool is exhausted. */
void nuca_count_failure(const struct rte_mempool *mp, void *const *table, unsigned count);
/* For a free of an address that is no object's. It logs the first. */
void nuca_count_stray(const struct rte_mempool *mp, const void *address);

/* telemetry.c */
void nuca_telemetry_register(void);

#endif
