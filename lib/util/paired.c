/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/paired.h"

#include <stdlib.h>

struct nuca_paired {
	unsigned subjects, rounds, max_rounds;
	uint64_t seed;
	unsigned *order;
	double *times; /* [round][subject] */
	double *scratch;
};

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double
quantile(const double *sorted, size_t count, double fraction)
{
	double position = fraction * (double)(count - 1);
	size_t below = (size_t)position, above = NUCA_MIN(below + 1, count - 1);

	return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

struct nuca_spread
nuca_spread_of(double *values, size_t count)
{
	if (count == 0)
		return (struct nuca_spread){0};
	qsort(values, count, sizeof(*values), compare_doubles);
	return (struct nuca_spread){
		.median = quantile(values, count, 0.5),
		.low = quantile(values, count, 0.25),
		.high = quantile(values, count, 0.75),
	};
}

struct nuca_paired *
nuca_paired_create(unsigned subjects, unsigned max_rounds)
{
	struct nuca_paired *paired = malloc(sizeof(*paired));

	if (paired == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the measurements");
	*paired = (struct nuca_paired){
		.subjects = subjects,
		.max_rounds = max_rounds,
		.order = calloc(subjects, sizeof(unsigned)),
		.times = calloc((size_t)subjects * max_rounds, sizeof(double)),
		.scratch = calloc(max_rounds, sizeof(double)),
	};
	if (paired->order == NULL || paired->times == NULL || paired->scratch == NULL) {
		nuca_paired_free(paired);
		return nuca_fail_null(ENOMEM, "no memory for the measurements");
	}
	return paired;
}

void
nuca_paired_free(struct nuca_paired *paired)
{
	if (paired == NULL)
		return;
	free(paired->order);
	free(paired->times);
	free(paired->scratch);
	free(paired);
}

static void
draw_order(struct nuca_paired *paired)
{
	for (unsigned subject = 0; subject < paired->subjects; subject++) {
		unsigned place = nuca_random_below(&paired->seed, subject + 1);

		paired->order[subject] = paired->order[place];
		paired->order[place] = subject;
	}
}

int
nuca_paired_run(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial, void *context)
{
	unsigned count = paired->subjects;

	if (rounds > paired->max_rounds - paired->rounds)
		return nuca_fail(ENOSPC, "more than %u rounds of measurements", paired->max_rounds);
	for (; rounds > 0; rounds--, paired->rounds++) {
		bool reversed = paired->rounds % 2 == 1;

		if (!reversed)
			draw_order(paired);
		for (unsigned turn = 0; turn < count; turn++) {
			unsigned subject = paired->order[reversed ? count - 1 - turn : turn];
			double time = trial(context, subject, paired->rounds);

			if (time < 0)
				return (int)time;
			paired->times[paired->rounds * count + subject] = time;
		}
	}
	return 0;
}

struct nuca_spread
nuca_paired_time(struct nuca_paired *paired, unsigned subject)
{
	for (unsigned round = 0; round < paired->rounds; round++)
		paired->scratch[round] = paired->times[round * paired->subjects + subject];
	return nuca_spread_of(paired->scratch, paired->rounds);
}

struct nuca_spread
nuca_paired_speedup(struct nuca_paired *paired, unsigned subject, unsigned baseline)
{
	for (unsigned round = 0; round < paired->rounds; round++) {
		const double *times = &paired->times[round * paired->subjects];

		paired->scratch[round] = times[baseline] / times[subject];
	}
	return nuca_spread_of(paired->scratch, paired->rounds);
}
