/* SPDX-License-Identifier: BSD-3-Clause */
/* The latest results of each benchmark, kept in the user's cache folder for `nucaslice report`. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "profile/profile.h"
#include "report/document.h"
#include "util/file.h"

json_t *
describe_host(void)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_origin origin;
	char host[17];

	if (machine == NULL)
		return json_object();
	nuca_origin_of(machine, &origin);
	snprintf(host, sizeof(host), "%016" PRIx64, origin.host);
	return json_pack("{s:o*, s:s, s:i, s:i, s:b, s:i, s:I, s:s}", "name",
			 json_string(machine->info.name), "vendor", origin.id.vendor, "family",
			 origin.id.family, "model", origin.id.model, "guest", origin.guest, "cpus",
			 origin.cpu_count, "llc_bytes", (json_int_t)origin.llc_bytes, "host", host);
}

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
	char path[PATH_MAX];
	int status = cache_folder(path, sizeof(path) - NAME_MAX);

	if (status < 0)
		return status;
	nuca_append(path, sizeof(path), "/bench-%.64s.json", text_at(document, "bench"));
	status = nuca_make_parents(path);
	return status < 0 ? status : nuca_write_json(path, document);
}
