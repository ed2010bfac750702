/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Catching misuse. AddressSanitizer is told about every object whenever the program has it, even
 * if the library was built without. Debug builds also stop at double and foreign frees.
 */
#ifndef NUCA_WATCH_H
#define NUCA_WATCH_H

#include "arena/heap.h"

#ifdef NUCA_DEBUG
#define NUCA_CHECKS 1
#else
#define NUCA_CHECKS 0
#endif

/* Whether every allocation and free must be reported. */
bool nuca_watching(void);

void nuca_watch_chunk(const struct nuca_chunk *chunk);
void nuca_unwatch_chunk(const struct nuca_chunk *chunk);
void nuca_watch_evicted(struct nuca_chunk *chunk, size_t line);

void nuca_watch_alloc(const void *object, unsigned lines);
/* Aborts, in a debug build, unless `object` is live, of this size and of this holder. */
void nuca_watch_free(const void *object, unsigned lines, uint16_t holder);

#endif
