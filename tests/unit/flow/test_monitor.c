/* SPDX-License-Identifier: BSD-3-Clause */
/* The table's options for monitors: tunnel IDs, TCP's end, direction, and old records. */
#include <string.h>

#include "flows.h"

enum {
	FIN = 1,
	SYN = 2,
	RST = 4,
	ACK = 16
};

#define FLOWS 3000
#define TUNNELS 3

static void
send_tcp(struct fixture *fixture, bool reply, uint8_t flags, double seconds)
{
	struct nuca_packet packet = packet_of(0, reply, SECONDS(seconds));

	packet.tcp_flags = flags;
	fixture_send(fixture, packet);
}

static void
expect(const struct fixture *fixture, size_t number, enum nuca_flow_end end, bool from_server,
       uint64_t forward, uint64_t reverse)
{
	const struct nuca_flow *record = &fixture->records[number];
	bool reply;

	require(number < fixture->count);
	flow_of(&record->key, &reply);
	assert_int_equal(record->end, end);
	assert_int_equal(reply, from_server);
	assert_int_equal(record->forward.packets, forward);
	assert_int_equal(record->reverse.packets, reverse);
}

static void
send_in_tunnels(struct fixture *fixture, bool reply)
{
	static const uint32_t ids[TUNNELS] = {0, 1, UINT32_MAX};

	for (uint32_t i = 0; i < FLOWS * TUNNELS; i++) {
		struct nuca_packet packet = packet_of(i / TUNNELS, reply, i);

		packet.tunnel_id = ids[i % TUNNELS];
		packet.bytes = packet.tunnel_id % 1000;
		fixture_send(fixture, packet);
	}
}

static void
tunnels_keep_equal_keys_apart_only_if_asked(UNUSED void **state)
{
	struct nuca_packet ipv6 = packet_of(2, false, 0);
	struct fixture fixture;
	struct nuca_flow found;

	fixture_open(&fixture, (struct nuca_flow_conf){.by_tunnel = true});
	send_in_tunnels(&fixture, false);
	send_in_tunnels(&fixture, true);
	assert_int_equal(nuca_flow_find(fixture.table, &ipv6.key, &found), 0);
	assert_int_equal(found.forward.tunnel_id, 0);
	nuca_flow_flush(fixture.table, 0);
	assert_int_equal(fixture.count, FLOWS * TUNNELS);
	for (size_t i = 0; i < fixture.count; i++) {
		expect(&fixture, i, NUCA_FLOW_FLUSH, false, 1, 1);
		assert_int_equal(fixture.records[i].reverse.bytes,
				 fixture.records[i].forward.tunnel_id % 1000);
	}
	fixture_close(&fixture);

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	send_in_tunnels(&fixture, false);
	assert_int_equal(fixture_stats(&fixture).open_flows, FLOWS);
	fixture_close(&fixture);
}

static void
a_closed_connection_keeps_its_last_ack_and_then_goes(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.tcp_end = true});
	send_tcp(&fixture, false, FIN | ACK, 1);
	nuca_flow_maintain(fixture.table, SECONDS(30), 99);
	send_tcp(&fixture, true, FIN | ACK, 30);
	send_tcp(&fixture, false, ACK, 31);
	nuca_flow_maintain(fixture.table, SECONDS(33), 99);
	assert_int_equal(fixture.count, 0);
	nuca_flow_maintain(fixture.table, SECONDS(33) + 1, 99);
	expect(&fixture, 0, NUCA_FLOW_CLOSED, false, 2, 1);
	fixture_close(&fixture);
}

static void
a_syn_starts_a_new_flow_only_after_an_end(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.tcp_end = true});
	send_tcp(&fixture, false, SYN, 1);
	send_tcp(&fixture, false, SYN, 2);
	send_tcp(&fixture, false, RST, 3);
	send_tcp(&fixture, true, SYN | ACK, 3.1);
	send_tcp(&fixture, false, SYN, 2.5);
	send_tcp(&fixture, true, SYN, 3.2);
	expect(&fixture, 0, NUCA_FLOW_CLOSED, false, 4, 1);
	/* The new flow has the usual timeout, and only one of its directions is seen. */
	send_tcp(&fixture, true, FIN, 50);
	send_tcp(&fixture, true, SYN | ACK, 60);
	expect(&fixture, 1, NUCA_FLOW_CLOSED, true, 2, 0);
	nuca_flow_flush(fixture.table, SECONDS(60));
	expect(&fixture, 2, NUCA_FLOW_FLUSH, true, 1, 0);
	fixture_close(&fixture);
}

static void
a_fin_is_remembered_across_the_active_timeout(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.tcp_end = true, .active_ns = SECONDS(10)});
	send_tcp(&fixture, false, FIN, 1);
	send_tcp(&fixture, true, ACK, 11);
	send_tcp(&fixture, true, FIN, 20.9);
	send_tcp(&fixture, false, ACK, 21.1);
	nuca_flow_flush(fixture.table, SECONDS(22));
	assert_int_equal(fixture.count, 2);
	expect(&fixture, 1, NUCA_FLOW_CLOSED, false, 1, 2);
	fixture_close(&fixture);
}

static void
the_earliest_packet_of_the_first_record_sets_the_direction(UNUSED void **state)
{
	for (int asked = 0; asked < 2; asked++) {
		struct fixture fixture;

		fixture_open(&fixture, (struct nuca_flow_conf){.earliest_is_src = asked,
							       .active_ns = SECONDS(10)});
		send_tcp(&fixture, true, SYN | ACK, 2);
		send_tcp(&fixture, false, SYN, 1);
		send_tcp(&fixture, true, ACK, 1);
		send_tcp(&fixture, false, ACK, 20);
		send_tcp(&fixture, true, ACK, 19);
		nuca_flow_flush(fixture.table, 0);
		expect(&fixture, 0, NUCA_FLOW_ACTIVE, !asked, asked ? 1 : 2, asked ? 2 : 1);
		expect(&fixture, 1, NUCA_FLOW_FLUSH, !asked, 1, 1);
		fixture_close(&fixture);
	}
}

static void
end_old_records(struct fixture *fixture, double seconds)
{
	for (uint64_t cursor = 0;
	     nuca_flow_end_old_records(fixture->table, &cursor, 7, SECONDS(seconds));)
		continue;
}

static void
an_old_record_can_end_without_a_packet(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.active_ns = SECONDS(10)});
	send_tcp(&fixture, false, SYN, 1);
	end_old_records(&fixture, 10.9);
	assert_int_equal(fixture.count, 0);
	end_old_records(&fixture, 11);
	end_old_records(&fixture, 12);
	expect(&fixture, 0, NUCA_FLOW_ACTIVE, false, 1, 0);
	send_tcp(&fixture, true, ACK, 15);
	end_old_records(&fixture, 25);
	expect(&fixture, 1, NUCA_FLOW_ACTIVE, false, 0, 1);
	assert_int_equal(fixture.records[1].first_ns, SECONDS(15));
	nuca_flow_maintain(fixture.table, SECONDS(76), 99);
	assert_int_equal(fixture_stats(&fixture).open_flows, 0);
	assert_int_equal(fixture_stats(&fixture).records, 2);
	assert_int_equal(fixture.count, 2);
	fixture_close(&fixture);
}

static void
keep_times(const struct nuca_flow *flow, void *state, void *context)
{
	struct nuca_flow_times *kept = context;

	memcpy(&kept[flow->end == NUCA_FLOW_ACTIVE ? 0 : 2], state, 2 * sizeof(*kept));
}

static void
each_direction_has_its_own_times_in_each_record(UNUSED void **state)
{
	/* The third packet is the earliest, and turns the flow round. */
	static const uint64_t packets[][2] = {{0, 20}, {0, 30},	 {1, 10},  {1, 40},
					      {0, 35}, {0, 200}, {1, 210}, {0, 220}};
	static const struct nuca_flow_times expected[] = {
		{10, 40}, {20, 35}, {210, 210}, {200, 220}};

	for (unsigned tracks = 0; tracks < 2; tracks++) {
		struct nuca_flow_times kept[4] = {0};
		struct nuca_flow_table *table =
			nuca_flow_table_create(&(struct nuca_flow_conf){.on_end_state = keep_times,
									.context = kept,
									.active_ns = 100,
									.earliest_is_src = true,
									.direction_times = true});

		require(table != NULL);
		for (size_t i = 0; i < NUCA_COUNT(packets); i++) {
			struct nuca_packet packet = packet_of(0, packets[i][0], packets[i][1]);
			struct nuca_flow_ref ref;

			if (tracks)
				nuca_flow_track(table, &packet, 1, &ref);
			else
				nuca_flow_update(table, &packet, 1);
		}
		nuca_flow_flush(table, 0);
		nuca_flow_table_destroy(table);
		assert_memory_equal(kept, expected, sizeof(expected));
	}
	assert_null(nuca_flow_table_create(
		&(struct nuca_flow_conf){.direction_times = true, .state_bytes = 8}));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tunnels_keep_equal_keys_apart_only_if_asked),
		cmocka_unit_test(a_closed_connection_keeps_its_last_ack_and_then_goes),
		cmocka_unit_test(a_syn_starts_a_new_flow_only_after_an_end),
		cmocka_unit_test(a_fin_is_remembered_across_the_active_timeout),
		cmocka_unit_test(the_earliest_packet_of_the_first_record_sets_the_direction),
		cmocka_unit_test(an_old_record_can_end_without_a_packet),
		cmocka_unit_test(each_direction_has_its_own_times_in_each_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
