/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where finished records go: to a file, to collectors, or both. With live input each of those has
 * a thread of its own, so that none holds up the counting or another.
 */
#ifndef METER_WRITER_H
#define METER_WRITER_H

#include <sched.h>

#include "meter/options.h"

struct writer;

struct writer_totals {
	uint64_t records, packets, bytes;
	uint64_t evicted;	       /* records that ended at the flow limit */
	uint64_t unwritten;	       /* records that the file lost */
	uint64_t exported, unexported; /* summed over the collectors */
};

/*
 * `options` must outlast the writer. Once they say that the program is stopping, SIGALRM must have
 * a handler that interrupts system calls.
 */
struct writer *writer_open(const struct flow_options *options);

/*
 * Makes the tables that will be created from `conf` send their records here. Table i of `count`
 * needs contexts[i] as its context, and may have a thread of its own. Call it once. The sinks'
 * threads run on `cpus`, unless that is NULL.
 */
int writer_connect(struct writer *writer, struct nuca_flow_conf *conf, void **contexts,
		   unsigned count, const cpu_set_t *cpus);

/*
 * For capture files, which keep their own time: writes out what has been added, and starts a new
 * file if one is due at `now_ns`. Call it when the input pauses, on SIGHUP, and before a packet
 * whose time is writer_due_ns() or later. With live input there is nothing to do.
 */
void writer_tick(struct writer *writer, uint64_t now_ns);
uint64_t writer_due_ns(const struct writer *writer);

/* The tables are about to be flushed, so their records may go past the queues' limit. */
void writer_expect_flush(struct writer *writer);

/* Any thread may call these two. A writer is broken when no record can go anywhere again. */
bool writer_is_broken(const struct writer *writer);
void writer_read_totals(const struct writer *writer, struct writer_totals *totals);

/* Both free the writer. Close logs any losses, and returns whether they should fail the run. */
bool writer_close(struct writer *writer, struct writer_totals *totals);
void writer_abandon(struct writer *writer);

#endif
