/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the records, and hands each to every sink. */
#include "meter/sinks/writer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/cli.h"
#include "common/stop.h"
#include "meter/sinks/exporter.h"
#include "meter/sinks/output.h"
#include "meter/sinks/queue.h"

struct destination {
	struct sink *sink;
	struct queue *queue; /* NULL for capture files, whose reader can wait for the sink */
	bool is_collector;
};

struct writer {
	const struct flow_options *options;
	struct destination destinations[1 + FLOW_MAX_COLLECTORS];
	unsigned count;
	pthread_mutex_t lock;
	struct writer_totals totals;
};

static void
hand_on(struct writer *writer, const struct nuca_flow *flow)
{
	writer->totals.records++;
	writer->totals.packets += flow->forward.packets + flow->reverse.packets;
	writer->totals.bytes += flow->forward.bytes + flow->reverse.bytes;
	writer->totals.evicted += flow->end == NUCA_FLOW_LIMIT;
	for (unsigned i = 0; i < writer->count; i++) {
		const struct destination *to = &writer->destinations[i];

		if (to->queue != NULL)
			queue_add(to->queue, flow);
		else
			to->sink->add(to->sink, flow);
	}
}

static void
hand_on_each_direction(struct writer *writer, const struct nuca_flow *flow)
{
	struct nuca_flow one = *flow;

	one.reverse = (struct nuca_flow_counts){0};
	if (one.forward.packets > 0)
		hand_on(writer, &one);
	one.forward = flow->reverse;
	memcpy(one.key.src, flow->key.dst, sizeof(one.key.src));
	memcpy(one.key.dst, flow->key.src, sizeof(one.key.dst));
	one.key.sport = flow->key.dport;
	one.key.dport = flow->key.sport;
	if (one.forward.packets > 0)
		hand_on(writer, &one);
}

void
writer_add(const struct nuca_flow *flow, void *context)
{
	struct writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	if (writer->options->uniflow)
		hand_on_each_direction(writer, flow);
	else
		hand_on(writer, flow);
	pthread_mutex_unlock(&writer->lock);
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

static uint64_t
dropped_by(const struct destination *destination)
{
	return destination->queue != NULL ? queue_dropped(destination->queue) : 0;
}

void
writer_read_totals(struct writer *writer, struct writer_totals *totals)
{
	pthread_mutex_lock(&writer->lock);
	*totals = writer->totals;
	pthread_mutex_unlock(&writer->lock);
	for (unsigned i = 0; i < writer->count; i++) {
		const struct destination *to = &writer->destinations[i];

		if (to->is_collector) {
			totals->exported += NUCA_READ_ONCE(to->sink->delivered);
			totals->unexported += NUCA_READ_ONCE(to->sink->lost) + dropped_by(to);
		} else {
			totals->unwritten += dropped_by(to);
		}
	}
}

/* A slow collector never holds up live input, and nothing holds up an lcore. */
static int
attach(struct writer *writer, struct sink *sink, bool is_collector)
{
	struct destination *to = &writer->destinations[writer->count];
	enum flow_input input = writer->options->input;

	if (sink == NULL)
		return -errno;
	*to = (struct destination){.sink = sink, .is_collector = is_collector};
	writer->count++;
	if (input == FLOW_INPUT_FILES)
		return 0;
	to->queue = queue_start(sink, is_collector || input == FLOW_INPUT_PORTS);
	return to->queue != NULL ? 0 : -errno;
}

/* With a collector, standard output gets records only if an option shows that they are wanted. */
static bool
wants_output(const struct flow_options *options)
{
	return options->collector_count == 0 || options->output != NULL || options->top > 0 ||
	       (options->format != FLOW_FORMAT_AUTO && options->format != FLOW_FORMAT_IPFIX);
}

struct writer *
writer_open(const struct flow_options *options)
{
	struct writer *writer = malloc(sizeof(*writer));
	int status = 0;

	if (writer == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	*writer = (struct writer){.options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
	stop_count_hangups();
	if (wants_output(options))
		status = attach(writer, output_open(options), false);
	for (unsigned i = 0; status == 0 && i < options->collector_count; i++)
		status = attach(writer, exporter_open(options, &options->collectors[i]), true);
	if (status == 0)
		return writer;
	writer_abandon(writer);
	errno = -status;
	return NULL;
}

/* A monitor outlives its collector's restarts, so only with files does that loss fail the run. */
static bool
report_losses(const struct writer *writer, const struct destination *to)
{
	uint64_t dropped = dropped_by(to), lost = to->sink->lost + dropped;

	if (lost == 0)
		return false;
	cli_say("%s: %" PRIu64 " of %" PRIu64 " records were lost%s", to->sink->name, lost,
		writer->totals.records,
		dropped == 0	   ? ""
		: to->is_collector ? ": they came too fast for the collector or for --export-rate"
				   : ": they came faster than they could be written");
	return !to->is_collector || writer->options->input == FLOW_INPUT_FILES;
}

int
writer_close(struct writer *writer, struct writer_totals *totals)
{
	bool incomplete = false;
	int status = 0;

	/* The file goes last, so that the cause of its failure is the last error. */
	for (unsigned i = writer->count; i-- > 0;) {
		const struct destination *to = &writer->destinations[i];

		if (to->queue != NULL)
			queue_stop(to->queue);
		status = to->sink->finish(to->sink);
		incomplete |= report_losses(writer, to);
	}
	writer_read_totals(writer, totals);
	writer_abandon(writer);
	return status < 0 ? nuca_set_errno(-status) : incomplete;
}

void
writer_abandon(struct writer *writer)
{
	for (unsigned i = 0; writer != NULL && i < writer->count; i++) {
		queue_free(writer->destinations[i].queue);
		writer->destinations[i].sink->destroy(writer->destinations[i].sink);
	}
	free(writer);
}
