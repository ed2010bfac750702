/* SPDX-License-Identifier: BSD-3-Clause */
#include "measure/pool_evidence.h"

#include <stdio.h>

#include "measure/series.h"

#define MIN_GAIN 1.02
/* The default policy promises at least 0.97 times the speed. This leaves 0.01 for error. */
#define MAX_LOSS 0.98

/* Three rounds in four were faster, and the median by more than memory differs from memory. */
static bool
clearly_faster(struct nuca_quartiles speedup)
{
	return speedup.median >= MIN_GAIN && speedup.low > 1;
}

bool
nuca_pool_candidate_stands(const struct nuca_pool_candidate *candidate)
{
	for (unsigned i = 0; i < candidate->check_count; i++)
		if (candidate->checks[i].over_spread.median < MAX_LOSS)
			return false;
	return clearly_faster(candidate->evicted.over_spread) &&
	       clearly_faster(candidate->evicted.over_farthest) &&
	       candidate->serial.over_spread.median >= MAX_LOSS &&
	       candidate->serial.over_farthest.median >= MAX_LOSS;
}

static bool
is_better(const struct nuca_pool_candidate *one, const struct nuca_pool_candidate *other)
{
	if (nuca_pool_candidate_stands(one) != nuca_pool_candidate_stands(other))
		return nuca_pool_candidate_stands(one);
	return one->evicted.over_spread.median > other->evicted.over_spread.median;
}

unsigned
nuca_best_pool_candidate(const struct nuca_pool_evidence *evidence)
{
	unsigned best = 0;

	for (unsigned i = 1; i < evidence->count; i++)
		if (is_better(&evidence->candidates[i], &evidence->candidates[best]))
			best = i;
	return best;
}

static json_t *
candidate_json(const struct nuca_pool_candidate *candidate)
{
	json_t *note = json_pack(
		"{s:s, s:s, s:o, s:o, s:o, s:o}", "policy", nuca_policy_name(candidate->policy),
		"layout", nuca_layout_name(candidate->layout), "evicted_over_spread",
		nuca_quartiles_json(&candidate->evicted.over_spread), "evicted_over_farthest",
		nuca_quartiles_json(&candidate->evicted.over_farthest), "serial_over_spread",
		nuca_quartiles_json(&candidate->serial.over_spread), "serial_over_farthest",
		nuca_quartiles_json(&candidate->serial.over_farthest));

	for (unsigned i = 0; i < candidate->check_count; i++) {
		char key[64];

		snprintf(key, sizeof(key), "%s_over_spread", candidate->checks[i].scenario);
		json_object_set_new(note, key,
				    nuca_quartiles_json(&candidate->checks[i].over_spread));
	}
	return note;
}

int
nuca_record_pool_evidence(struct nuca_profile *profile, const struct nuca_pool_evidence *evidence)
{
	const struct nuca_pool_candidate *best =
		&evidence->candidates[nuca_best_pool_candidate(evidence)];
	bool wins = nuca_pool_candidate_stands(best) && best->check_count > 0;
	json_t *note = candidate_json(best), *others = json_array();
	int error = 0;

	for (unsigned i = 0; i < evidence->count; i++)
		if (&evidence->candidates[i] != best)
			error |= json_array_append_new(others,
						       candidate_json(&evidence->candidates[i]));
	error |= json_object_set_new(note, "others", others);
	error |= json_object_set_new(profile->notes, NUCA_POOL_TRIAL_NOTE, note);
	if (error != 0)
		return nuca_fail(ENOMEM, "no memory for the profile");
	profile->pool_policy = wins ? best->policy : NUCA_POLICY_AUTO;
	profile->pool_layout = wins ? best->layout : NUCA_LAYOUT_AUTO;
	return 0;
}

enum nuca_finding
nuca_judge_ratio(struct nuca_interval speedup)
{
	if (speedup.low <= 1 && speedup.high >= 1)
		return NUCA_NO_DIFFERENCE;
	if (speedup.estimate >= MIN_GAIN)
		return NUCA_FASTER;
	return speedup.estimate < MAX_LOSS ? NUCA_SLOWER : NUCA_SLIGHT_DIFFERENCE;
}

bool
nuca_steering_wins(const struct nuca_program_evidence *evidence)
{
	return nuca_judge_ratio(evidence->over_spread) == NUCA_FASTER &&
	       nuca_judge_ratio(evidence->over_farthest) == NUCA_FASTER && !evidence->drops_more;
}

static json_t *
ratio_json(struct nuca_interval ratio)
{
	return json_pack("{s:f, s:f, s:f}", "ratio", ratio.estimate, "low", ratio.low, "high",
			 ratio.high);
}

int
nuca_record_program_evidence(struct nuca_profile *profile,
			     const struct nuca_program_evidence *evidence)
{
	bool wins = nuca_steering_wins(evidence);
	bool loses = nuca_judge_ratio(evidence->over_spread) == NUCA_SLOWER &&
		     profile->pool_policy == evidence->policy;
	json_t *note;
	int error;

	if (!wins && !loses)
		return 0;
	note = json_pack("{s:{s:{s:s, s:s, s:o, s:o}}}", NUCA_POOL_TRIAL_NOTE, "program", "name",
			 evidence->program, "policy", nuca_policy_name(evidence->policy),
			 "over_spread", ratio_json(evidence->over_spread), "over_farthest",
			 ratio_json(evidence->over_farthest));
	error = json_object_update_recursive(profile->notes, note);
	json_decref(note);
	if (error != 0)
		return nuca_fail(ENOMEM, "no memory for the profile");
	/* The program ran in the pool trial's layout only if it ran under the trial's policy. */
	if (!wins || profile->pool_policy != evidence->policy)
		profile->pool_layout = NUCA_LAYOUT_AUTO;
	profile->pool_policy = wins ? evidence->policy : NUCA_POLICY_AUTO;
	return 1;
}
