/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-flow: what its command line asks for, and its three kinds of input. */
#ifndef FLOW_JOB_H
#define FLOW_JOB_H

#include "common/ports/options.h"
#include "flow/summary.h"

struct meter;

struct flow_job {
	struct flow_options flows;
	struct port_options ports; /* its count serves every input, and its time an interface too */
	const char **files;
	unsigned file_count;
	const char *interface; /* NULL unless that is the input */
	size_t buffer_bytes;   /* of the kernel, for the interface */
	const char *filter;    /* may be NULL */
	bool quiet, progress;
	int argc; /* for EAL */
	char **argv;
};

/*
 * Each flushes every flow to the writer. It returns 0, or 1 if some input was bad and it has
 * printed why, or a negative errno if the output should be abandoned.
 */
int job_read_files(struct meter *meter);
int job_read_interface(struct meter *meter);
int job_read_ports(const struct flow_job *job, struct writer *writer, struct packet_counts *counts);

#endif
