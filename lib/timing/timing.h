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
 */
int nuca_time_slices(const struct nuca_machine *machine, const struct nuca_hash *hash,
		     const int *cpus, unsigned cpu_count, unsigned budget_ms, float *rows,
		     bool *confirmed);

/*
 * For when no hash is known: times `count` lines from `start`, as far as the budget reaches.
 * nearest[line] becomes the index in `cpus` of a CPU that the line is reliably near to (with
 * `farthest`, far from), or NUCA_SLICE_UNKNOWN. Returns how many lines were given a CPU: up to a
 * tenth of them for each. CPUs start on equal parts of the memory, so a short budget leaves out the
 * end of each part.
 */
long nuca_time_memory(const struct nuca_machine *machine, const void *start, size_t count,
		      const int *cpus, unsigned cpu_count, bool farthest, unsigned budget_ms,
		      uint8_t *nearest);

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
