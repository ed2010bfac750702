/* SPDX-License-Identifier: BSD-3-Clause */
/* The timed load loops, the warming before them, and the random draws that they follow. */
#include "measure/access.h"

#include <math.h>

/* About half a millisecond of LLC hits: long against the clock, short against the host's drift. */
#define TIMED_LOADS 24576
/* Warming goes in steps, until two in a row are no faster than the best, or a limit is reached. */
#define STEP_PASSES 4
#define STEP_LOADS 400000
#define WARMING_STEPS 24
#define WARMING_LOADS 3000000
#define FASTER 0.96

/* A sanitizer's own loads would be timed too, and would make a run take minutes. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

size_t
nuca_stream_bytes(const struct nuca_machine_info *info)
{
	return NUCA_MAX(4 * info->l2.bytes, NUCA_MIB);
}

void
nuca_link_cycle(void **lines, uint32_t count, uint64_t *seed)
{
	nuca_shuffle(lines, count, seed);
	for (uint32_t i = 0; i < count; i++)
		*(void **)lines[i] = lines[i + 1 < count ? i + 1 : 0];
}

UNCHECKED static inline void
touch(const void *line)
{
	(void)*(const volatile char *)line;
}

UNCHECKED static inline void
advance(struct nuca_stream *stream)
{
	for (unsigned i = 0; i < stream->lines; i++) {
		touch(stream->start + stream->position);
		stream->position += NUCA_LINE;
		if (stream->position == stream->bytes)
			stream->position = 0;
	}
}

UNCHECKED void
nuca_stream_advance(struct nuca_stream *stream)
{
	struct nuca_stream passing = *stream;

	advance(&passing);
	stream->position = passing.position;
}

UNCHECKED double
nuca_chase(void **line, size_t loads, struct nuca_stream *stream)
{
	struct nuca_stream passing = stream != NULL ? *stream : (struct nuca_stream){0};
	uint64_t started = nuca_now_ns();
	void *at = *line;

	for (size_t i = 0; i < loads; i++) {
		at = *(void *volatile *)at;
		advance(&passing);
	}
	*line = at;
	if (stream != NULL)
		stream->position = passing.position;
	return (double)(nuca_now_ns() - started) / (double)loads;
}

/* Either a list of lines, or a list of their numbers from `base`. */
struct warmed_lines {
	void *const *lines;
	const char *base;
	const uint32_t *numbers;
	size_t count;
};

/* Warms with independent loads, which overlap. Chasing a large set would take seconds. */
UNCHECKED static uint64_t
time_passes(const struct warmed_lines *set, size_t passes)
{
	uint64_t started = nuca_now_ns();

	for (size_t pass = 0; pass < passes; pass++)
		for (size_t i = 0; i < set->count; i++)
			touch(set->lines != NULL ? set->lines[i]
						 : set->base + (size_t)set->numbers[i] * NUCA_LINE);
	return nuca_now_ns() - started;
}

/* A contended LLC admits only a few of the lines that miss, so a set can need dozens of passes. */
static void
warm(const struct warmed_lines *set)
{
	size_t passes = NUCA_MAX(NUCA_MIN(STEP_LOADS / set->count, STEP_PASSES), 1);
	size_t steps = NUCA_MAX(NUCA_MIN(WARMING_LOADS / (passes * set->count), WARMING_STEPS), 1);
	double best = INFINITY;

	for (size_t step = 0, steady = 0; step < steps && steady < 2; step++) {
		double time = (double)time_passes(set, passes);

		steady = time < FASTER * best ? 0 : steady + 1;
		best = fmin(best, time);
	}
}

double
nuca_time_cycle(void *const *lines, uint32_t count, struct nuca_stream *stream)
{
	void *at = lines[0];

	warm(&(struct warmed_lines){.lines = lines, .count = count});
	nuca_chase(&at, TIMED_LOADS, stream);
	return nuca_chase(&at, TIMED_LOADS, stream);
}

/* Loads the listed lines from *next on, wrapping at the end. Returns ns per load. */
UNCHECKED static double
visit(const char *base, const uint32_t *visits, size_t count, size_t *next)
{
	uint64_t started = nuca_now_ns();
	uintptr_t zero = 0, loaded = 0;
	size_t at = *next;

	/* This hides the zero, so that each address seems to depend on the load before it. */
	__asm__("" : "+r"(zero));
	for (size_t i = 0; i < TIMED_LOADS; i++) {
		const char *line = base + (size_t)visits[at] * NUCA_LINE;

		loaded = *(const volatile uintptr_t *)(line + (loaded & zero));
		if (++at == count)
			at = 0;
	}
	*next = at;
	return (double)(nuca_now_ns() - started) / TIMED_LOADS;
}

double
nuca_time_visits(const void *base, const uint32_t *visits, size_t count)
{
	size_t next = 0;

	warm(&(struct warmed_lines){.base = base, .numbers = visits, .count = count});
	visit(base, visits, count, &next);
	return visit(base, visits, count, &next);
}

/* The area under x^-alpha from 1 to x, and its inverse. Both are accurate for alpha near 1. */
static double
area_to(double x, double alpha)
{
	return alpha == 1 ? log(x) : expm1((1 - alpha) * log(x)) / (1 - alpha);
}

static double
x_of_area(double area, double alpha)
{
	return exp(alpha == 1 ? area : log1p(fmax((1 - alpha) * area, -1)) / (1 - alpha));
}

/* Rejection-inversion (Hörmann and Derflinger, 1996): exact, with no table. */
static void
draw_zipf(double alpha, uint32_t items, uint32_t *draws, size_t count, uint64_t *seed)
{
	double first = area_to(1.5, alpha) - 1, last = area_to(items + 0.5, alpha);
	double surely = 2 - x_of_area(area_to(2.5, alpha) - pow(2, -alpha), alpha);

	for (size_t i = 0; i < count;) {
		double area = first + nuca_random_unit(seed) * (last - first);
		double x = x_of_area(area, alpha), rank = fmin(fmax(floor(x + 0.5), 1), items);

		if (rank - x <= surely || area >= area_to(rank + 0.5, alpha) - pow(rank, -alpha))
			draws[i++] = (uint32_t)rank - 1;
	}
}

void
nuca_draw(enum nuca_pattern pattern, double alpha, uint32_t items, uint32_t *draws, size_t count,
	  uint64_t *seed)
{
	if (pattern == NUCA_PATTERN_ZIPF) {
		draw_zipf(alpha, items, draws, count, seed);
		return;
	}
	for (size_t i = 0; i < count; i++)
		draws[i] = nuca_random_below(seed, items);
}
