/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds misspelt variables, which would otherwise leave a setting at its default in silence. */
#include "util/variables.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/util.h"

#define PREFIX "NUCASLICE_"
#define NAME_ROOM 64
/* A name without the prefix is taken for one of ours if so few edits would make it one. */
#define MAX_SLIPS 2

const char *const nuca_setting_names[] = {
	"PROFILE",   "POLICY",	"LAYOUT", "WEIGHTS", "BUDGET", "TIMING_MS",
	"FOLLOW_MS", "HANDOFF", "COLORS", "TENANT",  "TRACK",
};

/* Those that are not settings. */
static const char *const other_names[] = {
	"POOLS",     "WORKING_SET", "RUN_DIR",	       "DEFAULT_OPS", "FORCE_OPS",
	"ALL_POOLS", "RUN_FIFO",    "BENCH_RESTARTED", "CHROOTS",
};

struct match {
	char name[NAME_ROOM];
	unsigned edits;
};

/* Levenshtein's distance, ignoring the letter case of `typed`. */
static unsigned
edit_distance(const char *typed, const char *known)
{
	unsigned row[NAME_ROOM] = {0}, length = (unsigned)strlen(known);

	for (unsigned i = 0; i <= length; i++)
		row[i] = i;
	for (; *typed != '\0'; typed++) {
		unsigned diagonal = row[0]++;

		for (unsigned i = 1; i <= length; i++) {
			unsigned replaced =
				diagonal + (toupper((unsigned char)*typed) != known[i - 1]);

			diagonal = row[i];
			row[i] = NUCA_MIN(replaced, NUCA_MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

static void
consider(struct match *nearest, const char *typed, const char *suffix)
{
	struct match match;

	snprintf(match.name, sizeof(match.name), PREFIX "%s", suffix);
	match.edits = edit_distance(typed, match.name);
	if (match.edits < nearest->edits)
		*nearest = match;
}

static void
check_name(const char *typed)
{
	struct match nearest = {.edits = UINT_MAX};

	for (unsigned i = 0; i < NUCA_SETTING_COUNT; i++)
		consider(&nearest, typed, nuca_setting_names[i]);
	for (unsigned i = 0; i < NUCA_COUNT(other_names); i++)
		consider(&nearest, typed, other_names[i]);
	if (strcmp(typed, nearest.name) != 0 &&
	    (strncasecmp(typed, PREFIX, strlen(PREFIX)) == 0 || nearest.edits <= MAX_SLIPS))
		nuca_log(NUCA_LOG_WARNING, "ignoring the unknown variable %s; the nearest is %s",
			 typed, nearest.name);
}

void
nuca_warn_of_unknown_variables(void)
{
	static bool done;

	if (!nuca_has_log_hook() || __atomic_exchange_n(&done, true, __ATOMIC_RELAXED))
		return;
	for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
		char typed[NAME_ROOM];

		snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(*entry, "="), *entry);
		check_name(typed);
	}
}
