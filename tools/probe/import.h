/* SPDX-License-Identifier: BSD-3-Clause */
/* Hashes in the forms in which others have published them. */
#ifndef NUCA_IMPORT_H
#define NUCA_IMPORT_H

#include "profile/profile.h"

#define NUCA_IMPORT_MAX_FILES 2
#define NUCA_IMPORT_NAME "imported" /* of a hash that is not shipped */

struct nuca_import_text {
	const char *source; /* names it in errors */
	const char *text;
};

/*
 * One text is a Slice+Slice Baby function; two are McCalpin's masks and base sequence, in either
 * order. A shipped hash keeps its name, credit, matches and range.
 */
struct nuca_profile *nuca_import_texts(const struct nuca_import_text *texts, unsigned count);
struct nuca_profile *nuca_import_files(const char *const *paths, unsigned count);

#endif
