/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a program so that all of its processes end with it, and hands over its output. */
#ifndef COMPARE_CHILD_H
#define COMPARE_CHILD_H

#include <sys/types.h>

#include "compare/output.h"

struct child {
	/* The caller fills in these. */
	struct program_output *output;
	double stop_timeout_s;

	pid_t supervisor; /* all the program's processes descend from it; 0 once they have ended */
	int exit_status;  /* as a shell gives it */
	int terminal[2];  /* our end, and the program's */
};

/*
 * Call it first. From then on Ctrl-C and the other signals that end a program do not end this one,
 * but make child_wait() fail.
 */
int child_catch_signals(void);
/* The first of those signals to arrive, or 0. */
int child_caught_signal(void);

int child_start(struct child *child, const char *path, char *const *words);

/*
 * Takes the program's output for so long. -ECHILD once the program has ended and all its output is
 * taken, or -EINTR after a signal.
 */
int child_wait(struct child *child, double seconds);

/*
 * Sends SIGINT, SIGTERM after half of the timeout, and SIGKILL after all of it or after a second
 * Ctrl-C. It returns when every process has ended. Call it after every successful start.
 */
void child_stop(struct child *child);

#endif
