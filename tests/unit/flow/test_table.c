/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow table's rules, one by one. */
#include "flow/table.h"
#include "flows.h"

static void
assert_record(const struct fixture *fixture, size_t number, uint32_t flow, bool reply,
	      enum nuca_flow_end end, uint64_t packets, uint64_t reverse_packets)
{
	const struct nuca_flow *record;
	bool started_by_reply;

	require(number < fixture->count);
	record = &fixture->records[number];
	assert_int_equal(flow_of(&record->key, &started_by_reply), flow);
	assert_int_equal(started_by_reply, reply);
	assert_string_equal(nuca_flow_end_name(record->end), nuca_flow_end_name(end));
	assert_int_equal(record->forward.packets, packets);
	assert_int_equal(record->reverse.packets, reverse_packets);
}

static void
direction_outlasts_the_active_timeout_but_not_the_idle_one(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	fixture_send(&fixture, packet_of(7, false, 0));
	for (int second = 60; second <= 360; second += 60)
		fixture_send(&fixture, packet_of(7, true, SECONDS(second)));
	fixture_send(&fixture, packet_of(7, true, SECONDS(420) + 1));
	nuca_flow_flush(fixture.table, SECONDS(421));
	assert_int_equal(fixture.count, 3);
	assert_record(&fixture, 0, 7, false, NUCA_FLOW_ACTIVE, 1, 4);
	assert_record(&fixture, 1, 7, false, NUCA_FLOW_IDLE, 0, 2);
	assert_record(&fixture, 2, 7, true, NUCA_FLOW_FLUSH, 1, 0);
	fixture_close(&fixture);
}

static void
expiry_does_bounded_work(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	for (uint32_t flow = 0; flow < 100; flow++)
		fixture_send(&fixture, packet_of(flow, false, flow));
	fixture_send(&fixture, packet_of(100, false, SECONDS(61)));
	assert_int_equal(fixture.count, 2);
	assert_true(nuca_flow_maintain(fixture.table, SECONDS(61), 10));
	assert_int_equal(fixture.count, 12);
	assert_false(nuca_flow_maintain(fixture.table, SECONDS(61), 1000));
	assert_int_equal(fixture.count, 100);
	for (uint32_t flow = 0; flow < 100; flow++)
		assert_record(&fixture, flow, flow, false, NUCA_FLOW_IDLE, 1, 0);
	fixture_close(&fixture);
}

static void
a_step_back_in_time_ends_nothing(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	fixture_send(&fixture, packet_of(1, false, SECONDS(5000)));
	fixture_send(&fixture, packet_of(1, true, SECONDS(1000)));
	fixture_send(&fixture, packet_of(2, false, SECONDS(1001)));
	fixture_send(&fixture, packet_of(2, false, SECONDS(1002)));
	assert_int_equal(fixture.count, 0);
	nuca_flow_flush(fixture.table, SECONDS(1002));
	assert_record(&fixture, 1, 1, false, NUCA_FLOW_FLUSH, 1, 1);
	assert_int_equal(fixture.records[1].first_ns, SECONDS(1000));
	assert_int_equal(fixture.records[1].last_ns, SECONDS(5000));
	fixture_close(&fixture);
}

static void
flows_from_the_future_give_way(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.max_flows = 100});
	for (uint32_t flow = 0; flow < 100; flow++)
		fixture_send(&fixture, packet_of(flow, false, SECONDS(9000) + flow));
	for (uint32_t packet = 0; packet < 200; packet++)
		fixture_send(&fixture, packet_of(100 + packet % 20, false, packet));
	assert_in_range(fixture.count, 20, 25);
	fixture_close(&fixture);
}

static void
a_bounded_search_takes_the_idlest_that_it_saw(UNUSED void **state)
{
	static const uint32_t touched[] = {9, 3, 1, 0, 2, 4, 5, 6, 7, 8};

	for (uint32_t search = 0; search <= 4; search += 4) {
		struct fixture fixture;

		fixture_open(&fixture,
			     (struct nuca_flow_conf){.max_flows = 10, .max_search = search});
		for (uint32_t i = 0; i < 20; i++)
			fixture_send(&fixture, packet_of(i < 10 ? i : touched[i - 10], false, i));
		fixture_send(&fixture, packet_of(10, false, 20));
		assert_record(&fixture, 0, search == 0 ? 9 : 3, false, NUCA_FLOW_LIMIT, 2, 0);
		fixture_close(&fixture);
	}
}

static void
vlans_can_be_left_out_of_the_key(UNUSED void **state)
{
	struct nuca_packet tagged = packet_of(0, false, 0), retagged = packet_of(9, true, 1);
	struct fixture fixture;
	struct nuca_flow flow;

	fixture_open(&fixture, (struct nuca_flow_conf){.ignore_vlan = true});
	assert_int_equal(nuca_flow_find(fixture.table, &tagged.key, &flow), -ENOENT);
	fixture_send(&fixture, tagged);
	fixture_send(&fixture, retagged);
	assert_int_equal(nuca_flow_find(fixture.table, &retagged.key, &flow), 0);
	assert_int_equal(flow.forward.packets, 1);
	assert_int_equal(flow.reverse.packets, 1);
	assert_int_equal(flow.key.vlan, 0);
	fixture_close(&fixture);
}

/* With secrets of 0 every hash is 0, so only the keys themselves tell flows apart. */
static void
equal_hashes_keep_flows_apart(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){.max_flows = 300});
	memset(fixture.table->hasher.secrets, 0, sizeof(fixture.table->hasher.secrets));
	for (uint32_t packet = 0; packet < 800; packet++)
		fixture_send(&fixture, packet_of(packet / 2, packet % 2, packet));
	nuca_flow_flush(fixture.table, 800);
	assert_int_equal(fixture.count, 400);
	for (uint32_t flow = 0; flow < 100; flow++)
		assert_record(&fixture, flow, flow, false, NUCA_FLOW_LIMIT, 1, 1);
	for (uint32_t bucket = 0; bucket < fixture.table->index.bucket_count; bucket++)
		assert_int_equal(fixture.table->index.buckets[bucket].overflows, 0);
	fixture_close(&fixture);
}

static void
the_hash_is_keyed_and_spreads_sequential_keys(UNUSED void **state)
{
	struct nuca_packet first = packet_of(0, false, 0);
	struct flow_lookup lookups[2];

	for (unsigned i = 0; i < 2; i++) {
		struct fixture fixture;
		uint32_t overflows = 0;

		fixture_open(&fixture, (struct nuca_flow_conf){0});
		for (uint32_t flow = 0; flow < 16384; flow++)
			fixture_send(&fixture, packet_of(flow, false, 0));
		for (uint32_t bucket = 0; bucket < fixture.table->index.bucket_count; bucket++)
			overflows += fixture.table->index.buckets[bucket].overflows;
		assert_in_range(overflows, 1, 16384 / 20);
		lookup_init_plain(&lookups[i], &fixture.table->hasher, &first.key);
		fixture_close(&fixture);
	}
	assert_true(lookups[0].hash != lookups[1].hash || lookups[0].tag != lookups[1].tag);
}

static void
both_ways_to_match_tags_agree(UNUSED void **state)
{
	static const uint16_t values[] = {0, 1, 0x100, 0x7fff, 0x8000, 0xffff};
	uint64_t seed = 1;

	for (unsigned round = 0; round < 20000; round++) {
		uint16_t tag = values[round % NUCA_COUNT(values)];
		struct flow_bucket bucket = {.overflows = tag};
		unsigned expected = 0;

		for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
			bucket.tags[slot] = values[nuca_random_below(&seed, NUCA_COUNT(values))];
			expected |= (unsigned)(bucket.tags[slot] == tag) << 2 * slot;
		}
		assert_int_equal(bucket_match(&bucket, tag), expected);
		assert_int_equal(bucket_match_portable(&bucket, tag), expected);
	}
}

/* More datagrams than the table remembers at once, each in reverse or in order. */
static void
fragments_join_their_flow_in_any_order(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	for (uint32_t id = 0; id < 48000; id++)
		for (uint32_t part = 0; part < 3; part++) {
			bool first = part == id / 48 % 3;

			fixture_send(&fixture,
				     fragment_of(id % 48,
						 first ? NUCA_FRAGMENT_FIRST : NUCA_FRAGMENT_LATER,
						 id, id));
		}
	nuca_flow_flush(fixture.table, 48000);
	assert_int_equal(fixture.count, 48);
	for (uint32_t flow = 0; flow < 48; flow++)
		assert_record(&fixture, flow, flow, false, NUCA_FLOW_FLUSH, 3000, 0);
	fixture_close(&fixture);
}

static void
a_fragment_with_no_first_is_counted_without_ports(UNUSED void **state)
{
	struct nuca_packet orphan = fragment_of(0, NUCA_FRAGMENT_LATER, 5, SECONDS(31));
	struct fixture fixture;
	struct nuca_flow flow;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	fixture_send(&fixture, fragment_of(0, NUCA_FRAGMENT_FIRST, 5, 0));
	fixture_send(&fixture, orphan);
	assert_int_equal(nuca_flow_find(fixture.table, &orphan.key, &flow), -ENOENT);
	nuca_flow_maintain(fixture.table, SECONDS(62), 10);
	assert_int_equal(nuca_flow_find(fixture.table, &orphan.key, &flow), 0);
	assert_int_equal(flow.first_ns, SECONDS(31));
	assert_int_equal(flow.forward.bytes, 100);
	fixture_close(&fixture);
}

static void
no_packet_is_lost_when_the_arena_runs_out(UNUSED void **state)
{
	for (size_t lines = 1; lines <= 4096; lines *= 64) {
		struct nuca_arena *arena = nuca_arena_create(
			&(struct nuca_arena_conf){.max_bytes = lines * NUCA_LINE});
		struct fixture fixture;

		require(arena != NULL);
		fixture_open(&fixture, (struct nuca_flow_conf){.arena = arena});
		for (uint32_t flow = 0; flow < 9000; flow++)
			fixture_send(&fixture, packet_of(flow, false, flow));
		assert_in_range(fixture_stats(&fixture).evicted, 9000 - lines, 9000);
		nuca_flow_flush(fixture.table, 9000);
		assert_int_equal(fixture.count, 9000);
		assert_int_equal(fixture.table->addresses.lines, 0);
		fixture_close(&fixture);
		nuca_arena_destroy(arena);
	}
}

static void
an_ipv6_flow_takes_less_than_160_bytes(UNUSED void **state)
{
	struct fixture fixture;

	fixture_open(&fixture, (struct nuca_flow_conf){0});
	for (uint32_t flows = 1; flows <= 40000; flows++) {
		fixture_send(&fixture, packet_of(3 * flows + 2, false, 0));
		if (flows >= 1024)
			assert_in_range(fixture_stats(&fixture).memory_bytes / flows, 128, 145);
	}
	fixture_close(&fixture);
}

static void
bad_settings_are_refused(UNUSED void **state)
{
	assert_null(nuca_flow_table_create(&(struct nuca_flow_conf){.max_flows = UINT32_MAX}));
	assert_int_equal(errno, EINVAL);
	assert_error_mentions("at most 1073741824");
	assert_null(nuca_flow_table_create(&(struct nuca_flow_conf){.recolor = 2}));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(direction_outlasts_the_active_timeout_but_not_the_idle_one),
		cmocka_unit_test(expiry_does_bounded_work),
		cmocka_unit_test(a_step_back_in_time_ends_nothing),
		cmocka_unit_test(flows_from_the_future_give_way),
		cmocka_unit_test(a_bounded_search_takes_the_idlest_that_it_saw),
		cmocka_unit_test(vlans_can_be_left_out_of_the_key),
		cmocka_unit_test(equal_hashes_keep_flows_apart),
		cmocka_unit_test(the_hash_is_keyed_and_spreads_sequential_keys),
		cmocka_unit_test(both_ways_to_match_tags_agree),
		cmocka_unit_test(fragments_join_their_flow_in_any_order),
		cmocka_unit_test(a_fragment_with_no_first_is_counted_without_ports),
		cmocka_unit_test(no_packet_is_lost_when_the_arena_runs_out),
		cmocka_unit_test(an_ipv6_flow_takes_less_than_160_bytes),
		cmocka_unit_test(bad_settings_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
