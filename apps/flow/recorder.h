/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tracker on DPDK's lcores whose records go to a writer, and whose counters DPDK's telemetry
 * gives as /nucaslice/flows. A process has one at a time.
 */
#ifndef FLOW_RECORDER_H
#define FLOW_RECORDER_H

#include "flow/summary.h"
#include "flow/tracker.h"

/* As tracker_create(). Open the writer before EAL starts, which pins new threads to an lcore. */
struct tracker *recorder_start(struct tracker_conf conf, struct writer *writer);
void recorder_print_so_far(void);
/* As tracker_destroy(). It waits for a telemetry query in progress. */
void recorder_stop(struct tracker *tracker, struct packet_counts *counts);

#endif
