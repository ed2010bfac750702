/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-l2fwd: forwards frames between pairs of ports, and tracks their flows if asked. */
#include <stdlib.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/stop.h"
#include "flow/recorder.h"
#include "l2fwd/forward.h"
#include "l2fwd/l2fwd.h"

#define ROUNDS_PER_HOUSEKEEPING 1024
#define STAND_BY_US 1000

struct forwarder {
	struct l2fwd_options options;
	struct ports ports;
	uint16_t peers[RTE_MAX_ETHPORTS];
	struct route *routes; /* one for each queue */
	struct writer *writer;
	struct tracker *tracker;
	struct rates rates;
};

static void
do_housekeeping(struct forwarder *forwarder)
{
	uint64_t period_ns = forwarder->options.period_s * NS_PER_S;
	bool asked = stop_take_report_request();

	if (ports_finished(&forwarder->ports))
		request_stop();
	if (asked || (period_ns > 0 && nuca_now_ns() - forwarder->rates.since_ns >= period_ns))
		rates_print(&forwarder->rates);
	if (asked && forwarder->tracker != NULL)
		recorder_print_so_far();
}

/* For an lcore with no queue and no flow table. The main one still keeps the time and reports. */
static int
stand_by(struct forwarder *forwarder, unsigned worker)
{
	while (worker == 0 && !stop_requested()) {
		do_housekeeping(forwarder);
		usleep(STAND_BY_US);
	}
	return 0;
}

static int
forward(unsigned worker, void *context)
{
	struct forwarder *forwarder = context;
	struct tracker *tracker = forwarder->tracker;
	unsigned count;
	const struct port_queue *queues = ports_queues_of(&forwarder->ports, worker, &count);
	const struct route *routes = &forwarder->routes[queues - forwarder->ports.queues];

	if (count == 0 && tracker == NULL)
		return stand_by(forwarder, worker);
	for (unsigned round = 1; !stop_requested(); round++) {
		for (unsigned i = 0; i < count; i++)
			forward_burst(&routes[i]);
		if (tracker != NULL)
			tracker_poll(tracker, worker);
		if (worker == 0 && round % ROUNDS_PER_HOUSEKEEPING == 0)
			do_housekeeping(forwarder);
	}
	if (tracker != NULL)
		tracker_finish(tracker, worker);
	return 0;
}

static int
start_tracking(struct forwarder *forwarder)
{
	const struct l2fwd_options *options = &forwarder->options;
	struct tracker_conf conf = {options->flows.table, .workers = forwarder->ports.worker_count,
				    .presorted = forwarder->ports.options.symmetric_rss};

	if ((forwarder->tracker = recorder_start(conf, forwarder->writer)) == NULL)
		return -errno;
	/* The records have standard output to themselves. */
	if (!flow_options_name_a_file(&options->flows))
		forwarder->rates.stream = stderr;
	return 0;
}

static int
create_routes(struct forwarder *forwarder)
{
	struct ports *ports = &forwarder->ports;

	forwarder->routes = calloc(ports->queue_count, sizeof(*forwarder->routes));
	if (forwarder->routes == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	for (unsigned i = 0; i < ports->queue_count; i++)
		forwarder->routes[i] =
			route_between(&ports->queues[i], forwarder->peers[ports->queues[i].port],
				      forwarder->options.update_macs, forwarder->tracker);
	return 0;
}

static int
run(struct forwarder *forwarder)
{
	const struct l2fwd_options *options = &forwarder->options;
	struct ports *ports = &forwarder->ports;
	struct rates *rates = &forwarder->rates;
	int status;

	*rates = (struct rates){.stream = stdout, .ports = ports, .peers = forwarder->peers};
	if (ports_plan(ports, &options->ports) < 0 ||
	    l2fwd_pair_ports(ports, options->portmap, forwarder->peers) < 0 ||
	    (forwarder->writer != NULL && start_tracking(forwarder) < 0) ||
	    ports_start(ports) < 0 || create_routes(forwarder) < 0)
		return -errno;
	cli_say("forwarding: %u ports, %u queues, %u lcores", ports->count, ports->queue_count,
		ports->polling_count);
	rates->since_ns = ports->started_ns;
	status = ports_run(ports->worker_count, forward, forwarder);

	/* The last report's rates are those of the whole run. */
	*rates = (struct rates){rates->stream, ports, forwarder->peers,
				.since_ns = ports->started_ns};
	rates_print(rates);
	/* This is no error, which would throw the flows away too. */
	if (status == 0 && ferror(rates->stream)) {
		cli_say("the reports could not be written");
		return EXIT_FAILURE;
	}
	return status;
}

static int
finish_tracking(struct forwarder *forwarder, int status)
{
	static struct packet_counts counts;
	struct writer_totals totals;

	recorder_stop(forwarder->tracker, &counts);
	if (forwarder->writer == NULL || status < 0) {
		writer_abandon(forwarder->writer);
		return status;
	}
	status |= writer_close(forwarder->writer, &totals);
	summary_print(&counts, &totals);
	return status;
}

int
main(int argc, char **argv)
{
	static struct forwarder forwarder;
	unsigned mbufs, missing;
	int status;

	cli_start(&(struct cli_program){.name = "nucaslice-l2fwd", .help = l2fwd_help});
	cli_answer_help(argc, argv);
	stop_on_daemon_signals();
	status = l2fwd_read_options(&forwarder.options, argc, argv);
	if (status == 0 && l2fwd_tracks_flows(&forwarder.options) &&
	    (forwarder.writer = writer_open(&forwarder.options.flows)) == NULL)
		status = -errno;
	if (status == 0)
		status = ports_start_eal(argc, argv);
	if (status < 0)
		return cli_finish(finish_tracking(&forwarder, status));
	status = cli_finish(finish_tracking(&forwarder, run(&forwarder)));
	free(forwarder.routes);
	missing = ports_close(&forwarder.ports, &mbufs);
	if (missing > 0 || (status == 0 && mbufs > 0))
		cli_say("%u of %u mbufs returned", mbufs - missing, mbufs);
	rte_eal_cleanup();
	return missing > 0 ? EXIT_FAILURE : status;
}
