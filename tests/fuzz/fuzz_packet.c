/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The packet parser, with and without tunnels. Input: two bytes for the link type, one of extra
 * wire length, and a frame.
 */
#include <stdlib.h>
#include <string.h>

#include <nucaslice/packet.h>

#include "util/util.h"

#define PREFIX 3
#define LINK_TYPES 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool
is_sound(const struct nuca_packet *packet)
{
	const struct nuca_flow_key *key = &packet->key;

	if (packet->time_ns != 7 ||
	    (packet->fragment == NUCA_FRAGMENT_LATER && (key->sport | key->dport) != 0))
		return false;
	if (key->vlan > 4095 || key->inner_vlan > 4095 || (key->vlan == 0 && key->inner_vlan != 0))
		return false;
	return (key->version == 4 && packet->bytes >= 20) ||
	       (key->version == 6 && packet->bytes >= 40);
}

/* Whether the offsets are in order, and lead to the header that the key came from. */
static bool
offsets_hold(const uint8_t *frame, uint32_t captured, const struct nuca_packet *packet,
	     struct nuca_packet_offsets offsets)
{
	bool six = packet->key.version == 6;
	uint32_t after_ip = offsets.ip + (six ? 40 : 20);

	if (after_ip > offsets.payload || offsets.payload > offsets.end || offsets.end > captured ||
	    (offsets.transport != 0 &&
	     (offsets.transport < after_ip || offsets.transport > offsets.payload)))
		return false;
	return memcmp(frame + offsets.ip + (six ? 8 : 12), packet->key.src, six ? 16 : 4) == 0;
}

static bool
later_calls_hold(const uint8_t *frame, struct nuca_packet outer, struct nuca_packet_offsets offsets)
{
	struct nuca_packet packets[2] = {outer};
	uint32_t end = offsets.end;
	unsigned count = nuca_packet_open_tunnels(frame, packets, &offsets);

	nuca_packet_key_icmp(frame, &offsets, NUCA_ICMP_BY_ID, &packets[0]);
	nuca_packet_key_icmp(frame, &offsets, NUCA_ICMP_BY_TYPE, &packets[0]);
	return is_sound(&packets[0]) && offsets_hold(frame, end, &packets[0], offsets) &&
	       (count == 1 || (count == 2 && packets[1].fragment == NUCA_FRAGMENT_OPENED));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct nuca_packet plain = {.time_ns = 7}, outer = plain, inner = plain;
	struct nuca_packet_offsets outside, inside;
	enum nuca_verdict verdict;
	uint32_t captured, wire;
	const uint8_t *frame;
	unsigned link;

	if (size < PREFIX)
		return 0;
	link = ((unsigned)data[0] << 8 | data[1]) % LINK_TYPES;
	frame = data + PREFIX;
	captured = (uint32_t)size - PREFIX;
	wire = captured + data[2];
	verdict = nuca_packet_parse(link, frame, captured, wire, &plain);
	nuca_packet_ether_type(link, frame, captured, wire);
	if (nuca_packet_parse_offsets(link, frame, captured, wire, &outer, &outside) != verdict ||
	    nuca_packet_parse_inner(link, frame, captured, wire, &inner, &inside) != verdict ||
	    (verdict == NUCA_PACKET_TRUNCATED && wire == captured))
		abort();
	if (verdict == NUCA_PACKET_OK &&
	    (memcmp(&plain, &outer, sizeof(plain)) != 0 || plain.tunnel_id != 0 ||
	     !is_sound(&outer) || !offsets_hold(frame, captured, &outer, outside) ||
	     !later_calls_hold(frame, outer, outside) || !is_sound(&inner) ||
	     !offsets_hold(frame, outside.end, &inner, inside)))
		abort();
	return 0;
}
