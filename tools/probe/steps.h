/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of a probe. Each may fail with NUCA_INCONCLUSIVE, and a recovery with NUCA_NO_HASH. */
#ifndef NUCA_PROBE_STEPS_H
#define NUCA_PROBE_STEPS_H

#include "probe/probe.h"
#include "timing/spectrum.h"

#define NUCA_INCONCLUSIVE EAGAIN
#define NUCA_NO_HASH ENODATA
/* The most cores that a line is timed from. More would tell slices apart no better. */
#define NUCA_MAX_PROBING_CPUS 12

/* What the steps of one probe share. */
struct nuca_probing {
	const struct nuca_probe_conf *conf;
	const struct nuca_machine *machine;
	struct nuca_sampler sampler;
	/* The probing CPUs: cores from all over one LLC, whose hash is taken to be every LLC's. */
	int cpus[NUCA_MAX_PROBING_CPUS];
	unsigned cpu_count;
	int node;
};

static inline void
nuca_report_progress(const struct nuca_probe_conf *conf, const char *stage, double fraction)
{
	if (conf->progress != NULL)
		conf->progress(conf->context, stage, fraction);
}

/* Runs `task` on probing->cpus[cpu_index], while the other probing CPUs are idle. */
int nuca_run_at(const struct nuca_probing *probing, unsigned cpu_index, nuca_task *task,
		void *context);

/* Times `lines` from one probing CPU, `rounds` times into each of `parts` arrays of tallies. */
int nuca_sample_at(struct nuca_probing *probing, unsigned cpu_index, const void *const *lines,
		   size_t count, unsigned rounds, struct nuca_cycle_sum *const *tallies,
		   unsigned parts);

/* Cycles for one load. */
struct nuca_levels {
	double l1, l2, llc, dram;
	double llc_low, llc_high; /* four in five trials of `llc` lie between them */
};

/* Times each level. It also calibrates probing->sampler, so it must be the first step. */
int nuca_measure_levels(struct nuca_probing *probing, struct nuca_levels *levels);

/* What timing shows with no physical addresses. */
struct nuca_survey {
	bool flat;
	bool page_local; /* the slice follows from the offset in the page, through `masks` */
	struct nuca_subspace masks;
	double deviation; /* of latency between lines, in cycles */
};

int nuca_survey(struct nuca_probing *probing, struct nuca_survey *survey);

/* A recovered hash, with the evidence for it. The caller frees hash.table. */
struct nuca_recovery {
	struct nuca_hash hash;
	const char *method;
	char masks_from[64]; /* a shipped profile's name; empty if they were recovered */
	unsigned held_out;   /* lines that had no part in the fitting */
	double accuracy;     /* the share of them that it got right */
};

int nuca_recover_page_local(struct nuca_probing *probing, const struct nuca_survey *survey,
			    struct nuca_recovery *finding);
/* Both need true physical addresses. */
int nuca_recover_by_counters(struct nuca_probing *probing, struct nuca_recovery *finding);
int nuca_recover_by_timing(struct nuca_probing *probing, struct nuca_recovery *finding);

/* How two placements of the same unseen memory compare. */
struct nuca_repeatability {
	unsigned lines;
	double agreeing; /* the share that got the same slice twice */
};

/* Gives the profile page patterns and a row for every CPU. Fails as nuca_patterns_get() does. */
int nuca_probe_patterns(const struct nuca_probing *probing, struct nuca_profile *profile,
			struct nuca_repeatability *check);

/* Fills in a row for every CPU that can have one. `explained` is as nuca_fit_explained(). */
int nuca_measure_rows(const struct nuca_probing *probing, struct nuca_profile *profile,
		      double *explained);

#endif
