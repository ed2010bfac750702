/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a profile's measurements into sentences of advice. */
#include "measure/verdict.h"

#include <math.h>

#include "measure/pool_evidence.h"
#include "measure/windows.h"
#include "steering/steps.h"
#include "util/text.h"

#define FOLLOW_SETTING "NUCASLICE_FOLLOW_MS=" NUCA_POOL_FOLLOW_MS " "
#define POOL_OPTION "--mbuf-pool-ops-name nucaslice"

#define say(array, ...) nuca_append(array, sizeof(array), __VA_ARGS__)

static struct nuca_advice *
advise(struct nuca_profile_verdict *verdict, const char *topic)
{
	struct nuca_advice *advice = &verdict->advice[verdict->advice_count++];

	advice->topic = topic;
	return advice;
}

/* The window where steering gains most, a safe one if possible. With none, its speed-up is 0. */
struct gain {
	struct nuca_window window;
	bool safe;
};

static struct gain
best_gain(const struct nuca_profile *profile)
{
	struct nuca_window streaming[NUCA_MAX_WINDOWS];
	const struct nuca_window *windows;
	struct gain best = {0};
	unsigned count;

	if (profile == NULL || profile->hash.slices < 2)
		return best;
	best.safe = profile->window_count > 0;
	windows = best.safe ? profile->windows : streaming;
	count = best.safe ? profile->window_count : nuca_streaming_windows(profile, streaming);
	for (unsigned i = 0; i < count; i++)
		if (windows[i].speedup > best.window.speedup)
			best.window = windows[i];
	return best;
}

static struct nuca_label
format_window(const struct nuca_window *window)
{
	struct nuca_label label = nuca_format_size(window->min_bytes);

	if (window->max_bytes != window->min_bytes)
		say(label.text, " to %s", nuca_format_size(window->max_bytes).text);
	return label;
}

static const json_t *
measured(const struct nuca_profile *profile, const char *what)
{
	return json_object_get(json_object_get(profile->notes, "speedup"), what);
}

static void
write_headline(const struct nuca_profile *profile, const struct gain *gain,
	       struct nuca_profile_verdict *verdict)
{
	if (profile == NULL) {
		say(verdict->headline,
		    "This machine has not been measured: run `nucaslice probe`.");
		return;
	}
	if (profile->hash.slices < 2) {
		say(verdict->headline, "No slices were found, so nothing is steered.");
		return;
	}
	say(verdict->headline, "Packet pools %s. For small objects, ",
	    verdict->pools_steer ? "steer on this machine, because that measured faster"
				 : "do not steer on this machine");
	if (verdict->wins)
		say(verdict->headline, "steering pays %sat %s per core: up to %.2f times as fast.",
		    gain->safe ? "" : "only beside streaming data, ",
		    format_window(&gain->window).text, gain->window.speedup);
	else if (json_array_size(measured(profile, "series")) > 0)
		say(verdict->headline, "steering was not reliably faster at any working set.");
	else
		say(verdict->headline, "whether steering pays has not been measured.");
}

static void
describe_capacity(const struct nuca_profile *profile, struct nuca_advice *advice)
{
	size_t weakest = profile->slice_capacity, slice;
	const json_t *bytes;

	json_array_foreach(measured(profile, "capacity"), slice, bytes)
		if (json_integer_value(bytes) > 0)
			weakest = NUCA_MIN(weakest, (size_t)json_integer_value(bytes));
	say(advice->text, " One slice serves about %s at full speed",
	    nuca_format_size(profile->slice_capacity).text);
	if (weakest < profile->slice_capacity / 2)
		say(advice->text, ", but the weakest only %s", nuca_format_size(weakest).text);
	say(advice->text, ".");
}

static void
describe_slices(const struct nuca_profile *profile, struct nuca_advice *advice)
{
	unsigned slices = profile->hash.slices, rows = 0;
	double nearest = 0, mean = 0, farthest = 0;

	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++) {
		double least = INFINITY, most = 0;

		if (profile->latency[cpu] == NULL)
			continue;
		for (unsigned slice = 0; slice < slices; slice++) {
			least = fmin(least, profile->latency[cpu][slice]);
			most = fmax(most, profile->latency[cpu][slice]);
			mean += profile->latency[cpu][slice] / (double)slices;
		}
		nearest += least;
		farthest += most;
		rows++;
	}
	say(advice->text, "The last-level cache has %u slices.", slices);
	if (rows > 0)
		say(advice->text,
		    " A core's nearest answers in %.0f cycles, the average one in %.0f and the "
		    "farthest in %.0f.",
		    nearest / rows, mean / rows, farthest / rows);
	if (profile->slice_capacity > 0)
		describe_capacity(profile, advice);
	if (profile->ranking_moves)
		say(advice->text,
		    " The nearest slice changes over time, as when a host moves vCPUs.");
}

/* Asks `auto` itself, so that the advice cannot drift from what pools do. True if they steer. */
static bool
advise_pools(const struct nuca_profile *profile, struct nuca_advice *advice)
{
	struct nuca_settings settings = {.follow_ms = 1};
	struct nuca_steering_conf conf = {.settings = &settings, .for_pool = true};
	char reason[NUCA_REASON_MAX];
	enum nuca_policy policy = nuca_auto_policy(profile, &conf, reason);

	if (policy == NUCA_POLICY_SPREAD) {
		say(advice->text,
		    "Keep the defaults. Pools will not steer, because %s. They still use the "
		    "address-ordered back end; `nucaslice compare` tells whether that makes your "
		    "program faster.",
		    reason);
	} else {
		say(advice->text,
		    "Pools steer under the default policy, as `%s`, because that was faster when "
		    "packets were forwarded. Confirm it with `nucaslice compare`, on your own "
		    "program and traffic.",
		    nuca_policy_name(policy));
		say(advice->settings, "%s", profile->ranking_moves ? FOLLOW_SETTING : "");
	}
	say(advice->settings, POOL_OPTION);
	return policy != NUCA_POLICY_SPREAD;
}

static void
advise_lines(const struct nuca_profile *profile, const struct gain *gain,
	     struct nuca_advice *advice)
{
	if (gain->window.speedup == 0) {
		say(advice->text,
		    "Keep the default policy, `auto`: it leaves lines where they fall.");
		return;
	}
	if (gain->safe)
		say(advice->text,
		    "Steer a table or list of %s. At other sizes steering can be much slower; "
		    "`auto`, given the expected size, steers only where it measured faster.",
		    format_window(&gain->window).text);
	else
		say(advice->text,
		    "The default, `auto`, will not steer: with no stream, or from another CPU, "
		    "steering may lose. Try the setting below on a table or list of %s that shares "
		    "its core with streaming data, such as packets, and measure.",
		    format_window(&gain->window).text);
	if (profile->ranking_moves)
		say(advice->text,
		    " Lines cannot move, so the gain lasts only while the CPU stays put.");
	say(advice->settings, "NUCASLICE_POLICY=%s", nuca_policy_name(gain->window.policy));
}

void
nuca_judge_profile(const struct nuca_profile *profile, struct nuca_profile_verdict *verdict)
{
	struct gain gain = best_gain(profile);

	*verdict = (struct nuca_profile_verdict){.wins = gain.window.speedup > 0};
	verdict->pools_steer = advise_pools(profile, advise(verdict, "Packet pools"));
	advise_lines(profile, &gain, advise(verdict, "Small objects"));
	if (profile != NULL && profile->hash.slices >= 2)
		describe_slices(profile, advise(verdict, "Slices"));
	write_headline(profile, &gain, verdict);
}

json_t *
nuca_verdict_to_json(const struct nuca_profile_verdict *verdict)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < verdict->advice_count; i++) {
		const struct nuca_advice *advice = &verdict->advice[i];

		if (json_array_append_new(list, json_pack("{s:s, s:s, s:s}", "topic", advice->topic,
							  "text", advice->text, "settings",
							  advice->settings)) < 0) {
			json_decref(list);
			return NULL;
		}
	}
	return json_pack("{s:b, s:b, s:s, s:o}", "wins", verdict->wins, "pools_steer",
			 verdict->pools_steer, "headline", verdict->headline, "advice", list);
}
