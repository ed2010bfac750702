/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the records, and hands each to every sink. */
#include "meter/sinks/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "meter/sinks/exporter.h"
#include "meter/sinks/output.h"
#include "meter/sinks/queue.h"

#define MAX_SINKS (1 + FLOW_MAX_COLLECTORS)
/* For each sink, shared out among the tables. */
#define QUEUE_RECORDS (1U << 19)
#define ROOM_WAIT_US 1000

#define COUNT(counter, more) NUCA_WRITE_ONCE(counter, (counter) + (more))

struct destination {
	struct sink *sink;
	struct queue *queue; /* NULL for capture files, whose reader can wait for the sink */
	bool is_collector;
	bool is_waited_for; /* when its queue is full */
};

/* One table's way into the writer. Only that table's thread writes to it. */
struct feed {
	struct writer *writer;
	unsigned lane;
	struct writer_totals totals;
	uint64_t dropped[MAX_SINKS];
} __attribute__((aligned(NUCA_LINE)));

struct writer {
	const struct flow_options *options;
	struct destination destinations[MAX_SINKS];
	unsigned count;
	struct feed *feeds;
	unsigned feed_count;
	size_t lane_limit;
	bool flushing;
};

static bool
enqueue(const struct feed *feed, const struct destination *to, const struct flow_record *record)
{
	const struct writer *writer = feed->writer;

	while (!queue_add(to->queue, feed->lane, record, writer->lane_limit)) {
		/* The tables' size bounds a flush, and waiting would delay the other sinks. */
		if (writer->flushing || writer->options->is_stopped())
			return queue_add(to->queue, feed->lane, record, SIZE_MAX);
		if (!to->is_waited_for)
			return false;
		usleep(ROOM_WAIT_US);
	}
	return true;
}

static void
hand_on(struct feed *feed, const struct flow_record *record)
{
	const struct nuca_flow *flow = &record->flow;

	COUNT(feed->totals.records, 1);
	COUNT(feed->totals.packets, flow->forward.packets + flow->reverse.packets);
	COUNT(feed->totals.bytes, flow->forward.bytes + flow->reverse.bytes);
	COUNT(feed->totals.evicted, flow->end == NUCA_FLOW_LIMIT);
	for (unsigned i = 0; i < feed->writer->count; i++) {
		const struct destination *to = &feed->writer->destinations[i];

		if (to->queue == NULL)
			to->sink->add(to->sink, record);
		else if (!enqueue(feed, to, record))
			COUNT(feed->dropped[i],
			      1 + (to->sink->splits && flow->forward.packets > 0 &&
				   flow->reverse.packets > 0));
	}
}

static void
take_record(const struct nuca_flow *flow, void *times, void *context)
{
	struct flow_record one,
		record = {*flow,
			  {{flow->first_ns, flow->last_ns}, {flow->first_ns, flow->last_ns}}};
	struct feed *feed = context;

	if (times != NULL)
		memcpy(record.times, times, sizeof(record.times));
	if (feed->writer->options->uniflow) {
		for (unsigned reverse = 0; reverse < 2; reverse++)
			if (record_direction(&record, reverse, &one))
				hand_on(feed, &one);
	} else if (flow->forward.packets + flow->reverse.packets > 0) {
		hand_on(feed, &record);
	}
}

int
writer_connect(struct writer *writer, struct nuca_flow_conf *conf, void **contexts, unsigned count)
{
	writer->feeds = aligned_alloc(NUCA_LINE, count * sizeof(*writer->feeds));
	if (writer->feeds == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	writer->feed_count = count;
	writer->lane_limit = QUEUE_RECORDS / count;
	for (unsigned i = 0; i < count; i++) {
		writer->feeds[i] = (struct feed){writer, .lane = i};
		contexts[i] = &writer->feeds[i];
	}
	conf->on_end_state = take_record;
	/* Each direction's times take a second cache line, so they are kept only where needed. */
	conf->direction_times = writer->options->uniflow;
	for (unsigned i = 0; i < writer->count; i++) {
		const struct destination *to = &writer->destinations[i];

		conf->direction_times |= to->sink->splits;
		if (to->queue != NULL && queue_open_lanes(to->queue, count) < 0)
			return -ENOMEM;
	}
	return 0;
}

void
writer_tick(struct writer *writer, uint64_t now_ns)
{
	for (unsigned i = 0; i < writer->count; i++)
		if (writer->destinations[i].queue == NULL)
			writer->destinations[i].sink->tick(writer->destinations[i].sink, now_ns);
}

uint64_t
writer_due_ns(const struct writer *writer)
{
	const struct destination *first = &writer->destinations[0];

	return first->queue == NULL ? first->sink->due_ns : UINT64_MAX;
}

void
writer_avoid_cpus(struct writer *writer, const cpu_set_t *cpus)
{
	for (unsigned i = 0; i < writer->count; i++)
		if (writer->destinations[i].queue != NULL)
			queue_avoid_cpus(writer->destinations[i].queue, cpus);
}

void
writer_expect_flush(struct writer *writer)
{
	writer->flushing = true;
}

bool
writer_is_broken(const struct writer *writer)
{
	return writer->count == 1 && NUCA_READ_ONCE(writer->destinations[0].sink->broken);
}

static uint64_t
dropped_by(const struct writer *writer, unsigned destination)
{
	uint64_t dropped = 0;

	for (unsigned i = 0; i < writer->feed_count; i++)
		dropped += NUCA_READ_ONCE(writer->feeds[i].dropped[destination]);
	return dropped;
}

void
writer_read_totals(const struct writer *writer, struct writer_totals *totals)
{
	*totals = (struct writer_totals){0};
	for (unsigned i = 0; i < writer->feed_count; i++) {
		const struct writer_totals *part = &writer->feeds[i].totals;

		totals->records += NUCA_READ_ONCE(part->records);
		totals->packets += NUCA_READ_ONCE(part->packets);
		totals->bytes += NUCA_READ_ONCE(part->bytes);
		totals->evicted += NUCA_READ_ONCE(part->evicted);
	}
	for (unsigned i = 0; i < writer->count; i++) {
		const struct destination *to = &writer->destinations[i];

		*(to->is_collector ? &totals->unexported : &totals->unwritten) +=
			NUCA_READ_ONCE(to->sink->lost) + dropped_by(writer, i);
		if (to->is_collector)
			totals->exported += NUCA_READ_ONCE(to->sink->delivered);
	}
}

/*
 * An lcore never waits. Other live input waits for a disk, but for a pipe only if that costs no
 * collector its records.
 */
static int
attach(struct writer *writer, struct sink *sink, bool is_collector)
{
	struct destination *to = &writer->destinations[writer->count];
	const struct flow_options *options = writer->options;

	if (sink == NULL)
		return -errno;
	*to = (struct destination){.sink = sink, .is_collector = is_collector};
	to->is_waited_for = options->input == FLOW_INPUT_LIVE &&
			    (sink->is_file || options->collector_count == 0);
	writer->count++;
	if (options->input != FLOW_INPUT_FILES && (to->queue = queue_start(sink)) == NULL)
		return -errno;
	return 0;
}

struct writer *
writer_open(const struct flow_options *options)
{
	struct writer *writer = malloc(sizeof(*writer));
	int status = 0;

	if (writer == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	*writer = (struct writer){.options = options};
	if (flow_options_want_output(options))
		status = attach(writer, output_open(options), false);
	for (unsigned i = 0; status == 0 && i < options->collector_count; i++)
		status = attach(writer, exporter_open(options, &options->collectors[i]), true);
	if (status == 0)
		return writer;
	writer_abandon(writer);
	errno = -status;
	return NULL;
}

/* Returns whether the run should count as failed. */
static bool
report_losses(const struct destination *to, uint64_t dropped)
{
	const struct sink *sink = to->sink;
	uint64_t lost = sink->lost + dropped;
	const char *why = !sink_may_wait(sink) ? ": it was too slow to wait for when stopping"
			  : dropped > 0	       ? ": they came faster than it took them"
					       : "";

	if (lost > 0)
		nuca_log(NUCA_LOG_WARNING, "%s: %" PRIu64 " of %" PRIu64 " records were lost%s",
			 sink->name, lost, lost + sink->delivered, why);
	return sink->failed || (lost > 0 && !to->is_collector);
}

bool
writer_close(struct writer *writer, struct writer_totals *totals)
{
	bool failed = false;

	/* The file is first, and threads finish side by side, so no collector delays it. */
	for (struct destination *to = writer->destinations;
	     to < writer->destinations + writer->count; to++)
		if (to->queue != NULL)
			queue_finish(to->queue);
		else
			to->sink->finish(to->sink);
	for (unsigned i = 0; i < writer->count; i++) {
		queue_free(writer->destinations[i].queue);
		writer->destinations[i].queue = NULL;
		failed |= report_losses(&writer->destinations[i], dropped_by(writer, i));
	}
	writer_read_totals(writer, totals);
	writer_abandon(writer);
	return failed;
}

void
writer_abandon(struct writer *writer)
{
	if (writer == NULL)
		return;
	for (unsigned i = 0; i < writer->count; i++) {
		queue_free(writer->destinations[i].queue);
		writer->destinations[i].sink->destroy(writer->destinations[i].sink);
	}
	free(writer->feeds);
	free(writer);
}
