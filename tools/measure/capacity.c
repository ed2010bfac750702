/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds each slice's capacity by bisection on the working set. */
#include "measure/capacity.h"

#include <math.h>
#include <stdlib.h>

/* The knee is where a load has come this part of the way from a hit's time to a miss's. */
#define KNEE 0.15
/* The limit is at least this many times a hit, so that a far slice's hits never count as misses. */
#define FAR_HIT 1.5
#define BISECTIONS 6
#define MAX_PASSES 15
#define GRAIN (16 * NUCA_KIB)

struct search {
	struct nuca_buffer *buffer;
	void **lines;
	uint32_t most;	    /* lines that one slice of the buffer has */
	uint32_t reference; /* contiguous lines that overflow L2 and fit the LLC */
	uint64_t seed;
};

/* A NULL `share` takes contiguous lines. */
static double
time_set(struct search *search, const struct nuca_share *share, uint32_t count)
{
	int status;

	nuca_buffer_rewind(search->buffer, nuca_random_unit(&search->seed));
	if (share == NULL)
		status = nuca_buffer_take_contiguous(search->buffer, search->lines, count);
	else
		status = nuca_buffer_take(search->buffer, NUCA_POLICY_CLOSEST_ONE, share, count,
					  search->lines, count);
	if (status < 0)
		return INFINITY;
	nuca_link_cycle(search->lines, count, &search->seed);
	return nuca_time_cycle(search->lines, count, NULL);
}

static double
search_slice(struct search *search, unsigned slice)
{
	struct nuca_share share = {.count = 1, .order = {(uint8_t)slice}};
	/* Take the lesser of two, since an interrupt would raise the limit and hide misses. */
	double hit = fmin(time_set(search, NULL, search->reference),
			  time_set(search, NULL, search->reference));
	double miss = time_set(search, &share, search->most);
	double limit = fmax(FAR_HIT * hit, hit + KNEE * (miss - hit));
	double fits = 0, misses = search->most;

	for (unsigned step = 0; step < BISECTIONS; step++) {
		double lines = (fits + misses) / 2;

		if (lines >= 1 && time_set(search, &share, (uint32_t)lines) <= limit)
			fits = lines;
		else
			misses = lines;
	}
	return NUCA_USABLE * fits * NUCA_LINE;
}

/* Goes round the slices until the time is up. Returns how many searches that made. */
static unsigned
search_all(struct search *search, unsigned slices, const struct nuca_schedule *schedule,
	   double (*found)[MAX_PASSES])
{
	uint64_t started = nuca_now_ns();
	unsigned searches = 0;

	for (; searches < slices * MAX_PASSES; searches++) {
		double used = (double)(nuca_now_ns() - started) / (1e6 * schedule->budget_ms + 1);

		if (used >= 1)
			break;
		if (schedule->progress != NULL)
			schedule->progress(schedule->context, schedule->stage, used);
		found[searches % slices][searches / slices] =
			search_slice(search, searches % slices);
	}
	return searches;
}

int
nuca_measure_capacity(struct nuca_buffer *buffer, const struct nuca_machine_info *info,
		      unsigned slices, const struct nuca_schedule *schedule, size_t *bytes)
{
	struct search search = {
		.buffer = buffer,
		.most = nuca_buffer_depth(buffer),
		.reference = (uint32_t)(nuca_stream_bytes(info) / NUCA_LINE),
	};
	double(*found)[MAX_PASSES] = calloc(slices, sizeof(*found));
	unsigned searches = 0;

	search.lines = calloc(NUCA_MAX(search.most, search.reference), sizeof(*search.lines));
	if (found == NULL || search.lines == NULL) {
		free(found);
		free(search.lines);
		return nuca_fail(ENOMEM, "no memory to measure the slices' capacity");
	}
	if (search.most > 0)
		searches = search_all(&search, slices, schedule, found);
	for (unsigned slice = 0; slice < slices; slice++) {
		unsigned passes = searches / slices + (slice < searches % slices);

		bytes[slice] =
			(size_t)nuca_quartiles_of(found[slice], passes).median / GRAIN * GRAIN;
	}
	free(found);
	free(search.lines);
	return 0;
}
