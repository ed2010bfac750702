/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `nucaslice bench pool`: the driver beside DPDK's own, and beside its own controls. Too many pools
 * would not fit in memory at once, so they run in two groups. The second repeats the reference and
 * the best other stock driver, so that every ratio is still taken within a round.
 */
#include <rte_eal.h>

#include "bench/bench.h"
#include "bench/pool/counters.h"
#include "bench/pool/pools.h"
#include "util/text.h"

#define MAX_MBUFS (1 << 24)
#define MAX_PRIVATE_SIZE 32768
/* A state with fewer rounds than this has no quartiles worth printing. */
#define MIN_ROUNDS 4

static const struct pool_subject ours[] = {
	{.name = "nucaslice", .policy = ""},
	{.name = "nucaslice again", .policy = ""},
	{.name = "nucaslice closest-one", .policy = "closest-one"},
	{.name = "nucaslice spread", .policy = "spread"},
	{.name = "nucaslice farthest", .policy = "farthest"},
};
static const struct pool_subject lcore_peers[] = {{.name = "ring_mp_mc"},
						  {.name = "stack"},
						  {.name = "lf_stack"},
						  {.name = "bucket"},
						  {.name = NULL}};
/* Only by --subjects. */
static const struct pool_subject variants[] = {
	{.name = "nucaslice hot", .policy = "", .handoff = NUCA_HANDOFF_HOT},
	{.name = "nucaslice cool", .policy = "", .handoff = NUCA_HANDOFF_COOL},
	{.name = "nucaslice flush", .policy = "", .handoff = NUCA_HANDOFF_FLUSH},
	{.name = "nucaslice fifo", .policy = "", .handoff = NUCA_HANDOFF_FIFO},
	{.name = "nucaslice tracked", .policy = "", .track = NUCA_TRACK_ON},
	{.name = "nucaslice sampled", .policy = "", .track = NUCA_TRACK_SAMPLED},
};
/* `bucket` cannot serve a thread that has no lcore id. Two rings are made for preempted threads. */
static const struct pool_subject thread_peers[] = {{.name = "ring_mp_mc"},  {.name = "stack"},
						   {.name = "lf_stack"},    {.name = "ring_mt_rts"},
						   {.name = "ring_mt_hts"}, {.name = NULL}};

struct bench {
	struct nuca_settings settings;
	struct pool_shape shape;
	unsigned scenarios, batches;
	struct pool_subject chosen[POOLS_AT_ONCE]; /* by --subjects, in place of the two groups */
	unsigned chosen_count;
	bool counters;
	struct pool_distances distances;
	struct results *results;
};

/* The groups of one scenario. Each starts with its reference, and then its other stock drivers. */
struct groups {
	struct pool_comparison group[2];
	unsigned first_new[2]; /* the subjects before this are repeats from the first group */
	unsigned count;
};

static unsigned
best_stock(const struct pool_comparison *group)
{
	unsigned stock = 0;

	while (stock < group->count && group->subjects[stock]->policy == NULL)
		stock++;
	return nuca_paired_fastest(group->result.paired[0], NUCA_MAX(stock, 1));
}

static void
chart_class(struct bench *bench, const struct groups *groups, int class, const char *name)
{
	const struct pool_comparison *first = &groups->group[0];
	unsigned least = name != NULL ? MIN_ROUNDS : 1;
	char id[64] = "", title[192] = "";

	for (unsigned i = 0; i < groups->count; i++)
		nuca_paired_select(groups->group[i].result.paired[0], class);
	if (name != NULL && nuca_paired_rounds(first->result.paired[0]) < MIN_ROUNDS)
		return;
	nuca_append(id, sizeof(id), name != NULL ? "%s/%s" : "%s", first->scenario->id, name);
	nuca_append(title, sizeof(title), "%s (%u rounds", first->scenario->title,
		    nuca_paired_rounds(first->result.paired[0]));
	nuca_append(title, sizeof(title), name != NULL ? ", CPUs %s)" : ")", name);
	results_chart(bench->results, &(struct results_chart){
					      .id = id,
					      .title = title,
					      .axis = RESULTS_NONE,
					      .unit = "ns per packet",
					      .baseline = first->subjects[best_stock(first)]->name,
				      });
	for (unsigned i = 0; i < groups->count; i++) {
		const struct pool_comparison *group = &groups->group[i];
		struct nuca_paired *paired = group->result.paired[0];

		for (unsigned subject = groups->first_new[i];
		     subject < group->count && nuca_paired_rounds(paired) >= least; subject++) {
			results_subject(bench->results, group->subjects[subject]->name, 0, paired,
					subject, best_stock(group));
			results_reference(bench->results, group->subjects[subject]->name,
					  group->subjects[0]->name,
					  nuca_paired_speedup(paired, subject, 0));
		}
	}
}

static void
note_steering(struct bench *bench, const struct pool_comparison *group, unsigned subject)
{
	const struct nuca_mempool_stats *stats = &group->stats[subject];
	unsigned gave_way = stats->gave_way_trading + stats->gave_way_small_home;

	if (stats->steering)
		results_note(bench->results, "In %s, `%s` was %.1f%% at home%s.",
			     group->scenario->id, group->subjects[subject]->name,
			     100 * stats->home_rate, gave_way > 0 ? ", and gave way" : "");
}

static void
chart(struct bench *bench, const struct groups *groups)
{
	const double *round_trip_ns = bench->distances.round_trip_ns;
	int far = round_trip_ns[1] > round_trip_ns[0];

	chart_class(bench, groups, NUCA_ALL_CLASSES, NULL);
	if (round_trip_ns[1] > 0) {
		chart_class(bench, groups, !far, "near");
		chart_class(bench, groups, far, "far");
	}
	for (unsigned i = 0; i < groups->count; i++)
		for (unsigned subject = 0; subject < groups->group[i].count; subject++)
			note_steering(bench, &groups->group[i], subject);
}

static struct pool_comparison *
new_group(struct bench *bench, const struct pool_scenario *scenario, struct groups *groups)
{
	struct pool_comparison *group = &groups->group[groups->count++];

	*group = (struct pool_comparison){
		.settings = &bench->settings,
		.shape = &bench->shape,
		.scenario = scenario,
		.batches = bench->batches,
		.distances = &bench->distances,
	};
	return group;
}

/* A stock driver may be missing, or unable to work without hugepages. The reference has to work. */
static void
add_peers(struct bench *bench, struct pool_comparison *group, const struct pool_subject *peers)
{
	const struct pool_shape small = {.mbufs = 1023, .private_size = bench->shape.private_size};

	for (const struct pool_subject *peer = peers; peer->name != NULL; peer++) {
		struct rte_mempool *pool = pools_make(peer, &bench->settings, &small, true);

		if (pool != NULL || peer == peers)
			group->subjects[group->count++] = peer;
		else
			results_note(bench->results, "Not measured in %s: %s.", group->scenario->id,
				     nuca_last_error());
		rte_mempool_free(pool);
	}
}

static int
run_controls(struct bench *bench, struct groups *groups)
{
	const struct pool_comparison *first = &groups->group[0];
	struct pool_comparison *second = new_group(bench, first->scenario, groups);
	unsigned best = best_stock(first);

	second->subjects[second->count++] = first->subjects[0];
	if (best > 0)
		second->subjects[second->count++] = first->subjects[best];
	groups->first_new[1] = second->count;
	for (unsigned i = 1; i < NUCA_COUNT(ours); i++)
		second->subjects[second->count++] = &ours[i];
	return pools_compare(second);
}

static int
run_scenario(struct bench *bench, const struct pool_scenario *scenario)
{
	struct groups groups = {0};
	struct pool_comparison *first = new_group(bench, scenario, &groups);
	int status;

	for (unsigned i = 0; i < bench->chosen_count; i++)
		first->subjects[first->count++] = &bench->chosen[i];
	if (bench->chosen_count == 0) {
		add_peers(bench, first, scenario->threads > 2 ? thread_peers : lcore_peers);
		first->subjects[first->count++] = &ours[0];
	}
	status = pools_compare(first);
	if (status == 0 && bench->chosen_count == 0)
		status = run_controls(bench, &groups);
	if (status == 0)
		chart(bench, &groups);
	for (unsigned i = 0; i < groups.count; i++)
		nuca_comparison_release(&groups.group[i].result);
	return status;
}

static int
run_counters(struct bench *bench, const struct pool_scenario *scenario)
{
	struct groups groups = {0};
	struct pool_comparison *only = new_group(bench, scenario, &groups);

	only->subjects[only->count++] = &ours[0];
	return pools_compare_counting(only, bench->results);
}

static int
note_method(struct bench *bench)
{
	const struct pool_shape *shape = &bench->shape;
	struct rte_mempool *pool = pools_make(&ours[0], &bench->settings, shape, true);
	struct nuca_mempool_stats stats;

	if (pool == NULL || nuca_mempool_stats(pool, NUCA_ALL_CPUS, &stats) < 0)
		return -errno;
	rte_mempool_free(pool);
	results_note(
		bench->results,
		"%u mbufs in %s, with private areas of %u bytes; rings of %u; cache %u; %s "
		"bursts of %d. %s shows the noise.",
		shape->mbufs, rte_eal_has_hugepages() ? "hugepages" : "4 KiB pages",
		shape->private_size, shape->ring, shape->cache, shape->raw ? "raw" : "rte_pktmbuf",
		POOL_BURST,
		bench->counters
			? "One pool takes turns with its counters off and on. `off again`"
			: "The first speed-up is against the best stock driver. `nucaslice again`");
	if (stats.steering)
		results_note(bench->results, "`nucaslice` steers: policy %s, layout %s, %s.",
			     nuca_policy_name(stats.policy), nuca_layout_name(stats.layout),
			     *stats.profile ? stats.profile : "timed memory");
	else
		results_note(bench->results, "`nucaslice` does not steer: %s.", stats.reason);
	return 0;
}

static void
note_distances(struct bench *bench)
{
	const double *ns = bench->distances.round_trip_ns;

	if (ns[1] > 0)
		results_note(
			bench->results,
			"A cache line's round trip took %.0f ns with the CPUs near, and %.0f ns "
			"with them far. Rounds in which they moved are left out.",
			NUCA_MIN(ns[0], ns[1]), NUCA_MAX(ns[0], ns[1]));
	else
		results_note(
			bench->results,
			"The CPUs stayed as far apart as they began (a round trip of %.0f ns), so "
			"there are no separate figures for near and far.",
			ns[0]);
}

static int
measure(struct bench *bench)
{
	int status = nuca_settings_from_env(&bench->settings);

	if (status < 0 || (status = pools_start_dpdk(&bench->shape, POOLS_AT_ONCE)) < 0)
		return status;
	status = note_method(bench);
	for (unsigned i = 0; i < POOL_SCENARIOS && status == 0; i++)
		if (bench->scenarios >> i & 1)
			status = (bench->counters ? run_counters
						  : run_scenario)(bench, &pool_scenarios[i]);
	if (!bench->counters)
		note_distances(bench);
	cli_clear_progress();
	rte_eal_cleanup();
	return status;
}

/* Our policies and handoffs, `nucaslice` and `again` name our pools. Other names are of ops. */
static int
parse_subjects(struct bench *bench, char *list)
{
	for (bench->chosen_count = 0; list != NULL; bench->chosen_count++) {
		const char *name = nuca_trim(strsep(&list, ","));
		struct pool_subject subject = {.name = name};

		if (bench->chosen_count == POOLS_AT_ONCE || *name == '\0')
			return cli_bad_usage("--subjects: give 1 to %d names", POOLS_AT_ONCE);
		for (const struct pool_subject *own = ours; own < ours + NUCA_COUNT(ours); own++)
			if (strcmp(name, own == ours ? own->name : strchr(own->name, ' ') + 1) == 0)
				subject = *own;
		for (unsigned i = 0; i < NUCA_COUNT(variants); i++)
			if (strcmp(name, strchr(variants[i].name, ' ') + 1) == 0)
				subject = variants[i];
		bench->chosen[bench->chosen_count] = subject;
	}
	return 0;
}

static int
parse_scenarios(struct bench *bench, const char *list)
{
	const char *names[POOL_SCENARIOS];

	for (unsigned i = 0; i < POOL_SCENARIOS; i++)
		names[i] = pool_scenarios[i].id;
	return cli_parse_set("--scenario", list, names, POOL_SCENARIOS, &bench->scenarios);
}

static int
take_option(void *context, int option, char *value)
{
	struct bench *bench = context;
	struct pool_shape *shape = &bench->shape;

	switch (option) {
	case 's':
		return parse_scenarios(bench, value);
	case 'S':
		return parse_subjects(bench, value);
	case 'b':
		return nuca_parse_unsigned("--batches", value, 1, 1000, &bench->batches);
	case 'm':
		return nuca_parse_unsigned("--mbufs", value, 1, MAX_MBUFS, &shape->mbufs);
	case 'R':
		return nuca_parse_unsigned("--ring", value, POOL_BURST, POOL_MAX_RING,
					   &shape->ring);
	case 'c':
		return nuca_parse_unsigned("--cache", value, 0, RTE_MEMPOOL_CACHE_MAX_SIZE,
					   &shape->cache);
	case 'p':
		return nuca_parse_unsigned("--private", value, 0, MAX_PRIVATE_SIZE,
					   &shape->private_size);
	case 'C':
		bench->counters = true;
		return 0;
	default:
		shape->raw = true;
		return 0;
	}
}

static int
check_shape(const struct bench *bench)
{
	const struct pool_shape *shape = &bench->shape;

	if (!rte_is_power_of_2(shape->ring))
		return cli_bad_usage("--ring: %u is not a power of two", shape->ring);
	if (shape->private_size % RTE_MBUF_PRIV_ALIGN != 0)
		return cli_bad_usage("--private: %u is not a multiple of %d", shape->private_size,
				     RTE_MBUF_PRIV_ALIGN);
	for (unsigned i = 0; i < POOL_SCENARIOS; i++)
		if ((bench->scenarios >> i & 1) &&
		    shape->mbufs < pool_mbufs_needed(&pool_scenarios[i], shape))
			return cli_bad_usage(
				"--mbufs: %s needs at least %u with these rings and caches",
				pool_scenarios[i].id, pool_mbufs_needed(&pool_scenarios[i], shape));
	return 0;
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {
		{"scenario", required_argument, NULL, 's'},
		{"subjects", required_argument, NULL, 'S'},
		{"batches", required_argument, NULL, 'b'},
		{"mbufs", required_argument, NULL, 'm'},
		{"ring", required_argument, NULL, 'R'},
		{"cache", required_argument, NULL, 'c'},
		{"private", required_argument, NULL, 'p'},
		{"raw", no_argument, NULL, 'r'},
		{"counters", no_argument, NULL, 'C'},
		CLI_OPTION_JSON,
		{0},
	};
	static const struct cli_syntax syntax = {.options = options, .take = take_option};
	static struct bench bench = {
		.shape = {.mbufs = 65535, .ring = 1024, .cache = 256},
		.scenarios = (1 << POOL_SCENARIOS) - 1,
		.batches = 6,
	};

	if (cli_parse(argc, argv, &syntax, &bench) < 0 || check_shape(&bench) < 0)
		return CLI_BAD_USAGE;
	if (bench.counters && bench.chosen_count > 0)
		return cli_bad_usage("--counters times one pool, so it cannot go with --subjects");
	bench.results = results_create(bench.counters	 ? "counters"
				       : bench.shape.raw ? "pool-raw"
							 : "pool");
	return bench_finish(bench.results, measure(&bench));
}

static const struct cli_command bench_pool = {
	.name = "bench pool",
	.summary = "Compare the mempool driver with DPDK's own",
	.arguments = "[--scenario LIST] [--raw] [OPTION...]",
	.help = "Runs the driver beside ring_mp_mc, stack, lf_stack and bucket, and beside itself under\n"
		"closest-one, spread and farthest. It reads the NUCASLICE_ settings, and needs two CPUs\n"
		"and 1 GiB of hugepages, or else 1.6 GiB of ordinary memory.\n\n"
		"  --scenario LIST  only these of forward, aged, bursty, pipeline, exchange, uncached,\n"
		"                   single, oversubscribed and evicted\n"
		"  --raw            use rte_mempool_get_bulk and _put_bulk, as vector PMDs with fast free\n"
		"                   do, in place of rte_pktmbuf_alloc_bulk and _free_bulk\n"
		"  --mbufs N        the size of each pool (default 65535)\n"
		"  --ring N         the entries of each RX and TX ring, a power of two (default 1024)\n"
		"  --cache N        the size of DPDK's per-lcore cache (default 256)\n"
		"  --private BYTES  each mbuf's private area (default 0)\n"
		"  --subjects LIST  only these pools, against the first: up to six of nucaslice, again,\n"
		"                   closest-one, spread, farthest, hot, cool, flush, fifo, tracked,\n"
		"                   sampled and the names of other drivers\n"
		"  --counters       instead, time the driver's pool with its counters off and on, in\n"
		"                   more and shorter rounds\n"
		"  --batches N      how often to make new pools, for 8 rounds each (default 6)\n"
		"  --json           print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_pool)
