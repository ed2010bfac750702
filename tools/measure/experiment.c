/* SPDX-License-Identifier: BSD-3-Clause */
/* Places each subject's working set by its policy, and times loads from it on a testbed. */
#include "measure/experiment.h"

#include <stdlib.h>
#include <string.h>

#include "measure/workers.h"
#include "timing/follow.h"
#include "timing/timing.h"

#define BATCH_ROUNDS 2
#define MAX_ROUNDS 256
#define FIRST_RANKING_MS 100
#define RERANK_EVERY_NS UINT64_C(250000000)
#define RERANK_STEPS 400
#define DRAWS_PER_LINE 3
#define MIN_DRAWS 8192

struct nuca_testbed {
	const struct nuca_machine *machine;
	const struct nuca_profile *profile;
	size_t bytes;
	struct nuca_workers *workers; /* only the calling thread, which they keep on its CPU */
	struct nuca_buffer *buffer, *stream_memory;
	struct nuca_stream stream;
	float row[NUCA_MAX_SLICES];
	struct nuca_follower *follower; /* NULL if the ranking cannot change */
	uint64_t ranked_at, seed;

	/*
	 * The working sets of the batch that is running. For a list walk the lines are linked
	 * to each other. For Zipf draws there is a list of the lines to visit.
	 */
	uint32_t line_count;
	size_t draw_count;
	void **lines;	  /* [subject][line_count] for a cycle, or else [line_count] */
	uint32_t *draws;  /* [draw_count] */
	uint32_t *visits; /* [subject][draw_count] */
};

static int
rank_first(struct nuca_testbed *testbed, int cpu)
{
	const struct nuca_profile *profile = testbed->profile;
	bool confirmed;

	if ((profile->ranking_moves || testbed->machine->info.guest) &&
	    (testbed->follower =
		     nuca_follower_create(testbed->machine, &profile->hash, RERANK_STEPS)) == NULL)
		return -errno;
	if (profile->latency[cpu] == NULL)
		return nuca_time_slices(testbed->machine, &profile->hash, &cpu, 1, FIRST_RANKING_MS,
					testbed->row, &confirmed);
	memcpy(testbed->row, profile->latency[cpu], profile->hash.slices * sizeof(float));
	return 0;
}

static void
rank_again(void *context)
{
	struct nuca_testbed *testbed = ((struct nuca_experiment *)context)->testbed;
	struct nuca_follower *follower = testbed->follower;

	if (follower == NULL || nuca_now_ns() - testbed->ranked_at < RERANK_EVERY_NS)
		return;
	while (nuca_follower_step(follower) == NUCA_FOLLOW_TIMING)
		continue;
	if (nuca_follower_row(follower) != NULL)
		memcpy(testbed->row, nuca_follower_row(follower), sizeof(testbed->row));
	nuca_follower_release_row(follower);
	testbed->ranked_at = nuca_now_ns();
}

static int
set_up(struct nuca_testbed *testbed, int cpu)
{
	const struct nuca_machine *machine = testbed->machine;
	const struct nuca_hash *hash = &testbed->profile->hash;
	int node = machine->info.cpus[cpu].node;

	testbed->stream.lines = NUCA_STREAMED;
	testbed->stream.bytes = nuca_stream_bytes(&machine->info);
	testbed->buffer = nuca_buffer_create(machine, hash, testbed->bytes, node);
	if (testbed->buffer == NULL)
		return -errno;
	testbed->stream_memory = nuca_buffer_create(machine, NULL, testbed->stream.bytes, node);
	if (testbed->stream_memory == NULL || rank_first(testbed, cpu) < 0)
		return -errno;
	testbed->stream.start = nuca_buffer_memory(testbed->stream_memory)->start;
	testbed->workers = nuca_workers_create(&cpu, 1);
	return testbed->workers != NULL ? 0 : -errno;
}

struct nuca_testbed *
nuca_testbed_create(const struct nuca_profile *profile, int cpu, size_t bytes)
{
	struct nuca_testbed *testbed = malloc(sizeof(*testbed));
	int status;

	if (testbed == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the measurements");
	*testbed = (struct nuca_testbed){
		.machine = nuca_machine_host(), .profile = profile, .bytes = bytes};
	status = set_up(testbed, cpu);
	if (status == 0)
		return testbed;
	nuca_testbed_free(testbed);
	errno = -status;
	return NULL;
}

void
nuca_testbed_free(struct nuca_testbed *testbed)
{
	nuca_workers_free(testbed->workers);
	nuca_follower_free(testbed->follower);
	nuca_buffer_free(testbed->buffer);
	nuca_buffer_free(testbed->stream_memory);
	free(testbed);
}

struct nuca_buffer *
nuca_testbed_buffer(struct nuca_testbed *testbed)
{
	return testbed->buffer;
}

/* The largest working set that a policy's slices have the lines for. */
static size_t
room_for(const struct nuca_testbed *testbed, enum nuca_policy policy)
{
	unsigned slices = testbed->profile->hash.slices;

	if (policy == NUCA_CONTIGUOUS)
		return testbed->bytes;
	return (size_t)nuca_buffer_depth(testbed->buffer) * NUCA_LINE *
	       (policy == NUCA_POLICY_DYNAMIC ? slices : nuca_policy_width(policy, slices));
}

void
nuca_experiment_add(struct nuca_experiment *experiment, const struct nuca_testbed *testbed,
		    enum nuca_policy policy)
{
	if (experiment->subject_count < NUCA_MAX_SUBJECTS &&
	    experiment->bytes <= room_for(testbed, policy))
		experiment->subjects[experiment->subject_count++] = policy;
}

void
nuca_experiments_release(struct nuca_experiment *experiments, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		nuca_comparison_release(&experiments[i].comparison);
}

static int
begin_batch(void *context, unsigned number)
{
	const struct nuca_experiment *experiment = context;
	struct nuca_testbed *testbed = experiment->testbed;
	size_t sets = experiment->subject_count, count = experiment->bytes / NUCA_LINE;
	bool cycle = !experiment->zipf;

	(void)number;
	testbed->line_count = (uint32_t)count;
	testbed->draw_count = cycle ? 1 : NUCA_MAX(count * DRAWS_PER_LINE, MIN_DRAWS);
	testbed->lines = calloc((cycle ? sets : 1) * count, sizeof(*testbed->lines));
	testbed->draws = calloc(testbed->draw_count, sizeof(*testbed->draws));
	testbed->visits = calloc(sets * testbed->draw_count, sizeof(*testbed->visits));
	if (testbed->lines == NULL || testbed->draws == NULL || testbed->visits == NULL)
		return nuca_fail(ENOMEM, "no memory to list %zu lines", count);
	if (!cycle)
		nuca_draw(NUCA_PATTERN_ZIPF, NUCA_ZIPF_ALPHA, testbed->line_count, testbed->draws,
			  testbed->draw_count, &testbed->seed);
	return 0;
}

static int
take_lines(struct nuca_testbed *testbed, enum nuca_policy policy, void **lines)
{
	const struct nuca_profile *profile = testbed->profile;
	struct nuca_share share;
	size_t capacity;

	nuca_buffer_rewind(testbed->buffer, nuca_random_unit(&testbed->seed));
	if (policy == NUCA_CONTIGUOUS)
		return nuca_buffer_take_contiguous(testbed->buffer, lines, testbed->line_count);
	if (nuca_share_slices(policy, &(struct nuca_cpu_row){.row = testbed->row}, 1,
			      profile->hash.slices, &share) < 0)
		return -errno;
	capacity = profile->slice_capacity
			   ?: nuca_default_capacity(&testbed->machine->info, profile->hash.slices);
	return nuca_buffer_take(testbed->buffer, policy, &share, NUCA_MAX(capacity / NUCA_LINE, 1),
				lines, testbed->line_count);
}

static void
list_visits(struct nuca_testbed *testbed, uint32_t *visits)
{
	const char *base = nuca_buffer_memory(testbed->buffer)->start;

	/* Popular lines lie anywhere in the set, as they would in a table. */
	nuca_shuffle(testbed->lines, testbed->line_count, &testbed->seed);
	for (size_t i = 0; i < testbed->draw_count; i++)
		visits[i] =
			(uint32_t)(((char *)testbed->lines[testbed->draws[i]] - base) / NUCA_LINE);
}

static int
place_subject(void *context, unsigned subject)
{
	const struct nuca_experiment *experiment = context;
	struct nuca_testbed *testbed = experiment->testbed;
	bool cycle = !experiment->zipf;
	void **lines = testbed->lines + (cycle ? (size_t)subject * testbed->line_count : 0);
	int status = take_lines(testbed, experiment->subjects[subject], lines);

	/* `dynamic` can run out of lines in a slice that has fewer than its capacity. */
	if (status < 0)
		return status == -ENOSPC ? NUCA_DROP_BATCH : status;
	if (!cycle) {
		list_visits(testbed, testbed->visits + subject * testbed->draw_count);
		return 0;
	}
	for (uint32_t i = 0; i < testbed->line_count; i++)
		lines[i] = (void **)lines[i] + subject;
	nuca_link_cycle(lines, testbed->line_count, &testbed->seed);
	return 0;
}

static double
run_trial(void *context, unsigned subject, unsigned round)
{
	const struct nuca_experiment *experiment = context;
	struct nuca_testbed *testbed = experiment->testbed;

	(void)round;
	if (!experiment->zipf)
		return nuca_time_cycle(testbed->lines + (size_t)subject * testbed->line_count,
				       testbed->line_count, &testbed->stream);
	return nuca_time_visits(nuca_buffer_memory(testbed->buffer)->start,
				testbed->visits + subject * testbed->draw_count,
				testbed->draw_count);
}

static int
end_batch(void *context, int status)
{
	struct nuca_testbed *testbed = ((struct nuca_experiment *)context)->testbed;

	free(testbed->lines);
	free(testbed->draws);
	free(testbed->visits);
	return status;
}

int
nuca_testbed_run(struct nuca_testbed *testbed, struct nuca_experiment *experiments, unsigned count,
		 const struct nuca_schedule *schedule)
{
	static const struct nuca_batch_ops ops = {.refresh = rank_again,
						  .begin = begin_batch,
						  .set_up = place_subject,
						  .trial = run_trial,
						  .tear_down = end_batch};
	struct nuca_comparison **comparisons = calloc(count + 1, sizeof(struct nuca_comparison *));
	int status;

	if (comparisons == NULL)
		return nuca_fail(ENOMEM, "no memory for the measurements");
	for (unsigned i = 0; i < count; i++) {
		experiments[i].testbed = testbed;
		comparisons[i] = &experiments[i].comparison;
		*comparisons[i] = (struct nuca_comparison){
			.ops = &ops,
			.context = &experiments[i],
			.subjects = experiments[i].subject_count,
			.batch_rounds = BATCH_ROUNDS,
			.max_batches = MAX_ROUNDS / BATCH_ROUNDS,
		};
	}
	status = nuca_comparisons_run(comparisons, count, schedule);
	free(comparisons);
	return status;
}
