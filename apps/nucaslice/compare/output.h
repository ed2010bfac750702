/* SPDX-License-Identifier: BSD-3-Clause */
/* What `nucaslice compare` learns from the lines that a program prints. */
#ifndef COMPARE_OUTPUT_H
#define COMPARE_OUTPUT_H

#include "compare/compare.h"

#define OUTPUT_LINE_ROOM 2048
#define OUTPUT_LINES_KEPT 16

/* The numbers that a pattern has found. */
struct figures {
	unsigned count; /* all of them */
	double latest;
	unsigned measured; /* those that came while `measuring` was set */
	double sum;	   /* of those */
};

/* Start it zeroed, but for `request`. */
struct program_output {
	const struct compare_request *request;
	bool measuring; /* for the caller to set */

	bool ready; /* the line that --ready asks for has come */
	bool testpmd_forwards;
	struct figures rates, drops;
	struct pools_seen pools;
	char not_a_number[64]; /* what a pattern's group matched, if it was none */

	char lines[OUTPUT_LINES_KEPT][OUTPUT_LINE_ROOM]; /* a ring of the latest */
	size_t line_count, length;
};

void output_take(struct program_output *output, const char *bytes, size_t count);
/* Takes a last line that has no line end. */
void output_finish(struct program_output *output);
/* Prints the latest lines on standard error. */
void output_show_end(const struct program_output *output);

/* The mean of the measured figures, or else the latest. */
static inline double
figures_value(const struct figures *figures)
{
	return figures->measured > 0 ? figures->sum / figures->measured : figures->latest;
}

#endif
