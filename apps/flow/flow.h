/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-flow: what its command line asks for, and its two kinds of input. */
#ifndef FLOW_H
#define FLOW_H

#include "common/flows/tally.h"
#include "common/ports/options.h"

struct job {
	struct flow_options flows;
	struct port_options ports;
	const char **files;
	unsigned file_count;
	const char *filter; /* may be NULL */
	bool quiet, progress;
	int argc; /* for EAL */
	char **argv;
};

/*
 * Both flush every flow to the writer. They return 0; or 1 if some input was bad and they have said
 * so; or a negative errno if the records are not worth keeping.
 */
int read_files(const struct job *job, struct writer *writer, struct tally *tally);
int read_ports(const struct job *job, struct writer *writer, struct tally *tally);

#endif
