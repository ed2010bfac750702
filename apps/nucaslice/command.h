/* SPDX-License-Identifier: BSD-3-Clause */
/* How a subcommand joins the `nucaslice` program. */
#ifndef COMMAND_H
#define COMMAND_H

#include <jansson.h>

#include "common/cli.h"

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

/* Prints a document on standard output, and releases it. NULL counts as lack of memory. */
int cli_print_json(json_t *document);

#endif
