/* SPDX-License-Identifier: BSD-3-Clause */
/* The re-timing state machine of pools and arenas. */
#include "timing/follow.h"

#include <math.h>
#include <stdlib.h>

#include "timing/timing.h"
#include "util/util.h"

/* A home that moves by less than this part of a row's range has moved only by noise. */
#define MAX_DRIFT 0.25F
/* Keeps the noise in a nearly flat row from counting as a large part of its range. */
#define MIN_RANGE_CYCLES 8.0F

struct nuca_follower {
	const struct nuca_machine *machine;
	struct nuca_retimer *retimer;
	uint64_t due_ns;
	unsigned steps, max_steps; /* for one row */
	bool has_row;		   /* atomic: passes `row` to its reader, and back */
	float row[NUCA_MAX_SLICES];
};

struct nuca_follower *
nuca_follower_create(const struct nuca_machine *machine, const struct nuca_hash *hash,
		     unsigned max_steps)
{
	struct nuca_retimer *retimer = nuca_retimer_create(machine, hash);
	struct nuca_follower *follower;

	if (retimer == NULL)
		return NULL;
	follower = malloc(sizeof(*follower));
	if (follower == NULL) {
		nuca_retimer_free(retimer);
		return nuca_fail_null(ENOMEM, "no memory to follow a CPU");
	}
	*follower = (struct nuca_follower){
		.machine = machine, .retimer = retimer, .max_steps = max_steps};
	return follower;
}

void
nuca_follower_free(struct nuca_follower *follower)
{
	if (follower == NULL)
		return;
	nuca_retimer_free(follower->retimer);
	free(follower);
}

enum nuca_follow_state
nuca_follower_step(struct nuca_follower *follower)
{
	if (__atomic_load_n(&follower->has_row, __ATOMIC_ACQUIRE))
		return NUCA_FOLLOW_WAITING;
	if (nuca_retimer_step(follower->retimer, follower->row) == 1) {
		follower->steps = 0;
		__atomic_store_n(&follower->has_row, true, __ATOMIC_RELEASE);
		return NUCA_FOLLOW_DONE;
	}
	if (++follower->steps < follower->max_steps)
		return NUCA_FOLLOW_TIMING;
	follower->steps = 0;
	return NUCA_FOLLOW_GAVE_UP;
}

void
nuca_follower_restart(struct nuca_follower *follower)
{
	follower->steps = 0;
	nuca_retimer_restart(follower->retimer);
}

const float *
nuca_follower_row(const struct nuca_follower *follower)
{
	return __atomic_load_n(&follower->has_row, __ATOMIC_ACQUIRE) ? follower->row : NULL;
}

void
nuca_follower_release_row(struct nuca_follower *follower)
{
	__atomic_store_n(&follower->has_row, false, __ATOMIC_RELEASE);
}

bool
nuca_follower_is_due(const struct nuca_follower *follower)
{
	return follower->machine->ops->now_ns(follower->machine) >= follower->due_ns;
}

void
nuca_follower_postpone(struct nuca_follower *follower, uint64_t delay_ns)
{
	follower->due_ns = follower->machine->ops->now_ns(follower->machine) + delay_ns;
}

/* From 0 for the row's nearest slice to 1 for its farthest. */
static float
relative_latency(const float *row, unsigned slices, unsigned slice)
{
	float low = row[0], high = row[0];

	for (unsigned i = 1; i < slices; i++) {
		low = fminf(low, row[i]);
		high = fmaxf(high, row[i]);
	}
	return (row[slice] - low) / fmaxf(high - low, MIN_RANGE_CYCLES);
}

bool
nuca_row_has_moved(const float *known, const float *row, unsigned slices, unsigned home)
{
	if (nuca_ranking_changed(known, row, slices))
		return true;
	return home < slices && fabsf(relative_latency(row, slices, home) -
				      relative_latency(known, slices, home)) >= MAX_DRIFT;
}
