/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and checks the JSON fields that tenants files and plans share. */
#include "partition/fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "io/files.h"
#include "util/text.h"

#define MAX_FILE_BYTES (64 * NUCA_MIB)

static bool
is_within(const json_t *value, double min, double max, bool whole)
{
	double number = json_number_value(value);

	return json_is_number(value) && number >= min && number <= max &&
	       (!whole || number == floor(number));
}

static int
read_number(const json_t *object, const char *key, double min, double max, bool whole, double *out)
{
	const json_t *value = json_object_get(object, key);

	if (value == NULL || json_is_null(value))
		return 0;
	if (!is_within(value, min, max, whole))
		return nuca_fail(EINVAL, "\"%s\" must be a %snumber from %.10g to %.10g", key,
				 whole ? "whole " : "", min, max);
	*out = json_number_value(value);
	return 0;
}

int
nuca_field_real(const json_t *object, const char *key, double min, double max, double *out)
{
	return read_number(object, key, min, max, false, out);
}

int
nuca_field_uint(const json_t *object, const char *key, unsigned min, unsigned max, unsigned *out)
{
	double number = *out;
	int status = read_number(object, key, min, max, true, &number);

	*out = (unsigned)number;
	return status;
}

int
nuca_field_set(const json_t *object, const char *key, unsigned limit, cpu_set_t *out)
{
	const json_t *list = json_object_get(object, key);
	bool valid = list == NULL || json_is_null(list) || json_is_array(list);

	for (size_t i = 0; valid && i < json_array_size(list); i++) {
		valid = is_within(json_array_get(list, i), 0, limit - 1, true);
		if (valid)
			CPU_SET((size_t)json_number_value(json_array_get(list, i)), out);
	}
	return valid ? 0
		     : nuca_fail(EINVAL, "\"%s\" must be a list such as [0, 1] of numbers below %u",
				 key, limit);
}

int
nuca_field_name(const json_t *entry, size_t index, char name[NUCA_TENANT_NAME_MAX])
{
	const char *given = json_string_value(json_object_get(entry, "name"));
	/* This is longer than any valid name, so that cutting a long one cannot make it valid. */
	struct nuca_label copy;

	if (given == NULL)
		return nuca_fail(EINVAL, "tenant %zu is not an object with a \"name\" in quotes",
				 index + 1);
	snprintf(copy.text, sizeof(copy.text), "%s", given);
	given = nuca_trim(copy.text);
	if (nuca_tenant_check_name(given) < 0)
		return nuca_fail(EINVAL, "entry %zu: %s", index + 1, nuca_last_error());
	memcpy(name, given, strlen(given) + 1);
	return 0;
}

static int
check_document(const json_t *document)
{
	size_t count = json_array_size(json_object_get(document, "tenants"));
	unsigned format = NUCA_PLAN_FORMAT;

	if (nuca_field_uint(document, "format", 1, INT32_MAX, &format) < 0)
		return -EINVAL;
	if (format != NUCA_PLAN_FORMAT)
		return nuca_fail(EINVAL, "format %u is newer than this nucaslice, which reads %d",
				 format, NUCA_PLAN_FORMAT);
	if (count == 0 || count > NUCA_MAX_TENANTS)
		return nuca_fail(EINVAL, "\"tenants\" must be a list of 1 to %d tenants",
				 NUCA_MAX_TENANTS);
	return 0;
}

json_t *
nuca_read_tenants_json(const char *path)
{
	json_t *document = nuca_read_json(path, MAX_FILE_BYTES);

	if (document == NULL)
		return NULL;
	if (json_object_get(document, "tenants") == NULL &&
	    (json_object_get(document, "name") || json_object_get(document, "misses")))
		document = json_pack("{s:[o]}", "tenants", document);
	if (check_document(document) == 0)
		return document;
	json_decref(document);
	return nuca_fail_null(EINVAL, "%s: %s", path, nuca_last_error());
}
