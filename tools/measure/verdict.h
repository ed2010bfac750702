/* SPDX-License-Identifier: BSD-3-Clause */
/* What a profile means for its user, in plain words: whether to steer, and with which settings. */
#ifndef NUCA_VERDICT_H
#define NUCA_VERDICT_H

#include "profile/profile.h"

#define NUCA_MAX_ADVICE 3

struct nuca_advice {
	const char *topic;  /* a static string: "Packet pools" */
	char text[640];	    /* whole sentences, with commands between backquotes */
	char settings[160]; /* environment variables and options to copy; may be empty */
};

struct nuca_profile_verdict {
	bool pools_steer; /* under the default policy */
	bool wins;	  /* steering small objects measured faster at some working set */
	char headline[256];
	struct nuca_advice advice[NUCA_MAX_ADVICE];
	unsigned advice_count;
};

/* `profile` is NULL if there is none. */
void nuca_judge_profile(const struct nuca_profile *profile, struct nuca_profile_verdict *verdict);

/* The same members, with "advice" as a list. NULL without memory. */
json_t *nuca_verdict_to_json(const struct nuca_profile_verdict *verdict);

#endif
