/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses IPv4 and IPv6 headers and the transport header after them, and says where each lies. */
#include <netinet/in.h>
#include <netinet/ip.h>

#include "flow/cursor.h"

#define IPV4_HEADER 20
#define IPV6_HEADER 40
#define IPV6_OFFSET_MASK 0xfff8
#define IPV6_MORE_FRAGMENTS 1
#define TCP_HEADER 20
#define TCP_FLAGS_AT 13
#define DCCP_HEADER 12
#define SCTP_HEADER 12
#define SHORT_HEADER 8
#define PROTO_SHIM6 140
#define UNUSABLE UINT32_MAX /* longer than any packet, so that a header counts as cut off */
#define LONGEST_PADDING 32  /* with the link's checksum, and a trailer such as MACsec's */

static inline bool
has_ports(uint8_t proto)
{
	return proto == IPPROTO_TCP || proto == IPPROTO_UDP || proto == IPPROTO_SCTP ||
	       proto == IPPROTO_DCCP || proto == IPPROTO_UDPLITE;
}

static inline void
parse_transport(struct cursor cursor, struct nuca_packet *packet)
{
	uint8_t proto = packet->key.proto;

	if (!has_ports(proto) || !cursor_has(cursor, 4))
		return;
	packet->key.sport = cursor_be16(cursor, 0);
	packet->key.dport = cursor_be16(cursor, 2);
	/* Masks instead of branching: a mix of TCP and UDP would defeat the branch predictor. */
	if (cursor.captured > TCP_FLAGS_AT)
		packet->tcp_flags = cursor.at[TCP_FLAGS_AT] & -(proto == IPPROTO_TCP);
}

/*
 * While a source route has hops left, the header names the next hop and the route ends in the
 * true destination (RFC 791, 3.1).
 */
static void
follow_source_route(struct cursor options, struct nuca_packet *packet)
{
	while (cursor_has(options, 3) && options.at[0] != IPOPT_END) {
		uint8_t type = options.at[0];
		uint32_t length = type == IPOPT_NOOP ? 1 : options.at[IPOPT_OLEN];

		if ((type != IPOPT_NOOP && length < 2) || !cursor_has(options, length))
			return;
		if ((type == IPOPT_LSRR || type == IPOPT_SSRR) && length >= 7 &&
		    options.at[IPOPT_OFFSET] >= IPOPT_MINOFF &&
		    options.at[IPOPT_OFFSET] <= length) {
			memcpy(packet->key.dst, options.at + length - 4, 4);
			return;
		}
		options = cursor_skip(options, length);
	}
}

enum nuca_verdict
nuca_parse_ipv4(struct cursor cursor, struct nuca_packet *packet, struct header_starts *starts)
{
	uint32_t header, length, fragment;

	if (!cursor_has(cursor, IPV4_HEADER))
		return cursor_lacks(cursor, IPV4_HEADER);
	header = (cursor.at[0] & 0xfU) * 4;
	length = cursor_be16(cursor, 2);
	/* A packet captured before segmentation offload may have a length of 0. */
	if (length == 0)
		length = cursor.wire;
	if (cursor.at[0] >> 4 != 4 || header < IPV4_HEADER || header > length ||
	    header > cursor.wire)
		return NUCA_PACKET_MALFORMED;

	if (starts != NULL) {
		starts->ip = cursor.at;
		if (cursor_has(cursor, header))
			starts->after_ip = cursor.at + header;
	}
	packet->bytes = length;
	packet->key.version = 4;
	packet->key.proto = cursor.at[9];
	memcpy(packet->key.src, cursor.at + 12, 4);
	memcpy(packet->key.dst, cursor.at + 16, 4);
	if (__builtin_expect(header > IPV4_HEADER, 0))
		follow_source_route(cursor_skip(cursor_limit(cursor, header), IPV4_HEADER), packet);

	fragment = cursor_be16(cursor, 6);
	if (__builtin_expect(fragment & (IP_MF | IP_OFFMASK), 0)) {
		/* The protocol is part of a datagram's identity in IPv4 only (RFC 791, 3.2). */
		packet->fragment_id = (uint32_t)packet->key.proto << 16 | cursor_be16(cursor, 4);
		packet->fragment =
			fragment & IP_OFFMASK ? NUCA_FRAGMENT_LATER : NUCA_FRAGMENT_FIRST;
		if (packet->fragment == NUCA_FRAGMENT_LATER)
			return NUCA_PACKET_OK;
	}
	/* The cursor ends with the IP packet, so that the link's padding is never read as ports. */
	if (cursor_has(cursor, header))
		parse_transport(cursor_skip(cursor_limit(cursor, length), header), packet);
	return NUCA_PACKET_OK;
}

static inline bool
is_extension(uint8_t proto)
{
	return proto == IPPROTO_HOPOPTS || proto == IPPROTO_ROUTING || proto == IPPROTO_DSTOPTS ||
	       proto == IPPROTO_FRAGMENT || proto == IPPROTO_AH || proto == PROTO_SHIM6;
}

/* The length of the extension header at the cursor. 0 if there is none, or it is cut off. */
static inline uint32_t
extension_length(uint8_t proto, struct cursor cursor)
{
	if (!is_extension(proto) || !cursor_has(cursor, 8))
		return 0;
	if (proto == IPPROTO_AH)
		return (cursor.at[1] + 2U) * 4; /* RFC 4302, 2.2 */
	return proto == IPPROTO_FRAGMENT ? 8 : (cursor.at[1] + 1U) * 8;
}

static void
note_ipv6_fragment(struct cursor header, struct nuca_packet *packet)
{
	uint16_t place = cursor_be16(header, 2);

	/* With neither an offset nor more to come, it is a whole packet (RFC 6946). */
	if ((place & (IPV6_OFFSET_MASK | IPV6_MORE_FRAGMENTS)) == 0)
		return;
	packet->fragment_id = cursor_be32(header, 4);
	packet->fragment = place & IPV6_OFFSET_MASK ? NUCA_FRAGMENT_LATER : NUCA_FRAGMENT_FIRST;
}

/*
 * A payload length of 0 means offload or a jumbogram, or else an empty packet, which the link may
 * have padded. Offload can leave a packet as short as a bare TCP header.
 */
static bool
has_unstated_payload(uint8_t proto, uint32_t wire)
{
	if (proto == IPPROTO_TCP)
		return wire >= IPV6_HEADER + TCP_HEADER;
	return proto != IPPROTO_NONE && wire > IPV6_HEADER + LONGEST_PADDING;
}

enum nuca_verdict
nuca_parse_ipv6(struct cursor cursor, struct nuca_packet *packet, struct header_starts *starts)
{
	uint32_t length;

	if (!cursor_has(cursor, IPV6_HEADER))
		return cursor_lacks(cursor, IPV6_HEADER);
	if (cursor.at[0] >> 4 != 6)
		return NUCA_PACKET_MALFORMED;
	if (starts != NULL)
		starts->ip = cursor.at;
	packet->key.version = 6;
	packet->key.proto = cursor.at[6];
	memcpy(packet->key.src, cursor.at + 8, 16);
	memcpy(packet->key.dst, cursor.at + 24, 16);
	packet->bytes = IPV6_HEADER + cursor_be16(cursor, 4);
	if (packet->bytes == IPV6_HEADER && has_unstated_payload(packet->key.proto, cursor.wire))
		packet->bytes = cursor.wire;

	cursor = cursor_skip(cursor_limit(cursor, packet->bytes), IPV6_HEADER);
	while (packet->fragment != NUCA_FRAGMENT_LATER &&
	       (length = extension_length(packet->key.proto, cursor)) != 0) {
		if (packet->key.proto == IPPROTO_FRAGMENT)
			note_ipv6_fragment(cursor, packet);
		packet->key.proto = cursor.at[0];
		if (!cursor_has(cursor, length))
			return NUCA_PACKET_OK;
		cursor = cursor_skip(cursor, length);
	}
	if (starts != NULL)
		starts->after_ip = cursor.at;
	if (packet->fragment != NUCA_FRAGMENT_LATER)
		parse_transport(cursor, packet);
	return NUCA_PACKET_OK;
}

static uint32_t
at_least(uint32_t length, uint32_t least)
{
	return length >= least ? length : UNUSABLE;
}

/* 0 for a protocol whose header the parser does not know. */
static uint32_t
transport_length(const struct nuca_flow_key *key, struct cursor header)
{
	switch (key->proto) {
	case IPPROTO_TCP:
		return cursor_has(header, TCP_HEADER)
			       ? at_least(header.at[12] / 16 * 4U, TCP_HEADER)
			       : UNUSABLE;
	case IPPROTO_DCCP:
		return cursor_has(header, DCCP_HEADER) ? at_least(header.at[4] * 4U, DCCP_HEADER)
						       : UNUSABLE;
	case IPPROTO_SCTP:
		return SCTP_HEADER;
	case IPPROTO_UDP:
	case IPPROTO_UDPLITE:
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		return SHORT_HEADER;
	default:
		/* The parser stops at one of IPv6's extension headers only if it is cut off. */
		return key->version == 6 && is_extension(key->proto) ? UNUSABLE : 0;
	}
}

void
nuca_parse_set_offsets(struct cursor frame, const struct nuca_packet *packet,
		       struct header_starts starts, struct nuca_packet_offsets *offsets)
{
	uint32_t ip = (uint32_t)(starts.ip - frame.at), after_ip, length;
	uint32_t end = ip + NUCA_MIN(packet->bytes, frame.captured - ip);

	*offsets = (struct nuca_packet_offsets){.ip = ip, .payload = end, .end = end};
	if (starts.after_ip == NULL)
		return;
	after_ip = (uint32_t)(starts.after_ip - frame.at);
	if (packet->fragment == NUCA_FRAGMENT_LATER) {
		offsets->payload = after_ip;
		return;
	}
	frame.captured = end;
	length = transport_length(&packet->key, cursor_skip(frame, after_ip));
	if (length > end - after_ip)
		return;
	offsets->transport = after_ip;
	offsets->payload = after_ip + length;
}
