/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of all three programs: options, messages, progress and exit status. */
#ifndef COMMON_CLI_H
#define COMMON_CLI_H

#include <getopt.h>

#include "util/util.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The error for a wrong command line. The exit status is then 2, not 1. */
#define CLI_BAD_USAGE (-EBADRQC)
#define cli_bad_usage(...) nuca_fail(EBADRQC, __VA_ARGS__)

struct cli_program {
	const char *name;
	/* Only for a subcommand, whose usage line is made of these: "bench pool", "[OPTION...]". */
	const char *command, *arguments;
	const char *help;
};

/* Call it first. It keeps a copy of `program`, and prints the library's warnings from then on. */
void cli_start(const struct cli_program *program);
/* Whether it also prints what the library has to tell, such as the line of each new pool. */
void cli_show_info(bool shown);

/* Answers --help and --version wherever they stand, even among EAL's options, and then exits. */
void cli_answer_help(int argc, char **argv);
__attribute__((noreturn)) void cli_exit_with_help(void);

/* An entry for a table of options. The parser handles it, and cli_wants_json() gives the answer. */
#define CLI_JSON_CODE 0x10000
#define CLI_OPTION_JSON                                                                            \
	{                                                                                          \
		"json", no_argument, NULL, CLI_JSON_CODE                                           \
	}

bool cli_wants_json(void);

struct cli_syntax {
	const char *letters;	      /* as for getopt; may be NULL */
	const struct option *options; /* NULL if --json is the only one */
	/* Applies one option. A negative result, with its cause set, counts as CLI_BAD_USAGE. */
	int (*take)(void *context, int option, char *value);
	int min_arguments, max_arguments;
};

/* Reads all options, and checks the number of arguments, which then start at argv[optind]. */
int cli_parse(int argc, char **argv, const struct cli_syntax *syntax, void *context);

/* An option that stores its value in the one of these places that is set, or gives it to `take`. */
struct cli_option {
	const char *name; /* such as "--idle", or "-T" if it has only a letter */
	char letter;	  /* 0 if it has none, and 1 for the arguments that are no options */
	bool *on, *off;	  /* these two take no value */
	const char **text;
	unsigned *number, min, max;
	const char *const *choices; /* names for the numbers from 0 to `max` */
	int (*take)(void *context, const char *name, const char *value);
	void *context;
};

#define CLI_MAX_OPTIONS 48

/* For a program whose options come from several parts. It starts zeroed. */
struct cli_table {
	struct cli_option options[CLI_MAX_OPTIONS];
	unsigned count;
	uint64_t given; /* has a bit for each option that was seen */
};

/* `options` ends with a zeroed row. Returns the bits that they have in `given`. */
uint64_t cli_add_options(struct cli_table *table, const struct cli_option *options);
int cli_parse_table(int argc, char **argv, struct cli_table *table);

/* The last step of cli_parse(), for a command whose options decide how many arguments it has. */
int cli_expect_arguments(int argc, char **argv, int min, int max);

/* Reads a list of `names`, with commas between them, as a set that has bit i for names[i]. */
int cli_parse_set(const char *option, const char *list, const char *const *names, unsigned count,
		  unsigned *set);

/* One line on standard error, after the program's name. Any thread may call these four. */
void cli_say(const char *format, ...) NUCA_PRINTF(1);
/* The same, but on a terminal the next line replaces it. */
void cli_say_progress(const char *format, ...) NUCA_PRINTF(1);
/* A line that only a terminal gets, and that the next line replaces. */
void cli_progress(const char *format, ...) NUCA_PRINTF(1);
void cli_clear_progress(void);

/* Gives main()'s result for 0, an exit status, or a negative errno, whose cause it prints. */
int cli_finish(int status);

#ifdef __cplusplus
}
#endif

#endif
