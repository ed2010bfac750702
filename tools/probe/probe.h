/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures a machine, and produces its profile. docs/probe.md describes the method. */
#ifndef NUCA_PROBE_H
#define NUCA_PROBE_H

#include "profile/profile.h"

struct nuca_probe_conf {
	const struct nuca_machine *machine;
	/* May be NULL. `fraction` runs from 0 to 1 within each stage. */
	void (*progress)(void *context, const char *stage, double fraction);
	void *context;
	bool skip_recheck; /* do not spend seconds on learning whether the ranking moves */
};

/*
 * Gives a profile with everything but `slice_capacity` and `windows`, which tools/measure adds.
 * Where no hash can be recovered it has page patterns. If all lines are equally near, the profile
 * has no slices and its notes say why. NULL with EAGAIN if the timings are too noisy to conclude
 * from.
 */
struct nuca_profile *nuca_probe(const struct nuca_probe_conf *conf);

/*
 * Times a few CPUs again, up to `times` times and a tenth of a second apart. Sets the profile's
 * `ranking_moves` if a CPU's nearest slice is no longer the one that the profile names.
 */
int nuca_recheck_ranking(const struct nuca_probe_conf *conf, struct nuca_profile *profile,
			 unsigned times);

#endif
