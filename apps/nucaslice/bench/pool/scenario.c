/* SPDX-License-Identifier: BSD-3-Clause */
#include "bench/pool/scenario.h"

#include <math.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "machine/machine.h"
#include "machine/threads.h"

#define MAX_THREADS 8
#define PIPE_SIZE 1024
/* Long enough for each of the threads that share a CPU to be preempted several times. */
#define OVERSUBSCRIBED_US 50000
#define EVICTOR_L2_RATIO 2
#define MIN_EVICTOR_BYTES NUCA_MIB
#define ROUND_TRIP_SAMPLES 8
#define ROUND_TRIPS_PER_SAMPLE 200

const struct pool_scenario pool_scenarios[POOL_SCENARIOS] = {
	{"forward", "Forward: each lcore receives and frees", .loops = {loop_forward, loop_forward},
	 .recycles = true},
	{"aged", "Aged: forward through a full TX ring, with early drops",
	 .loops = {loop_aged, loop_aged}, .recycles = true},
	{"bursty", "Bursty: each lcore queues 64 to 4,096 packets, then drains them",
	 .loops = {loop_bursty, loop_bursty}},
	{"pipeline", "Pipeline: one lcore receives, the other touches and frees",
	 .loops = {loop_produce, loop_consume}},
	{"exchange", "Exchange: each lcore passes half of its packets to the other",
	 .loops = {loop_exchange, loop_exchange}},
	{"uncached", "Uncached: forward with no cache", .loops = {loop_forward, loop_forward},
	 .uncached = true},
	{"single", "Single: uncached, one mbuf a call", .loops = {loop_single, loop_single},
	 .uncached = true},
	{"cached-single", "Cached single: one mbuf a call, with a cache",
	 .loops = {loop_single, loop_single}, .recycles = true},
	{"oversubscribed", "Oversubscribed: uncached, with 8 threads on 2 CPUs",
	 .loops = {loop_forward, loop_forward}, .uncached = true, .oversubscribed = true},
	{"evicted", "Evicted: forward, with each packet's line out of L2 as after a NIC's write",
	 .loops = {loop_forward, loop_forward}, .recycles = true, .lap = lap_evicted},
	{"serial", "Serial: evicted, and each packet in turn is parsed, looked up and rewritten",
	 .loops = {loop_forward, loop_forward}, .recycles = true, .lap = lap_serial},
};

struct trial {
	struct pool_traffic *traffic;
	uint64_t warm_cycles, timed_cycles;
	uint64_t start; /* set by the last thread, once it is awake */
	const char *evictor;
	size_t evictor_bytes;
	struct trial_thread {
		struct trial *trial;
		unsigned index;
		uint64_t packets, cycles;
	} threads[MAX_THREADS];
};

static unsigned
thread_count(const struct pool_scenario *scenario)
{
	return scenario->oversubscribed ? MAX_THREADS : 2;
}

/* Only part of a lap is timed, so it runs at least one however long the evicting takes. */
static void
run_laps(struct trial_thread *thread, struct pool_worker *worker, uint64_t deadline)
{
	const struct trial *trial = thread->trial;

	do {
		thread->cycles +=
			trial->traffic->scenario->lap(worker, trial->evictor, trial->evictor_bytes);
		thread->packets += worker->ring_size;
	} while (rte_get_timer_cycles() < deadline);
}

static int
run_lcore(void *argument)
{
	struct trial_thread *thread = argument;
	struct trial *trial = thread->trial;
	struct pool_worker *worker = &trial->traffic->workers[thread->index];
	pool_loop *loop = trial->traffic->scenario->loops[thread->index];
	uint64_t start;

	if (thread->index == 1)
		__atomic_store_n(&trial->start, rte_get_timer_cycles(), __ATOMIC_RELEASE);
	while ((start = __atomic_load_n(&trial->start, __ATOMIC_ACQUIRE)) == 0)
		rte_pause();
	start += trial->warm_cycles;
	loop(worker, start);
	if (trial->traffic->scenario->lap != NULL) {
		run_laps(thread, worker, start + trial->timed_cycles);
		return 0;
	}
	thread->packets = loop(worker, start + trial->timed_cycles);
	thread->cycles = trial->timed_cycles;
	return 0;
}

int
pool_run_on(unsigned lcore, lcore_function_t *function, void *argument)
{
	if (lcore == rte_lcore_id())
		return function(argument);
	if (rte_eal_remote_launch(function, argument, lcore) != 0)
		return nuca_fail(EBUSY, "the second lcore did not start");
	return rte_eal_wait_lcore(lcore);
}

static int
on_both_lcores(lcore_function_t *function, void *main_argument, void *worker_argument)
{
	if (rte_eal_remote_launch(function, worker_argument, 1) != 0)
		return nuca_fail(EBUSY, "the second lcore did not start");
	function(main_argument);
	rte_eal_wait_lcore(1);
	return 0;
}

/* A thread that waits for a preempted one runs past the deadline, so its real time counts. */
static void *
run_thread(void *argument)
{
	struct trial_thread *thread = argument;
	const struct trial *trial = thread->trial;

	thread->packets = loop_forward(&trial->traffic->workers[thread->index],
				       trial->start + trial->timed_cycles);
	thread->cycles = rte_get_timer_cycles() - trial->start;
	return NULL;
}

static int
run_threads(struct trial *trial, unsigned count)
{
	pthread_t threads[MAX_THREADS];
	unsigned started = 0;
	int status = 0;

	trial->timed_cycles = rte_get_timer_hz() * OVERSUBSCRIBED_US / US_PER_S;
	trial->start = rte_get_timer_cycles();
	/* The other CPU's come first, because this thread competes with those on its own. */
	while (started < count && status == 0) {
		int cpu = nuca_first_cpu(rte_lcore_cpuset(started < count / 2));

		status = nuca_start_pinned(&threads[started], cpu, run_thread,
					   &trial->threads[started]);
		started += status == 0;
	}
	while (started > 0)
		pthread_join(threads[--started], NULL);
	return status;
}

/* Untouched pages would all be the same page of zeros, and evict nothing. */
static int
find_evictor(struct trial *trial)
{
	static char *evictor;

	trial->evictor_bytes =
		NUCA_MAX(EVICTOR_L2_RATIO * nuca_machine_host()->info.l2.bytes, MIN_EVICTOR_BYTES);
	if (evictor == NULL && (evictor = rte_malloc(NULL, trial->evictor_bytes, 0)) != NULL)
		memset(evictor, 1, trial->evictor_bytes);
	trial->evictor = evictor;
	return evictor != NULL ? 0 : nuca_fail(ENOMEM, "no memory to evict lines with");
}

double
pool_traffic_run(struct pool_traffic *traffic, unsigned warm_us, unsigned timed_us)
{
	const unsigned count = thread_count(traffic->scenario);
	struct trial trial = {
		.traffic = traffic,
		.warm_cycles = rte_get_timer_hz() * warm_us / US_PER_S,
		.timed_cycles = rte_get_timer_hz() * timed_us / US_PER_S,
	};
	int status = traffic->scenario->lap != NULL ? find_evictor(&trial) : 0;
	double per_cycle = 0;

	for (unsigned i = 0; i < count; i++)
		trial.threads[i] = (struct trial_thread){.trial = &trial, .index = i};
	if (status == 0)
		status = count > 2
				 ? run_threads(&trial, count)
				 : on_both_lcores(run_lcore, &trial.threads[0], &trial.threads[1]);
	if (status < 0)
		return status;
	/* A trial that was descheduled throughout is slow, not an error. */
	for (unsigned i = 0; i < count; i++)
		per_cycle += fmax((double)trial.threads[i].packets, 1) /
			     fmax((double)trial.threads[i].cycles, 1);
	return 1e9 / (double)rte_get_timer_hz() / per_cycle;
}

unsigned
pool_mbufs_needed(const struct pool_scenario *scenario, const struct pool_shape *shape)
{
	unsigned cached = scenario->uncached ? 0 : 3 * shape->cache / 2;

	return thread_count(scenario) * (shape->ring + cached + 2 * POOL_BURST);
}

static int
make_rings(struct pool_traffic *traffic)
{
	for (unsigned i = 0; i < 2; i++) {
		char name[RTE_RING_NAMESIZE];

		snprintf(name, sizeof(name), "%.20s.%u", traffic->pool->name, i);
		traffic->rings[i] = rte_ring_create(name, PIPE_SIZE, SOCKET_ID_ANY,
						    RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (traffic->rings[i] == NULL)
			return nuca_fail(ENOMEM, "no memory for a ring");
	}
	return 0;
}

/* An lcore has one flow table for all pools, so that only the pools differ between subjects. */
static int
find_flows(void *argument)
{
	static __thread struct nuca_flow_table *flows;
	struct pool_worker *worker = argument;

	if (flows == NULL)
		flows = nuca_flow_table_create(
			&(struct nuca_flow_conf){.state_bytes = sizeof(rte_be16_t)});
	worker->flows = flows;
	return flows != NULL ? 0 : -ENOMEM;
}

int
pool_traffic_start(struct pool_traffic *traffic, const struct pool_scenario *scenario,
		   const struct pool_shape *shape, struct rte_mempool *pool)
{
	*traffic = (struct pool_traffic){.scenario = scenario, .pool = pool};
	traffic->workers = rte_calloc(NULL, thread_count(scenario), sizeof(*traffic->workers), 0);
	if (traffic->workers == NULL || make_rings(traffic) < 0)
		return nuca_fail(ENOMEM, "no memory for the rings");
	for (unsigned i = 0; i < thread_count(scenario); i++) {
		struct pool_worker *worker = &traffic->workers[i];

		worker->pool = pool;
		worker->raw = shape->raw;
		worker->ring_size = shape->ring;
		worker->seed = i;
		worker->out = traffic->rings[i % 2];
		worker->in = traffic->rings[1 - i % 2];
		if (scenario->lap != NULL && pool_run_on(i, find_flows, worker) < 0)
			return nuca_fail(ENOMEM, "no memory for a flow table");
		if (scenario->loops[i % 2] == loop_consume)
			continue;
		for (unsigned slot = 0; slot < shape->ring; slot += POOL_BURST)
			if (rte_pktmbuf_alloc_bulk(pool, &worker->rx[slot], POOL_BURST) != 0)
				return nuca_fail(ENOBUFS, "pool %s cannot fill a ring", pool->name);
	}
	return 0;
}

/* A tracked pool would report the mbufs that a worker still holds as leaks. */
static void
return_mbufs(struct pool_worker *worker)
{
	void *mbuf;

	rte_pktmbuf_free_bulk(worker->rx, worker->ring_size);
	while (worker->queue_head != worker->queue_tail)
		rte_pktmbuf_free(worker->queue[worker->queue_head++ % POOL_QUEUE_SIZE]);
	while (worker->in != NULL && rte_ring_dequeue(worker->in, &mbuf) == 0)
		rte_pktmbuf_free(mbuf);
}

void
pool_traffic_stop(struct pool_traffic *traffic)
{
	for (unsigned i = 0; traffic->workers != NULL && i < thread_count(traffic->scenario); i++)
		return_mbufs(&traffic->workers[i]);
	rte_ring_free(traffic->rings[0]);
	rte_ring_free(traffic->rings[1]);
	rte_free(traffic->workers);
	rte_mempool_free(traffic->pool);
	*traffic = (struct pool_traffic){0};
}

struct ping {
	uint64_t turn __rte_cache_aligned;
	uint64_t least_cycles __rte_cache_aligned;
};

/* The quickest sample counts, because an interrupt spoils the others. */
static int
play_ping_pong(void *argument)
{
	struct ping *ping = argument;
	uint64_t turn = rte_lcore_id();

	for (unsigned sample = 0; sample < ROUND_TRIP_SAMPLES; sample++) {
		uint64_t start = rte_get_timer_cycles();

		for (unsigned trip = 0; trip < ROUND_TRIPS_PER_SAMPLE; trip++, turn += 2) {
			while (__atomic_load_n(&ping->turn, __ATOMIC_ACQUIRE) != turn)
				continue;
			__atomic_store_n(&ping->turn, turn + 1, __ATOMIC_RELEASE);
		}
		if (rte_lcore_id() == 0)
			ping->least_cycles =
				NUCA_MIN(ping->least_cycles, rte_get_timer_cycles() - start);
	}
	return 0;
}

double
pool_round_trip_ns(void)
{
	/* Always the same line, because the time depends on its slice too. */
	static struct ping ping;
	int status;

	ping = (struct ping){.least_cycles = UINT64_MAX};
	status = on_both_lcores(play_ping_pong, &ping, &ping);
	if (status < 0)
		return status;
	return 1e9 * (double)ping.least_cycles / (double)rte_get_timer_hz() /
	       ROUND_TRIPS_PER_SAMPLE;
}
