/* SPDX-License-Identifier: BSD-3-Clause */
/* Re-times the calling CPU in steps short enough for a packet loop. */
#include "timing/follow.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/patterns.h"

/*
 * A step starts no pass that is expected to end later than this. It is well under the promised 200
 * us, because a pass that finds the caches cold takes far longer than the one before.
 */
#define STEP_NS 110000
#define MAX_PAGES 256
#define SAMPLES_PER_SLICE 256
#define PRECISE_CYCLES 7
/* A home that moves by less than this part of a row's range has moved only by noise. */
#define MAX_DRIFT 0.25F
/* Keeps the noise in a nearly flat row from counting as a large part of its range. */
#define MIN_RANGE_CYCLES 8.0F

/* Times the row of latencies in tries of several passes, and trusts it when two tries agree. */
struct nuca_follower {
	struct nuca_sampler sampler;
	struct nuca_area area;
	unsigned slice_count, pages, passes_per_try;
	int cpu;
	unsigned passes;	   /* of the current try */
	unsigned steps, max_steps; /* for one row */
	uint64_t due_ns;
	bool has_earlier, has_row;
	float row[NUCA_MAX_SLICES]; /* the earlier try's, or the completed one */
	struct nuca_cycle_sum tallies[NUCA_MAX_SLICES];
	const void *order[MAX_PAGES];
	uint8_t slices[MAX_PAGES * NUCA_PAGE_LINES];
};

static int
check_every_slice_is_there(const struct nuca_follower *follower)
{
	for (unsigned slice = 0; slice < follower->slice_count; slice++)
		if (memchr(follower->slices, (int)slice,
			   (size_t)follower->pages * NUCA_PAGE_LINES) == NULL)
			return nuca_fail(ERANGE, "found no memory in slice %u to time", slice);
	return 0;
}

static int
prepare(struct nuca_follower *follower, const struct nuca_machine *machine,
	const struct nuca_hash *hash)
{
	size_t lines = (size_t)follower->pages * NUCA_PAGE_LINES;
	int error = nuca_sampler_open(&follower->sampler, machine);

	follower->sampler.write = hash->patterns != NULL;
	if (error == 0)
		error = nuca_area_open(&follower->area, machine, lines * NUCA_LINE,
				       hash->patterns != NULL ? NUCA_PAGES_SHARED
							      : NUCA_PAGES_PLAIN,
				       hash->patterns != NULL ? hash->patterns->node : -1);
	if (error == 0 && hash->patterns != NULL)
		error = nuca_patterns_locate(hash->patterns, follower->area.mapping.start, lines,
					     NULL, follower->slices);
	else if (error == 0)
		error = nuca_area_slices(&follower->area, hash, lines, follower->slices);
	if (error != 0)
		return error;
	for (size_t page = 0; page < follower->pages; page++)
		follower->order[page] = nuca_area_line(&follower->area, page * NUCA_PAGE_LINES);
	nuca_shuffle((void **)follower->order, follower->pages, &follower->sampler.random);
	nuca_sampler_calibrate(&follower->sampler, follower->area.mapping.start, lines);
	nuca_sampler_evict(&follower->sampler);
	return check_every_slice_is_there(follower);
}

/* A precise timer, which learning the patterns shows, needs far fewer samples. */
static unsigned
passes_per_try(const struct nuca_hash *hash, unsigned pages)
{
	unsigned passes = NUCA_MAX(SAMPLES_PER_SLICE * hash->slices / pages, 24);

	if (hash->patterns != NULL && hash->patterns->noise < PRECISE_CYCLES)
		passes /= 4;
	return (unsigned)nuca_align_up(passes, NUCA_COLUMNS);
}

struct nuca_follower *
nuca_follower_create(const struct nuca_machine *machine, const struct nuca_hash *hash,
		     unsigned max_steps)
{
	struct nuca_follower *follower;
	int error;

	if (hash->table == NULL && hash->patterns == NULL)
		return nuca_fail_null(ENODATA, "there is no hash whose slices could be timed");
	follower = calloc(1, sizeof(*follower));
	if (follower == NULL)
		return nuca_fail_null(ENOMEM, "no memory to follow a CPU");
	follower->slice_count = hash->slices;
	follower->pages = NUCA_MIN(NUCA_MAX(8 * hash->slices, 128), MAX_PAGES);
	follower->passes_per_try = passes_per_try(hash, follower->pages);
	follower->max_steps = max_steps;
	follower->cpu = -1;
	error = prepare(follower, machine, hash);
	if (error != 0) {
		nuca_follower_free(follower);
		errno = -error;
		return NULL;
	}
	return follower;
}

void
nuca_follower_free(struct nuca_follower *follower)
{
	if (follower == NULL)
		return;
	nuca_area_close(&follower->area);
	nuca_sampler_close(&follower->sampler);
	free(follower);
}

/* Times one line of every page, all in one column, so that a pass evicts only an eighth of L2. */
static void
time_pass(struct nuca_follower *follower)
{
	struct nuca_sampler *sampler = &follower->sampler;
	const char *start = follower->area.mapping.start;
	const void *lines[MAX_PAGES];
	float cycles[MAX_PAGES];

	for (unsigned i = 0; i < follower->pages; i++) {
		size_t line = nuca_random_below(&sampler->random, NUCA_PAGE_LINES / NUCA_COLUMNS) *
				      NUCA_COLUMNS +
			      follower->passes % NUCA_COLUMNS;

		lines[i] = (const char *)follower->order[i] + line * NUCA_LINE;
	}
	nuca_sampler_pass(sampler, lines, follower->pages, cycles);
	for (unsigned i = 0; i < follower->pages; i++) {
		unsigned slice = follower->slices[((const char *)lines[i] - start) / NUCA_LINE];

		if (slice != NUCA_SLICE_UNKNOWN && nuca_is_llc_hit(sampler, cycles[i]))
			nuca_cycle_add(&follower->tallies[slice],
				       (struct nuca_cycle_sum){cycles[i], 1});
	}
	follower->passes++;
}

static void
start_try(struct nuca_follower *follower)
{
	follower->passes = 0;
	memset(follower->tallies, 0, follower->slice_count * sizeof(follower->tallies[0]));
}

static bool
finish_try(struct nuca_follower *follower)
{
	float latest[NUCA_MAX_SLICES];
	bool complete = true, trusted;

	for (unsigned slice = 0; slice < follower->slice_count; slice++) {
		latest[slice] = nuca_cycle_mean(follower->tallies[slice]);
		complete = complete && follower->tallies[slice].count > 0;
	}
	trusted = complete && follower->has_earlier &&
		  nuca_rows_agree(follower->row, latest, follower->slice_count);
	for (unsigned slice = 0; slice < follower->slice_count; slice++)
		follower->row[slice] =
			trusted ? (follower->row[slice] + latest[slice]) / 2 : latest[slice];
	follower->has_earlier = complete && !trusted;
	start_try(follower);
	return trusted;
}

void
nuca_follower_restart(struct nuca_follower *follower)
{
	follower->steps = 0;
	follower->has_earlier = false;
	start_try(follower);
}

enum nuca_follow_state
nuca_follower_step(struct nuca_follower *follower)
{
	const struct nuca_machine *machine = follower->sampler.machine;
	uint64_t now = nuca_clock(machine), deadline = now + STEP_NS, began;
	int cpu = machine->ops->current_cpu(machine);

	if (follower->has_row)
		return NUCA_FOLLOW_WAITING;
	if (cpu != follower->cpu) {
		follower->cpu = cpu;
		follower->has_earlier = false;
		start_try(follower);
	}
	do {
		began = now;
		time_pass(follower);
		if (follower->passes == follower->passes_per_try && finish_try(follower)) {
			follower->steps = 0;
			follower->has_row = true;
			return NUCA_FOLLOW_DONE;
		}
		now = nuca_clock(machine);
	} while (now + (now - began) <= deadline);
	follower->steps = (follower->steps + 1) % follower->max_steps;
	return follower->steps > 0 ? NUCA_FOLLOW_TIMING : NUCA_FOLLOW_GAVE_UP;
}

const float *
nuca_follower_row(const struct nuca_follower *follower)
{
	return follower->has_row ? follower->row : NULL;
}

void
nuca_follower_release_row(struct nuca_follower *follower)
{
	follower->has_row = false;
}

bool
nuca_follower_is_due(const struct nuca_follower *follower)
{
	return nuca_clock(follower->sampler.machine) >= follower->due_ns;
}

void
nuca_follower_postpone(struct nuca_follower *follower, uint64_t delay_ns)
{
	follower->due_ns = nuca_clock(follower->sampler.machine) + delay_ns;
}

bool
nuca_ranking_changed(const float *before, const float *after, unsigned slices)
{
	unsigned was_nearest = 0;
	float low = INFINITY, high = -INFINITY;

	for (unsigned slice = 0; slice < slices; slice++) {
		if (before[slice] < before[was_nearest])
			was_nearest = slice;
		low = fminf(low, after[slice]);
		high = fmaxf(high, after[slice]);
	}
	return slices > 0 && after[was_nearest] - low > fmaxf(NUCA_ROW_NOISE, (high - low) / 8);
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
