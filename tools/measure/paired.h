/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Paired measurements. Whole-process timings drift by tens of percent on a shared machine, so the
 * things to compare (the subjects) take short turns (trials) in one process. A round is one trial
 * of each subject, and speed-ups are taken within a round.
 */
#ifndef NUCA_PAIRED_H
#define NUCA_PAIRED_H

#include "util/quartiles.h"

#define NUCA_ALL_CLASSES (-1)

/* Runs a subject for a few milliseconds. Returns its time per operation, or a negative errno. */
typedef double nuca_trial(void *context, unsigned subject, unsigned round);

/*
 * Measures a state of the machine that changes the times, such as whether two CPUs share an LLC at
 * present. Returns the state's number (its class), from 0 up, or a negative errno.
 */
typedef int nuca_classifier(void *context);

struct nuca_paired;

struct nuca_paired *nuca_paired_create(unsigned subjects, unsigned max_rounds);
void nuca_paired_free(struct nuca_paired *paired);

/*
 * Adds rounds. They come in twos, a random order and then its reverse, so that no subject gains by
 * its position. Returns the first error of a trial, or -ENOSPC if the rounds might not fit.
 */
int nuca_paired_run(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial, void *context);

/*
 * The same, with `classify` called before and after each round. A round belongs to the class that
 * both calls give, and is dropped if they differ. With a NULL `classify`, every round has class 0.
 */
int nuca_paired_run_classified(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial,
			       nuca_classifier *classify, void *context);

/* Adds a round of class 0 that was timed elsewhere, with one time for each subject. */
int nuca_paired_add(struct nuca_paired *paired, const double *times);

/* Limits the statistics below to the rounds of one class. At first it is NUCA_ALL_CLASSES. */
void nuca_paired_select(struct nuca_paired *paired, int round_class);

unsigned nuca_paired_rounds(const struct nuca_paired *paired);
/* All zero if there are no rounds. */
struct nuca_quartiles nuca_paired_time(struct nuca_paired *paired, unsigned subject);
/* How many times as fast as `baseline` the subject was. All zero if there are no rounds. */
struct nuca_quartiles nuca_paired_speedup(struct nuca_paired *paired, unsigned subject,
					  unsigned baseline);
/* The fastest of the first `count` subjects. */
unsigned nuca_paired_fastest(struct nuca_paired *paired, unsigned count);

#endif
