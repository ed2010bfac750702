/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet that is counted leaves marks: hashes of the parts of it that the kernel does not change.
 * A later packet that has one of these marks from another place is a copy, and leaves none.
 */
#include "flow/copies.h"

#include <netinet/in.h>
#include <netpacket/packet.h>
#include <string.h>

#include "meter/clock.h"

/* A forwarded packet can wait this long for ARP to find its next hop. */
#define MARK_LIFE_NS (3 * SECOND_NS)
#define SLL2_INTERFACE 4
#define SLL2_PACKET_TYPE 10
#define PAYLOAD_HASHED 64

enum {
	SAME_PACKET,
	SAME_HOSTS, /* routed, and perhaps cut into segments or fragments */
	NEW_SOURCE, /* by NAT */
	NEW_DESTINATION,
	SAME_CONNECTION, /* TCP that offload has cut up or merged on its way */
	MARK_KINDS,
};

/* FNV-1a. */
static uint64_t
mix(uint64_t hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
	return hash;
}

/* Leaves out the TTL, the checksums and all that NAT rewrites. */
static uint64_t
hash_content(const uint8_t *frame, const struct nuca_packet *packet,
	     const struct nuca_packet_offsets *at)
{
	uint64_t hash = mix(packet->key.proto, &packet->bytes, sizeof(packet->bytes));

	if (packet->key.version == 4)
		hash = mix(hash, frame + at->ip + 4, 4); /* the ID and the fragment's offset */
	if (packet->key.proto == IPPROTO_TCP && at->transport != 0)
		hash = mix(hash, frame + at->transport + 4, 10); /* both numbers, and the flags */
	return mix(hash, frame + at->payload, NUCA_MIN(at->end - at->payload, PAYLOAD_HASHED));
}

static void
make_hashes(const uint8_t *frame, const struct nuca_packet *packet,
	    const struct nuca_packet_offsets *at, uint64_t *hashes)
{
	const struct nuca_flow_key *key = &packet->key;
	size_t size = key->version == 6 ? 16 : 4;
	uint64_t content = hash_content(frame, packet, at);

	hashes[SAME_HOSTS] = mix(mix(key->proto, key->src, size), key->dst, size);
	hashes[NEW_SOURCE] = mix(mix(content, key->dst, size), &key->dport, sizeof(key->dport));
	hashes[NEW_DESTINATION] =
		mix(mix(~content, key->src, size), &key->sport, sizeof(key->sport));
	hashes[SAME_CONNECTION] = mix(mix(hashes[SAME_HOSTS], &key->sport, sizeof(key->sport)),
				      &key->dport, sizeof(key->dport));
	hashes[SAME_PACKET] = mix(hashes[NEW_SOURCE], &hashes[NEW_DESTINATION], sizeof(*hashes));
	for (unsigned kind = 0; kind < MARK_KINDS; kind++)
		hashes[kind] = nuca_random(&(uint64_t){hashes[kind]});
}

/*
 * Routing and NAT lie between coming in and going out. Offload cuts segments up between two
 * interfaces on the way out, and merges them after a tunnel on the way in.
 */
static bool
is_copy(struct copies *copies, const struct capture_frame *frame, const uint64_t *hashes,
	bool is_tcp, bool in_tunnel)
{
	bool leaving = frame->data[SLL2_PACKET_TYPE] == PACKET_OUTGOING;
	const bool leaves[MARK_KINDS] = {true, !leaving, !leaving, !leaving,
					 is_tcp && (leaving || in_tunnel)};
	const bool seeks[MARK_KINDS] = {true, leaving, leaving, leaving,
					is_tcp && (leaving || !in_tunnel)};
	uint32_t place;

	memcpy(&place, frame->data + SLL2_INTERFACE, sizeof(place));
	place = 2 * ntohl(place) + leaving;
	for (unsigned kind = 0; kind < MARK_KINDS; kind++) {
		const struct copy_mark *mark = &copies->marks[hashes[kind] % COPY_MARKS];

		if (seeks[kind] && mark->hash == hashes[kind] >> 32 && mark->place != place &&
		    frame->time_ns < mark->time_ns + MARK_LIFE_NS)
			return true;
	}
	for (unsigned kind = 0; kind < MARK_KINDS; kind++)
		if (leaves[kind])
			copies->marks[hashes[kind] % COPY_MARKS] = (struct copy_mark){
				(uint32_t)(hashes[kind] >> 32), place, frame->time_ns};
	return false;
}

/* Tunnels are opened first, since this host's own show each packet both with and without them. */
unsigned
copies_settle(struct copies *copies, struct packet_counts *counts,
	      const struct capture_frame *frame, bool opens_tunnels, struct nuca_packet packets[2])
{
	struct nuca_packet_offsets at = {0};
	enum nuca_verdict verdict = nuca_packet_parse_offsets(
		frame->link, frame->data, frame->captured, frame->wire_length, packets, &at);
	uint64_t hashes[MARK_KINDS];
	unsigned outer_ip = at.ip, count;

	packets->time_ns = frame->time_ns;
	count = counts_settle(counts, frame, verdict, opens_tunnels ? &at : NULL, packets);
	if (count == 0)
		return 0;
	make_hashes(frame->data, packets, &at, hashes);
	if (!is_copy(copies, frame, hashes, packets->key.proto == IPPROTO_TCP, at.ip != outer_ip))
		return count;
	counts->skipped[SKIP_COPY]++;
	/* The table still needs the note that keeps later outer fragments from counting. */
	packets[0] = packets[count - 1];
	return count - 1;
}
