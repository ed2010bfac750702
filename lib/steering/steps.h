/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of nuca_steering_open() that have files of their own. */
#ifndef NUCA_STEERING_STEPS_H
#define NUCA_STEERING_STEPS_H

#include "steering/steering.h"
#include "timing/sampler.h"

/*
 * The policy that `auto` comes to under this profile, which may be NULL. If that is `spread`,
 * `reason` says why.
 */
enum nuca_policy nuca_auto_policy(const struct nuca_profile *profile,
				  const struct nuca_steering_conf *conf,
				  char reason[NUCA_REASON_MAX]);

/*
 * Fills steering->rows for `profile`, timing the rows that it lacks in at most `budget_ms`. Returns
 * 1 if the timings confirm the hash or none were needed, 0 if they do not, or a negative errno.
 */
int nuca_steering_fill_rows(struct nuca_steering *steering, const struct nuca_profile *profile,
			    unsigned budget_ms, bool fresh);

/* Takes the time since `started_ns` off the budget for timing. */
static inline void
nuca_steering_spend(struct nuca_steering *steering, uint64_t started_ns)
{
	uint64_t spent_ms = (nuca_clock(steering->machine) - started_ns + 999999) / 1000000;

	steering->timing_ms -= (unsigned)NUCA_MIN(spent_ms, steering->timing_ms);
}

#endif
