/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the records, and hands each to every sink. */
#include "meter/sinks/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "meter/records/counts.h"
#include "meter/sinks/queue.h"
#include "meter/ticker.h"

#define MAX_SINKS (1 + FLOW_MAX_COLLECTORS)
/* For each sink, shared out among the tables. */
#define QUEUE_RECORDS (1U << 19)
#define RECORDS_PER_WAKE 4096
#define ROOM_WAIT_US 1000

struct destination {
	struct sink *sink;
	struct writer *writer;
	struct ticker ticker; /* not for capture files, whose reader can wait for the sink */
};

/* One table's way into the writer. Tables share nothing that they write for each record. */
struct feed {
	struct writer *writer;
	struct writer_totals totals;
	struct record_queue queues[MAX_SINKS];
	uint64_t dropped[MAX_SINKS];
} __attribute__((aligned(NUCA_LINE)));

struct writer {
	const struct flow_options *options;
	struct destination destinations[MAX_SINKS];
	unsigned count;
	struct feed *feeds;
	unsigned feed_count;
	bool flushing, closing;
};

/*
 * At a full queue an lcore never waits. Other live input waits for a disk, but for a pipe only if
 * that costs no collector its records.
 */
static bool
enqueue(struct feed *feed, unsigned number, const struct flow_record *record)
{
	struct writer *writer = feed->writer;
	struct destination *to = &writer->destinations[number];
	size_t count;

	while ((count = queue_add(&feed->queues[number], record,
				  QUEUE_RECORDS / writer->feed_count)) == 0) {
		/* The tables' size bounds a flush, and waiting would delay the other sinks. */
		if (writer->flushing || writer->options->is_stopped())
			return queue_add(&feed->queues[number], record, SIZE_MAX) > 0;
		if (writer->options->input == FLOW_INPUT_PORTS ||
		    (writer->options->collector_count > 0 && !NUCA_READ_ONCE(to->sink->is_file)))
			return false;
		usleep(ROOM_WAIT_US);
	}
	if (count == RECORDS_PER_WAKE)
		sem_post(&to->ticker.has_work);
	return true;
}

static void
feed_sink(void *context, bool last)
{
	struct destination *to = context;
	struct writer *writer = to->writer;

	for (unsigned i = 0; i < writer->feed_count; i++)
		queue_empty(&writer->feeds[i].queues[to - writer->destinations], to->sink);
	if (!last)
		to->sink->tick(to->sink, wall_clock_ns());
	else if (writer->closing)
		to->sink->finish(to->sink);
}

static void
hand_on(struct feed *feed, const struct flow_record *record)
{
	const struct nuca_flow *flow = &record->flow;

	COUNTER_ADD(feed->totals.records, 1);
	COUNTER_ADD(feed->totals.packets, flow->forward.packets + flow->reverse.packets);
	COUNTER_ADD(feed->totals.bytes, flow->forward.bytes + flow->reverse.bytes);
	COUNTER_ADD(feed->totals.evicted, flow->end == NUCA_FLOW_LIMIT);
	for (unsigned i = 0; i < feed->writer->count; i++) {
		struct sink *sink = feed->writer->destinations[i].sink;

		if (feed->writer->options->input == FLOW_INPUT_FILES)
			sink->add(sink, record);
		else if (!enqueue(feed, i, record))
			COUNTER_ADD(feed->dropped[i],
				    1 + (sink->splits && flow->forward.packets > 0 &&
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
writer_connect(struct writer *writer, struct nuca_flow_conf *conf, void **contexts, unsigned count,
	       const cpu_set_t *cpus)
{
	writer->feeds = aligned_alloc(NUCA_LINE, count * sizeof(*writer->feeds));
	if (writer->feeds == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	writer->feed_count = count;
	for (unsigned i = 0; i < count; i++) {
		writer->feeds[i] = (struct feed){.writer = writer};
		contexts[i] = &writer->feeds[i];
	}
	conf->on_end_state = take_record;
	/* Each direction's times take a second cache line, so they are kept only where needed. */
	conf->direction_times = writer->options->uniflow;
	for (unsigned i = 0; i < writer->count; i++) {
		struct destination *to = &writer->destinations[i];

		conf->direction_times |= to->sink->splits;
		if (writer->options->input != FLOW_INPUT_FILES &&
		    ticker_start(&to->ticker, "flow-output", cpus) < 0)
			return -errno;
	}
	return 0;
}

void
writer_tick(struct writer *writer, uint64_t now_ns)
{
	for (unsigned i = 0; i < writer->count && writer->options->input == FLOW_INPUT_FILES; i++)
		writer->destinations[i].sink->tick(writer->destinations[i].sink, now_ns);
}

uint64_t
writer_due_ns(const struct writer *writer)
{
	return writer->options->input == FLOW_INPUT_FILES ? writer->destinations[0].sink->due_ns
							  : UINT64_MAX;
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

		*(to->sink->is_collector ? &totals->unexported : &totals->unwritten) +=
			NUCA_READ_ONCE(to->sink->lost) + dropped_by(writer, i);
		if (to->sink->is_collector)
			totals->exported += NUCA_READ_ONCE(to->sink->delivered);
	}
}

static bool
attach(struct writer *writer, struct sink *sink)
{
	struct destination *to = &writer->destinations[writer->count];

	*to = (struct destination){sink, writer, {feed_sink, .context = to}};
	writer->count += sink != NULL;
	return sink != NULL;
}

struct writer *
writer_open(const struct flow_options *options)
{
	struct writer *writer = malloc(sizeof(*writer));
	bool opened;

	if (writer == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	*writer = (struct writer){.options = options};
	opened = !flow_options_want_output(options) || attach(writer, output_open(options));
	for (unsigned i = 0; opened && i < options->collector_count; i++)
		opened = attach(writer, exporter_open(options, &options->collectors[i]));
	if (opened)
		return writer;
	writer_abandon(writer);
	return NULL;
}

/* Returns whether the run should count as failed. */
static bool
report_losses(const struct sink *sink, uint64_t dropped)
{
	uint64_t lost = sink->lost + dropped;
	const char *why = !sink_may_wait(sink) ? ": it was too slow to wait for when stopping"
			  : dropped > 0	       ? ": they came faster than it took them"
					       : "";

	if (lost > 0)
		nuca_log(NUCA_LOG_WARNING, "%s: %" PRIu64 " of %" PRIu64 " records were lost%s",
			 sink->name, lost, lost + sink->delivered, why);
	return sink->failed || (lost > 0 && !sink->is_collector);
}

bool
writer_close(struct writer *writer, struct writer_totals *totals)
{
	bool failed = false;

	writer->closing = true;
	for (unsigned i = 0; i < writer->count; i++)
		ticker_stop(&writer->destinations[i].ticker);
	/* The file is first, and threads finish side by side, so no collector delays it. */
	for (unsigned i = 0; i < writer->count; i++) {
		struct destination *to = &writer->destinations[i];

		if (!to->ticker.running)
			to->sink->finish(to->sink);
		ticker_join(&to->ticker, writer->options->is_stopped);
		failed |= report_losses(to->sink, dropped_by(writer, i));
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
		ticker_join(&writer->destinations[i].ticker, writer->options->is_stopped);
		for (unsigned feed = 0; feed < writer->feed_count; feed++)
			queue_release(&writer->feeds[feed].queues[i]);
		writer->destinations[i].sink->destroy(writer->destinations[i].sink);
	}
	free(writer->feeds);
	free(writer);
}
