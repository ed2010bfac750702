/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs rounds of paired trials, and gives the statistics of their times. */
#include "measure/paired.h"

#include <stdlib.h>
#include <string.h>

struct nuca_paired {
	unsigned subjects, rounds, max_rounds, dropped;
	int selected_class;
	uint64_t seed;
	unsigned *order;
	double *times; /* [round][subject] */
	int *classes;  /* [round] */
	double *scratch;
};

struct nuca_paired *
nuca_paired_create(unsigned subjects, unsigned max_rounds)
{
	struct nuca_paired *paired = malloc(sizeof(*paired));

	if (paired == NULL)
		return nuca_fail_null(ENOMEM, "no memory for the measurements");
	*paired = (struct nuca_paired){
		.subjects = subjects,
		.max_rounds = max_rounds,
		.selected_class = NUCA_ALL_CLASSES,
		.order = calloc(subjects, sizeof(unsigned)),
		.times = calloc((size_t)subjects * max_rounds, sizeof(double)),
		.classes = calloc(max_rounds, sizeof(int)),
		.scratch = calloc(max_rounds, sizeof(double)),
	};
	if (paired->order == NULL || paired->times == NULL || paired->classes == NULL ||
	    paired->scratch == NULL) {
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
	free(paired->classes);
	free(paired->scratch);
	free(paired);
}

static double *
times_of(const struct nuca_paired *paired, unsigned round)
{
	return &paired->times[(size_t)round * paired->subjects];
}

static int
check_room(const struct nuca_paired *paired, unsigned rounds)
{
	if (rounds > paired->max_rounds - paired->rounds)
		return nuca_fail(ENOSPC, "more than %u rounds of measurements", paired->max_rounds);
	return 0;
}

static void
shuffle_order(struct nuca_paired *paired)
{
	for (unsigned subject = 0; subject < paired->subjects; subject++) {
		unsigned place = nuca_random_below(&paired->seed, subject + 1);

		paired->order[subject] = paired->order[place];
		paired->order[place] = subject;
	}
}

/* Fills in the times of the next round, which the caller then keeps or drops. */
static int
time_round(struct nuca_paired *paired, nuca_trial *trial, void *context)
{
	bool reversed = (paired->rounds + paired->dropped) % 2 == 1;
	unsigned count = paired->subjects;

	if (!reversed)
		shuffle_order(paired);
	for (unsigned turn = 0; turn < count; turn++) {
		unsigned subject = paired->order[reversed ? count - 1 - turn : turn];
		double time = trial(context, subject, paired->rounds);

		if (time < 0)
			return (int)time;
		times_of(paired, paired->rounds)[subject] = time;
	}
	return 0;
}

static int
run_round(struct nuca_paired *paired, nuca_trial *trial, nuca_classifier *classify, void *context)
{
	int before = classify != NULL ? classify(context) : 0, after;
	int status = before < 0 ? before : time_round(paired, trial, context);

	if (status < 0)
		return status;
	after = classify != NULL ? classify(context) : 0;
	if (after < 0)
		return after;
	if (after == before)
		paired->classes[paired->rounds++] = before;
	else
		paired->dropped++;
	return 0;
}

int
nuca_paired_run_classified(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial,
			   nuca_classifier *classify, void *context)
{
	int status = check_room(paired, rounds);

	for (; rounds > 0 && status == 0; rounds--)
		status = run_round(paired, trial, classify, context);
	return status;
}

int
nuca_paired_run(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial, void *context)
{
	return nuca_paired_run_classified(paired, rounds, trial, NULL, context);
}

int
nuca_paired_add(struct nuca_paired *paired, const double *times)
{
	int status = check_room(paired, 1);

	if (status == 0)
		memcpy(times_of(paired, paired->rounds++), times,
		       paired->subjects * sizeof(*times));
	return status;
}

void
nuca_paired_select(struct nuca_paired *paired, int round_class)
{
	paired->selected_class = round_class;
}

static bool
is_selected(const struct nuca_paired *paired, unsigned round)
{
	return paired->selected_class == NUCA_ALL_CLASSES ||
	       paired->selected_class == paired->classes[round];
}

unsigned
nuca_paired_rounds(const struct nuca_paired *paired)
{
	unsigned count = 0;

	for (unsigned round = 0; round < paired->rounds; round++)
		count += is_selected(paired, round);
	return count;
}

struct nuca_quartiles
nuca_paired_time(struct nuca_paired *paired, unsigned subject)
{
	unsigned count = 0;

	for (unsigned round = 0; round < paired->rounds; round++)
		if (is_selected(paired, round))
			paired->scratch[count++] = times_of(paired, round)[subject];
	return nuca_quartiles_of(paired->scratch, count);
}

struct nuca_quartiles
nuca_paired_speedup(struct nuca_paired *paired, unsigned subject, unsigned baseline)
{
	unsigned count = 0;

	for (unsigned round = 0; round < paired->rounds; round++) {
		const double *times = times_of(paired, round);

		if (is_selected(paired, round))
			paired->scratch[count++] = times[baseline] / times[subject];
	}
	return nuca_quartiles_of(paired->scratch, count);
}

unsigned
nuca_paired_fastest(struct nuca_paired *paired, unsigned count)
{
	unsigned fastest = 0;

	for (unsigned subject = 1; subject < count; subject++)
		if (nuca_paired_speedup(paired, subject, fastest).median > 1)
			fastest = subject;
	return fastest;
}
