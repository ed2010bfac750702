/* SPDX-License-Identifier: BSD-3-Clause */
#include "telemetry.h"

#include <math.h>

#include "compat.h"
#include "machine/threads.h"
#include "pool.h"
#include "pool/traffic.h"
#include "track/telemetry.h"

/* DPDK's telemetry has no fractions, so they go in parts per million. */
#define PPM 1e6

struct query {
	const char *name;
	nuca_pool_answer *answer;
	struct rte_tel_data *reply;
	void *context;
	int status;
};

static void
add_name(struct rte_mempool *mp, void *reply)
{
	if (nuca_pool_of(mp) != NULL)
		rte_tel_data_add_array_string(reply, mp->name);
}

static int
list_pools(const char *command __rte_unused, const char *parameters __rte_unused,
	   struct rte_tel_data *reply)
{
	rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
	rte_mempool_walk(add_name, reply);
	return 0;
}

void
nuca_telemetry_attach(struct rte_tel_data *reply, const char *name, struct rte_tel_data *array)
{
	if (rte_tel_data_add_dict_container(reply, name, array, 0) != 0)
		rte_tel_data_free(array);
}

static void
add_array(struct rte_tel_data *reply, const char *name, const uint32_t *values, unsigned count)
{
	struct rte_tel_data *array = rte_tel_data_alloc();

	if (array == NULL)
		return;
	rte_tel_data_start_array(array, NUCA_TEL_UINT);
	for (unsigned i = 0; i < count; i++)
		nuca_tel_array_uint(array, values[i]);
	nuca_telemetry_attach(reply, name, array);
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

		if (stats.gave_way && stats.traffic == NUCA_TRAFFIC_TRADES)
			trading[trading_count++] = cpu;
		if (stats.gave_way && stats.traffic == NUCA_TRAFFIC_SMALL_HOME)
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
describe_pool(struct rte_mempool *mp, struct rte_tel_data *reply, void *unused __rte_unused)
{
	struct nuca_mempool_stats stats;

	if (nuca_mempool_stats(mp, NUCA_ALL_CPUS, &stats) < 0)
		return -EINVAL;
	rte_tel_data_add_dict_string(reply, "name", mp->name);
	add_counters(reply, mp);
	rte_tel_data_add_dict_int(reply, "steering", stats.steering);
	rte_tel_data_add_dict_string(reply, "reason", stats.reason);
	rte_tel_data_add_dict_string(reply, "profile", stats.profile);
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

	if (strcmp(mp->name, query->name) == 0 && nuca_pool_of(mp) != NULL)
		query->status = query->answer(mp, query->reply, query->context);
}

int
nuca_telemetry_answer(const char *name, nuca_pool_answer *answer, struct rte_tel_data *reply,
		      void *context)
{
	struct query query = {name, answer, reply, context, -EINVAL};

	rte_tel_data_start_dict(reply);
	if (name != NULL)
		rte_mempool_walk(answer_if_named, &query);
	return query.status;
}

static int
show_pool(const char *command __rte_unused, const char *name, struct rte_tel_data *reply)
{
	return nuca_telemetry_answer(name, describe_pool, reply, NULL);
}

void
nuca_telemetry_register(void)
{
	rte_telemetry_register_cmd("/nucaslice/list", list_pools,
				   "Returns the names of the nucaslice pools. Takes no parameters");
	rte_telemetry_register_cmd(
		"/nucaslice/pool", show_pool,
		"Returns a pool's placement and counters. Parameters: pool_name");
	nuca_track_register_telemetry();
}
