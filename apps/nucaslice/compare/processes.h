/* SPDX-License-Identifier: BSD-3-Clause */
/* A process's descendants, and their telemetry sockets. */
#ifndef COMPARE_PROCESSES_H
#define COMPARE_PROCESSES_H

#include "common/telemetry.h"

void signal_descendants(pid_t ancestor, int signal);

struct socket_search {
	pid_t ancestor;
	time_t since; /* older sockets are other programs' */
	ino_t known;  /* the socket that was found last, which is passed over */
};

/* Connects to one more telemetry socket of the descendants. False if there is none. */
bool connect_to_descendant(struct socket_search *search, struct telemetry *telemetry);

#endif
