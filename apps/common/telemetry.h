/* SPDX-License-Identifier: BSD-3-Clause */
/* A client for the telemetry sockets of running DPDK programs. One thread uses a connection. */
#ifndef COMMON_TELEMETRY_H
#define COMMON_TELEMETRY_H

#include <glob.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

#include "util/text.h"

struct telemetry {
	int socket;
	pid_t pid; /* of the program, as our namespace numbers it; 0 if it cannot see it */
};

/* Opens one of its files in /proc for reading, or gives NULL. */
FILE *process_open(pid_t pid, const char *name);
/* A variable that the process started with. False if it had none, or /proc does not show it. */
bool process_variable(pid_t pid, const char *name, char *value, size_t room);
/* Its name in /proc, or "unknown". */
struct nuca_label process_name(pid_t pid);

/* The folder in which that process's EAL makes a folder named by its --file-prefix. */
void telemetry_folder(pid_t pid, char *folder, size_t room);

/*
 * Lists the sockets of one file prefix, or with NULL of all, in order. A program that was killed
 * leaves its socket behind. Gives how many, or -EACCES if a folder is closed to us and there is
 * none in the others. The caller always calls globfree().
 */
int telemetry_find(const char *folder, const char *prefix, glob_t *sockets);

/* -ECONNREFUSED or -ENOENT if no program is there, -EACCES, or -ETIMEDOUT if it is stopped. */
int telemetry_connect(struct telemetry *telemetry, const char *path);
/* Harmless after a failed connect, or a second time. */
void telemetry_close(struct telemetry *telemetry);

/*
 * Sends "COMMAND" or "COMMAND,PARAMETERS", and gives the value in the reply, for the caller to
 * release. NULL with errno ENODATA if the program does not know the command or refuses its
 * parameters. After any other error, such as ECONNRESET when it has ended, the connection is
 * closed.
 */
json_t *telemetry_ask(struct telemetry *telemetry, const char *format, ...) NUCA_PRINTF(2);

/*
 * The names of all nucaslice pools, in the form that requests take; NULL as for telemetry_ask().
 * In every string of the driver's, %XX stands for a byte that DPDK's telemetry cannot carry.
 */
json_t *telemetry_list_pools(struct telemetry *telemetry);
/* Such a string, decoded. Bytes that are not UTF-8 stay as %XX, which JSON can hold. */
json_t *telemetry_decode(const char *text);
/* The same for a string that was never encoded. */
json_t *json_of_bytes(const char *bytes);

#endif
