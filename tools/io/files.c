/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads JSON files, and writes files through a temporary name and a rename. */
#include "io/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/json.h"

json_t *
nuca_read_json(const char *path, size_t limit)
{
	char *text = nuca_read_text(path, limit);
	json_t *document;

	if (text == NULL)
		return NULL;
	document = nuca_parse_json(path, text);
	free(text);
	return document;
}

static int
open_temporary(struct nuca_output *output)
{
	uint64_t seed = nuca_now_ns() ^ (uint64_t)getpid() << 32;

	snprintf(output->temporary, sizeof(output->temporary), "%s.%08x.part", output->path,
		 (unsigned)nuca_random(&seed));
	output->stream = fopen(output->temporary, "wxe");
	return output->stream != NULL ? 0 : nuca_fail_on_path(output->path);
}

int
nuca_output_open(struct nuca_output *output, const char *path)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;

	*output = (struct nuca_output){0};
	if (*path == '\0' || strlen(path) >= sizeof(output->path))
		return nuca_fail(EINVAL, "'%.80s' is not a file name", path);
	/* Replace what a symbolic link points to, not the link. */
	if (!exists || !S_ISREG(old.st_mode) || realpath(path, output->path) == NULL)
		snprintf(output->path, sizeof(output->path), "%s", path);
	if (exists && !S_ISREG(old.st_mode)) {
		output->stream = fopen(path, "we");
		return output->stream != NULL ? 0 : nuca_fail_on_path(path);
	}
	if (open_temporary(output) < 0)
		return -errno;
	if (exists)
		fchmod(fileno(output->stream), old.st_mode & 0777);
	return 0;
}

int
nuca_output_commit(struct nuca_output *output)
{
	bool renamed = *output->temporary != '\0';
	int status = 0;

	if (fflush(output->stream) != 0 || ferror(output->stream) ||
	    (renamed && fsync(fileno(output->stream)) != 0))
		status = nuca_fail_on_path(output->path);
	if (fclose(output->stream) != 0 && status == 0)
		status = nuca_fail_on_path(output->path);
	output->stream = NULL;
	if (renamed && status == 0 && rename(output->temporary, output->path) != 0)
		status = nuca_fail_on_path(output->path);
	if (renamed && status < 0)
		unlink(output->temporary);
	return status;
}

void
nuca_output_abandon(struct nuca_output *output)
{
	if (output->stream == NULL)
		return;
	fclose(output->stream);
	output->stream = NULL;
	if (*output->temporary != '\0')
		unlink(output->temporary);
}

int
nuca_write_json(const char *path, const json_t *document)
{
	struct nuca_output output;
	int status = nuca_output_open(&output, path);

	if (status < 0)
		return status;
	if (json_dumpf(document, output.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) != 0) {
		status = nuca_fail_on_path(path);
		nuca_output_abandon(&output);
		return status;
	}
	fputc('\n', output.stream);
	return nuca_output_commit(&output);
}

bool
nuca_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int
nuca_make_parents(const char *path)
{
	char folder[4096];

	snprintf(folder, sizeof(folder), "%s", path);
	for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		if (mkdir(folder, 0777) != 0 && errno != EEXIST)
			return nuca_fail_on_path(folder);
		*slash = '/';
	}
	return 0;
}
