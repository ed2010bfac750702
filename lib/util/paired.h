/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Paired measurements. Whole-process timings drift by tens of percent on a shared machine, so
 * subjects take short turns in one process, and are compared round by round.
 */
#ifndef NUCA_PAIRED_H
#define NUCA_PAIRED_H

#include "util/util.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A median, with the first and third quartiles. */
struct nuca_spread {
	double median, low, high;
};

/* Sorts `values`. All zero if there are none. */
struct nuca_spread nuca_spread_of(double *values, size_t count);

/* Runs a subject for a few milliseconds. Returns its time per operation, or a negative errno. */
typedef double nuca_trial(void *context, unsigned subject, unsigned round);

struct nuca_paired;

struct nuca_paired *nuca_paired_create(unsigned subjects, unsigned max_rounds);
void nuca_paired_free(struct nuca_paired *paired);

/*
 * Adds rounds, in each of which every subject has one trial. Rounds come in twos: a random order,
 * then its reverse. Call it again after giving the subjects new memory.
 */
int nuca_paired_run(struct nuca_paired *paired, unsigned rounds, nuca_trial *trial, void *context);

struct nuca_spread nuca_paired_time(struct nuca_paired *paired, unsigned subject);
/* How many times as fast as `baseline` the subject was. */
struct nuca_spread nuca_paired_speedup(struct nuca_paired *paired, unsigned subject,
				       unsigned baseline);

#ifdef __cplusplus
}
#endif

#endif
