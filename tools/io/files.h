/* SPDX-License-Identifier: BSD-3-Clause */
/* JSON files, and output files that a failure cannot leave half written. */
#ifndef NUCA_IO_FILES_H
#define NUCA_IO_FILES_H

#include <jansson.h>
#include <stdio.h>

#include "util/file.h"

/* As nuca_read_text(), then parsed. Errors give the line and column. */
json_t *nuca_read_json(const char *path, size_t limit);

/* A file that takes the place of `path` only when it is complete. */
struct nuca_output {
	FILE *stream;
	char path[4096];
	char temporary[4128]; /* empty for a device or a pipe, which is written directly */
};

int nuca_output_open(struct nuca_output *output, const char *path);
/* Both close the stream. After a failed commit, as after abandon, the old file is untouched. */
int nuca_output_commit(struct nuca_output *output);
void nuca_output_abandon(struct nuca_output *output);

int nuca_write_json(const char *path, const json_t *document);

/* Whether both paths lead to one regular file, by whatever links. */
bool nuca_same_file(const char *one, const char *other);

/* Creates the folders that lead to the file `path`. */
int nuca_make_parents(const char *path);

#endif
