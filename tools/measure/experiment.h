/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An experiment compares the policies on one working set of one CPU. A testbed holds what
 * experiments need: memory, and a ranking of the slices that follows the CPU when a host moves it.
 */
#ifndef NUCA_EXPERIMENT_H
#define NUCA_EXPERIMENT_H

#include "measure/access.h"
#include "measure/buffer.h"
#include "measure/comparison.h"
#include "profile/profile.h"

/* Subjects share memory by linking their cycles through different words of a line, which has 8. */
#define NUCA_MAX_SUBJECTS 8
/* In place of a policy: consecutive lines, as an ordinary allocator would give. */
#define NUCA_CONTIGUOUS NUCA_POLICY_AUTO

struct nuca_experiment {
	size_t bytes;
	bool zipf; /* Zipf draws with no stream, in place of a linked list beside a stream */
	enum nuca_policy subjects[NUCA_MAX_SUBJECTS];
	unsigned subject_count;

	/* Zero at first, and filled in by nuca_testbed_run(). */
	struct nuca_comparison comparison;
	struct nuca_testbed *testbed;
};

static inline const char *
nuca_subject_name(enum nuca_policy policy)
{
	return policy == NUCA_CONTIGUOUS ? "contiguous" : nuca_policy_name(policy);
}

static inline unsigned
nuca_experiment_rounds(const struct nuca_experiment *experiment)
{
	return nuca_comparison_rounds(&experiment->comparison);
}

/* The subjects' times, in the order in which they were added. Only if there were any rounds. */
static inline struct nuca_paired *
nuca_experiment_times(const struct nuca_experiment *experiment)
{
	return experiment->comparison.paired[0];
}

void nuca_experiments_release(struct nuca_experiment *experiments, unsigned count);

/*
 * With `bytes` of the host's memory for the working sets. The calling thread stays on `cpu` until
 * it frees the testbed. `profile` must last, and have slices.
 */
struct nuca_testbed *nuca_testbed_create(const struct nuca_profile *profile, int cpu, size_t bytes);
void nuca_testbed_free(struct nuca_testbed *testbed);

struct nuca_buffer *nuca_testbed_buffer(struct nuca_testbed *testbed);

/* Adds a subject, if the testbed has the memory for it. */
void nuca_experiment_add(struct nuca_experiment *experiment, const struct nuca_testbed *testbed,
			 enum nuca_policy policy);

/* Shares the time among the experiments. Each batch takes other lines, by the latest ranking. */
int nuca_testbed_run(struct nuca_testbed *testbed, struct nuca_experiment *experiments,
		     unsigned count, const struct nuca_schedule *schedule);

#endif
