/* SPDX-License-Identifier: BSD-3-Clause */
/* The `auto` policy: steer only on evidence. */
#include <stdarg.h>
#include <stdio.h>

#include "steering/steps.h"
#include "util/text.h"

static enum nuca_policy decline(char *reason, const char *format, ...) NUCA_PRINTF(2);

static enum nuca_policy
decline(char *reason, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(reason, NUCA_REASON_MAX, format, args);
	va_end(args);
	return NUCA_POLICY_SPREAD;
}

static const struct nuca_window *
best_window(const struct nuca_profile *profile, const struct nuca_steering_conf *conf)
{
	const struct nuca_window *best = NULL;

	for (unsigned i = 0; i < profile->window_count; i++) {
		const struct nuca_window *window = &profile->windows[i];

		if (window->policy == NUCA_POLICY_AUTO || window->policy > NUCA_POLICY_DYNAMIC)
			continue;
		if (conf->working_set >= window->min_bytes &&
		    conf->working_set <= window->max_bytes &&
		    (best == NULL || window->speedup > best->speedup))
			best = window;
	}
	return best;
}

/* A probe that has compared pools leaves its figures in the profile, even if steering lost. */
static enum nuca_policy
decline_pool(const struct nuca_profile *profile, char *reason)
{
	if (json_object_get(profile->notes, NUCA_POOL_TRIAL_NOTE) != NULL)
		return decline(reason,
			       "steering did not clearly win when packets were forwarded "
			       "under profile %s",
			       profile->name);
	return decline(reason,
		       "profile %s has no pool_policy: run `nucaslice probe` again, to measure "
		       "whether steering pools pays",
		       profile->name);
}

enum nuca_policy
nuca_auto_policy(const struct nuca_profile *profile, const struct nuca_steering_conf *conf,
		 char reason[NUCA_REASON_MAX])
{
	const struct nuca_window *window;

	if (profile == NULL)
		return decline(reason, "this machine has no profile; `nucaslice probe` makes one");
	if (profile->hash.slices < 2)
		return decline(reason,
			       "this machine's profile shows no slices that differ in latency");
	if (conf->for_pool && profile->pool_policy == NUCA_POLICY_AUTO)
		return decline_pool(profile, reason);
	if (!conf->for_pool && profile->window_count == 0)
		return decline(reason, "profile %s records no working set at which steering wins",
			       profile->name);
	if (profile->ranking_moves && conf->settings->follow_ms == 0)
		return decline(reason, "the nearest slice keeps changing on this machine, and "
				       "NUCASLICE_FOLLOW_MS is not set");
	if (conf->for_pool)
		return profile->pool_policy;
	if (conf->working_set == 0)
		return decline(reason, "the size of the working set is not known");
	window = best_window(profile, conf);
	if (window == NULL)
		return decline(reason, "steering does not win at a working set of %s",
			       nuca_format_size(conf->working_set).text);
	return window->policy;
}
