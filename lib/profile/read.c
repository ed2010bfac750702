/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From JSON to a profile. Each member is deleted from the document once it has been read, so what
 * is left at the end is exactly what this release does not know. That becomes the notes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profile/profile.h"
#include "util/json.h"
#include "util/text.h"

#define MAX_BYTES ((uint64_t)1 << 48)
#define MAX_REAL 1e9

/* An object, and its place in the document for messages: "" or, say, "windows[2].". */
struct scope {
	json_t *object;
	char path[32];
};

/* Yields -EINVAL, saying that member `key` is missing, or else what it must be. */
#define refuse(scope, key, format, ...)                                                            \
	nuca_fail(EINVAL, "%s%s: %smust be " format, (scope)->path, key,                           \
		  has(scope, key) ? "" : "is missing, and ", ##__VA_ARGS__)

static bool
has(const struct scope *scope, const char *key)
{
	return json_object_get(scope->object, key) != NULL;
}

static int
no_memory(void)
{
	return nuca_fail(ENOMEM, "no memory for the profile");
}

/* Some JSON writers give every number a fraction, so 4.0 counts as whole. */
static bool
is_whole(const json_t *value, uint64_t min, uint64_t max)
{
	double number = json_number_value(value);

	return json_is_number(value) && number >= (double)min && number <= (double)max &&
	       number == (double)(uint64_t)number;
}

static bool
is_measure(const json_t *value)
{
	return json_is_number(value) && json_number_value(value) >= 0 &&
	       json_number_value(value) <= MAX_REAL;
}

static int
take_size(struct scope *scope, const char *key, uint64_t min, uint64_t max, size_t *out)
{
	const json_t *value = json_object_get(scope->object, key);

	if (!is_whole(value, min, max))
		return refuse(scope, key, "a whole number from %zu to %zu", (size_t)min,
			      (size_t)max);
	*out = (size_t)json_number_value(value);
	return json_object_del(scope->object, key);
}

static int
take_uint(struct scope *scope, const char *key, unsigned min, unsigned max, unsigned *out)
{
	size_t value = 0;
	int status = take_size(scope, key, min, max, &value);

	*out = (unsigned)value;
	return status;
}

/* A flag that is absent is false. */
static int
take_flag(struct scope *scope, const char *key, bool *out)
{
	const json_t *value = json_object_get(scope->object, key);

	if (value != NULL && !json_is_boolean(value))
		return refuse(scope, key, "true or false");
	*out = json_is_true(value);
	json_object_del(scope->object, key);
	return 0;
}

static int
take_text(struct scope *scope, const char *key, char *out, size_t room)
{
	const char *text = json_string_value(json_object_get(scope->object, key));

	if (text == NULL || *text == '\0' || strlen(text) >= room)
		return refuse(scope, key, "a string of 1 to %zu bytes", room - 1);
	for (const char *letter = text; *letter != '\0'; letter++)
		if ((unsigned char)*letter < ' ')
			return refuse(scope, key, "free of control characters");
	snprintf(out, room, "%s", text);
	return json_object_del(scope->object, key);
}

static int
read_hex(const char *field, const json_t *value, uint64_t *out)
{
	if (json_is_integer(value) && json_integer_value(value) >= 0) {
		*out = (uint64_t)json_integer_value(value);
		return 0;
	}
	if (!json_is_string(value))
		return nuca_fail(EINVAL, "%s: must be a hexadecimal string such as \"0x40\"",
				 field);
	return nuca_parse_hex(field, json_string_value(value), out);
}

static int
take_masks(struct scope *scope, struct nuca_hash *hash)
{
	const json_t *masks = json_object_get(scope->object, "masks");

	if (!json_is_array(masks) || json_array_size(masks) > NUCA_MAX_MASKS)
		return refuse(scope, "masks", "an array of at most %d masks", NUCA_MAX_MASKS);
	hash->mask_count = (unsigned)json_array_size(masks);
	for (unsigned i = 0; i < hash->mask_count; i++) {
		char field[32];

		snprintf(field, sizeof(field), "hash.masks[%u]", i);
		if (read_hex(field, json_array_get(masks, i), &hash->masks[i]) < 0)
			return -EINVAL;
	}
	if (hash->slices > 1U << hash->mask_count)
		return nuca_fail(EINVAL, "hash.masks: %u are too few to tell %u slices apart",
				 hash->mask_count, hash->slices);
	return json_object_del(scope->object, "masks");
}

static int
take_table(struct scope *scope, struct nuca_hash *hash)
{
	const json_t *table = json_object_get(scope->object, "table");
	size_t size = (size_t)1 << hash->mask_count;

	if (json_array_size(table) != size)
		return refuse(scope, "table", "an array of %zu entries for %u masks, not of %zu",
			      size, hash->mask_count, json_array_size(table));
	hash->table = malloc(size);
	if (hash->table == NULL)
		return no_memory();
	for (size_t i = 0; i < size; i++) {
		const json_t *entry = json_array_get(table, i);

		if (!is_whole(entry, 0, hash->slices - 1))
			return nuca_fail(EINVAL, "hash.table[%zu]: must be a slice from 0 to %u", i,
					 hash->slices - 1);
		hash->table[i] = (uint8_t)json_number_value(entry);
	}
	return json_object_del(scope->object, "table");
}

static int
read_hash(struct scope *scope, struct nuca_profile *profile)
{
	struct nuca_hash *hash = &profile->hash;

	if (take_uint(scope, "slices", 1, NUCA_MAX_SLICES, &hash->slices) < 0 ||
	    take_masks(scope, hash) < 0 ||
	    (has(scope, "top_bit") && take_uint(scope, "top_bit", 6, 63, &hash->top_bit) < 0))
		return -EINVAL;
	return has(scope, "table") ? take_table(scope, hash) : 0;
}

static int
read_page_patterns(struct scope *scope, struct nuca_profile *profile)
{
	if (profile->hash.slices > 0)
		return nuca_fail(EINVAL, "page_patterns: a profile has either this or a hash");
	profile->hash.by_patterns = true;
	return take_uint(scope, "slices", 2, NUCA_MAX_SLICES, &profile->hash.slices);
}

static int
read_row(const char *key, const json_t *row, struct nuca_profile *profile)
{
	unsigned slices = profile->hash.slices;
	uint64_t cpu;

	if (nuca_parse_uint("latency: CPU number", key, 0, NUCA_MAX_CPUS - 1, &cpu) < 0)
		return -EINVAL;
	if (profile->latency[cpu] != NULL)
		return nuca_fail(EINVAL, "latency.%s: a second row for that CPU", key);
	if (slices == 0)
		return nuca_fail(EINVAL, "hash: is missing, and latency needs it");
	if (json_array_size(row) != slices)
		return nuca_fail(EINVAL, "latency.%s: must be an array of %u numbers, one a slice",
				 key, slices);
	profile->latency[cpu] = calloc(slices, sizeof(float));
	if (profile->latency[cpu] == NULL)
		return no_memory();
	for (unsigned slice = 0; slice < slices; slice++) {
		const json_t *cycles = json_array_get(row, slice);

		if (!is_measure(cycles))
			return nuca_fail(EINVAL, "latency.%s[%u]: must be a number from 0 to %.0f",
					 key, slice, MAX_REAL);
		profile->latency[cpu][slice] = (float)json_number_value(cycles);
	}
	return 0;
}

static int
read_latency(struct scope *scope, struct nuca_profile *profile)
{
	const char *key;
	json_t *row;

	json_object_foreach(scope->object, key, row)
		if (read_row(key, row, profile) < 0)
			return -errno;
	return json_object_clear(scope->object);
}

static int
take_cpu_id(struct scope *scope, struct nuca_cpu_id *id)
{
	if (take_text(scope, "vendor", id->vendor, sizeof(id->vendor)) < 0 ||
	    take_uint(scope, "family", 0, UINT32_MAX, &id->family) < 0)
		return -EINVAL;
	return take_uint(scope, "model", 0, UINT32_MAX, &id->model);
}

static int
read_match(struct scope *scope, struct nuca_profile *profile)
{
	return take_cpu_id(scope, &profile->matches[profile->match_count++]);
}

static int
read_origin(struct scope *scope, struct nuca_profile *profile)
{
	struct nuca_origin *origin = &profile->origin;
	const json_t *host = json_object_get(scope->object, "host");

	if (take_cpu_id(scope, &origin->id) < 0 || take_flag(scope, "guest", &origin->guest) < 0 ||
	    take_uint(scope, "cpus", 0, NUCA_MAX_CPUS, &origin->cpu_count) < 0 ||
	    take_size(scope, "llc_bytes", 0, MAX_BYTES, &origin->llc_bytes) < 0 ||
	    (host != NULL && read_hex("origin.host", host, &origin->host) < 0))
		return -EINVAL;
	json_object_del(scope->object, "host");
	return 0;
}

/* It cannot be `auto`, which chooses its policy from what the profile names. */
static int
take_policy(struct scope *scope, const char *key, enum nuca_policy last, enum nuca_policy *policy)
{
	const char *names[NUCA_POLICY_FARTHEST];
	char text[32], field[48];
	int choice;

	if (take_text(scope, key, text, sizeof(text)) < 0)
		return -EINVAL;
	for (unsigned i = 0; i < NUCA_COUNT(names); i++)
		names[i] = nuca_policy_name((enum nuca_policy)(i + 1));
	snprintf(field, sizeof(field), "%s%s", scope->path, key);
	choice = nuca_parse_choice(field, text, names, last);
	if (choice < 0)
		return choice;
	*policy = (enum nuca_policy)(choice + 1);
	return 0;
}

static int
take_layout(struct scope *scope, const char *key, enum nuca_layout *layout)
{
	struct nuca_settings settings;
	char text[32];

	if (take_text(scope, key, text, sizeof(text)) < 0)
		return -EINVAL;
	if (nuca_settings_set(&settings, "LAYOUT", text) < 0)
		return nuca_fail(EINVAL, "%s: \"%s\" is not a layout", key, text);
	*layout = settings.layout;
	return 0;
}

static int
read_window(struct scope *scope, struct nuca_profile *profile)
{
	struct nuca_window *window = &profile->windows[profile->window_count++];
	const json_t *speedup = json_object_get(scope->object, "speedup");

	if (take_policy(scope, "policy", NUCA_POLICY_FARTHEST, &window->policy) < 0 ||
	    take_size(scope, "min_bytes", 0, MAX_BYTES, &window->min_bytes) < 0 ||
	    take_size(scope, "max_bytes", window->min_bytes, MAX_BYTES, &window->max_bytes) < 0)
		return -EINVAL;
	if (!is_measure(speedup))
		return refuse(scope, "speedup", "a number from 0 to %.0f", MAX_REAL);
	window->speedup = json_number_value(speedup);
	return json_object_del(scope->object, "speedup");
}

typedef int object_reader(struct scope *scope, struct nuca_profile *profile);

static int
take_object(struct scope *top, const char *key, object_reader *read, struct nuca_profile *profile)
{
	struct scope scope = {.object = json_object_get(top->object, key)};

	if (scope.object == NULL)
		return 0;
	if (!json_is_object(scope.object))
		return refuse(top, key, "an object");
	snprintf(scope.path, sizeof(scope.path), "%s.", key);
	if (read(&scope, profile) < 0)
		return -errno;
	return json_object_size(scope.object) == 0 ? json_object_del(top->object, key) : 0;
}

static int
take_list(struct scope *top, const char *key, unsigned max, object_reader *read,
	  struct nuca_profile *profile)
{
	const json_t *list = json_object_get(top->object, key);
	size_t unknown = 0;

	if (list == NULL)
		return 0;
	if (!json_is_array(list) || json_array_size(list) > max)
		return refuse(top, key, "an array of at most %u objects", max);
	for (unsigned i = 0; i < json_array_size(list); i++) {
		struct scope scope = {.object = json_array_get(list, i)};

		if (!json_is_object(scope.object))
			return nuca_fail(EINVAL, "%s[%u]: must be an object", key, i);
		snprintf(scope.path, sizeof(scope.path), "%s[%u].", key, i);
		if (read(&scope, profile) < 0)
			return -errno;
		unknown += json_object_size(scope.object);
	}
	return unknown == 0 ? json_object_del(top->object, key) : 0;
}

static int
read_document(struct nuca_profile *profile)
{
	struct scope top = {.object = profile->notes};
	unsigned format;

	if (!json_is_object(top.object))
		return nuca_fail(EINVAL, "not a profile, which is a JSON object");
	if (take_uint(&top, "format", 1, UINT32_MAX, &format) < 0)
		return refuse(&top, "format", "%d", NUCA_PROFILE_FORMAT);
	if (format > NUCA_PROFILE_FORMAT)
		return nuca_fail(ENOTSUP,
				 "format: %u is newer than nucaslice " NUCA_VERSION
				 ", which reads format %d; upgrade it, or probe again",
				 format, NUCA_PROFILE_FORMAT);
	if ((has(&top, "name") &&
	     take_text(&top, "name", profile->name, sizeof(profile->name)) < 0) ||
	    take_object(&top, "hash", read_hash, profile) < 0 ||
	    take_object(&top, "page_patterns", read_page_patterns, profile) < 0 ||
	    take_object(&top, "latency", read_latency, profile) < 0 ||
	    take_object(&top, "origin", read_origin, profile) < 0 ||
	    take_list(&top, "matches", NUCA_MAX_MATCHES, read_match, profile) < 0 ||
	    take_list(&top, "windows", NUCA_MAX_WINDOWS, read_window, profile) < 0 ||
	    (has(&top, "pool_policy") &&
	     take_policy(&top, "pool_policy", NUCA_POLICY_DYNAMIC, &profile->pool_policy) < 0) ||
	    (has(&top, "pool_layout") &&
	     take_layout(&top, "pool_layout", &profile->pool_layout) < 0) ||
	    take_flag(&top, "ranking_moves", &profile->ranking_moves) < 0 ||
	    (has(&top, "slice_capacity") &&
	     take_size(&top, "slice_capacity", 0, MAX_BYTES, &profile->slice_capacity) < 0))
		return -errno;
	return 0;
}

struct nuca_profile *
nuca_profile_parse(const char *source, const char *text)
{
	struct nuca_profile *profile = nuca_profile_create("unnamed");

	if (profile == NULL)
		return NULL;
	json_decref(profile->notes);
	profile->notes = nuca_parse_json(source, text);
	if (profile->notes != NULL && read_document(profile) == 0)
		return profile;
	if (profile->notes != NULL)
		nuca_fail(errno, "%s: %s", source, nuca_last_error());
	nuca_profile_free(profile);
	return NULL;
}
