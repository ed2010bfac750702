/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes a profile as JSON. Each helper returns NULL if memory runs out or a value is not finite.
 */
#include "probe/write.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "io/files.h"

#define LINE_WIDTH 80

static json_t *
discard(json_t *value)
{
	json_decref(value);
	return NULL;
}

/* These two take over both arguments, and pass a failure on. */
static json_t *
with_item(json_t *array, json_t *item)
{
	return json_array_append_new(array, item) == 0 ? array : discard(array);
}

static json_t *
with_member(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) == 0 ? object : discard(object);
}

static json_t *
hex_json(uint64_t value)
{
	return json_sprintf("0x%" PRIx64, value);
}

/* Three decimals are finer than any measurement, and hide the rounding error of a float. */
static json_t *
measure_json(double value)
{
	value = round(value * 1000) / 1000;
	return fabs(value) < 1e15 && value == floor(value) ? json_integer((json_int_t)value)
							   : json_real(value);
}

static json_t *
hash_json(const struct nuca_hash *hash)
{
	json_t *masks = json_array(), *object, *table;

	for (unsigned i = 0; i < hash->mask_count; i++)
		masks = with_item(masks, hex_json(hash->masks[i]));
	object = json_pack("{s:i, s:o}", "slices", hash->slices, "masks", masks);
	if (hash->top_bit != 63)
		object = with_member(object, "top_bit", json_integer(hash->top_bit));
	if (hash->table == NULL)
		return object;
	table = json_array();
	for (size_t i = 0; i < (size_t)1 << hash->mask_count; i++)
		table = with_item(table, json_integer(hash->table[i]));
	return with_member(object, "table", table);
}

static json_t *
latency_json(const struct nuca_profile *profile)
{
	json_t *rows = json_object();

	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++) {
		char key[16];
		json_t *row;

		if (profile->latency[cpu] == NULL)
			continue;
		row = json_array();
		for (unsigned slice = 0; slice < profile->hash.slices; slice++)
			row = with_item(row, measure_json(profile->latency[cpu][slice]));
		snprintf(key, sizeof(key), "%u", cpu);
		rows = with_member(rows, key, row);
	}
	return rows;
}

static json_t *
cpu_id_json(const struct nuca_cpu_id *id)
{
	return json_pack("{s:s, s:I, s:I}", "vendor", id->vendor, "family", (json_int_t)id->family,
			 "model", (json_int_t)id->model);
}

static json_t *
matches_json(const struct nuca_profile *profile)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < profile->match_count; i++)
		list = with_item(list, cpu_id_json(&profile->matches[i]));
	return list;
}

static json_t *
origin_json(const struct nuca_origin *origin)
{
	json_t *object = cpu_id_json(&origin->id);

	object = with_member(object, "guest", json_boolean(origin->guest));
	object = with_member(object, "cpus", json_integer(origin->cpu_count));
	object = with_member(object, "llc_bytes", json_integer((json_int_t)origin->llc_bytes));
	return with_member(object, "host", hex_json(origin->host));
}

static json_t *
window_json(const struct nuca_window *window)
{
	return json_pack("{s:s, s:I, s:I, s:o}", "policy", nuca_policy_name(window->policy),
			 "min_bytes", (json_int_t)window->min_bytes, "max_bytes",
			 (json_int_t)window->max_bytes, "speedup", measure_json(window->speedup));
}

static json_t *
windows_json(const struct nuca_profile *profile)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < profile->window_count; i++)
		list = with_item(list, window_json(&profile->windows[i]));
	return list;
}

static int
add_copies(json_t *object, json_t *unknown)
{
	json_t *copy = json_deep_copy(unknown);

	return json_is_object(copy) ? json_object_update_missing_new(object, copy)
				    : (json_decref(copy), -1);
}

/* Puts unknown members back where they were read: at the top, in an object, or in a list's. */
static json_t *
with_notes(json_t *document, json_t *notes)
{
	const char *key;
	json_t *note;
	int failed = 0;

	json_object_foreach(notes, key, note) {
		json_t *known = json_object_get(document, key);

		if (known == NULL)
			failed |= json_object_set_new(document, key, json_deep_copy(note));
		else if (json_is_object(known))
			failed |= add_copies(known, note);
		else if (json_array_size(known) == json_array_size(note))
			for (size_t i = 0; i < json_array_size(known); i++)
				failed |= add_copies(json_array_get(known, i),
						     json_array_get(note, i));
	}
	return failed ? discard(document) : document;
}

json_t *
nuca_profile_to_json(const struct nuca_profile *profile)
{
	json_t *top = json_pack("{s:i, s:s}", "format", NUCA_PROFILE_FORMAT, "name", profile->name);

	if (profile->hash.by_patterns)
		top = with_member(top, "page_patterns",
				  json_pack("{s:i}", "slices", profile->hash.slices));
	else if (profile->hash.slices > 0)
		top = with_member(top, "hash", hash_json(&profile->hash));
	if (profile->hash.slices > 0)
		top = with_member(top, "latency", latency_json(profile));
	if (profile->match_count > 0)
		top = with_member(top, "matches", matches_json(profile));
	if (*profile->origin.id.vendor != '\0')
		top = with_member(top, "origin", origin_json(&profile->origin));
	if (profile->ranking_moves)
		top = with_member(top, "ranking_moves", json_true());
	if (profile->slice_capacity > 0)
		top = with_member(top, "slice_capacity",
				  json_integer((json_int_t)profile->slice_capacity));
	if (profile->window_count > 0)
		top = with_member(top, "windows", windows_json(profile));
	if (profile->pool_policy != NUCA_POLICY_AUTO)
		top = with_member(top, "pool_policy",
				  json_string(nuca_policy_name(profile->pool_policy)));
	if (profile->pool_layout != NUCA_LAYOUT_AUTO)
		top = with_member(top, "pool_layout",
				  json_string(nuca_layout_name(profile->pool_layout)));
	top = with_notes(top, profile->notes);
	if (top == NULL)
		nuca_fail(ENOMEM, "profile %s: no memory, or a value that JSON cannot hold",
			  profile->name);
	return top;
}

/*
 * Joins the numbers of an array, which jansson gives a line each, into full lines. That keeps a
 * latency row readable, and a table to a twentieth of the lines.
 */
static void
join_numbers(char *text)
{
	char *to = text, *line = text;

	for (const char *from = text; *from != '\0'; from++) {
		if (*from == '\n') {
			size_t indent = strspn(from + 1, " ");
			char next = from[1 + indent];

			if (to[-1] == ',' && next >= '0' && next <= '9' && to - line < LINE_WIDTH) {
				*to++ = ' ';
				from += indent;
				continue;
			}
			line = to;
		}
		*to++ = *from;
	}
	*to = '\0';
}

char *
nuca_profile_text(const struct nuca_profile *profile)
{
	json_t *document = nuca_profile_to_json(profile);
	char *text;

	if (document == NULL)
		return NULL;
	text = json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	json_decref(document);
	if (text == NULL)
		return nuca_fail_null(ENOMEM, "no memory for profile %s", profile->name);
	join_numbers(text);
	return text;
}

int
nuca_profile_save(const struct nuca_profile *profile, const char *path)
{
	char *text = nuca_profile_text(profile);
	struct nuca_profile *again = text != NULL ? nuca_profile_parse(path, text) : NULL;
	struct nuca_output output;
	int status = again != NULL ? nuca_output_open(&output, path) : -errno;

	if (again != NULL && status == 0) {
		fprintf(output.stream, "%s\n", text);
		status = nuca_output_commit(&output);
	}
	nuca_profile_free(again);
	free(text);
	return status;
}
