/* SPDX-License-Identifier: BSD-3-Clause */
/* What unit tests share. Include it in place of cmocka.h. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "util/util.h"

#ifdef __cplusplus
extern "C" {
#endif

/* cmocka 2 deprecates checks whose replacements cmocka 1 lacks. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>

/* cmocka's failures do not return, which the static analyser cannot see for itself. */
#define require(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fail_msg("%s (last error: %s)", #condition, nuca_last_error());            \
			__builtin_trap();                                                          \
		}                                                                                  \
	} while (0)

#define skip_because(reason)                                                                       \
	do {                                                                                       \
		print_message("skipped: %s\n", reason);                                            \
		skip();                                                                            \
		__builtin_trap();                                                                  \
	} while (0)

#define UNUSED __attribute__((unused))

/* Fails unless nuca_last_error() contains `words`. */
void assert_error_mentions(const char *words);

/* Paths returned below stay valid until the program ends, when the scratch folder is removed. */
const char *scratch_path(const char *name);
const char *scratch_file(const char *name, const char *text);

/* A file in the `shared` folder beside the checkout. Skips the test if it is not there. */
const char *shared_path(const char *name);

#ifdef __cplusplus
}
#endif

#endif
