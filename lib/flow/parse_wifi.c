/* SPDX-License-Identifier: BSD-3-Clause */
/* IEEE 802.11 data frames, and the headers about the radio that captures put before them. */
#include "flow/parse_step.h"

#define WIFI_HEADER 24
#define WIFI_KIND_MASK 0x4f /* the version, the type, and the subtypes that have no body */
#define WIFI_DATA 0x08
#define WIFI_QOS 0x80
#define WIFI_FOUR_ADDRESSES 0x03
#define WIFI_HT_CONTROL 0x80
#define FURTHEST_SNAP 34

#define RADIO_HEADER 8
#define RADIOTAP_HAS_TIME 0x01
#define RADIOTAP_HAS_FLAGS 0x02
#define RADIOTAP_MORE_WORDS 0x80
#define RADIOTAP_BAD_CHECKSUM 0x40
#define PPI_ALIGNED 0x01
#define PPI_WIFI_COMMON 2
#define PPI_BAD_CHECKSUM 0x04

/*
 * Before the body's SNAP header there may be a driver's padding, the IV of a frame that the card
 * has decrypted, an aggregate's subframe header, and mesh control. The flags do not reliably
 * announce these, so the header is searched for. An encrypted body has none.
 */
int
nuca_step_to_snap(struct cursor *cursor)
{
	static const uint8_t snap[] = {0xaa, 0xaa, 0x03, 0x00, 0x00};

	for (uint32_t at = 0; at <= FURTHEST_SNAP && at + sizeof(snap) <= cursor->wire; at += 2) {
		if (!cursor_has(*cursor, at + sizeof(snap)))
			return NEXT_TRUNCATED;
		if (memcmp(cursor->at + at, snap, sizeof(snap)) == 0)
			return step_to(cursor, at, NEXT_LLC);
	}
	return NEXT_OTHER;
}

int
nuca_step_wifi(struct cursor *cursor)
{
	uint32_t length = WIFI_HEADER;
	int next;

	if ((cursor->at[0] & WIFI_KIND_MASK) != WIFI_DATA)
		return NEXT_OTHER;
	if ((cursor->at[1] & WIFI_FOUR_ADDRESSES) == WIFI_FOUR_ADDRESSES)
		length += ETH_ALEN;
	if (cursor->at[0] & WIFI_QOS)
		length += cursor->at[1] & WIFI_HT_CONTROL ? 6 : 2;
	next = step_to(cursor, length, NEXT_LLC);
	return next < 0 ? next : nuca_step_to_snap(cursor);
}

/* The fields follow the words that say which are present. The flags come after the aligned time. */
static bool
radiotap_says_damaged(struct cursor header)
{
	uint8_t present = header.at[4];
	uint32_t at = RADIO_HEADER;

	while (cursor_has(header, at) && header.at[at - 1] & RADIOTAP_MORE_WORDS)
		at += 4;
	if (present & RADIOTAP_HAS_TIME)
		at = (uint32_t)nuca_align_up(at, 8) + 8;
	return present & RADIOTAP_HAS_FLAGS && cursor_has(header, at + 1) &&
	       header.at[at] & RADIOTAP_BAD_CHECKSUM;
}

/* Each field has a type and a length. The one for 802.11 has its flags after the time. */
static bool
ppi_says_damaged(struct cursor header)
{
	uint32_t alignment = header.at[1] & PPI_ALIGNED ? 4 : 1;

	for (uint32_t at = RADIO_HEADER; cursor_has(header, at + 14);
	     at += 4 + (uint32_t)nuca_align_up(cursor_le16(header, at + 2), alignment))
		if (cursor_le16(header, at) == PPI_WIFI_COMMON)
			return header.at[at + 12] & PPI_BAD_CHECKSUM;
	return false;
}

/* A frame that the radio received with errors would make up a flow from its damaged addresses. */
static int
step_radio(struct cursor *cursor, bool (*says_damaged)(struct cursor header), int next)
{
	uint32_t length = cursor_le16(*cursor, 2);

	if (length < RADIO_HEADER || says_damaged(cursor_limit(*cursor, length)))
		return NEXT_MALFORMED;
	return step_to(cursor, length, next);
}

int
nuca_step_radiotap(struct cursor *cursor)
{
	return step_radio(cursor, radiotap_says_damaged, next_link(NUCA_LINK_WIFI));
}

int
nuca_step_ppi(struct cursor *cursor)
{
	return step_radio(cursor, ppi_says_damaged,
			  next_link(__builtin_bswap32(cursor_be32(*cursor, 4))));
}

/* Prism and AVS headers both have their length in the second word, in either byte order. */
int
nuca_step_prism(struct cursor *cursor)
{
	if (cursor_either32(*cursor, 4) < RADIO_HEADER)
		return NEXT_MALFORMED;
	return step_to(cursor, cursor_either32(*cursor, 4), next_link(NUCA_LINK_WIFI));
}
