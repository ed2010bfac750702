/* SPDX-License-Identifier: BSD-3-Clause */
/* The names of our environment variables. */
#ifndef NUCA_VARIABLES_H
#define NUCA_VARIABLES_H

/* The names of the settings' variables, without the prefix. */
#define NUCA_SETTING_COUNT 11
extern const char *const nuca_setting_names[NUCA_SETTING_COUNT];

/*
 * Logs a warning for each variable that looks like one of ours but is not, with the nearest name.
 * Only the first call that finds a log hook does so. It does not allocate.
 */
void nuca_warn_of_unknown_variables(void);

#endif
