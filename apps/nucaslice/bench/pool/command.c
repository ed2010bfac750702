/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench pool`: the driver beside DPDK's own, and beside its own controls. */
#include <rte_eal.h>

#include "bench/bench.h"
#include "bench/pool/pools.h"
#include "util/text.h"

#define MAX_PRIVATE_SIZE 32768
/* A state with fewer rounds than this has no quartiles worth printing. */
#define MIN_ROUNDS 4

#define OURS "nucaslice,closest-one,spread,farthest"
#define LCORE_SUBJECTS "ring_mp_mc,stack,bucket," OURS
#define THREAD_SUBJECTS "ring_mp_mc,stack,lf_stack," OURS
#define DEFAULT_SUBJECTS 7

struct bench {
	struct nuca_settings settings;
	struct pool_shape shape;
	unsigned scenarios, batches;
	struct pool_subjects chosen; /* by --subjects */
	double round_trip_ns[2];
	struct results *results;
};

/* The first speed-up is against the fastest of the stock drivers that lead the list. */
static void
add_chart(struct results *results, const struct pool_comparison *pools, struct nuca_paired *paired,
	  const char *id, const char *title, const char *unit)
{
	const struct pool_subject *each = pools->subjects.each;
	unsigned stock = 0, best;

	while (stock < pools->subjects.count && !each[stock].ours)
		stock++;
	best = nuca_paired_fastest(paired, NUCA_MAX(stock, 1));
	results_chart(results, &(struct results_chart){.id = id,
						       .title = title,
						       .axis = RESULTS_NONE,
						       .unit = unit,
						       .baseline = each[best].name});
	for (unsigned i = 0; i < pools->subjects.count && nuca_paired_rounds(paired) > 0; i++) {
		results_subject(results, each[i].name, 0, paired, i, best);
		results_reference(results, each[i].name, each[0].name,
				  nuca_paired_speedup(paired, i, 0));
	}
}

static void
chart_class(struct results *results, const struct pool_comparison *pools, int class,
	    const char *name)
{
	struct nuca_paired *paired = pools->result.paired[0];
	char id[64] = "", title[192] = "";

	nuca_paired_select(paired, class);
	if (name != NULL && nuca_paired_rounds(paired) < MIN_ROUNDS)
		return;
	nuca_append(id, sizeof(id), name != NULL ? "%s/%s" : "%s", pools->scenario->id, name);
	nuca_append(title, sizeof(title), "%s (%u rounds", pools->scenario->title,
		    nuca_paired_rounds(paired));
	nuca_append(title, sizeof(title), name != NULL ? ", CPUs %s)" : ")", name);
	add_chart(results, pools, paired, id, title, "ns per packet");
}

/* Says once how each of our pools steers, and for every scenario how well. */
static void
note_steering(struct bench *bench, const struct pool_comparison *pools, unsigned subject)
{
	const struct nuca_mempool_stats *stats = &pools->stats[subject];
	const char *name = pools->subjects.each[subject].name;
	unsigned gave_way = stats->gave_way_trading + stats->gave_way_small_home;

	if (pools->scenario == &pool_scenarios[__builtin_ctz(bench->scenarios)]) {
		results_note(bench->results, "`%s` took %.0f ms to make.", name,
			     pools->creation_ms[subject]);
		pool_subject_note(bench->results, &pools->subjects.each[subject], stats);
	}
	if (stats->steering)
		results_note(bench->results, "In %s, `%s` was %.1f%% at home%s.",
			     pools->scenario->id, name, 100 * stats->home_rate,
			     gave_way > 0 ? ", and gave way" : "");
}

static void
chart(struct bench *bench, const struct pool_comparison *pools)
{
	int far = bench->round_trip_ns[1] > bench->round_trip_ns[0];
	char id[64] = "", title[192] = "";

	chart_class(bench->results, pools, NUCA_ALL_CLASSES, NULL);
	if (bench->round_trip_ns[1] > 0) {
		chart_class(bench->results, pools, !far, "near");
		chart_class(bench->results, pools, far, "far");
	}
	nuca_append(id, sizeof(id), "%s/distance", pools->scenario->id);
	nuca_append(title, sizeof(title),
		    "After %s: a load of a packet line in the first lcore's RX ring, out of L2",
		    pools->scenario->id);
	if (nuca_paired_rounds(pools->distance) > 0)
		add_chart(bench->results, pools, pools->distance, id, title, "cycles");
	else if (pools->distance_failed)
		results_note(
			bench->results,
			"In %s the distance was not measured: too few loads came from the LLC.",
			pools->scenario->id);
	for (unsigned subject = 0; subject < pools->subjects.count; subject++)
		note_steering(bench, pools, subject);
}

/* Whether a stock driver can run the scenario. It may be missing, or need hugepages. */
static int
check_peer(struct bench *bench, const struct pool_scenario *scenario,
	   const struct pool_subject *peer)
{
	struct pool_shape small = bench->shape;
	struct rte_mempool *pool;

	/* It indexes an array by the lcore id, unchecked. */
	if (scenario->oversubscribed && strcmp(peer->name, "bucket") == 0)
		return nuca_fail(ENOTSUP, "bucket cannot serve a thread that has no lcore id");
	small.mbufs = 1023;
	pool = pools_make(peer, &bench->settings, &small);
	rte_mempool_free(pool);
	return pool != NULL ? 0 : -errno;
}

/* Leaves out, with a note, the stock drivers that cannot run. The reference has to. */
static int
add_subjects(struct bench *bench, struct pool_comparison *pools, const struct pool_subjects *wanted)
{
	for (unsigned i = 0; i < wanted->count; i++) {
		const struct pool_subject *subject = &wanted->each[i];
		int status = subject->ours ? 0 : check_peer(bench, pools->scenario, subject);

		if (status == 0)
			pools->subjects.each[pools->subjects.count++] = *subject;
		else if (i == 0)
			return status;
		else
			results_note(bench->results, "Not measured in %s: %s.", pools->scenario->id,
				     nuca_last_error());
	}
	return 0;
}

static int
run_scenario(struct bench *bench, const struct pool_scenario *scenario)
{
	struct pool_comparison pools = {.settings = &bench->settings,
					.shape = &bench->shape,
					.scenario = scenario,
					.batches = bench->batches,
					.round_trip_ns = bench->round_trip_ns};
	struct pool_subjects wanted = bench->chosen;
	int status;

	if (wanted.count == 0)
		pool_subjects_add(&wanted,
				  scenario->oversubscribed ? THREAD_SUBJECTS : LCORE_SUBJECTS);
	status = add_subjects(bench, &pools, &wanted);
	if (status == 0)
		status = pools_compare(&pools);
	if (status == 0)
		chart(bench, &pools);
	pools_release(&pools);
	return status;
}

static void
note_method(struct bench *bench)
{
	const struct pool_shape *shape = &bench->shape;

	results_note(bench->results,
		     "%u mbufs in %s, with private areas of %u bytes; rings of %u; cache %u; %s "
		     "bursts of %d. The first speed-up is against the best stock driver.",
		     shape->mbufs, rte_eal_has_hugepages() ? "hugepages" : "4 KiB pages",
		     shape->private_size, shape->ring, shape->cache,
		     shape->raw ? "raw" : "rte_pktmbuf", POOL_BURST);
}

static void
note_round_trips(struct bench *bench)
{
	const double *ns = bench->round_trip_ns;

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
	unsigned pools = bench->chosen.count > 0 ? bench->chosen.count : DEFAULT_SUBJECTS;
	int status = nuca_settings_from_env(&bench->settings);

	if (status < 0 || (status = pools_start_dpdk(&bench->shape, pools, false)) < 0)
		return status;
	note_method(bench);
	for (unsigned i = 0; i < POOL_SCENARIOS && status == 0; i++)
		if (bench->scenarios >> i & 1)
			status = run_scenario(bench, &pool_scenarios[i]);
	note_round_trips(bench);
	cli_clear_progress();
	rte_eal_cleanup();
	return status;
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
		return pool_subjects_add(&bench->chosen, value);
	case 'b':
		return nuca_parse_unsigned("--batches", value, 1, 1000, &bench->batches);
	case 'm':
		return nuca_parse_unsigned("--mbufs", value, 1, POOL_MAX_MBUFS, &shape->mbufs);
	case 'R':
		return nuca_parse_unsigned("--ring", value, POOL_BURST, POOL_MAX_RING,
					   &shape->ring);
	case 'c':
		return nuca_parse_unsigned("--cache", value, 0, RTE_MEMPOOL_CACHE_MAX_SIZE,
					   &shape->cache);
	case 'p':
		return nuca_parse_unsigned("--private", value, 0, MAX_PRIVATE_SIZE,
					   &shape->private_size);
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
		CLI_OPTION_JSON,
		{0},
	};
	static const struct cli_syntax syntax = {.options = options, .take = take_option};
	static struct bench bench = {
		.shape = {.mbufs = 65535,
			  .ring = 1024,
			  .cache = 256,
			  .data_room = RTE_MBUF_DEFAULT_BUF_SIZE},
		.scenarios = (1 << POOL_SCENARIOS) - 1,
		.batches = 6,
	};

	if (cli_parse(argc, argv, &syntax, &bench) < 0 || check_shape(&bench) < 0)
		return CLI_BAD_USAGE;
	bench.results = results_create(bench.shape.raw ? "pool-raw" : "pool");
	return bench_finish(bench.results, measure(&bench));
}

static const struct cli_command bench_pool = {
	.name = "bench pool",
	.summary = "Compare the mempool driver with DPDK's own",
	.arguments = "[--scenario LIST] [--raw] [OPTION...]",
	.help = "Runs the driver beside ring_mp_mc, stack and bucket, and beside itself under\n"
		"closest-one, spread and farthest. It reads the NUCASLICE_ settings, and needs two CPUs\n"
		"and 1.2 GiB of hugepages, or else 1.9 GiB of ordinary memory.\n\n"
		"  --scenario LIST  only these of forward, aged, bursty, pipeline, exchange, uncached,\n"
		"                   single, cached-single, oversubscribed, evicted and serial\n"
		"  --raw            use rte_mempool_get_bulk and _put_bulk, as vector PMDs with fast free\n"
		"                   do, in place of rte_pktmbuf_alloc_bulk and _free_bulk\n"
		"  --mbufs N        the size of each pool (default 65535)\n"
		"  --ring N         the entries of each RX and TX ring, a power of two (default 1024)\n"
		"  --cache N        the size of DPDK's per-lcore cache (default 256)\n"
		"  --private BYTES  each mbuf's private area (default 0)\n" POOL_SUBJECTS_HELP
		"  --batches N      how often to make new pools, for 8 rounds each (default 6)\n"
		"  --json           print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_pool)
