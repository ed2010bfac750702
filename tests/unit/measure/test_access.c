/* SPDX-License-Identifier: BSD-3-Clause */
/* The access kernels go where they say, and threads run where they are told. Nothing is timed. */
#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "measure/access.h"
#include "measure/workers.h"
#include "support/support.h"

#define ITEMS 100
#define DRAWS 200000

static uint32_t draws[DRAWS];

static void
a_cycle_passes_every_line_once(void **state UNUSED)
{
	for (uint32_t count = 1; count <= ITEMS; count++) {
		void *memory[ITEMS][8], *lines[ITEMS], *at;
		bool seen[ITEMS] = {false};
		uint64_t seed = count;

		for (uint32_t i = 0; i < count; i++)
			lines[i] = memory[i];
		nuca_link_cycle(lines, count, &seed);
		at = lines[0];
		for (uint32_t i = 0; i < count; i++) {
			size_t line = ((char *)at - (char *)memory) / sizeof(memory[0]);

			assert_in_range(line, 0, count - 1);
			assert_false(seen[line]);
			seen[line] = true;
			nuca_chase(&at, 1, NULL);
		}
		assert_ptr_equal(at, lines[0]);
	}
}

static void
a_stream_advances_and_wraps(void **state UNUSED)
{
	static const char memory[7 * NUCA_LINE];
	struct nuca_stream stream = {.start = memory, .bytes = sizeof(memory), .lines = 4};
	void *line = &line, *at = line;

	nuca_chase(&at, 10, &stream);
	assert_int_equal(stream.position, 40 % 7 * NUCA_LINE);
}

/* Pearson's statistic for `draws` against weights 1 / (k + 1)^alpha, over items expected often. */
static void
assert_zipf_shaped(double alpha)
{
	double counts[ITEMS] = {0}, total = 0, statistic = 0, cells = 0;

	for (size_t i = 0; i < DRAWS; i++) {
		require(draws[i] < ITEMS);
		counts[draws[i]]++;
	}
	for (unsigned k = 0; k < ITEMS; k++)
		total += pow(k + 1, -alpha);
	for (unsigned k = 0; k < ITEMS; k++) {
		double expected = DRAWS * pow(k + 1, -alpha) / total;

		if (expected >= 10) {
			statistic += pow(counts[k] - expected, 2) / expected;
			cells++;
		}
	}
	if (statistic > cells + 5 * sqrt(2 * cells))
		fail_msg("alpha %g: chi-square %.0f over %.0f items", alpha, statistic, cells);
}

static void
random_draws_have_their_distribution(void **state UNUSED)
{
	static const double alphas[] = {0, 0.5, 0.99, 1, 1.000001, 1.55, 4.05, 10};
	uint64_t seed = 1;

	for (unsigned i = 0; i < NUCA_COUNT(alphas); i++) {
		nuca_draw(NUCA_PATTERN_ZIPF, alphas[i], ITEMS, draws, DRAWS, &seed);
		assert_zipf_shaped(alphas[i]);
	}
	nuca_draw(NUCA_PATTERN_UNIFORM, 3, ITEMS, draws, DRAWS, &seed);
	assert_zipf_shaped(0);
	nuca_draw(NUCA_PATTERN_ZIPF, 0.99, 1, draws, ITEMS, &seed);
	for (unsigned i = 0; i < ITEMS; i++)
		assert_int_equal(draws[i], 0);
}

static double
note_cpu(void *context, unsigned worker)
{
	((int *)context)[worker] = sched_getcpu();
	return worker;
}

static double
fail_last(void *context, unsigned worker)
{
	return worker + 1 == *(unsigned *)context ? -ERANGE : 1;
}

static void
workers_run_on_its_cpus_and_gives_the_caller_back(void **state UNUSED)
{
	const struct nuca_machine *host = nuca_machine_host();
	int cpus[NUCA_MAX_CPUS], ran_on[NUCA_MAX_CPUS], found;
	cpu_set_t before, after;
	struct nuca_workers *workers;
	unsigned count;

	require(host != NULL && sched_getaffinity(0, sizeof(before), &before) == 0);
	found = nuca_llc_cpus(&host->info, -1, cpus);
	require(found > 0);
	count = (unsigned)NUCA_MIN(found, 4);
	workers = nuca_workers_create(cpus, count);
	require(workers != NULL);
	assert_float_equal(nuca_workers_run(workers, note_cpu, ran_on), (count - 1) / 2.0, 1e-6);
	assert_memory_equal(ran_on, cpus, count * sizeof(int));
	assert_int_equal((int)nuca_workers_run(workers, fail_last, &count), -ERANGE);
	nuca_workers_free(workers);
	require(sched_getaffinity(0, sizeof(after), &after) == 0);
	assert_true(CPU_EQUAL(&before, &after));
	assert_int_equal(nuca_llc_cpus(&host->info, NUCA_MAX_CPUS, cpus), -EINVAL);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cycle_passes_every_line_once),
		cmocka_unit_test(a_stream_advances_and_wraps),
		cmocka_unit_test(random_draws_have_their_distribution),
		cmocka_unit_test(workers_run_on_its_cpus_and_gives_the_caller_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
