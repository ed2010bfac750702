/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens tunnels. A step returns NEXT_OTHER for a message that carries no user's packet. */
#include <netinet/in.h>

#include "flow/parse_step.h"

#define PORT_CAPWAP 5247
#define VXLAN_HAS_ID 0x08
#define VXLAN_HAS_PROTOCOL 0x04
#define GTP_VERSION_1 0x30
#define GTP_HAS_OPTIONS 0x07
#define GTP_HAS_EXTENSIONS 0x04
#define GTP_USER_DATA 0xff
#define L2TP_CONTROL 0x80
#define L2TP_HAS_LENGTH 0x40
#define L2TP_HAS_SEQUENCE 0x08
#define L2TP_HAS_OFFSET 0x02
#define CAPWAP_NATIVE 0x100
#define CAPWAP_FRAGMENT 0x80
#define TEREDO_PREFIX 0x20010000
#define GRE_HAS_CHECKSUM 0x8000
#define GRE_HAS_ROUTE 0x4000
#define GRE_HAS_KEY 0x2000
#define GRE_HAS_SEQUENCE 0x1000
#define GRE_HAS_ACK 0x0080
#define GRE_VERSION 0x0007
#define ERSPAN_SESSION 0x3ff
#define ERSPAN_FRAME_IS_IP 2

struct tunnel_id {
	uint32_t number;
	enum nuca_tunnel_type type;
};

/* RFC 7348, 5. */
static int
step_vxlan(struct cursor *cursor)
{
	return cursor->at[0] & VXLAN_HAS_ID ? step_to(cursor, 8, NEXT_ETHERNET) : NEXT_OTHER;
}

static int
step_vxlan_gpe(struct cursor *cursor)
{
	int named =
		cursor->at[0] & VXLAN_HAS_PROTOCOL ? by_nsh_protocol(cursor->at[3]) : NEXT_ETHERNET;

	return step_vxlan(cursor) < 0 ? NEXT_OTHER : named;
}

/* RFC 8926, 3.4. The first byte has a version of 0, and the number of words of options. */
static int
step_geneve(struct cursor *cursor)
{
	return cursor->at[0] >> 6 != 0
		       ? NEXT_OTHER
		       : only_ether_type(step_over(cursor, 8 + cursor->at[0] * 4U, 2));
}

/* 3GPP TS 29.281, 5. */
static int
step_gtp(struct cursor *cursor)
{
	uint8_t flags = cursor->at[0];
	uint32_t length = flags & GTP_HAS_OPTIONS ? 12 : 8;

	if ((flags & 0xf0) != GTP_VERSION_1 || cursor->at[1] != GTP_USER_DATA)
		return NEXT_OTHER;
	/* An extension starts with its length in words, and ends with the type of the next. */
	while (flags & GTP_HAS_EXTENSIONS && cursor->at[length - 1] != 0) {
		if (!cursor_has(*cursor, length + 1) || cursor->at[length] == 0)
			return NEXT_OTHER;
		length += cursor->at[length] * 4U;
		if (!cursor_has(*cursor, length))
			return NEXT_OTHER;
	}
	return step_to(cursor, length, NEXT_LINK_OF(RAW));
}

/* RFC 3931, 4.1.1. Control messages have a session ID of 0. */
static int
step_l2tp_in_ip(struct cursor *cursor)
{
	uint32_t session = cursor_be32(*cursor, 0);

	*cursor = cursor_skip(*cursor, 4);
	return session != 0 ? nuca_step_l2tp_session(cursor) : NEXT_OTHER;
}

/* RFC 2661, 3.1, and for version 3 RFC 3931, 4.1.2. */
static int
step_l2tp(struct cursor *cursor)
{
	uint8_t flags = cursor->at[0], version = cursor->at[1] & 0x0f;
	uint32_t length =
		6 + (flags & L2TP_HAS_LENGTH ? 2 : 0) + (flags & L2TP_HAS_SEQUENCE ? 4 : 0);

	if (flags & L2TP_CONTROL || (version != 2 && version != 3))
		return NEXT_OTHER;
	if (version == 3) {
		*cursor = cursor_skip(*cursor, 4);
		return step_l2tp_in_ip(cursor);
	}
	if (flags & L2TP_HAS_OFFSET)
		length += 2 + cursor_be16(*cursor, length);
	return step_to(cursor, length, NEXT_PPP);
}

/*
 * RFC 5415, 4.3. The first byte is 0 unless DTLS follows. Cisco swaps the first two bytes of a
 * native 802.11 frame, so its kind is told only by the SNAP header of its body.
 */
static int
step_capwap(struct cursor *cursor)
{
	uint32_t length = cursor->at[1] / 8 * 4U;

	if (cursor->at[0] != 0 || length < 8 || cursor_be16(*cursor, 6) >> 3 != 0)
		return NEXT_OTHER;
	if (!(cursor_be32(*cursor, 0) & CAPWAP_NATIVE))
		return step_to(cursor, length, NEXT_ETHERNET);
	return step_to(cursor, length + 24, NEXT_LLC) < 0 ? NEXT_OTHER : nuca_step_to_snap(cursor);
}

/* RFC 4380, 5.1.1. Before IPv6 there may be an authentication header, and then the origin's. */
static int
step_teredo(struct cursor *cursor)
{
	if (cursor_be16(*cursor, 0) == 1 &&
	    step_to(cursor, 13U + cursor->at[2] + cursor->at[3], 0) < 0)
		return NEXT_OTHER;
	return step_to(cursor, cursor_has(*cursor, 2) && cursor_be16(*cursor, 0) == 0 ? 8 : 0,
		       ETH_P_IPV6);
}

/* Only Teredo's servers have a fixed port. Its peers show by an address in its prefix. */
static int
step_teredo_peer(struct cursor *cursor)
{
	bool has_prefix = cursor_be32(*cursor, 8) == TEREDO_PREFIX ||
			  cursor_be32(*cursor, 24) == TEREDO_PREFIX;

	return has_prefix && 40U + cursor_be16(*cursor, 4) <= cursor->wire ? ETH_P_IPV6
									   : NEXT_OTHER;
}

/* A version, a kind, a link type, and tags with lengths. Tag 0 is padding, and 1 is the last. */
static int
step_tzsp(struct cursor *cursor)
{
	static const uint8_t links[] = {
		[1] = NUCA_LINK_ETHERNET, [4] = NUCA_LINK_PPP,	   [5] = NUCA_LINK_FDDI,
		[18] = NUCA_LINK_WIFI,	  [119] = NUCA_LINK_PRISM, [126] = NUCA_LINK_RADIOTAP,
		[127] = NUCA_LINK_AVS};
	uint32_t link = cursor_be16(*cursor, 2), at = 4;

	if (cursor->at[0] != 1 || cursor->at[1] > 1 || link >= NUCA_COUNT(links) ||
	    links[link] == 0)
		return NEXT_OTHER;
	while (cursor_has(*cursor, at + 2) && cursor->at[at] != 1)
		at += cursor->at[at] == 0 ? 1 : 2U + cursor->at[at + 1];
	return step_to(cursor, at + 1, next_link(links[link]));
}

/* Type III's last bit announces eight more bytes, which are the platform's own. */
static int
step_erspan(struct cursor *cursor, bool type_3, struct tunnel_id *id)
{
	if (!cursor_has(*cursor, 12))
		return NEXT_OTHER;
	*id = (struct tunnel_id){cursor_be16(*cursor, 2) & ERSPAN_SESSION, NUCA_TUNNEL_OTHER};
	if (!type_3)
		return step_to(cursor, 8, NEXT_ETHERNET);
	return step_to(cursor, cursor->at[11] & 1 ? 20 : 12,
		       (cursor->at[10] >> 2 & 0x1f) == ERSPAN_FRAME_IS_IP ? NEXT_LINK_OF(RAW)
									  : NEXT_ETHERNET);
}

/* RFC 2784 and 2890. Version 1 is PPTP's, whose key differs between the directions (RFC 2637). */
static int
step_gre(struct cursor *cursor, struct tunnel_id *id)
{
	uint32_t flags = cursor_has(*cursor, 4) ? cursor_be16(*cursor, 0) : GRE_HAS_ROUTE;
	uint32_t version = flags & GRE_VERSION, key_at = flags & GRE_HAS_CHECKSUM ? 8 : 4;
	uint32_t length = key_at + (flags & GRE_HAS_KEY ? 4 : 0) +
			  (flags & GRE_HAS_SEQUENCE ? 4 : 0) +
			  (version == 1 && flags & GRE_HAS_ACK ? 4 : 0);
	int type;

	if (flags & GRE_HAS_ROUTE || version > 1 || !cursor_has(*cursor, length + 1))
		return NEXT_OTHER;
	if (flags & GRE_HAS_KEY && version == 0)
		*id = (struct tunnel_id){cursor_be32(*cursor, key_at), NUCA_TUNNEL_GRE_KEY};
	switch (type = step_over(cursor, length, 2)) {
	case ETH_P_ERSPAN: /* Type I has no header, and no sequence number in GRE's. */
		return flags & GRE_HAS_SEQUENCE ? step_erspan(cursor, false, id) : NEXT_ETHERNET;
	case ETH_P_ERSPAN2:
		return step_erspan(cursor, true, id);
	case 0x6400: /* MikroTik's EoIP */
		return NEXT_ETHERNET;
	case 0x8200 ... 0x8370: /* Aruba */
		return NEXT_LINK_OF(WIFI);
	case 0x883e: /* WCCP, whose second version has a header of its own */
		return step_to(cursor, cursor->at[0] >> 4 == 4 ? 0 : 4, NEXT_LINK_OF(RAW));
	default:
		return only_ether_type(type);
	}
}

enum tunnel_match {
	TO_PORT,
	TO_PORT_WITH_VNI,
	EITHER_PORT,
	ANY_PORT,
};

/*
 * The first row that matches and whose step succeeds is taken. GTP-U and L2TP give no ID: each end
 * chooses the one that it receives with, which would split every flow into its two directions.
 */
static const struct tunnel {
	uint8_t proto;
	uint16_t port;
	enum tunnel_match match;
	struct header header;
} tunnels[] = {
	{IPPROTO_UDP, 4789, TO_PORT_WITH_VNI, STEP(0, 8, step_vxlan)},
	{IPPROTO_UDP, 8472, TO_PORT_WITH_VNI, STEP(0, 8, step_vxlan)},
	{IPPROTO_UDP, 4790, TO_PORT_WITH_VNI, STEP(0, 8, step_vxlan_gpe)},
	{IPPROTO_UDP, 6081, TO_PORT_WITH_VNI, STEP(0, 8, step_geneve)},
	{IPPROTO_UDP, 4754, TO_PORT, FIXED(0, NEXT_GRE)},
	{IPPROTO_UDP, 6635, TO_PORT, FIXED(0, ETH_P_MPLS_UC)},
	{IPPROTO_UDP, 37008, TO_PORT, STEP(0, 4, step_tzsp)},
	{IPPROTO_UDP, 2152, EITHER_PORT, STEP(0, 12, step_gtp)},
	{IPPROTO_UDP, 1701, EITHER_PORT, STEP(0, 14, step_l2tp)},
	{IPPROTO_UDP, PORT_CAPWAP, EITHER_PORT, STEP(0, 8, step_capwap)},
	{IPPROTO_UDP, 3544, EITHER_PORT, STEP(0, 4, step_teredo)},
	{IPPROTO_UDP, 0, ANY_PORT, STEP(0, 40, step_teredo_peer)},
	{IPPROTO_GRE, 0, ANY_PORT, FIXED(0, NEXT_GRE)},
	{IPPROTO_IPIP, 0, ANY_PORT, FIXED(0, ETH_P_IP)},
	{IPPROTO_IPV6, 0, ANY_PORT, FIXED(0, ETH_P_IPV6)},
	{97, 0, ANY_PORT, FIXED(2, NEXT_ETHERNET)}, /* EtherIP */
	{115, 0, ANY_PORT, STEP(0, 4, step_l2tp_in_ip)},
	{137, 0, ANY_PORT, FIXED(0, ETH_P_MPLS_UC)},
	{143, 0, ANY_PORT, FIXED(0, NEXT_ETHERNET)}, /* as after SRv6 (RFC 8986, 10.1) */
};

static int
step_tunnel(const struct nuca_flow_key *key, struct cursor *cursor, struct tunnel_id *id)
{
	const struct cursor start = *cursor;

	for (const struct tunnel *row = tunnels; row < tunnels + NUCA_COUNT(tunnels); row++) {
		int next;

		if (row->proto != key->proto ||
		    !(row->match == ANY_PORT || row->port == key->dport ||
		      (row->match == EITHER_PORT && row->port == key->sport)))
			continue;
		*cursor = start;
		next = step_by(&row->header, cursor);
		if (next == NEXT_GRE)
			return step_gre(cursor, id);
		if (next >= 0 && row->match == TO_PORT_WITH_VNI)
			*id = (struct tunnel_id){cursor_be32(start, 4) >> 8, NUCA_TUNNEL_VNI};
		if (next >= 0)
			return next;
	}
	return NEXT_OTHER;
}

/* Replaces `packet` and `offsets` with those of the IP packet inside, if there is one. */
static bool
open_tunnel(const uint8_t *frame, struct nuca_packet *packet, struct nuca_packet_offsets *offsets)
{
	struct cursor outer = cursor_on(frame, offsets->end, offsets->ip + packet->bytes);
	struct cursor cursor = cursor_skip(outer, offsets->payload);
	struct tunnel_id id = {packet->tunnel_id, tunnel_type_of(packet)};
	struct header_starts starts = {0};
	struct nuca_packet inner;
	int next;

	if (offsets->transport == 0 || (next = step_tunnel(&packet->key, &cursor, &id)) < 0)
		return false;
	memset(&inner, 0, sizeof(inner));
	if (nuca_parse_from(next, cursor, &inner, &starts) != NUCA_PACKET_OK)
		return false;
	inner.tunnel_id = id.number;
	if (id.number != 0)
		inner.fragment_id = (uint32_t)id.type << TUNNEL_TYPE_SHIFT |
				    inner.fragment_id * 0x9e3779b1U >> (32 - TUNNEL_TYPE_SHIFT);
	memcpy(packet, &inner, offsetof(struct nuca_packet, time_ns));
	nuca_parse_set_offsets(outer, packet, starts, offsets);
	return true;
}

/* CAPWAP splits a long frame itself (RFC 5415, 3.4). Its parts are counted as IP's would be. */
static void
note_capwap_fragment(const uint8_t *frame, struct nuca_packet_offsets *offsets,
		     struct nuca_packet *packet)
{
	struct cursor header =
		cursor_on(frame + offsets->payload, offsets->end - offsets->payload, 0);
	struct nuca_flow_key *key = &packet->key;

	if (key->proto != IPPROTO_UDP || (key->dport != PORT_CAPWAP && key->sport != PORT_CAPWAP) ||
	    packet->fragment != NUCA_FRAGMENT_NONE || !cursor_has(header, 8) || header.at[0] != 0 ||
	    !(header.at[3] & CAPWAP_FRAGMENT))
		return;
	/* No IPv4 datagram's ID has bit 24 set. */
	packet->fragment_id |= 1U << 24 | cursor_be16(header, 4);
	packet->fragment = cursor_be16(header, 6) >> 3 ? NUCA_FRAGMENT_LATER : NUCA_FRAGMENT_FIRST;
	if (packet->fragment == NUCA_FRAGMENT_LATER) {
		key->sport = key->dport = 0;
		offsets->transport = 0;
	}
}

/* There is room for one note, so a second fragmented tunnel inside the first stays closed. */
unsigned
nuca_packet_open_tunnels(const void *frame, struct nuca_packet packets[2],
			 struct nuca_packet_offsets *offsets)
{
	unsigned count = 1;

	for (unsigned depth = 0; depth < NUCA_TUNNEL_DEPTH; depth++) {
		bool fragmented;

		note_capwap_fragment(frame, offsets, &packets[0]);
		fragmented = packets[0].fragment == NUCA_FRAGMENT_FIRST;
		if (fragmented && count == 2)
			break;
		if (fragmented) {
			packets[1] = packets[0];
			packets[1].fragment = NUCA_FRAGMENT_OPENED;
		}
		if (!open_tunnel(frame, &packets[0], offsets))
			break;
		count += fragmented;
	}
	return count;
}

enum nuca_verdict
nuca_packet_parse_inner(unsigned link, const void *frame, uint32_t captured, uint32_t wire_length,
			struct nuca_packet *packet, struct nuca_packet_offsets *offsets)
{
	enum nuca_verdict verdict =
		nuca_packet_parse_offsets(link, frame, captured, wire_length, packet, offsets);

	for (unsigned depth = 0; verdict == NUCA_PACKET_OK && depth < NUCA_TUNNEL_DEPTH; depth++)
		if (!open_tunnel(frame, packet, offsets))
			break;
	return verdict;
}
