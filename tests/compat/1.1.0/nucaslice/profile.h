/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_PROFILE_H
#define NUCASLICE_PROFILE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nuca_profile;

struct nuca_profile *nuca_profile_load(const char *path_or_name);

void nuca_profile_free(struct nuca_profile *profile);

const char *nuca_profile_name(const struct nuca_profile *profile);

unsigned nuca_profile_slice_count(const struct nuca_profile *profile);

int nuca_profile_slice(const struct nuca_profile *profile, uint64_t physical_address);

int nuca_profile_latency(const struct nuca_profile *profile, unsigned cpu, unsigned slice,
			 double *cycles);

#ifdef __cplusplus
}
#endif

#endif
