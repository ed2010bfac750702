/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Following a CPU whose slice latencies change, as they do when a host moves its guest's CPUs.
 *
 * A follower times whichever CPU the calling thread is on, in steps short enough for a packet loop,
 * until it has a row: one latency for each slice. It keeps that row, and times no more, until the
 * row is released. For one thread at a time.
 */
#ifndef NUCA_FOLLOW_H
#define NUCA_FOLLOW_H

#include "machine/machine.h"
#include "profile/hash.h"

struct nuca_follower;

enum nuca_follow_state {
	NUCA_FOLLOW_TIMING,  /* the row needs more steps */
	NUCA_FOLLOW_DONE,    /* this step completed the row */
	NUCA_FOLLOW_WAITING, /* nothing was timed, because the last row has not been released */
	NUCA_FOLLOW_GAVE_UP, /* `max_steps` steps gave no row that can be trusted; try later */
};

/* Maps the memory that it will time, which takes a few milliseconds. NULL with errno. */
struct nuca_follower *nuca_follower_create(const struct nuca_machine *machine,
					   const struct nuca_hash *hash, unsigned max_steps);
/* Takes NULL. */
void nuca_follower_free(struct nuca_follower *follower);

/* Works for at most 200 us, with no allocation or system call. */
enum nuca_follow_state nuca_follower_step(struct nuca_follower *follower);

/* Drops a half-timed row, so that the next step starts afresh. */
void nuca_follower_restart(struct nuca_follower *follower);

/* The completed row, valid until it is released. NULL if there is none. */
const float *nuca_follower_row(const struct nuca_follower *follower);
void nuca_follower_release_row(struct nuca_follower *follower);

/*
 * For a caller that steps periodically. A follower is due from its creation, and
 * again `delay_ns` after it is postponed, by the machine's clock. Stepping does not check this.
 */
bool nuca_follower_is_due(const struct nuca_follower *follower);
void nuca_follower_postpone(struct nuca_follower *follower, uint64_t delay_ns);

/* Whether two rows put different slices nearest, by more than noise. */
bool nuca_ranking_changed(const float *before, const float *after, unsigned slices);

/*
 * Whether `row` differs from `known` by enough to pair CPUs with slices anew: another slice is now
 * clearly the nearest, or `home` has become clearly nearer or farther. A CPU's home need not be its
 * nearest slice, so either can happen alone. `home` may be NUCA_SLICE_UNKNOWN.
 */
bool nuca_row_has_moved(const float *known, const float *row, unsigned slices, unsigned home);

#endif
