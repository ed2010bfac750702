/* SPDX-License-Identifier: BSD-3-Clause */
/* What `nucaslice run` needs to know about the program that it starts. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#define DPDK_HIDDEN_ADVICE                                                                         \
	"has DPDK linked in and does not export it, so no driver can be loaded: link it with "     \
	"`pkg-config --static --libs nucaslice-dpdk`"

enum program_dpdk {
	DPDK_NONE, /* also a script, or a file that cannot be read */
	DPDK_REACHABLE,
	DPDK_HIDDEN,
};

struct run_program {
	char path[PATH_MAX]; /* of the command's first word, which the next two describe */
	bool fully_static;   /* so nothing can be preloaded */
	bool changes_user;   /* set-user-ID or set-group-ID, so the loader ignores LD_PRELOAD */
	const char *name;    /* the first word that names a DPDK program, or else the first word */
	enum program_dpdk dpdk;
};

/* Searches PATH as a shell does. It looks past wrappers such as taskset, but not into scripts. */
int program_inspect(char *const *words, struct run_program *program);

#endif
