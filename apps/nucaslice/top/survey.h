/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A survey asks every program about its pools, and gives one JSON document, which is what
 * `nucaslice top --json` prints. The other files of this folder each work from that document.
 */
#ifndef TOP_SURVEY_H
#define TOP_SURVEY_H

#include <stdio.h>
#include <string.h>

#include "common/telemetry.h"
#include "measure/document.h"

struct top_query {
	const char *prefix; /* NULL for all programs */
	const char *pools;  /* a pattern for their names */
	bool held;	    /* also ask tracked pools who holds their objects */
	bool counters_only; /* for a sample that is not shown */
};

static inline json_int_t
top_number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static inline bool
top_is_tracked(const json_t *pool)
{
	return strcmp(text_at(pool, "track"), "off") != 0;
}

/*
 * Gives {"pools": [...], "notes": [...]}, where the notes say which programs and pools could not be
 * shown. If there is no pool, the last note says what to do.
 */
json_t *top_survey(const struct top_query *query);

#endif
