/* SPDX-License-Identifier: BSD-3-Clause */
/* Small TCP and UDP frames of numbered flows, for benchmarks. */
#ifndef APP_FRAMES_H
#define APP_FRAMES_H

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

#include <nucaslice/packet.h>

#include "util/util.h"

#define MADE_UP_FRAME_MAX (ETHER_HDR_LEN + sizeof(struct ip6_hdr) + sizeof(struct tcphdr))

struct made_up_flow {
	uint32_t src, dst; /* network order */
	uint16_t sport, dport;
	uint8_t proto;
};

/* Each flow has its own client, and one of 256 servers. */
static inline struct made_up_flow
make_up_flow(uint32_t number, bool reply)
{
	uint64_t seed = number, traits = nuca_random(&seed);
	uint32_t hosts[2] = {htonl(0x0a000000 + number), htonl(0xc6120000 + (traits & 0xff))};
	uint16_t ports[2] = {(uint16_t)(traits >> 8 | 0x8000), 443};

	return (struct made_up_flow){hosts[reply], hosts[!reply], ports[reply], ports[!reply],
				     traits >> 24 & 3 ? IPPROTO_TCP : IPPROTO_UDP};
}

/* The packet that the parser would make of the IPv4 frame below. */
static inline void
make_up_packet(struct nuca_packet *packet, uint32_t number, bool reply, uint64_t time_ns)
{
	struct made_up_flow flow = make_up_flow(number, reply);

	memset(packet, 0, sizeof(*packet));
	memcpy(packet->key.src, &flow.src, sizeof(flow.src));
	memcpy(packet->key.dst, &flow.dst, sizeof(flow.dst));
	packet->key.sport = flow.sport;
	packet->key.dport = flow.dport;
	packet->key.proto = flow.proto;
	packet->key.version = 4;
	packet->tcp_flags = flow.proto == IPPROTO_TCP ? TH_ACK : 0;
	packet->bytes = sizeof(struct iphdr) + sizeof(struct tcphdr);
	packet->time_ns = time_ns;
}

/* Writes an Ethernet frame, with no checksums, and returns its length. */
static inline uint32_t
make_up_frame(uint8_t *frame, uint32_t number, bool reply, bool ipv6)
{
	struct made_up_flow flow = make_up_flow(number, reply);
	struct ether_header ethernet = {.ether_type = htons(ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP)};
	struct tcphdr transport = {.th_sport = htons(flow.sport),
				   .th_dport = htons(flow.dport),
				   .th_off = 5,
				   .th_flags = TH_ACK};
	struct iphdr four = {.version = 4, .ihl = 5, .ttl = 64, .protocol = flow.proto};
	struct ip6_hdr six = {0};
	uint8_t *at = mempcpy(frame, &ethernet, sizeof(ethernet));

	transport.th_seq = htonl(sizeof(transport) << 16); /* where a UDP header has its length */
	if (ipv6) {
		six.ip6_vfc = 6 << 4;
		six.ip6_plen = htons(sizeof(transport));
		six.ip6_nxt = flow.proto;
		six.ip6_src.s6_addr32[0] = six.ip6_dst.s6_addr32[0] = htonl(0x20010db8);
		six.ip6_src.s6_addr32[3] = flow.src;
		six.ip6_dst.s6_addr32[3] = flow.dst;
		at = mempcpy(at, &six, sizeof(six));
	} else {
		four.tot_len = htons(sizeof(four) + sizeof(transport));
		four.saddr = flow.src;
		four.daddr = flow.dst;
		at = mempcpy(at, &four, sizeof(four));
	}
	at = mempcpy(at, &transport, sizeof(transport));
	if (!ipv6)
		memset(at, 0, ETH_ZLEN - (size_t)(at - frame));
	return ipv6 ? MADE_UP_FRAME_MAX : ETH_ZLEN;
}

#endif
