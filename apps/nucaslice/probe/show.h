/* SPDX-License-Identifier: BSD-3-Clause */
/* What `nucaslice probe` prints for people. */
#ifndef PROBE_SHOW_H
#define PROBE_SHOW_H

#include "measure/verdict.h"

void show_findings(const struct nuca_profile *profile, const struct nuca_machine_info *info);
/* In colour on a terminal, unless NO_COLOR is set. */
void show_heat_map(const struct nuca_profile *profile, const struct nuca_machine_info *info);
void show_verdict(const struct nuca_profile_verdict *verdict);

/* Draws a progress bar. It fits the `progress` callback of the probe. */
void show_probe_progress(void *context, const char *stage, double fraction);

#endif
