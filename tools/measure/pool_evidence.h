/* SPDX-License-Identifier: BSD-3-Clause */
/* What measurements on the packet path have to show before `auto` steers pools. */
#ifndef NUCA_POOL_EVIDENCE_H
#define NUCA_POOL_EVIDENCE_H

#include "measure/interval.h"
#include "profile/profile.h"
#include "util/quartiles.h"

/* How many times as fast a pool was under `closest-one`. */
struct nuca_pool_evidence {
	/* Forwarding with each packet's line out of L2, where a NIC's write leaves it. */
	struct nuca_quartiles evicted_over_spread, evicted_over_farthest;
	/* Forwarding out of L2, where steering can gain nothing but must not lose. */
	struct nuca_quartiles forward_over_spread;
};

/* Keeps the figures in the profile's notes, and sets or clears its pool_policy by them. */
int nuca_record_pool_evidence(struct nuca_profile *profile,
			      const struct nuca_pool_evidence *evidence);

enum nuca_finding {
	NUCA_NO_DIFFERENCE,	/* the interval includes 1 */
	NUCA_SLIGHT_DIFFERENCE, /* it does not, but some memory is that much faster than other
				   memory */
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
