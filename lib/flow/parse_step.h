/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parser reaches IP in steps. Each step skips one header and returns what comes next: an
 * EtherType, an 802.3 length, or one of the values below.
 */
#ifndef NUCA_FLOW_PARSE_STEP_H
#define NUCA_FLOW_PARSE_STEP_H

#include <linux/if_ether.h>

#include "flow/cursor.h"

enum {
	/* These four end the parse, and are the negatives of its verdicts. */
	NEXT_OTHER = -NUCA_PACKET_NOT_IP,
	NEXT_TRUNCATED = -NUCA_PACKET_TRUNCATED,
	NEXT_MALFORMED = -NUCA_PACKET_MALFORMED,
	NEXT_UNKNOWN_LINK = -NUCA_PACKET_UNKNOWN_LINK,
	NEXT_GRE = -5,	     /* only from the table of tunnels */
	NEXT_LINK = 0x10000, /* plus a link type, whose header follows */
	NEXT_ETHERNET = ETH_P_TEB,
	NEXT_LLC = ETH_P_802_2,
	NEXT_PPP = 0x880b,
};

#define NEXT_LINK_OF(name) (NEXT_LINK + NUCA_LINK_##name)

typedef int parse_step(struct cursor *cursor);

/* A row in the tables of link types, tags and tunnels. */
struct header {
	uint8_t skip;  /* bytes that say nothing to the parser */
	uint8_t reads; /* bytes after those that `step` may read without asking cursor_has() */
	int next;      /* what follows, if there is no step */
	parse_step *step;
};

/* clang-format off */
#define FIXED(skip, next) {skip, 0, next, NULL}
#define STEP(skip, reads, step) {skip, reads, 0, step}
/* clang-format on */

static inline int
next_lacking(struct cursor cursor, uint32_t bytes)
{
	return -(int)cursor_lacks(cursor, bytes);
}

static inline int
next_link(uint32_t link)
{
	return link <= UINT16_MAX ? NEXT_LINK + (int)link : NEXT_UNKNOWN_LINK;
}

/* For a field in which small numbers are not 802.3 lengths. */
static inline int
only_ether_type(int next)
{
	return next >= 0 && next < ETH_P_802_3_MIN ? NEXT_OTHER : next;
}

/* Steps over a header of `length` bytes that `next` follows. */
static inline int
step_to(struct cursor *cursor, uint32_t length, int next)
{
	if (!cursor_has(*cursor, length))
		return next_lacking(*cursor, length);
	*cursor = cursor_skip(*cursor, length);
	return next;
}

/* Steps over a header of `length` bytes that has an EtherType at `type_at`. */
static inline int
step_over(struct cursor *cursor, uint32_t length, uint32_t type_at)
{
	if (!cursor_has(*cursor, length))
		return next_lacking(*cursor, length);
	return step_to(cursor, length, cursor_be16(*cursor, type_at));
}

static inline int
step_by(const struct header *header, struct cursor *cursor)
{
	if (!cursor_has(*cursor, header->skip + header->reads))
		return next_lacking(*cursor, header->skip + header->reads);
	*cursor = cursor_skip(*cursor, header->skip);
	return header->step != NULL ? header->step(cursor) : header->next;
}

static inline int
step_type(struct cursor *cursor)
{
	return step_over(cursor, 2, 0);
}

/* One bit says that a Marvell switch's tag has replaced an 802.1Q tag, and kept its ID. */
static inline int
step_marvell_tag(struct cursor *cursor)
{
	return cursor->at[0] & 0x20 ? step_to(cursor, 2, ETH_P_8021Q) : step_over(cursor, 6, 4);
}

static inline int
by_ip_version(struct cursor cursor, int otherwise)
{
	if (!cursor_has(cursor, 1))
		return next_lacking(cursor, 1);
	if (cursor.at[0] >> 4 == 4)
		return ETH_P_IP;
	return cursor.at[0] >> 4 == 6 ? ETH_P_IPV6 : otherwise;
}

/* The payloads of NSH and of VXLAN-GPE have the same numbers (RFC 8300, 11.2.5). */
static inline int
by_nsh_protocol(uint8_t protocol)
{
	static const int types[] = {NEXT_OTHER,	   ETH_P_IP,  ETH_P_IPV6,
				    NEXT_ETHERNET, ETH_P_NSH, ETH_P_MPLS_UC};

	return protocol < NUCA_COUNT(types) ? types[protocol] : NEXT_OTHER;
}

static inline bool
is_vlan_tag(int type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1 ||
	       type == ETH_P_QINQ2;
}

NUCA_FLOW_LOCAL int nuca_step_link(unsigned link, struct cursor *cursor);
NUCA_FLOW_LOCAL parse_step nuca_step_mpls, nuca_step_l2tp_session, nuca_step_ppp, nuca_step_to_snap;
/* Each of these is only for a row, whose `reads` must be 2 for 802.11 and 8 for the others. */
NUCA_FLOW_LOCAL parse_step nuca_step_wifi, nuca_step_radiotap, nuca_step_ppi, nuca_step_prism;

/* Takes every step from `next` on, and parses the IP packet. `packet` must be zeroed first. */
NUCA_FLOW_LOCAL enum nuca_verdict nuca_parse_from(int next, struct cursor cursor,
						  struct nuca_packet *packet,
						  struct header_starts *starts);

#endif
