/* SPDX-License-Identifier: BSD-3-Clause */
/* What `curve`, `plan`, `apply`, `reset` and `govern` have in common. */
#ifndef PARTITION_COMMANDS_H
#define PARTITION_COMMANDS_H

#include "command.h"
#include "partition/reuse.h"
#include "partition/ways.h"

#define PARTITION_ROOT_HELP "  --root DIR       where resctrl is mounted (" NUCA_RESCTRL_ROOT ")\n"
#define PARTITION_MAX_PIDS 1024

/* A command line, and the machine that it is run on. What an option does not set is left alone. */
struct partition_request {
	char **files;
	unsigned file_count;
	const char *root, *output, *from, *trace, *name;
	bool dry_run;
	unsigned colors, ways, period_ms, periods, unit, patience;
	size_t cache_bytes;
	double low, high;
	char *pids[PARTITION_MAX_PIDS]; /* NAME=PID */
	unsigned pid_count;

	struct nuca_resctrl tree;
	struct nuca_grid grid; /* has one way if ways cannot be set */
	size_t grid_bytes;     /* 0 if unknown */
	char no_ways[320];     /* why ways cannot be set; empty if they can */
};

/* request.c. The command takes --root, and the options that `names` lists between spaces. */
int partition_start(struct partition_request *request, int argc, char **argv, const char *names,
		    int min_files, int max_files);
/* Puts the names of the files before the message of a failure, and returns `status`. */
int partition_blame_files(const struct partition_request *request, int status);

/* picture.c. The grid, with each region marked by its tenant's number or its group's. */
void print_picture(const struct nuca_plan *plan);
/* A line for each tenant: variables for its command, then a comment. `demands` may be NULL. */
void print_settings(const struct nuca_plan *plan, const struct nuca_demands *demands);
/* Prints `text` as one word of a shell command. */
void print_shell_word(const char *text);

/* traces.c. Both stream, so a file may be of any length. */
int trace_addresses(const char *path, struct nuca_reuse *reuse);
/* Uses the lines that the flow table touches for each IP packet. */
int trace_capture(const char *path, struct nuca_reuse *reuse);

#endif
