/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench flows`: its command line. */
#include <rte_eal.h>

#include "bench/flows/flows.h"
#include "common/eal.h"
#include "util/text.h"

#define FEWEST_FLOWS (1U << 10)
#define DEFAULT_MAX_FLOWS (1U << 22)
#define MOST_FLOWS (1U << 26)
#define RTE_HASH_BYTES_PER_FLOW 200
#define MAX_BATCHES 100
#define FORWARDER_MEGABYTES 256

static int
parse_flows(const char *what, const char *value, uint32_t *flows)
{
	size_t count;

	if (nuca_parse_size(what, value, FEWEST_FLOWS, MOST_FLOWS, &count) < 0 ||
	    (count & (count - 1)))
		return cli_bad_usage("%s: '%.80s' is not a power of two from 1K to 64M", what,
				     value);
	*flows = (uint32_t)count;
	return 0;
}

static int
take_option(void *context, int option, char *value)
{
	static const char *const parts[] = {"table", "state", "placement", "forwarder"};
	struct flows_plan *plan = context;
	int part;

	switch (option) {
	case 'o':
		part = nuca_parse_choice("--only", value, parts, NUCA_COUNT(parts));
		if (part >= 0)
			plan->only = (enum flows_part)part;
		return part;
	case 'm':
		return parse_flows("--min", value, &plan->min_flows);
	case 'M':
		return parse_flows("--max", value, &plan->max_flows);
	case 'b':
		return nuca_parse_unsigned("--batches", value, 1, MAX_BATCHES, &plan->batches);
	default:
		plan->rounds = 2;
		plan->batches = 1;
		return 0;
	}
}

static int
read_plan(struct flows_plan *plan, int argc, char **argv)
{
	static const struct option options[] = {
		{"only", required_argument, NULL, 'o'},
		{"min", required_argument, NULL, 'm'},
		{"max", required_argument, NULL, 'M'},
		{"batches", required_argument, NULL, 'b'},
		{"quick", no_argument, NULL, 'q'},
		CLI_OPTION_JSON,
		{0},
	};
	int status = cli_parse(argc, argv,
			       &(struct cli_syntax){.options = options, .take = take_option}, plan);

	if (status == 0 && plan->min_flows > plan->max_flows)
		return cli_bad_usage("--min is above --max");
	return status;
}

static int
run(int argc, char **argv)
{
	struct flows_plan plan = {FEWEST_FLOWS, DEFAULT_MAX_FLOWS, .rounds = 6, .batches = 3,
				  .only = FLOWS_ALL};
	int status = read_plan(&plan, argc, argv);
	bool with_rte_hash =
		flows_plan_has(&plan, FLOWS_TABLE) || flows_plan_has(&plan, FLOWS_STATE);
	size_t table_bytes = with_rte_hash ? (size_t)plan.max_flows * RTE_HASH_BYTES_PER_FLOW : 0;
	struct results *results;

	if (status == 0)
		status = app_eal_start(1, FORWARDER_MEGABYTES + table_bytes / NUCA_MIB, NULL);
	if (status < 0)
		return status;
	results = results_create("flows");
	if (plan.only != FLOWS_FORWARDER)
		status = bench_lookups(&plan, results);
	if (flows_plan_has(&plan, FLOWS_FORWARDER) && status == 0)
		status = bench_forwarder(&plan, results);
	cli_clear_progress();
	rte_eal_cleanup();
	return bench_finish(results, status);
}

static const struct cli_command bench_flows = {
	.name = "bench flows",
	.summary = "Compare the flow table with rte_hash, and the forwarder on two pools",
	.arguments = "[OPTION...]",
	.help = "Times the flow table beside rte_hash and under several policies, then the\n"
		"forwarder with flow tracking on a nucaslice pool and on a stock one.\n\n"
		"  --only PART  table: counting in bursts; state: with 32 bytes of state;\n"
		"               placement: one packet at a time, from 4K to 32K flows; or forwarder\n"
		"  --min N      the fewest flows, a power of two (default 1K)\n"
		"  --max N      the most; sizes go up in fours (default 4M)\n"
		"  --batches N  how many sets of memory to time each size on (default 3)\n"
		"  --quick      two rounds only: a check that it runs, not a measurement\n"
		"  --json       print JSON instead of tables\n",
	.run = run,
};

CLI_REGISTER(bench_flows)
