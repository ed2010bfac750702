/* SPDX-License-Identifier: BSD-3-Clause */
/* The parser's entry points, and the headers that lie between the link's and IP's. */
#include "flow/parse_step.h"

#define VLAN_ID_MASK 0xfff
#define LLC_SAP_IP 0x06
#define MACSEC_HAS_SCI 0x20
#define MACSEC_ENCRYPTED 0x08
#define ARISTA_TIME_STAMP 1

static inline int
step_vlan(struct cursor *cursor, struct nuca_flow_key *key)
{
	uint16_t id = cursor_has(*cursor, 2) ? cursor_be16(*cursor, 0) & VLAN_ID_MASK : 0;

	/* An ID of 0 carries only a priority. */
	if (key->vlan == 0)
		key->vlan = id;
	else if (id != 0)
		key->inner_vlan = id;
	return step_over(cursor, 4, 2);
}

static int
step_llc(struct cursor *cursor)
{
	static const uint8_t snap[] = {0xaa, 0xaa, 0x03, 0x00, 0x00};
	const uint8_t *llc = cursor->at;
	int type;

	if (!cursor_has(*cursor, 3))
		return next_lacking(*cursor, 3);
	if (llc[0] == LLC_SAP_IP && llc[1] == LLC_SAP_IP && llc[2] == snap[2])
		return step_to(cursor, 3, ETH_P_IP);
	if (memcmp(llc, snap, 3) != 0)
		return NEXT_OTHER;
	type = step_over(cursor, 8, 6);
	/* SNAP's protocol ID is an EtherType only under the OUIs of RFC 1042 and 802.1H. */
	if (type >= 0 && (memcmp(llc, snap, sizeof(snap)) != 0 || (llc[5] != 0 && llc[5] != 0xf8)))
		return NEXT_OTHER;
	return only_ether_type(type);
}

/* IEEE 802.1AE, 9.3. The check value after the data is left out by the IP length. */
static int
step_macsec(struct cursor *cursor)
{
	uint32_t tag = cursor->at[0] & MACSEC_HAS_SCI ? 14 : 6;

	return cursor->at[0] & MACSEC_ENCRYPTED ? NEXT_OTHER : step_over(cursor, tag + 2, tag);
}

/* RFC 8300, 2.2. The length counts the base and service path headers too. */
static int
step_nsh(struct cursor *cursor)
{
	uint32_t length = (cursor->at[1] & 0x3fU) * 4;

	return length < 8 ? NEXT_MALFORMED
			  : step_to(cursor, length, by_nsh_protocol(cursor->at[3]));
}

/* A version, a number of four-byte options, of which there is at least one, and the options. */
static int
step_cisco_metadata(struct cursor *cursor)
{
	uint32_t length = 2 + 4U * NUCA_MAX(cursor->at[1], 1);

	return step_over(cursor, length + 2, length);
}

/* A subtype, then a version whose third digit says if the time has 64 bits or 48. */
static int
step_arista(struct cursor *cursor)
{
	uint32_t format = cursor->at[3] >> 4, length = format == 1 ? 12 : 10;

	if (cursor_be16(*cursor, 0) != ARISTA_TIME_STAMP || (format != 1 && format != 2))
		return NEXT_OTHER;
	return step_over(cursor, length + 2, length);
}

/* RFC 6325, 3.1. */
static int
step_trill(struct cursor *cursor)
{
	return step_to(cursor, 6 + (cursor_be16(*cursor, 0) >> 6 & 0x1fU) * 4, NEXT_ETHERNET);
}

static const struct {
	uint16_t type;
	struct header header;
} by_ether_type[] = {
	{ETH_P_MPLS_UC, STEP(0, 0, nuca_step_mpls)},
	{ETH_P_MPLS_MC, STEP(0, 0, nuca_step_mpls)},
	{ETH_P_PPP_SES, FIXED(6, NEXT_PPP)},
	{NEXT_PPP, STEP(0, 0, nuca_step_ppp)},
	{ETH_P_8021AH, FIXED(4, NEXT_ETHERNET)},
	{ETH_P_MACSEC, STEP(0, 1, step_macsec)},
	{ETH_P_NSH, STEP(0, 4, step_nsh)},
	{ETH_P_EDSA, STEP(2, 1, step_marvell_tag)},
	{0x22f3, STEP(0, 2, step_trill)},
	{0x6559, FIXED(0, NEXT_LINK_OF(FRAME_RELAY))},
	{0x8903, FIXED(2, NEXT_ETHERNET)}, /* FabricPath */
	{0x8909, STEP(0, 2, step_cisco_metadata)},
	{0x8926, STEP(4, 0, step_type)}, /* VN-Tag */
	{0x893f, STEP(6, 0, step_type)}, /* E-Tag */
	{0xd28b, STEP(0, 4, step_arista)},
};

static int
step_rare(int next, struct cursor *cursor)
{
	if (next >= NEXT_LINK)
		return nuca_step_link((unsigned)(next - NEXT_LINK), cursor);
	if (next <= ETH_DATA_LEN)
		return step_llc(cursor);
	for (size_t i = 0; i < NUCA_COUNT(by_ether_type); i++)
		if (by_ether_type[i].type == next)
			return step_by(&by_ether_type[i].header, cursor);
	return NEXT_OTHER;
}

/* The cursor is copied for the rare steps, so that it stays in registers for the common ones. */
static inline int
step(int next, struct cursor *cursor, struct nuca_flow_key *key)
{
	struct cursor copy = *cursor;

	if (next == NEXT_ETHERNET)
		return step_over(cursor, ETH_HLEN, ETH_HLEN - 2);
	if (is_vlan_tag(next))
		return step_vlan(cursor, key);
	next = step_rare(next, &copy);
	*cursor = copy;
	return next;
}

/* No step leads back to itself without consuming bytes, so any stack of headers comes to an end. */
__attribute__((noinline)) enum nuca_verdict
nuca_parse_from(int next, struct cursor cursor, struct nuca_packet *packet,
		struct header_starts *starts)
{
	for (; next >= 0; next = step(next, &cursor, &packet->key)) {
		if (next == ETH_P_IP)
			return nuca_parse_ipv4(cursor, packet, starts);
		if (next == ETH_P_IPV6)
			return nuca_parse_ipv6(cursor, packet, starts);
	}
	return (enum nuca_verdict)(-next);
}

static inline enum nuca_verdict
parse(unsigned link, struct cursor cursor, struct nuca_packet *packet, struct header_starts *starts)
{
	uint16_t type;

	memset(packet, 0, offsetof(struct nuca_packet, time_ns));
	if (link != NUCA_LINK_ETHERNET || !cursor_has(cursor, ETH_HLEN))
		return nuca_parse_from(next_link(link), cursor, packet, starts);
	type = cursor_be16(cursor, ETH_HLEN - 2);
	cursor = cursor_skip(cursor, ETH_HLEN);
	if (type == ETH_P_IP)
		return nuca_parse_ipv4(cursor, packet, starts);
	if (type == ETH_P_IPV6)
		return nuca_parse_ipv6(cursor, packet, starts);
	return nuca_parse_from(type, cursor, packet, starts);
}

enum nuca_verdict
nuca_packet_parse(unsigned link, const void *frame, uint32_t captured, uint32_t wire_length,
		  struct nuca_packet *packet)
{
	return parse(link, cursor_on(frame, captured, wire_length), packet, NULL);
}

enum nuca_verdict
nuca_packet_parse_offsets(unsigned link, const void *frame, uint32_t captured, uint32_t wire_length,
			  struct nuca_packet *packet, struct nuca_packet_offsets *offsets)
{
	struct cursor cursor = cursor_on(frame, captured, wire_length);
	struct header_starts starts = {0};
	enum nuca_verdict verdict = parse(link, cursor, packet, &starts);

	if (verdict == NUCA_PACKET_OK)
		nuca_parse_set_offsets(cursor, packet, starts, offsets);
	return verdict;
}

uint16_t
nuca_packet_ether_type(unsigned link, const void *frame, uint32_t captured, uint32_t wire_length)
{
	struct cursor cursor = cursor_on(frame, captured, wire_length);
	struct nuca_flow_key key = {0};
	int last = NEXT_LINK;

	for (int next = next_link(link); next >= 0; next = step(next, &cursor, &key))
		last = next;
	if (last >= NEXT_LINK)
		return 0;
	return last <= ETH_DATA_LEN ? NUCA_ETHER_TYPE_LLC : (uint16_t)last;
}
