/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow tracking on several lcores, with one table each. Both directions of a flow must meet in one
 * table. Unless the NICs see to that, a worker parses what it receives and posts each result to the
 * worker that the packet's addresses pick. The mbufs themselves never change lcore.
 */
#ifndef FLOW_TRACKER_H
#define FLOW_TRACKER_H

#include <nucaslice/flow.h>

#include "common/ports/ports.h"
#include "meter/records/counts.h"

struct tracker;

struct tracker_conf {
	struct nuca_flow_conf table;
	void *contexts[RTE_MAX_LCORE]; /* for each worker's table, in place of `table.context` */
	unsigned workers;
	bool presorted; /* each worker receives only its own flows */
};

struct tracker_totals {
	uint64_t read, skipped[SKIP_REASONS], open_flows;
};

/* Call it on the main lcore while the others are idle, because each makes its own table. */
struct tracker *tracker_create(const struct tracker_conf *conf);
/* Adds the workers' packet counts to `counts`, unless that is NULL. `tracker` may be NULL. */
void tracker_destroy(struct tracker *tracker, struct packet_counts *counts);

/* Any thread may call it. It is at most a few bursts behind. */
void tracker_read_totals(struct tracker *tracker, struct tracker_totals *totals);

/*
 * Each of the following runs on the worker that it names. This one counts at most PORT_BURST mbufs,
 * and leaves them to the caller.
 */
void tracker_add(struct tracker *tracker, unsigned worker, struct rte_mbuf *const *mbufs,
		 unsigned count);
/* Counts packets that the caller's filter rejected. */
void tracker_add_filtered(struct tracker *tracker, unsigned worker, unsigned count);
/* Once in each round of polling: counts what others have posted, and ends idle flows. */
void tracker_poll(struct tracker *tracker, unsigned worker);
/* Every worker must call it. It waits for the others, then ends all of the worker's flows. */
void tracker_finish(struct tracker *tracker, unsigned worker);

static inline struct capture_frame
tracker_frame(const struct rte_mbuf *mbuf)
{
	return (struct capture_frame){rte_pktmbuf_mtod(mbuf, const uint8_t *), mbuf->data_len,
				      mbuf->pkt_len, .link = NUCA_LINK_ETHERNET};
}

#endif
