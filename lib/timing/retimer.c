/* SPDX-License-Identifier: BSD-3-Clause */
/* Re-times the calling CPU in steps short enough for a packet loop. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/patterns.h"
#include "timing/timing.h"

/*
 * A step starts no pass that is expected to end later than this. It is well under the promised 200
 * us, because a pass that finds the caches cold takes far longer than the one before.
 */
#define STEP_NS 110000
#define MAX_PAGES 256
#define SAMPLES_PER_SLICE 256
#define PRECISE_CYCLES 7

/* Times the row of latencies in tries of several passes, and trusts it when two tries agree. */
struct nuca_retimer {
	struct nuca_sampler sampler;
	struct nuca_area area;
	unsigned slice_count, pages, passes_per_try;
	int cpu;
	unsigned passes; /* of the current try */
	bool has_earlier;
	float earlier[NUCA_MAX_SLICES];
	struct nuca_cycle_sum tallies[NUCA_MAX_SLICES];
	const void *order[MAX_PAGES];
	uint8_t slices[MAX_PAGES * NUCA_PAGE_LINES];
};

static int
check_every_slice_is_there(const struct nuca_retimer *retimer)
{
	for (unsigned slice = 0; slice < retimer->slice_count; slice++)
		if (memchr(retimer->slices, (int)slice, (size_t)retimer->pages * NUCA_PAGE_LINES) ==
		    NULL)
			return nuca_fail(ERANGE, "found no memory in slice %u to time", slice);
	return 0;
}

static int
prepare(struct nuca_retimer *retimer, const struct nuca_machine *machine,
	const struct nuca_hash *hash)
{
	size_t lines = (size_t)retimer->pages * NUCA_PAGE_LINES;
	int error = nuca_sampler_open(&retimer->sampler, machine);

	retimer->sampler.write = hash->patterns != NULL;
	if (error == 0)
		error = nuca_area_open(&retimer->area, machine, lines * NUCA_LINE,
				       hash->patterns != NULL ? NUCA_PAGES_SHARED
							      : NUCA_PAGES_PLAIN,
				       hash->patterns != NULL ? hash->patterns->node : -1);
	if (error == 0 && hash->patterns != NULL)
		error = nuca_patterns_locate(hash->patterns, retimer->area.mapping.start, lines,
					     NULL, retimer->slices);
	else if (error == 0)
		error = nuca_area_slices(&retimer->area, hash, lines, retimer->slices);
	if (error != 0)
		return error;
	for (size_t page = 0; page < retimer->pages; page++)
		retimer->order[page] = nuca_area_line(&retimer->area, page * NUCA_PAGE_LINES);
	nuca_shuffle((void **)retimer->order, retimer->pages, &retimer->sampler.random);
	nuca_sampler_calibrate(&retimer->sampler, retimer->area.mapping.start, lines);
	nuca_sampler_evict(&retimer->sampler);
	return check_every_slice_is_there(retimer);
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

struct nuca_retimer *
nuca_retimer_create(const struct nuca_machine *machine, const struct nuca_hash *hash)
{
	struct nuca_retimer *retimer;
	int error;

	if (hash->table == NULL && hash->patterns == NULL)
		return nuca_fail_null(ENODATA, "there is no hash whose slices could be timed");
	retimer = calloc(1, sizeof(*retimer));
	if (retimer == NULL)
		return nuca_fail_null(ENOMEM, "no memory for a retimer");
	retimer->slice_count = hash->slices;
	retimer->pages = NUCA_MIN(NUCA_MAX(8 * hash->slices, 128), MAX_PAGES);
	retimer->passes_per_try = passes_per_try(hash, retimer->pages);
	retimer->cpu = -1;
	error = prepare(retimer, machine, hash);
	if (error != 0) {
		nuca_retimer_free(retimer);
		errno = -error;
		return NULL;
	}
	return retimer;
}

void
nuca_retimer_free(struct nuca_retimer *retimer)
{
	if (retimer == NULL)
		return;
	nuca_area_close(&retimer->area);
	nuca_sampler_close(&retimer->sampler);
	free(retimer);
}

/* Times one line of every page, all in one column, so that a pass evicts only an eighth of L2. */
static void
time_pass(struct nuca_retimer *retimer)
{
	struct nuca_sampler *sampler = &retimer->sampler;
	const char *start = retimer->area.mapping.start;
	const void *lines[MAX_PAGES];
	float cycles[MAX_PAGES];

	for (unsigned i = 0; i < retimer->pages; i++) {
		size_t line = nuca_random_below(&sampler->random, NUCA_PAGE_LINES / NUCA_COLUMNS) *
				      NUCA_COLUMNS +
			      retimer->passes % NUCA_COLUMNS;

		lines[i] = (const char *)retimer->order[i] + line * NUCA_LINE;
	}
	nuca_sampler_pass(sampler, lines, retimer->pages, cycles);
	for (unsigned i = 0; i < retimer->pages; i++) {
		unsigned slice = retimer->slices[((const char *)lines[i] - start) / NUCA_LINE];

		if (slice != NUCA_SLICE_UNKNOWN && nuca_is_llc_hit(sampler, cycles[i]))
			nuca_cycle_add(&retimer->tallies[slice],
				       (struct nuca_cycle_sum){cycles[i], 1});
	}
	retimer->passes++;
}

static void
start_try(struct nuca_retimer *retimer)
{
	retimer->passes = 0;
	memset(retimer->tallies, 0, retimer->slice_count * sizeof(retimer->tallies[0]));
}

static bool
finish_try(struct nuca_retimer *retimer, float *row)
{
	float latest[NUCA_MAX_SLICES];
	bool complete = true, trusted;

	for (unsigned slice = 0; slice < retimer->slice_count; slice++) {
		latest[slice] = nuca_cycle_mean(retimer->tallies[slice]);
		complete = complete && retimer->tallies[slice].count > 0;
	}
	trusted = complete && retimer->has_earlier &&
		  nuca_rows_agree(retimer->earlier, latest, retimer->slice_count);
	for (unsigned slice = 0; slice < retimer->slice_count; slice++) {
		if (trusted)
			row[slice] = (retimer->earlier[slice] + latest[slice]) / 2;
		retimer->earlier[slice] = latest[slice];
	}
	retimer->has_earlier = complete && !trusted;
	start_try(retimer);
	return trusted;
}

void
nuca_retimer_restart(struct nuca_retimer *retimer)
{
	retimer->has_earlier = false;
	start_try(retimer);
}

int
nuca_retimer_step(struct nuca_retimer *retimer, float *row)
{
	const struct nuca_machine *machine = retimer->sampler.machine;
	uint64_t now = nuca_clock(machine), deadline = now + STEP_NS, began;
	int cpu = machine->ops->current_cpu(machine);

	if (cpu != retimer->cpu) {
		retimer->cpu = cpu;
		nuca_retimer_restart(retimer);
	}
	do {
		began = now;
		time_pass(retimer);
		if (retimer->passes == retimer->passes_per_try && finish_try(retimer, row))
			return 1;
		now = nuca_clock(machine);
	} while (now + (now - began) <= deadline);
	return 0;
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
