/* SPDX-License-Identifier: BSD-3-Clause */
/* From virtual addresses to the addresses, and so the slices, that the cache sees. */
#ifndef NUCA_LOCATE_H
#define NUCA_LOCATE_H

#include "place/place.h"
#include "profile/profile.h"

#define NUCA_COLOR_UNKNOWN 255

struct nuca_timing_limits;

/*
 * Whether the address bits in `bits` can be known here. Those inside a page always can. Others
 * give -EPERM without the privilege, and -EREMOTE in a guest.
 */
int nuca_locate_check(const struct nuca_machine *machine, uint64_t bits);

/*
 * The slice of each of `count` lines from the aligned `start`: NUCA_SLICE_UNKNOWN for a page that
 * is absent, lies above the hash's validated range, or fits no pattern. Fails as
 * nuca_locate_check() does, or by page patterns as nuca_patterns_locate() does.
 */
int nuca_locate_slices(const struct nuca_machine *machine, const struct nuca_hash *hash,
		       const void *start, size_t count, uint8_t *slices);

/*
 * The same, but treats a guest's physical addresses as the host's, for a user whose named profile
 * says that they are. Even after a failure, every line has its slice or NUCA_SLICE_UNKNOWN.
 */
int nuca_locate_trusting(const struct nuca_machine *machine, const struct nuca_hash *hash,
			 const void *start, size_t count, uint8_t *slices);

/*
 * Replaces the profile's slices by those of this process's page patterns, and drops its rows, which
 * number the slices in another way. Fails as nuca_patterns_get() does.
 */
int nuca_learn_slices(const struct nuca_machine *machine, struct nuca_profile *profile,
		      const struct nuca_timing_limits *limits);

/* As nuca_locate_check(), but does not fail for being in a guest. */
int nuca_locate_check_privilege(const struct nuca_machine *machine, uint64_t bits);

/* The colour of each line, or NUCA_COLOR_UNKNOWN. */
void nuca_locate_colors(const struct nuca_machine *machine, struct nuca_coloring coloring,
			const void *start, size_t count, uint8_t *colors);

#endif
