/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * MPLS does not name its payload. That may be IP, or a pseudowire's Ethernet frame with or without
 * a control word. The first four bits cannot tell, since a MAC address may start with any (RFC
 * 4928). So the bytes are read in each way, and the reading that fits them best is taken.
 */
#include "flow/parse_step.h"

#define MPLS_BOTTOM 1
#define CONTROL_WORD 4
#define IPV4_HEADER 20
#define IPV6_HEADER 40
#define FRAME_CHECKSUM 4
#define LONGEST_TRAILER 32
/* A control word, an Ethernet header with two tags, and IPv6's header. */
#define ENOUGH_TO_JUDGE (CONTROL_WORD + ETH_HLEN + 8 + IPV6_HEADER)

enum fit {
	FIT_NONE,
	FIT_TYPE,   /* an EtherType that may lead to IP */
	FIT_LIKELY, /* an IP header, but for what offload, anonymising or slicing changes */
	FIT_EXACT,
};

static bool
checksum_holds(struct cursor cursor, uint32_t header)
{
	uint32_t sum = 0;

	if (!cursor_has(cursor, header))
		return false;
	for (uint32_t at = 0; at < header; at += 2)
		sum += cursor_be16(cursor, at);
	return sum % UINT16_MAX == 0;
}

static bool
fills_frame(struct cursor cursor, uint32_t length)
{
	return length == cursor.wire || length + FRAME_CHECKSUM == cursor.wire;
}

static enum fit
ipv4_fit(struct cursor cursor)
{
	uint32_t header, length;

	if (!cursor_has(cursor, IPV4_HEADER) || cursor.at[0] >> 4 != 4)
		return FIT_NONE;
	header = (cursor.at[0] & 0xfU) * 4;
	length = cursor_be16(cursor, 2);
	if (header < IPV4_HEADER || (length < header && length != 0))
		return FIT_NONE;
	if (checksum_holds(cursor, header))
		return length <= cursor.wire ? FIT_EXACT : FIT_LIKELY;
	/* No unicast MAC address starts with 0x45, the first byte of a header without options. */
	if (header == IPV4_HEADER && length <= cursor.wire)
		return FIT_LIKELY;
	return fills_frame(cursor, length) ? FIT_LIKELY : FIT_NONE;
}

/* Global addresses are in 2000::/3, and local ones start with 0xfc to 0xfe. */
static bool
is_usual_ipv6(const uint8_t *address)
{
	return address[0] >> 5 == 1 || (address[0] >= 0xfc && address[0] <= 0xfe);
}

/* IPv6 has no header checksum, so it is judged by its length and by likely addresses. */
static enum fit
ipv6_fit(struct cursor cursor)
{
	uint32_t length;

	if (!cursor_has(cursor, IPV6_HEADER) || cursor.at[0] >> 4 != 6)
		return FIT_NONE;
	length = IPV6_HEADER + cursor_be16(cursor, 4);
	if (!is_usual_ipv6(cursor.at + 8))
		return fills_frame(cursor, length) ? FIT_LIKELY : FIT_NONE;
	if (fills_frame(cursor, length))
		return FIT_EXACT;
	return is_usual_ipv6(cursor.at + 24) || cursor.wire - length <= LONGEST_TRAILER ? FIT_LIKELY
											: FIT_NONE;
}

static bool
starts_with(struct cursor cursor, const char *bytes, uint32_t count)
{
	return cursor_has(cursor, count) && memcmp(cursor.at, bytes, count) == 0;
}

static enum fit
ethernet_fit(struct cursor cursor, uint32_t offset)
{
	int type = step_over(&cursor, offset + ETH_HLEN, offset + ETH_HLEN - 2);

	while (is_vlan_tag(type))
		type = step_over(&cursor, 4, 2);
	switch (type) {
	case ETH_P_IP:
		return ipv4_fit(cursor);
	case ETH_P_IPV6:
		return ipv6_fit(cursor);
	case ETH_P_ARP:
		return starts_with(cursor, "\x00\x01\x08\x00\x06\x04", 6) ? FIT_EXACT : FIT_NONE;
	case ETH_P_MPLS_UC:
	case ETH_P_PPP_SES:
	case ETH_P_8021AH:
	case ETH_P_MACSEC:
	case ETH_P_NSH:
		return FIT_TYPE;
	case 0 ... ETH_DATA_LEN:
		return starts_with(cursor, "\xaa\xaa\x03", 3) ? FIT_LIKELY : FIT_NONE;
	default:
		return FIT_NONE;
	}
}

/* Ethernet wins a tie with IP, because its EtherType had to fit as well. */
static int
step_payload(struct cursor *cursor)
{
	bool may_have_word = cursor_has(*cursor, 1) && cursor->at[0] >> 4 == 0;
	enum fit with_word = may_have_word ? ethernet_fit(*cursor, CONTROL_WORD) : FIT_NONE;
	enum fit without_word = ethernet_fit(*cursor, 0);
	enum fit ipv4 = ipv4_fit(*cursor), ipv6 = ipv6_fit(*cursor);

	if (ipv4 > without_word || ipv6 > without_word)
		return ipv4 > ipv6 ? ETH_P_IP : ETH_P_IPV6;
	/* A frame with one VLAN tag also reads as a control word and a frame with none. */
	if (without_word != FIT_NONE && without_word >= with_word)
		return NEXT_ETHERNET;
	if (with_word == FIT_NONE && cursor->captured < NUCA_MIN(cursor->wire, ENOUGH_TO_JUDGE))
		return NEXT_TRUNCATED;
	return may_have_word ? step_to(cursor, CONTROL_WORD, NEXT_ETHERNET) : NEXT_OTHER;
}

int
nuca_step_mpls(struct cursor *cursor)
{
	bool bottom;

	do {
		if (!cursor_has(*cursor, 4))
			return next_lacking(*cursor, 4);
		bottom = cursor->at[2] & MPLS_BOTTOM;
		*cursor = cursor_skip(*cursor, 4);
	} while (!bottom);
	return cursor->wire > 0 ? step_payload(cursor) : NEXT_MALFORMED;
}

/*
 * L2TPv3 does not name its payload either, nor say if a cookie of 4 or 8 bytes and a sublayer of 4
 * come first (RFC 3931, 4.1). PPP, HDLC and Frame Relay usually put 4 more before IP.
 */
int
nuca_step_l2tp_session(struct cursor *cursor)
{
	enum fit best = FIT_NONE;
	uint32_t best_at = 0;
	int next = NEXT_OTHER;

	for (uint32_t at = 0; at <= 16 && cursor_has(*cursor, at); at += 4) {
		struct cursor payload = cursor_skip(*cursor, at);
		enum fit ethernet = ethernet_fit(payload, 0);
		enum fit ip = NUCA_MAX(ipv4_fit(payload), ipv6_fit(payload));

		if (ethernet <= best && ip <= best)
			continue;
		best = NUCA_MAX(ethernet, ip);
		best_at = at;
		next = ethernet == best ? NEXT_ETHERNET : NEXT_LINK_OF(RAW);
	}
	if (best != FIT_EXACT && cursor->captured < NUCA_MIN(cursor->wire, 8 + ENOUGH_TO_JUDGE))
		return NEXT_TRUNCATED;
	return step_to(cursor, best_at, next);
}
