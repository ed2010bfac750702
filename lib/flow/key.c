/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts ICMP's types into a parsed key, and hashes a key to choose its thread. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "flow/parse_step.h"

/* The offsets have no place for a message of under 8 bytes, so IP's headers are read again. */
static struct cursor
icmp_message(const uint8_t *frame, const struct nuca_packet_offsets *offsets, uint32_t bytes)
{
	struct cursor ip = cursor_on(frame + offsets->ip, offsets->end - offsets->ip, bytes);
	struct header_starts starts = {.after_ip = frame + offsets->end};
	struct nuca_packet again = {0};

	nuca_parse_from(next_link(NUCA_LINK_RAW), ip, &again, &starts);
	return cursor_skip(ip, (uint32_t)(starts.after_ip - ip.at));
}

void
nuca_packet_key_icmp(const void *frame, const struct nuca_packet_offsets *offsets,
		     enum nuca_icmp_key by, struct nuca_packet *packet)
{
	struct nuca_flow_key *key = &packet->key;
	uint8_t request = key->proto == IPPROTO_ICMP ? ICMP_ECHO : ICMP6_ECHO_REQUEST;
	uint8_t reply = key->proto == IPPROTO_ICMP ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY;
	struct cursor message;
	uint16_t asker, answerer;

	if (!nuca_flow_key_is_icmp(key) || packet->fragment == NUCA_FRAGMENT_LATER)
		return;
	message = icmp_message(frame, offsets, packet->bytes);
	if (!cursor_has(message, 2))
		return;
	if (message.at[0] != request && message.at[0] != reply) {
		key->sport = key->dport = cursor_be16(message, 0);
		return;
	}
	asker = (uint16_t)(request << 8 | message.at[1]);
	answerer = (uint16_t)(reply << 8 | message.at[1]);
	if (by == NUCA_ICMP_BY_ID) {
		if (!cursor_has(message, 6))
			return;
		answerer = asker;
		asker = cursor_be16(message, 4);
	}
	key->sport = message.at[0] == request ? asker : answerer;
	key->dport = message.at[0] == request ? answerer : asker;
}

uint32_t
nuca_flow_symmetric_hash(const struct nuca_flow_key *key)
{
	uint64_t src[2], dst[2], sum;

	memcpy(src, key->src, sizeof(src));
	memcpy(dst, key->dst, sizeof(dst));
	if (key->version == 6)
		sum = src[0] + dst[0] + (src[1] + dst[1]) * 3;
	else
		sum = (le64toh(src[0]) & UINT32_MAX) + (le64toh(dst[0]) & UINT32_MAX);
	return (uint32_t)(nuca_random(&sum) >> 32);
}
