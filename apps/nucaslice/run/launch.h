/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment of a program that we start. These calls change ours, which it then inherits. */
#ifndef RUN_LAUNCH_H
#define RUN_LAUNCH_H

#include "run/program.h"

/* A pattern for the names of the ring-backed pools that get the driver. */
#define ALL_POOLS "NUCASLICE_ALL_POOLS"

enum load {
	LOAD_AUTO, /* the driver in each process that has DPDK, and the shim in the others */
	LOAD_SHIM,
	LOAD_DRIVER,
};

/* Checks the value of an option such as "timing-ms", and sets the NUCASLICE_ variable to it. */
int export_setting(const char *option, const char *value);

/*
 * Checks the settings, and preloads what `load` names. Returns 1 if nothing but the driver can have
 * any effect on the run, else 0 or a negative errno.
 */
int prepare_launch(const struct run_program *program, enum load load);

#endif
