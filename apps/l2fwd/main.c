/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-l2fwd: forwards frames between pairs of ports, and tracks their flows if asked. */
#include <stdlib.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/stop.h"
#include "flow/recorder.h"
#include "l2fwd/forward.h"
#include "l2fwd/l2fwd.h"

#define ROUNDS_PER_CHECK 1024
#define STAND_BY_US 1000

struct forwarder {
	struct l2fwd_options options;
	struct ports ports;
	uint16_t peers[RTE_MAX_ETHPORTS];
	struct writer *writer;
	struct tracker *tracker;
	struct rates rates;
};

static void
report(void *context, bool last)
{
	struct forwarder *forwarder = context;
	struct rates *rates = &forwarder->rates;
	uint64_t period_ns = (uint64_t)forwarder->options.period_s * NS_PER_S;
	bool asked = stop_take_report_request();

	/* The last report's rates are those of the whole run. */
	if (last)
		*rates = (struct rates){rates->stream, rates->ports, rates->peers,
					.since_ns = rates->ports->started_ns};
	if (last || asked || (period_ns > 0 && nuca_now_ns() - rates->since_ns >= period_ns))
		rates_print(rates);
	if (asked && forwarder->tracker != NULL)
		recorder_print_so_far();
}

static int
forward(unsigned worker, void *context)
{
	struct forwarder *forwarder = context;
	struct tracker *tracker = forwarder->tracker;
	struct ports *ports = &forwarder->ports;
	struct route *routes = alloca(ports->queue_count * sizeof(*routes));
	unsigned count = 0;
	bool has_no_work;

	for (struct port_queue *from = ports->queues; from < ports->queues + ports->queue_count;
	     from++)
		if (from->worker == worker)
			routes[count++] = route_between(from, forwarder->peers[from->port],
							forwarder->options.update_macs, tracker);
	has_no_work = count == 0 && tracker == NULL;
	for (unsigned round = 1; !stop_requested(); round++) {
		for (unsigned i = 0; i < count; i++)
			forward_burst(&routes[i]);
		if (tracker != NULL)
			tracker_poll(tracker, worker);
		if (has_no_work)
			usleep(STAND_BY_US);
		if (worker == 0 && (has_no_work || round % ROUNDS_PER_CHECK == 0) &&
		    ports_finished(ports))
			request_stop();
	}
	if (tracker != NULL)
		tracker_finish(tracker, worker);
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
	/* Records have standard output to themselves. */
	if (forwarder->writer != NULL && !flow_options_name_a_file(&options->flows))
		rates->stream = stderr;
	if (ports_plan(ports, &options->ports) < 0 ||
	    l2fwd_pair_ports(ports, options->portmap, forwarder->peers) < 0 ||
	    (forwarder->writer != NULL &&
	     (forwarder->tracker = recorder_start(&options->flows, forwarder->writer, ports,
						  ports->worker_count)) == NULL) ||
	    ports_start(ports) < 0)
		return -errno;
	cli_say("forwarding: %u ports, %u queues, %u lcores", ports->count, ports->queue_count,
		ports->polling_count);
	rates->since_ns = ports->started_ns;
	status = ports_poll(ports->worker_count, forward, report, forwarder);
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
	missing = ports_close(&forwarder.ports, &mbufs);
	if (missing > 0 || (status == 0 && mbufs > 0))
		cli_say("%u of %u mbufs returned", mbufs - missing, mbufs);
	rte_eal_cleanup();
	return missing > 0 ? EXIT_FAILURE : status;
}
