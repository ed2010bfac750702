/* SPDX-License-Identifier: BSD-3-Clause */
/* Re-times an arena's CPU during its owner's calls, and pairs it anew if the CPU has moved. */
#include "arena/state.h"

/* Reading the clock costs as much as a dozen allocations, so it is done only this often. */
#define CALLS_PER_CLOCK_READ 64
/* The pause between steps, so that they take at most a tenth of the thread's time. */
#define STEP_GAP_NS 2000000
/* On a machine too noisy to give a row in this many steps, wait for the next period. */
#define MAX_STEPS 64

int
nuca_arena_start_following(struct nuca_arena *arena)
{
	arena->follower = nuca_steering_follower(arena->steering, MAX_STEPS);
	if (arena->follower == NULL)
		return nuca_set_errno(errno);
	nuca_follower_postpone(arena->follower, arena->follow_period_ns);
	return 0;
}

/*
 * Pairs the arena by the completed row if there is one, and otherwise times. The two never share a
 * step, because timing alone may take all of its 200 us. Returns as nuca_arena_retime() does.
 */
static int
step(struct nuca_arena *arena, bool *finished)
{
	const float *row = nuca_follower_row(arena->follower);
	int changed;

	if (row == NULL) {
		*finished = nuca_follower_step(arena->follower) == NUCA_FOLLOW_GAVE_UP;
		return 0;
	}
	changed = nuca_registry_rerank(arena, row);
	nuca_follower_release_row(arena->follower);
	nuca_apply_changes(arena);
	*finished = true;
	return changed;
}

void
nuca_follow(struct nuca_arena *arena)
{
	int caller_errno;
	bool finished;

	if (arena->follow_countdown-- > 0)
		return;
	arena->follow_countdown = CALLS_PER_CLOCK_READ;
	if (!nuca_follower_is_due(arena->follower))
		return;
	caller_errno = errno;
	step(arena, &finished);
	errno = caller_errno;
	nuca_follower_postpone(arena->follower, finished ? arena->follow_period_ns : STEP_GAP_NS);
}

int
nuca_arena_retime(struct nuca_arena *arena)
{
	bool finished;

	if (!nuca_steering_active(arena->steering))
		return nuca_fail(ENOTSUP, "the arena does not steer");
	if (nuca_act_as_owner(arena) < 0)
		return -EPERM;
	return arena->follower == NULL ? nuca_arena_start_following(arena) : step(arena, &finished);
}
