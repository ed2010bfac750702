/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow tracking on several lcores, with one table each. Both directions of a flow must meet in one
 * table. Unless the NICs see to that, a worker parses what it receives and posts each result to the
 * worker that the packet's addresses pick. The mbufs themselves never change lcore.
 */
#ifndef PORTS_TRACKER_H
#define PORTS_TRACKER_H

#include "common/flows/tally.h"
#include "ports.h"

struct tracker;

struct tracker_conf {
	struct nuca_flow_conf table;
	const char *filter; /* may be NULL */
	unsigned workers;
	bool presorted; /* each worker receives only its own flows */
};

/* On the main lcore, while the others are idle: each makes its own table, in its own memory. */
struct tracker *tracker_create(const struct tracker_conf *conf);
/* Adds what became of the packets to `tally`, unless that is NULL. Takes NULL. */
void tracker_destroy(struct tracker *tracker, struct tally *tally);

/* The rest are called by the worker that they name. This takes at most PORT_BURST, and frees none.
 */
void tracker_add(struct tracker *tracker, unsigned worker, struct rte_mbuf *const *mbufs,
		 unsigned count);
/* Once in each round of polling: counts what others have posted, and ends idle flows. */
void tracker_poll(struct tracker *tracker, unsigned worker);
/* Every worker must call it. It waits for the others, then ends all of the worker's flows. */
void tracker_finish(struct tracker *tracker, unsigned worker);

#endif
