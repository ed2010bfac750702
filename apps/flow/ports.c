/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows from DPDK ports. Every lcore keeps a table, whether or not it has a queue to poll. */
#include <alloca.h>
#include <inttypes.h>

#include "common/cli.h"
#include "common/stop.h"
#include "flow/job.h"
#include "flow/recorder.h"
#include "meter/capture/filter.h"

#define ROUNDS_PER_CHECK 256
#define PROGRESS_NS 500000000

struct live {
	const struct flow_job *job;
	struct writer *writer;
	struct ports ports;
	struct tracker *tracker;
	struct filter *filter; /* may be NULL */
	uint64_t progress_due_ns;
};

static void
report(void *context, bool last)
{
	struct live *live = context;

	if (stop_take_report_request())
		recorder_print_so_far();
	if (last || !live->job->progress || nuca_now_ns() < live->progress_due_ns)
		return;
	live->progress_due_ns = nuca_now_ns() + PROGRESS_NS;
	cli_say_progress("%" PRIu64 " packets", ports_received(&live->ports));
}

/* Frees the mbufs that do not pass, and returns how many are left. */
static unsigned
apply_filter(struct filter *filter, struct rte_mbuf **mbufs, unsigned count)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++) {
		struct capture_frame frame = tracker_frame(mbufs[i]);

		if (filter_accepts(filter, &frame) > 0)
			mbufs[kept++] = mbufs[i];
		else
			rte_pktmbuf_free(mbufs[i]);
	}
	return kept;
}

static void
receive(const struct live *live, struct port_queue *queue)
{
	struct rte_mbuf *mbufs[PORT_BURST];
	unsigned count = rte_eth_rx_burst(queue->port, queue->id, mbufs, PORT_BURST), kept;

	if (count == 0)
		return;
	kept = live->filter != NULL ? apply_filter(live->filter, mbufs, count) : count;
	tracker_add_filtered(live->tracker, queue->worker, count - kept);
	tracker_add(live->tracker, queue->worker, mbufs, kept);
	rte_pktmbuf_free_bulk(mbufs, kept);
	COUNTER_ADD(queue->received, count);
}

static int
track(unsigned worker, void *context)
{
	struct live *live = context;
	struct port_queue **queues = alloca(live->ports.queue_count * sizeof(void *));
	unsigned count = 0;

	for (unsigned i = 0; i < live->ports.queue_count; i++)
		if (live->ports.queues[i].worker == worker)
			queues[count++] = &live->ports.queues[i];
	for (unsigned round = 1; !stop_requested(); round++) {
		for (unsigned i = 0; i < count; i++)
			receive(live, queues[i]);
		tracker_poll(live->tracker, worker);
		if (worker == 0 && round % ROUNDS_PER_CHECK == 0 &&
		    (ports_finished(&live->ports) || writer_is_broken(live->writer)))
			request_stop();
	}
	tracker_finish(live->tracker, worker);
	return 0;
}

static void
report_losses(const struct ports *ports)
{
	for (unsigned i = 0; i < ports->count; i++)
		if (ports_missed(ports->ids[i]) > 0)
			cli_say("port %u lost %" PRIu64 " packets before they could be read",
				ports->ids[i], ports_missed(ports->ids[i]));
}

static int
run(struct live *live)
{
	const struct flow_job *job = live->job;
	int status = ports_plan(&live->ports, &job->ports);

	if (status < 0)
		return status;
	/* The lcores can share the filter, once it is compiled for their one link type. */
	if (job->filter != NULL &&
	    ((live->filter = filter_create(job->filter)) == NULL ||
	     filter_accepts(live->filter, &(struct capture_frame){.link = NUCA_LINK_ETHERNET}) < 0))
		return -EINVAL;
	live->tracker = recorder_start(&job->flows, live->writer, &live->ports, rte_lcore_count());
	if (live->tracker == NULL || ports_start(&live->ports) < 0)
		return -errno;
	if (!job->quiet)
		cli_say("listening on %u port%s", live->ports.count,
			live->ports.count > 1 ? "s" : "");
	status = ports_poll(rte_lcore_count(), track, report, live);
	report_losses(&live->ports);
	return status;
}

int
job_read_ports(const struct flow_job *job, struct writer *writer, struct packet_counts *counts)
{
	struct live live = {.job = job, .writer = writer};
	int status = ports_start_eal(job->argc, job->argv);
	unsigned mbufs;

	if (status < 0)
		return status;
	status = run(&live);
	recorder_stop(live.tracker, counts);
	filter_free(live.filter);
	ports_close(&live.ports, &mbufs);
	rte_eal_cleanup();
	return status;
}
