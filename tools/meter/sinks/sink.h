/* SPDX-License-Identifier: BSD-3-Clause */
/* A place that flow records go to: a file or a collector. One thread uses it at a time. */
#ifndef METER_SINK_H
#define METER_SINK_H

#include "meter/clock.h"
#include "meter/options.h"
#include "meter/records/record.h"

/* Once the program is stopping, each sink waits this long in all for whoever reads from it. */
#define SINK_STOP_NS (8 * SECOND_NS)

struct sink {
	void (*add)(struct sink *sink, const struct flow_record *record);
	/* Passes on what has been added, and does what is due at `now_ns`, a time since 1970. */
	void (*tick)(struct sink *sink, uint64_t now_ns);
	/* Passes on the rest. A sink logs its failures as they happen. */
	void (*finish)(struct sink *sink);
	/* Without `finish` first, what is incomplete is thrown away. */
	void (*destroy)(struct sink *sink);

	const char *name;
	const struct flow_options *options;
	uint64_t due_ns; /* when it next needs a tick, even if no reader is waiting */
	bool is_collector;
	bool splits; /* it makes a record of each direction, and counts those */
	bool failed; /* the run should count as failed */
	uint64_t waited_ns;

	/* Any thread may read these. */
	uint64_t delivered, lost; /* records */
	bool is_file;		  /* so no other program can hold it up */
	bool broken;		  /* it will never take another record */
};

/* Notes a wait that began at `since_ns`. One that began before the stop counts only in part. */
static inline void
sink_waited(struct sink *sink, uint64_t since_ns)
{
	uint64_t waited_ns = nuca_now_ns() - since_ns;

	if (sink->options->is_stopped())
		sink->waited_ns += sink->waited_ns > 0 ? waited_ns : NUCA_MIN(waited_ns, SECOND_NS);
}

static inline bool
sink_may_wait(const struct sink *sink)
{
	return sink->waited_ns < SINK_STOP_NS;
}

/*
 * Writes to standard output, or to a series of files. Each has a temporary name until its period
 * ends, SIGHUP comes or the run ends. With capture files a failed write breaks the sink, and the
 * old file stays. With live input only the records of that write are lost.
 */
struct sink *output_open(const struct flow_options *options);

/*
 * Sends IPFIX. It waits for a collector that is busy, but not for one that is down or has stalled:
 * those records count as lost. It logs when the collector goes, and when it is back.
 */
struct sink *exporter_open(const struct flow_options *options,
			   const struct collector_address *address);

#endif
