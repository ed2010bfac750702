/* SPDX-License-Identifier: BSD-3-Clause */
/* The `nucaslice` program: finds the subcommand, runs it, and reports how it ended. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

#define MAX_COMMANDS 32
#define EXIT_USAGE 2

static const struct cli_command *commands[MAX_COMMANDS];
static unsigned command_count;
static const struct cli_command *running;

void
cli_register(const struct cli_command *command)
{
	unsigned place = command_count++;

	for (; place > 0 && strcmp(commands[place - 1]->name, command->name) > 0; place--)
		commands[place] = commands[place - 1];
	commands[place] = command;
}

void
cli_exit_with_help(void)
{
	printf("Usage: nucaslice %s %s\n\n%s", running->name, running->arguments, running->help);
	exit(EXIT_SUCCESS);
}

static bool
in_group(const struct cli_command *command, const char *group)
{
	size_t length = strlen(group);

	return strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
}

/* With a `group`, only the commands that start with that word. */
static void
list_commands(FILE *stream, const char *group)
{
	fputs("Usage: nucaslice COMMAND [OPTION...]\n\nCommands:\n", stream);
	for (unsigned i = 0; i < command_count; i++)
		if (group == NULL || in_group(commands[i], group))
			fprintf(stream, "  %-16s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nEach command takes --help.\n", stream);
}

/* Sets `running`, and returns how many words its name took; 0 if there is no such command. */
static int
find_command(int argc, char **argv)
{
	for (unsigned i = 0; i < command_count; i++) {
		running = commands[i];
		if (strcmp(running->name, argv[1]) == 0)
			return 1;
		if (argc > 2 && in_group(running, argv[1]) &&
		    strcmp(running->name + strlen(argv[1]) + 1, argv[2]) == 0)
			return 2;
	}
	return 0;
}

static int
explain_commands(int argc, char **argv)
{
	const char *group = NULL, *word;

	for (unsigned i = 0; argc > 1 && i < command_count; i++)
		if (in_group(commands[i], argv[1]))
			group = argv[1];
	word = argv[group != NULL ? 2 : 1];
	if (word != NULL &&
	    (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)) {
		list_commands(stdout, group);
		return EXIT_SUCCESS;
	}
	if (word != NULL)
		fprintf(stderr, "nucaslice: unknown command '%s'\n", word);
	list_commands(stderr, group);
	return EXIT_USAGE;
}

/* Errors are left to report(), which prints each once. */
static void
print_message(enum nuca_log_level level, const char *message, void *context)
{
	(void)context;
	if (level == NUCA_LOG_WARNING)
		fprintf(stderr, "nucaslice: %s\n", message);
}

static int
report(int status)
{
	if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
		status = nuca_fail(errno, "standard output: %s", strerror(errno));
	if (status >= 0)
		return status;
	fprintf(stderr, "nucaslice: %s\n", nuca_last_error());
	if (status != CLI_BAD_USAGE)
		return EXIT_FAILURE;
	fprintf(stderr, "Usage: nucaslice %s %s\n", running->name, running->arguments);
	return EXIT_USAGE;
}

int
main(int argc, char **argv)
{
	int words;

	if (argc == 2 && strcmp(argv[1], "--version") == 0) {
		puts("nucaslice " NUCA_VERSION);
		return EXIT_SUCCESS;
	}
	words = argc > 1 ? find_command(argc, argv) : 0;
	if (words == 0)
		return explain_commands(argc, argv);
	nuca_set_log_hook(print_message, NULL);
	return report(running->run(argc - words, argv + words));
}
