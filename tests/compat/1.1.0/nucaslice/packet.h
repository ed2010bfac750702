/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_PACKET_H
#define NUCASLICE_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum nuca_link {
	NUCA_LINK_NULL = 0,
	NUCA_LINK_ETHERNET = 1,
	NUCA_LINK_PPP = 9,
	NUCA_LINK_RAW_OLD = 12,
	NUCA_LINK_RAW_OPENBSD = 14,
	NUCA_LINK_PPP_SERIAL = 50,
	NUCA_LINK_PPPOE = 51,
	NUCA_LINK_RAW = 101,
	NUCA_LINK_CISCO_HDLC = 104,
	NUCA_LINK_WIFI = 105,
	NUCA_LINK_LOOP = 108,
	NUCA_LINK_COOKED = 113,
	NUCA_LINK_PFLOG = 117,
	NUCA_LINK_PRISM = 119,
	NUCA_LINK_RADIOTAP = 127,
	NUCA_LINK_AVS = 163,
	NUCA_LINK_JUNIPER_ETHERNET = 178,
	NUCA_LINK_PPI = 192,
	NUCA_LINK_ERF = 197,
	NUCA_LINK_PPP_DIRECTED = 204,
	NUCA_LINK_CISCO_HDLC_DIRECTED = 205,
	NUCA_LINK_IPV4 = 228,
	NUCA_LINK_IPV6 = 229,
	NUCA_LINK_NFLOG = 239,
	NUCA_LINK_IPOIB = 242,
	NUCA_LINK_PKTAP = 258,
	NUCA_LINK_COOKED2 = 276,
};

struct nuca_flow_key {
	uint8_t src[16], dst[16];
	uint16_t sport, dport;
	uint16_t vlan, inner_vlan;
	uint8_t proto;
	uint8_t version;
};

enum nuca_fragment {
	NUCA_FRAGMENT_NONE,
	NUCA_FRAGMENT_FIRST,
	NUCA_FRAGMENT_LATER,
};

struct nuca_packet {
	struct nuca_flow_key key;
	uint8_t tcp_flags;
	uint8_t fragment;
	uint32_t fragment_id;
	uint32_t bytes;
	union {
		uint32_t tunnel_id;
		uint32_t reserved;
	};
	uint64_t time_ns;
};

enum nuca_verdict {
	NUCA_PACKET_OK,
	NUCA_PACKET_NOT_IP,
	NUCA_PACKET_TRUNCATED,
	NUCA_PACKET_MALFORMED,
	NUCA_PACKET_UNKNOWN_LINK,
};

enum nuca_verdict nuca_packet_parse(unsigned link, const void *frame, uint32_t captured,
				    uint32_t wire_length, struct nuca_packet *packet);

struct nuca_packet_offsets {
	uint32_t ip;
	uint32_t transport;
	uint32_t payload;
	uint32_t end;
};

enum nuca_verdict nuca_packet_parse_offsets(unsigned link, const void *frame, uint32_t captured,
					    uint32_t wire_length, struct nuca_packet *packet,
					    struct nuca_packet_offsets *offsets);

#define NUCA_TUNNEL_DEPTH 4

enum nuca_verdict nuca_packet_parse_inner(unsigned link, const void *frame, uint32_t captured,
					  uint32_t wire_length, struct nuca_packet *packet,
					  struct nuca_packet_offsets *offsets);

#define NUCA_ETHER_TYPE_LLC 4

uint16_t nuca_packet_ether_type(unsigned link, const void *frame, uint32_t captured,
				uint32_t wire_length);

bool nuca_link_supported(unsigned link);

#ifdef __cplusplus
}
#endif

#endif
