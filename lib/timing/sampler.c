/* SPDX-License-Identifier: BSD-3-Clause */
/* Times lines many times over, in passes whose order defeats the prefetchers. */
#include "timing/sampler.h"

#include <math.h>
#include <stdlib.h>

#include "util/quartiles.h"

#define PASS_LINES 1024
/* Among this many pages in random order, a prefetcher has forgotten a page before its next line. */
#define MANY_PAGES 64
#define CALIBRATION_LINES 256
#define CALIBRATION_PASSES 4
/* No LLC answers this fast, and no L2 much more slowly. */
#define MIN_LLC_CYCLES 26
#define MAX_STEP 40

/* The lines of one nuca_sample(), grouped into those that may be timed in one pass. */
struct groups {
	const void *const *lines;
	uint32_t *order;
	uint32_t starts[NUCA_PAGE_LINES + 1];
	unsigned count;
};

int
nuca_sampler_open(struct nuca_sampler *sampler, const struct nuca_machine *machine)
{
	size_t l2 = machine->info.largest_l2 > 0 ? machine->info.largest_l2 : 2 * NUCA_MIB;

	/*
	 * Replacement is not quite LRU: on Zen 3, reading twice the size of L2 still leaves a tenth
	 * of the lines in it.
	 */
	*sampler = (struct nuca_sampler){
		.machine = machine,
		.evictor_bytes = 2 * l2 + NUCA_MIN(l2, 512 * NUCA_KIB),
		.floor = -INFINITY,
		.cutoff = INFINITY,
		.random = nuca_clock(machine),
	};
	machine->ops->timer_step(machine);
	return nuca_area_open(&sampler->evictor, machine, sampler->evictor_bytes, NUCA_PAGES_PLAIN,
			      -1);
}

void
nuca_sampler_close(struct nuca_sampler *sampler)
{
	nuca_area_close(&sampler->evictor);
}

void
nuca_sampler_pass(const struct nuca_sampler *sampler, const void *const *lines, unsigned count,
		  float *cycles)
{
	struct nuca_loads loads = {.lines = lines,
				   .count = count,
				   .evictor = sampler->evictor.mapping.start,
				   .evictor_bytes = sampler->evictor_bytes,
				   .write = sampler->write,
				   .calibrate = sampler->write};

	sampler->machine->ops->time_loads(sampler->machine, &loads, cycles);
}

void
nuca_sampler_evict(const struct nuca_sampler *sampler)
{
	const void *lines[NUCA_COLUMNS];
	float cycles[NUCA_COLUMNS];

	for (unsigned column = 0; column < NUCA_COLUMNS; column++)
		lines[column] = (const char *)sampler->evictor.mapping.start + column * NUCA_LINE;
	nuca_sampler_pass(sampler, lines, NUCA_COLUMNS, cycles);
}

static float
deviation_below(const double *values, unsigned count, double cutoff)
{
	double sum = 0, squares = 0, kept = 0;

	for (unsigned i = 0; i < count && values[i] <= cutoff; i++) {
		sum += values[i];
		squares += values[i] * values[i];
		kept++;
	}
	return kept > 0 ? (float)sqrt(fmax(squares / kept - sum * sum / (kept * kept), 0)) : 0;
}

/* The median of the values from `least` up, or UINT8_MAX if there are none. */
static unsigned
median_from(const unsigned *histogram, unsigned least)
{
	unsigned total = 0, median = least;

	for (unsigned value = least; value <= UINT8_MAX; value++)
		total += histogram[value];
	for (unsigned below = histogram[least]; 2 * below <= total && median < UINT8_MAX;)
		below += histogram[++median];
	return median;
}

/*
 * On every known CPU the slices lie between half and twice the median. A timer that counts in large
 * steps, as AMD's does, adds up to a step, which shows as the gap to the next frequent value.
 */
struct nuca_llc_range
nuca_llc_range_of(const float *cycles, unsigned count)
{
	unsigned histogram[UINT8_MAX + 1 + MAX_STEP] = {0}, median, step = 3;

	for (unsigned i = 0; i < count; i++)
		histogram[(unsigned)NUCA_MIN(NUCA_MAX(cycles[i], 0), UINT8_MAX)]++;
	/* The first median may still be lowered by slow loads from L2, as after a TLB miss. */
	median = median_from(histogram, MIN_LLC_CYCLES);
	median = median_from(histogram, NUCA_MAX(median * 5 / 9, MIN_LLC_CYCLES));
	if (median == UINT8_MAX)
		return (struct nuca_llc_range){0};
	while (step < MAX_STEP && histogram[median + step] <= count / 256)
		step++;
	return (struct nuca_llc_range){(float)median / 2 - (float)step, (float)median,
				       (float)NUCA_MIN(2 * median + step, UINT8_MAX)};
}

/* On every known CPU the farthest slice takes under twice the median, and DRAM over three times. */
void
nuca_sampler_calibrate(struct nuca_sampler *sampler, const void *start, size_t count)
{
	const struct nuca_machine *machine = sampler->machine;
	unsigned per_pass = (unsigned)NUCA_MIN(CALIBRATION_LINES, (count + 63) / 64), taken = 0;
	double all[CALIBRATION_PASSES * CALIBRATION_LINES];
	struct nuca_quartiles spread;
	const void *lines[CALIBRATION_LINES];
	float cycles[CALIBRATION_PASSES * CALIBRATION_LINES];

	for (unsigned pass = 0; pass < CALIBRATION_PASSES; pass++) {
		for (size_t i = 0; i < per_pass; i++)
			lines[i] = (const char *)start +
				   (i * NUCA_PAGE_LINES + pass) % count * NUCA_LINE;
		nuca_shuffle((void **)lines, per_pass, &sampler->random);
		nuca_sampler_pass(sampler, lines, per_pass, cycles + taken);
		for (unsigned i = 0; i < per_pass; i++, taken++)
			all[taken] = cycles[taken];
	}
	spread = nuca_quartiles_of(all, taken);
	sampler->cutoff =
		(float)fmax(2 * fmax(spread.median, 32) + 40 + machine->ops->timer_step(machine),
			    spread.median + 4 * (spread.median - spread.low));
	if (sampler->write)
		sampler->floor =
			fminf(nuca_llc_range_of(cycles, taken).low, (float)spread.median / 2);
	sampler->noise = deviation_below(all, taken, sampler->cutoff);
}

static unsigned
group_of(const struct groups *groups, size_t line)
{
	return (uintptr_t)groups->lines[line] / NUCA_LINE & (groups->count - 1);
}

/*
 * Groups the lines by column, which needs the fewest evictions. With few pages a prefetcher would
 * notice several lines of one page in a pass, so the lines are then grouped by their offset in the
 * page.
 */
static void
sort_into_groups(struct groups *groups, size_t count)
{
	uint32_t next[NUCA_PAGE_LINES];
	size_t pages = 1;

	for (size_t i = 1; i < count; i++)
		pages += ((uintptr_t)groups->lines[i] ^ (uintptr_t)groups->lines[i - 1]) >=
			 NUCA_PAGE;
	groups->count = pages >= MANY_PAGES ? NUCA_COLUMNS : NUCA_PAGE_LINES;
	for (size_t i = 0; i < count; i++)
		groups->starts[group_of(groups, i) + 1]++;
	for (unsigned group = 0; group < groups->count; group++) {
		next[group] = groups->starts[group];
		groups->starts[group + 1] += groups->starts[group];
	}
	for (size_t i = 0; i < count; i++)
		groups->order[next[group_of(groups, i)]++] = (uint32_t)i;
}

/* Times `count` of the `left` lines at `order`, drawn at random and moved to the front. */
static void
sample_pass(struct nuca_sampler *sampler, const void *const *lines, uint32_t *order, uint32_t count,
	    uint32_t left, struct nuca_cycle_sum *tallies)
{
	const void *drawn[PASS_LINES];
	float cycles[PASS_LINES];

	if (count == 0)
		return;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t pick = i + nuca_random_below(&sampler->random, left - i),
			 line = order[pick];

		order[pick] = order[i];
		order[i] = line;
		drawn[i] = lines[line];
	}
	nuca_sampler_pass(sampler, drawn, count, cycles);
	for (uint32_t i = 0; i < count; i++)
		if (nuca_is_llc_hit(sampler, cycles[i]))
			nuca_cycle_add(&tallies[order[i]], (struct nuca_cycle_sum){cycles[i], 1});
}

/* The groups take turns, in a new order each time, so that drift falls on all of them alike. */
static void
sample_round(struct nuca_sampler *sampler, const struct groups *groups,
	     struct nuca_cycle_sum *tallies)
{
	bool more = true;

	for (uint32_t done = 0; more; done += PASS_LINES) {
		uint64_t random = nuca_random(&sampler->random);

		more = false;
		for (unsigned turn = 0; turn < groups->count; turn++) {
			unsigned group =
				(turn * (random | 1) + (random >> 32)) & (groups->count - 1);
			uint32_t first = groups->starts[group] + done,
				 end = groups->starts[group + 1];

			if (first >= end)
				continue;
			sample_pass(sampler, groups->lines, groups->order + first,
				    NUCA_MIN(end - first, PASS_LINES), end - first, tallies);
			more = true;
		}
	}
}

int
nuca_sample(struct nuca_sampler *sampler, const void *const *lines, size_t count, unsigned rounds,
	    struct nuca_cycle_sum *tallies)
{
	struct groups groups = {.lines = lines, .order = calloc(count + 1, sizeof(uint32_t))};

	if (groups.order == NULL)
		return nuca_fail(ENOMEM, "no memory to time %zu lines", count);
	sort_into_groups(&groups, count);
	for (unsigned round = 0; round < rounds; round++)
		sample_round(sampler, &groups, tallies);
	free(groups.order);
	return 0;
}

int
nuca_sample_range(struct nuca_sampler *sampler, const void *start, size_t count, unsigned rounds,
		  struct nuca_cycle_sum *tallies)
{
	const void **lines = calloc(count + 1, sizeof(*lines));
	int error;

	if (lines == NULL)
		return nuca_fail(ENOMEM, "no memory to time %zu lines", count);
	for (size_t i = 0; i < count; i++)
		lines[i] = (const char *)start + i * NUCA_LINE;
	error = nuca_sample(sampler, lines, count, rounds, tallies);
	free((void *)lines);
	return error;
}

bool
nuca_rows_agree(const float *first, const float *second, unsigned slices)
{
	float shift = 0, squares = 0;

	for (unsigned slice = 0; slice < slices; slice++)
		shift += (second[slice] - first[slice]) / (float)slices;
	for (unsigned slice = 0; slice < slices; slice++)
		squares += powf(second[slice] - first[slice] - shift, 2);
	return squares / (float)slices <= NUCA_ROW_NOISE * NUCA_ROW_NOISE;
}

int
nuca_check_cpus(const struct nuca_machine *machine, const int *cpus, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if ((unsigned)cpus[i] >= machine->info.cpu_count ||
		    !machine->info.cpus[cpus[i]].allowed)
			return nuca_fail(EINVAL,
					 "CPU %d is offline or outside this process's cpuset",
					 cpus[i]);
	return count > 0 ? 0 : nuca_fail(EINVAL, "there is no CPU to time from");
}
