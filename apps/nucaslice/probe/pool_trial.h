/* SPDX-License-Identifier: BSD-3-Clause */
/* The probe's last step: whether steering pays on the packet path. */
#ifndef PROBE_POOL_TRIAL_H
#define PROBE_POOL_TRIAL_H

#include "profile/profile.h"

/*
 * Forwards packets on this machine with pools that steer by `profile` in several ways, and with
 * pools that do not. It notes the figures in the profile, and sets its pool_policy and pool_layout
 * only if one way clearly wins and loses nowhere. Unless `patient`, it fails where pools take long
 * to place.
 */
int measure_pool_policy(struct nuca_profile *profile, bool patient);

#endif
