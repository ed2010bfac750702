/* SPDX-License-Identifier: BSD-3-Clause */
/* --save: records in the profile whether steering pools won. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "compare/compare.h"
#include "io/files.h"
#include "probe/write.h"
#include "steering/steps.h"

static bool
same_origin(const struct nuca_origin *a, const struct nuca_origin *b)
{
	return nuca_same_cpu(&a->id, &b->id) && a->guest == b->guest &&
	       a->cpu_count == b->cpu_count && a->llc_bytes == b->llc_bytes && a->host == b->host;
}

/* Finds which of the configuration folders holds the profile that pools use. */
static int
find_probed(char *path)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_profile *used = machine != NULL ? nuca_profile_find(machine) : NULL;
	struct nuca_config_search search = {0};
	bool found = false;

	if (used == NULL)
		return nuca_set_errno(errno);
	while (!found && nuca_config_next(&search, "profile.json")) {
		struct nuca_profile *each = nuca_profile_load(search.path);

		found = each != NULL && same_origin(&each->origin, &used->origin);
		nuca_profile_free(each);
	}
	nuca_profile_free(used);
	snprintf(path, PATH_MAX, "%s", search.path);
	return found ? 0 : nuca_fail(ENOENT, "this machine's profile has just changed");
}

int
find_profile_to_save(char path[PATH_MAX])
{
	struct nuca_settings settings;
	struct nuca_output output;
	int status = nuca_settings_from_env(&settings);

	if (status < 0)
		return status;
	snprintf(path, PATH_MAX, "%s", settings.profile);
	/* By now, a profile that is a file has its full path. */
	if (*path == '\0')
		status = find_probed(path);
	else if (*path != '/')
		status = nuca_fail(EINVAL, "the profile '%s' is not a file; give a path", path);
	if (status == 0)
		status = nuca_output_open(&output, path);
	if (status < 0)
		return nuca_fail(-status, "--save: %s", nuca_last_error());
	nuca_output_abandon(&output);
	return 0;
}

static bool
always_steered_by(const struct comparison *comparison, const struct nuca_profile *profile)
{
	/* With no hash, pools find the slices by page patterns, and name no profile. */
	const char *name = profile->hash.table != NULL ? profile->name : "";

	for (unsigned round = 0; round < comparison->rounds; round++)
		if (round_counts(comparison, round, STEERED) &&
		    strcmp(comparison->trials[round][STEERED].pools.profile, name) != 0)
			return false;
	return true;
}

/* The policy `auto` may decline to steer in spite of a saved win, so this asks it. */
static void
tell_outcome(const struct nuca_profile *profile, const char *path)
{
	struct nuca_settings settings;
	struct nuca_steering_conf conf = {.settings = &settings, .for_pool = true};
	char reason[NUCA_REASON_MAX];

	nuca_settings_default(&settings);
	if (profile->pool_policy == NUCA_POLICY_AUTO) {
		cli_say("saved in %s: pools no longer steer by default", path);
		return;
	}
	cli_say("saved in %s: pool_policy is %s", path, nuca_policy_name(profile->pool_policy));
	if (nuca_auto_policy(profile, &conf, reason) == NUCA_POLICY_SPREAD)
		cli_say("pools still do not steer by default: %s", reason);
}

static int
update(const struct comparison *comparison, struct nuca_profile *profile, const char *path)
{
	struct nuca_program_evidence evidence = steering_evidence(comparison);
	int status;

	if (!always_steered_by(comparison, profile)) {
		cli_say("nothing is saved: the pools did not steer by profile %s", profile->name);
		return 0;
	}
	status = nuca_record_program_evidence(profile, &evidence);
	if (status == 0)
		cli_say("nothing is saved: steering did not clearly win");
	if (status > 0 && (status = nuca_profile_save(profile, path)) == 0)
		tell_outcome(profile, path);
	return status;
}

int
save_evidence(const struct comparison *comparison, const char *path)
{
	struct nuca_profile *profile;
	int status;

	if (comparison->subjects < SUBJECTS) {
		cli_say("nothing is saved: steering was not compared");
		return 0;
	}
	profile = nuca_profile_load(path);
	if (profile == NULL)
		return nuca_set_errno(errno);
	status = update(comparison, profile, path);
	nuca_profile_free(profile);
	return status;
}
