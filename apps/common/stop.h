/* SPDX-License-Identifier: BSD-3-Clause */
/* An orderly stop, for the programs that must write out their flows before they end. */
#ifndef COMMON_STOP_H
#define COMMON_STOP_H

#include <stdbool.h>

/*
 * SIGINT and SIGTERM then ask for a stop, and a later one ends the program. After the first,
 * SIGALRM interrupts whatever system call is blocked, once a second.
 */
void stop_on_signals(void);

/* The same for a program that is left running: SIGHUP is counted, and SIGUSR1 asks for a report. */
void stop_on_daemon_signals(void);
/* Makes SIGHUP a stop after all, for a program that writes its results to the terminal. */
void stop_on_hangup(void);

/* Any thread may call these. */
bool stop_take_report_request(void); /* true once for each SIGUSR1 */
unsigned stop_hangups(void);
bool stop_requested(void);
void request_stop(void);

#endif
