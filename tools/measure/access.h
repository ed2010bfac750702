/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which benchmarks go through memory. Every timed load waits for the one before. */
#ifndef NUCA_ACCESS_H
#define NUCA_ACCESS_H

#include "machine/machine.h"

/* Lines streamed between two dependent loads, when the probe measures where steering wins. */
#define NUCA_STREAMED 4
/* The skew that key-value benchmarks use by custom. */
#define NUCA_ZIPF_ALPHA 0.99

/* Other data passing through the caches, as packets do between two look-ups in a table. */
struct nuca_stream {
	const char *start; /* resident memory of the caller's */
	size_t bytes;	   /* a multiple of NUCA_LINE */
	size_t position;
	unsigned lines; /* read for each dependent load; 0 for no streaming */
};

/* The size of a stream that overflows L2 and stays in the LLC. */
size_t nuca_stream_bytes(const struct nuca_machine_info *info);

/* Reads the stream's next `lines` lines. */
void nuca_stream_advance(struct nuca_stream *stream);

/*
 * Shuffles `lines`, and stores in each a pointer to the next, so that lines[0] starts one cycle.
 * They may point at any word of their lines, which lets eight cycles share memory.
 */
void nuca_link_cycle(void **lines, uint32_t count, uint64_t *seed);

/* Follows `loads` links from *line, which it updates. Returns ns per load. `stream` may be NULL. */
double nuca_chase(void **line, size_t loads, struct nuca_stream *stream);

/* One trial on a linked cycle: brings it into the caches, then chases it. Returns ns per load. */
double nuca_time_cycle(void *const *lines, uint32_t count, struct nuca_stream *stream);

enum nuca_pattern {
	NUCA_PATTERN_UNIFORM,
	NUCA_PATTERN_ZIPF, /* item k in proportion to 1 / (k + 1)^alpha */
};

/* Fills draws[0..count) with items below `items`, at least 1. Only Zipf reads `alpha`, >= 0. */
void nuca_draw(enum nuca_pattern pattern, double alpha, uint32_t items, uint32_t *draws,
	       size_t count, uint64_t *seed);

/* As nuca_time_cycle() with no stream, for a list of line numbers counted from `base`. */
double nuca_time_visits(const void *base, const uint32_t *visits, size_t count);

#endif
