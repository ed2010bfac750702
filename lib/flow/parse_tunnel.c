/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens tunnels. Each step skips a tunnel's header, and writes its ID if it has one. */
#include <netinet/in.h>

#include "flow/parse_step.h"

#define PORT_GTP_U 2152
#define PORT_VXLAN 4789
#define PORT_VXLAN_GPE 4790
#define PORT_GENEVE 6081
#define PORT_VXLAN_LINUX 8472

#define VXLAN_HEADER 8
#define VXLAN_HAS_ID 0x08
#define VXLAN_HAS_PROTOCOL 0x04
#define GENEVE_HEADER 8
#define GTP_HEADER 8
#define GTP_VERSION_1 0x30
#define GTP_HAS_OPTIONS 0x07
#define GTP_HAS_EXTENSIONS 0x04
#define GTP_USER_DATA 0xff
#define GRE_HAS_CHECKSUM 0x8000
#define GRE_HAS_ROUTE 0x4000
#define GRE_HAS_KEY 0x2000
#define GRE_HAS_SEQUENCE 0x1000
#define GRE_HAS_ACK 0x0080
#define GRE_VERSION 0x0007
#define ERSPAN_SESSION 0x3ff
#define ERSPAN_FRAME_IS_IP 2

/* RFC 7348, 5. The generic protocol extension, on a port of its own, can name another payload. */
static int
step_vxlan(struct cursor *cursor, bool extended, uint32_t *id)
{
	if (!cursor_has(*cursor, VXLAN_HEADER) || !(cursor->at[0] & VXLAN_HAS_ID))
		return NEXT_OTHER;
	*id = cursor_be32(*cursor, 4) >> 8;
	return step_to(cursor, VXLAN_HEADER,
		       extended && cursor->at[0] & VXLAN_HAS_PROTOCOL
			       ? by_nsh_protocol(cursor->at[3])
			       : NEXT_ETHERNET);
}

/* RFC 8926, 3.4. The first byte has a version of 0, and the number of words of options. */
static int
step_geneve(struct cursor *cursor, uint32_t *id)
{
	if (!cursor_has(*cursor, GENEVE_HEADER) || cursor->at[0] >> 6 != 0)
		return NEXT_OTHER;
	*id = cursor_be32(*cursor, 4) >> 8;
	return only_ether_type(step_over(cursor, GENEVE_HEADER + cursor->at[0] * 4U, 2));
}

/*
 * 3GPP TS 29.281, 5. Each end chooses the TEID that it receives with, so as an ID it would split
 * every flow into its two directions.
 */
static int
step_gtp(struct cursor *cursor)
{
	uint32_t length = GTP_HEADER;
	uint8_t flags;

	if (!cursor_has(*cursor, GTP_HEADER + 4) || (cursor->at[0] & 0xf0) != GTP_VERSION_1 ||
	    cursor->at[1] != GTP_USER_DATA)
		return NEXT_OTHER;
	flags = cursor->at[0];
	if (flags & GTP_HAS_OPTIONS)
		length += 4;
	/* An extension starts with its length in words, and ends with the type of the next. */
	while (flags & GTP_HAS_EXTENSIONS && cursor->at[length - 1] != 0) {
		if (!cursor_has(*cursor, length + 1) || cursor->at[length] == 0)
			return NEXT_OTHER;
		length += cursor->at[length] * 4U;
		if (!cursor_has(*cursor, length))
			return NEXT_OTHER;
	}
	*cursor = cursor_skip(*cursor, length);
	return by_ip_version(*cursor, NEXT_OTHER);
}

static int
step_erspan_2(struct cursor *cursor, uint32_t *id)
{
	if (!cursor_has(*cursor, 8))
		return NEXT_OTHER;
	*id = cursor_be16(*cursor, 2) & ERSPAN_SESSION;
	return step_to(cursor, 8, NEXT_ETHERNET);
}

/* The header's last bit announces eight more bytes, which are the platform's own. */
static int
step_erspan_3(struct cursor *cursor, uint32_t *id)
{
	unsigned frame_type;

	if (!cursor_has(*cursor, 12))
		return NEXT_OTHER;
	*id = cursor_be16(*cursor, 2) & ERSPAN_SESSION;
	frame_type = cursor->at[10] >> 2 & 0x1f;
	return step_to(cursor, cursor->at[11] & 1 ? 20 : 12,
		       frame_type == ERSPAN_FRAME_IS_IP ? next_link(NUCA_LINK_RAW) : NEXT_ETHERNET);
}

/* RFC 2784 and 2890. Version 1 is PPTP's, whose key differs between the directions (RFC 2637). */
static int
step_gre(struct cursor *cursor, uint32_t *id)
{
	uint32_t flags = cursor_has(*cursor, 4) ? cursor_be16(*cursor, 0) : GRE_HAS_ROUTE;
	uint32_t version = flags & GRE_VERSION, key_at = flags & GRE_HAS_CHECKSUM ? 8 : 4;
	uint32_t length = key_at + (flags & GRE_HAS_KEY ? 4 : 0) +
			  (flags & GRE_HAS_SEQUENCE ? 4 : 0) +
			  (version == 1 && flags & GRE_HAS_ACK ? 4 : 0);
	int type;

	if (flags & GRE_HAS_ROUTE || version > 1 || !cursor_has(*cursor, length))
		return NEXT_OTHER;
	if (flags & GRE_HAS_KEY && version == 0)
		*id = cursor_be32(*cursor, key_at);
	type = step_over(cursor, length, 2);
	/* ERSPAN's type I has no header, and no sequence number in GRE's. */
	if (type == ETH_P_ERSPAN)
		return flags & GRE_HAS_SEQUENCE ? step_erspan_2(cursor, id) : NEXT_ETHERNET;
	return type == ETH_P_ERSPAN2 ? step_erspan_3(cursor, id) : only_ether_type(type);
}

static int
step_udp_tunnel(const struct nuca_flow_key *key, struct cursor *cursor, uint32_t *id)
{
	switch (key->dport) {
	case PORT_VXLAN:
	case PORT_VXLAN_LINUX:
	case PORT_VXLAN_GPE:
		return step_vxlan(cursor, key->dport == PORT_VXLAN_GPE, id);
	case PORT_GENEVE:
		return step_geneve(cursor, id);
	default:
		return key->dport == PORT_GTP_U || key->sport == PORT_GTP_U ? step_gtp(cursor)
									    : NEXT_OTHER;
	}
}

static int
step_tunnel(const struct nuca_flow_key *key, struct cursor *cursor, uint32_t *id)
{
	switch (key->proto) {
	case IPPROTO_UDP:
		return step_udp_tunnel(key, cursor, id);
	case IPPROTO_GRE:
		return step_gre(cursor, id);
	case IPPROTO_IPIP:
		return ETH_P_IP;
	case IPPROTO_IPV6:
		return ETH_P_IPV6;
	default:
		return NEXT_OTHER;
	}
}

/* Replaces `packet` and `offsets` with those of the IP packet inside, if there is one. */
static bool
open_tunnel(const uint8_t *frame, struct nuca_packet *packet, struct nuca_packet_offsets *offsets)
{
	uint64_t wire_end = (uint64_t)offsets->ip + packet->bytes;
	struct cursor outer = cursor_on(frame, offsets->end, (uint32_t)wire_end);
	struct cursor cursor = cursor_skip(outer, offsets->payload);
	struct header_starts starts = {0};
	uint32_t id = packet->tunnel_id;
	struct nuca_packet inner;
	int next;

	if (offsets->transport == 0 || (next = step_tunnel(&packet->key, &cursor, &id)) < 0)
		return false;
	memset(&inner, 0, sizeof(inner));
	inner.tunnel_id = id;
	if (nuca_parse_from(next, cursor, &inner, &starts) != NUCA_PACKET_OK)
		return false;
	memcpy(packet, &inner, offsetof(struct nuca_packet, time_ns));
	nuca_parse_set_offsets(outer, packet, starts, offsets);
	return true;
}

/* There is room for one note, so a second fragmented tunnel inside the first stays closed. */
unsigned
nuca_packet_open_tunnels(const void *frame, struct nuca_packet packets[2],
			 struct nuca_packet_offsets *offsets)
{
	unsigned count = 1;

	for (unsigned depth = 0; depth < NUCA_TUNNEL_DEPTH; depth++) {
		bool fragmented = packets[0].fragment == NUCA_FRAGMENT_FIRST;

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
