/* SPDX-License-Identifier: BSD-3-Clause */
/* Small TCP and UDP frames of numbered flows, for benchmarks. */
#ifndef APP_FRAMES_H
#define APP_FRAMES_H

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

#include "util/util.h"

#define MADE_UP_FRAME_MAX (ETHER_HDR_LEN + sizeof(struct ip6_hdr) + sizeof(struct tcphdr))

/*
 * Writes an Ethernet frame, with no checksums, and returns its length. Each flow has its own
 * client, and one of 256 servers.
 */
static inline uint32_t
make_up_frame(uint8_t *frame, uint32_t number, bool reply, bool ipv6)
{
	uint64_t seed = number, traits = nuca_random(&seed);
	uint32_t hosts[2] = {htonl(0x0a000000 + number), htonl(0xc6120000 + (traits & 0xff))};
	uint16_t ports[2] = {(uint16_t)(traits >> 8 | 0x8000), 443};
	uint8_t proto = traits >> 24 & 3 ? IPPROTO_TCP : IPPROTO_UDP;
	struct ether_header ethernet = {.ether_type = htons(ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP)};
	struct tcphdr transport = {.th_sport = htons(ports[reply]),
				   .th_dport = htons(ports[!reply]),
				   .th_off = 5,
				   .th_flags = TH_ACK};
	struct iphdr four = {.version = 4, .ihl = 5, .ttl = 64, .protocol = proto};
	struct ip6_hdr six = {0};
	uint8_t *at = mempcpy(frame, &ethernet, sizeof(ethernet));

	transport.th_seq = htonl(sizeof(transport) << 16); /* where a UDP header has its length */
	if (ipv6) {
		six.ip6_vfc = 6 << 4;
		six.ip6_plen = htons(sizeof(transport));
		six.ip6_nxt = proto;
		six.ip6_src.s6_addr32[0] = six.ip6_dst.s6_addr32[0] = htonl(0x20010db8);
		six.ip6_src.s6_addr32[3] = hosts[reply];
		six.ip6_dst.s6_addr32[3] = hosts[!reply];
		at = mempcpy(at, &six, sizeof(six));
	} else {
		four.tot_len = htons(sizeof(four) + sizeof(transport));
		four.saddr = hosts[reply];
		four.daddr = hosts[!reply];
		at = mempcpy(at, &four, sizeof(four));
	}
	at = mempcpy(at, &transport, sizeof(transport));
	if (!ipv6)
		memset(at, 0, ETH_ZLEN - (size_t)(at - frame));
	return ipv6 ? MADE_UP_FRAME_MAX : ETH_ZLEN;
}

#endif
