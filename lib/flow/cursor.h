/* SPDX-License-Identifier: BSD-3-Clause */
/* A position in a frame. Parsers ask cursor_has() before every read. */
#ifndef NUCA_FLOW_CURSOR_H
#define NUCA_FLOW_CURSOR_H

#include <endian.h>
#include <string.h>

#include <nucaslice/flow.h>

#include "util/util.h"

/* Not exported, so that calls between the parser's files are direct. */
#define NUCA_FLOW_LOCAL __attribute__((visibility("hidden")))

struct cursor {
	const uint8_t *at;
	uint32_t captured; /* bytes that may be read from `at` */
	uint32_t wire;	   /* bytes that the frame had from there; never less than `captured` */
};

static inline struct cursor
cursor_on(const void *frame, uint32_t captured, uint32_t wire_length)
{
	return (struct cursor){frame, captured, NUCA_MAX(captured, wire_length)};
}

static inline bool
cursor_has(struct cursor cursor, uint32_t bytes)
{
	return __builtin_expect(cursor.captured >= bytes, 1);
}

static inline struct cursor
cursor_skip(struct cursor cursor, uint32_t bytes)
{
	return (struct cursor){cursor.at + bytes, cursor.captured - bytes, cursor.wire - bytes};
}

/* The same position, in a frame that ends after at most `bytes`. */
static inline struct cursor
cursor_limit(struct cursor cursor, uint32_t bytes)
{
	return (struct cursor){cursor.at, NUCA_MIN(cursor.captured, bytes),
			       NUCA_MIN(cursor.wire, bytes)};
}

static inline uint16_t
cursor_be16(struct cursor cursor, uint32_t offset)
{
	uint16_t value;

	memcpy(&value, cursor.at + offset, sizeof(value));
	return be16toh(value);
}

static inline uint32_t
cursor_be32(struct cursor cursor, uint32_t offset)
{
	uint32_t value;

	memcpy(&value, cursor.at + offset, sizeof(value));
	return be32toh(value);
}

static inline uint16_t
cursor_le16(struct cursor cursor, uint32_t offset)
{
	return __builtin_bswap16(cursor_be16(cursor, offset));
}

/* Reads a small number that is in the byte order of the system that made the capture. */
static inline uint32_t
cursor_either32(struct cursor cursor, uint32_t offset)
{
	uint32_t value = cursor_be32(cursor, offset);

	return NUCA_MIN(value, __builtin_bswap32(value));
}

/* Why a header of `bytes` is not there: the capture cut it off, or the frame never had it. */
static inline enum nuca_verdict
cursor_lacks(struct cursor cursor, uint32_t bytes)
{
	return cursor.wire >= bytes ? NUCA_PACKET_TRUNCATED : NUCA_PACKET_MALFORMED;
}

/*
 * The public packet has no byte to spare. So in a tunnel that has an ID, the top two bits of
 * `fragment_id` hold the enum nuca_tunnel_type, and the rest is a hash of the datagram's ID.
 */
#define TUNNEL_TYPE_SHIFT 30

static inline uint8_t
tunnel_type_of(const struct nuca_packet *packet)
{
	return packet->tunnel_id != 0 ? (uint8_t)(packet->fragment_id >> TUNNEL_TYPE_SHIFT) : 0;
}

/* Where the parser found the IP header, and what follows it and its extension headers. */
struct header_starts {
	const uint8_t *ip;
	const uint8_t *after_ip; /* left alone if those headers are cut off */
};

/*
 * These set only the fields that the packet has, so the caller must zero `packet` first. `starts`
 * may be NULL.
 */
NUCA_FLOW_LOCAL enum nuca_verdict nuca_parse_ipv4(struct cursor cursor, struct nuca_packet *packet,
						  struct header_starts *starts);
NUCA_FLOW_LOCAL enum nuca_verdict nuca_parse_ipv6(struct cursor cursor, struct nuca_packet *packet,
						  struct header_starts *starts);
NUCA_FLOW_LOCAL void nuca_parse_set_offsets(struct cursor frame, const struct nuca_packet *packet,
					    struct header_starts starts,
					    struct nuca_packet_offsets *offsets);

#endif
