/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/file.h"

#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/text.h"

static int
fail_on(const char *path)
{
	return nuca_fail(errno, "%s: %s", path, strerror(errno));
}

/* The result has room for a terminator after `*size` bytes. */
static char *
read_stream(FILE *stream, const char *path, size_t limit, size_t *size)
{
	char *bytes = NULL;

	*size = 0;
	for (size_t room = 16 * NUCA_KIB;; room *= 2) {
		char *grown = realloc(bytes, room + 1);

		if (grown == NULL) {
			fail_on(path);
			break;
		}
		bytes = grown;
		*size += fread(bytes + *size, 1, room - *size, stream);
		if (ferror(stream)) {
			fail_on(path);
			break;
		}
		if (*size > limit) {
			nuca_fail(EFBIG, "%s: larger than the limit of %s", path,
				  nuca_format_size(limit).text);
			break;
		}
		if (*size < room)
			return bytes;
	}
	free(bytes);
	return NULL;
}

static char *
from_utf16(char *bytes, const char *path, size_t *size)
{
	size_t room = *size * 2, left = room;
	char *text = malloc(room + 1), *end = text;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool opened = converter != (iconv_t)-1;
	bool done =
		text != NULL && opened && iconv(converter, &bytes, size, &end, &left) != (size_t)-1;

	if (opened)
		iconv_close(converter);
	if (!done) {
		free(text);
		return nuca_fail_null(EINVAL, "%s: cannot be read as UTF-16; save it as UTF-8",
				      path);
	}
	*size = room - left;
	return text;
}

static void
tidy_text(char *text, size_t size)
{
	size_t from = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	size_t to = 0;

	for (; from < size; from++) {
		if (text[from] != '\r')
			text[to++] = text[from];
		else if (from + 1 == size || text[from + 1] != '\n')
			text[to++] = '\n';
	}
	text[to] = '\0';
}

char *
nuca_read_text(const char *path, size_t limit)
{
	FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	size_t size;
	char *text;

	if (stream == NULL) {
		fail_on(path);
		return NULL;
	}
	text = read_stream(stream, path, limit, &size);
	if (stream != stdin)
		fclose(stream);
	if (text != NULL && size >= 2 &&
	    (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0)) {
		char *wide = text;

		text = from_utf16(wide, path, &size);
		free(wide);
	}
	if (text == NULL)
		return NULL;
	if (memchr(text, 0, size) != NULL) {
		free(text);
		return nuca_fail_null(EINVAL, "%s: not a text file", path);
	}
	tidy_text(text, size);
	return text;
}

json_t *
nuca_read_json(const char *path, size_t limit)
{
	char *text = nuca_read_text(path, limit);
	json_error_t error;
	json_t *document;

	if (text == NULL)
		return NULL;
	document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
	free(text);
	if (document == NULL)
		nuca_fail(EINVAL, "%s:%d:%d: not valid JSON: %s", path, error.line, error.column,
			  error.text);
	return document;
}

static int
open_temporary(struct nuca_output *output)
{
	uint64_t seed = nuca_now_ns() ^ (uint64_t)getpid() << 32;

	snprintf(output->temporary, sizeof(output->temporary), "%s.%08x.part", output->path,
		 (unsigned)nuca_random(&seed));
	output->stream = fopen(output->temporary, "wxe");
	return output->stream != NULL ? 0 : fail_on(output->path);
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
		return output->stream != NULL ? 0 : fail_on(path);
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
		status = fail_on(output->path);
	if (fclose(output->stream) != 0 && status == 0)
		status = fail_on(output->path);
	output->stream = NULL;
	if (renamed && status == 0 && rename(output->temporary, output->path) != 0)
		status = fail_on(output->path);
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
		status = fail_on(path);
		nuca_output_abandon(&output);
		return status;
	}
	fputc('\n', output.stream);
	return nuca_output_commit(&output);
}

int
nuca_make_parents(const char *path)
{
	char folder[4096];

	snprintf(folder, sizeof(folder), "%s", path);
	for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		if (mkdir(folder, 0777) != 0 && errno != EEXIST)
			return fail_on(folder);
		*slash = '/';
	}
	return 0;
}
