/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a partitioning command's options, and finds this machine's grid of colours and ways. */
#include <stdio.h>
#include <string.h>

#include "partition/commands.h"
#include "steering/steering.h"
#include "util/text.h"

#define MAX_PERIOD_MS 3600000

static const struct option all_options[] = {
	{"root", required_argument, NULL, 'r'},
	{"output", required_argument, NULL, 'o'},
	{"from", required_argument, NULL, 'f'},
	{"trace", required_argument, NULL, 't'},
	{"name", required_argument, NULL, 'N'},
	{"cache", required_argument, NULL, 's'},
	{"colors", required_argument, NULL, 'c'},
	{"ways", required_argument, NULL, 'w'},
	{"dry-run", no_argument, NULL, 'n'},
	{"pid", required_argument, NULL, 'i'},
	{"period", required_argument, NULL, 'p'},
	{"periods", required_argument, NULL, 'e'},
	{"unit", required_argument, NULL, 'u'},
	{"patience", required_argument, NULL, 'P'},
	{"low", required_argument, NULL, 'L'},
	{"high", required_argument, NULL, 'H'},
	CLI_OPTION_JSON,
};

static int
take_option(void *context, int option, char *value)
{
	struct partition_request *request = context;

	switch (option) {
	case 'r':
		request->root = value;
		return 0;
	case 'o':
		request->output = value;
		return 0;
	case 'f':
		request->from = value;
		return 0;
	case 't':
		request->trace = value;
		return 0;
	case 'N':
		request->name = value;
		return nuca_tenant_check_name(value);
	case 's':
		return nuca_parse_size("--cache", value, NUCA_LINE, NUCA_REUSE_MAX_BYTES,
				       &request->cache_bytes);
	case 'c':
		return nuca_parse_unsigned("--colors", value, 1, NUCA_MAX_COLORS, &request->colors);
	case 'w':
		return nuca_parse_unsigned("--ways", value, 1, NUCA_MAX_WAYS, &request->ways);
	case 'n':
		request->dry_run = true;
		return 0;
	case 'i':
		if (request->pid_count == PARTITION_MAX_PIDS)
			return cli_bad_usage("--pid can be given at most %d times",
					     PARTITION_MAX_PIDS);
		request->pids[request->pid_count++] = value;
		return 0;
	case 'p':
		return nuca_parse_unsigned("--period", value, 1, MAX_PERIOD_MS,
					   &request->period_ms);
	case 'e':
		return nuca_parse_unsigned("--periods", value, 1, UINT32_MAX, &request->periods);
	case 'u':
		return nuca_parse_unsigned("--unit", value, 1, 64, &request->unit);
	case 'P':
		return nuca_parse_unsigned("--patience", value, 1, UINT32_MAX, &request->patience);
	case 'L':
		return nuca_parse_real("--low", value, 0, 1, &request->low);
	default:
		return nuca_parse_real("--high", value, 0, 1, &request->high);
	}
}

/* A mount point that the user names must hold resctrl. Without the usual one, there is one way. */
static int
find_grid(struct partition_request *request)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_grid *grid = &request->grid;
	struct nuca_ways ways;
	int status;

	if (machine == NULL)
		return nuca_set_errno(errno);
	request->tree = nuca_resctrl_host(request->root ? request->root : NUCA_RESCTRL_ROOT);
	*grid = (struct nuca_grid){nuca_color_count(nuca_machine_coloring(machine)), 1, 1, 0};
	request->grid_bytes = machine->info.llc.bytes;
	status = nuca_ways_query(&request->tree, &ways);
	if (status < 0 && (request->root != NULL || status == -EBUSY))
		return status;
	if (status == 0 && (ways.count < NUCA_MAX(ways.min_ways, 2) || ways.classes == 0))
		status = nuca_fail(ENOSPC, "resctrl has no %s to spare",
				   ways.classes == 0 ? "classes of service" : "ways");
	if (status < 0) {
		snprintf(request->no_ways, sizeof(request->no_ways), "%s", nuca_last_error());
		return 0;
	}
	*grid = (struct nuca_grid){grid->colors, ways.count, ways.min_ways, ways.classes};
	request->grid_bytes = request->grid_bytes / ways.all * ways.count;
	return 0;
}

int
partition_start(struct partition_request *request, int argc, char **argv, const char *names,
		int min_files, int max_files)
{
	struct option options[NUCA_COUNT(all_options) + 1] = {all_options[0]}, *next = options + 1;
	struct cli_syntax syntax = {strstr(names, "output")    ? "o:"
				    : strstr(names, "dry-run") ? "n"
							       : "",
				    options, take_option, min_files, max_files};
	int status;

	for (unsigned i = 1; i < NUCA_COUNT(all_options); i++)
		if (strstr(names, all_options[i].name) != NULL)
			*next++ = all_options[i];
	if ((status = cli_parse(argc, argv, &syntax, request)) < 0)
		return status;
	request->files = argv + optind;
	request->file_count = (unsigned)(argc - optind);
	return find_grid(request);
}

int
partition_blame_files(const struct partition_request *request, int status)
{
	return nuca_fail(-status, "%s%s: %s", request->files[0],
			 request->file_count > 1 ? " and the rest" : "", nuca_last_error());
}
