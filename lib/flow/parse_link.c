/* SPDX-License-Identifier: BSD-3-Clause */
/* The link types of capture files, each with the step over its header. */
#include "flow/parse_step.h"

#define DEVICE_RADIOTAP 803 /* Linux's ARPHRD_ numbers */
#define DEVICE_NETLINK 824
#define PPP_ALL_STATIONS 0xff03
#define PPP_IPV4 0x21
#define PPP_BRIDGED 0x31
#define PPP_IPV6 0x57
#define PPP_MPLS 0x281
#define PPP_MPLS_MULTICAST 0x283
#define HDLC_UNICAST 0x0f
#define HDLC_BROADCAST 0x8f
#define NFLOG_PACKET_HEADER 1
#define NFLOG_PAYLOAD 9
#define NFLOG_TYPE_MASK 0x3fff
#define PKTAP_PACKET 1
#define ERF_HEADER 16
#define ERF_MORE_HEADERS 0x80
#define JUNIPER_MAGIC "MGC"
#define JUNIPER_NO_LINK_HEADER 0x02
#define JUNIPER_EXTENSIONS 0x80
#define ARCNET_IPV6 0xc4
#define ARCNET_IPV4 0xd4
#define ARCNET_OLD_IPV4 0xf0
#define ARCNET_EXCEPTION 0xff
#define Q922_UNNUMBERED 0x03

static int
by_address_family(uint32_t family)
{
	switch (family) {
	case 2:
		return ETH_P_IP;
	case 10: /* Linux */
	case 23: /* Windows */
	case 24: /* NetBSD, OpenBSD */
	case 26: /* Solaris */
	case 28: /* FreeBSD */
	case 30: /* macOS */
		return ETH_P_IPV6;
	default:
		return NEXT_OTHER;
	}
}

static int
step_raw(struct cursor *cursor)
{
	return by_ip_version(*cursor, NEXT_MALFORMED);
}

static int
by_cooked_type(int type, uint16_t device)
{
	if (device == DEVICE_NETLINK)
		return NEXT_OTHER;
	if (device == DEVICE_RADIOTAP)
		return next_link(NUCA_LINK_RADIOTAP);
	/* Small values are not 802.3 lengths here, but Linux's own protocol numbers. */
	return type == ETH_P_802_2 ? NEXT_LLC : only_ether_type(type);
}

static int
step_cooked(struct cursor *cursor)
{
	return step_to(cursor, 16,
		       by_cooked_type(cursor_be16(*cursor, 14), cursor_be16(*cursor, 2)));
}

static int
step_cooked2(struct cursor *cursor)
{
	return step_to(cursor, 20,
		       by_cooked_type(cursor_be16(*cursor, 0), cursor_be16(*cursor, 8)));
}

static int
step_loopback(struct cursor *cursor)
{
	/* Some systems put an EtherType in the last two bytes, in place of an address family. */
	uint16_t type = cursor_be16(*cursor, 2);

	if (type == ETH_P_IP || type == ETH_P_IPV6)
		return step_to(cursor, 4, type);
	return step_to(cursor, 4, by_address_family(cursor_either32(*cursor, 0)));
}

/* The address and control bytes may be left out, and the protocol cut to its odd byte. */
int
nuca_step_ppp(struct cursor *cursor)
{
	int protocol;

	if (cursor_has(*cursor, 1) && cursor->at[0] == PPP_ALL_STATIONS >> 8 &&
	    (protocol = step_over(cursor, 2, 0)) != PPP_ALL_STATIONS)
		return protocol < 0 ? protocol : NEXT_OTHER;
	if (cursor_has(*cursor, 1) && cursor->at[0] & 1)
		protocol = step_to(cursor, 1, cursor->at[0]);
	else
		protocol = step_over(cursor, 2, 0);
	switch (protocol) {
	case PPP_IPV4:
		return ETH_P_IP;
	case PPP_IPV6:
		return ETH_P_IPV6;
	case PPP_MPLS:
	case PPP_MPLS_MULTICAST:
		return ETH_P_MPLS_UC;
	case PPP_BRIDGED: /* RFC 3518, 4.2: flags, then the kind of LAN, where 1 is Ethernet */
		protocol = step_over(cursor, 2, 0);
		return protocol < 0		? protocol
		       : (protocol & 0xff) == 1 ? NEXT_ETHERNET
						: NEXT_OTHER;
	default:
		return protocol < 0 ? protocol : NEXT_OTHER;
	}
}

static int
step_cisco_hdlc(struct cursor *cursor)
{
	return only_ether_type(step_over(cursor, 4, 2));
}

/* A serial line carries PPP or Cisco's HDLC, and the address byte tells which. */
static int
step_serial(struct cursor *cursor)
{
	if (cursor_has(*cursor, 1) &&
	    (cursor->at[0] == HDLC_UNICAST || cursor->at[0] == HDLC_BROADCAST))
		return step_cisco_hdlc(cursor);
	return nuca_step_ppp(cursor);
}

/*
 * An address family, then attributes with a length and a type in the capturing system's byte order.
 * No type is 0 or above 63, flags apart, so the place of its low byte shows that order.
 */
static int
step_nflog(struct cursor *cursor)
{
	int next = by_address_family(cursor->at[0]);

	*cursor = cursor_skip(*cursor, 4);
	while (cursor_has(*cursor, 4)) {
		bool big = (cursor->at[2] & 0x3f) == 0;
		uint32_t length = big ? cursor_be16(*cursor, 0) : cursor_le16(*cursor, 0);
		uint32_t type = big ? cursor_be16(*cursor, 2) : cursor_le16(*cursor, 2);

		if (length < 4)
			return NEXT_MALFORMED;
		if ((type & NFLOG_TYPE_MASK) == NFLOG_PAYLOAD) {
			*cursor = cursor_limit(*cursor, length);
			return step_to(cursor, 4, next);
		}
		length = (uint32_t)nuca_align_up(length, 4);
		if (!cursor_has(*cursor, length))
			return next_lacking(*cursor, length);
		/* The bridge and netdev families carry any protocol, and name it here. */
		if (type == NFLOG_PACKET_HEADER && length >= 8 && next == NEXT_OTHER)
			next = only_ether_type(cursor_be16(*cursor, 4));
		*cursor = cursor_skip(*cursor, length);
	}
	return cursor->wire == 0 ? NEXT_OTHER : next_lacking(*cursor, 4);
}

/* Each BSD has a header of its own length, which the first byte gives without the padding. */
static int
step_pflog(struct cursor *cursor)
{
	int next;

	if (cursor->at[0] < 2)
		return NEXT_MALFORMED;
	next = step_to(cursor, (uint32_t)nuca_align_up(cursor->at[0], 4),
		       by_address_family(cursor->at[1]));
	/* After NAT64 the packet is not of the family that the header names. */
	return next < 0 ? next : by_ip_version(*cursor, NEXT_MALFORMED);
}

/* The header's length, the kind of record, and the link type of what follows. */
static int
step_pktap(struct cursor *cursor)
{
	if (cursor_either32(*cursor, 0) < 12)
		return NEXT_MALFORMED;
	if (cursor_either32(*cursor, 4) != PKTAP_PACKET)
		return NEXT_OTHER;
	return step_to(cursor, cursor_either32(*cursor, 0), next_link(cursor_either32(*cursor, 8)));
}

static int
step_erf_payload(struct cursor *cursor, unsigned type)
{
	switch (type) {
	case 2: /* Ethernet: plain, and with three kinds of classification */
	case 11:
	case 16:
	case 20:
		return step_to(cursor, 2, NEXT_ETHERNET);
	case 1: /* packets over SONET, likewise */
	case 10:
	case 15:
	case 19:
		return step_serial(cursor);
	case 5: /* HDLC on one of many channels */
	case 17:
		return step_to(cursor, 4, next_link(NUCA_LINK_PPP_SERIAL));
	case 22:
	case 23:
		return step_raw(cursor);
	case 13: /* counters, metadata and padding */
	case 14:
	case 27:
	case 48:
		return NEXT_OTHER;
	default:
		return NEXT_UNKNOWN_LINK;
	}
}

/* The top bit of the type, and of each extension header, says that an extension header follows. */
static int
step_erf(struct cursor *cursor)
{
	uint32_t length = ERF_HEADER;
	uint8_t type = cursor->at[8];

	for (uint8_t last = type; last & ERF_MORE_HEADERS; length += 8) {
		if (!cursor_has(*cursor, length + 8))
			return next_lacking(*cursor, length + 8);
		last = cursor->at[length];
	}
	*cursor = cursor_skip(*cursor, length);
	return step_erf_payload(cursor, type & ~ERF_MORE_HEADERS);
}

/* Where the router has removed the Ethernet header, a number of its own names the protocol. */
static int
step_juniper_protocol(struct cursor *cursor)
{
	static const int types[] = {NEXT_OTHER, NEXT_OTHER,    ETH_P_IP,
				    ETH_P_IP,	ETH_P_MPLS_UC, ETH_P_MPLS_UC,
				    ETH_P_IPV6, ETH_P_IPV6,    ETH_P_MPLS_UC};
	uint32_t protocol;

	if (!cursor_has(*cursor, 4))
		return next_lacking(*cursor, 4);
	protocol = cursor_either32(*cursor, 0);
	*cursor = cursor_skip(*cursor, 4);
	if (protocol < NUCA_COUNT(types) && types[protocol] != NEXT_OTHER)
		return types[protocol];
	return protocol == 0 ? by_ip_version(*cursor, NEXT_OTHER) : NEXT_OTHER;
}

static int
step_juniper(struct cursor *cursor)
{
	uint32_t length = 4;
	uint8_t flags = cursor->at[3];
	int next;

	if (memcmp(cursor->at, JUNIPER_MAGIC, 3) != 0)
		return NEXT_MALFORMED;
	if (flags & JUNIPER_EXTENSIONS)
		length += 2 + cursor_be16(*cursor, 4);
	next = step_to(cursor, length, NEXT_ETHERNET);
	return next >= 0 && flags & JUNIPER_NO_LINK_HEADER ? step_juniper_protocol(cursor) : next;
}

static int
step_ipoib(struct cursor *cursor)
{
	return only_ether_type(step_over(cursor, 4, 0));
}

static int
step_ipnet(struct cursor *cursor)
{
	return step_to(cursor, 24, by_address_family(cursor->at[1]));
}

/*
 * RFC 1201, 3: a protocol, a split flag and a sequence number, which an exception frame repeats.
 * The parts of a split packet after the first have even flags. RFC 1051 has only the protocol.
 */
static int
step_arcnet(struct cursor *cursor)
{
	uint8_t protocol = cursor->at[0];
	uint32_t length = cursor->at[1] == ARCNET_EXCEPTION ? 8 : 4;

	if (protocol == ARCNET_OLD_IPV4)
		return step_to(cursor, 1, ETH_P_IP);
	if (!cursor_has(*cursor, length))
		return next_lacking(*cursor, length);
	if ((protocol != ARCNET_IPV4 && protocol != ARCNET_IPV6) ||
	    (cursor->at[length - 3] != 0 && cursor->at[length - 3] % 2 == 0))
		return NEXT_OTHER;
	return step_to(cursor, length, protocol == ARCNET_IPV4 ? ETH_P_IP : ETH_P_IPV6);
}

/* RFC 2427, 4: an NLPID, which may lead to SNAP. The OUI of 802.1 has bridged Ethernet frames. */
static int
step_nlpid(struct cursor *cursor)
{
	switch (cursor->at[0]) {
	case 0xcc:
	case 0x8e:
		return step_to(cursor, 1, NEXT_LINK_OF(RAW));
	case 0xcf:
		return step_to(cursor, 1, NEXT_PPP);
	case 0x80:
		if (!cursor_has(*cursor, 6))
			return next_lacking(*cursor, 6);
		if (cursor_be32(*cursor, 1) == 0x0080c200 &&
		    (cursor->at[5] == 1 || cursor->at[5] == 7))
			return step_to(cursor, 6, NEXT_ETHERNET);
		return cursor_be32(*cursor, 0) == 0x80000000
			       ? only_ether_type(step_over(cursor, 6, 4))
			       : NEXT_OTHER;
	default:
		return NEXT_OTHER;
	}
}

/*
 * The address has two to four bytes, of which the last is odd. Cisco puts an EtherType after it,
 * and the IETF a control byte and perhaps one of padding.
 */
static int
step_frame_relay(struct cursor *cursor)
{
	uint32_t address = cursor->at[1] & 1 ? 2 : cursor->at[2] & 1 ? 3 : 4;

	if (!cursor_has(*cursor, address + 3))
		return next_lacking(*cursor, address + 3);
	*cursor = cursor_skip(*cursor, address);
	if (cursor->at[0] != Q922_UNNUMBERED)
		return only_ether_type(step_type(cursor));
	*cursor = cursor_skip(*cursor, cursor->at[1] == 0 ? 2 : 1);
	return step_nlpid(cursor);
}

static const struct header links[] = {
	[NUCA_LINK_NULL] = STEP(0, 4, step_loopback),
	[NUCA_LINK_ETHERNET] = STEP(12, 0, step_type),
	[NUCA_LINK_ARCNET] = STEP(2, 2, step_arcnet),
	[NUCA_LINK_PPP] = STEP(0, 0, step_serial),
	[NUCA_LINK_FDDI] = FIXED(13, NEXT_LLC),
	[NUCA_LINK_RAW_OLD] = STEP(0, 0, step_raw),
	[NUCA_LINK_RAW_OPENBSD] = STEP(0, 0, step_raw),
	[NUCA_LINK_PPP_SERIAL] = STEP(0, 0, step_serial),
	[NUCA_LINK_PPPOE] = FIXED(0, ETH_P_PPP_SES),
	[NUCA_LINK_RAW] = STEP(0, 0, step_raw),
	[NUCA_LINK_CISCO_HDLC] = STEP(0, 0, step_cisco_hdlc),
	[NUCA_LINK_WIFI] = STEP(0, 2, nuca_step_wifi),
	[NUCA_LINK_FRAME_RELAY] = STEP(0, 3, step_frame_relay),
	[NUCA_LINK_LOOP] = STEP(0, 4, step_loopback),
	[NUCA_LINK_COOKED] = STEP(0, 16, step_cooked),
	[NUCA_LINK_PFLOG] = STEP(0, 2, step_pflog),
	[NUCA_LINK_PRISM] = STEP(0, 8, nuca_step_prism),
	[NUCA_LINK_RADIOTAP] = STEP(0, 8, nuca_step_radiotap),
	[NUCA_LINK_ARCNET_LINUX] = STEP(4, 2, step_arcnet),
	[NUCA_LINK_PKTAP_MACOS] = STEP(0, 12, step_pktap),
	[NUCA_LINK_AVS] = STEP(0, 8, nuca_step_prism),
	[NUCA_LINK_JUNIPER_ETHERNET] = STEP(0, 6, step_juniper),
	[NUCA_LINK_PPI] = STEP(0, 8, nuca_step_ppi),
	[NUCA_LINK_ERF] = STEP(0, ERF_HEADER, step_erf),
	[NUCA_LINK_PPP_DIRECTED] = STEP(1, 0, step_serial),
	[NUCA_LINK_CISCO_HDLC_DIRECTED] = STEP(1, 0, step_serial),
	[NUCA_LINK_FRAME_RELAY_DIRECTED] = STEP(1, 3, step_frame_relay),
	[NUCA_LINK_IPNET] = STEP(0, 2, step_ipnet),
	[NUCA_LINK_IPV4] = STEP(0, 0, step_raw),
	[NUCA_LINK_IPV6] = STEP(0, 0, step_raw),
	[NUCA_LINK_NFLOG] = STEP(0, 4, step_nflog),
	[NUCA_LINK_IPOIB] = STEP(40, 0, step_ipoib),
	[NUCA_LINK_PKTAP] = STEP(0, 12, step_pktap),
	[NUCA_LINK_COOKED2] = STEP(0, 20, step_cooked2),
	[NUCA_LINK_DSA_BROADCOM] = STEP(16, 0, step_type),
	[NUCA_LINK_DSA_BROADCOM_PREPENDED] = STEP(16, 0, step_type),
	[NUCA_LINK_DSA_MARVELL] = STEP(12, 1, step_marvell_tag),
	[NUCA_LINK_EDSA_MARVELL] = STEP(16, 1, step_marvell_tag),
};

bool
nuca_link_supported(unsigned link)
{
	return link < NUCA_COUNT(links) && (links[link].step != NULL || links[link].next != 0);
}

int
nuca_step_link(unsigned link, struct cursor *cursor)
{
	return nuca_link_supported(link) ? step_by(&links[link], cursor) : NEXT_UNKNOWN_LINK;
}
