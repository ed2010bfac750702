/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Short timings for pools and arenas. None changes the caller's affinity or the contents of its
 * memory, and each keeps to its budget.
 */
#ifndef NUCA_TIMING_H
#define NUCA_TIMING_H

#include "machine/machine.h"
#include "profile/hash.h"

/*
 * Times every slice of `hash` from each of `cpus`, in `budget_ms` for all of them together, into
 * rows[i * hash->slices + slice]. `confirmed` says whether the hash explains the timings: its
 * slices differ repeatably, and account for the differences between lines. It is never confirmed
 * in a guest if it reads bits above the page. Usually done in 20 to 40 ms. Fails with -EPERM if it
 * needs physical addresses that are hidden, and -ERANGE if memory lies above the hash's range.
 * Learnt page patterns may stand for the hash, here and for a follower.
 */
int nuca_time_slices(const struct nuca_machine *machine, const struct nuca_hash *hash,
		     const int *cpus, unsigned cpu_count, unsigned budget_ms, float *rows,
		     bool *confirmed);

/*
 * The mean cycles that `count` different, writable lines take to load from the LLC, on the calling
 * thread's CPU. Takes some 10 ms for a thousand lines. -EAGAIN if too few loads came from the LLC.
 */
int nuca_time_distance(const struct nuca_machine *machine, const void *const *lines, size_t count,
		       double *cycles);

#endif
