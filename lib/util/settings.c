/* SPDX-License-Identifier: BSD-3-Clause */
#include <nucaslice/settings.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"
#include "util/variables.h"

#define MAX_WEIGHT 1000
#define MAX_BUDGET_PERCENT 10000
#define MAX_TIMING_MS 600000
#define MAX_FOLLOW_MS 3600000

/* In the order of nuca_setting_names. */
enum setting {
	PROFILE,
	POLICY,
	LAYOUT,
	WEIGHTS,
	BUDGET,
	TIMING_MS,
	FOLLOW_MS,
	HANDOFF,
	COLORS,
	TENANT,
	TRACK
};

static const char *const policy_names[] = {
	"auto", "closest-one", "closest-two", "closest-half", "dynamic", "spread", "farthest",
};
static const char *const layout_names[] = {"auto", "carved", "dense", "strided"};
static const char *const handoff_names[] = {"auto", "hot", "cool", "flush", "fifo"};
static const char *const track_names[] = {"off", "on", "sampled"};

const char *
nuca_policy_name(enum nuca_policy policy)
{
	return (unsigned)policy < NUCA_COUNT(policy_names) ? policy_names[policy] : "unknown";
}

const char *
nuca_layout_name(enum nuca_layout layout)
{
	return (unsigned)layout < NUCA_COUNT(layout_names) ? layout_names[layout] : "unknown";
}

const char *
nuca_handoff_name(enum nuca_handoff handoff)
{
	return (unsigned)handoff < NUCA_COUNT(handoff_names) ? handoff_names[handoff] : "unknown";
}

const char *
nuca_track_name(enum nuca_track track)
{
	return (unsigned)track < NUCA_COUNT(track_names) ? track_names[track] : "unknown";
}

void
nuca_settings_default(struct nuca_settings *settings)
{
	/* The packet line counts most, because a NIC writes it straight into the LLC. */
	*settings = (struct nuca_settings){
		.weights = {2, 1, 4},
		.budget_percent = 25,
		.timing_ms = MAX_TIMING_MS,
	};
}

static int
set_text(const char *what, const char *value, char *field, size_t room)
{
	if (strlen(value) >= room)
		return nuca_fail(EINVAL, "%s: longer than %zu characters", what, room - 1);
	memcpy(field, value, strlen(value) + 1);
	return 0;
}

static int
set_weights(const char *what, char *value, unsigned *field)
{
	unsigned weights[NUCA_HOT_LINES] = {0};
	unsigned count = 0;

	for (; value != NULL && count < NUCA_HOT_LINES; count++)
		if (nuca_parse_unsigned(what, strsep(&value, ","), 0, MAX_WEIGHT, &weights[count]) <
		    0)
			return -EINVAL;
	if (value != NULL || count < NUCA_HOT_LINES || weights[0] + weights[1] + weights[2] == 0)
		return nuca_fail(EINVAL, "%s: give three weights, not all 0, such as 2,1,4", what);
	memcpy(field, weights, sizeof(weights));
	return 0;
}

static int
set_field(struct nuca_settings *settings, enum setting which, const char *what, char *value)
{
	size_t length = strlen(value);
	int choice;

	switch (which) {
	case PROFILE:
		return set_text(what, value, settings->profile, sizeof(settings->profile));
	case POLICY:
		choice = nuca_parse_choice(what, value, policy_names, NUCA_COUNT(policy_names));
		if (choice >= 0)
			settings->policy = (enum nuca_policy)choice;
		return NUCA_MIN(choice, 0);
	case LAYOUT:
		choice = nuca_parse_choice(what, value, layout_names, NUCA_COUNT(layout_names));
		if (choice >= 0)
			settings->layout = (enum nuca_layout)choice;
		return NUCA_MIN(choice, 0);
	case HANDOFF:
		choice = nuca_parse_choice(what, value, handoff_names, NUCA_COUNT(handoff_names));
		if (choice >= 0)
			settings->handoff = (enum nuca_handoff)choice;
		return NUCA_MIN(choice, 0);
	case TRACK:
		choice = nuca_parse_choice(what, value, track_names, NUCA_COUNT(track_names));
		if (choice >= 0)
			settings->track = (enum nuca_track)choice;
		return NUCA_MIN(choice, 0);
	case WEIGHTS:
		return set_weights(what, value, settings->weights);
	case BUDGET:
		if (length > 1 && value[length - 1] == '%')
			value[length - 1] = '\0';
		return nuca_parse_unsigned(what, value, 0, MAX_BUDGET_PERCENT,
					   &settings->budget_percent);
	case TIMING_MS:
		return nuca_parse_unsigned(what, value, 0, MAX_TIMING_MS, &settings->timing_ms);
	case FOLLOW_MS:
		return nuca_parse_unsigned(what, value, 0, MAX_FOLLOW_MS, &settings->follow_ms);
	case COLORS:
		return nuca_parse_bit_list(what, value, &settings->colors);
	default:
		return set_text(what, value, settings->tenant, sizeof(settings->tenant));
	}
}

/* Works on a copy on the stack: the malloc shim reads its settings before it can allocate. */
static int
set_from_text(struct nuca_settings *settings, enum setting which, const char *what,
	      const char *value)
{
	char copy[sizeof(settings->profile)];

	if (set_text(what, value, copy, sizeof(copy)) < 0)
		return -EINVAL;
	return set_field(settings, which, what, nuca_trim(copy));
}

int
nuca_settings_set(struct nuca_settings *settings, const char *name, const char *value)
{
	int which = nuca_parse_choice("setting", name, nuca_setting_names, NUCA_SETTING_COUNT);

	return which < 0 ? which : set_from_text(settings, (enum setting)which, name, value);
}

int
nuca_settings_from_env(struct nuca_settings *settings)
{
	nuca_warn_of_unknown_variables();
	nuca_settings_default(settings);
	for (unsigned which = 0; which < NUCA_SETTING_COUNT; which++) {
		char variable[32];
		const char *value;

		snprintf(variable, sizeof(variable), "NUCASLICE_%s", nuca_setting_names[which]);
		value = getenv(variable);
		if (value == NULL || value[strspn(value, " \t\r\n")] == '\0')
			continue;
		if (set_from_text(settings, (enum setting)which, variable, value) < 0)
			return -EINVAL;
	}
	return 0;
}

int
nuca_settings_check(const struct nuca_settings *settings)
{
	const unsigned *weights = settings->weights;
	unsigned heaviest = NUCA_MAX(weights[0], NUCA_MAX(weights[1], weights[2]));
	const struct {
		const char *name;
		bool valid;
	} fields[] = {
		{"profile", memchr(settings->profile, 0, sizeof(settings->profile)) != NULL},
		{"policy", (unsigned)settings->policy < NUCA_COUNT(policy_names)},
		{"layout", (unsigned)settings->layout < NUCA_COUNT(layout_names)},
		{"handoff", (unsigned)settings->handoff < NUCA_COUNT(handoff_names)},
		{"track", (unsigned)settings->track < NUCA_COUNT(track_names)},
		{"weights", heaviest > 0 && heaviest <= MAX_WEIGHT},
		{"budget_percent", settings->budget_percent <= MAX_BUDGET_PERCENT},
		{"timing_ms", settings->timing_ms <= MAX_TIMING_MS},
		{"follow_ms", settings->follow_ms <= MAX_FOLLOW_MS},
		{"tenant", memchr(settings->tenant, 0, sizeof(settings->tenant)) != NULL},
	};

	for (size_t i = 0; i < NUCA_COUNT(fields); i++)
		if (!fields[i].valid)
			return nuca_fail(
				EINVAL,
				"settings: %s is out of range; start from nuca_settings_default()",
				fields[i].name);
	return 0;
}
