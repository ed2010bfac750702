/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Computes reuse distances. Each access takes the next tick of a clock, and a Fenwick tree marks
 * the ticks that are still some line's latest, so a distance is a count of marks. When the ticks
 * run out, the lines that the whole cache could still hold are renumbered. The rest are forgotten,
 * which loses nothing, since their next access misses at every size.
 */
#include "partition/reuse.h"

#include <stdlib.h>
#include <string.h>

#include <nucaslice/settings.h>

#include "util/text.h"

#define STALE UINT64_MAX

struct nuca_reuse {
	uint32_t capacity; /* lines in the whole cache */
	unsigned regions;
	uint32_t now, ticks; /* ticks count from 1 */
	uint32_t marked;
	uint64_t *line_at; /* [tick] */
	uint32_t *marks;   /* the Fenwick tree */
	uint32_t *latest;  /* a hash table of ticks, with 2 * ticks entries */
	uint64_t accesses;
	uint64_t hits[]; /* [the fewest regions with which the access hits] */
};

struct nuca_reuse *
nuca_reuse_create(size_t cache_bytes, unsigned regions)
{
	size_t ticks = cache_bytes / NUCA_LINE * 2;
	struct nuca_reuse *reuse;

	if (regions == 0 || cache_bytes / NUCA_LINE < regions || cache_bytes > NUCA_REUSE_MAX_BYTES)
		return nuca_fail_null(EINVAL, "a cache of %u regions must be from %s to %s",
				      regions, nuca_format_size((size_t)regions * NUCA_LINE).text,
				      nuca_format_size(NUCA_REUSE_MAX_BYTES).text);
	/* The arrays follow each other: hits, line_at, marks and latest. */
	reuse = calloc(1, sizeof(*reuse) + (regions + 1 + ticks + 1) * sizeof(uint64_t) +
				  (ticks + 1 + 2 * ticks) * sizeof(uint32_t));
	if (reuse == NULL)
		return nuca_fail_null(ENOMEM, "no memory to measure reuse distances");
	*reuse = (struct nuca_reuse){.capacity = ticks / 2, .regions = regions, .ticks = ticks};
	reuse->line_at = reuse->hits + regions + 1;
	reuse->marks = (uint32_t *)(reuse->line_at + ticks + 1);
	reuse->latest = reuse->marks + ticks + 1;
	return reuse;
}

void
nuca_reuse_free(struct nuca_reuse *reuse)
{
	free(reuse);
}

static void
mark(struct nuca_reuse *reuse, uint32_t tick, int change)
{
	reuse->marked += (uint32_t)change;
	for (; tick <= reuse->ticks; tick += tick & -tick)
		reuse->marks[tick] += (uint32_t)change;
}

static uint32_t
marks_from(const struct nuca_reuse *reuse, uint32_t tick)
{
	uint32_t count = reuse->marked;

	for (tick--; tick > 0; tick &= tick - 1)
		count -= reuse->marks[tick];
	return count;
}

/* The line's entry in the hash table, which holds 0 if the line is new. */
static uint32_t *
entry_of(const struct nuca_reuse *reuse, uint64_t line)
{
	uint32_t size = 2 * reuse->ticks;
	uint64_t seed = line;
	uint32_t at = nuca_random_below(&seed, size);

	while (reuse->latest[at] != 0 && reuse->line_at[reuse->latest[at]] != line)
		at = at + 1 < size ? at + 1 : 0;
	return &reuse->latest[at];
}

static void
stamp(struct nuca_reuse *reuse, uint32_t *entry, uint64_t line)
{
	*entry = ++reuse->now;
	reuse->line_at[reuse->now] = line;
	mark(reuse, reuse->now, 1);
}

static void
rewind_clock(struct nuca_reuse *reuse)
{
	uint32_t forget = reuse->marked - NUCA_MIN(reuse->marked, reuse->capacity);

	memset(reuse->marks, 0, (reuse->ticks + 1) * sizeof(*reuse->marks));
	memset(reuse->latest, 0, 2 * (size_t)reuse->ticks * sizeof(*reuse->latest));
	reuse->now = reuse->marked = 0;
	for (uint32_t tick = 1; tick <= reuse->ticks; tick++) {
		uint64_t line = reuse->line_at[tick];

		if (line == STALE)
			continue;
		if (forget > 0)
			forget--;
		else
			stamp(reuse, entry_of(reuse, line), line);
	}
}

void
nuca_reuse_touch(struct nuca_reuse *reuse, uint64_t address)
{
	uint64_t line = address / NUCA_LINE;
	uint32_t *entry;

	if (reuse->now == reuse->ticks)
		rewind_clock(reuse);
	reuse->accesses++;
	entry = entry_of(reuse, line);
	if (*entry != 0) {
		uint64_t lines = marks_from(reuse, *entry);

		if (lines <= reuse->capacity)
			reuse->hits[(lines * reuse->regions + reuse->capacity - 1) /
				    reuse->capacity]++;
		mark(reuse, *entry, -1);
		reuse->line_at[*entry] = STALE;
	}
	stamp(reuse, entry, line);
}

void
nuca_reuse_curve(const struct nuca_reuse *reuse, double *misses)
{
	uint64_t left = reuse->accesses;

	for (unsigned regions = 0; regions <= reuse->regions; regions++) {
		left -= reuse->hits[regions];
		misses[regions] = (double)left / (double)NUCA_MAX(reuse->accesses, 1);
	}
}
