/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a whole text file, in whichever encoding and line endings an editor saved it. */
#ifndef NUCA_FILE_H
#define NUCA_FILE_H

#include <string.h>

#include "util/util.h"

/*
 * The text of a file of at most `limit` bytes, for the caller to free(). A byte-order mark is
 * dropped, UTF-16 becomes UTF-8, and every line ends in a bare \n. "-" is standard input.
 */
char *nuca_read_text(const char *path, size_t limit);

/* As nuca_fail(), for a system call that has just failed on `path` and set errno. */
static inline int
nuca_fail_on_path(const char *path)
{
	return nuca_fail(errno, "%s: %s", path, strerror(errno));
}

#endif
