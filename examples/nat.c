/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NAT for IPv4's TCP, UDP and echo, on any number of lcores. Hosts behind port 0 have GATEWAY as
 * their router. Their packets leave port 1 for NEXT_HOP, from PUBLIC and one of the ports LOW-HIGH.
 * It stops on SIGINT, or after COUNT frames.
 *
 *   cc nat.c -o nat $(pkg-config --cflags --libs nucaslice-dpdk)
 *   ./nat -l 0,1 --no-pci --no-huge -m512 --vdev net_null0 --vdev net_null1 -- \
 *       10.0.0.254 203.0.113.1 02:00:00:00:00:01 1024-65535 1000000
 *
 * RSS cannot bring a reply to the lcore of its request, since one has the public address and the
 * other an inside host's. So each lcore hands what it receives to the flow's owner, which it picks
 * by the two addresses that the packet has on the outside. All flows to one remote host then share
 * a table, which alone knows which ports are taken towards that host.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/ip_icmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <rte_arp.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_random.h>
#include <rte_ring.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include <nucaslice/flow_dpdk.h>

#define INSIDE 0
#define OUTSIDE 1
#define BURST 32
#define RING 1024
#define MBUFS_PER_LCORE 8191
#define CACHE 256
#define FLOWS_PER_LCORE 65536
#define PORT_TRIES 128
#define SECOND UINT64_C(1000000000)

/* RFC 5382 asks for these times for TCP. The first also serves UDP and echo. */
enum timeout_class {
	TRANSITORY,
	ESTABLISHED
};

static const uint64_t timeouts[] = {[TRANSITORY] = 240 * SECOND, [ESTABLISHED] = 7440 * SECOND};

/* In network order. An echo's identifier takes the place of the port. */
struct endpoint {
	rte_be32_t address;
	rte_be16_t port;
};

/* Our state in each flow. It starts as zeros. */
struct mapping {
	struct endpoint inside, outside;
	struct rte_ether_addr host;
	bool has_port;
};

static struct worker {
	struct rte_ring *inboxes[2]; /* by the port on which a frame came in */
	struct nuca_flow_table *table;
	uint16_t queue;
} workers[RTE_MAX_LCORE];

static rte_be32_t own_addresses[2];
static struct rte_ether_addr own_macs[2], next_hop;
static unsigned low_port = 1024, high_port = UINT16_MAX;
static uint64_t frame_limit = UINT64_MAX;
static _Atomic uint64_t sent_frames, dropped_frames, out_of_ports;
static atomic_bool stopping;

/* Changes a field of two or four bytes, and each checksum that is not NULL (RFC 1624, 3). */
static void
replace(uint8_t *field, const void *value, size_t bytes, uint8_t *checksum, uint8_t *second)
{
	uint32_t change = (uint16_t)~rte_raw_cksum(field, bytes) + rte_raw_cksum(value, bytes);
	uint8_t *checksums[] = {checksum, second};

	memcpy(field, value, bytes);
	for (size_t i = 0; i < RTE_DIM(checksums); i++) {
		uint16_t word;
		uint32_t sum;

		if (checksums[i] == NULL)
			continue;
		memcpy(&word, checksums[i], sizeof(word));
		sum = (uint16_t)~word + change;
		word = (uint16_t)~rte_raw_cksum(&sum, sizeof(sum));
		memcpy(checksums[i], &word, sizeof(word));
	}
}

/*
 * Rewrites the source or the destination of an IP packet without options. `after_ip` bytes of its
 * transport header are there: none in a later fragment, and perhaps only 8 in a quoted packet.
 */
static void
rewrite(struct rte_ipv4_hdr *ip, uint32_t after_ip, bool source, struct endpoint to)
{
	uint8_t proto = ip->next_proto_id, *header = (uint8_t *)(ip + 1), *checksum = NULL;
	size_t checksum_at = proto == IPPROTO_TCP   ? offsetof(struct rte_tcp_hdr, cksum)
			     : proto == IPPROTO_UDP ? offsetof(struct rte_udp_hdr, dgram_cksum)
						    : offsetof(struct icmphdr, checksum);
	size_t port_at = proto == IPPROTO_ICMP ? offsetof(struct icmphdr, un.echo.id)
			 : source	       ? 0
					       : 2;

	/* In UDP, a checksum of 0 means that there is none. */
	if (after_ip >= checksum_at + 2 &&
	    (proto != IPPROTO_UDP || (header[checksum_at] | header[checksum_at + 1]) != 0))
		checksum = header + checksum_at;
	/* ICMP's checksum does not cover the addresses. */
	replace((uint8_t *)(source ? &ip->src_addr : &ip->dst_addr), &to.address,
		sizeof(to.address), (uint8_t *)&ip->hdr_checksum,
		proto == IPPROTO_ICMP ? NULL : checksum);
	if (after_ip > 0)
		replace(header + port_at, &to.port, sizeof(to.port), checksum, NULL);
	if (proto == IPPROTO_UDP && checksum != NULL && (checksum[0] | checksum[1]) == 0)
		checksum[0] = checksum[1] = 0xff;
}

static struct rte_ipv4_hdr *
ip_of(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
}

/* Whether this is an ICMP error about a packet of ours. If so, `quoted` describes that packet. */
static bool
parse_error(const uint8_t *frame, const struct nuca_packet *packet,
	    const struct nuca_packet_offsets *at, struct nuca_packet *quoted)
{
	const uint8_t *quote = frame + at->payload;
	uint32_t bytes = at->end - at->payload;
	struct nuca_packet_offsets offsets;

	if (packet->key.proto != IPPROTO_ICMP || packet->fragment != NUCA_FRAGMENT_NONE ||
	    (frame[at->transport] != ICMP_DEST_UNREACH &&
	     frame[at->transport] != ICMP_TIME_EXCEEDED &&
	     frame[at->transport] != ICMP_PARAMETERPROB) ||
	    bytes < sizeof(struct rte_ipv4_hdr) + 8 || quote[0] != RTE_IPV4_VHL_DEF ||
	    nuca_packet_parse_offsets(NUCA_LINK_RAW, quote, bytes, 0, quoted, &offsets) !=
		    NUCA_PACKET_OK)
		return false;
	nuca_packet_key_icmp(quote, &offsets, NUCA_ICMP_BY_ID, quoted);
	return quoted->fragment != NUCA_FRAGMENT_LATER;
}

/* Whether the packet is whole, has no tags or options, and is one for a router to translate. */
static bool
is_translatable(uint16_t from, const struct rte_mbuf *mbuf, const struct nuca_packet *packet,
		const struct nuca_packet_offsets *at)
{
	const struct rte_ipv4_hdr *ip = ip_of(mbuf);
	uint8_t proto = packet->key.proto;

	if (packet->key.version != 4 || at->ip != RTE_ETHER_HDR_LEN || packet->key.vlan != 0 ||
	    ip->version_ihl != RTE_IPV4_VHL_DEF || ip->time_to_live <= 1 ||
	    ntohs(ip->total_length) != at->end - at->ip ||
	    (proto != IPPROTO_TCP && proto != IPPROTO_UDP && proto != IPPROTO_ICMP) ||
	    (at->transport == 0 && packet->fragment != NUCA_FRAGMENT_LATER))
		return false;
	if (from == OUTSIDE)
		return ip->dst_addr == own_addresses[OUTSIDE];
	return ip->src_addr != own_addresses[OUTSIDE] && ip->dst_addr != own_addresses[OUTSIDE] &&
	       ip->dst_addr != own_addresses[INSIDE] && ntohl(ip->dst_addr) < INADDR_UNSPEC_GROUP &&
	       rte_is_unicast_ether_addr(rte_pktmbuf_mtod(mbuf, const struct rte_ether_addr *));
}

/* The worker that has the frame's flow, or NULL if the frame is not to be translated. */
static struct worker *
owner_of(uint16_t from, const struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	struct nuca_packet packet, quoted;
	struct nuca_packet_offsets at;

	if (nuca_mbuf_parse(mbuf, 0, &packet, &at) != NUCA_PACKET_OK ||
	    !is_translatable(from, mbuf, &packet, &at))
		return NULL;
	if (from == OUTSIDE && parse_error(frame, &packet, &at, &quoted))
		packet = quoted;
	else if (packet.key.proto == IPPROTO_ICMP && at.transport != 0 &&
		 frame[at.transport] != (from == INSIDE ? ICMP_ECHO : ICMP_ECHOREPLY))
		return NULL;
	if (from == INSIDE)
		memcpy(packet.key.src, &own_addresses[OUTSIDE], sizeof(rte_be32_t));
	return &workers[nuca_flow_symmetric_hash(&packet.key) % rte_lcore_count()];
}

/* Gives a flow a public port, which is taken for as long as the flow has it in its second key. */
static bool
take_port(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
	  const struct nuca_flow_key *key)
{
	unsigned ports = high_port - low_port + 1, first = (unsigned)rte_rand_max(ports);
	struct nuca_flow_key reply = {.sport = key->dport, .proto = key->proto, .version = 4};
	struct mapping *mapping = ref->state;
	int status = -EEXIST;

	memcpy(reply.src, key->dst, sizeof(rte_be32_t));
	memcpy(reply.dst, &own_addresses[OUTSIDE], sizeof(rte_be32_t));
	for (unsigned i = 0; i < ports && i < PORT_TRIES && status == -EEXIST; i++) {
		reply.dport = (uint16_t)(low_port + (first + i) % ports);
		status = nuca_flow_set_second_key(table, ref, &reply);
	}
	if (status < 0) {
		/* Later packets of this burst may still refer to the flow. They fail here too. */
		nuca_flow_remove(table, key);
		out_of_ports++;
		return false;
	}
	memcpy(&mapping->inside.address, key->src, sizeof(rte_be32_t));
	mapping->inside.port = htons(key->sport);
	mapping->outside = (struct endpoint){own_addresses[OUTSIDE], htons(reply.dport)};
	mapping->has_port = true;
	return true;
}

/* Returns the flow's mapping, or NULL if the packet must be dropped. */
static struct mapping *
translate(struct nuca_flow_table *table, uint16_t from, struct rte_mbuf *mbuf,
	  const struct nuca_packet *packet, const struct nuca_flow_ref *ref)
{
	struct mapping *mapping = ref->state;
	bool has_ports = packet->fragment != NUCA_FRAGMENT_LATER;
	uint8_t flags = packet->tcp_flags;

	if (mapping == NULL || ref->reverse != (from == OUTSIDE) ||
	    !(mapping->has_port ||
	      (from == INSIDE && has_ports && take_port(table, ref, &packet->key))))
		return NULL;
	if (flags & (RTE_TCP_FIN_FLAG | RTE_TCP_RST_FLAG))
		nuca_flow_set_timeout(table, ref, TRANSITORY);
	else if (from == OUTSIDE && flags & RTE_TCP_SYN_FLAG)
		nuca_flow_set_timeout(table, ref, ESTABLISHED);
	if (from == INSIDE)
		mapping->host = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr;
	rewrite(ip_of(mbuf), has_ports ? packet->bytes - (uint32_t)sizeof(struct rte_ipv4_hdr) : 0,
		from == INSIDE, from == INSIDE ? mapping->outside : mapping->inside);
	return mapping;
}

/* Path MTU discovery and traceroute need errors, with the packet that the inside host sent. */
static struct mapping *
translate_error(const struct nuca_flow_table *table, struct rte_mbuf *mbuf,
		const struct nuca_packet *packet, const struct nuca_packet_offsets *at)
{
	uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *), *message = frame + at->transport;
	uint8_t *checksum = message + offsetof(struct icmphdr, checksum);
	uint32_t bytes = at->end - at->transport;
	struct rte_ipv4_hdr *ip = ip_of(mbuf);
	struct nuca_packet quoted;
	struct nuca_flow_ref ref;
	struct mapping *mapping;
	uint16_t sum;

	if (!parse_error(frame, packet, at, &quoted) ||
	    rte_raw_cksum(message, bytes) != UINT16_MAX ||
	    nuca_flow_get(table, &quoted.key, &ref) < 0 || !ref.by_second_key || ref.reverse)
		return NULL;
	mapping = ref.state;
	rewrite((struct rte_ipv4_hdr *)(frame + at->payload),
		at->end - at->payload - (uint32_t)sizeof(*ip), true, mapping->inside);
	rewrite(ip, 0, false, mapping->inside);
	memset(checksum, 0, sizeof(sum));
	sum = (uint16_t)~rte_raw_cksum(message, bytes);
	memcpy(checksum, &sum, sizeof(sum));
	return mapping;
}

static void
route(struct rte_mbuf *mbuf, uint16_t to, const struct rte_ether_addr *mac)
{
	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	struct rte_ipv4_hdr *ip = ip_of(mbuf);
	uint8_t aged[] = {(uint8_t)(ip->time_to_live - 1), ip->next_proto_id};

	replace(&ip->time_to_live, aged, sizeof(aged), (uint8_t *)&ip->hdr_checksum, NULL);
	ethernet->dst_addr = *mac;
	ethernet->src_addr = own_macs[to];
}

static void
drop(struct rte_mbuf *mbuf)
{
	rte_pktmbuf_free(mbuf);
	dropped_frames++;
}

static void
transmit(const struct worker *worker, uint16_t port, struct rte_mbuf **mbufs, uint16_t count)
{
	uint16_t sent = rte_eth_tx_burst(port, worker->queue, mbufs, count);

	sent_frames += sent;
	while (sent < count)
		drop(mbufs[sent++]);
}

static void
translate_burst(struct worker *worker, uint16_t from)
{
	struct rte_mbuf *mbufs[BURST];
	struct nuca_packet packets[BURST];
	struct nuca_packet_offsets offsets[BURST];
	struct nuca_flow_ref refs[BURST];
	unsigned count =
		rte_ring_sc_dequeue_burst(worker->inboxes[from], (void **)mbufs, BURST, NULL);
	uint64_t now_ns = nuca_timer_ns();
	uint16_t kept = 0;

	/* They all parse, since owner_of() has parsed them before. */
	count = nuca_mbuf_parse_burst(mbufs, count, now_ns, packets, offsets);
	for (unsigned i = 0; i < count; i++)
		nuca_packet_key_icmp(rte_pktmbuf_mtod(mbufs[i], void *), &offsets[i],
				     NUCA_ICMP_BY_ID, &packets[i]);
	if (count == 0)
		nuca_flow_maintain(worker->table, now_ns, BURST);
	else if (from == INSIDE)
		nuca_flow_track(worker->table, packets, count, refs);
	else
		nuca_flow_lookup(worker->table, packets, count, refs);

	for (unsigned i = 0; i < count; i++) {
		struct mapping *mapping =
			translate(worker->table, from, mbufs[i], &packets[i], &refs[i]);

		if (mapping == NULL && from == OUTSIDE)
			mapping =
				translate_error(worker->table, mbufs[i], &packets[i], &offsets[i]);
		if (mapping == NULL) {
			drop(mbufs[i]);
			continue;
		}
		route(mbufs[i], !from, from == INSIDE ? &next_hop : &mapping->host);
		mbufs[kept++] = mbufs[i];
	}
	if (kept > 0)
		transmit(worker, !from, mbufs, kept);
}

/* Turns an ARP request for the port's own address into its reply. */
static bool
answer_arp(uint16_t port, struct rte_mbuf *mbuf)
{
	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)(ethernet + 1);

	if (mbuf->data_len < sizeof(*ethernet) + sizeof(*arp) ||
	    ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP) ||
	    arp->arp_opcode != RTE_BE16(RTE_ARP_OP_REQUEST) ||
	    arp->arp_data.arp_tip != own_addresses[port])
		return false;
	arp->arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
	arp->arp_data = (struct rte_arp_ipv4){own_macs[port], own_addresses[port],
					      arp->arp_data.arp_sha, arp->arp_data.arp_sip};
	ethernet->dst_addr = ethernet->src_addr;
	ethernet->src_addr = own_macs[port];
	return true;
}

static void
receive_burst(const struct worker *worker, uint16_t port)
{
	struct rte_mbuf *mbufs[BURST];
	uint16_t received = rte_eth_rx_burst(port, worker->queue, mbufs, BURST);

	for (uint16_t i = 0; i < received; i++) {
		struct worker *owner = owner_of(port, mbufs[i]);

		if (owner == NULL && answer_arp(port, mbufs[i]))
			transmit(worker, port, &mbufs[i], 1);
		else if (owner == NULL || rte_ring_mp_enqueue(owner->inboxes[port], mbufs[i]) < 0)
			drop(mbufs[i]);
	}
}

static int
work(void *unused __rte_unused)
{
	struct worker *worker = &workers[rte_lcore_index(-1)];

	worker->table = nuca_lcore_flow_table_create(&(struct nuca_flow_conf){
		.state_bytes = sizeof(struct mapping),
		.second_keys = true,
		.timeouts_ns = timeouts,
		.timeout_count = RTE_DIM(timeouts),
		.max_flows = FLOWS_PER_LCORE,
		.expected_flows = FLOWS_PER_LCORE,
		.refuse_when_full = true,
	});
	if (worker->table == NULL) {
		fprintf(stderr, "%s\n", nuca_last_error());
		stopping = true;
		return -1;
	}
	while (!stopping && sent_frames + dropped_frames < frame_limit)
		for (uint16_t port = INSIDE; port <= OUTSIDE; port++) {
			receive_burst(worker, port);
			translate_burst(worker, port);
		}
	nuca_flow_table_destroy(worker->table);
	return 0;
}

/* Each lcore gets a receive queue, a transmit queue and an inbox for the port. */
static void
start_port(uint16_t port, struct rte_mempool *pool)
{
	uint16_t queues = (uint16_t)rte_lcore_count();
	struct rte_eth_conf conf = {0};
	struct rte_eth_dev_info info;
	bool ready = rte_eth_dev_info_get(port, &info) == 0;

	/* By addresses alone, so that fragments stay in order with the rest of their flow. */
	conf.rx_adv_conf.rss_conf.rss_hf = ready ? info.flow_type_rss_offloads & RTE_ETH_RSS_IP : 0;
	if (conf.rx_adv_conf.rss_conf.rss_hf != 0)
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	ready = ready && rte_eth_dev_configure(port, queues, queues, &conf) == 0;
	for (uint16_t queue = 0; ready && queue < queues; queue++) {
		char name[RTE_RING_NAMESIZE];

		snprintf(name, sizeof(name), "inbox_%u_%u", port, queue);
		workers[queue].queue = queue;
		workers[queue].inboxes[port] =
			rte_ring_create(name, 2 * RING, SOCKET_ID_ANY, RING_F_SC_DEQ);
		ready = workers[queue].inboxes[port] != NULL &&
			rte_eth_rx_queue_setup(port, queue, RING, rte_socket_id(), NULL, pool) ==
				0 &&
			rte_eth_tx_queue_setup(port, queue, RING, rte_socket_id(), NULL) == 0;
	}
	if (!ready || rte_eth_macaddr_get(port, &own_macs[port]) < 0 || rte_eth_dev_start(port) < 0)
		rte_exit(EXIT_FAILURE, "cannot start port %u with %u queues\n", port, queues);
}

static bool
read_arguments(int count, char **words)
{
	char *end = "";

	if (count > 4) {
		low_port = (unsigned)RTE_MIN(strtoul(words[4], &end, 10), 65536UL);
		high_port =
			*end == '-' ? (unsigned)RTE_MIN(strtoul(end + 1, &end, 10), 65536UL) : 0;
	}
	if (count > 5 && *end == '\0')
		frame_limit = strtoull(words[5], &end, 10);
	return count >= 4 && count <= 6 && *end == '\0' &&
	       inet_pton(AF_INET, words[1], &own_addresses[INSIDE]) == 1 &&
	       inet_pton(AF_INET, words[2], &own_addresses[OUTSIDE]) == 1 &&
	       rte_ether_unformat_addr(words[3], &next_hop) == 0 && low_port > 0 &&
	       low_port <= high_port && high_port <= UINT16_MAX;
}

static void
stop(int signal_number __rte_unused)
{
	stopping = true;
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv), status;
	struct rte_mempool *pool;
	unsigned lcore;

	if (used < 0)
		return EXIT_FAILURE;
	if (!read_arguments(argc - used, argv + used))
		rte_exit(EXIT_FAILURE,
			 "usage: nat EAL_OPTIONS -- GATEWAY PUBLIC NEXT_HOP [LOW-HIGH [COUNT]]\n");
	pool = nuca_pktmbuf_pool_create("frames", MBUFS_PER_LCORE * rte_lcore_count(), CACHE, 0,
					RTE_MBUF_DEFAULT_BUF_SIZE, (int)rte_socket_id(), NULL);
	if (pool == NULL)
		rte_exit(EXIT_FAILURE, "%s\n", nuca_last_error());
	start_port(INSIDE, pool);
	start_port(OUTSIDE, pool);

	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	printf("translating on %u lcores\n", rte_lcore_count());
	fflush(stdout);
	rte_eal_mp_remote_launch(work, NULL, SKIP_MAIN);
	status = work(NULL);
	RTE_LCORE_FOREACH_WORKER(lcore)
		status |= rte_eal_wait_lcore(lcore);
	printf("sent %" PRIu64 ", dropped %" PRIu64 ", of which %" PRIu64 " for want of a port\n",
	       (uint64_t)sent_frames, (uint64_t)dropped_frames, (uint64_t)out_of_ports);

	for (uint16_t port = INSIDE; port <= OUTSIDE; port++) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
		for (unsigned i = 0; i < rte_lcore_count(); i++)
			rte_ring_free(workers[i].inboxes[port]);
	}
	rte_mempool_free(pool);
	return rte_eal_cleanup() == 0 && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
