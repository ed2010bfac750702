/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program written for release 1.1.0, which uses each part of its API. tests/e2e/test_compat.py
 * builds it with that release's headers and runs it on today's libraries. It takes EAL options,
 * and settings that steer in its environment.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_mbuf.h>

#include <nucaslice.h>

#define MBUFS 1023

#define CHECK(condition) check(condition, #condition)

/* IPv4 and UDP, from 10.0.0.1:1000 to 10.0.0.2:53. */
static const uint8_t datagram[28] = {0x45, 0, 0, 28, 0, 0, 0, 0, 64,  17, 0,  0, 10,
				     0,	   0, 1, 10, 0, 0, 2, 3, 232, 0,  53, 0, 8};

static void
check(bool holds, const char *condition)
{
	if (holds)
		return;
	fprintf(stderr, "not true: %s (last error: %s)\n", condition, nuca_last_error());
	exit(1);
}

static void
use_settings(struct nuca_settings *settings)
{
	CHECK(nuca_settings_from_env(settings) == 0);
	CHECK(settings->policy == NUCA_POLICY_CLOSEST_ONE);
	CHECK(nuca_settings_set(settings, "layout", "carved") == 0);
	CHECK(settings->layout == NUCA_LAYOUT_CARVED);
	CHECK(nuca_settings_set(settings, "policy", "nonsense") == -EINVAL);
	CHECK(strstr(nuca_last_error(), "nonsense") != NULL);
	CHECK(nuca_settings_check(settings) == 0);
}

static void
use_profile(void)
{
	struct nuca_profile *profile = nuca_profile_load("zen3");

	CHECK(profile != NULL);
	CHECK(nuca_profile_slice_count(profile) == 8);
	CHECK(nuca_profile_slice(profile, 0x1c0) == 7);
	nuca_profile_free(profile);
}

static void
use_tenant(void)
{
	struct nuca_tenant *tenant = nuca_tenant_open("released");

	CHECK(tenant != NULL);
	nuca_tenant_report_misses(tenant, 1, 2);
	CHECK(nuca_tenant_colors(tenant) == 0);
	nuca_tenant_close(tenant);
}

static void
keep_flow(const struct nuca_flow *flow, void *kept)
{
	*(struct nuca_flow *)kept = *flow;
}

static void
use_flow_table(struct nuca_arena *arena)
{
	struct nuca_flow ended = {0};
	struct nuca_flow_conf conf = {.on_end = keep_flow, .context = &ended, .arena = arena};
	struct nuca_flow_table *table = nuca_flow_table_create(&conf);
	struct nuca_packet packets[2];
	struct nuca_flow_stats stats;

	CHECK(table != NULL);
	for (unsigned i = 0; i < 2; i++) {
		CHECK(nuca_packet_parse(NUCA_LINK_RAW, datagram, sizeof(datagram), sizeof(datagram),
					&packets[i]) == NUCA_PACKET_OK);
		packets[i].time_ns = 1000 * (i + 1);
	}
	nuca_flow_update(table, packets, 2);
	nuca_flow_table_stats(table, &stats);
	CHECK(stats.open_flows == 1);
	nuca_flow_flush(table, 3000);
	CHECK(ended.end == NUCA_FLOW_FLUSH && ended.key.dport == 53);
	CHECK(ended.forward.packets == 2 && ended.last_ns == 2000);
	nuca_flow_table_destroy(table);
}

static void
use_flow_state(void)
{
	struct nuca_flow_conf conf = {.state_bytes = sizeof(uint64_t), .refuse_when_full = true};
	struct nuca_flow_table *table =
		nuca_flow_table_create_in(&conf, &(struct nuca_arena_conf){0});
	struct nuca_packet_offsets offsets;
	struct nuca_packet packet = {0};
	struct nuca_flow_ref ref;

	CHECK(table != NULL);
	CHECK(nuca_packet_parse_inner(NUCA_LINK_RAW, datagram, sizeof(datagram), sizeof(datagram),
				      &packet, &offsets) == NUCA_PACKET_OK);
	CHECK(offsets.transport == 20 && offsets.end == sizeof(datagram) && packet.tunnel_id == 0);
	nuca_flow_track(table, &packet, 1, &ref);
	CHECK(ref.is_new && ref.state != NULL);
	*(uint64_t *)ref.state = 7;
	nuca_flow_lookup(table, &packet, 1, &ref);
	CHECK(!ref.is_new && *(uint64_t *)ref.state == 7);
	CHECK(nuca_flow_remove(table, &packet.key) == 0);
	nuca_flow_lookup(table, &packet, 1, &ref);
	CHECK(ref.miss == NUCA_MISS_UNKNOWN);
	nuca_flow_table_destroy(table);
}

static void
use_arena(const struct nuca_settings *settings)
{
	struct nuca_arena_conf conf = {.settings = settings};
	struct nuca_arena *arena = nuca_arena_create(&conf);
	struct nuca_arena_info info;
	void *line;

	CHECK(arena != NULL);
	line = nuca_alloc(arena);
	CHECK(line != NULL && (uintptr_t)line % NUCA_LINE == 0);
	nuca_arena_describe(arena, &info);
	CHECK(info.policy == NUCA_POLICY_CLOSEST_ONE && info.slice_count == 1);
	nuca_free(arena, line);
	use_flow_table(arena);
	nuca_arena_destroy(arena);
}

static void
use_pool(const struct nuca_settings *settings)
{
	struct rte_mempool *pool = nuca_pktmbuf_pool_create(
		"released", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY, settings);
	struct nuca_mempool_counters counters;
	struct nuca_mempool_stats stats;
	struct rte_mbuf *mbuf;
	unsigned objects = 0;

	CHECK(pool != NULL);
	mbuf = rte_pktmbuf_alloc(pool);
	CHECK(mbuf != NULL && nuca_mempool_slice(pool, mbuf) >= 0);
	CHECK(nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats) == 0);
	CHECK(stats.steering && stats.layout == NUCA_LAYOUT_CARVED);
	for (unsigned home = 0; home < stats.home_count; home++)
		objects += stats.objects[home];
	CHECK(objects == MBUFS);
	CHECK(nuca_mempool_counters(pool, &counters) == 0);
	CHECK(counters.size == MBUFS && counters.in_use == 1);
	rte_pktmbuf_free(mbuf);
	CHECK(rte_mempool_avail_count(pool) == MBUFS);
	rte_mempool_free(pool);
}

int
main(int argc, char **argv)
{
	struct nuca_settings settings;

	CHECK(rte_eal_init(argc, argv) >= 0);
	nuca_settings_default(&settings);
	use_settings(&settings);
	use_profile();
	use_tenant();
	use_arena(&settings);
	use_flow_state();
	use_pool(&settings);
	return rte_eal_cleanup();
}
