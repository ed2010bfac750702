/* SPDX-License-Identifier: BSD-3-Clause */
#include "bench/pool/pools.h"

#include <math.h>
#include <unistd.h>

#include "common/cli.h"
#include "timing/timing.h"

/* For steered lcores to converge, and for the order of the mbufs to decay as far as it will. */
#define SETTLE_US 30000
#define WARM_US 1000
/* For each mbuf: other subjects' turns evict a pool's lines, so it first goes round a few times. */
#define WARM_NS_PER_MBUF 200
#define TIMED_US 4000
/* Between cache complexes, a round trip takes three or four times as long as inside one. */
#define FAR_RATIO 1.8
#define SECOND_LOOK_US 5000
#define DISTANCE_ROUNDS 2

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
	struct pool_shape shape = *comparison->shape;
	uint64_t started = nuca_now_ns();
	struct nuca_mempool_stats *stats = &comparison->stats[subject];
	struct rte_mempool *pool;

	if (comparison->scenario->uncached)
		shape.cache = 0;
	pool = pools_make(&comparison->subjects.each[subject], comparison->settings, &shape);
	if (pool == NULL)
		return -errno;
	comparison->creation_ms[subject] = (double)(nuca_now_ns() - started) / 1e6;
	if (comparison->max_creation_s > 0 &&
	    comparison->creation_ms[subject] > 1e3 * comparison->max_creation_s) {
		rte_mempool_free(pool);
		return nuca_fail(
			ETIME,
			"one of many pools took %.0f s to place: reserve hugepages, or let `nucaslice probe --pools` take its time",
			comparison->creation_ms[subject] / 1e3);
	}
	if (comparison->must_steer && subject > 0 &&
	    nuca_mempool_stats(pool, NUCA_ALL_CPUS, stats) == 0 && !stats->steering) {
		rte_mempool_free(pool);
		nuca_set_error("a pool cannot steer: %s", stats->reason);
		return NUCA_DROP_BATCH;
	}
	return pool_traffic_start(&comparison->traffic[subject], comparison->scenario,
				  comparison->shape, pool);
}

static int
settle(void *context, unsigned variant)
{
	struct pool_comparison *comparison = context;
	double result = 0;

	for (unsigned i = 0; i < comparison->subjects.count && result >= 0; i++) {
		comparison->traffic[i].scenario =
			variant == 0 ? comparison->scenario : comparison->second;
		result = pool_traffic_run(&comparison->traffic[i], SETTLE_US, 0);
	}
	return result < 0 ? (int)result : 0;
}

static int
classify(void *context)
{
	double *known = ((struct pool_comparison *)context)->round_trip_ns, now;

	if (known == NULL)
		return 0;
	now = pool_round_trip_ns();
	/*
	 * A busy moment also gives a long round trip. It would be kept as a class for the rest of
	 * the run, so a time that would start a new class is measured again.
	 */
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
	struct pool_traffic *traffic = &comparison->traffic[subject];
	uint64_t lap_us = (uint64_t)traffic->pool->size * WARM_NS_PER_MBUF / 1000;

	return pool_traffic_run(traffic, WARM_US + (traffic->scenario->recycles ? 0 : lap_us),
				TIMED_US);
}

/* A home rate is the driver's own opinion. This times the lines that it really handed out. */
static double
time_distance(void *context, unsigned subject, unsigned round __rte_unused)
{
	const struct pool_worker *worker =
		((struct pool_comparison *)context)->traffic[subject].workers;
	static const void *lines[POOL_MAX_RING];
	double cycles;
	int status;

	for (unsigned slot = 0; slot < worker->ring_size; slot++)
		lines[slot] = rte_pktmbuf_mtod(worker->rx[slot], void *);
	status = nuca_time_distance(nuca_machine_host(), lines, worker->ring_size, &cycles);
	return status < 0 ? status : fmax(cycles, 1);
}

static int
tear_down(void *context, int status)
{
	struct pool_comparison *comparison = context;
	bool steering = false;

	for (unsigned i = 0; i < comparison->subjects.count && status == 0; i++)
		if (comparison->subjects.each[i].ours &&
		    nuca_mempool_stats(comparison->traffic[i].pool, NUCA_ALL_CPUS,
				       &comparison->stats[i]) == 0)
			steering |= comparison->stats[i].steering;
	/* A machine that is too busy to time single loads only leaves these rounds out. */
	if (steering && !comparison->scenario->oversubscribed)
		comparison->distance_failed |=
			nuca_paired_run(comparison->distance, DISTANCE_ROUNDS, time_distance,
					comparison) < 0;
	for (unsigned i = 0; i < comparison->subjects.count; i++)
		pool_traffic_stop(&comparison->traffic[i]);
	return status;
}

static const struct nuca_batch_ops batch_ops = {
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
		.ops = &batch_ops,
		.context = comparison,
		.subjects = comparison->subjects.count,
		.max_batches = comparison->batches,
		.variants = comparison->second != NULL ? 2 : 1,
		.batch_rounds = POOL_ROUNDS_PER_BATCH,
	};
	comparison->distance = nuca_paired_create(comparison->subjects.count,
						  comparison->batches * DISTANCE_ROUNDS);
	return comparison->distance != NULL ? nuca_comparison_run(&comparison->result) : -ENOMEM;
}

void
pools_release(struct pool_comparison *comparison)
{
	nuca_comparison_release(&comparison->result);
	nuca_paired_free(comparison->distance);
}
