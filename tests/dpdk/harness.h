/* SPDX-License-Identifier: BSD-3-Clause */
/* What the driver's tests share. They run on lcores 0 and 1. */
#ifndef DPDK_HARNESS_H
#define DPDK_HARNESS_H

#include <stdlib.h>

#include <rte_mbuf.h>

#include <nucaslice/mempool.h>

#include "support/support.h"

#define MADE_UP_SLICES 4

/* Starts EAL with the program's arguments. Messages then go to last_message(). */
void harness_start(int argc, char **argv);
const char *last_message(void);
/* Since the latest mbuf_pool() began; empty if there was none. */
const char *last_warning(void);

unsigned cpu_of(unsigned lcore);
void needs_two_cpus(void);
void needs_hugepages(void);

/*
 * Settings with a made-up profile: address bits 9 and 10 pick the slice, on any machine.
 * It has a pool_policy, so `auto` steers too.
 */
struct nuca_settings steered(enum nuca_policy policy, enum nuca_layout layout);
/* The same with other masks, given as JSON. Lcore 0 is nearest to slice 0, and lcore 1 to 3. */
struct nuca_settings steered_by(const char *masks, enum nuca_policy policy,
				enum nuca_layout layout);

static inline unsigned
made_up_slice(const void *address)
{
	return (uintptr_t)address >> 9 & 3;
}

static inline char *
packet_of(const struct rte_mbuf *mbuf)
{
	return (char *)mbuf->buf_addr + RTE_PKTMBUF_HEADROOM;
}

struct rte_mempool *mbuf_pool(unsigned count, unsigned cache, const struct nuca_settings *settings);
/* Kinds 0 to 3: steered, unsteered, first in first out, and tracked as `track` says. */
struct rte_mempool *pool_of_kind(unsigned kind, enum nuca_track track, unsigned count,
				 unsigned cache);
struct nuca_mempool_stats stats_of(const struct rte_mempool *pool, int cpu);
void on_worker(lcore_function_t *function, void *argument);

/* Each runs its group of tests, and returns how many failed. */
int test_objects(void);
int test_contract(void);
int test_counters(void);
int test_homes(void);
int test_colors(void);
int test_threads(void);
int test_sizes(void);

#endif
