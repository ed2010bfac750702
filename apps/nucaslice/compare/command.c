/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice compare`: reads the options, runs the rounds, and publishes what they show. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nucaslice/mempool.h>

#include "bench/bench.h"
#include "common/telemetry.h"
#include "compare/child.h"
#include "compare/compare.h"
#include "run/launch.h"
#include "util/text.h"

#define MAX_SECONDS 86400
#define MAX_OPS_NAME 31
#define EXIT_BY_SIGNAL 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
/* Timing the cache can fail in a busy moment, so a run that does not steer is repeated. */
#define STEERING_ATTEMPTS 3

static const struct option options[] = {
	{"rounds", required_argument, NULL, 'r'},
	{"time", required_argument, NULL, 't'},
	{"warm-up", required_argument, NULL, 'w'},
	{"start-timeout", required_argument, NULL, 'S'},
	{"stop-timeout", required_argument, NULL, 'E'},
	{"count", required_argument, NULL, 'c'},
	{"ports", required_argument, NULL, 'P'},
	{"pattern", required_argument, NULL, 'm'},
	{"drop-pattern", required_argument, NULL, 'd'},
	{"ready", required_argument, NULL, 'R'},
	{"at-exit", no_argument, NULL, 'x'},
	{"baseline", required_argument, NULL, 'b'},
	{"policy", required_argument, NULL, 'p'},
	{"profile", required_argument, NULL, 'f'},
	{"all-pools", optional_argument, NULL, 'A'},
	{"no-steering", no_argument, NULL, 'N'},
	{"save", no_argument, NULL, 's'},
	{"name", required_argument, NULL, 'n'},
	{"verbose", no_argument, NULL, 'v'},
	CLI_OPTION_JSON,
	{0},
};

static int
set_pattern(const char *option, const char *text, bool needs_group, struct pattern *pattern)
{
	char cause[128];
	int error;

	regfree(&pattern->regex);
	error = regcomp(&pattern->regex, text, REG_EXTENDED);
	if (error != 0) {
		regerror(error, &pattern->regex, cause, sizeof(cause));
		return cli_bad_usage("%s: '%s': %s", option, text, cause);
	}
	pattern->text = text;
	if (needs_group && pattern->regex.re_nsub == 0)
		return cli_bad_usage("%s: put the number in brackets, as in 'pps: ([0-9.]+)'",
				     option);
	return 0;
}

static int
check_name(const char *option, const char *name, size_t max)
{
	if (*name == '\0' || strlen(name) > max || name[strspn(name, NAME_CHARACTERS)] != '\0')
		return cli_bad_usage("%s: give 1 to %zu letters, digits, '.', '_' or '-'", option,
				     max);
	return 0;
}

static int
set_policy(const char *name, enum nuca_policy *policy)
{
	const char *names[NUCA_POLICY_DYNAMIC];
	int choice;

	for (unsigned i = 0; i < NUCA_COUNT(names); i++)
		names[i] = nuca_policy_name(NUCA_POLICY_CLOSEST_ONE + i);
	choice = nuca_parse_choice("--policy", name, names, NUCA_COUNT(names));
	if (choice >= 0)
		*policy = NUCA_POLICY_CLOSEST_ONE + choice;
	return choice;
}

static int
take_option(void *context, int option, char *value)
{
	static const char *const directions[] = {"auto", "rx", "tx"};
	struct compare_request *request = context;
	int choice;

	request->at_exit |= option == 'x';
	request->no_steering |= option == 'N';
	request->save |= option == 's';
	request->verbose |= option == 'v';
	switch (option) {
	case 'r':
		return nuca_parse_uint("--rounds", value, 2, MAX_ROUNDS, &request->rounds);
	case 't':
		return nuca_parse_real("--time", value, 0.01, MAX_SECONDS, &request->time_s);
	case 'w':
		return nuca_parse_real("--warm-up", value, 0, MAX_SECONDS, &request->warm_up_s);
	case 'S':
		return nuca_parse_real("--start-timeout", value, 0.1, MAX_SECONDS,
				       &request->start_timeout_s);
	case 'E':
		return nuca_parse_real("--stop-timeout", value, 0.1, MAX_SECONDS,
				       &request->stop_timeout_s);
	case 'c':
		choice = nuca_parse_choice("--count", value, directions, NUCA_COUNT(directions));
		request->direction = (enum direction)NUCA_MAX(choice, 0);
		return choice;
	case 'P':
		return nuca_parse_bit_list("--ports", value, &request->ports);
	case 'm':
		return set_pattern("--pattern", value, true, &request->rate);
	case 'd':
		return set_pattern("--drop-pattern", value, true, &request->drops);
	case 'R':
		return set_pattern("--ready", value, false, &request->ready);
	case 'b':
		request->names[BASELINE] = value;
		return check_name("--baseline", value, MAX_OPS_NAME);
	case 'p':
		return set_policy(value, &request->policy);
	case 'f':
		return export_setting("profile", value);
	case 'A':
		return setenv(ALL_POOLS, value != NULL ? value : "*", 1);
	case 'n':
		snprintf(request->name, sizeof(request->name), "%s", value);
		return check_name("--name", value, sizeof(request->name) - 1);
	default:
		return 0;
	}
}

static int
check_request(const struct compare_request *request)
{
	bool by_pattern = request->rate.text != NULL;

	if (request->words[0] == NULL)
		return cli_bad_usage("no program is given");
	if (strcmp(request->names[BASELINE], NUCA_MEMPOOL_OPS) == 0)
		return cli_bad_usage("--baseline: name one of DPDK's drivers, such as stack");
	if (request->save && request->no_steering)
		return cli_bad_usage("--save records a win of steering, which --no-steering skips");
	if (!by_pattern && (request->at_exit || request->drops.text != NULL))
		return cli_bad_usage("--at-exit and --drop-pattern need --pattern");
	if (by_pattern && (request->ports != 0 || request->direction != COUNT_AUTO))
		return cli_bad_usage(
			"--ports and --count are for telemetry, which --pattern replaces");
	for (char **word = request->words; !by_pattern && *word != NULL; word++)
		if (strcmp(*word, "--no-telemetry") == 0)
			return cli_bad_usage("the packets are counted through telemetry: leave out "
					     "the program's --no-telemetry, or give --pattern");
	return 0;
}

/* The results are saved under this name, so it has to be safe in a file's name. */
static void
name_after_program(struct compare_request *request)
{
	snprintf(request->name, sizeof(request->name), "%s", basename(request->program.name));
	for (char *letter = request->name; *letter != '\0'; letter++)
		if (strchr(NAME_CHARACTERS, *letter) == NULL)
			*letter = '_';
}

static int
read_request(struct compare_request *request, int argc, char **argv)
{
	static const struct cli_syntax syntax = {
		.letters = "+v", .options = options, .take = take_option, .max_arguments = INT_MAX};
	int status = cli_parse(argc, argv, &syntax, request);

	request->words = argv + optind;
	if (status < 0 || (status = check_request(request)) < 0)
		return status;
	status = program_inspect(request->words, &request->program);
	if (status == 0 && *request->name == '\0')
		name_after_program(request);
	return status;
}

/* Gives the time for each packet. A subject that has been given up takes no time to run. */
static double
time_subject(void *context, unsigned subject, unsigned round)
{
	struct comparison *comparison = context;
	struct compare_request *request = &comparison->request;
	struct compare_trial *trial = &comparison->trials[round][subject];

	if (subject >= comparison->subjects)
		return 1;
	for (unsigned attempt = 0; attempt < STEERING_ATTEMPTS; attempt++) {
		int status;

		if (child_caught_signal() != 0)
			return nuca_fail(EINTR, "interrupted");
		cli_say_progress("round %u of %u: %s%s", round + 1, (unsigned)request->rounds,
				 request->names[subject],
				 attempt > 0 ? " again, as it did not steer" : "");
		status = compare_run_trial(request, subject, trial);
		if (status < 0)
			return status;
		comparison->has_steered |= trial->pools.steering > 0;
		if (subject < STEERED || trial->pools.steering > 0)
			return 1 / trial->rate;
		json_decref(comparison->no_steering);
		comparison->no_steering = json_of_bytes(
			*trial->pools.reason != '\0' ? trial->pools.reason : "they gave no reason");
	}
	if (!comparison->has_steered)
		comparison->subjects = STEERED;
	return 1;
}

static int
run_rounds(struct comparison *comparison)
{
	unsigned rounds = (unsigned)comparison->request.rounds;
	int status = child_catch_signals();
	struct nuca_paired *paired;

	if (status < 0)
		return status;
	comparison->subjects = comparison->request.no_steering ? STEERED : SUBJECTS;
	comparison->trials = calloc(rounds, sizeof(*comparison->trials));
	if (comparison->trials == NULL ||
	    (paired = nuca_paired_create(comparison->subjects, rounds)) == NULL)
		return nuca_fail(ENOMEM, "no memory for the measurements");
	status = nuca_paired_run(paired, rounds, time_subject, comparison);
	comparison->rounds = nuca_paired_rounds(paired);
	nuca_paired_free(paired);
	if (steered_rounds(comparison) < 2)
		comparison->subjects = STEERED;
	return status;
}

/* The rounds that were complete at a Ctrl-C are shown, but they never change the profile. */
static int
finish_interrupted(const struct comparison *comparison)
{
	int status = 0;

	cli_say("interrupted after %u of %u rounds%s", comparison->rounds,
		(unsigned)comparison->request.rounds,
		comparison->request.save ? "; nothing is saved" : "");
	if (comparison->rounds >= 2)
		status = bench_finish(summarize(comparison), 0);
	return status < 0 ? status : EXIT_BY_SIGNAL + child_caught_signal();
}

static int
compare(struct comparison *comparison)
{
	const struct compare_request *request = &comparison->request;
	char profile_path[PATH_MAX];
	int status = prepare_launch(&request->program, LOAD_DRIVER);

	if (status < 0 || (request->save && (status = find_profile_to_save(profile_path)) < 0))
		return status;
	status = run_rounds(comparison);
	if (child_caught_signal() != 0)
		return finish_interrupted(comparison);
	if (status < 0 || (status = bench_finish(summarize(comparison), 0)) < 0)
		return status;
	fflush(stdout);
	return request->save ? save_evidence(comparison, profile_path) : 0;
}

static int
run_compare(int argc, char **argv)
{
	struct comparison comparison = {
		.request = {.names = {"ring_mp_mc", "nucaslice", "steered", "farthest"},
			    .policy = NUCA_POLICY_CLOSEST_ONE,
			    .rounds = 6,
			    .time_s = 2,
			    .warm_up_s = 1,
			    .start_timeout_s = 120,
			    .stop_timeout_s = 60}};
	int status = read_request(&comparison.request, argc, argv);

	if (status == 0)
		status = compare(&comparison);
	regfree(&comparison.request.rate.regex);
	regfree(&comparison.request.drops.regex);
	regfree(&comparison.request.ready.regex);
	json_decref(comparison.no_steering);
	free(comparison.trials);
	return status;
}

static const struct cli_command compare_command = {
	.name = "compare",
	.summary = "Tell whether your own DPDK program is faster on nucaslice",
	.arguments = "[OPTION...] -- PROGRAM [ARGUMENT...]",
	.help = "Starts and stops the unmodified program many times, in turn on DPDK's ring_mp_mc, on\n"
		"nucaslice, steered, and steered to the farthest slice as a control. It counts packets\n"
		"through DPDK's telemetry, and prints ratios with 95% confidence intervals and a\n"
		"verdict. Send the program more traffic than it can take, for the whole time. The\n"
		"results join `nucaslice report`. Ctrl-C stops the program, and shows the rounds so far.\n"
		"\n"
		"  --rounds N           runs on each pool (6); more give narrower intervals\n"
		"  --time S             seconds measured in each run (2)\n"
		"  --warm-up S          seconds between the first packet and the measurement (1)\n"
		"  --ready RE           first wait for a line that matches this regular expression\n"
		"  --count WHICH        rx, tx, or auto: tx if it forwards, with the rest as lost\n"
		"  --ports LIST         count only these ports, such as 0,2-3\n"
		"  --pattern RE         take the rate from the output: the number in the first brackets\n"
		"  --drop-pattern RE    the same for drops\n"
		"  --at-exit            the program prints its rate only as it stops\n"
		"  --baseline DRIVER    compare with this mempool driver (ring_mp_mc)\n"
		"  --policy NAME        steer by closest-one (the default), closest-two, closest-half or\n"
		"                       dynamic\n"
		"  --profile P          a path, a shipped name, or none\n"
		"  --all-pools[=GLOB]   also take pools from rte_mempool_create(), or those so named\n"
		"  --no-steering        compare only the baseline and nucaslice, in half the time\n"
		"  --save               if steering wins, make it the profile's pool_policy; if it\n"
		"                       clearly loses, remove that\n"
		"  --name NAME          for the report, which keeps the latest of each (the program's)\n"
		"  --start-timeout S    how long to wait for the first packet (120)\n"
		"  --stop-timeout S     from SIGINT to SIGKILL, with SIGTERM halfway (60)\n"
		"  -v, --verbose        show the program's output\n"
		"  --json               print the results as JSON\n",
	.run = run_compare,
};
CLI_REGISTER(compare_command)
