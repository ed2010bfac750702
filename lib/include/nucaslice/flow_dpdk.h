/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow tables in DPDK programs (pkg-config nucaslice-dpdk). The table is in <nucaslice/flow.h>. */
#ifndef NUCASLICE_FLOW_DPDK_H
#define NUCASLICE_FLOW_DPDK_H

#include <errno.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_mbuf.h>
#include <rte_prefetch.h>

#include <nucaslice/flow.h>
#include <nucaslice/mempool.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A table for the calling lcore, with its flows, their state and its index in memzones on that
 * lcore's socket. `conf->arena` must be NULL: the table has an arena of its own, with the settings
 * of the environment. Destroy the table before rte_eal_cleanup(). Fails with errno and rte_errno.
 */
static inline struct nuca_flow_table *
nuca_lcore_flow_table_create(const struct nuca_flow_conf *conf)
{
	struct nuca_arena_conf arena;
	struct nuca_flow_table *table;

	memset(&arena, 0, sizeof(arena));
	arena.memory = nuca_memzone_memory((int)rte_socket_id());
	table = nuca_flow_table_create_in(conf, &arena);
	if (table == NULL)
		rte_errno = errno;
	return table;
}

/* DPDK's timer in nanoseconds: a time for packets, and for nuca_flow_maintain(). */
static inline uint64_t
nuca_timer_ns(void)
{
	uint64_t cycles = rte_get_timer_cycles(), hz = rte_get_timer_hz();

	return cycles / hz * NS_PER_S + cycles % hz * NS_PER_S / hz;
}

/* Adds a VLAN tag that lay outside those that the key has. An ID of 0 carries only a priority. */
static inline void
nuca_flow_key_push_vlan(struct nuca_flow_key *key, uint16_t tci)
{
	if ((tci & 0xfff) == 0)
		return;
	if (key->inner_vlan == 0)
		key->inner_vlan = key->vlan;
	key->vlan = tci & 0xfff;
}

/*
 * Parses one Ethernet frame, whose headers must lie in its first segment. VLAN tags that the NIC
 * has stripped count as if they were still there. `offsets` may be NULL.
 */
static inline enum nuca_verdict
nuca_mbuf_parse(const struct rte_mbuf *mbuf, uint64_t now_ns, struct nuca_packet *packet,
		struct nuca_packet_offsets *offsets)
{
	const void *frame = rte_pktmbuf_mtod(mbuf, const void *);
	enum nuca_verdict verdict =
		offsets != NULL
			? nuca_packet_parse_offsets(NUCA_LINK_ETHERNET, frame, mbuf->data_len,
						    mbuf->pkt_len, packet, offsets)
			: nuca_packet_parse(NUCA_LINK_ETHERNET, frame, mbuf->data_len,
					    mbuf->pkt_len, packet);

	packet->time_ns = now_ns;
	if (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
		nuca_flow_key_push_vlan(&packet->key, mbuf->vlan_tci);
	if (mbuf->ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED)
		nuca_flow_key_push_vlan(&packet->key, mbuf->vlan_tci_outer);
	return verdict;
}

/*
 * Parses a burst, and returns how many of its frames are sound IP packets. It moves those to the
 * front of `mbufs`, so that packets[i] and offsets[i] describe mbufs[i]. The others follow. Both
 * groups keep their order, and all mbufs stay the caller's. `packets` needs room for `count`, and
 * so does `offsets` unless it is NULL.
 */
static inline unsigned
nuca_mbuf_parse_burst(struct rte_mbuf **mbufs, unsigned count, uint64_t now_ns,
		      struct nuca_packet *packets, struct nuca_packet_offsets *offsets)
{
	unsigned parsed = 0;

	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(mbufs[i], void *));
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];

		if (nuca_mbuf_parse(mbuf, now_ns, &packets[parsed],
				    offsets != NULL ? &offsets[parsed] : NULL) != NUCA_PACKET_OK)
			continue;
		for (unsigned at = i; at > parsed; at--)
			mbufs[at] = mbufs[at - 1];
		mbufs[parsed++] = mbuf;
	}
	return parsed;
}

#ifdef __cplusplus
}
#endif

#endif
