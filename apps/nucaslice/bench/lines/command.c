/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench lines`: arenas of each policy beside contiguous memory and three allocators. */
#include "bench/lines/lines.h"

#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#define DEFAULT_SECONDS 40
#define MIN_BYTES (4 * NUCA_KIB)
#define MAX_BYTES (1024 * NUCA_MIB)
#define PART_LIST 1U
#define PART_COST 2U

static const unsigned default_kib[] = {32,   64,   128,	 256,  384,  512,   768,
				       1024, 1536, 2048, 3072, 4096, 16384, 65536};

static int
compare_sizes(const void *left, const void *right)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;

	return (a > b) - (a < b);
}

static int
add_size(struct walk_plan *plan, const char *text)
{
	size_t bytes;

	if (nuca_parse_size("--sizes", text, MIN_BYTES, MAX_BYTES, &bytes) < 0)
		return CLI_BAD_USAGE;
	if (bsearch(&bytes, plan->sizes, plan->size_count, sizeof(bytes), compare_sizes) != NULL)
		return 0;
	if (plan->size_count == MAX_SIZES)
		return cli_bad_usage("--sizes: at most %d", MAX_SIZES);
	plan->sizes[plan->size_count++] = bytes;
	qsort(plan->sizes, plan->size_count, sizeof(bytes), compare_sizes);
	return 0;
}

/* Leaves `list` as it was, because the program restarts with the same command line. */
static int
parse_sizes(const char *list, struct walk_plan *plan)
{
	char *rest = strdupa(list);
	int status = 0;

	for (plan->size_count = 0; rest != NULL && status == 0;)
		status = add_size(plan, nuca_trim(strsep(&rest, ",")));
	return status;
}

static int
take_option(void *context, int option, char *value)
{
	static const char *const parts[] = {"list", "cost"}, *const cores[] = {"one", "all"};
	static const char *const streams[] = {"off", "on"};
	struct walk_plan *plan = context;
	double seconds;

	switch (option) {
	case 'o':
		return cli_parse_set("--only", value, parts, NUCA_COUNT(parts), &plan->parts);
	case 'c':
		return cli_parse_set("--cores", value, cores, NUCA_COUNT(cores), &plan->cores);
	case 'm':
		return cli_parse_set("--stream", value, streams, NUCA_COUNT(streams),
				     &plan->streams);
	case 's':
		return parse_sizes(value, plan);
	default:
		if (nuca_parse_real("--seconds", value, 0, 3600, &seconds) < 0)
			return CLI_BAD_USAGE;
		plan->budget_ms = (unsigned)(seconds * 1000);
		return 0;
	}
}

/* Not all peers can use hugetlb pages, so comparing in 2 MiB pages needs transparent ones. */
static bool
has_transparent_pages(void)
{
	const struct nuca_machine *host = nuca_machine_host();
	struct nuca_mapping trial;

	if (host == NULL || host->ops->map(host, NUCA_MIB, NUCA_PAGES_TRANSPARENT, -1, &trial) < 0)
		return false;
	host->ops->unmap(host, &trial);
	return true;
}

static int
parse(int argc, char **argv, struct walk_plan *plan)
{
	static const struct option options[] = {
		{"only", required_argument, NULL, 'o'},
		{"cores", required_argument, NULL, 'c'},
		{"stream", required_argument, NULL, 'm'},
		{"sizes", required_argument, NULL, 's'},
		{"seconds", required_argument, NULL, 't'},
		CLI_OPTION_JSON,
		{0},
	};

	*plan = (struct walk_plan){
		.parts = ~0U, .cores = 3, .streams = 3, .budget_ms = DEFAULT_SECONDS * 1000};
	for (size_t i = 0; i < NUCA_COUNT(default_kib); i++)
		plan->sizes[plan->size_count++] = default_kib[i] * NUCA_KIB;
	return cli_parse(argc, argv, &(struct cli_syntax){.options = options, .take = take_option},
			 plan);
}

static int
measure(const struct walk_plan *plan, enum nuca_pages pages, struct results *results)
{
	static struct allocators allocators;
	int status = allocators_load(&allocators, pages, results);

	results_note(
		results,
		"Every subject's nodes are aligned to 64 bytes and lie in %s pages. The stream "
		"reads 4 lines between two nodes of a list. `spread` is "
		"contiguous too, and so shows the noise.",
		pages == NUCA_PAGES_PLAIN ? "plain" : "huge");
	if (status == 0 && (plan->parts & PART_COST) != 0)
		status = measure_costs(&allocators, results);
	if (status == 0 && (plan->parts & PART_LIST) != 0)
		status = measure_walks(&allocators, plan, results);
	chunks_free(allocators.chunks);
	return status;
}

static int
run(int argc, char **argv)
{
	enum nuca_pages pages = has_transparent_pages() ? NUCA_PAGES_ANY : NUCA_PAGES_PLAIN;
	struct results *results;
	struct walk_plan plan;
	int status = parse(argc, argv, &plan);

	if (status == 0)
		status = restart_for_peers(pages, argc, argv);
	if (status < 0)
		return status;
	results = results_create("lines");
	return bench_finish(results, measure(&plan, pages, results));
}

static const struct cli_command lines_command = {
	.name = "bench lines",
	.summary = "Compare arenas with malloc, jemalloc and mimalloc",
	.arguments = "[OPTION...]",
	.help = "Walks a list whose nodes are placed by each policy and by each peer, and times the\n"
		"calls themselves. Arenas take their other settings from the environment. The\n"
		"policies with fixed slices stop at 4 MiB.\n\n"
		"  --only LIST     list, cost, or list,cost (the default)\n"
		"  --cores LIST    one, all, or one,all (the default); all are those of one LLC\n"
		"  --stream LIST   off, on, or off,on (the default): a packet stream through the cache\n"
		"  --sizes LIST    working sets for each core, such as 512K,1M (default 32K to 64M)\n"
		"  --seconds N     for the lists; every point gets at least two rounds (default 40)\n"
		"  --json          print JSON\n",
	.run = run,
};
CLI_REGISTER(lines_command)
