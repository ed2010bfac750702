/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tracker on DPDK's lcores whose records go to a writer, and whose counters DPDK's telemetry
 * gives as /nucaslice/flows. A process has one at a time.
 */
#ifndef FLOW_RECORDER_H
#define FLOW_RECORDER_H

#include "flow/summary.h"
#include "flow/tracker.h"

/* As tracker_create(), for ports that have been planned. */
struct tracker *recorder_start(const struct flow_options *options, struct writer *writer,
			       const struct ports *ports, unsigned workers);
void recorder_print_so_far(void);
/* As tracker_destroy(). It waits for a telemetry query in progress. */
void recorder_stop(struct tracker *tracker, struct packet_counts *counts);

#endif
