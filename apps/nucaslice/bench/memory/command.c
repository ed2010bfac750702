/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench memory`: a sweep of working sets for each pattern of loads, on one core. */
#include <stdlib.h>
#include <string.h>

#include "bench/bench.h"
#include "measure/experiment.h"
#include "measure/workers.h"
#include "steering/steering.h"
#include "util/text.h"

#define SMALLEST_SET (4 * NUCA_KIB)
#define LARGEST_SET (1024 * NUCA_MIB)
#define DEFAULT_MIN (32 * NUCA_KIB)
#define DEFAULT_MAX_FROM (16 * NUCA_MIB)
#define DEFAULT_MAX_TO (256 * NUCA_MIB)
#define DEFAULT_SECONDS 20
#define CONTROLS (1U << NUCA_POLICY_SPREAD | 1U << NUCA_POLICY_FARTHEST)

#define MAX_ALPHAS 8
#define MAX_SIZES 48
#define FEW_ROUNDS 6

static const char *const pattern_names[] = {"sequential", "uniform", "zipf", "cycle"};

struct memory_plan {
	const struct nuca_machine_info *info;
	struct nuca_settings settings;
	unsigned patterns, policies; /* bit sets */
	double alphas[MAX_ALPHAS], seconds;
	unsigned alpha_count, streamed;
	size_t min_bytes, max_bytes;
	int cpu;

	struct nuca_testbed *testbed;
	struct nuca_experiment experiments[(NUCA_PATTERN_CYCLE + MAX_ALPHAS) * MAX_SIZES];
	unsigned experiment_count;
};

static int
parse_policies(char *list, unsigned *bits)
{
	const char *names[NUCA_POLICY_FARTHEST];
	int status;

	for (unsigned i = 0; i < NUCA_COUNT(names); i++)
		names[i] = nuca_policy_name(NUCA_POLICY_CLOSEST_ONE + i);
	status = cli_parse_set("--policy", list, names, NUCA_COUNT(names), bits);
	*bits = *bits << NUCA_POLICY_CLOSEST_ONE | CONTROLS;
	return status;
}

static int
parse_alphas(char *list, struct memory_plan *plan)
{
	int status = 0;

	for (plan->alpha_count = 0; list != NULL && status >= 0; plan->alpha_count++) {
		if (plan->alpha_count == MAX_ALPHAS)
			return nuca_fail(EINVAL, "--alpha takes at most %d values", MAX_ALPHAS);
		status = nuca_parse_real("--alpha", nuca_trim(strsep(&list, ",")), 0, 10,
					 &plan->alphas[plan->alpha_count]);
	}
	return status;
}

static int
take_option(void *context, int option, char *value)
{
	struct memory_plan *plan = context;

	switch (option) {
	case 'p':
		return cli_parse_set("--pattern", value, pattern_names, NUCA_COUNT(pattern_names),
				     &plan->patterns);
	case 'y':
		return parse_policies(value, &plan->policies);
	case 'a':
		return parse_alphas(value, plan);
	case 'm':
		return nuca_parse_size("--min", value, SMALLEST_SET, LARGEST_SET, &plan->min_bytes);
	case 'M':
		return nuca_parse_size("--max", value, SMALLEST_SET, LARGEST_SET, &plan->max_bytes);
	case 't':
		return nuca_parse_real("--seconds", value, 0.01, 86400, &plan->seconds);
	case 's':
		return nuca_parse_unsigned("--stream", value, 0, 64, &plan->streamed);
	case 'c':
		return nuca_parse_unsigned("--cpu", value, 0, NUCA_MAX_CPUS - 1,
					   (unsigned *)&plan->cpu);
	default:
		return nuca_settings_set(&plan->settings, "profile", value);
	}
}

/* Fills in the default bounds, moving them if a bound that was given lies beyond. */
static int
settle_sizes(struct memory_plan *plan)
{
	size_t most = NUCA_MAX(2 * plan->info->llc.bytes, DEFAULT_MAX_FROM);

	if (plan->max_bytes == 0)
		plan->max_bytes = NUCA_MAX(NUCA_MIN(most, DEFAULT_MAX_TO), plan->min_bytes);
	if (plan->min_bytes == 0)
		plan->min_bytes = NUCA_MIN(DEFAULT_MIN, plan->max_bytes);
	if (plan->min_bytes > plan->max_bytes)
		return cli_bad_usage("--min is above --max");
	plan->min_bytes -= plan->min_bytes % NUCA_LINE;
	plan->max_bytes -= plan->max_bytes % NUCA_LINE;
	return 0;
}

static int
read_plan(struct memory_plan *plan, int argc, char **argv)
{
	static const struct option options[] = {{"pattern", required_argument, NULL, 'p'},
						{"policy", required_argument, NULL, 'y'},
						{"alpha", required_argument, NULL, 'a'},
						{"min", required_argument, NULL, 'm'},
						{"max", required_argument, NULL, 'M'},
						{"seconds", required_argument, NULL, 't'},
						{"stream", required_argument, NULL, 's'},
						{"cpu", required_argument, NULL, 'c'},
						{"profile", required_argument, NULL, 'P'},
						CLI_OPTION_JSON,
						{0}};
	int status = nuca_settings_from_env(&plan->settings);

	if (status >= 0)
		status = cli_parse(argc, argv,
				   &(struct cli_syntax){.options = options, .take = take_option},
				   plan);
	return status < 0 ? status : settle_sizes(plan);
}

static void
add_experiment(struct memory_plan *plan, enum nuca_pattern pattern, double alpha, size_t bytes)
{
	struct nuca_experiment *experiment = &plan->experiments[plan->experiment_count++];

	*experiment = (struct nuca_experiment){
		.bytes = bytes, .pattern = pattern, .alpha = alpha, .streamed = plan->streamed};
	for (unsigned policy = NUCA_CONTIGUOUS; policy <= NUCA_POLICY_FARTHEST; policy++)
		if (policy == NUCA_CONTIGUOUS || (plan->policies & 1U << policy) != 0)
			nuca_experiment_add(experiment, plan->testbed, policy);
}

/* Sizes double, with half steps where the curves bend: around L2 and the first few slices. */
static void
add_sweep(struct memory_plan *plan, enum nuca_pattern pattern, double alpha)
{
	for (size_t bytes = plan->min_bytes; bytes < plan->max_bytes;
	     bytes = nuca_next_size(bytes)) {
		bool bends =
			bytes >= plan->info->l2.bytes / 2 && bytes <= plan->info->llc.bytes / 8;

		if (bytes == plan->min_bytes || bends || (bytes & (bytes - 1)) == 0)
			add_experiment(plan, pattern, alpha, bytes);
	}
	add_experiment(plan, pattern, alpha, plan->max_bytes);
}

static void
start_chart(const struct nuca_experiment *experiment, struct results *results)
{
	static const char *const patterns[] = {"Sequential", "Uniform", "Zipf", "Random-cycle"};
	char id[64] = "", title[128] = "";

	nuca_append(id, sizeof(id), "one-core/%s", pattern_names[experiment->pattern]);
	nuca_append(title, sizeof(title), "%s loads", patterns[experiment->pattern]);
	if (experiment->pattern == NUCA_PATTERN_ZIPF) {
		nuca_append(id, sizeof(id), "-%g", experiment->alpha);
		nuca_append(title, sizeof(title), " (alpha %g)", experiment->alpha);
	}
	nuca_append(title, sizeof(title), ", one core");
	results_chart(results,
		      &(struct results_chart){.id = id,
					      .title = title,
					      .axis = RESULTS_BYTES,
					      .x_label = "working set",
					      .unit = "ns per load",
					      .baseline = nuca_subject_name(NUCA_CONTIGUOUS)});
}

static void
add_charts(const struct memory_plan *plan, struct results *results)
{
	size_t thin_from = SIZE_MAX;

	for (unsigned i = 0; i < plan->experiment_count; i++) {
		const struct nuca_experiment *experiment = &plan->experiments[i];
		unsigned rounds = nuca_experiment_rounds(experiment);

		if (experiment->bytes == plan->min_bytes)
			start_chart(experiment, results);
		if (rounds < FEW_ROUNDS)
			thin_from = NUCA_MIN(thin_from, experiment->bytes);
		for (unsigned subject = 0; rounds > 0 && subject < experiment->subject_count;
		     subject++)
			results_subject(results, nuca_subject_name(experiment->subjects[subject]),
					(double)experiment->bytes,
					nuca_experiment_times(experiment), subject, 0);
	}
	if (thin_from != SIZE_MAX)
		results_note(
			results,
			"From %s up, points may rest on fewer than %d rounds; `--seconds` gives them more.",
			nuca_format_size(thin_from).text, FEW_ROUNDS);
}

static void
show_percent(void *context, const char *stage, double fraction)
{
	(void)context;
	cli_progress("%s: %3.0f%%", stage, 100 * fraction);
}

static int
sweep(struct memory_plan *plan, const struct nuca_profile *profile, struct results *results)
{
	struct nuca_schedule schedule = {.budget_ms = (unsigned)(1000 * plan->seconds),
					 .run_all = true,
					 .stage = "bench memory",
					 .progress = show_percent};
	/* Room for the largest set in one slice, unless that would be more than twice the LLC. */
	size_t bytes = NUCA_MIN(2 * plan->max_bytes * (profile != NULL ? profile->hash.slices : 1),
				2 * plan->info->llc.bytes);
	int status;

	plan->testbed = nuca_testbed_create(profile, plan->cpu, NUCA_MAX(bytes, plan->max_bytes));
	if (plan->testbed == NULL)
		return -errno;
	for (unsigned pattern = 0; pattern < NUCA_COUNT(pattern_names); pattern++)
		for (unsigned i = 0; i < (pattern == NUCA_PATTERN_ZIPF ? plan->alpha_count : 1);
		     i++)
			if ((plan->patterns & 1U << pattern) != 0)
				add_sweep(plan, pattern, plan->alphas[i]);
	status = nuca_testbed_run(plan->testbed, plan->experiments, plan->experiment_count,
				  &schedule);
	if (status >= 0)
		add_charts(plan, results);
	nuca_experiments_release(plan->experiments, plan->experiment_count);
	nuca_testbed_free(plan->testbed);
	return status;
}

/* Opening the steering finds the profile, and checks that its slices can be told apart here. */
static int
measure(struct memory_plan *plan)
{
	struct nuca_steering *steering;
	struct results *results;
	int status;

	plan->settings.policy = NUCA_POLICY_CLOSEST_ONE;
	steering = nuca_steering_open(&(struct nuca_steering_conf){
		.settings = &plan->settings, .cpus = &plan->cpu, .cpu_count = 1});
	if (steering == NULL)
		return -errno;
	results = results_create("memory");
	results_note(
		results,
		"Each load waits for the one before, with %u streamed lines between them. Measured on CPU %d.",
		plan->streamed, plan->cpu);
	if (nuca_steering_active(steering))
		results_note(results, "`spread` takes every slice in turn, so it shows the noise; "
				      "`farthest` shows what distance costs. A policy stops at the "
				      "size where its slices hold twice their part of the LLC.");
	else
		results_note(results, "Slice-aware memory was not measured: %s.", steering->reason);
	status = sweep(plan, nuca_steering_active(steering) ? steering->profile : NULL, results);
	nuca_steering_close(steering);
	return bench_finish(results, status);
}

static int
run(int argc, char **argv)
{
	static struct memory_plan plan;
	const struct nuca_machine *machine = nuca_machine_host();
	int cpus[NUCA_MAX_CPUS], status;

	if (machine == NULL)
		return -errno;
	plan = (struct memory_plan){.info = &machine->info,
				    .patterns = (1U << NUCA_PATTERN_CYCLE) - 1,
				    .policies = ~0U,
				    .alphas = {NUCA_ZIPF_ALPHA},
				    .alpha_count = 1,
				    .seconds = DEFAULT_SECONDS,
				    .cpu = -1};
	status = read_plan(&plan, argc, argv);
	if (status < 0 || (status = nuca_llc_cpus(plan.info, plan.cpu, cpus)) < 0)
		return status;
	plan.cpu = cpus[0];
	return measure(&plan);
}

static const struct cli_command bench_memory = {
	.name = "bench memory",
	.summary = "Compare slice-aware with ordinary memory, by pattern and size",
	.arguments = "[OPTION...]",
	.help = "Times dependent loads over a sweep of working sets, in paired trials.\n"
		"A LIST has commas between its items.\n\n"
		"  --pattern LIST  sequential, uniform, zipf, cycle (default: the first three)\n"
		"  --alpha LIST    Zipf exponents, from 0 to 10 (default 0.99)\n"
		"  --policy LIST   policies to time beside spread and farthest (default: all)\n"
		"  --min SIZE      the smallest working set (default 32K)\n"
		"  --max SIZE      the largest, up to 1G (default: twice the LLC)\n"
		"  --stream N      stream N other lines between two loads (default 0)\n"
		"  --cpu N         measure on this CPU (default: the current one)\n"
		"  --seconds S     time to share among the points (default 20)\n"
		"  --profile P     a profile's path or shipped name (default: this machine's)\n"
		"  --json          print JSON instead of tables\n",
	.run = run,
};

CLI_REGISTER(bench_memory)
