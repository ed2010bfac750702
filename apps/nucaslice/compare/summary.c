/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the trials into a results document, with ratios and a verdict in plain words. */
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compare/compare.h"
#include "measure/interval.h"
#include "util/text.h"

/* Rates this close on every pool suggest that the program is not what limits them. */
#define SAME_RATE 0.005

static const char *const findings[] = {
	[NUCA_NO_DIFFERENCE] = "no difference that these runs can show",
	[NUCA_SLIGHT_DIFFERENCE] = "a difference of under 2%",
	[NUCA_FASTER] = "faster",
	[NUCA_SLOWER] = "slower",
};

static const enum compare_subject pairs[][2] = {
	{UNSTEERED, BASELINE}, {STEERED, BASELINE}, {STEERED, UNSTEERED}, {STEERED, FARTHEST}};

/* The mean, over the rounds, of the extra drops or of the logarithm of the rates' ratio. */
static struct nuca_interval
difference(const struct comparison *comparison, enum compare_subject subject,
	   enum compare_subject other, bool of_drops)
{
	struct nuca_sample sample = {0};

	for (unsigned round = 0; round < comparison->rounds; round++) {
		const struct compare_trial *one = &comparison->trials[round][subject];
		const struct compare_trial *two = &comparison->trials[round][other];

		if (round_counts(comparison, round, subject))
			nuca_sample_add(&sample, of_drops ? one->drops - two->drops
							  : log(one->rate / two->rate));
	}
	return nuca_mean_interval(&sample);
}

static struct nuca_interval
ratio_of(const struct comparison *comparison, enum compare_subject subject,
	 enum compare_subject other)
{
	struct nuca_interval mean = difference(comparison, subject, other, false);

	return (struct nuca_interval){exp(mean.estimate), exp(mean.low), exp(mean.high)};
}

struct nuca_program_evidence
steering_evidence(const struct comparison *comparison)
{
	return (struct nuca_program_evidence){
		.program = comparison->request.name,
		.policy = comparison->request.policy,
		.over_spread = ratio_of(comparison, STEERED, UNSTEERED),
		.over_farthest = ratio_of(comparison, STEERED, FARTHEST),
		.drops_more = difference(comparison, STEERED, UNSTEERED, true).low > 0,
	};
}

static void
add_chart(const struct comparison *comparison, struct results *results,
	  const struct results_chart *chart, bool of_drops, double unit)
{
	double values[MAX_ROUNDS];

	results_chart(results, chart);
	for (unsigned subject = 0; subject < comparison->subjects; subject++) {
		unsigned count = 0;

		for (unsigned round = 0; round < comparison->rounds; round++) {
			const struct compare_trial *trial = &comparison->trials[round][subject];

			if (round_counts(comparison, round, subject))
				values[count++] = (of_drops ? trial->drops : trial->rate) / unit;
		}
		results_values(results, comparison->request.names[subject], 0, values, count);
	}
}

/* Over all the trials that count. */
struct totals {
	unsigned trials, unsteady, lacked_mbufs;
	double slowest, fastest, drops, unsent;
	json_t *runs;
};

static struct totals
totals_of(const struct comparison *comparison)
{
	struct totals totals = {.slowest = INFINITY, .runs = json_array()};

	for (unsigned round = 0; round < comparison->rounds; round++)
		for (unsigned subject = 0; subject < comparison->subjects; subject++) {
			const struct compare_trial *trial = &comparison->trials[round][subject];

			if (!round_counts(comparison, round, subject))
				continue;
			totals.trials++;
			totals.unsteady += trial->unsteady;
			totals.lacked_mbufs += trial->lacked_mbufs;
			totals.slowest = fmin(totals.slowest, trial->rate);
			totals.fastest = fmax(totals.fastest, trial->rate);
			totals.drops += trial->drops;
			totals.unsent += trial->unsent;
			json_array_append_new(
				totals.runs, json_pack("{s:i, s:s, s:f, s:f}", "round", round + 1,
						       "pool", comparison->request.names[subject],
						       "rate", trial->rate, "drops", trial->drops));
		}
	return totals;
}

static void
add_charts(const struct comparison *comparison, const struct totals *totals,
	   struct results *results)
{
	const struct compare_request *request = &comparison->request;
	struct results_chart rate = {"rate", "Rate", RESULTS_NONE, .unit = "as printed"};
	struct results_chart drops = {"drops", "Drops", RESULTS_NONE, .unit = "as printed"};
	double unit = 1;

	if (request->rate.text == NULL) {
		rate.title = request->direction == COUNT_TX ? "Packets sent" : "Packets received";
		unit = totals->slowest >= 1e6 ? 1e6 : 1e3;
		rate.unit = unit == 1e6 ? "million a second" : "thousand a second";
		drops.unit = "% of packets";
	}
	add_chart(comparison, results, &rate, false, unit);
	if (totals->drops > 0)
		add_chart(comparison, results, &drops, true, 1);
	else if (request->rate.text == NULL || request->drops.text != NULL)
		results_note(results, "No drops were counted in any run.");
}

static void
note_command(const struct compare_request *request, struct results *results)
{
	char line[1800] = "";

	/* The variables that `compare` sets for itself are no part of the user's command. */
	for (char **entry = environ; *entry != NULL; entry++)
		if (fnmatch("NUCASLICE_!(@(POLICY|FORCE_OPS|DEFAULT_OPS)=*)", *entry,
			    FNM_EXTMATCH) == 0)
			nuca_append(line, sizeof(line), " %s", *entry);
	for (char **word = request->words; *word != NULL; word++)
		nuca_append(line, sizeof(line), strchr(*word, ' ') != NULL ? " '%s'" : " %s",
			    *word);
	results_note(results, "Command:%s", line);
}

static void
note_method(const struct comparison *comparison, struct results *results)
{
	const struct compare_request *request = &comparison->request;
	const struct pools_seen *pools = NULL;

	note_command(request, results);
	results_note(results,
		     "%u rounds%s, each with one run on each pool, of up to %g s after %g s of "
		     "warm-up.",
		     comparison->rounds,
		     comparison->rounds < request->rounds ? " (interrupted)" : "", request->time_s,
		     request->warm_up_s);
	for (unsigned round = 0; round < comparison->rounds; round++)
		if (round_counts(comparison, round, STEERED))
			pools = &comparison->trials[round][STEERED].pools;
	if (pools == NULL || comparison->subjects < SUBJECTS)
		return;
	results_note(results, "`nucaslice` does not steer. `steered` is %s, by %s%s.",
		     nuca_policy_name(request->policy),
		     *pools->profile != '\0' ? "profile " : "page patterns", pools->profile);
	if (pools->home_rate >= 0)
		results_note(results, "Its home rate was %.0f%%.", 100 * pools->home_rate);
}

static json_t *
ratios_json(const struct comparison *comparison)
{
	json_t *ratios = json_array();

	for (unsigned i = 0; i < NUCA_COUNT(pairs) && pairs[i][0] < comparison->subjects; i++) {
		struct nuca_interval ratio = ratio_of(comparison, pairs[i][0], pairs[i][1]);

		json_array_append_new(
			ratios, json_pack("{s:s, s:s, s:f, s:f, s:f, s:s}", "of",
					  comparison->request.names[pairs[i][0]], "over",
					  comparison->request.names[pairs[i][1]], "ratio",
					  ratio.estimate, "low", ratio.low, "high", ratio.high,
					  "finding", findings[nuca_judge_ratio(ratio)]));
	}
	return ratios;
}

#define say(verdict, ...) json_array_append_new(verdict, json_sprintf(__VA_ARGS__))

static void
judge_driver(const struct comparison *comparison, json_t *verdict)
{
	struct nuca_interval ratio = ratio_of(comparison, UNSTEERED, BASELINE);
	struct nuca_interval drops = difference(comparison, UNSTEERED, BASELINE, true);
	enum nuca_finding finding = nuca_judge_ratio(ratio);
	const char *baseline = comparison->request.names[BASELINE];

	if (finding == NUCA_FASTER || finding == NUCA_SLOWER)
		say(verdict, "%s is %s on nucaslice: %.2f times as fast as on %s (%.2f to %.2f).",
		    comparison->request.name, findings[finding], ratio.estimate, baseline,
		    ratio.low, ratio.high);
	else
		say(verdict, "Between nucaslice and %s, there is %s (%.2f to %.2f times as fast).",
		    baseline, findings[finding], ratio.low, ratio.high);
	if (drops.low > 0 || drops.high < 0)
		say(verdict, "It drops %s packets on nucaslice than on %s.",
		    drops.low > 0 ? "more" : "fewer", baseline);
}

static void
judge_steering(const struct comparison *comparison, json_t *verdict)
{
	struct nuca_program_evidence evidence = steering_evidence(comparison);
	enum nuca_finding finding = nuca_judge_ratio(evidence.over_spread);
	double gain = evidence.over_spread.estimate;

	if (nuca_steering_wins(&evidence))
		say(verdict,
		    "Steering wins: %.2f times as fast as without it, and %.2f times as fast as "
		    "`farthest`. Set `NUCASLICE_POLICY=%s`, or make it the default with `--save`.",
		    gain, evidence.over_farthest.estimate, nuca_policy_name(evidence.policy));
	else if (finding == NUCA_FASTER && evidence.drops_more)
		say(verdict, "Steering is %.2f times as fast, but drops more packets.", gain);
	else if (finding == NUCA_FASTER)
		say(verdict,
		    "Steering is %.2f times as fast, but not clearly faster than `farthest`, so "
		    "these runs do not show that the near slices are the cause.",
		    gain);
	else if (finding == NUCA_SLOWER)
		say(verdict, "Steering is slower: %.2f times as fast as without it. Leave it off.",
		    gain);
	else
		say(verdict, "Steering makes %s.", findings[finding]);
}

static void
add_cautions(const struct comparison *comparison, const struct totals *totals, json_t *verdict)
{
	if (comparison->request.rate.text == NULL && totals->drops == 0 &&
	    totals->fastest < totals->slowest * (1 + SAME_RATE))
		say(verdict,
		    "Every run had the same rate and no drops, so the traffic probably sets "
		    "the pace. Send more than the program can take, and compare again.");
	if (totals->unsent >= totals->trials)
		say(verdict,
		    "The program did not send %.0f%% of the packets that it received. They count as "
		    "drops.",
		    totals->unsent / totals->trials);
	if (comparison->subjects == SUBJECTS && steered_rounds(comparison) < comparison->rounds)
		say(verdict, "Steering was compared in %u of %u rounds. In the rest it failed: %s.",
		    steered_rounds(comparison), comparison->rounds,
		    json_string_value(comparison->no_steering));
	if (2 * totals->unsteady > totals->trials)
		say(verdict, "The rate was still changing in most runs: try a longer `--warm-up`.");
	if (totals->lacked_mbufs > 0)
		say(verdict,
		    "A port found no free mbuf in %u of %u runs: the pool may be too small.",
		    totals->lacked_mbufs, totals->trials);
}

struct results *
summarize(const struct comparison *comparison)
{
	struct results *results = results_create("compare");
	struct totals totals = totals_of(comparison);
	json_t *verdict = json_array();

	judge_driver(comparison, verdict);
	if (comparison->subjects == SUBJECTS)
		judge_steering(comparison, verdict);
	else if (comparison->no_steering != NULL)
		say(verdict, "Steering was not compared, because the pools do not steer: %s.",
		    json_string_value(comparison->no_steering));
	add_cautions(comparison, &totals, verdict);
	add_charts(comparison, &totals, results);
	note_method(comparison, results);
	results_member(results, "name", json_string(comparison->request.name));
	results_member(results, "ratios", ratios_json(comparison));
	results_member(results, "verdict", verdict);
	results_member(results, "runs", totals.runs);
	return results;
}
