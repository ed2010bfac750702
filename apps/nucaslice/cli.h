/* SPDX-License-Identifier: BSD-3-Clause */
/* What the subcommands of `nucaslice` share. */
#ifndef CLI_H
#define CLI_H

#include <getopt.h>
#include <jansson.h>

#include "util/util.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a command returns when its arguments are wrong: the exit status is then 2, not 1. */
#define CLI_BAD_USAGE (-EBADRQC)
#define cli_bad_usage(...) nuca_fail(EBADRQC, __VA_ARGS__)

struct cli_command {
	const char *name;      /* one word or two: "probe", "bench pool" */
	const char *summary;   /* one line, for the list of commands */
	const char *arguments; /* the rest of the usage line */
	const char *help; /* what --help adds: a description, then "  --option  meaning" lines */
	/*
	 * argv[0] is the command's last word. Returns an exit status, or a negative errno with the
	 * cause in nuca_last_error(), which is then printed.
	 */
	int (*run)(int argc, char **argv);
};

void cli_register(const struct cli_command *command);

/* Makes a static struct cli_command part of the program. */
#define CLI_REGISTER(command)                                                                      \
	__attribute__((constructor)) static void register_##command(void)                          \
	{                                                                                          \
		cli_register(&(command));                                                          \
	}

/*
 * As getopt_long, but gives 0 at the end, and CLI_BAD_USAGE for a wrong option. -h and --help
 * print the running command's help, and exit.
 */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* CLI_BAD_USAGE unless `min` to `max` arguments follow the options. */
int cli_expect_arguments(int argc, char **argv, int min, int max);

/* For a command whose only option is --json: 1 with it, 0 without, or CLI_BAD_USAGE. */
int cli_only_json(int argc, char **argv);

/* Prints a document on standard output, and releases it. NULL counts as lack of memory. */
int cli_print_json(json_t *document);

/* Prints the help of the running command, and exits. */
__attribute__((noreturn)) void cli_exit_with_help(void);

#ifdef __cplusplus
}
#endif

#endif
