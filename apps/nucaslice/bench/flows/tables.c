/* SPDX-License-Identifier: BSD-3-Clause */
/* Compares flow tables: sends each the same packets, and checks what it counted. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include <nucaslice/flow.h>

#include "bench/flows/flows.h"
#include "bench/flows/hash_table.h"
#include "measure/access.h"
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
#define MAX_SUBJECTS 6
#define MAX_SIZES 16
/* Smaller tables fit in L2, and larger ones overflow the near slices. */
#define FEWEST_PLACED_FLOWS (1U << 12)
#define MOST_PLACED_FLOWS (1U << 15)

/* What is done with a packet after it has been counted. The value is also a flow's lines. */
enum flow_work {
	WORK_COUNT = 1, /* nothing: the table has no state */
	WORK_STATE,	/* its flow's state is read and written */
	WORK_LINKED,	/* and so is another node from the same arena, to which the state points */
};

/*
 * The first subject is the baseline, and those that steer come last. "nucaslice" has the settings
 * of the environment, and any other name of ours starts with a policy.
 */
static const char *const beside_rte_hash[] = {"rte_hash", "nucaslice", "nucaslice again",
					      "spread",	  "dynamic",   "farthest"};
static const char *const beside_spread[] = {"spread",	    "spread again", "nucaslice",
					    "closest-half", "dynamic",	    "farthest"};

static const struct table_workload {
	enum flows_part part;
	enum flow_work work;
	unsigned subjects;
	const char *id, *title;
} workloads[] = {
	{FLOWS_TABLE, WORK_COUNT, 6, "table", "Flow table"},
	{FLOWS_STATE, WORK_STATE, 3, "state", "Flow table with 32 bytes of state"},
	{FLOWS_PLACEMENT, WORK_COUNT, 6, "single", "One packet at a time"},
	{FLOWS_PLACEMENT, WORK_STATE, 6, "single-state", "One packet at a time, with state"},
	{FLOWS_PLACEMENT, WORK_LINKED, 6, "single-linked",
	 "One packet at a time, with state that leads to another node"},
};

struct table_subject {
	struct hash_table *hash_table;
	struct nuca_arena *arena;
	struct nuca_flow_table *table;
	uint64_t sent;
	struct table_totals totals;
};

struct table_bench {
	const struct table_workload *workload;
	const char *const *names;
	unsigned burst, subject_count;
	uint32_t flows;
	struct table_subject subjects[MAX_SUBJECTS];
	uint32_t *draws; /* DRAWS for uniform traffic, and as many for Zipf */
	unsigned pattern;
	struct nuca_stream stream;
	/* For the notes under the charts. */
	char not_steering[256], cannot_steer[256];
	double most_unsteered; /* the largest part of a table that lay outside its slices */
	bool short_of_memory;
};

static void
follow_link(struct table_subject *subject, const struct nuca_flow_ref *ref)
{
	struct bench_state *state = ref->state;

	if (ref->is_new && (state->linked = nuca_alloc(subject->arena)) != NULL)
		*state->linked = 0;
	if (state->linked != NULL)
		++*state->linked;
}

static void
send_burst(struct table_subject *subject, enum flow_work work, const struct nuca_packet *packets,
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
send_chunk(struct table_bench *bench, struct table_subject *subject, const uint32_t *ranks,
	   uint32_t scatter)
{
	struct nuca_packet packets[CHUNK];
	uint64_t start;

	for (unsigned i = 0; i < CHUNK; i++) {
		uint64_t coin = packets[i].time_ns = subject->sent++;
		uint8_t frame[MADE_UP_FRAME_MAX];
		uint32_t length = make_up_frame(frame, ranks[i] * scatter & (bench->flows - 1),
						nuca_random(&coin) & 1, false);

		nuca_packet_parse(NUCA_LINK_ETHERNET, frame, length, length, &packets[i]);
	}
	start = nuca_now_ns();
	for (unsigned done = 0; done < CHUNK; done += bench->burst) {
		send_burst(subject, bench->workload->work, packets + done, bench->burst);
		nuca_stream_advance(&bench->stream);
	}
	return nuca_now_ns() - start;
}

static double
trial(void *context, unsigned subject, unsigned round)
{
	struct table_bench *bench = context;
	uint32_t warming = NUCA_MIN(WARMING_PASSES * bench->flows, MAX_WARMING_PACKETS) /
			   (bench->burst > 1 ? 1 : SINGLE_SLOWDOWN);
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

/* NUCA_POLICY_AUTO if the name starts with none. */
static enum nuca_policy
policy_in(const char *name)
{
	static const enum nuca_policy policies[] = {NUCA_POLICY_SPREAD, NUCA_POLICY_CLOSEST_HALF,
						    NUCA_POLICY_DYNAMIC, NUCA_POLICY_FARTHEST};

	for (size_t i = 0; i < NUCA_COUNT(policies); i++)
		if (strstr(name, nuca_policy_name(policies[i])) == name)
			return policies[i];
	return NUCA_POLICY_AUTO;
}

static bool
steers(const char *name)
{
	return policy_in(name) != NUCA_POLICY_AUTO && policy_in(name) != NUCA_POLICY_SPREAD;
}

static int
create_ours(struct table_bench *bench, struct table_subject *subject, enum nuca_policy policy)
{
	enum flow_work work = bench->workload->work;
	struct nuca_settings settings;

	if (nuca_settings_from_env(&settings) < 0)
		return -EINVAL;
	if (policy != NUCA_POLICY_AUTO)
		settings.policy = policy;
	subject->arena = nuca_arena_create(&(struct nuca_arena_conf){
		.settings = &settings,
		.expected_bytes = (size_t)bench->flows * work * NUCA_LINE,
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
	struct table_bench *bench = context;
	struct table_subject *subject = &bench->subjects[number];
	int status;

	if (strcmp(bench->names[number], "rte_hash") == 0) {
		subject->hash_table =
			hash_table_create(bench->flows, bench->workload->work != WORK_COUNT);
		status = subject->hash_table != NULL ? 0 : -errno;
	} else {
		status = create_ours(bench, subject, policy_in(bench->names[number]));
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
	((struct table_bench *)context)->pattern = pattern;
	return 0;
}

/* A table that lost packets or flows did less work than the others, so its time would be unfair. */
static bool
did_all_the_work(const struct table_bench *bench, struct table_subject *subject)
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

static void
note_placement(struct table_bench *bench, const char *name, struct nuca_arena *arena)
{
	struct nuca_arena_info info;

	nuca_arena_describe(arena, &info);
	if (info.policy == NUCA_POLICY_SPREAD && policy_in(name) != NUCA_POLICY_SPREAD)
		memcpy(steers(name) ? bench->cannot_steer : bench->not_steering, info.reason,
		       sizeof(info.reason));
	bench->most_unsteered = NUCA_MAX(bench->most_unsteered,
					 (double)info.unsteered_bytes / (double)info.held_bytes);
}

static int
end_batch(void *context, int status)
{
	struct table_bench *bench = context;

	for (unsigned number = 0; number < bench->subject_count; number++) {
		struct table_subject *subject = &bench->subjects[number];

		if (status == 0 && subject->arena != NULL)
			note_placement(bench, bench->names[number], subject->arena);
		if (status == 0 && !did_all_the_work(bench, subject))
			status = nuca_fail(ENOMEM, "%s did not hold all of %u flows",
					   bench->names[number], bench->flows);
		hash_table_free(subject->hash_table);
		nuca_flow_table_destroy(subject->table);
		nuca_arena_destroy(subject->arena);
		*subject = (struct table_subject){0};
	}
	return status;
}

/* Release `comparison`, even after a failure. */
static int
compare(const struct flows_plan *plan, struct table_bench *bench, unsigned patterns,
	struct nuca_comparison *comparison)
{
	static const struct nuca_batch_ops ops = {.set_up = create_subject,
						  .ready = select_pattern,
						  .trial = trial,
						  .tear_down = end_batch};
	uint64_t seed = bench->flows, bytes = seed * bench->workload->work * NUCA_LINE;
	bool cramped = bytes * STEERING_OVERHEAD >=
		       (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)getpagesize();

	for (size_t pattern = 0; pattern < patterns; pattern++)
		nuca_draw(pattern == 0 ? NUCA_PATTERN_UNIFORM : NUCA_PATTERN_ZIPF, NUCA_ZIPF_ALPHA,
			  bench->flows, bench->draws + pattern * DRAWS, DRAWS, &seed);
	bench->subject_count = bench->workload->subjects;
	while (cramped && steers(bench->names[bench->subject_count - 1]))
		bench->subject_count--;
	bench->short_of_memory |= bench->subject_count < bench->workload->subjects;
	*comparison = (struct nuca_comparison){.ops = &ops,
					       .context = bench,
					       .subjects = bench->subject_count,
					       .max_batches = plan->batches,
					       .batch_rounds = plan->rounds,
					       .variants = patterns};
	return nuca_comparison_run(comparison);
}

static void
start_chart(const struct table_bench *bench, bool zipf, struct results *results)
{
	char id[64], title[128];

	snprintf(id, sizeof(id), "%s-%s", bench->workload->id, zipf ? "zipf" : "uniform");
	snprintf(title, sizeof(title), "%s, %s traffic", bench->workload->title,
		 zipf ? "Zipf" : "uniform");
	results_chart(results, &(struct results_chart){.id = id,
						       .title = title,
						       .axis = RESULTS_COUNT,
						       .x_label = "flows",
						       .unit = "ns per packet",
						       .baseline = bench->names[0]});
}

/* A burst's misses overlap, which hides distance, so placement is timed one packet at a time. */
static int
measure(const struct flows_plan *plan, struct table_bench *bench, struct results *results)
{
	bool placed = bench->workload->part == FLOWS_PLACEMENT;
	uint32_t first = NUCA_MAX(plan->min_flows, placed ? FEWEST_PLACED_FLOWS : 0);
	uint32_t most = NUCA_MIN(plan->max_flows, placed ? MOST_PLACED_FLOWS : UINT32_MAX);
	unsigned shift = placed ? 1 : 2, patterns = placed ? 1 : 2, sizes = 0;
	struct nuca_comparison comparisons[MAX_SIZES] = {0};
	int status = 0;

	bench->names = placed ? beside_spread : beside_rte_hash;
	bench->burst = placed ? 1 : HASH_TABLE_BURST;
	bench->stream.lines = placed ? NUCA_STREAMED : 0;
	for (bench->flows = first; status == 0 && bench->flows <= most; bench->flows <<= shift) {
		cli_progress("%s: %u flows", bench->workload->title, bench->flows);
		status = compare(plan, bench, patterns, &comparisons[sizes++]);
	}
	if (sizes == 0)
		results_note(results, "%s: not measured, since it takes sizes from 4K to 32K.",
			     bench->workload->title);
	for (unsigned pattern = 0; status == 0 && sizes > 0 && pattern < patterns; pattern++) {
		start_chart(bench, pattern == 1, results);
		for (unsigned size = 0; size < sizes; size++)
			for (unsigned subject = 0; subject < comparisons[size].subjects; subject++)
				results_subject(results, bench->names[subject],
						first << size * shift,
						comparisons[size].paired[pattern], subject, 0);
	}
	for (unsigned size = 0; size < sizes; size++)
		nuca_comparison_release(&comparisons[size]);
	return status;
}

static void
add_notes(const struct flows_plan *plan, const struct table_bench *bench, struct results *results)
{
	if (plan->only != FLOWS_PLACEMENT)
		results_note(
			results,
			"Each table counts parsed IPv4 packets of known flows, in bursts of %d. "
			"rte_hash has a CRC hash, bulk look-up and an array of the same records, "
			"prefetched. Zipf's exponent is %g.",
			HASH_TABLE_BURST, NUCA_ZIPF_ALPHA);
	if (flows_plan_has(plan, FLOWS_PLACEMENT))
		results_note(results,
			     "After each single packet, %d lines of a stream are read and timed.",
			     NUCA_STREAMED);
	if (!rte_eal_has_hugepages())
		results_note(results, "Without hugepages, all records are in small pages, but our "
				      "index may be in transparent hugepages.");
	if (*bench->not_steering != '\0')
		results_note(results, "At some or all sizes `nucaslice` did not steer: %s.",
			     bench->not_steering);
	if (*bench->cannot_steer != '\0')
		results_note(results, "The policies that steer could not always do so: %s.",
			     bench->cannot_steer);
	if (bench->most_unsteered > 0)
		results_note(results, "Up to %.0f%% of a steered table lay outside its slices.",
			     100 * bench->most_unsteered);
	if (bench->short_of_memory)
		results_note(results, "There was too little memory to steer the largest tables.");
}

int
bench_lookups(const struct flows_plan *plan, struct results *results)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct table_bench bench = {0};
	int status = 0;
	char *stream;

	if (machine == NULL)
		return -errno;
	bench.stream.bytes = nuca_stream_bytes(&machine->info);
	bench.stream.start = stream = rte_malloc(NULL, bench.stream.bytes, NUCA_LINE);
	bench.draws = calloc(2 * (size_t)DRAWS, sizeof(*bench.draws));
	if (stream == NULL || bench.draws == NULL)
		status = nuca_fail(ENOMEM, "no memory for the packets of the benchmark");
	else /* Pages that were never written would all be the kernel's one page of zeros. */
		memset(stream, 1, bench.stream.bytes);
	for (size_t i = 0; status == 0 && i < NUCA_COUNT(workloads); i++) {
		bench.workload = &workloads[i];
		if (flows_plan_has(plan, workloads[i].part))
			status = measure(plan, &bench, results);
	}
	add_notes(plan, &bench, results);
	free(bench.draws);
	rte_free(stream);
	return status;
}
