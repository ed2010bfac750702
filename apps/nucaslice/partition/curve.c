/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice curve`: a tenant's miss curve, from a capture or an address trace. */
#include <limits.h>

#include <nucaslice/settings.h>

#include "io/files.h"
#include "partition/commands.h"

/* The curve's flat tail is left out, because the planner repeats the last value. */
static json_t *
tenant_entry(const char *name, const double *misses, unsigned regions)
{
	json_t *points = json_array();
	unsigned last = regions;

	while (last > 0 && misses[last - 1] == misses[regions])
		last--;
	for (unsigned i = 0; i <= last; i++)
		points = nuca_json_appended(points, json_real(misses[i]));
	return json_pack("{ss si so}", "name", name, "regions", regions, "misses", points);
}

static int
publish(const struct partition_request *request, const struct nuca_reuse *reuse, unsigned regions)
{
	double misses[NUCA_MAX_COLORS * NUCA_MAX_WAYS + 1];
	json_t *entry;
	int status;

	nuca_reuse_curve(reuse, misses);
	if (misses[0] == 0)
		return nuca_fail(ENODATA, "%s: holds no %s",
				 request->trace ? request->trace : request->files[0],
				 request->trace ? "addresses" : "IP packets");
	entry = tenant_entry(request->name, misses, regions);
	if (entry == NULL)
		return nuca_fail(EINVAL, "--name is not UTF-8, or memory ran out");
	if (request->output == NULL)
		return cli_print_json(entry);
	status = nuca_write_json(request->output, entry);
	json_decref(entry);
	return status;
}

static int
run_curve(int argc, char **argv)
{
	struct partition_request request = {.name = "tenant"};
	int status = partition_start(&request, argc, argv,
				     "trace name cache colors ways output json", 0, INT_MAX);
	size_t bytes = request.cache_bytes != 0 ? request.cache_bytes : request.grid_bytes;
	unsigned regions = (request.colors != 0 ? request.colors : request.grid.colors) *
			   (request.ways != 0 ? request.ways : request.grid.ways);
	struct nuca_reuse *reuse;

	if (status < 0 ||
	    (status = cli_expect_arguments(argc, argv, !request.trace, !request.trace)) < 0)
		return status;
	if (bytes == 0)
		return cli_bad_usage("this machine does not give the size of its LLC: use --cache");
	reuse = nuca_reuse_create(bytes, regions);
	if (reuse == NULL)
		return nuca_set_errno(errno);
	status = request.trace != NULL ? trace_addresses(request.trace, reuse)
				       : trace_capture(request.files[0], reuse);
	if (status == 0)
		status = publish(&request, reuse, regions);
	nuca_reuse_free(reuse);
	return status;
}

static const struct cli_command curve_command = {
	.name = "curve",
	.summary = "Make a tenant's miss curve from a capture or an address trace",
	.arguments = "CAPTURE | --trace FILE [OPTION...]",
	.help = "Runs a capture through the flow table, or reads a trace, and prints the miss rate\n"
		"for each number of regions, in JSON, as a file that `nucaslice plan` takes.\n"
		"\"-\" is standard input.\n"
		"\n"
		"  --trace FILE     one hexadecimal address a line, or Valgrind Lackey's output\n"
		"  --name NAME      the tenant's name (tenant)\n"
		"  --cache SIZE     the size of the whole grid (this machine's)\n"
		"  --colors N       its colours (this machine's)\n"
		"  --ways N         its ways (this machine's, or 1 without resctrl)\n"
		"  -o, --output F   write to a file\n" PARTITION_ROOT_HELP,
	.run = run_curve,
};
CLI_REGISTER(curve_command)
