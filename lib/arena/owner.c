/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies changes of target, which only the owner may do. Has the public calls about colours. */
#include "arena/state.h"

#include "arena/misuse.h"
#include "util/text.h"

/*
 * begin_change() and end_change() enclose every change of target. They only splice lists and add up
 * counts, so a change takes no longer in a larger arena.
 */
static void
begin_change(struct nuca_arena *arena)
{
	for (size_t i = 0; i < NUCA_COUNT(arena->classes); i++) {
		__atomic_store_n(&arena->classes[i].fast_owner, NUCA_NOBODY, __ATOMIC_SEQ_CST);
		nuca_unsort(&arena->classes[i]);
	}
	pthread_mutex_lock(&arena->heap->lock);
}

static void
end_change(struct nuca_arena *arena)
{
	for (size_t i = 0; i < NUCA_COUNT(arena->classes); i++) {
		NUCA_WRITE_ONCE(arena->classes[i].misplaced,
				nuca_target_count_misplaced(arena, &arena->classes[i]));
		arena->classes[i].useless_growths = 0;
	}
	pthread_mutex_unlock(&arena->heap->lock);
}

static void
change_colors(struct nuca_arena *arena, uint64_t colors)
{
	if (colors == NUCA_READ_ONCE(arena->target.colors))
		return;
	begin_change(arena);
	nuca_target_set_colors(arena, colors);
	end_change(arena);
}

/* The governor's colours, if they have changed and this machine has any of them. Otherwise 0. */
static uint64_t
new_tenant_colors(struct nuca_arena *arena)
{
	uint64_t colors = arena->tenant != NULL ? nuca_tenant_colors(arena->tenant) : 0;

	if (colors == arena->tenant_colors)
		return 0;
	arena->tenant_colors = colors;
	return colors & nuca_all_colors(arena);
}

void
nuca_set_first_target(struct nuca_arena *arena)
{
	uint64_t given = new_tenant_colors(arena);
	float row[NUCA_MAX_SLICES];
	struct nuca_share share;

	__atomic_store_n(&arena->events, 0, __ATOMIC_SEQ_CST);
	nuca_registry_read_share(arena, &share, row);
	nuca_target_set_share(arena, &share, row);
	nuca_target_set_colors(
		arena, given != 0 ? given : arena->steering->colors & nuca_all_colors(arena));
}

static void
apply_events(struct nuca_arena *arena)
{
	unsigned events = __atomic_exchange_n(&arena->events, 0, __ATOMIC_SEQ_CST);
	float row[NUCA_MAX_SLICES];
	struct nuca_share share;

	nuca_registry_read_share(arena, &share, row);
	begin_change(arena);
	if (events & NUCA_EVENT_SHARE) {
		arena->target.pairings += !nuca_same_share(&share, &arena->target.share);
		nuca_target_set_share(arena, &share, row);
	}
	if (events & NUCA_EVENT_FORK) {
		arena->target.forked = true;
		nuca_reset_cursors(arena, &arena->classes[0]);
		nuca_reset_cursors(arena, &arena->classes[1]);
	}
	end_change(arena);
}

static void
enable_fast_path(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	if (NUCA_READ_ONCE(size_class->misplaced) != 0 || nuca_may_use_fast_path(size_class))
		return;
	/*
	 * Another thread posts its event first, and then disables the fast path. Here the order is
	 * the opposite, so either its store comes last or this thread sees the event.
	 */
	__atomic_store_n(&size_class->fast_owner, nuca_thread(), __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&arena->events, __ATOMIC_SEQ_CST) != 0)
		__atomic_store_n(&size_class->fast_owner, NUCA_NOBODY, __ATOMIC_SEQ_CST);
}

void
nuca_apply_changes(struct nuca_arena *arena)
{
	uint64_t colors = new_tenant_colors(arena);

	if (colors != 0)
		change_colors(arena, colors);
	if (NUCA_READ_ONCE(arena->events) != 0)
		apply_events(arena);
	/* Each of these features has work to do in every call, so it keeps the fast path off. */
	if (arena->checked || arena->tenant != NULL || arena->follow_period_ns != 0)
		return;
	enable_fast_path(arena, &arena->classes[0]);
	enable_fast_path(arena, &arena->classes[1]);
}

int
nuca_act_as_owner(struct nuca_arena *arena)
{
	if (!nuca_owns(arena))
		return nuca_fail(EPERM, "another thread owns the arena: see nuca_arena_adopt()");
	nuca_apply_changes(arena);
	return 0;
}

int
nuca_arena_set_colors(struct nuca_arena *arena, uint64_t colors)
{
	uint64_t all = nuca_all_colors(arena);

	if ((colors & ~all) != 0)
		return nuca_fail(EINVAL, "colours %s: this machine has only %s",
				 nuca_format_bit_list(colors).text, nuca_format_bit_list(all).text);
	if (nuca_act_as_owner(arena) < 0)
		return -EPERM;
	change_colors(arena, colors != 0 ? colors : all);
	return 0;
}

uint64_t
nuca_arena_colors(struct nuca_arena *arena)
{
	if (NUCA_READ_ONCE(arena->owner) == nuca_thread())
		nuca_apply_changes(arena);
	return NUCA_READ_ONCE(arena->target.colors);
}

int
nuca_arena_color_of(const struct nuca_arena *arena, const void *object)
{
	const struct nuca_chunk *chunk = nuca_chunk_of(object);
	size_t line = chunk != NULL ? nuca_chunk_line(chunk, object) : 0;

	if (chunk == NULL || chunk->holders[line] != arena->number ||
	    chunk->colors[line] == NUCA_COLOR_UNKNOWN)
		return nuca_fail(ENOENT, "the arena knows no colour for %p", object);
	return chunk->colors[line];
}

bool
nuca_arena_suits(struct nuca_arena *arena, const void *object, unsigned lines)
{
	return nuca_act_as_owner(arena) < 0 || nuca_suits(arena, object, lines == 2 ? 2 : 1);
}

void *
nuca_move(struct nuca_arena *arena, void *object, unsigned lines, int color)
{
	struct nuca_size_class *size_class = &arena->classes[lines == 2];
	void *moved;

	if (nuca_act_as_owner(arena) < 0)
		return NULL;
	if (lines != size_class->lines)
		return nuca_fail_null(EINVAL, "an object has 1 or 2 lines, not %u", lines);
	if (color != NUCA_NEXT_COLOR &&
	    !nuca_has_color(NUCA_READ_ONCE(arena->target.colors), (unsigned)color))
		return nuca_fail_null(EINVAL, "colour %d is not one of the arena's", color);
	if (nuca_chunk_of(object) == NULL)
		return nuca_fail_null(EINVAL, "%p is not an arena's object", object);
	pthread_mutex_lock(&arena->heap->lock);
	moved = nuca_take_in_color(arena, size_class, color);
	if (moved != NULL) {
		nuca_misuse_note_alloc(moved, lines);
		memcpy(moved, object, (size_t)lines * NUCA_LINE);
		nuca_misuse_note_free(object, lines, arena->number);
		nuca_give_back(arena, size_class, object);
	}
	pthread_mutex_unlock(&arena->heap->lock);
	return moved;
}
