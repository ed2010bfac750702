/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stateful firewall. Hosts behind port 0 may open connections through port 1, and only their
 * replies come back in. It stops on SIGINT, or after COUNT frames.
 *
 *   cc firewall.c -o firewall $(pkg-config --cflags --libs nucaslice-dpdk)
 *   ./firewall --no-pci --no-huge -m256 --vdev net_null0 --vdev net_null1 -- 1000000
 */
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>

#include <rte_ethdev.h>
#include <rte_tcp.h>

#include <nucaslice/flow_dpdk.h>

#define INSIDE 0
#define OUTSIDE 1
#define BURST 32
#define RING 1024
#define MBUFS 8191
#define CACHE 256
#define MAX_FLOWS 65536
#define SECOND UINT64_C(1000000000)

/* A flow's phase is also its timeout class. State starts as zeros, and a flow in class 0. */
enum phase {
	OPENING,
	ANSWERED,
	ESTABLISHED,
	CLOSING,
	CLOSED,
	DATAGRAMS
};

static const uint64_t timeouts[] = {
	[OPENING] = 30 * SECOND,  [ANSWERED] = 30 * SECOND, [ESTABLISHED] = 7440 * SECOND,
	[CLOSING] = 240 * SECOND, [CLOSED] = SECOND,	    [DATAGRAMS] = 120 * SECOND,
};

/* Our state in each flow. The arrays are by the port on which a segment came in. */
struct connection {
	enum phase phase;
	uint32_t awaited_ack[2]; /* the number that acknowledges its SYN, and later its FIN */
	bool sent_fin[2], fin_acked[2];
};

static struct nuca_flow_table *table;
static uint64_t passed, dropped;
static volatile sig_atomic_t stopping;

/* Moves a connection on by one segment, and returns whether the segment may pass. */
static bool
follow_tcp(struct connection *tcp, unsigned from, const struct rte_tcp_hdr *header, uint32_t data)
{
	uint8_t flags = header->tcp_flags;
	bool syn = flags & RTE_TCP_SYN_FLAG, ack = flags & RTE_TCP_ACK_FLAG;
	bool fin = flags & RTE_TCP_FIN_FLAG, rst = flags & RTE_TCP_RST_FLAG;
	bool acks_all = ack && ntohl(header->recv_ack) - tcp->awaited_ack[!from] <= UINT16_MAX;
	uint32_t seq = ntohl(header->sent_seq);

	if (syn && (fin || rst))
		return false;
	/* At first only a SYN goes out, and only an answer to it comes in. */
	if (tcp->phase == OPENING && (from == INSIDE ? !rst && (ack || !syn) : !acks_all))
		return false;
	if (rst) {
		tcp->phase = CLOSED;
	} else if (syn && tcp->phase <= ANSWERED) {
		tcp->awaited_ack[from] = seq + 1;
		tcp->phase = from == OUTSIDE ? ANSWERED : tcp->phase;
	} else if (from == OUTSIDE && (tcp->phase == OPENING || !ack)) {
		return false;
	} else if (tcp->phase == ANSWERED && from == INSIDE && acks_all) {
		tcp->phase = ESTABLISHED;
	}
	if (fin && !rst) {
		tcp->awaited_ack[from] = seq + data + 1;
		tcp->sent_fin[from] = true;
		tcp->phase = CLOSING;
	}
	tcp->fin_acked[!from] |= tcp->sent_fin[!from] && acks_all;
	if (tcp->fin_acked[INSIDE] && tcp->fin_acked[OUTSIDE])
		tcp->phase = CLOSED;
	return true;
}

/* Decides on a packet by its flow, and keeps the flow's timeout in step with its phase. */
static bool
follow_flow(unsigned from, const struct nuca_packet *packet, const struct nuca_flow_ref *ref,
	    const uint8_t *frame, const struct nuca_packet_offsets *at)
{
	struct connection *connection = ref->state;
	bool allowed = true;
	enum phase before;

	/* Flows start inside, so a packet that goes the wrong way has a forged source. */
	if (connection == NULL || connection->phase == CLOSED || ref->reverse != (from == OUTSIDE))
		return false;
	before = connection->phase;
	if (packet->key.proto != IPPROTO_TCP)
		connection->phase = DATAGRAMS;
	else if (packet->fragment == NUCA_FRAGMENT_LATER)
		allowed = before != OPENING;
	else
		allowed = at->transport != 0 &&
			  follow_tcp(connection, from, (const void *)(frame + at->transport),
				     packet->bytes - (at->payload - at->ip));
	if (ref->is_new && !allowed)
		connection->phase = CLOSED;
	/* Later packets of this burst may still refer to the flow. They find it CLOSED. */
	if (connection->phase == CLOSED)
		nuca_flow_remove(table, &packet->key);
	else if (connection->phase != before)
		nuca_flow_set_timeout(table, ref, connection->phase);
	return allowed;
}

/* IPv6 needs neighbour discovery, and path MTU discovery needs errors about open flows. */
static bool
is_wanted_icmp(const struct nuca_flow_key *key, const uint8_t *frame,
	       const struct nuca_packet_offsets *at)
{
	bool six = key->version == 6;
	uint8_t type = at->transport != 0 ? frame[at->transport] : 0;
	struct nuca_packet_offsets quoted_at;
	struct nuca_packet quoted;
	struct nuca_flow_ref ref;

	if (key->proto != (six ? IPPROTO_ICMPV6 : IPPROTO_ICMP))
		return false;
	if (six && type >= 133 && type <= 136)
		return true; /* router and neighbour solicitations and advertisements */
	if (six ? type < 1 || type > 4 : type != 3 && type != 11 && type != 12)
		return false; /* not an error */
	if (nuca_packet_parse_offsets(NUCA_LINK_RAW, frame + at->payload, at->end - at->payload, 0,
				      &quoted, &quoted_at) != NUCA_PACKET_OK)
		return false;
	nuca_packet_key_icmp(frame + at->payload, &quoted_at, NUCA_ICMP_BY_ID, &quoted);
	quoted.key.vlan = key->vlan;
	quoted.key.inner_vlan = key->inner_vlan;
	return nuca_flow_get(table, &quoted.key, &ref) == 0 && !ref.reverse &&
	       memcmp(quoted.key.src, key->dst, sizeof(key->dst)) == 0;
}

static bool
is_arp(const struct rte_mbuf *mbuf)
{
	return mbuf->data_len >= RTE_ETHER_HDR_LEN &&
	       rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *)->ether_type ==
		       RTE_BE16(RTE_ETHER_TYPE_ARP);
}

static void
filter_burst(uint16_t from)
{
	struct rte_mbuf *mbufs[BURST];
	struct nuca_packet packets[BURST];
	struct nuca_packet_offsets offsets[BURST];
	struct nuca_flow_ref refs[BURST];
	uint16_t received = rte_eth_rx_burst(from, 0, mbufs, BURST), kept = 0, sent;
	uint64_t now_ns = nuca_timer_ns();
	unsigned parsed = nuca_mbuf_parse_burst(mbufs, received, now_ns, packets, offsets);

	/* Otherwise one ping would let in all ICMP from its peer. */
	for (unsigned i = 0; i < parsed; i++)
		nuca_packet_key_icmp(rte_pktmbuf_mtod(mbufs[i], void *), &offsets[i],
				     NUCA_ICMP_BY_ID, &packets[i]);
	if (parsed == 0)
		nuca_flow_maintain(table, now_ns, BURST);
	else if (from == INSIDE)
		nuca_flow_track(table, packets, parsed, refs);
	else /* starts no flow, so that a flood from outside cannot fill the table */
		nuca_flow_lookup(table, packets, parsed, refs);

	for (unsigned i = 0; i < received; i++) {
		const uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);

		if (i < parsed ? follow_flow(from, &packets[i], &refs[i], frame, &offsets[i]) ||
					 is_wanted_icmp(&packets[i].key, frame, &offsets[i])
			       : is_arp(mbufs[i]))
			mbufs[kept++] = mbufs[i];
		else
			rte_pktmbuf_free(mbufs[i]);
	}
	sent = rte_eth_tx_burst(!from, 0, mbufs, kept);
	rte_pktmbuf_free_bulk(mbufs + sent, kept - sent);
	passed += sent;
	dropped += received - sent;
}

static void
start_port(uint16_t port, struct rte_mempool *pool)
{
	static const struct rte_eth_conf defaults;

	if (rte_eth_dev_configure(port, 1, 1, &defaults) < 0 ||
	    rte_eth_rx_queue_setup(port, 0, RING, rte_socket_id(), NULL, pool) < 0 ||
	    rte_eth_tx_queue_setup(port, 0, RING, rte_socket_id(), NULL) < 0 ||
	    rte_eth_dev_start(port) < 0)
		rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
	rte_eth_promiscuous_enable(port);
}

static void
stop(int signal_number)
{
	stopping = signal_number;
}

int
main(int argc, char **argv)
{
	const struct nuca_flow_conf conf = {
		.state_bytes = sizeof(struct connection),
		.timeouts_ns = timeouts,
		.timeout_count = RTE_DIM(timeouts),
		.max_flows = MAX_FLOWS,
		.expected_flows = MAX_FLOWS,
		.refuse_when_full = true,
	};
	int used = rte_eal_init(argc, argv);
	struct nuca_flow_stats stats;
	struct rte_mempool *pool;
	uint64_t count;

	if (used < 0)
		return EXIT_FAILURE;
	count = used + 1 < argc ? strtoull(argv[used + 1], NULL, 10) : UINT64_MAX;
	pool = nuca_pktmbuf_pool_create("frames", MBUFS, CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					(int)rte_socket_id(), NULL);
	if (pool == NULL || (table = nuca_lcore_flow_table_create(&conf)) == NULL)
		rte_exit(EXIT_FAILURE, "%s\n", nuca_last_error());
	start_port(INSIDE, pool);
	start_port(OUTSIDE, pool);

	signal(SIGINT, stop);
	while (!stopping && passed + dropped < count) {
		filter_burst(INSIDE);
		filter_burst(OUTSIDE);
	}
	nuca_flow_table_stats(table, &stats);
	printf("passed %" PRIu64 ", dropped %" PRIu64 ", open flows %" PRIu64 "\n", passed, dropped,
	       stats.open_flows);

	for (uint16_t port = INSIDE; port <= OUTSIDE; port++) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	nuca_flow_table_destroy(table);
	rte_mempool_free(pool);
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
