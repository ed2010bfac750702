/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses options, prints messages and progress, and turns errors into an exit status. */
#include "common/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/text.h"
#include "util/variables.h"

#define EXIT_USAGE 2
#define FIRST_LONG_CODE 0x100
#define ERASE_LINE "\r\033[K"
#define DEFAULT_COLUMNS 80

static struct cli_program running = {.name = "nucaslice"};
static bool wants_json, progress_shown, shows_info;

/* Errors are left to cli_finish(), so that each is printed once. */
static void
print_message(enum nuca_log_level level, const char *message, void *context)
{
	(void)context;
	if (level == NUCA_LOG_WARNING || (level == NUCA_LOG_INFO && shows_info))
		cli_say("%s", message);
}

void
cli_start(const struct cli_program *program)
{
	running = *program;
	nuca_set_log_hook(print_message, NULL);
	nuca_warn_of_unknown_variables();
}

void
cli_show_info(bool shown)
{
	shows_info = shown;
}

static void
print_usage(FILE *stream)
{
	fprintf(stream, "Usage: %s %s %s\n", running.name, running.command, running.arguments);
}

__attribute__((noreturn)) static void
exit_after_output(void)
{
	exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

void
cli_exit_with_help(void)
{
	if (running.command != NULL) {
		print_usage(stdout);
		putchar('\n');
	}
	fputs(running.help, stdout);
	exit_after_output();
}

void
cli_answer_help(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
			cli_exit_with_help();
		if (strcmp(argv[i], "--version") == 0) {
			printf("%s " NUCA_VERSION "\n", running.name);
			exit_after_output();
		}
	}
}

bool
cli_wants_json(void)
{
	return wants_json;
}

/* `word` is the last one that getopt passed over. */
static int
unknown_option(const char *word)
{
	bool subcommand = running.command != NULL;
	const char *quote = subcommand ? "" : "'";

	if (subcommand && (optopt == 'h' || strcmp(word, "--help") == 0))
		cli_exit_with_help();
	if (optopt > 0 && strncmp(word, "--", 2) != 0)
		return cli_bad_usage("unknown option %s-%c%s", quote, optopt, quote);
	return cli_bad_usage("unknown option %s%s%s", quote, word, quote);
}

/* As getopt_long, but gives 0 at the end and CLI_BAD_USAGE for a wrong option. */
static int
next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int ordering = *letters == '+' || *letters == '-';
	char with_colon[64];
	int option;

	/* The colon makes getopt tell a missing value from an unknown option. */
	snprintf(with_colon, sizeof(with_colon), "%.*s:%s", ordering, letters, letters + ordering);
	opterr = 0;
	while ((option = getopt_long(argc, argv, with_colon, options, NULL)) == CLI_JSON_CODE)
		wants_json = true;
	if (option == ':')
		return cli_bad_usage("%s needs a value", argv[optind - 1]);
	if (option == '?')
		return unknown_option(argv[optind - 1]);
	return option == -1 ? 0 : option;
}

int
cli_expect_arguments(int argc, char **argv, int min, int max)
{
	if (argc - optind < min)
		return cli_bad_usage("an argument is missing");
	if (argc - optind > max)
		return cli_bad_usage("unexpected argument '%s'", argv[optind + max]);
	return 0;
}

int
cli_parse(int argc, char **argv, const struct cli_syntax *syntax, void *context)
{
	static const struct option only_json[] = {CLI_OPTION_JSON, {0}};
	const struct option *options = syntax->options != NULL ? syntax->options : only_json;
	const char *letters = syntax->letters != NULL ? syntax->letters : "";
	int option;

	while ((option = next_option(argc, argv, letters, options)) > 0)
		if (syntax->take(context, option, optarg) < 0)
			return CLI_BAD_USAGE;
	if (option < 0)
		return option;
	return cli_expect_arguments(argc, argv, syntax->min_arguments, syntax->max_arguments);
}

uint64_t
cli_add_options(struct cli_table *table, const struct cli_option *options)
{
	unsigned first = table->count;

	while (options->name != NULL && table->count < CLI_MAX_OPTIONS)
		table->options[table->count++] = *options++;
	return (UINT64_C(1) << table->count) - (UINT64_C(1) << first);
}

static int
apply_row(void *context, int code, char *value)
{
	struct cli_table *table = context;
	const struct cli_option *row = table->options;
	int choice;

	while (code != row->letter && code != FIRST_LONG_CODE + (row - table->options))
		row++;
	table->given |= UINT64_C(1) << (row - table->options);
	if (row->take != NULL)
		return row->take(row->context, row->name, value);
	if (row->choices != NULL) {
		choice = nuca_parse_choice(row->name, value, row->choices, row->max + 1);
		*row->number = (unsigned)choice;
		return choice;
	}
	if (row->number != NULL)
		return nuca_parse_unsigned(row->name, value, row->min, row->max, row->number);
	if (row->text != NULL)
		*row->text = value;
	else
		*(row->on != NULL ? row->on : row->off) = row->on != NULL;
	return 0;
}

int
cli_parse_table(int argc, char **argv, struct cli_table *table)
{
	struct option longs[CLI_MAX_OPTIONS + 1] = {0}, *next = longs;
	char letters[2 * CLI_MAX_OPTIONS + 2] = "+";

	for (int i = 0; i < (int)table->count; i++) {
		const struct cli_option *row = &table->options[i];
		bool has_value = row->on == NULL && row->off == NULL;

		if (strncmp(row->name, "--", 2) == 0)
			*next++ = (struct option){row->name + 2, has_value, NULL,
						  FIRST_LONG_CODE + i};
		if (row->letter == 1)
			letters[0] = '-';
		else if (row->letter != 0)
			nuca_append(letters, sizeof(letters), has_value ? "%c:" : "%c",
				    row->letter);
	}
	return cli_parse(argc, argv, &(struct cli_syntax){letters, longs, .take = apply_row},
			 table);
}

int
cli_parse_set(const char *option, const char *list, const char *const *names, unsigned count,
	      unsigned *set)
{
	char *rest = strdupa(list);

	for (*set = 0; rest != NULL;) {
		int choice = nuca_parse_choice(option, nuca_trim(strsep(&rest, ",")), names, count);

		if (choice < 0)
			return CLI_BAD_USAGE;
		*set |= 1U << choice;
	}
	return 0;
}

static void
print_line(const char *format, va_list arguments, bool replaced)
{
	bool erases = __atomic_exchange_n(&progress_shown, replaced, __ATOMIC_RELAXED);
	char line[2048];

	vsnprintf(line, sizeof(line), format, arguments);
	fprintf(stderr, "%s%s: %s%s", erases ? ERASE_LINE : "", running.name, line,
		replaced ? "" : "\n");
}

void
cli_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments, false);
	va_end(arguments);
}

void
cli_say_progress(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(format, arguments, isatty(STDERR_FILENO));
	va_end(arguments);
}

void
cli_progress(const char *format, ...)
{
	struct winsize window = {0};
	va_list arguments;
	char line[256];

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	NUCA_WRITE_ONCE(progress_shown, true);
	/* A line that wrapped could not be replaced. */
	fprintf(stderr, "\r%.*s\033[K", (window.ws_col > 1 ? window.ws_col : DEFAULT_COLUMNS) - 1,
		line);
}

void
cli_clear_progress(void)
{
	if (__atomic_exchange_n(&progress_shown, false, __ATOMIC_RELAXED))
		fputs(ERASE_LINE, stderr);
}

int
cli_finish(int status)
{
	cli_clear_progress();
	if (status >= 0)
		return status;
	cli_say("%s", nuca_last_error());
	if (status != CLI_BAD_USAGE)
		return EXIT_FAILURE;
	if (running.command != NULL)
		print_usage(stderr);
	else
		fprintf(stderr, "Try '%s --help'.\n", running.name);
	return EXIT_USAGE;
}
