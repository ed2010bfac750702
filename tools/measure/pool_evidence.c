/* SPDX-License-Identifier: BSD-3-Clause */
#include "measure/pool_evidence.h"

#include "measure/series.h"

#define MIN_GAIN 1.02
#define MAX_LOSS 0.98

/* Three rounds in four were faster, and the median by more than memory differs from memory. */
static bool
clearly_faster(struct nuca_quartiles speedup)
{
	return speedup.median >= MIN_GAIN && speedup.low > 1;
}

int
nuca_record_pool_evidence(struct nuca_profile *profile, const struct nuca_pool_evidence *evidence)
{
	bool wins = clearly_faster(evidence->evicted_over_spread) &&
		    clearly_faster(evidence->evicted_over_farthest) &&
		    evidence->forward_over_spread.median >= MAX_LOSS;
	json_t *note = json_pack(
		"{s:o, s:o, s:o}", "evicted_over_spread",
		nuca_quartiles_json(&evidence->evicted_over_spread), "evicted_over_farthest",
		nuca_quartiles_json(&evidence->evicted_over_farthest), "forward_over_spread",
		nuca_quartiles_json(&evidence->forward_over_spread));

	if (json_object_set_new(profile->notes, NUCA_POOL_TRIAL_NOTE, note) != 0)
		return nuca_fail(ENOMEM, "no memory for the profile");
	profile->pool_policy = wins ? NUCA_POLICY_CLOSEST_ONE : NUCA_POLICY_AUTO;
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
	profile->pool_policy = wins ? evidence->policy : NUCA_POLICY_AUTO;
	return 1;
}
