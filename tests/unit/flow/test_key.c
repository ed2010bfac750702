/* SPDX-License-Identifier: BSD-3-Clause */
/* What may follow parsing: ICMP's keys, the symmetric hash, and tunnels in fragments. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "flows.h"

/* An IP packet from host 1 to host 2, or back. Returns where its payload goes. */
static uint8_t *
write_ip(uint8_t *frame, bool six, uint8_t proto, bool reply, uint8_t payload)
{
	memset(frame, 0, six ? 40 : 20);
	frame[0] = six ? 0x60 : 0x45;
	frame[six ? 5 : 3] = six ? payload : 20 + payload;
	frame[six ? 6 : 9] = proto;
	frame[six ? 23 : 15] = 1 + reply;
	frame[six ? 39 : 19] = 2 - reply;
	return frame + (six ? 40 : 20);
}

/* Parses an exact copy, so that ASan sees any read past its end. */
static struct nuca_packet
icmp(bool six, bool reply, const char *message, uint8_t length, enum nuca_icmp_key by)
{
	uint32_t bytes = (six ? 40U : 20U) + length;
	struct nuca_packet_offsets offsets;
	struct nuca_packet packet = {0};
	uint8_t *frame = malloc(bytes);

	require(frame != NULL);
	memcpy(write_ip(frame, six, six ? IPPROTO_ICMPV6 : IPPROTO_ICMP, reply, length), message,
	       length);
	assert_int_equal(
		nuca_packet_parse_offsets(NUCA_LINK_RAW, frame, bytes, bytes, &packet, &offsets),
		NUCA_PACKET_OK);
	assert_int_equal(packet.key.sport | packet.key.dport, 0);
	nuca_packet_key_icmp(frame, &offsets, by, &packet);
	free(frame);
	return packet;
}

static void
icmp_ports_follow_the_type_or_the_identifier(UNUSED void **state)
{
	static const struct {
		const char *message;
		uint8_t length;
		bool six;
		uint16_t ports[2][2]; /* for each enum nuca_icmp_key */
	} cases[] = {
		{"\x08\0..\1\2..", 8, false, {{0x0800, 0}, {0x0102, 0x0800}}},
		{"\0\0..\1\2..", 8, false, {{0, 0x0800}, {0x0800, 0x0102}}},
		{"\x08\x09..\1\2..", 8, false, {{0x0809, 9}, {0x0102, 0x0809}}},
		{"\3\1..\1\2..", 8, false, {{0x0301, 0x0301}, {0x0301, 0x0301}}},
		{"\x80\0..\1\2..", 8, false, {{0x8000, 0x8000}, {0x8000, 0x8000}}},
		{"\x80\0..\1\2..", 8, true, {{0x8000, 0x8100}, {0x0102, 0x8000}}},
		{"\x81\0..\1\2..", 8, true, {{0x8100, 0x8000}, {0x8000, 0x0102}}},
		{"\x98\0..", 4, true, {{0x9800, 0x9800}, {0x9800, 0x9800}}},
		{"\x08\0..\1", 5, false, {{0x0800, 0}, {0, 0}}},
		{"\x08", 1, false, {{0, 0}, {0, 0}}},
	};

	for (size_t i = 0; i < NUCA_COUNT(cases); i++)
		for (enum nuca_icmp_key by = NUCA_ICMP_BY_TYPE; by <= NUCA_ICMP_BY_ID; by++) {
			struct nuca_packet packet =
				icmp(cases[i].six, false, cases[i].message, cases[i].length, by);

			assert_int_equal(packet.key.sport, cases[i].ports[by][0]);
			assert_int_equal(packet.key.dport, cases[i].ports[by][1]);
		}
}

static void
an_echo_and_its_reply_are_one_flow(UNUSED void **state)
{
	for (enum nuca_icmp_key by = NUCA_ICMP_BY_TYPE; by <= NUCA_ICMP_BY_ID; by++) {
		struct fixture fixture;

		fixture_open(&fixture, (struct nuca_flow_conf){0});
		fixture_send(&fixture, icmp(false, false, "\x08\0..\0\0..", 8, by));
		fixture_send(&fixture, icmp(false, true, "\0\0..\0\0..", 8, by));
		assert_int_equal(fixture_stats(&fixture).open_flows, 1);
		fixture_send(&fixture, icmp(false, true, "\x08\0..\0\0..", 8, by));
		fixture_send(&fixture, icmp(false, true, "\3\1......", 8, by));
		fixture_send(&fixture, icmp(false, true, "\3\3......", 8, by));
		assert_int_equal(fixture_stats(&fixture).open_flows, 4);
		fixture_send(&fixture, icmp(false, false, "\x08\0..\0\1..", 8, by));
		assert_int_equal(fixture_stats(&fixture).open_flows, 4 + (by == NUCA_ICMP_BY_ID));
		fixture_close(&fixture);
	}
}

static void
the_hash_is_even_and_the_same_for_replies_and_fragments(UNUSED void **state)
{
	for (uint8_t version = 4; version <= 6; version += 2) {
		unsigned shares[3] = {0}, last = version == 4 ? 3 : 15;

		for (unsigned host = 0; host < 3000; host++) {
			struct nuca_flow_key key = {{10}, {192}, 1000, 53, .version = version};
			struct nuca_flow_key reply = {{192}, {10}, .version = version};

			key.src[last] = reply.dst[last] = (uint8_t)host;
			key.src[last - 1] = reply.dst[last - 1] = (uint8_t)(host >> 8);
			if (version == 4) /* bytes that an IPv4 address does not use */
				reply.src[4] = reply.dst[15] = 0xff;
			assert_int_equal(nuca_flow_symmetric_hash(&key),
					 nuca_flow_symmetric_hash(&reply));
			shares[nuca_flow_symmetric_hash(&key) % 3]++;
		}
		for (unsigned i = 0; i < 3; i++)
			assert_in_range(shares[i], 900, 1100);
	}
}

/* One of the three fragments, of 24 bytes each, of a datagram that may hold an IPv4 packet. */
static void
send_fragment(struct fixture *fixture, uint8_t number, bool holds_ip)
{
	struct nuca_packet packets[2] = {0};
	struct nuca_packet_offsets offsets;
	uint8_t frame[44] = {0};
	uint8_t *payload = write_ip(frame, false, IPPROTO_IPIP, false, 24);

	frame[6] = number < 2 ? 0x20 : 0;
	frame[7] = 3 * number;
	if (holds_ip)
		write_ip(payload, false, IPPROTO_UDP, true, 52);
	nuca_packet_parse_offsets(NUCA_LINK_RAW, frame, sizeof(frame), 0, packets, &offsets);
	nuca_flow_update(fixture->table, packets,
			 nuca_packet_open_tunnels(frame, packets, &offsets));
}

static void
a_tunnel_in_fragments_counts_once_in_any_order(UNUSED void **state)
{
	for (uint8_t start = 0; start < 3; start++) {
		struct fixture fixture;

		fixture_open(&fixture, (struct nuca_flow_conf){0});
		for (uint8_t i = 0; i < 3; i++)
			send_fragment(&fixture, (start + i) % 3, true);
		/* The same ID again, for a datagram that cannot be opened. */
		for (uint8_t i = 0; i < 3; i++)
			send_fragment(&fixture, i, false);
		nuca_flow_flush(fixture.table, 0);
		require(fixture.count == 2);
		assert_int_equal(fixture.records[0].key.proto, IPPROTO_UDP);
		assert_int_equal(fixture.records[0].forward.bytes, 72);
		assert_int_equal(fixture.records[1].forward.bytes, 3 * 44);
		assert_int_equal(fixture_stats(&fixture).tunnel_fragments, 2);
		fixture_close(&fixture);
	}
}

static void
a_record_says_what_its_tunnel_id_is(UNUSED void **state)
{
	static const struct {
		const char *header;
		uint8_t proto, length, type;
	} cases[] = {
		{"\0\1\x17\xc1....\0\0\x86\xdd\0\0\7\0", IPPROTO_UDP, 16, NUCA_TUNNEL_VNI},
		{"\x20\0\x86\xdd\0\0\0\7", IPPROTO_GRE, 8, NUCA_TUNNEL_GRE_KEY},
		{"\x10\0\x22\xeb....\x20\0\0\7......\x08\0", IPPROTO_GRE, 20, NUCA_TUNNEL_OTHER},
	};

	for (size_t i = 0; i < 2 * NUCA_COUNT(cases); i++) {
		uint8_t frame[128] = {0}, length = cases[i / 2].length;
		uint8_t *header = write_ip(frame, false, cases[i / 2].proto, false, length + 48);
		uint8_t *extension = write_ip(header + length, true, IPPROTO_FRAGMENT, false, 8);
		struct nuca_packet_offsets offsets;
		struct nuca_packet packet = {0};
		struct fixture fixture;

		memcpy(header, cases[i / 2].header, length);
		/* Every other inner packet is a later fragment, whose ID takes all 32 bits. */
		memset(extension, i % 2 ? 0xff : 0, 8);
		nuca_packet_parse_inner(NUCA_LINK_RAW, frame, sizeof(frame), 0, &packet, &offsets);
		fixture_open(&fixture, (struct nuca_flow_conf){.by_tunnel = true});
		fixture_send(&fixture, packet);
		nuca_flow_flush(fixture.table, 0);
		require(fixture.count == 1);
		assert_int_equal(fixture.records[0].forward.tunnel_id, 7);
		assert_int_equal(fixture.records[0].forward.tunnel_type, cases[i / 2].type);
		fixture_close(&fixture);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(icmp_ports_follow_the_type_or_the_identifier),
		cmocka_unit_test(an_echo_and_its_reply_are_one_flow),
		cmocka_unit_test(the_hash_is_even_and_the_same_for_replies_and_fragments),
		cmocka_unit_test(a_tunnel_in_fragments_counts_once_in_any_order),
		cmocka_unit_test(a_record_says_what_its_tunnel_id_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
