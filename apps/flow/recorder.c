/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins a tracker to a writer, and answers /nucaslice/flows on one of DPDK's own threads. */
#include "flow/recorder.h"

#include <pthread.h>

#include "compat.h"

/* A telemetry command has no context, and cannot be taken back. */
static struct {
	pthread_mutex_t lock;
	struct tracker *tracker;
	struct writer *writer;
} running = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void
describe(struct rte_tel_data *reply)
{
	struct tracker_totals packets;
	struct writer_totals records;

	tracker_read_totals(running.tracker, &packets);
	writer_read_totals(running.writer, &records);
	rte_tel_data_start_dict(reply);
	nuca_tel_dict_uint(reply, "packets", packets.read);
	nuca_tel_dict_uint(reply, "not_ip", packets.skipped[NUCA_PACKET_NOT_IP]);
	nuca_tel_dict_uint(reply, "truncated", packets.skipped[NUCA_PACKET_TRUNCATED]);
	nuca_tel_dict_uint(reply, "malformed", packets.skipped[NUCA_PACKET_MALFORMED]);
	nuca_tel_dict_uint(reply, "filtered", packets.skipped[SKIP_FILTERED]);
	nuca_tel_dict_uint(reply, "open_flows", packets.open_flows);
	nuca_tel_dict_uint(reply, "records", records.records);
	nuca_tel_dict_uint(reply, "record_packets", records.packets);
	nuca_tel_dict_uint(reply, "record_bytes", records.bytes);
	nuca_tel_dict_uint(reply, "evicted", records.evicted);
	nuca_tel_dict_uint(reply, "unwritten", records.unwritten);
	nuca_tel_dict_uint(reply, "exported", records.exported);
	nuca_tel_dict_uint(reply, "unexported", records.unexported);
}

static int
answer(const char *command __rte_unused, const char *parameters __rte_unused,
       struct rte_tel_data *reply)
{
	int status = -ENOENT;

	pthread_mutex_lock(&running.lock);
	if (running.tracker != NULL) {
		describe(reply);
		status = 0;
	}
	pthread_mutex_unlock(&running.lock);
	return status;
}

static void
set_running(struct tracker *tracker, struct writer *writer)
{
	pthread_mutex_lock(&running.lock);
	running.tracker = tracker;
	running.writer = writer;
	pthread_mutex_unlock(&running.lock);
}

struct tracker *
recorder_start(const struct flow_options *options, struct writer *writer, const struct ports *ports,
	       unsigned workers)
{
	struct tracker_conf conf = {options->table, .workers = workers,
				    .presorted = ports->options.symmetric_rss};
	struct tracker *tracker;

	if (writer_connect(writer, &conf.table, conf.contexts, workers, ports_spare_cpus()) < 0)
		return NULL;
	tracker = tracker_create(&conf);
	if (tracker == NULL)
		return NULL;
	set_running(tracker, writer);
	rte_telemetry_register_cmd("/nucaslice/flows", answer,
				   "Returns the flow tracker's counters. Takes no parameters");
	return tracker;
}

void
recorder_print_so_far(void)
{
	struct tracker_totals totals;

	tracker_read_totals(running.tracker, &totals);
	summary_print_so_far(totals.read, totals.skipped, totals.open_flows, running.writer);
}

void
recorder_stop(struct tracker *tracker, struct packet_counts *counts)
{
	set_running(NULL, NULL);
	tracker_destroy(tracker, counts);
}
