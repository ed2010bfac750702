/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Miss curves by reuse distance: an access hits in a fully associative LRU cache if fewer other
 * lines than the cache holds were touched since the line's last use.
 */
#ifndef NUCA_REUSE_H
#define NUCA_REUSE_H

#include "util/util.h"

#define NUCA_REUSE_MAX_BYTES (1024 * NUCA_MIB)

struct nuca_reuse;

/*
 * For a cache of `regions` equal parts. The memory that it takes depends on `cache_bytes`, not on
 * the length of the trace.
 */
struct nuca_reuse *nuca_reuse_create(size_t cache_bytes, unsigned regions);
void nuca_reuse_free(struct nuca_reuse *reuse);

void nuca_reuse_touch(struct nuca_reuse *reuse, uint64_t address);

/* The miss rate with 0 to all regions, where a line's first access misses. All 0 if untouched. */
void nuca_reuse_curve(const struct nuca_reuse *reuse, double *misses);

#endif
