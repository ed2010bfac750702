/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Short timings for pools and arenas. None changes the caller's affinity or the contents of its
 * memory, and each keeps to its budget.
 */
#ifndef NUCA_TIMING_H
#define NUCA_TIMING_H

#include "machine/machine.h"
#include "profile/hash.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Times every slice of `hash` from each of `cpus`, in `budget_ms` for all of them together, into
 * rows[i * hash->slices + slice]. `confirmed` says whether the hash explains the timings: its
 * slices differ repeatably, and account for the differences between lines. It is never confirmed
 * in a guest if it reads bits above the page. Usually done in 20 to 40 ms. Fails with -EPERM if it
 * needs physical addresses that are hidden, and -ERANGE if memory lies above the hash's range.
 * Learnt page patterns may stand for the hash, here and for a retimer.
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

/* Re-times whichever CPU the calling thread is on, a little at a time. For one thread only. */
struct nuca_retimer;

struct nuca_retimer *nuca_retimer_create(const struct nuca_machine *machine,
					 const struct nuca_hash *hash);
void nuca_retimer_free(struct nuca_retimer *retimer);

/*
 * Works for at most 200 us, with no allocation or system call. Returns 1 when this step completed
 * a trustworthy row of hash->slices latencies in `row`, and otherwise 0.
 */
int nuca_retimer_step(struct nuca_retimer *retimer, float *row);

/* Drops what has been timed of the next row. */
void nuca_retimer_restart(struct nuca_retimer *retimer);

/* Whether two rows put different slices nearest, by more than noise. */
bool nuca_ranking_changed(const float *before, const float *after, unsigned slices);

#ifdef __cplusplus
}
#endif

#endif
