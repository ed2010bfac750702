/* SPDX-License-Identifier: BSD-3-Clause */
#include "bench/pool/pools.h"

#include <math.h>
#include <unistd.h>

#include <rte_errno.h>

#include "common/cli.h"
#include "common/eal.h"

/* For steered lcores to converge, and for the order of the mbufs to decay as far as it will. */
#define SETTLE_US 30000
#define WARM_US 1000
#define TIMED_US 4000
/* Long enough to hold a sampled pool's windows, which the median of short trials would miss. */
#define SAMPLED_TIMED_US 200000
/* Between cache complexes, a round trip takes three or four times as long as inside one. */
#define FAR_RATIO 1.8
#define SECOND_LOOK_US 5000
#define MEMPOOL_HEADER_BYTES 64
#define SMALL_PAGE 4096
/* For a pool's caches, its state and its workers. */
#define SPARE_BYTES (8 * NUCA_MIB)

int
pools_start_dpdk(const struct pool_shape *shape, unsigned pools)
{
	size_t slot = MEMPOOL_HEADER_BYTES + sizeof(struct rte_mbuf) + shape->private_size +
		      RTE_MBUF_DEFAULT_BUF_SIZE;
	size_t megabytes = pools * (shape->mbufs * slot + SPARE_BYTES) / NUCA_MIB;
	int status;

	/* Without hugepages, each mbuf takes whole pages. */
	if (!app_has_hugepages(megabytes))
		megabytes = megabytes * nuca_align_up(slot, SMALL_PAGE) / slot;
	status = app_eal_start(2, megabytes, NULL);
	if (status == 0 && rte_lcore_count() < 2)
		return nuca_fail(ENOTSUP, "comparing pools needs two CPUs");
	return status;
}

struct rte_mempool *
pools_make(const struct pool_subject *subject, const struct nuca_settings *settings,
	   const struct pool_shape *shape, bool uncached)
{
	unsigned cache = uncached ? 0 : shape->cache;
	struct nuca_settings own = *settings;
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;
	static unsigned serial;

	snprintf(name, sizeof(name), "bench%u", serial++);
	if (subject->policy != NULL) {
		if (*subject->policy != '\0')
			nuca_settings_set(&own, "policy", subject->policy);
		if (subject->handoff != NUCA_HANDOFF_AUTO)
			own.handoff = subject->handoff;
		if (subject->track != NUCA_TRACK_OFF)
			own.track = subject->track;
		return nuca_pktmbuf_pool_create(name, shape->mbufs, cache, shape->private_size,
						RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY, &own);
	}
	pool = rte_pktmbuf_pool_create_by_ops(name, shape->mbufs, cache, shape->private_size,
					      RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY,
					      subject->name);
	if (pool == NULL)
		return nuca_fail_null(rte_errno, "%s: %s", subject->name, rte_strerror(rte_errno));
	return pool;
}

static int
begin(void *context, unsigned batch)
{
	const struct pool_comparison *comparison = context;

	cli_progress("%s: batch %u of %u", comparison->scenario->id, batch + 1,
		     comparison->batches);
	return 0;
}

static int
set_up(void *context, unsigned subject)
{
	struct pool_comparison *comparison = context;
	struct rte_mempool *pool;

	if (subject >= comparison->count)
		return 0;
	pool = pools_make(comparison->subjects[subject], comparison->settings, comparison->shape,
			  comparison->scenario->uncached);
	if (pool == NULL)
		return -errno;
	return pool_traffic_start(&comparison->traffic[subject], comparison->scenario,
				  comparison->shape, pool);
}

static int
settle(void *context, unsigned variant __rte_unused)
{
	struct pool_comparison *comparison = context;
	double result = 0;

	for (unsigned i = 0; i < comparison->count && result >= 0; i++)
		result = pool_traffic_run(&comparison->traffic[i], SETTLE_US, 0);
	return result < 0 ? (int)result : 0;
}

static int
classify(void *context)
{
	struct pool_distances *distances = ((struct pool_comparison *)context)->distances;
	double *known, now;

	if (distances == NULL)
		return 0;
	known = distances->round_trip_ns;
	now = pool_round_trip_ns();
	/* A busy moment must not found a class, so a new one needs a second look. */
	if (known[1] == 0 && (known[0] == 0 || now > FAR_RATIO * known[0])) {
		usleep(SECOND_LOOK_US);
		now = fmin(now, pool_round_trip_ns());
	}
	if (now < 0)
		return (int)now;
	if (known[0] == 0)
		known[0] = now;
	if (known[1] == 0 && fabs(log(now / known[0])) > log(FAR_RATIO))
		known[1] = now;
	return known[1] > 0 && fabs(log(now / known[1])) < fabs(log(now / known[0]));
}

static double
run_trial(void *context, unsigned subject, unsigned round __rte_unused)
{
	struct pool_comparison *comparison = context;
	bool sampled = comparison->settings->track == NUCA_TRACK_SAMPLED;

	for (unsigned i = 0; i < comparison->count; i++)
		sampled |= comparison->subjects[i]->track == NUCA_TRACK_SAMPLED;
	return pool_traffic_run(&comparison->traffic[subject], WARM_US,
				sampled ? SAMPLED_TIMED_US : TIMED_US);
}

static int
tear_down(void *context, int status)
{
	struct pool_comparison *comparison = context;

	for (unsigned i = 0; i < comparison->count; i++) {
		if (status == 0 && comparison->subjects[i]->policy != NULL)
			nuca_mempool_stats(comparison->traffic[i].pool, NUCA_ALL_CPUS,
					   &comparison->stats[i]);
		pool_traffic_stop(&comparison->traffic[i]);
	}
	return status;
}

const struct nuca_batch_ops pools_batch_ops = {
	.begin = begin,
	.set_up = set_up,
	.ready = settle,
	.classify = classify,
	.trial = run_trial,
	.tear_down = tear_down,
};

int
pools_compare(struct pool_comparison *comparison)
{
	comparison->result = (struct nuca_comparison){
		.ops = &pools_batch_ops,
		.context = comparison,
		.subjects = comparison->count,
		.max_batches = comparison->batches,
		.batch_rounds = POOL_ROUNDS_PER_BATCH,
	};
	return nuca_comparison_run(&comparison->result);
}
