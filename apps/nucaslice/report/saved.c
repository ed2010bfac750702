/* SPDX-License-Identifier: BSD-3-Clause */
/* Results in files. The latest of each benchmark are kept in the user's cache folder. */
#include "report/saved.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/files.h"
#include "util/text.h"

#define MAX_FILE_BYTES (16 * NUCA_MIB)

static int
cache_folder(char *path, size_t room)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	int length;

	if (cache != NULL && *cache == '/')
		length = snprintf(path, room, "%s/nucaslice", cache);
	else if (home != NULL && *home == '/')
		length = snprintf(path, room, "%s/.cache/nucaslice", home);
	else
		return nuca_fail(ENOENT, "neither XDG_CACHE_HOME nor HOME names a folder");
	if ((size_t)length >= room)
		return nuca_fail(ENAMETOOLONG, "the cache folder's name is too long");
	return 0;
}

int
save_results(const json_t *document)
{
	const char *name = text_at(document, "name");
	char path[PATH_MAX];
	int status = cache_folder(path, sizeof(path) - NAME_MAX);

	if (status < 0)
		return status;
	nuca_append(path, sizeof(path), "/bench-%.64s%s%.128s.json", text_at(document, "bench"),
		    *name != '\0' ? "-" : "", name);
	status = nuca_make_parents(path);
	return status < 0 ? status : nuca_write_json(path, document);
}

int
add_results_file(json_t *all, const char *path)
{
	json_t *document = nuca_read_json(path, MAX_FILE_BYTES);
	int status = document != NULL ? 0 : nuca_set_errno(errno);

	if (status == 0 && check_results(document) < 0)
		status = nuca_fail(EINVAL, "%s: %s", path, nuca_last_error());
	if (status == 0 && json_array_append(all, document) < 0)
		status = nuca_fail(ENOMEM, "no memory for %s", path);
	json_decref(document);
	return status;
}

/* Whether the last document is of this machine, and no earlier one is of the same benchmark. */
static bool
is_wanted(const json_t *all, const json_t *host, const char *path)
{
	const json_t *last = json_array_get(all, json_array_size(all) - 1), *other;

	if (!json_equal(json_object_get(last, "machine"), host)) {
		nuca_log(NUCA_LOG_WARNING, "ignoring %s: it is of another machine", path);
		return false;
	}
	for (size_t i = 0; (other = json_array_get(all, i)) != last; i++)
		if (strcmp(text_at(other, "bench"), text_at(last, "bench")) == 0 &&
		    strcmp(text_at(other, "name"), text_at(last, "name")) == 0)
			return false;
	return true;
}

static int
is_saved_file(const struct dirent *entry)
{
	return fnmatch("bench-*.json", entry->d_name, 0) == 0;
}

void
add_saved_results(json_t *all)
{
	char folder[PATH_MAX - NAME_MAX - 1], path[PATH_MAX];
	struct dirent **entries = NULL;
	json_t *host = describe_host();
	int count = 0;

	if (cache_folder(folder, sizeof(folder)) == 0)
		count = scandir(folder, &entries, is_saved_file, alphasort);
	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		if (add_results_file(all, path) < 0)
			nuca_log(NUCA_LOG_WARNING, "ignoring %s", nuca_last_error());
		else if (!is_wanted(all, host, path))
			json_array_remove(all, json_array_size(all) - 1);
		free(entries[i]);
	}
	free(entries);
	json_decref(host);
}
