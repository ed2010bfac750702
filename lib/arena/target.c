/* SPDX-License-Identifier: BSD-3-Clause */
/* An arena's target: which slices and colours it wants, and whether a given object lies in them. */
#include "arena/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PAIR_SAMPLES 512

static bool
color_is_excluded(struct nuca_target *target, unsigned color)
{
	return target->confined && !nuca_has_color(NUCA_READ_ONCE(target->colors), color);
}

static bool
slice_is_excluded(const struct nuca_target *target, unsigned slice)
{
	return target->share.count > 0 && target->rank[slice] == target->share.count;
}

bool
nuca_target_admits(struct nuca_arena *arena, const struct nuca_chunk *chunk, size_t line,
		   unsigned lines)
{
	struct nuca_target *target = &arena->target;

	if (target->confined && (color_is_excluded(target, chunk->colors[line]) ||
				 color_is_excluded(target, chunk->colors[line + lines - 1])))
		return false;
	if (target->share.count == 0 || NUCA_READ_ONCE(target->overflowed))
		return true;
	return lines == 1 ? !slice_is_excluded(target, chunk->slices[line])
			  : nuca_pair_cost(target, chunk, line) <= nuca_pair_limit(target);
}

bool
nuca_suits(struct nuca_arena *arena, const void *object, unsigned lines)
{
	struct nuca_chunk *chunk = nuca_chunk_of(object);

	if (chunk == NULL)
		return false;
	if (nuca_chunk_is_stale(chunk) && nuca_has_target(arena)) {
		pthread_mutex_lock(&arena->heap->lock);
		nuca_chunk_refresh(chunk, arena->steering);
		pthread_mutex_unlock(&arena->heap->lock);
	}
	return nuca_target_admits(arena, chunk, nuca_chunk_line(chunk, object), lines);
}

static int
compare_costs(const void *left, const void *right)
{
	float a = *(const float *)left, b = *(const float *)right;

	return (a > b) - (a < b);
}

/*
 * The cost below which the cheapest pairs make up `slices` slices' worth of memory. Pairs thus use
 * as large a part of the heap as single lines do.
 */
static float
pair_limit(struct nuca_arena *arena, unsigned slices)
{
	const struct nuca_chunk *chunk = arena->heap->chunks[arena->heap->chunk_count - 1];
	float costs[PAIR_SAMPLES];

	for (size_t i = 0; i < PAIR_SAMPLES; i++)
		costs[i] = nuca_pair_cost(&arena->target, chunk, 2 * i);
	qsort(costs, PAIR_SAMPLES, sizeof(costs[0]), compare_costs);
	return costs[(PAIR_SAMPLES * slices - 1) / arena->steering->slices];
}

void
nuca_reset_cursors(const struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	memset(size_class->cursors, 0,
	       nuca_cursor_count(arena, size_class) * sizeof(size_class->cursors[0]));
}

void
nuca_target_update_pair_limit(struct nuca_arena *arena)
{
	struct nuca_target *target = &arena->target;
	size_t slices = target->share.count;
	float limit;

	if (arena->steering->policy == NUCA_POLICY_DYNAMIC)
		slices = NUCA_MIN(slices, nuca_held_lines(arena) / arena->capacity + 1);
	if (slices <= target->pair_slices || arena->heap->chunk_count == 0)
		return;
	target->pair_slices = (unsigned)slices;
	limit = pair_limit(arena, target->pair_slices);
	__atomic_store(&target->pair_limit, &limit, __ATOMIC_RELAXED);
	nuca_reset_cursors(arena, &arena->classes[1]);
}

/*
 * A line counts once if its slice is excluded, and once if its colour is. The counts by slice and
 * colour cannot tell whether a pair matches, and are wrong after a fork. In those cases the result
 * is 1, which stays until the size class holds nothing.
 */
size_t
nuca_target_count_misplaced(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	struct nuca_target *target = &arena->target;
	size_t misplaced = 0;

	if (!nuca_has_target(arena))
		return 0;
	if (size_class->lines == 2 || target->forked)
		return size_class->held > 0;
	for (unsigned value = 0; value < NUCA_TABLE_VALUES; value++) {
		if (slice_is_excluded(target, value))
			misplaced += NUCA_READ_ONCE(size_class->held_in_slice[value]);
		if (color_is_excluded(target, value))
			misplaced += size_class->held_in_color[value];
	}
	return misplaced;
}

void
nuca_target_count_returned(struct nuca_arena *arena, struct nuca_size_class *size_class,
			   const struct nuca_chunk *chunk, size_t line)
{
	struct nuca_target *target = &arena->target;
	size_t misplaced = NUCA_READ_ONCE(size_class->misplaced), gone;

	if (misplaced == 0)
		return;
	/*
	 * Where the count is not exact, it is cleared only when nothing is held. That includes an
	 * arena that has overflowed: it may have taken this line after the count was made.
	 */
	if (size_class->lines == 2 || target->forked || NUCA_READ_ONCE(target->overflowed))
		gone = size_class->held == 0 ? misplaced : 0;
	else
		gone = (size_t)color_is_excluded(target, chunk->colors[line]) +
		       (chunk->slices != NULL && slice_is_excluded(target, chunk->slices[line]));
	NUCA_WRITE_ONCE(size_class->misplaced, misplaced - NUCA_MIN(misplaced, gone));
}

static void
set_costs(struct nuca_arena *arena, const float *row)
{
	const struct nuca_steering *steering = arena->steering;
	struct nuca_target *target = &arena->target;
	float sign = steering->policy == NUCA_POLICY_FARTHEST ? -1 : 1, highest = 0;

	for (unsigned slice = 0; slice < steering->slices; slice++)
		highest = fmaxf(highest, row[slice]);
	for (unsigned slice = 0; slice < NUCA_TABLE_VALUES; slice++) {
		bool excluded = slice_is_excluded(target, slice);

		if (slice >= steering->slices)
			target->cost[slice] = 4 * highest;
		else /* `dynamic` keeps out of the slices that it has left to other cores. */
			target->cost[slice] =
				sign * row[slice] +
				(excluded && steering->policy == NUCA_POLICY_DYNAMIC ? highest : 0);
	}
}

void
nuca_target_set_share(struct nuca_arena *arena, const struct nuca_share *share, const float *row)
{
	struct nuca_target *target = &arena->target;

	target->share = *share;
	memset(target->rank, (int)share->count, sizeof(target->rank));
	for (unsigned rank = 0; rank < share->count; rank++)
		target->rank[share->order[rank]] = (uint8_t)rank;
	arena->classes[0].bin_count = share->count > 1 ? share->count + 1 : 1;
	set_costs(arena, row);
	target->pair_slices = 0;
	if (arena->classes[1].held > 0)
		nuca_target_update_pair_limit(arena);
}

void
nuca_target_set_colors(struct nuca_arena *arena, uint64_t colors)
{
	NUCA_WRITE_ONCE(arena->target.colors, colors);
	arena->target.confined = colors != nuca_all_colors(arena);
	nuca_reset_cursors(arena, &arena->classes[1]);
}
