/* SPDX-License-Identifier: BSD-3-Clause */
/* The forwarder's work on one burst. `nucaslice bench flows` times this very code. */
#ifndef L2FWD_FORWARD_H
#define L2FWD_FORWARD_H

#include "flow/tracker.h"

/* From a receive queue to the transmit queue with the same id, which nothing else feeds. */
struct route {
	struct port_queue *from;
	uint16_t to;
	bool update_macs;
	struct rte_ether_addr macs[2]; /* destination and source, as in a frame */
	struct tracker *tracker;       /* may be NULL */
};

/* The addresses are those of DPDK's l2fwd: to 02:00:00:00:00:<port>, from the port's own. */
static inline struct route
route_between(struct port_queue *from, uint16_t to, bool update_macs, struct tracker *tracker)
{
	struct route route = {from, to, update_macs, .tracker = tracker};

	route.macs[0] = (struct rte_ether_addr){{0x02, 0, 0, 0, 0, (uint8_t)to}};
	rte_eth_macaddr_get(to, &route.macs[1]);
	return route;
}

static inline unsigned
forward_burst(const struct route *route)
{
	struct port_queue *from = route->from;
	struct rte_mbuf *mbufs[PORT_BURST];
	uint16_t count = rte_eth_rx_burst(from->port, from->id, mbufs, PORT_BURST), sent;

	if (count == 0)
		return 0;
	if (route->tracker != NULL)
		tracker_add(route->tracker, from->worker, mbufs, count);
	if (route->update_macs) {
		/* A copy, which the stores below cannot alias, stays in registers. */
		const struct rte_ether_addr macs[2] = {route->macs[0], route->macs[1]};

		for (uint16_t i = 0; i < count; i++)
			memcpy(rte_pktmbuf_mtod(mbufs[i], void *), macs, sizeof(macs));
	}
	sent = rte_eth_tx_burst(route->to, from->id, mbufs, count);
	COUNTER_ADD(from->received, count);
	if (unlikely(sent < count)) {
		rte_pktmbuf_free_bulk(mbufs + sent, count - sent);
		COUNTER_ADD(from->dropped, count - sent);
	}
	return count;
}

#endif
