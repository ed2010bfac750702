/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and frees profiles, and answers questions about one. */
#include "profile/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

struct nuca_profile *
nuca_profile_create(const char *name)
{
	struct nuca_profile *profile = calloc(1, sizeof(*profile));

	if (profile == NULL || (profile->notes = json_object()) == NULL) {
		free(profile);
		return nuca_fail_null(ENOMEM, "no memory for a profile");
	}
	snprintf(profile->name, sizeof(profile->name), "%s", name);
	profile->hash.top_bit = 63;
	return profile;
}

void
nuca_profile_free(struct nuca_profile *profile)
{
	int caller_errno = errno;

	if (profile == NULL)
		return;
	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++)
		free(profile->latency[cpu]);
	free(profile->hash.table);
	json_decref(profile->notes);
	free(profile);
	errno = caller_errno;
}

const char *
nuca_profile_name(const struct nuca_profile *profile)
{
	return profile->name;
}

unsigned
nuca_profile_slice_count(const struct nuca_profile *profile)
{
	return profile->hash.slices;
}

static int
no_addresses(const struct nuca_profile *profile)
{
	return nuca_fail(ENODATA, "profile %s has no hash: its slices are found by page patterns",
			 profile->name);
}

int
nuca_profile_slice(const struct nuca_profile *profile, uint64_t physical_address)
{
	int status = profile->hash.by_patterns ? no_addresses(profile)
					       : nuca_profile_check_table(profile);

	if (status < 0)
		return status;
	if (!nuca_hash_covers(&profile->hash, physical_address))
		return nuca_fail(ERANGE,
				 "%#" PRIx64
				 " is above address bit %u, the highest that profile %s "
				 "was validated for",
				 physical_address, profile->hash.top_bit, profile->name);
	return (int)nuca_hash_slice(&profile->hash, physical_address);
}

int
nuca_profile_latency(const struct nuca_profile *profile, unsigned cpu, unsigned slice,
		     double *cycles)
{
	if (slice >= profile->hash.slices)
		return nuca_fail(EINVAL, "profile %s has no slice %u", profile->name, slice);
	if (cpu >= NUCA_MAX_CPUS || profile->latency[cpu] == NULL)
		return nuca_fail(ENODATA, "profile %s has no latencies for CPU %u", profile->name,
				 cpu);
	*cycles = profile->latency[cpu][slice];
	return 0;
}

const char *
nuca_profile_note(const struct nuca_profile *profile, const char *group, const char *key)
{
	const json_t *object = group ? json_object_get(profile->notes, group) : profile->notes;
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

int
nuca_profile_check_table(const struct nuca_profile *profile)
{
	const json_t *source = json_object_get(profile->notes, "source"), *file;
	char files[512] = "";
	size_t i;

	if (profile->hash.slices == 0)
		return nuca_fail(ENODATA, "profile %s has no hash", profile->name);
	if (profile->hash.table != NULL || profile->hash.patterns != NULL)
		return 0;
	if (profile->hash.by_patterns)
		return no_addresses(profile);
	json_array_foreach(json_object_get(source, "table_files"), i, file)
		if (json_is_string(file))
			nuca_append(files, sizeof(files), " %s", json_string_value(file));
	if (*files == '\0')
		return nuca_fail(ENODATA,
				 "profile %s has no hash.table: add one, or make a profile with "
				 "`nucaslice probe` or `nucaslice profile import`",
				 profile->name);
	return nuca_fail(ENODATA,
			 "profile %s has no table yet: clone %s and there run `nucaslice profile "
			 "import%s`",
			 profile->name, nuca_profile_note(profile, "source", "url"), files);
}

bool
nuca_profile_matches(const struct nuca_profile *profile, const struct nuca_cpu_id *id)
{
	for (unsigned i = 0; i < profile->match_count; i++)
		if (nuca_same_cpu(&profile->matches[i], id))
			return true;
	return false;
}
