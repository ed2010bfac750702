/* SPDX-License-Identifier: BSD-3-Clause */
/* A real flow table beside a real streaming thread, in all colours and in colours of their own. */
#include <string.h>

#include "bench/isolation/isolation.h"
#include "measure/workers.h"
#include "partition/plan.h"
#include "steering/steering.h"

#define BURST 32
#define ROUNDS 6
#define BATCHES 4
#define MAX_STREAM_BYTES (64 * NUCA_MIB)
#define MAX_FLOWS (1U << 19)
#define BLOCK_LINES 7
#define STRIDE 256 /* blocks between looks at the clock */

enum neighbour {
	BESIDE,
	BESIDE_AGAIN,
	/* A control: a stream in few colours runs slower, and that alone does less harm. */
	BESIDE_SLOWED,
	BESIDE_COLORED,
	ALONE,
	ALONE_COLORED,
	SUBJECTS
};

static const char *const subject_names[] = {
	"unpartitioned", "unpartitioned again",	  "stream slowed", "partitioned",
	"alone",	 "alone, in its colours",
};

/*
 * The stream's lines are listed in blocks that come from its own arena, because an ordinary array
 * of their addresses would lie in every colour.
 */
struct block {
	struct block *next;
	volatile uint64_t *lines[BLOCK_LINES];
};

struct line_stream {
	struct nuca_arena *arena;
	struct block *at;    /* in a ring */
	uint64_t blocks, ns; /* of all its runs */
};

/* Index 0 is in all colours, and index 1 is partitioned. */
struct bench {
	struct nuca_workers *workers;
	struct bench_table tables[2];
	struct line_stream streams[2];
	uint32_t flows;
	uint64_t table_colors;
	enum neighbour subject;
	bool done;
	uint64_t seed;
};

static void *
get_pages(size_t bytes, void *context)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_mapping mapping;

	(void)context;
	return machine->ops->map(machine, bytes, NUCA_PAGES_ANY, -1, &mapping) == 0 ? mapping.start
										    : NULL;
}

static void
put_pages(void *start, size_t bytes, void *context)
{
	const struct nuca_machine *machine = nuca_machine_host();

	(void)context;
	machine->ops->unmap(machine, &(struct nuca_mapping){.start = start, .bytes = bytes});
}

/*
 * The stream has pages of its own, as another process would. In pages shared with the table, the
 * prefetcher would run on into the next colour and fetch the table's lines.
 */
static int
make_stream(struct line_stream *stream, size_t bytes, uint64_t colors)
{
	struct block **link = &stream->at;

	stream->arena =
		bench_arena(colors, (struct nuca_arena_memory){get_pages, put_pages, stream});
	if (stream->arena == NULL)
		return nuca_set_errno(errno);
	for (size_t made = 0; made < bytes; made += (BLOCK_LINES + 1) * NUCA_LINE) {
		void *lines[BLOCK_LINES + 1];

		if (nuca_alloc_bulk(stream->arena, lines, BLOCK_LINES + 1) < 0)
			return -ENOMEM;
		*link = lines[0];
		for (unsigned i = 0; i < BLOCK_LINES; i++)
			(*link)->lines[i] = lines[i + 1];
		link = &(*link)->next;
	}
	*link = stream->at;
	return 0;
}

/* With a `pacer`, it goes no faster than that stream has gone, and the run is not counted. */
static void
run_stream(struct line_stream *stream, const struct line_stream *pacer, const bool *done)
{
	uint64_t start = nuca_now_ns(), blocks = 0;
	double ns_per_block = pacer != NULL ? (double)pacer->ns / (double)(pacer->blocks + 1) : 0;
	struct block *block = stream->at;

	while (!NUCA_READ_ONCE(*done)) {
		if ((double)(nuca_now_ns() - start) < ns_per_block * (double)blocks)
			continue;
		for (unsigned left = STRIDE; left > 0; left--, blocks++, block = block->next)
			for (unsigned i = 0; i < BLOCK_LINES; i++)
				*block->lines[i] = i;
	}
	stream->at = block;
	if (pacer == NULL) {
		stream->blocks += blocks;
		stream->ns += nuca_now_ns() - start;
	}
}

static double
gigabytes_a_second(const struct line_stream *stream)
{
	return (double)(stream->blocks * (BLOCK_LINES + 1) * NUCA_LINE) /
	       (double)NUCA_MAX(stream->ns, 1);
}

/* Nanoseconds for each of `count` packets of random flows. */
static double
run_table(const struct bench_table *table, uint32_t count, uint64_t *seed)
{
	uint64_t start = nuca_now_ns();
	struct nuca_packet packets[BURST];

	for (unsigned i = 0; i < BURST; i++)
		packets[i] = bench_packet(0);
	for (uint32_t sent = 0; sent < count; sent += BURST) {
		for (unsigned i = 0; i < BURST; i++)
			memcpy(packets[i].key.src,
			       &(uint32_t){nuca_random_below(seed, table->flows)},
			       sizeof(uint32_t));
		nuca_flow_update(table->table, packets, BURST);
	}
	return (double)(nuca_now_ns() - start) / count;
}

static double
run_worker(void *context, unsigned worker)
{
	struct bench *bench = context;
	bool colored = bench->subject == BESIDE_COLORED || bench->subject == ALONE_COLORED;
	const struct bench_table *table = &bench->tables[colored];
	uint64_t seed;
	double time;

	if (worker == 1) {
		if (bench->subject < ALONE)
			run_stream(&bench->streams[colored],
				   bench->subject == BESIDE_SLOWED ? &bench->streams[1] : NULL,
				   &bench->done);
		return 0;
	}
	/* Warm up first, because the last trial may have left the other table in the cache. */
	seed = nuca_random(&bench->seed);
	run_table(table, 4 * table->flows, &seed);
	time = run_table(table, NUCA_MAX(table->flows, 1U << 17), &seed);
	NUCA_WRITE_ONCE(bench->done, true);
	return time;
}

static double
time_subject(void *context, unsigned subject, unsigned round)
{
	struct bench *bench = context;

	(void)round;
	bench->subject = subject;
	NUCA_WRITE_ONCE(bench->done, false);
	/* Workers give the mean of their times, and the stream's time is 0, so double it. */
	return 2 * nuca_workers_run(bench->workers, run_worker, bench);
}

/* The subjects share two tables, which take turns at being made first. */
static int
fill_tables(void *context, unsigned batch)
{
	struct bench *bench = context;
	int status = 0;

	for (unsigned i = 0; status == 0 && i < 2; i++) {
		unsigned colored = (i + batch) % 2;

		status = bench_table_fill(&bench->tables[colored], bench->flows,
					  colored ? bench->table_colors : 0);
	}
	return status;
}

static int
free_tables(void *context, int status)
{
	struct bench *bench = context;

	bench_table_free(&bench->tables[0]);
	bench_table_free(&bench->tables[1]);
	return status;
}

static int
measure_size(struct results *results, struct bench *bench, bool quick)
{
	static const struct nuca_batch_ops ops = {
		.begin = fill_tables, .trial = time_subject, .tear_down = free_tables};
	struct nuca_comparison comparison = {
		.ops = &ops,
		.context = bench,
		.subjects = SUBJECTS,
		.max_batches = quick ? 1 : BATCHES,
		.batch_rounds = quick ? 2 : ROUNDS,
	};
	int status = nuca_comparison_run(&comparison);

	for (unsigned subject = 0; status == 0 && subject < SUBJECTS; subject++)
		results_subject(results, subject_names[subject], bench->flows, comparison.paired[0],
				subject, BESIDE);
	nuca_comparison_release(&comparison);
	return status;
}

/* The stream gets an eighth of the colours, and as many lines there as it has unpartitioned. */
static int
measure_sizes(struct results *results, struct bench *bench, size_t llc_bytes, unsigned colors,
	      bool quick)
{
	static const struct results_chart chart = {
		"machine",	 "A flow table beside a streaming thread",
		RESULTS_COUNT,	 "flows",
		"ns per packet", .baseline = "unpartitioned"};
	unsigned stream_colors = NUCA_MAX(colors / 8, 1);
	size_t stream_bytes = NUCA_MIN(2 * llc_bytes, MAX_STREAM_BYTES) / (quick ? 8 : 1);
	uint32_t most = (uint32_t)NUCA_MIN(llc_bytes / 2 / NUCA_LINE, MAX_FLOWS);
	int status = make_stream(&bench->streams[0], stream_bytes, 0);

	if (status == 0)
		status = make_stream(&bench->streams[1], stream_bytes,
				     nuca_bit_run(colors - stream_colors, stream_colors));
	results_note(results,
		     "On this machine the stream is partitioned into %u of %u colours, and the "
		     "table's nodes into the rest. Ways are not used.",
		     stream_colors, colors);
	results_chart(results, &chart);
	bench->table_colors = nuca_bit_run(0, colors - stream_colors);
	for (bench->flows = most / 8; status == 0 && bench->flows <= (quick ? most / 8 : most);
	     bench->flows *= 2)
		status = measure_size(results, bench, quick);
	results_note(results,
		     "The stream ran at %.1f GB/s unpartitioned, and %.1f GB/s partitioned. "
		     "\"Stream slowed\" is unpartitioned, at the second speed.",
		     gigabytes_a_second(&bench->streams[0]),
		     gigabytes_a_second(&bench->streams[1]));
	nuca_arena_destroy(bench->streams[0].arena);
	nuca_arena_destroy(bench->streams[1].arena);
	return status;
}

int
bench_real_neighbour(struct results *results, bool quick)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct bench bench = {0};
	int cpus[NUCA_MAX_CPUS], status;
	unsigned colors;

	if (machine == NULL)
		return nuca_set_errno(errno);
	colors = nuca_color_count(nuca_machine_coloring(machine));
	if (colors < 2 || machine->info.llc.bytes < NUCA_MIB / 4 ||
	    nuca_llc_cpus(&machine->info, -1, cpus) < 2) {
		results_note(results,
			     "This machine was not measured: that takes two colours, and two "
			     "cores that share an LLC of known size.");
		return 0;
	}
	bench.workers = nuca_workers_create(cpus, 2);
	if (bench.workers == NULL)
		return nuca_set_errno(errno);
	status = measure_sizes(results, &bench, machine->info.llc.bytes, colors, quick);
	nuca_workers_free(bench.workers);
	return status;
}
