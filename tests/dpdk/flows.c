/* SPDX-License-Identifier: BSD-3-Clause */
/* <nucaslice/flow_dpdk.h>: parsing mbufs, and tables in memzones. */
#include <rte_eal.h>
#include <rte_memzone.h>

#include <nucaslice/flow_dpdk.h>

#include "flow/trace.h"
#include "flow/tracker.h"
#include "support/support.h"

#define FRAME_BYTES 64

struct frame {
	struct rte_mbuf mbuf;
	uint8_t bytes[FRAME_BYTES];
};

/* UDP from `port`, under a VLAN tag unless that is 0. Port 0 makes a frame that is not IP. */
static struct rte_mbuf *
make_frame(struct frame *frame, uint8_t port, uint8_t vlan)
{
	uint8_t *ip = frame->bytes + (vlan != 0 ? 18 : 14);

	*frame = (struct frame){
		.mbuf = {.buf_addr = frame->bytes, .data_len = FRAME_BYTES, .pkt_len = FRAME_BYTES},
		.bytes = {[12] = 0x81, [15] = vlan}};
	ip[-2] = 0x08;
	ip[-1] = port != 0 ? 0 : 0x06;
	ip[0] = 0x45;
	ip[3] = 28;
	ip[9] = 17;
	ip[21] = port;
	return &frame->mbuf;
}

static void
a_burst_is_split_and_keeps_its_order(UNUSED void **state)
{
	static const uint8_t ports[] = {0, 1, 0, 0, 2, 3, 0}, order[] = {1, 4, 5, 0, 2, 3, 6};
	struct nuca_packet_offsets offsets[NUCA_COUNT(ports)];
	struct nuca_packet packets[NUCA_COUNT(ports)];
	struct rte_mbuf *mbufs[NUCA_COUNT(ports)];
	struct frame frames[NUCA_COUNT(ports)];

	for (unsigned with_offsets = 0; with_offsets < 2; with_offsets++) {
		for (size_t i = 0; i < NUCA_COUNT(ports); i++)
			mbufs[i] = make_frame(&frames[i], ports[i], ports[i] == 2);
		require(nuca_mbuf_parse_burst(mbufs, NUCA_COUNT(ports), 77, packets,
					      with_offsets ? offsets : NULL) == 3);
		for (size_t i = 0; i < NUCA_COUNT(ports); i++)
			assert_ptr_equal(mbufs[i], &frames[order[i]].mbuf);
		for (unsigned i = 0; i < 3; i++) {
			assert_int_equal(packets[i].key.sport, i + 1);
			assert_int_equal(packets[i].time_ns, 77);
			if (with_offsets)
				assert_int_equal(offsets[i].transport, i == 1 ? 38 : 34);
		}
	}
}

static void
stripped_tags_stay_in_the_key(UNUSED void **state)
{
	const uint64_t one = RTE_MBUF_F_RX_VLAN_STRIPPED, both = one | RTE_MBUF_F_RX_QINQ_STRIPPED;
	const struct {
		uint64_t flags;
		uint8_t in_frame, vlan, inner_vlan;
	} cases[] = {
		{0, 3, 3, 0}, {one, 0, 5, 0}, {one, 3, 5, 3}, {both, 0, 7, 5}, {both, 3, 7, 3}};

	for (size_t i = 0; i < NUCA_COUNT(cases); i++) {
		struct nuca_packet packet;
		struct frame frame;
		struct rte_mbuf *mbuf = make_frame(&frame, 1, cases[i].in_frame);

		mbuf->ol_flags = cases[i].flags;
		mbuf->vlan_tci = 0xe005;
		mbuf->vlan_tci_outer = 7;
		require(nuca_mbuf_parse(mbuf, 0, &packet, NULL) == NUCA_PACKET_OK);
		assert_int_equal(packet.key.vlan, cases[i].vlan);
		assert_int_equal(packet.key.inner_vlan, cases[i].inner_vlan);
	}
}

static void
count_zone(UNUSED const struct rte_memzone *zone, void *count)
{
	++*(unsigned *)count;
}

static unsigned
zone_count(void)
{
	unsigned count = 0;

	rte_memzone_walk(count_zone, &count);
	return count;
}

static void
a_table_lies_in_memzones_and_gives_them_back(UNUSED void **state)
{
	struct nuca_flow_conf conf = {.state_bytes = 100};
	unsigned zones = zone_count();
	struct nuca_flow_table *table = nuca_lcore_flow_table_create(&conf);

	require(table != NULL);
	for (uint16_t port = 0; port < 5000; port++) {
		struct nuca_packet packet = {.key = {.version = 4, .sport = port}};
		struct nuca_flow_ref ref;

		nuca_flow_track(table, &packet, 1, &ref);
		assert_non_null(rte_mem_virt2memseg_list(ref.state));
		assert_non_null(rte_mem_virt2memseg_list(ref.flow));
		assert_non_null(
			rte_mem_virt2memseg_list(nuca_flow_trace(table, &packet.key).bucket));
	}
	nuca_flow_table_destroy(table);
	assert_int_equal(zone_count(), zones);

	conf.expected_flows = conf.max_flows = 1 << 24;
	assert_null(nuca_lcore_flow_table_create(&conf));
	assert_int_equal(rte_errno, ENOMEM);
	assert_int_equal(zone_count(), zones);
}

static void
keep_flow(const struct nuca_flow *flow, void *kept)
{
	*(struct nuca_flow *)kept = *flow;
}

static void
the_tracker_counts_a_stripped_tag(UNUSED void **state)
{
	struct nuca_flow flow = {0};
	struct tracker *tracker = tracker_create(&(struct tracker_conf){
		.table = {.on_end = keep_flow, .max_flows = 8}, .contexts = {&flow}, .workers = 1});
	struct frame frame;
	struct rte_mbuf *mbuf = make_frame(&frame, 1, 5);

	require(tracker != NULL);
	mbuf->ol_flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	mbuf->vlan_tci = 9;
	tracker_add(tracker, 0, &mbuf, 1);
	tracker_finish(tracker, 0);
	tracker_destroy(tracker, NULL);
	assert_int_equal(flow.key.vlan, 9);
	assert_int_equal(flow.key.inner_vlan, 5);
}

static void
the_timer_counts_nanoseconds(UNUSED void **state)
{
	double before = (double)rte_get_timer_cycles(), now = (double)nuca_timer_ns();
	double after = (double)rte_get_timer_cycles(), scale = 1e9 / (double)rte_get_timer_hz();

	assert_true(now >= before * scale - 100 && now <= after * scale + 100);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_is_split_and_keeps_its_order),
		cmocka_unit_test(stripped_tags_stay_in_the_key),
		cmocka_unit_test(a_table_lies_in_memzones_and_gives_them_back),
		cmocka_unit_test(the_tracker_counts_a_stripped_tag),
		cmocka_unit_test(the_timer_counts_nanoseconds),
	};
	int failures;

	if (rte_eal_init(argc, argv) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
