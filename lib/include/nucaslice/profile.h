/* SPDX-License-Identifier: BSD-3-Clause */
/* Profiles: which slice holds a physical address, and how far each slice is from each CPU. */
#ifndef NUCASLICE_PROFILE_H
#define NUCASLICE_PROFILE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Never changes once loaded, so any number of threads may read one. */
struct nuca_profile;

/*
 * By the name of a shipped or imported profile, or else by path; release it with
 * nuca_profile_free(). NULL with ENOENT if there is none, EINVAL if it is malformed, and ENOTSUP
 * if its format is newer than the library. Some shipped profiles lack their table until it is
 * imported: they load, but nuca_profile_slice() fails.
 */
struct nuca_profile *nuca_profile_load(const char *path_or_name);

/* Accepts NULL. */
void nuca_profile_free(struct nuca_profile *profile);

/* Valid until the profile is freed. */
const char *nuca_profile_name(const struct nuca_profile *profile);

/* 0 if the profile has no hash. */
unsigned nuca_profile_slice_count(const struct nuca_profile *profile);

/* -ENODATA without a hash and its table; -ERANGE above the range that it was validated for. */
int nuca_profile_slice(const struct nuca_profile *profile, uint64_t physical_address);

/* Cycles from an OS CPU number to a slice. -ENODATA if the CPU has no row; -EINVAL. */
int nuca_profile_latency(const struct nuca_profile *profile, unsigned cpu, unsigned slice,
			 double *cycles);

#ifdef __cplusplus
}
#endif

#endif
