/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The forwarder with flow tracking, on our pool and on DPDK's default one. net_null allocates and
 * frees the mbufs. A receive callback stands in for the NIC: it passes the mbufs through a ring,
 * and writes a frame into each.
 */
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_malloc.h>

#include <nucaslice/mempool.h>

#include "bench/flows/flows.h"
#include "l2fwd/forward.h"
#include "meter/frames.h"

#define FLOWS 16384
#define MBUFS 8191
#define RING 1024
#define WARMING_BURSTS 2048
#define TIMED_BURSTS 8192
#define STOCK_OPS "ring_mp_mc"

enum {
	STOCK,
	STOCK_AGAIN,
	OURS,
	SUBJECTS
};
enum {
	MEAN,
	P50,
	P99,
	P999,
	MEASURES
};

static const char *const names[SUBJECTS] = {STOCK_OPS, STOCK_OPS " again", NUCA_MEMPOOL_OPS};

struct subject {
	struct port_queue queue;
	struct route route;
	char device[32];
	struct rte_mempool *pool;
	const struct rte_eth_rxtx_callback *callback;
	struct rte_mbuf *ring[RING];
	unsigned ring_at;
	uint64_t seed;
};

struct bench {
	struct subject subjects[SUBJECTS];
	double burst_ns[TIMED_BURSTS];
	double (*figures)[MEASURES][SUBJECTS]; /* by round */
	struct results *results;
	bool noted;
};

static uint16_t
emulate_nic(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count, uint16_t room,
	    void *context)
{
	struct subject *subject = context;

	(void)port, (void)queue, (void)room;
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf **slot = &subject->ring[subject->ring_at++ % RING], *filled = *slot;
		uint64_t draw = nuca_random(&subject->seed);

		*slot = mbufs[i];
		mbufs[i] = filled;
		filled->pkt_len = filled->data_len = (uint16_t)make_up_frame(
			rte_pktmbuf_mtod(filled, uint8_t *), draw % FLOWS, draw >> 63, false);
	}
	return count;
}

static int
start_port(struct subject *subject, unsigned number)
{
	uint16_t *port = &subject->queue.port;
	int status;

	snprintf(subject->device, sizeof(subject->device), "net_null%u", number);
	status = rte_eal_hotplug_add("vdev", subject->device, "");
	if (status < 0 || rte_eth_dev_get_port_by_name(subject->device, port) < 0) {
		*subject->device = '\0';
		return nuca_fail(ENODEV, "DPDK's net_null driver is not installed");
	}
	if (rte_eth_dev_configure(*port, 1, 1, &(struct rte_eth_conf){0}) < 0 ||
	    rte_eth_rx_queue_setup(*port, 0, RING, rte_socket_id(), NULL, subject->pool) < 0 ||
	    rte_eth_tx_queue_setup(*port, 0, RING, rte_socket_id(), NULL) < 0 ||
	    rte_pktmbuf_alloc_bulk(subject->pool, subject->ring, RING) < 0 ||
	    (subject->callback = rte_eth_add_rx_callback(*port, 0, emulate_nic, subject)) == NULL ||
	    rte_eth_dev_start(*port) < 0)
		return nuca_fail(EIO, "%s did not start", subject->device);
	return 0;
}

static int
create_subject(void *context, unsigned number)
{
	struct subject *subject = &((struct bench *)context)->subjects[number];
	struct tracker_conf conf = {.table.expected_flows = FLOWS, .workers = 1};
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "forward_%u", number);
	subject->pool = ports_create_pool(name, MBUFS, (int)rte_socket_id(),
					  number == OURS ? NUCA_MEMPOOL_OPS : STOCK_OPS);
	if (subject->pool == NULL || start_port(subject, number) < 0)
		return -errno;
	subject->route =
		route_between(&subject->queue, subject->queue.port, true, tracker_create(&conf));
	return subject->route.tracker != NULL ? 0 : -errno;
}

static void
destroy_subject(struct subject *subject)
{
	tracker_destroy(subject->route.tracker, NULL);
	if (subject->callback != NULL) {
		rte_eth_remove_rx_callback(subject->queue.port, 0, subject->callback);
		rte_free((void *)subject->callback);
	}
	if (*subject->device != '\0' && rte_eth_dev_stop(subject->queue.port) == 0) {
		rte_eth_dev_close(subject->queue.port);
		rte_eal_hotplug_remove("vdev", subject->device);
	}
	rte_mempool_free(subject->pool);
	memset(subject, 0, sizeof(*subject));
}

static double
trial(void *context, unsigned number, unsigned round)
{
	struct bench *bench = context;
	const struct route *route = &bench->subjects[number].route;
	double(*figures)[SUBJECTS] = bench->figures[round], *times = bench->burst_ns;
	uint64_t start = 0, then = nuca_now_ns();

	for (int burst = -WARMING_BURSTS; burst < TIMED_BURSTS; burst++) {
		uint64_t before = then;

		if (forward_burst(route) != PORT_BURST)
			return nuca_fail(ENOBUFS, "the %s pool ran out", names[number]);
		tracker_poll(route->tracker, 0);
		then = nuca_now_ns();
		if (burst < 0)
			start = then;
		else
			times[burst] = (double)(then - before) / PORT_BURST;
	}
	nuca_sort_doubles(times, TIMED_BURSTS);
	figures[P50][number] = times[TIMED_BURSTS / 2];
	figures[P99][number] = times[TIMED_BURSTS * 99 / 100];
	figures[P999][number] = times[TIMED_BURSTS * 999 / 1000];
	return figures[MEAN][number] = (double)(then - start) / (TIMED_BURSTS * PORT_BURST);
}

static struct nuca_quartiles
as_mpps(struct nuca_quartiles ns)
{
	return (struct nuca_quartiles){1e3 / ns.median, 1e3 / ns.high, 1e3 / ns.low};
}

/* One trial gives all four measures, and each is paired round by round on its own. */
static int
chart(const struct bench *bench, unsigned measure, unsigned rounds, struct results *results)
{
	static const char *const labels[MEASURES][2] = {
		{"forward-throughput", "Forwarder with tracking: throughput"},
		{"forward-p50", "Forwarder with tracking: time per packet, median"},
		{"forward-p99", "Forwarder with tracking: time per packet, p99"},
		{"forward-p99.9", "Forwarder with tracking: time per packet, p99.9"},
	};
	struct nuca_paired *paired = nuca_paired_create(SUBJECTS, rounds);
	bool mean = measure == MEAN;

	if (paired == NULL)
		return -errno;
	for (unsigned round = 0; round < rounds; round++)
		nuca_paired_add(paired, bench->figures[round][measure]);
	results_chart(results, &(struct results_chart){.id = labels[measure][0],
						       .title = labels[measure][1],
						       .axis = RESULTS_NONE,
						       .unit = mean ? "Mpps" : "ns per packet",
						       .baseline = names[STOCK]});
	for (unsigned number = 0; number < SUBJECTS; number++) {
		struct nuca_quartiles time = nuca_paired_time(paired, number);

		results_point(results, names[number], 0, mean ? as_mpps(time) : time,
			      nuca_paired_speedup(paired, number, STOCK));
	}
	nuca_paired_free(paired);
	return 0;
}

static void
add_notes(struct results *results, const struct rte_mempool *pool)
{
	struct nuca_mempool_stats stats;

	results_note(
		results,
		"The forwarder rewrites addresses and tracks %d flows on net_null. The CPU, not a "
		"NIC, writes the frames, and that is timed too. A packet's time is its burst's, "
		"over %d.",
		FLOWS, PORT_BURST);
	if (nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats) == 0 && !stats.steering)
		results_note(results, "The nucaslice pool did not steer: %s.", stats.reason);
}

static int
end_batch(void *context, int status)
{
	struct bench *bench = context;

	if (status == 0 && !bench->noted)
		add_notes(bench->results, bench->subjects[OURS].pool);
	bench->noted = true;
	for (unsigned number = 0; number < SUBJECTS; number++)
		destroy_subject(&bench->subjects[number]);
	return status;
}

int
bench_forwarder(const struct flows_plan *plan, struct results *results)
{
	static const struct nuca_batch_ops ops = {
		.set_up = create_subject, .trial = trial, .tear_down = end_batch};
	struct bench bench = {.results = results};
	struct nuca_comparison comparison = {
		.ops = &ops,
		.context = &bench,
		.subjects = SUBJECTS,
		/* Pools differ more by their memory than by their driver, so try more memory. */
		.max_batches = plan->batches * SUBJECTS,
		.batch_rounds = plan->rounds,
	};
	unsigned rounds = comparison.max_batches * comparison.batch_rounds;
	int status;

	cli_progress("the forwarder");
	bench.figures = calloc(rounds, sizeof(*bench.figures));
	if (bench.figures == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	status = nuca_comparison_run(&comparison);
	for (unsigned measure = 0; status == 0 && measure < MEASURES; measure++)
		status = chart(&bench, measure, rounds, results);
	nuca_comparison_release(&comparison);
	free(bench.figures);
	return status;
}
