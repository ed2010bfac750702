/* SPDX-License-Identifier: BSD-3-Clause */
#include "program.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define IMPATIENCE_NS 1000000000
#define ERASE_LINE "\r\033[K"

static const char *program_name = "nucaslice";
static atomic_bool stopping, progress_shown;

/* Signals that come together count as one, since `timeout` and some shells send two. */
static void
on_signal(int number)
{
	static _Atomic uint64_t first_ns;
	uint64_t now_ns = nuca_now_ns(), earlier_ns = 0;

	program_stop();
	/* For a read that was just about to begin, and so was not interrupted. */
	alarm(1);
	if (!atomic_compare_exchange_strong(&first_ns, &earlier_ns, now_ns) &&
	    now_ns > earlier_ns + IMPATIENCE_NS)
		_exit(128 + number);
}

static void
on_alarm(int number)
{
	(void)number;
}

static void
on_message(enum nuca_log_level level, const char *message, void *context)
{
	(void)context;
	if (level == NUCA_LOG_WARNING)
		program_say("%s", message);
}

static void
answer_and_exit(const char *text, const char *more)
{
	printf("%s%s", text, more);
	exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

void
program_start(const char *name, const char *help, int argc, char **argv)
{
	struct sigaction stop = {.sa_handler = on_signal};

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
			answer_and_exit(help, "");
		if (strcmp(argv[i], "--version") == 0)
			answer_and_exit(name, " " NUCA_VERSION "\n");
	}
	program_name = name;
	nuca_set_log_hook(on_message, NULL);
	sigaction(SIGINT, &stop, NULL);
	sigaction(SIGTERM, &stop, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	/* Both then show as errors from write(), which can be reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

bool
program_stopping(void)
{
	return atomic_load_explicit(&stopping, memory_order_relaxed);
}

void
program_stop(void)
{
	atomic_store_explicit(&stopping, true, memory_order_relaxed);
}

int
program_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int option;

	opterr = 0;
	option = getopt_long(argc, argv, letters, options, NULL);
	if (option == ':')
		return program_bad_usage("%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > 0 && strncmp(argv[optind - 1], "--", 2) != 0)
		return program_bad_usage("unknown option '-%c'", optopt);
	if (option == '?')
		return program_bad_usage("unknown option '%s'", argv[optind - 1]);
	return option < 0 ? 0 : option;
}

static void
print_line(const char *format, va_list args, bool replaced)
{
	char line[1024];

	vsnprintf(line, sizeof(line), format, args);
	replaced = replaced && isatty(STDERR_FILENO);
	fprintf(stderr, "%s%s: %s%s", atomic_exchange(&progress_shown, replaced) ? ERASE_LINE : "",
		program_name, line, replaced ? "" : "\n");
}

void
program_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args, false);
	va_end(args);
}

void
program_progress(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args, true);
	va_end(args);
}

void
program_clear_progress(void)
{
	if (atomic_exchange(&progress_shown, false))
		fputs(ERASE_LINE, stderr);
}

int
program_finish(int status)
{
	program_clear_progress();
	if (status >= 0)
		return status;
	program_say("%s", nuca_last_error());
	if (status != PROGRAM_BAD_USAGE)
		return EXIT_FAILURE;
	fprintf(stderr, "Try '%s --help'.\n", program_name);
	return EXIT_USAGE;
}
