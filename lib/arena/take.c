/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes lines from the heap, in the order that the policy and colours ask for, and returns them. */
#include "arena/state.h"

#include <string.h>

#include "util/text.h"

/* Once a 64th of the heap has been given back, a search starts again before the heap grows. */
#define REWIND_DIVISOR 64
#define MAX_USELESS_GROWTHS 4

/* What is looked for. For a pair, `slice` is 0 for "within the cost limit", or NUCA_ANY. */
struct search {
	struct nuca_arena *arena;
	struct nuca_size_class *size_class;
	int slice, color;
	bool may_grow;
	void *found;
};

enum outcome {
	FOUND,
	ABSENT,	  /* the memory has no line of that slice and colour: try another */
	ALL_HELD, /* it has such lines, but none is free */
};

static bool
pair_matches(const struct search *search, const struct nuca_chunk *chunk, size_t line)
{
	struct nuca_target *target = &search->arena->target;

	if (search->color != NUCA_ANY &&
	    (chunk->colors[line] != search->color ||
	     !nuca_has_color(NUCA_READ_ONCE(target->colors), chunk->colors[line + 1])))
		return false;
	return search->slice == NUCA_ANY ||
	       nuca_pair_cost(target, chunk, line) <= nuca_pair_limit(target);
}

static size_t
next_with(const uint8_t *table, int value, size_t line, size_t end)
{
	const uint8_t *found = memchr(table + line, value, end - line);

	return found == NULL ? end : (size_t)(found - table);
}

/* The first object of the right kind at or after `line`, free or not; chunk->lines if none. */
static size_t
next_match(const struct search *search, const struct nuca_chunk *chunk, size_t line)
{
	size_t end = chunk->lines;

	if (search->size_class->lines == 2) {
		while (line < end && !pair_matches(search, chunk, line))
			line += 2;
		return line;
	}
	for (;;) {
		if (search->slice != NUCA_ANY)
			line = next_with(chunk->slices, search->slice, line, end);
		if (line == end || search->color == NUCA_ANY ||
		    chunk->colors[line] == search->color)
			return line;
		line = next_with(chunk->colors, search->color, line, end);
	}
}

static void
count_object(struct nuca_size_class *size_class, const struct nuca_chunk *chunk, size_t line,
	     int change)
{
	unsigned slice = chunk->slices != NULL ? chunk->slices[line] : NUCA_SLICE_UNKNOWN;
	size_t in_slice = NUCA_READ_ONCE(size_class->held_in_slice[slice]);

	size_class->held += change;
	/* A fork can move a line to another slice after it was counted, so the count may be 0. */
	if (change > 0 || in_slice > 0)
		NUCA_WRITE_ONCE(size_class->held_in_slice[slice], in_slice + change);
	size_class->held_in_color[chunk->colors[line]] += change;
}

static void *
claim(const struct search *search, struct nuca_chunk *chunk, size_t line)
{
	unsigned lines = search->size_class->lines;

	chunk->holders[line] = chunk->holders[line + lines - 1] = search->arena->number;
	chunk->held += lines;
	count_object(search->size_class, chunk, line, 1);
	return chunk->start + line * NUCA_LINE;
}

static void *
scan_chunk(const struct search *search, struct nuca_chunk *chunk, struct nuca_scan_cursor *cursor)
{
	size_t line = cursor->position - NUCA_MIN(cursor->position, chunk->position);
	unsigned lines = search->size_class->lines;

	if (chunk->held == chunk->lines)
		return NULL;
	if (NUCA_READ_ONCE(chunk->stale) &&
	    (search->slice != NUCA_ANY || search->color != NUCA_ANY))
		nuca_chunk_refresh(chunk, search->arena->steering);
	for (; (line = next_match(search, chunk, line)) < chunk->lines; line += lines) {
		if (chunk->holders[line] == 0 && chunk->holders[line + lines - 1] == 0) {
			cursor->position = chunk->position + line + lines;
			return claim(search, chunk, line);
		}
	}
	return NULL;
}

static bool
scan(struct search *search, struct nuca_scan_cursor *cursor)
{
	const struct nuca_heap *heap = search->arena->heap;

	for (unsigned i = nuca_heap_seek(heap, cursor->position); i < heap->chunk_count; i++) {
		search->found = scan_chunk(search, heap->chunks[i], cursor);
		if (search->found != NULL)
			return true;
	}
	cursor->position = heap->end;
	return false;
}

/* Searches from the start again, if at least `enough` lines have come back since it last did. */
static bool
rescan(struct search *search, struct nuca_scan_cursor *cursor, uint64_t enough)
{
	const struct nuca_heap *heap = search->arena->heap;

	if (heap->returned - cursor->returned < NUCA_MAX(enough, 1))
		return false;
	cursor->position = 0;
	cursor->returned = heap->returned;
	return scan(search, cursor);
}

static bool
is_absent(const struct search *search, struct nuca_scan_cursor *cursor)
{
	const struct nuca_heap *heap = search->arena->heap;
	const struct nuca_chunk *newest;

	if (heap->chunk_count == 0)
		return false;
	newest = heap->chunks[heap->chunk_count - 1];
	if (cursor->checked_end != heap->end)
		cursor->absent = next_match(search, newest, 0) == newest->lines;
	cursor->checked_end = heap->end;
	return cursor->absent;
}

static enum outcome
find(struct search *search)
{
	struct nuca_arena *arena = search->arena;
	size_t row =
		(size_t)(search->slice + 1) * (nuca_color_count(arena->steering->coloring) + 1);
	struct nuca_scan_cursor *cursor =
		&search->size_class->cursors[row + (size_t)(search->color + 1)];

	if (scan(search, cursor) || rescan(search, cursor, arena->heap->lines / REWIND_DIVISOR))
		return FOUND;
	if (is_absent(search, cursor))
		return ABSENT;
	if (!search->may_grow)
		return ALL_HELD;
	if (nuca_heap_grow(arena->heap, arena->steering) < 0)
		return rescan(search, cursor, 1) ? FOUND : ALL_HELD;
	return scan(search, cursor) ? FOUND : ABSENT;
}

/* The first of `colors` at or after `from`, wrapping round. */
static unsigned
next_color(uint64_t colors, unsigned from)
{
	uint64_t ahead = from < NUCA_MAX_COLORS ? colors >> from << from : 0;

	return (unsigned)__builtin_ctzll(ahead != 0 ? ahead : colors);
}

/* Rotates through `colors`, separately for each slice. With no `colors`, takes any. */
static enum outcome
find_in_slice(struct search *search, int slice, uint64_t colors)
{
	uint8_t *turn = &search->size_class->next_color[(uint8_t)slice];
	enum outcome outcome = ABSENT;

	search->slice = slice;
	search->color = NUCA_ANY;
	if (colors == 0)
		return find(search);
	while (colors != 0 && outcome == ABSENT) {
		search->color = (int)next_color(colors, *turn);
		colors &= ~((uint64_t)1 << search->color);
		outcome = find(search);
	}
	if (outcome == FOUND)
		*turn = (uint8_t)(search->color + 1);
	return outcome;
}

/*
 * The slice for the next line. `dynamic` goes by what each slice holds now, and not by a running
 * count, because a new pairing or lines given back may have made room in a nearer slice.
 */
static unsigned
wanted_slice(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	const struct nuca_share *share = &arena->target.share;
	enum nuca_policy policy = arena->steering->policy;
	size_t progress = 0;

	for (unsigned rank = 0; policy == NUCA_POLICY_DYNAMIC && rank < share->count; rank++) {
		if (NUCA_READ_ONCE(size_class->held_in_slice[share->order[rank]]) < arena->capacity)
			return nuca_next_slice(policy, share, progress, arena->capacity);
		progress += arena->capacity;
	}
	return nuca_next_slice(policy, share, progress + size_class->turn, arena->capacity);
}

static enum outcome
find_in_share(struct search *search, uint64_t colors)
{
	struct nuca_arena *arena = search->arena;
	const struct nuca_share *share = &arena->target.share;
	enum outcome outcome = ABSENT;
	unsigned rank;

	if (search->size_class->lines == 2) {
		nuca_target_update_pair_limit(arena);
		return find_in_slice(search, 0, colors);
	}
	rank = arena->target.rank[wanted_slice(arena, search->size_class)];
	for (unsigned tried = 0; tried < share->count && outcome == ABSENT; tried++)
		outcome =
			find_in_slice(search, share->order[(rank + tried) % share->count], colors);
	search->size_class->turn += outcome == FOUND;
	return outcome;
}

/*
 * Falls back to any slice if the share has no line, but never to other colours: those belong to
 * other tenants.
 */
static enum outcome
find_best(struct search *search, uint64_t colors)
{
	struct nuca_arena *arena = search->arena;
	enum outcome outcome = ABSENT;

	if (arena->target.share.count > 0 && nuca_held_lines(arena) < arena->steer_lines)
		outcome = find_in_share(search, colors);
	if (outcome == FOUND || (outcome == ALL_HELD && !(search->may_grow && arena->automatic)))
		return outcome;
	outcome = find_in_slice(search, NUCA_ANY, colors);
	if (outcome == FOUND && arena->target.share.count > 0) {
		NUCA_WRITE_ONCE(arena->target.overflowed, true);
		arena->target.unsteered += search->size_class->lines;
	}
	return outcome;
}

static void *
take_unheld(struct nuca_arena *arena, struct nuca_size_class *size_class, uint64_t colors,
	    bool may_grow)
{
	struct search search = {.arena = arena, .size_class = size_class, .may_grow = may_grow};
	enum outcome outcome;

	/*
	 * A chunk of scattered pages may lack a colour by chance, so growing can help. But memory
	 * from the caller may always lack it, so the tries are limited.
	 */
	while ((outcome = find_best(&search, colors)) == ABSENT && may_grow) {
		if (size_class->useless_growths >= MAX_USELESS_GROWTHS)
			return nuca_fail_null(ENOMEM, "the arena finds no memory in colours %s",
					      nuca_format_bit_list(colors).text);
		if (nuca_heap_grow(arena->heap, arena->steering) < 0)
			return NULL;
		size_class->useless_growths++;
	}
	if (outcome != FOUND)
		return NULL;
	size_class->useless_growths = 0;
	return search.found;
}

static uint64_t
target_colors(struct nuca_arena *arena)
{
	return arena->target.confined ? NUCA_READ_ONCE(arena->target.colors) : 0;
}

void *
nuca_take_in_color(struct nuca_arena *arena, struct nuca_size_class *size_class, int color)
{
	uint64_t colors = color == NUCA_NEXT_COLOR ? target_colors(arena) : (uint64_t)1 << color;

	return take_unheld(arena, size_class, colors, true);
}

static void *
take_within_limit(struct nuca_arena *arena, struct nuca_size_class *size_class, bool may_grow)
{
	if (nuca_held_lines(arena) + size_class->lines > arena->max_lines)
		return nuca_fail_null(ENOMEM, "the arena is at its limit of %s",
				      nuca_format_size(arena->max_lines * NUCA_LINE).text);
	return take_unheld(arena, size_class, target_colors(arena), may_grow);
}

/* As nuca_suits(), for a caller that has the heap's lock. */
static bool
suits_locked(struct nuca_arena *arena, const void *object, unsigned lines)
{
	struct nuca_chunk *chunk = nuca_chunk_of(object);

	if (chunk == NULL)
		return false;
	if (NUCA_READ_ONCE(chunk->stale) && nuca_has_target(arena))
		nuca_chunk_refresh(chunk, arena->steering);
	return nuca_target_admits(arena, chunk, nuca_chunk_line(chunk, object), lines);
}

static void *
take_from_locked_list(struct nuca_arena *arena, struct nuca_size_class *size_class)
{
	while (size_class->locked_list != 0) {
		void *object = nuca_link_pop(&size_class->locked_list);

		if (suits_locked(arena, object, size_class->lines))
			return object;
		nuca_give_back(arena, size_class, object);
	}
	return NULL;
}

size_t
nuca_take_objects(struct nuca_arena *arena, struct nuca_size_class *size_class, void **objects,
		  size_t count)
{
	size_t taken = 0;

	while (taken < count && (objects[taken] = take_from_locked_list(arena, size_class)) != NULL)
		taken++;
	if (taken > 0)
		return taken;
	while (taken < count &&
	       (objects[taken] = take_within_limit(arena, size_class, taken == 0)) != NULL)
		taken++;
	return taken;
}

void
nuca_give_back(struct nuca_arena *arena, struct nuca_size_class *size_class, void *object)
{
	struct nuca_chunk *chunk = nuca_chunk_of(object);
	size_t line;

	/* The program freed an address that is no arena's. There is nothing to give back. */
	if (chunk == NULL)
		return;
	line = nuca_chunk_line(chunk, object);
	count_object(size_class, chunk, line, -1);
	nuca_target_count_returned(arena, size_class, chunk, line);
	chunk->holders[line] = chunk->holders[line + size_class->lines - 1] = 0;
	chunk->held -= size_class->lines;
	arena->heap->returned += size_class->lines;
}

static bool
reserve(struct nuca_arena *arena, struct nuca_size_class *size_class, size_t count,
	struct nuca_list *list)
{
	while (list->count < count) {
		void *object = take_within_limit(arena, size_class, true);

		if (object == NULL)
			return false;
		nuca_list_append(list, object);
	}
	return true;
}

int
nuca_arena_reserve(struct nuca_arena *arena, size_t lines, size_t pairs)
{
	struct nuca_list lists[NUCA_COUNT(arena->classes)] = {{0}};
	bool complete;

	pthread_mutex_lock(&arena->heap->lock);
	complete = reserve(arena, &arena->classes[1], pairs, &lists[1]) &&
		   reserve(arena, &arena->classes[0], lines, &lists[0]);
	for (size_t i = 0; i < NUCA_COUNT(lists); i++) {
		while (!complete && lists[i].count > 0)
			nuca_give_back(arena, &arena->classes[i], nuca_list_pop(&lists[i]));
		nuca_list_splice(&lists[i], &arena->classes[i].locked_list);
	}
	pthread_mutex_unlock(&arena->heap->lock);
	return complete ? 0 : nuca_set_errno(ENOMEM);
}
