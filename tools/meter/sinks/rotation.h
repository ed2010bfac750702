/* SPDX-License-Identifier: BSD-3-Clause */
/* The series of files that -o names: when each begins, and what it is called. */
#ifndef METER_ROTATION_H
#define METER_ROTATION_H

#include "io/files.h"
#include "meter/options.h"

struct rotation {
	const struct flow_options *options;
	bool replaces; /* whether the next commit may replace an old file */

	struct nuca_output file;   /* has no stream between files */
	uint64_t start_ns, end_ns; /* of the latest file's period */
	char name[4096];	   /* of the latest file, without a number */
	unsigned number;	   /* that was last added to that name */
};

/* Opens the next file. A period's first is named for the period's start, and any other for now. */
int rotation_open(struct rotation *rotation, uint64_t now_ns);

/* Also if the time has gone back by over a period, as after a packet whose own was far ahead. */
bool rotation_is_over(const struct rotation *rotation, uint64_t now_ns);

/* Gives the file its name, with a number if that is taken, as in flows_1.csv. */
int rotation_commit(struct rotation *rotation);

#endif
