/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `nucaslice bench calls`: the slowest single get or put of a large pool.
 *
 * The slowest call of one run is always one that was interrupted. So the same calls are made
 * several times, each on a new pool in the same memory. They are grouped into short stretches, and
 * a stretch counts with the least, over the repeats, of its slowest call. A driver's own slow call
 * falls in the same stretch every time, and an interrupt does not.
 */
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_eal.h>

#include "bench/bench.h"
#include "bench/pool/subjects.h"
#include "util/text.h"

#define SUBJECTS "ring_mp_mc,nucaslice,closest-one"
#define REPEATS 5
#define STRETCH_CALLS 64

/* Each empties or fills the whole pool. Objects are freed in random order. */
static const struct phase {
	unsigned lcore;
	bool gets;
	const char *name;
} phases[] = {
	{0, true, "a get from the new pool"},
	{1, false, "a put of another lcore's objects"},
	{0, true, "a get of what another lcore freed"},
	{0, false, "a put of the lcore's own objects"},
	{0, true, "a get of what the lcore freed"},
};

struct calls {
	struct nuca_settings settings;
	struct pool_shape shape;
	struct pool_subjects subjects;
	struct nuca_mempool_stats stats[POOLS_AT_ONCE];
	void **objects;
	unsigned burst, stretches; /* in a phase */
	uint64_t *cycles;	   /* [subject][phase][stretch] */

	/* What the lcore that is running works on. */
	struct rte_mempool *pool;
	const struct phase *phase;
	uint64_t *phase_cycles;
};

static int
run_phase(void *argument)
{
	struct calls *calls = argument;
	unsigned count = calls->shape.mbufs / calls->burst;
	uint64_t slowest = 0;

	for (unsigned call = 0; call < count; call++) {
		void **objects = &calls->objects[(size_t)call * calls->burst];
		uint64_t *least = &calls->phase_cycles[call / STRETCH_CALLS];
		uint64_t start = rte_rdtsc_precise(), took;

		if (!calls->phase->gets)
			rte_mempool_put_bulk(calls->pool, objects, calls->burst);
		else if (rte_mempool_get_bulk(calls->pool, objects, calls->burst) != 0)
			return -ENOBUFS;
		took = rte_rdtsc_precise() - start;
		slowest = NUCA_MAX(slowest, took);
		if ((call + 1) % STRETCH_CALLS == 0 || call + 1 == count) {
			*least = *least == 0 ? slowest : NUCA_MIN(*least, slowest);
			slowest = 0;
		}
	}
	return 0;
}

static uint64_t *
cycles_of(const struct calls *calls, unsigned subject, unsigned phase)
{
	return &calls->cycles[(subject * NUCA_COUNT(phases) + phase) * calls->stretches];
}

static int
run_phases(struct calls *calls, unsigned subject)
{
	unsigned held = calls->shape.mbufs - calls->shape.mbufs % calls->burst;
	const struct pool_subject *which = &calls->subjects.each[subject];
	uint64_t seed = 0;
	int status = 0;

	calls->pool = pools_make(which, &calls->settings, &calls->shape);
	if (calls->pool == NULL)
		return -errno;
	for (unsigned phase = 0; phase < NUCA_COUNT(phases) && status == 0; phase++) {
		calls->phase = &phases[phase];
		calls->phase_cycles = cycles_of(calls, subject, phase);
		if (!calls->phase->gets)
			nuca_shuffle(calls->objects, held, &seed);
		if (pool_run_on(calls->phase->lcore, run_phase, calls) < 0)
			status = nuca_fail(ENOBUFS, "%s: %s failed", which->name,
					   calls->phase->name);
	}
	if (which->ours)
		nuca_mempool_stats(calls->pool, NUCA_ALL_CPUS, &calls->stats[subject]);
	rte_mempool_free(calls->pool);
	return status;
}

static void
chart(const struct calls *calls, struct results *results)
{
	char id[32] = "", title[96] = "";

	nuca_append(id, sizeof(id), "burst-%u", calls->burst);
	nuca_append(title, sizeof(title), "The slowest call for %u of %u objects", calls->burst,
		    calls->shape.mbufs);
	results_chart(results,
		      &(struct results_chart){
			      .id = id, .title = title, .axis = RESULTS_NONE, .unit = "ns"});
	for (unsigned subject = 0; subject < calls->subjects.count; subject++) {
		const char *name = calls->subjects.each[subject].name;
		const uint64_t *cycles = cycles_of(calls, subject, 0);
		size_t worst = 0;

		for (size_t i = 1; i < NUCA_COUNT(phases) * calls->stretches; i++)
			if (cycles[i] > cycles[worst])
				worst = i;
		results_value(results, name, 0,
			      1e9 * (double)cycles[worst] / (double)rte_get_tsc_hz());
		results_note(results, "For %u, the slowest of `%s` was %s, near call %zu.",
			     calls->burst, name, phases[worst / calls->stretches].name,
			     worst % calls->stretches * STRETCH_CALLS);
	}
}

static int
measure_burst(struct calls *calls, unsigned burst, struct results *results)
{
	unsigned count = calls->subjects.count;
	int status = 0;

	calls->burst = burst;
	calls->stretches = calls->shape.mbufs / burst / STRETCH_CALLS + 1;
	calls->cycles = calloc(count * NUCA_COUNT(phases) * calls->stretches, sizeof(uint64_t));
	calls->objects = calloc(calls->shape.mbufs, sizeof(void *));
	if (calls->cycles == NULL || calls->objects == NULL)
		status = nuca_fail(ENOMEM, "no memory for the measurements");
	for (unsigned turn = 0; turn < REPEATS * count && status == 0; turn++) {
		cli_progress("bursts of %u: repeat %u of %d", burst, turn / count + 1, REPEATS);
		status = run_phases(calls, turn % count);
	}
	if (status == 0)
		chart(calls, results);
	free(calls->cycles);
	free(calls->objects);
	return status;
}

static int
measure(struct calls *calls, struct results *results)
{
	int status = nuca_settings_from_env(&calls->settings);

	/* The room of a second pool is for the gaps of a carved one, and for the drivers' state. */
	if (status < 0 || (status = pools_start_dpdk(&calls->shape, 2, true)) < 0)
		return status;
	status = measure_burst(calls, 1, results);
	if (status == 0)
		status = measure_burst(calls, POOL_BURST, results);
	for (unsigned i = 0; i < calls->subjects.count; i++)
		pool_subject_note(results, &calls->subjects.each[i], &calls->stats[i]);
	rte_eal_cleanup();
	return status;
}

static int
take_option(void *context, int option, char *value)
{
	struct calls *calls = context;

	if (option == 'S')
		return pool_subjects_add(&calls->subjects, value);
	return nuca_parse_unsigned("--mbufs", value, POOL_BURST, POOL_MAX_MBUFS,
				   &calls->shape.mbufs);
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {
		{"subjects", required_argument, NULL, 'S'},
		{"mbufs", required_argument, NULL, 'm'},
		CLI_OPTION_JSON,
		{0},
	};
	static const struct cli_syntax syntax = {.options = options, .take = take_option};
	static struct calls calls = {
		.shape = {.mbufs = (1 << 20) - 1, .data_room = RTE_PKTMBUF_HEADROOM + NUCA_LINE}};
	struct results *results;

	if (cli_parse(argc, argv, &syntax, &calls) < 0)
		return CLI_BAD_USAGE;
	if (calls.subjects.count == 0)
		pool_subjects_add(&calls.subjects, SUBJECTS);
	results = results_create("calls");
	return bench_finish(results, measure(&calls, results));
}

static const struct cli_command bench_calls = {
	.name = "bench calls",
	.summary = "Find the slowest single call of a large pool",
	.arguments = "[--mbufs N] [--subjects LIST] [--json]",
	.help = "Empties and fills an uncached pool of small mbufs from two lcores, and times every call.\n"
		"Five repeats tell slow calls from interrupted ones. It reads the NUCASLICE_ settings.\n\n"
		"  --mbufs N        the size of the pool (default 1048575)\n" POOL_SUBJECTS_HELP
		"  --json           print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_calls)
