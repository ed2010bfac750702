/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory whose lines are sorted by slice, from which benchmarks take their working sets. */
#ifndef NUCA_BUFFER_H
#define NUCA_BUFFER_H

#include "place/place.h"

struct nuca_buffer;

/* With a NULL `hash`, only contiguous lines can be taken. `node` is -1 for any. */
struct nuca_buffer *nuca_buffer_create(const struct nuca_machine *machine,
				       const struct nuca_hash *hash, size_t bytes, int node);
void nuca_buffer_free(struct nuca_buffer *buffer);

const struct nuca_mapping *nuca_buffer_memory(const struct nuca_buffer *buffer);
/* How many lines the slice with the fewest has. */
uint32_t nuca_buffer_depth(const struct nuca_buffer *buffer);

/* Makes every line available again. Taking resumes at `fraction` of the buffer, and wraps. */
void nuca_buffer_rewind(struct nuca_buffer *buffer, double fraction);

/* Both give -ENOSPC rather than hand out a line twice. Do not mix them between two rewinds. */
int nuca_buffer_take_contiguous(struct nuca_buffer *buffer, void **lines, uint32_t count);
/* Follows nuca_next_slice(), whose `capacity` is in lines. */
int nuca_buffer_take(struct nuca_buffer *buffer, enum nuca_policy policy,
		     const struct nuca_share *share, size_t capacity, void **lines, uint32_t count);

#endif
