/* SPDX-License-Identifier: BSD-3-Clause */
/* What measurements on the packet path have to show before `auto` steers pools. */
#ifndef NUCA_POOL_EVIDENCE_H
#define NUCA_POOL_EVIDENCE_H

#include "measure/interval.h"
#include "profile/profile.h"
#include "util/quartiles.h"

/* Where a host moves vCPUs, pools are tried with this NUCASLICE_FOLLOW_MS, and it is advised. */
#define NUCA_POOL_FOLLOW_MS "100"
#define NUCA_MAX_POOL_CANDIDATES 4
#define NUCA_MAX_POOL_CHECKS 16

/* How many times as fast a steered pool was as the two controls. */
struct nuca_pool_speedups {
	struct nuca_quartiles over_spread, over_farthest;
};

/* One way to steer pools, and what the pool trial measured of it. */
struct nuca_pool_candidate {
	enum nuca_policy policy;
	enum nuca_layout layout;
	/* Forwarding with each packet's line out of L2, where a NIC's write leaves it. */
	struct nuca_pool_speedups evicted;
	/* The same, but waiting for each line in turn, where an irregular stride costs most. */
	struct nuca_pool_speedups serial;
	/* The other scenarios that have run. Steering need not gain there, but must not lose. */
	struct nuca_pool_check {
		const char *scenario; /* a static string */
		struct nuca_quartiles over_spread;
	} checks[NUCA_MAX_POOL_CHECKS];
	unsigned check_count;
};

struct nuca_pool_evidence {
	struct nuca_pool_candidate candidates[NUCA_MAX_POOL_CANDIDATES];
	unsigned count; /* at least 1 */
};

/* Whether it clearly wins in `evicted`, and has so far lost nowhere. */
bool nuca_pool_candidate_stands(const struct nuca_pool_candidate *candidate);

/* Of the candidates that stand, or else of all, the index of the one that gains most. */
unsigned nuca_best_pool_candidate(const struct nuca_pool_evidence *evidence);

/*
 * Keeps the figures in the profile's notes. It sets the pool_policy and pool_layout to those of the
 * best candidate if that stands and has been checked, and otherwise clears them.
 */
int nuca_record_pool_evidence(struct nuca_profile *profile,
			      const struct nuca_pool_evidence *evidence);

enum nuca_finding {
	NUCA_NO_DIFFERENCE,	/* the interval includes 1 */
	NUCA_SLIGHT_DIFFERENCE, /* it does not, but other memory alone could explain as much */
	NUCA_FASTER,
	NUCA_SLOWER,
};

enum nuca_finding nuca_judge_ratio(struct nuca_interval speedup);

/* How many times as fast a user's own program was under `policy`. */
struct nuca_program_evidence {
	const char *program;
	enum nuca_policy policy;
	struct nuca_interval over_spread, over_farthest;
	bool drops_more; /* clearly, than under `spread` */
};

bool nuca_steering_wins(const struct nuca_program_evidence *evidence);

/*
 * A win sets the profile's pool_policy, and a clear loss of the policy that it names clears it.
 * Both keep the figures in its notes, and return 1. Anything less changes nothing, and returns 0.
 */
int nuca_record_program_evidence(struct nuca_profile *profile,
				 const struct nuca_program_evidence *evidence);

#endif
