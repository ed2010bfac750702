/* SPDX-License-Identifier: BSD-3-Clause */
/* The telemetry commands, whose names start with /nucaslice. */
#include <math.h>
#include <stdlib.h>

#include "compat.h"
#include "machine/threads.h"
#include "pool.h"
#include "track/telemetry.h"

/* DPDK's telemetry has no fractions, so they go in parts per million. */
#define PPM 1e6
/* So many of the longest names still fit in a reply of 16 KiB. */
#define NAMES_PER_REPLY 200

struct query {
	const char *command, *name;
	unsigned long number; /* of a packet, or of the pools to pass over */
	struct rte_tel_data *reply;
	int result;
};

static void
add_array(struct rte_tel_data *reply, const char *name, const uint32_t *values, unsigned count)
{
	struct rte_tel_data *array = nuca_reply_array(reply, name, NUCA_TEL_UINT);

	for (unsigned i = 0; array != NULL && i < count; i++)
		nuca_tel_array_uint(array, values[i]);
}

/* Parallel arrays over the CPUs that have been handed objects, and the CPUs that have given way. */
static void
add_cpus(struct rte_tel_data *reply, const struct rte_mempool *mp)
{
	uint32_t cpus[NUCA_MAX_CPUS], homes[NUCA_MAX_CPUS], rates[NUCA_MAX_CPUS];
	uint32_t trading[NUCA_MAX_CPUS], small_home[NUCA_MAX_CPUS];
	unsigned count = 0, trading_count = 0, small_home_count = 0;
	const struct nuca_pool *pool = mp->pool_data;

	for (unsigned cpu = 0; pool->facts.steering && cpu < pool->cpus; cpu++) {
		struct nuca_cpu_stats stats = nuca_traffic_stats(pool->backend, cpu);

		if (stats.state == NUCA_CPU_TRADES)
			trading[trading_count++] = cpu;
		if (stats.state == NUCA_CPU_SMALL_HOME)
			small_home[small_home_count++] = cpu;
		if (stats.recent == 0 || nuca_mempool_homes(mp, cpu, &homes[count], 1) < 1)
			continue;
		cpus[count] = cpu;
		rates[count++] =
			(uint32_t)lround(PPM * (double)stats.recent_at_home / (double)stats.recent);
	}
	add_array(reply, "cpus", cpus, count);
	add_array(reply, "cpu_home", homes, count);
	add_array(reply, "cpu_home_rate_ppm", rates, count);
	add_array(reply, "gave_way_trading", trading, trading_count);
	add_array(reply, "gave_way_small_home", small_home, small_home_count);
}

/* Parallel arrays over the lcores that exist or have left objects behind, and their pinned CPUs. */
static void
add_lcores(struct rte_tel_data *reply, const struct rte_mempool *mp)
{
	uint32_t lcores[RTE_MAX_LCORE], cached[RTE_MAX_LCORE], pinned[RTE_MAX_LCORE];
	uint32_t cpus[RTE_MAX_LCORE];
	unsigned count = 0, pinned_count = 0;

	for (unsigned lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		bool exists = !rte_lcore_has_role(lcore, ROLE_OFF);
		rte_cpuset_t cpuset = rte_lcore_cpuset(lcore);

		lcores[count] = lcore;
		cached[count] = (uint32_t)nuca_mempool_cached(mp, lcore);
		count += exists || cached[count] > 0;
		if (!exists || CPU_COUNT(&cpuset) != 1)
			continue;
		cpus[pinned_count] = (uint32_t)nuca_first_cpu(cpuset);
		pinned[pinned_count++] = lcore;
	}
	add_array(reply, "lcores", lcores, count);
	add_array(reply, "lcore_cached", cached, count);
	add_array(reply, "pinned_lcores", pinned, pinned_count);
	add_array(reply, "pinned_cpus", cpus, pinned_count);
}

static void
add_counters(struct rte_tel_data *reply, const struct rte_mempool *mp)
{
	struct nuca_mempool_counters counters = {0};

	nuca_mempool_counters(mp, &counters);
	nuca_tel_dict_uint(reply, "size", counters.size);
	nuca_tel_dict_uint(reply, "in_use", counters.in_use);
	nuca_tel_dict_uint(reply, "peak_in_use", counters.peak_in_use);
	nuca_tel_dict_uint(reply, "cached", counters.cached);
	nuca_tel_dict_uint(reply, "failed_gets", counters.failed_gets);
	nuca_tel_dict_uint(reply, "gets", counters.gets);
	nuca_tel_dict_uint(reply, "puts", counters.puts);
	rte_tel_data_add_dict_string(reply, "track", nuca_track_name(counters.track));
	nuca_tel_dict_uint(reply, "double_frees", counters.double_frees);
	nuca_tel_dict_uint(reply, "foreign_frees", counters.foreign_frees);
	nuca_tel_dict_uint(reply, "writes_after_free", counters.writes_after_free);
	add_lcores(reply, mp);
}

static int
describe_pool(struct rte_mempool *mp, struct rte_tel_data *reply)
{
	struct nuca_mempool_stats stats;

	if (nuca_mempool_stats(mp, NUCA_ALL_CPUS, &stats) < 0)
		return -EINVAL;
	rte_tel_data_add_dict_string(reply, "name", nuca_reply_text(mp->name).text);
	add_counters(reply, mp);
	rte_tel_data_add_dict_int(reply, "steering", stats.steering);
	rte_tel_data_add_dict_string(reply, "reason", nuca_reply_text(stats.reason).text);
	rte_tel_data_add_dict_string(reply, "profile", nuca_reply_text(stats.profile).text);
	rte_tel_data_add_dict_string(reply, "policy", nuca_policy_name(stats.policy));
	rte_tel_data_add_dict_string(reply, "layout", nuca_layout_name(stats.layout));
	rte_tel_data_add_dict_int(reply, "memory_overhead_ppm",
				  (int)fmin(stats.memory_overhead * PPM, INT32_MAX));
	if (stats.home_rate >= 0)
		nuca_tel_dict_uint(reply, "home_rate_ppm", (uint64_t)lround(stats.home_rate * PPM));
	rte_tel_data_add_dict_string(reply, "handoff", nuca_handoff_name(stats.handoff));
	nuca_tel_dict_uint(reply, "steals", stats.steals);
	nuca_tel_dict_uint(reply, "parked", stats.parked);
	add_array(reply, "objects_per_home", stats.objects, stats.home_count);
	add_array(reply, "free_per_home", stats.free, stats.home_count);
	add_cpus(reply, mp);
	return 0;
}

static void
answer_if_named(struct rte_mempool *mp, void *argument)
{
	struct query *query = argument;
	struct nuca_pool *pool = mp->pool_data;

	if (strcmp(nuca_reply_text(mp->name).text, query->name) != 0)
		return;
	if (strcmp(query->command, "/nucaslice/pool") == 0)
		query->result = describe_pool(mp, query->reply);
	else
		query->result = nuca_track_answer(&pool->tracking, query->command, query->number,
						  query->reply);
}

static int
ask_pool(const char *command, const char *name, struct rte_tel_data *reply)
{
	struct query query = {command, name, 0, reply, -EINVAL};
	char *rest;

	if (name != NULL && strcmp(command, "/nucaslice/packet") == 0) {
		query.number = strtoul(name, &rest, 10);
		query.name = rest != name && *rest == ',' ? rest + 1 : NULL;
	}
	rte_tel_data_start_dict(reply);
	if (query.name != NULL)
		nuca_pool_walk(answer_if_named, &query);
	return query.result;
}

static void
add_name(struct rte_mempool *mp, void *argument)
{
	struct query *query = argument;

	if (query->number > 0)
		query->number--;
	else if (query->result++ < NAMES_PER_REPLY)
		rte_tel_data_add_array_string(query->reply, nuca_reply_text(mp->name).text);
}

static int
list_pools(const char *command, const char *skip, struct rte_tel_data *reply)
{
	struct query query = {command, NULL, skip != NULL ? strtoul(skip, NULL, 10) : 0, reply, 0};

	rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
	nuca_pool_walk(add_name, &query);
	return 0;
}

void
nuca_telemetry_register(void)
{
	rte_telemetry_register_cmd("/nucaslice/list", list_pools,
				   "Returns up to 200 pools' names. Parameters: [pools to skip]");
	rte_telemetry_register_cmd("/nucaslice/pool", ask_pool,
				   "Returns a pool's placement and counters. Parameters: pool");
	rte_telemetry_register_cmd("/nucaslice/held", ask_pool,
				   "Returns the objects in use, by site and age. Parameters: pool");
	rte_telemetry_register_cmd("/nucaslice/oldest", ask_pool,
				   "Returns the numbers of the oldest packets. Parameters: pool");
	rte_telemetry_register_cmd("/nucaslice/packet", ask_pool,
				   "Returns a packet in hexadecimal. Parameters: number,pool");
}
