/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the tables of one comparison, sends them the same packets, and checks what they counted. */
#include "bench/flows/tables.h"

#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include <nucaslice/flow.h>

#include "bench/flows/hash_table.h"
#include "meter/frames.h"

/* Packets are made in chunks that stay in L1, as freshly parsed ones do, with the clock stopped. */
#define CHUNK 256
#define TIMED_PACKETS 32768
/* A contended LLC may admit only part of a table in each pass over it. */
#define WARMING_PASSES 32
#define MAX_WARMING_PACKETS (1U << 19)
/* Packets that come singly take several times as long, so fewer of them warm a table. */
#define SINGLE_SLOWDOWN 4
#define DRAWS (1U << 22)
/* To get the lines of one slice, an arena must map those of all slices: up to this many. */
#define STEERING_OVERHEAD 32

struct subject {
	struct hash_table *hash_table;
	struct nuca_arena *arena;
	struct nuca_flow_table *table;
	uint64_t sent;
	struct table_totals totals;
};

struct bench {
	const struct table_workload *workload;
	struct table_findings *findings;
	uint32_t flows;
	unsigned subject_count;
	struct subject subjects[MAX_SUBJECTS];
	uint32_t *draws; /* DRAWS for each pattern */
	unsigned pattern;
	struct nuca_stream stream;
};

static size_t
flow_bytes(enum flow_work work)
{
	static const size_t lines[] = {[WORK_COUNT] = 1, [WORK_STATE] = 2, [WORK_LINKED] = 3};

	return lines[work] * NUCA_LINE;
}

static void
follow_link(struct subject *subject, const struct nuca_flow_ref *ref)
{
	struct bench_state *state = ref->state;

	if (ref->is_new && (state->linked = nuca_alloc(subject->arena)) != NULL)
		*state->linked = 0;
	if (state->linked != NULL)
		++*state->linked;
}

static void
send_burst(struct subject *subject, enum flow_work work, const struct nuca_packet *packets,
	   unsigned count)
{
	struct nuca_flow_ref refs[HASH_TABLE_BURST];

	if (subject->hash_table != NULL) {
		hash_table_update(subject->hash_table, packets, count);
		return;
	}
	if (work == WORK_COUNT) {
		nuca_flow_update(subject->table, packets, count);
		return;
	}
	nuca_flow_track(subject->table, packets, count, refs);
	for (unsigned i = 0; i < count; i++)
		if (refs[i].state != NULL)
			bench_use_state(refs[i].state, &packets[i], refs[i].reverse);
	for (unsigned i = 0; work == WORK_LINKED && i < count; i++)
		if (refs[i].state != NULL)
			follow_link(subject, &refs[i]);
}

/*
 * Returns the time that the table took. Multiplying by `scatter` turns a rank of popularity into a
 * flow, so that the most popular flows are not next to each other in memory.
 */
static uint64_t
send_chunk(struct bench *bench, struct subject *subject, const uint32_t *ranks, uint32_t scatter)
{
	const struct table_workload *workload = bench->workload;
	struct nuca_packet packets[CHUNK];
	uint64_t start;

	for (unsigned i = 0; i < CHUNK; i++) {
		uint64_t now_ns = subject->sent++, coin = now_ns;

		make_up_packet(&packets[i], ranks[i] * scatter & (bench->flows - 1),
			       nuca_random(&coin) & 1, now_ns);
	}
	start = nuca_now_ns();
	for (unsigned done = 0; done < CHUNK; done += workload->burst) {
		send_burst(subject, workload->work, packets + done, workload->burst);
		nuca_stream_advance(&bench->stream);
	}
	return nuca_now_ns() - start;
}

static double
trial(void *context, unsigned subject, unsigned round)
{
	struct bench *bench = context;
	uint32_t warming = NUCA_MIN(WARMING_PASSES * bench->flows, MAX_WARMING_PACKETS) /
			   (bench->workload->burst > 1 ? 1 : SINGLE_SLOWDOWN);
	const uint32_t *draws = bench->draws + (size_t)bench->pattern * DRAWS;
	uint64_t elapsed_ns = 0;

	for (uint32_t done = 0; done < warming + TIMED_PACKETS; done += CHUNK) {
		uint32_t at = (round * (warming + TIMED_PACKETS) + done) % DRAWS;
		uint64_t took =
			send_chunk(bench, &bench->subjects[subject], &draws[at], 0x9e3779b1);

		elapsed_ns += done >= warming ? took : 0;
	}
	return (double)elapsed_ns / TIMED_PACKETS;
}

static void
add_up(const struct nuca_flow *flow, void *state, void *context)
{
	struct table_totals *totals = context;
	const struct bench_state *ours = state;

	totals->packets += flow->forward.packets + flow->reverse.packets;
	if (ours == NULL)
		return;
	totals->state_packets += ours->packets[0] + ours->packets[1];
	if (ours->linked != NULL)
		totals->linked_packets += *ours->linked;
}

static int
create_ours(struct bench *bench, struct subject *subject, const struct table_subject *which)
{
	enum flow_work work = bench->workload->work;
	struct nuca_settings settings;

	if (nuca_settings_from_env(&settings) < 0)
		return -EINVAL;
	if (which->kind == SUBJECT_POLICY)
		settings.policy = which->policy;
	subject->arena = nuca_arena_create(&(struct nuca_arena_conf){
		.settings = &settings,
		.expected_bytes = bench->flows * flow_bytes(work),
		.pages = rte_eal_has_hugepages() ? NUCA_ARENA_PAGES_ANY : NUCA_ARENA_PAGES_PLAIN});
	if (subject->arena == NULL)
		return -errno;
	subject->table = nuca_flow_table_create(&(struct nuca_flow_conf){
		.on_end_state = add_up,
		.context = &subject->totals,
		.arena = subject->arena,
		.max_flows = NUCA_FLOW_MAX_LIMIT,
		.expected_flows = bench->flows,
		.state_bytes = work == WORK_COUNT ? 0 : sizeof(struct bench_state)});
	return subject->table != NULL ? 0 : -errno;
}

/* Creates a table, and gives it every flow. */
static int
create_subject(void *context, unsigned number)
{
	struct bench *bench = context;
	const struct table_subject *which = &bench->workload->subjects[number];
	struct subject *subject = &bench->subjects[number];
	int status;

	if (which->kind == SUBJECT_RTE_HASH) {
		subject->hash_table =
			hash_table_create(bench->flows, bench->workload->work != WORK_COUNT);
		status = subject->hash_table != NULL ? 0 : -errno;
	} else {
		status = create_ours(bench, subject, which);
	}
	for (uint32_t first = 0; status == 0 && first < bench->flows; first += CHUNK) {
		uint32_t flows[CHUNK];

		for (uint32_t i = 0; i < CHUNK; i++)
			flows[i] = first + i;
		send_chunk(bench, subject, flows, 1);
	}
	return status;
}

static int
select_pattern(void *context, unsigned pattern)
{
	((struct bench *)context)->pattern = pattern;
	return 0;
}

/* A table that lost packets or flows did less work than the others, so its time would be unfair. */
static bool
did_all_the_work(const struct bench *bench, struct subject *subject)
{
	struct nuca_flow_stats stats = {.records = bench->flows};
	const struct table_totals *totals = &subject->totals;
	enum flow_work work = bench->workload->work;

	if (subject->hash_table != NULL) {
		subject->totals = hash_table_totals(subject->hash_table);
	} else {
		nuca_flow_flush(subject->table, 0);
		nuca_flow_table_stats(subject->table, &stats);
	}
	return stats.records == bench->flows && totals->packets == subject->sent &&
	       (work == WORK_COUNT || totals->state_packets == subject->sent) &&
	       (work != WORK_LINKED || totals->linked_packets == subject->sent);
}

static bool
steers(const struct table_subject *which)
{
	return which->kind == SUBJECT_POLICY && which->policy != NUCA_POLICY_SPREAD;
}

static void
note_placement(const struct bench *bench, const struct table_subject *which,
	       struct nuca_arena *arena)
{
	struct table_findings *findings = bench->findings;
	struct nuca_arena_info info;

	nuca_arena_describe(arena, &info);
	findings->timed |= info.timed;
	if (info.policy == NUCA_POLICY_SPREAD && (which->kind == SUBJECT_DEFAULT || steers(which)))
		memcpy(steers(which) ? findings->cannot_steer : findings->not_steering, info.reason,
		       sizeof(info.reason));
	if (info.unsteered_bytes > 0 &&
	    (findings->overflow_flows == 0 || bench->flows < findings->overflow_flows))
		findings->overflow_flows = bench->flows;
	findings->most_unsteered = NUCA_MAX(findings->most_unsteered,
					    (double)info.unsteered_bytes / (double)info.held_bytes);
}

static int
end_batch(void *context, int status)
{
	struct bench *bench = context;

	for (unsigned number = 0; number < bench->subject_count; number++) {
		const struct table_subject *which = &bench->workload->subjects[number];
		struct subject *subject = &bench->subjects[number];

		if (status == 0 && subject->arena != NULL)
			note_placement(bench, which, subject->arena);
		if (status == 0 && !did_all_the_work(bench, subject))
			status = nuca_fail(ENOMEM, "%s did not hold all of %u flows", which->name,
					   bench->flows);
		hash_table_free(subject->hash_table);
		nuca_flow_table_destroy(subject->table);
		nuca_arena_destroy(subject->arena);
		*subject = (struct subject){0};
	}
	return status;
}

static unsigned
count_subjects(const struct bench *bench)
{
	const struct table_subject *subjects = bench->workload->subjects;
	bool room_to_steer = (double)bench->flows * (double)flow_bytes(bench->workload->work) *
				     STEERING_OVERHEAD <
			     (double)sysconf(_SC_AVPHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
	unsigned count = 0;

	while (subjects[count].name != NULL && (room_to_steer || !steers(&subjects[count])))
		count++;
	bench->findings->short_of_memory |= subjects[count].name != NULL;
	return count;
}

static int
run(const struct flows_plan *plan, struct bench *bench, struct nuca_comparison *comparison)
{
	static const struct nuca_batch_ops ops = {.set_up = create_subject,
						  .ready = select_pattern,
						  .trial = trial,
						  .tear_down = end_batch};
	uint64_t seed = bench->flows;

	for (size_t pattern = 0; pattern < bench->workload->patterns; pattern++)
		nuca_draw(pattern == 0 ? NUCA_PATTERN_UNIFORM : NUCA_PATTERN_ZIPF, NUCA_ZIPF_ALPHA,
			  bench->flows, bench->draws + pattern * DRAWS, DRAWS, &seed);
	bench->subject_count = count_subjects(bench);
	*comparison = (struct nuca_comparison){
		.ops = &ops,
		.context = bench,
		.subjects = bench->subject_count,
		.max_batches = plan->batches,
		.batch_rounds = plan->rounds,
		.variants = bench->workload->patterns,
	};
	return nuca_comparison_run(comparison);
}

int
compare_tables(const struct flows_plan *plan, const struct table_workload *workload, uint32_t flows,
	       struct nuca_comparison *comparison, struct table_findings *findings)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct bench bench = {.workload = workload, .findings = findings, .flows = flows};
	char *stream;
	int status;

	if (machine == NULL)
		return -errno;
	bench.stream.bytes = nuca_stream_bytes(&machine->info);
	bench.stream.lines = workload->streamed * workload->burst;
	bench.stream.start = stream = rte_malloc(NULL, bench.stream.bytes, NUCA_LINE);
	bench.draws = calloc((size_t)DRAWS * workload->patterns, sizeof(*bench.draws));
	if (stream != NULL && bench.draws != NULL) {
		/* Pages that were never written would all be the kernel's one page of zeros. */
		memset(stream, 1, bench.stream.bytes);
		status = run(plan, &bench, comparison);
	} else {
		status = nuca_fail(ENOMEM, "no memory for the packets of the benchmark");
	}
	free(bench.draws);
	rte_free(stream);
	return status;
}
