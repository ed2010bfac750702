/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where finished records go: to a file, to collectors, or both. With live input each of those has
 * a thread of its own, so that none holds up the counting or another.
 */
#ifndef FLOWS_WRITER_H
#define FLOWS_WRITER_H

#include <sched.h>

#include "meter/options.h"

struct writer;

struct writer_totals {
	uint64_t records, packets, bytes;
	uint64_t evicted;	       /* records that ended at the flow limit */
	uint64_t unwritten;	       /* records for which the file was too slow */
	uint64_t exported, unexported; /* summed over the collectors */
};

/* `options` must outlast the writer. From here on, SIGHUP starts a new file. */
struct writer *writer_open(const struct flow_options *options);

/* A flow table's `on_end`, for any thread. If a write fails, the program is asked to stop. */
void writer_add(const struct nuca_flow *flow, void *writer);

/*
 * For capture files, which keep their own time: writes out what has been added, and starts a new
 * file if one is due at `now_ns`. Call it when the input pauses, on SIGHUP, and before a packet
 * whose time is writer_due_ns() or later. With live input there is nothing to do.
 */
void writer_tick(struct writer *writer, uint64_t now_ns);
uint64_t writer_due_ns(const struct writer *writer);

/* Keeps the writer's threads off `cpus`, if the program may run on any others. */
void writer_avoid_cpus(struct writer *writer, const cpu_set_t *cpus);

/* Any thread may call it. */
void writer_read_totals(struct writer *writer, struct writer_totals *totals);

/*
 * Both free the writer. Close reports any write that failed, and `totals` is valid only if none
 * did. It returns 1 if it has printed that records were lost and the run should count as failed.
 */
int writer_close(struct writer *writer, struct writer_totals *totals);
void writer_abandon(struct writer *writer);

#endif
