/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice run`: starts an unmodified program with the malloc shim or the mempool driver. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "arena/internal.h"
#include "command.h"
#include "run/launch.h"
#include "run/watch.h"
#include "util/text.h"

/* The statuses that a shell gives. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

enum {
	OPTION_LOAD = 256,
	OPTION_WORKING_SET,
	OPTION_ALL_POOLS,
	OPTION_SETTING, /* plus the setting's index in `options` */
	OPTION_DRIVER_SETTING = OPTION_SETTING + 6,
};

static const struct option options[] = {
	{"profile", required_argument, NULL, OPTION_SETTING},
	{"policy", required_argument, NULL, OPTION_SETTING + 1},
	{"timing-ms", required_argument, NULL, OPTION_SETTING + 2},
	{"follow-ms", required_argument, NULL, OPTION_SETTING + 3},
	{"colors", required_argument, NULL, OPTION_SETTING + 4},
	{"tenant", required_argument, NULL, OPTION_SETTING + 5},
	{"layout", required_argument, NULL, OPTION_DRIVER_SETTING},
	{"weights", required_argument, NULL, OPTION_DRIVER_SETTING + 1},
	{"budget", required_argument, NULL, OPTION_DRIVER_SETTING + 2},
	{"handoff", required_argument, NULL, OPTION_DRIVER_SETTING + 3},
	{"track", optional_argument, NULL, OPTION_DRIVER_SETTING + 4},
	{"all-pools", optional_argument, NULL, OPTION_ALL_POOLS},
	{"working-set", required_argument, NULL, OPTION_WORKING_SET},
	{"load", required_argument, NULL, OPTION_LOAD},
	{0},
};

struct run_request {
	enum load load;
	bool for_driver, for_shim; /* an option was given that only that one reads */
};

static int
take_option(void *context, int option, char *value)
{
	static const char *const loads[] = {"auto", "shim", "driver"};
	struct run_request *request = context;
	int choice;

	request->for_driver |= option >= OPTION_DRIVER_SETTING || option == OPTION_ALL_POOLS;
	request->for_shim |= option == OPTION_WORKING_SET;
	if (option >= OPTION_SETTING)
		return export_setting(options[option - OPTION_SETTING].name,
				      value != NULL ? value : "on");
	if (option == OPTION_ALL_POOLS)
		return setenv(ALL_POOLS, value != NULL ? value : "*", 1);
	if (option == OPTION_WORKING_SET)
		return nuca_parse_size("--working-set", value, 0, SIZE_MAX / 2, &(size_t){0}) < 0
			       ? CLI_BAD_USAGE
			       : setenv(NUCA_WORKING_SET, value, 1);
	choice = nuca_parse_choice("--load", value, loads, NUCA_COUNT(loads));
	request->load = (enum load)NUCA_MAX(choice, 0);
	return choice;
}

static enum load
choose_load(const struct run_request *request, const struct run_program *program)
{
	if (request->load != LOAD_AUTO)
		return request->load;
	if (program->dpdk != DPDK_NONE || request->for_driver)
		return LOAD_DRIVER;
	return request->for_shim ? LOAD_SHIM : LOAD_AUTO;
}

static int
cannot_run(int error)
{
	fprintf(stderr, "nucaslice: %s\n", nuca_last_error());
	return error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int
run(int argc, char **argv)
{
	static const struct cli_syntax syntax = {
		.letters = "+", .options = options, .take = take_option, .max_arguments = INT_MAX};
	struct run_request request = {0};
	int status = cli_parse(argc, argv, &syntax, &request);
	char **words = argv + optind;
	struct run_program program;

	if (status < 0)
		return status;
	if (optind == argc)
		return cli_bad_usage("no program is given");
	status = program_inspect(words, &program);
	if (status < 0)
		return cannot_run(status);
	status = prepare_launch(&program, choose_load(&request, &program));
	if (status < 0)
		return status;
	if (status > 0 && (program.dpdk == DPDK_NONE || program.name != words[0]))
		watch_for_dpdk();
	execvp(program.path, words);
	return cannot_run(nuca_fail(errno, "%s: %s", program.path, strerror(errno)));
}

static const struct cli_command run_command = {
	.name = "run",
	.summary = "Run an unmodified program with its small blocks, or its mbufs, steered",
	.arguments = "[OPTION...] -- PROGRAM [ARGUMENT...]",
	.help = "A DPDK program gets the mempool driver, also behind a wrapper or a script. Any other\n"
		"gets the malloc shim, which steers blocks of up to 64 bytes. Each option but --load\n"
		"sets the NUCASLICE_ variable of its name. The exit status is the program's.\n\n"
		"  --profile P         a path, a shipped name, or none\n"
		"  --policy NAME       auto, closest-one, closest-two, closest-half, dynamic, spread or\n"
		"                      farthest\n"
		"  --working-set SIZE  the small blocks that one thread keeps hot, at 64 bytes each;\n"
		"                      without it, auto leaves malloc alone\n"
		"  --colors LIST       the colours to stay in, such as 0-3,8\n"
		"  --tenant NAME       follow the colours that `nucaslice govern` gives this name\n"
		"  --timing-ms MS      start-up time that may go on timing memory\n"
		"  --follow-ms MS      time the slices again this often\n"
		"  --layout NAME       for mbufs: auto, carved, dense or strided\n"
		"  --weights A,B,C     for mbufs: how much each of the three hot lines counts\n"
		"  --budget PERCENT    for mbufs: the extra memory that carved may take\n"
		"  --track[=sampled]   report leaks, double frees and writes after free, in all pools\n"
		"  --all-pools[=GLOB]  also take pools from rte_mempool_create(), or those so named\n"
		"  --handoff NAME      for mbufs: auto, hot, cool, flush or fifo, the order of reuse\n"
		"  --load WHAT         auto, or only the shim or the driver\n",
	.run = run,
};
CLI_REGISTER(run_command)
