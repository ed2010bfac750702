/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds profiles: those built into the library, and those in the configuration folders. */
#include <stdlib.h>
#include <unistd.h>

#include "profile/profile.h"
#include "profile/shipped.h"
#include "util/file.h"
#include "util/text.h"

#define PROBED_FILE "profile.json"

static const struct {
	const char *name, *text;
} shipped[] = {SHIPPED_PROFILES};

static int
join_path(char *path, size_t room, const char *base, size_t length, const char *folder,
	  const char *file)
{
	if ((size_t)snprintf(path, room, "%.*s/%s/%s", (int)length, base, folder, file) >= room)
		return nuca_fail(ENAMETOOLONG, "%.80s: the configuration path is too long", base);
	return 0;
}

static int
user_path(const char *file, char *path, size_t room)
{
	const char *base = secure_getenv("XDG_CONFIG_HOME");

	if (base != NULL && *base != '\0')
		return join_path(path, room, base, strlen(base), "nucaslice", file);
	base = secure_getenv("HOME");
	if (base == NULL || *base == '\0')
		return nuca_fail(ENOENT, "neither XDG_CONFIG_HOME nor HOME is set");
	return join_path(path, room, base, strlen(base), ".config/nucaslice", file);
}

static int
system_path(const char *file, char *path, size_t room)
{
	return join_path(path, room, "", 0, "etc/nucaslice", file);
}

bool
nuca_config_next(struct nuca_config_search *search, const char *file)
{
	if (search->rest == NULL) {
		const char *folders = secure_getenv("XDG_CONFIG_DIRS");

		search->rest = folders != NULL && *folders != '\0' ? folders : "/etc/xdg";
		if (user_path(file, search->path, sizeof(search->path)) == 0)
			return true;
	}
	while (*(search->rest += strspn(search->rest, ":")) != '\0') {
		const char *base = search->rest;
		size_t length = strcspn(base, ":");

		search->rest += length;
		if (join_path(search->path, sizeof(search->path), base, length, "nucaslice",
			      file) == 0)
			return true;
	}
	if (search->ended)
		return false;
	search->ended = true;
	return system_path(file, search->path, sizeof(search->path)) == 0;
}

int
nuca_profile_default_path(bool system, char *path, size_t room)
{
	return (system ? system_path : user_path)(PROBED_FILE, path, room);
}

static struct nuca_label
named_file(const char *name)
{
	struct nuca_label file;

	snprintf(file.text, sizeof(file.text), NUCA_PROFILE_FOLDER "/%s.json", name);
	return file;
}

int
nuca_profile_named_path(bool system, const char *name, char *path, size_t room)
{
	if (strchr(name, '/') != NULL)
		return nuca_fail(EINVAL, "'%s' cannot name a profile: it has a slash", name);
	return (system ? system_path : user_path)(named_file(name).text, path, room);
}

static struct nuca_profile *
load_file(const char *path)
{
	char *text = nuca_read_text(path, NUCA_PROFILE_MAX_BYTES);
	struct nuca_profile *profile = text != NULL ? nuca_profile_parse(path, text) : NULL;

	free(text);
	return profile;
}

static bool
find_imported(const char *name, struct nuca_config_search *search)
{
	while (nuca_config_next(search, named_file(name).text))
		if (access(search->path, F_OK) == 0)
			return true;
	return false;
}

unsigned
nuca_shipped_count(void)
{
	return NUCA_COUNT(shipped);
}

const char *
nuca_shipped_name(unsigned index)
{
	return shipped[index].name;
}

struct nuca_profile *
nuca_shipped_original(unsigned index)
{
	if (index >= NUCA_COUNT(shipped))
		return nuca_fail_null(ENOENT, "there is no shipped profile number %u", index);
	return nuca_profile_parse(shipped[index].name, shipped[index].text);
}

struct nuca_profile *
nuca_shipped_load(unsigned index)
{
	struct nuca_config_search search = {0};

	if (index < NUCA_COUNT(shipped) && find_imported(shipped[index].name, &search)) {
		struct nuca_profile *imported = load_file(search.path);

		if (imported != NULL)
			return imported;
		/* The user did not name this profile, so a broken file must not end the search. */
		nuca_log(NUCA_LOG_WARNING, "ignoring %s", nuca_last_error());
	}
	return nuca_shipped_original(index);
}

struct nuca_profile *
nuca_profile_load(const char *path_or_name)
{
	const char *names[NUCA_COUNT(shipped)];
	struct nuca_config_search search = {0};
	int index;

	if (strchr(path_or_name, '/') != NULL)
		return load_file(path_or_name);
	for (unsigned i = 0; i < NUCA_COUNT(shipped); i++)
		names[i] = shipped[i].name;
	index = nuca_parse_choice("profile", path_or_name, names, NUCA_COUNT(names));
	if (find_imported(index >= 0 ? names[index] : path_or_name, &search))
		return load_file(search.path);
	if (index >= 0)
		return nuca_shipped_original((unsigned)index);
	if (access(path_or_name, F_OK) == 0)
		return load_file(path_or_name);
	return nuca_fail_null(ENOENT,
			      "%.200s: no such file, and no profile of that name in `nucaslice "
			      "profile list`",
			      path_or_name);
}

/*
 * A hash of the machine's id. machine-id(5) asks that the id stay private, and people share
 * profiles.
 */
static uint64_t
host_key(void)
{
	char *id = nuca_read_text("/etc/machine-id", NUCA_KIB), salted[128];
	uint64_t key = 0;

	if (id != NULL && *nuca_trim(id) != '\0') {
		snprintf(salted, sizeof(salted), "nucaslice %s", nuca_trim(id));
		key = nuca_checksum(salted, strlen(salted));
	}
	free(id);
	return key;
}

void
nuca_origin_of(const struct nuca_machine *machine, struct nuca_origin *origin)
{
	*origin = (struct nuca_origin){
		.id = machine->info.id,
		.guest = machine->info.guest,
		.cpu_count = machine->info.cpu_count,
		.llc_bytes = machine->info.llc.bytes,
		.host = host_key(),
	};
}

/* Why a profile that was measured `there` is not valid `here`, or NULL if it is. */
static const char *
mismatch(const struct nuca_origin *there, const struct nuca_origin *here)
{
	if (*there->id.vendor == '\0')
		return "it does not say which machine it is of";
	if (!nuca_same_cpu(&there->id, &here->id))
		return "it is of another CPU model";
	if (there->guest != here->guest)
		return there->guest ? "it is of a guest" : "it is of a machine that is no guest";
	if (there->cpu_count != here->cpu_count || there->llc_bytes != here->llc_bytes)
		return "it is of a machine with another CPU count or cache size";
	/* Chips of one model have different slices disabled, so compare hosts that have an id. */
	if (there->host != 0 && here->host != 0 && there->host != here->host)
		return "it is of another machine";
	return NULL;
}

struct nuca_profile *
nuca_profile_find(const struct nuca_machine *machine)
{
	struct nuca_config_search search = {0};
	struct nuca_origin here;

	nuca_origin_of(machine, &here);
	while (nuca_config_next(&search, PROBED_FILE)) {
		struct nuca_profile *profile;
		const char *why;

		if (access(search.path, F_OK) != 0)
			continue;
		profile = load_file(search.path);
		if (profile == NULL)
			return NULL;
		why = mismatch(&profile->origin, &here);
		if (why == NULL)
			return profile;
		nuca_log(NUCA_LOG_WARNING, "ignoring %s: %s; run `nucaslice probe` again",
			 search.path, why);
		nuca_profile_free(profile);
	}
	return nuca_fail_null(ENOENT, "this machine has no profile: run `nucaslice probe`");
}
