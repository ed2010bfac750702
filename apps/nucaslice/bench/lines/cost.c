/* SPDX-License-Identifier: BSD-3-Clause */
/* What the calls themselves cost: allocating and freeing. */
#include <stdlib.h>

#include "bench/lines/lines.h"
#include "measure/workers.h"

#define PAIRS_PER_TRIAL 65536
#define ROUNDS 20

static const unsigned depths[] = {1, 32, 1024, 16384};

struct bench {
	struct line_set sets[MAX_SUBJECTS];
	unsigned count, peers; /* the peers come first */
	unsigned depth;	       /* blocks allocated before any is freed */
	void **blocks;
};

/* The arena is called through pointers, as the peers are, so that inlining cannot favour it. */
static void *(*volatile arena_alloc)(struct nuca_arena *arena) = nuca_alloc;
static void (*volatile arena_free)(struct nuca_arena *arena, void *line) = nuca_free;

static void
churn_arena(struct nuca_arena *arena, void **blocks, unsigned depth)
{
	void *(*take)(struct nuca_arena *) = arena_alloc;
	void (*give)(struct nuca_arena *, void *) = arena_free;

	for (unsigned done = 0; done < PAIRS_PER_TRIAL; done += depth) {
		for (unsigned i = 0; i < depth; i++)
			blocks[i] = take(arena);
		for (unsigned i = 0; i < depth; i++)
			give(arena, blocks[i]);
	}
}

static void
churn_peer(const struct allocator *subject, void **blocks, unsigned depth)
{
	void *(*take)(size_t) = subject->peer.malloc;
	void (*give)(void *) = subject->peer.free;

	for (unsigned done = 0; done < PAIRS_PER_TRIAL; done += depth) {
		for (unsigned i = 0; i < depth; i++)
			blocks[i] = take(NUCA_LINE);
		for (unsigned i = 0; i < depth; i++)
			give(blocks[i]);
	}
}

static double
trial(void *context, unsigned subject, unsigned round)
{
	const struct bench *bench = context;
	const struct line_set *line_set = &bench->sets[subject];
	uint64_t started = 0;

	(void)round;
	for (unsigned warming_then_timed = 0; warming_then_timed < 2; warming_then_timed++) {
		started = nuca_now_ns();
		if (line_set->arena != NULL)
			churn_arena(line_set->arena, bench->blocks, bench->depth);
		else
			churn_peer(line_set->subject, bench->blocks, bench->depth);
	}
	if (bench->blocks[bench->depth - 1] == NULL)
		return nuca_fail(ENOMEM, "%s ran out of memory", line_set->subject->name);
	return (double)(nuca_now_ns() - started) / PAIRS_PER_TRIAL;
}

static int
measure_depth(struct bench *bench, struct results *results)
{
	struct nuca_paired *paired = nuca_paired_create(bench->count, ROUNDS);
	int status = paired != NULL ? nuca_paired_run(paired, ROUNDS, trial, bench) : -ENOMEM;
	unsigned fastest = status == 0 ? nuca_paired_fastest(paired, bench->peers) : 0;

	for (unsigned i = 0; status == 0 && i < bench->count; i++)
		results_subject(results, bench->sets[i].subject->name, bench->depth, paired, i,
				fastest);
	nuca_paired_free(paired);
	return status;
}

static int
measure_pairs(struct bench *bench, struct results *results)
{
	int status = 0;

	results_chart(results, &(struct results_chart){
				       .id = "alloc-free",
				       .title = "Allocating and freeing 64 bytes",
				       .axis = RESULTS_COUNT,
				       .x_label = "blocks allocated before any is freed",
				       .unit = "ns per pair",
				       .baseline = "the fastest peer",
			       });
	for (size_t i = 0; i < NUCA_COUNT(depths) && status == 0; i++) {
		bench->depth = depths[i];
		status = measure_depth(bench, results);
	}
	return status;
}

static int
open_subjects(struct bench *bench, const struct allocators *allocators)
{
	bench->blocks = calloc(depths[NUCA_COUNT(depths) - 1], sizeof(*bench->blocks));
	if (bench->blocks == NULL)
		return nuca_fail(ENOMEM, "no memory for the measurements");
	for (const struct allocator *subject = allocators->subjects + 1;
	     subject < allocators->subjects + allocators->count; subject++) {
		int status = line_set_open(&bench->sets[bench->count++], subject, 0);

		if (status == -EAGAIN)
			line_set_close(&bench->sets[--bench->count]);
		else if (status < 0)
			return status;
		bench->peers += subject->kind == ALLOCATOR_PEER;
	}
	return 0;
}

int
measure_costs(const struct allocators *allocators, struct results *results)
{
	int cpus[NUCA_MAX_CPUS], status = nuca_llc_cpus(&allocators->machine->info, -1, cpus);
	struct nuca_workers *workers = status > 0 ? nuca_workers_create(cpus, 1) : NULL;
	struct bench bench = {0};

	if (workers == NULL)
		return -errno;
	cli_progress("the cost of the calls");
	status = open_subjects(&bench, allocators);
	if (status == 0)
		status = measure_pairs(&bench, results);
	for (unsigned i = 0; i < bench.count; i++)
		line_set_close(&bench.sets[i]);
	free(bench.blocks);
	nuca_workers_free(workers);
	return status;
}
