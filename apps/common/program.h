/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two network functions share as programs: options, signals, messages and exit status. */
#ifndef APP_PROGRAM_H
#define APP_PROGRAM_H

#include <getopt.h>

#include "util/util.h"

/* A wrong command line: the exit status is then 2, not 1. */
#define PROGRAM_BAD_USAGE (-EBADRQC)
#define program_bad_usage(...) nuca_fail(EBADRQC, __VA_ARGS__)

/*
 * Call it first. --help and --version, anywhere on the command line, are answered here and end the
 * program. SIGINT and SIGTERM then ask for a stop, and interrupt a read; a later one kills.
 */
void program_start(const char *name, const char *help, int argc, char **argv);

/* Any thread. */
bool program_stopping(void);
void program_stop(void);

/* As getopt_long, but gives 0 at the end and PROGRAM_BAD_USAGE for a wrong option. */
int program_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* One line on standard error, after the program's name. */
void program_say(const char *format, ...) NUCA_PRINTF(1);
/* A line on standard error that the next one replaces. */
void program_progress(const char *format, ...) NUCA_PRINTF(1);
void program_clear_progress(void);

/* The exit status for 0, an exit status, or a negative errno, whose cause it prints. */
int program_finish(int status);

#endif
