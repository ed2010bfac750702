/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * List walks on each subject's lines. A host may move a CPU every few seconds, so
 * the time goes in short batches, each with a new ranking, new arenas and other memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/lines/lines.h"
#include "measure/access.h"
#include "measure/comparison.h"
#include "measure/workers.h"
#include "util/text.h"

#define BATCH_ROUNDS 2
#define MAX_ROUNDS 1024
#define STREAM_CHOICES 2
/* Beyond this size, building the subjects takes seconds, and would only confirm the trend. */
#define MAX_STEERED_BYTES (4 * NUCA_MIB)

/* One size of list. It gives a point on the charts with and without the stream. */
struct point {
	struct walk *walk;
	size_t bytes;
	const struct allocator *subjects[MAX_SUBJECTS];
	struct nuca_comparison comparison;
};

struct core {
	struct nuca_mapping stream_memory;
	struct nuca_stream stream;
	struct line_set sets[MAX_SUBJECTS];
	uint64_t seed;
};

struct walk {
	const struct allocators *allocators;
	const struct walk_plan *plan;
	struct nuca_workers *workers;
	struct core *cores;
	unsigned core_count;
	struct point points[MAX_SIZES];
	unsigned point_count, budget_ms;
	bool variant_streams[STREAM_CHOICES]; /* which variants of a comparison have the stream */
	unsigned variants;
	/* What the workers are to do next. */
	struct point *point;
	unsigned subject, streamed;
};

static uint32_t
line_count(const struct point *point)
{
	return (uint32_t)(point->bytes / NUCA_LINE);
}

static double
rerank(void *context, unsigned index)
{
	(void)index;
	return allocators_rerank(((struct walk *)context)->allocators);
}

static double
open_subject(void *context, unsigned index)
{
	struct walk *walk = context;

	return line_set_open(&walk->cores[index].sets[walk->subject],
			     walk->point->subjects[walk->subject], line_count(walk->point));
}

static double
fill_subject(void *context, unsigned index)
{
	struct walk *walk = context;
	struct core *core = &walk->cores[index];

	return line_set_fill(&core->sets[walk->subject], line_count(walk->point), &core->seed);
}

static double
drop_arena(void *context, unsigned index)
{
	struct walk *walk = context;

	line_set_drop_arena(&walk->cores[index].sets[walk->subject]);
	return 0;
}

/* The lists of the array and the arenas share lines, so each links through another word. */
static double
link_subject(void *context, unsigned index)
{
	struct walk *walk = context;
	struct core *core = &walk->cores[index];
	void **lines = core->sets[walk->subject].lines;
	uint32_t count = line_count(walk->point);
	unsigned word = 0;

	for (unsigned i = 0; i < walk->subject; i++)
		word += walk->point->subjects[i]->kind != ALLOCATOR_PEER;
	for (uint32_t i = 0; i < count; i++)
		lines[i] = (void **)lines[i] + word;
	nuca_link_cycle(lines, count, &core->seed);
	return 0;
}

static double
close_subjects(void *context, unsigned index)
{
	struct core *core = &((struct walk *)context)->cores[index];

	for (unsigned i = 0; i < MAX_SUBJECTS; i++)
		line_set_close(&core->sets[i]);
	return 0;
}

static double
time_subject(void *context, unsigned index)
{
	struct walk *walk = context;
	struct core *core = &walk->cores[index];

	core->stream.lines = walk->streamed;
	return nuca_time_cycle(core->sets[walk->subject].lines, line_count(walk->point),
			       &core->stream);
}

static double
trial(void *context, unsigned subject, unsigned round)
{
	struct walk *walk = ((struct point *)context)->walk;

	(void)round;
	walk->subject = subject;
	return nuca_workers_run(walk->workers, time_subject, walk);
}

/* Turns the workers' result into that of a step of a batch. */
static int
step_status(const struct point *point, double result)
{
	int error = (int)-result;

	if (result >= 0)
		return 0;
	if (error == EAGAIN)
		return NUCA_DROP_BATCH;
	return nuca_fail(error, "building %s of lines: %s", nuca_format_size(point->bytes).text,
			 strerror(error));
}

static int
begin_batch(void *context, unsigned batch)
{
	struct point *point = context;
	struct walk *walk = point->walk;

	(void)batch;
	walk->point = point;
	chunks_shuffle(walk->allocators->chunks, &walk->cores[0].seed);
	return step_status(point, nuca_workers_run(walk->workers, rerank, walk));
}

static int
place_subject(void *context, unsigned subject)
{
	struct point *point = context;
	struct walk *walk = point->walk;
	double result;

	walk->subject = subject;
	chunks_rewind(walk->allocators->chunks);
	result = nuca_workers_run(walk->workers, open_subject, walk);
	if (result >= 0)
		result = nuca_workers_run(walk->workers, fill_subject, walk);
	nuca_workers_run(walk->workers, drop_arena, walk);
	return step_status(point, result);
}

/* Linking waits until all subjects are placed, because placing one may write to another's lines. */
static int
start_variant(void *context, unsigned variant)
{
	struct point *point = context;
	struct walk *walk = point->walk;

	walk->streamed = walk->variant_streams[variant] ? NUCA_STREAMED : 0;
	for (unsigned i = 0; variant == 0 && i < point->comparison.subjects; i++) {
		walk->subject = i;
		nuca_workers_run(walk->workers, link_subject, walk);
	}
	return 0;
}

static int
end_batch(void *context, int status)
{
	struct walk *walk = ((struct point *)context)->walk;

	nuca_workers_run(walk->workers, close_subjects, walk);
	return status;
}

static void
show_time_left(void *context, const char *stage, double fraction)
{
	const struct walk *walk = context;

	cli_progress("%s on %u core%s: %.0f s left", stage, walk->core_count,
		     walk->core_count > 1 ? "s" : "", (1 - fraction) * walk->budget_ms / 1e3);
}

static int
run_batches(struct walk *walk)
{
	struct nuca_schedule schedule = {.budget_ms = walk->budget_ms,
					 .run_all = true,
					 .stage = "lines",
					 .progress = show_time_left,
					 .context = walk};
	struct nuca_comparison *comparisons[NUCA_COUNT(walk->points)];

	for (unsigned i = 0; i < walk->point_count; i++)
		comparisons[i] = &walk->points[i].comparison;
	return nuca_comparisons_run(comparisons, walk->point_count, &schedule);
}

static bool
takes_part(const struct allocator *subject, size_t bytes)
{
	enum nuca_policy policy = subject->settings.policy;

	return bytes <= MAX_STEERED_BYTES || subject->kind != ALLOCATOR_ARENA ||
	       policy == NUCA_POLICY_AUTO || policy == NUCA_POLICY_SPREAD ||
	       policy == NUCA_POLICY_DYNAMIC;
}

static void
add_point(struct walk *walk, size_t bytes)
{
	static const struct nuca_batch_ops ops = {.begin = begin_batch,
						  .set_up = place_subject,
						  .ready = start_variant,
						  .trial = trial,
						  .tear_down = end_batch};
	struct point *point = &walk->points[walk->point_count++];

	*point = (struct point){.walk = walk, .bytes = bytes};
	point->comparison = (struct nuca_comparison){
		.ops = &ops,
		.context = point,
		.max_batches = MAX_ROUNDS / BATCH_ROUNDS,
		.batch_rounds = BATCH_ROUNDS,
		.variants = walk->variants,
	};
	for (unsigned i = 0; i < walk->allocators->count; i++)
		if (takes_part(&walk->allocators->subjects[i], bytes))
			point->subjects[point->comparison.subjects++] =
				&walk->allocators->subjects[i];
}

static void
add_points(struct walk *walk)
{
	const struct walk_plan *plan = walk->plan;

	for (unsigned stream = 0; stream < STREAM_CHOICES; stream++)
		if ((plan->streams >> stream & 1) != 0)
			walk->variant_streams[walk->variants++] = stream;
	for (unsigned i = 0; i < plan->size_count; i++)
		add_point(walk, plan->sizes[i]);
}

static double
map_stream(void *context, unsigned index)
{
	struct walk *walk = context;
	const struct nuca_machine *machine = walk->allocators->machine;
	struct core *core = &walk->cores[index];
	size_t bytes = nuca_stream_bytes(&machine->info);
	int status = machine->ops->map(machine, bytes, walk->allocators->pages, -1,
				       &core->stream_memory);

	core->stream = (struct nuca_stream){.start = core->stream_memory.start, .bytes = bytes};
	core->seed = nuca_now_ns() + index;
	return status;
}

static void
start_chart(const struct walk *walk, bool stream, struct results *results)
{
	bool all = walk->core_count > 1;
	char id[32], title[96];

	snprintf(id, sizeof(id), "list-%s%s", all ? "all" : "one", stream ? "-stream" : "");
	snprintf(title, sizeof(title), "List walk on %u core%s%s", walk->core_count, all ? "s" : "",
		 stream ? ", with a packet stream" : "");
	results_chart(results, &(struct results_chart){
				       .id = id,
				       .title = title,
				       .axis = RESULTS_BYTES,
				       .x_label = "working set of each core",
				       .unit = "ns per node",
				       .baseline = walk->allocators->subjects[0].name,
			       });
}

static void
chart(const struct walk *walk, unsigned variant, struct results *results)
{
	bool started = false;

	for (const struct point *point = walk->points; point < walk->points + walk->point_count;
	     point++) {
		struct nuca_paired *paired = point->comparison.paired[variant];

		if (point->comparison.batches == 0)
			continue;
		if (!started)
			start_chart(walk, walk->variant_streams[variant], results);
		started = true;
		for (unsigned i = 0; i < point->comparison.subjects; i++)
			results_subject(results, point->subjects[i]->name, (double)point->bytes,
					paired, i, 0);
	}
}

static void
report(const struct walk *walk, struct results *results)
{
	unsigned fewest = MAX_ROUNDS, most = 0, dropped = 0;

	for (unsigned i = 0; i < walk->point_count; i++) {
		const struct nuca_comparison *comparison = &walk->points[i].comparison;

		fewest = NUCA_MIN(fewest, nuca_comparison_rounds(comparison));
		most = NUCA_MAX(most, nuca_comparison_rounds(comparison));
		dropped += comparison->dropped_batches;
	}
	for (unsigned variant = 0; variant < walk->variants; variant++)
		chart(walk, variant, results);
	if (walk->point_count > 0)
		results_note(results, "Points on %u core%s rest on %u to %u paired rounds.",
			     walk->core_count, walk->core_count > 1 ? "s" : "", fewest, most);
	if (dropped > 0)
		results_note(results,
			     "%u batches were dropped, as timing did not confirm the slices.",
			     dropped);
}

static void
release(struct walk *walk)
{
	const struct nuca_machine *machine = walk->allocators->machine;

	nuca_workers_free(walk->workers);
	for (unsigned i = 0; walk->cores != NULL && i < walk->core_count; i++)
		machine->ops->unmap(machine, &walk->cores[i].stream_memory);
	free(walk->cores);
	for (unsigned i = 0; i < walk->point_count; i++)
		nuca_comparison_release(&walk->points[i].comparison);
}

static int
measure(struct walk *walk, const int *cpus, struct results *results)
{
	int status;

	add_points(walk);
	walk->cores = calloc(walk->core_count, sizeof(*walk->cores));
	if (walk->cores == NULL)
		return nuca_fail(ENOMEM, "no memory for the measurements");
	walk->workers = nuca_workers_create(cpus, walk->core_count);
	if (walk->workers == NULL)
		return -errno;
	status = (int)nuca_workers_run(walk->workers, map_stream, walk);
	if (status < 0)
		return nuca_fail(-status, "no memory for the packet streams");
	status = run_batches(walk);
	if (status == 0)
		report(walk, results);
	return status;
}

int
measure_walks(const struct allocators *allocators, const struct walk_plan *plan,
	      struct results *results)
{
	int cpus[NUCA_MAX_CPUS], status = 0;
	int count = nuca_llc_cpus(&allocators->machine->info, -1, cpus);
	unsigned cores = count > 1 ? plan->cores : 1;

	if (count < 0)
		return count;
	if (cores != plan->cores)
		results_note(results,
			     "Only one core is available, so all cores were not measured.");
	for (unsigned all = 0; all < 2 && status == 0; all++) {
		struct walk walk = {.allocators = allocators,
				    .plan = plan,
				    .core_count = all ? (unsigned)count : 1,
				    .budget_ms = plan->budget_ms / __builtin_popcount(cores)};

		if ((cores >> all & 1) == 0)
			continue;
		status = measure(&walk, cpus, results);
		release(&walk);
	}
	return status;
}
