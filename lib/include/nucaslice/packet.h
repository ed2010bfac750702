/* SPDX-License-Identifier: BSD-3-Clause */
/* The packet parser: from a frame to what a flow table needs. No state, so any thread may call. */
#ifndef NUCASLICE_PACKET_H
#define NUCASLICE_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are those of capture files (LINKTYPE_). */
enum nuca_link {
	NUCA_LINK_NULL = 0,
	NUCA_LINK_ETHERNET = 1,
	NUCA_LINK_ARCNET = 7,
	NUCA_LINK_PPP = 9,
	NUCA_LINK_FDDI = 10,
	NUCA_LINK_RAW_OLD = 12,
	NUCA_LINK_RAW_OPENBSD = 14,
	NUCA_LINK_PPP_SERIAL = 50,
	NUCA_LINK_PPPOE = 51,
	NUCA_LINK_RAW = 101,
	NUCA_LINK_CISCO_HDLC = 104,
	NUCA_LINK_WIFI = 105,
	NUCA_LINK_FRAME_RELAY = 107,
	NUCA_LINK_LOOP = 108,
	NUCA_LINK_COOKED = 113,
	NUCA_LINK_PFLOG = 117,
	NUCA_LINK_PRISM = 119,
	NUCA_LINK_RADIOTAP = 127,
	NUCA_LINK_ARCNET_LINUX = 129,
	NUCA_LINK_PKTAP_MACOS = 149,
	NUCA_LINK_AVS = 163,
	NUCA_LINK_JUNIPER_ETHERNET = 178,
	NUCA_LINK_PPI = 192,
	NUCA_LINK_ERF = 197,
	NUCA_LINK_PPP_DIRECTED = 204,
	NUCA_LINK_CISCO_HDLC_DIRECTED = 205,
	NUCA_LINK_FRAME_RELAY_DIRECTED = 206,
	NUCA_LINK_IPNET = 226,
	NUCA_LINK_IPV4 = 228,
	NUCA_LINK_IPV6 = 229,
	NUCA_LINK_NFLOG = 239,
	NUCA_LINK_IPOIB = 242,
	NUCA_LINK_PKTAP = 258,
	NUCA_LINK_COOKED2 = 276,
	NUCA_LINK_DSA_BROADCOM = 281,
	NUCA_LINK_DSA_BROADCOM_PREPENDED = 282,
	NUCA_LINK_DSA_MARVELL = 284,
	NUCA_LINK_EDSA_MARVELL = 285,
};

/* Addresses are in network order, and IPv4 takes their first four bytes. The rest is host order. */
struct nuca_flow_key {
	uint8_t src[16], dst[16];
	uint16_t sport, dport;	   /* 0 without ports; but see nuca_packet_key_icmp() */
	uint16_t vlan, inner_vlan; /* the outermost and, of several, the innermost; or 0 */
	uint8_t proto;		   /* for IPv6, what follows the extension headers */
	uint8_t version;	   /* 4 or 6 */
};

/* Which part of its IP datagram a packet is. */
enum nuca_fragment {
	NUCA_FRAGMENT_NONE,
	NUCA_FRAGMENT_FIRST,
	NUCA_FRAGMENT_LATER,  /* has no ports; a flow table finds them */
	NUCA_FRAGMENT_OPENED, /* no packet, but a note from nuca_packet_open_tunnels() */
};

/* What the parser finds in a frame, and a flow table counts. */
struct nuca_packet {
	struct nuca_flow_key key;
	uint8_t tcp_flags;
	uint8_t fragment;     /* enum nuca_fragment */
	uint32_t fragment_id; /* tells datagrams between two addresses apart */
	uint32_t bytes;	      /* the IP length, header included */
	uint32_t tunnel_id;   /* 0 unless a tunnel was opened */
	uint64_t time_ns;     /* the caller's to set: the parser leaves it alone */
};

/* Whether a frame could be parsed, and if not, why. */
enum nuca_verdict {
	NUCA_PACKET_OK,
	NUCA_PACKET_NOT_IP,
	NUCA_PACKET_TRUNCATED, /* the captured part ends before the IP addresses do */
	NUCA_PACKET_MALFORMED,
	NUCA_PACKET_UNKNOWN_LINK, /* also inside PPI, PKTAP or ERF, which wrap other link types */
};

/*
 * Reads at most `captured` bytes of a frame that had `wire_length`. `packet` is valid only after
 * NUCA_PACKET_OK. A packet whose addresses are there but whose ports are not gets ports of 0.
 * Tunnels are not opened.
 */
enum nuca_verdict nuca_packet_parse(unsigned link, const void *frame, uint32_t captured,
				    uint32_t wire_length, struct nuca_packet *packet);

/* Where a packet's parts lie, in bytes from the start of the frame. None is past `end`. */
struct nuca_packet_offsets {
	uint32_t ip; /* the fixed part of the header is always there */
	/*
	 * The header after IP and its options or extension headers. 0 in a later fragment, or if
	 * the header is cut off or its length is impossible. So if this is not 0, the whole header
	 * of TCP, UDP, UDP-Lite, SCTP, DCCP, ICMP or ICMPv6 may be read.
	 */
	uint32_t transport;
	/*
	 * What follows that header; `transport` itself for any other protocol. In a later fragment,
	 * the fragment's data. Otherwise `end`, if `transport` is 0.
	 */
	uint32_t payload;
	uint32_t end; /* of the IP packet without the link's padding, or of the captured part */
};

/* As nuca_packet_parse(), and also sets `offsets`, which are valid only after NUCA_PACKET_OK. */
enum nuca_verdict nuca_packet_parse_offsets(unsigned link, const void *frame, uint32_t captured,
					    uint32_t wire_length, struct nuca_packet *packet,
					    struct nuca_packet_offsets *offsets);

/* The most nested tunnels that are opened. */
#define NUCA_TUNNEL_DEPTH 4

/*
 * Replaces a parsed packet, in packets[0], and its offsets with those of the innermost IP packet
 * that can be parsed. `tunnel_id` is that of the innermost tunnel that has the same ID both ways.
 *
 * Returns how many of `packets` to give to nuca_flow_update() or _track(): 1, or 2 if the tunnel's
 * packet was a first fragment. The inner packet then has the bytes of all fragments, and packets[1]
 * tells the table of the outer addresses not to count the later ones again.
 */
unsigned nuca_packet_open_tunnels(const void *frame, struct nuca_packet packets[2],
				  struct nuca_packet_offsets *offsets);

/* Parses and opens in one call, but gives no note: a table counts later outer fragments too. */
enum nuca_verdict nuca_packet_parse_inner(unsigned link, const void *frame, uint32_t captured,
					  uint32_t wire_length, struct nuca_packet *packet,
					  struct nuca_packet_offsets *offsets);

/* What stands for the ports of an ICMP message. Either way, an echo and its reply are one flow. */
enum nuca_icmp_key {
	NUCA_ICMP_BY_TYPE, /* each end's port is 256 * type + code of the messages that it sends */
	NUCA_ICMP_BY_ID,   /* but an echo goes from its identifier to the request's type and code */
};

/* Whether the protocol is ICMP or ICMPv6. */
static inline bool
nuca_flow_key_is_icmp(const struct nuca_flow_key *key)
{
	return key->proto == 1 || key->proto == 58;
}

/* Sets the ports of a parsed ICMP or ICMPv6 message, unless it is cut off. Leaves others alone. */
void nuca_packet_key_icmp(const void *frame, const struct nuca_packet_offsets *offsets,
			  enum nuca_icmp_key by, struct nuca_packet *packet);

/*
 * For choosing a packet's thread: a hash of the two addresses alone, so that both directions of a
 * flow and all its fragments get the same. It has no secret, and is the same in every process.
 */
uint32_t nuca_flow_symmetric_hash(const struct nuca_flow_key *key);

/* What nuca_packet_ether_type() gives for an 802.2 frame, which has no EtherType. */
#define NUCA_ETHER_TYPE_LLC 4

/*
 * Says what a frame that is NUCA_PACKET_NOT_IP holds: the EtherType of the last header that the
 * parser reaches. That is NUCA_ETHER_TYPE_LLC for 802.2, 0x880b for PPP, and 0 if there is none.
 */
uint16_t nuca_packet_ether_type(unsigned link, const void *frame, uint32_t captured,
				uint32_t wire_length);

/* Whether the parser knows this link type: one of enum nuca_link. */
bool nuca_link_supported(unsigned link);

#ifdef __cplusplus
}
#endif

#endif
