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
 * Loads a shipped or imported profile by its name, or else a file by its path. Release it with
 * nuca_profile_free(). NULL with ENOENT if there is none, EINVAL if it is malformed, and ENOTSUP if
 * its format is newer than the library. Some shipped profiles lack their table until it is
 * imported: they load, but nuca_profile_slice() fails.
 */
struct nuca_profile *nuca_profile_load(const char *path_or_name);

/* Accepts NULL. */
void nuca_profile_free(struct nuca_profile *profile);

/* Valid until the profile is freed. */
const char *nuca_profile_name(const struct nuca_profile *profile);

/* 0 if the profile has neither a hash nor page patterns. */
unsigned nuca_profile_slice_count(const struct nuca_profile *profile);

/*
 * The slice that holds an address. -ENODATA if the profile lacks a hash or its table, and -ERANGE
 * for an address above the range that the hash was validated for.
 */
int nuca_profile_slice(const struct nuca_profile *profile, uint64_t physical_address);

/*
 * The cycles that a load from `slice` takes on `cpu`, which is the kernel's number. -ENODATA if the
 * profile has no latencies for that CPU, and -EINVAL if it has no such slice.
 */
int nuca_profile_latency(const struct nuca_profile *profile, unsigned cpu, unsigned slice,
			 double *cycles);

#ifdef __cplusplus
}
#endif

#endif
