/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which slices and colours a CPU should use. These are pure functions, with no I/O. A "row" is one
 * CPU's latency to each slice.
 */
#ifndef NUCA_PLACE_H
#define NUCA_PLACE_H

#include "machine/machine.h"
#include "profile/hash.h"

/* Lists the slices in `order`, nearest first. Ties are in the order of their numbers. */
void nuca_rank_slices(const float *row, unsigned slices, uint8_t *order);

/*
 * Gives each of `rows` a column of cost[row * columns + column] at least total cost. No column
 * is used more often than it has to be.
 */
int nuca_assign(const float *cost, unsigned rows, unsigned columns, unsigned *choice);

/*
 * A CPU that needs slices. CPUs with the same `llc` compete for them, except that those with the
 * same `core` too get the same ones.
 */
struct nuca_cpu_row {
	const float *row;
	int core, llc;
};

/* The slices that a policy gives one CPU. */
struct nuca_share {
	unsigned count;			/* its own slices: the first `count` of `order` */
	uint8_t order[NUCA_MAX_SLICES]; /* every slice: its own, then the rest; best first */
};

/* How many of `slices` a policy gives one CPU, at the least. Half of an odd number rounds up. */
unsigned nuca_policy_width(enum nuca_policy policy, unsigned slices);

/*
 * Pairs CPUs with slices by least total latency, and widens each pairing to what `policy` names:
 * one slice, two, half of them, or for `dynamic` an equal part that no other core has. `spread`
 * gives every CPU all slices. `policy` must not be `auto`.
 */
int nuca_share_slices(enum nuca_policy policy, const struct nuca_cpu_row *cpus, unsigned count,
		      unsigned slices, struct nuca_share *shares);

/*
 * The slice for a CPU's next line, when it already holds `held` lines. `dynamic` first fills each
 * slice of the share to `capacity` lines. After that, and under the other policies from the start,
 * the slices take turns.
 */
unsigned nuca_next_slice(enum nuca_policy policy, const struct nuca_share *share, size_t held,
			 size_t capacity);

/*
 * The bytes to which `dynamic` fills a slice if the probe has not found a better size: an equal
 * part of the LLC, or in a guest no more than keeps all the lines' pages in the TLB.
 */
size_t nuca_default_capacity(const struct nuca_machine_info *info, unsigned slices);

/* A colour is a group of LLC sets: the value of `bits` adjacent address bits from bit `shift`. */
struct nuca_coloring {
	unsigned shift, bits;
};

/* The colours of a machine. `physical` says whether addresses above the page offset are known. */
struct nuca_coloring nuca_coloring_of(const struct nuca_machine_info *info, bool physical);

static inline unsigned
nuca_color_count(struct nuca_coloring coloring)
{
	return 1U << coloring.bits;
}

/* The set of every colour. */
static inline uint64_t
nuca_every_color(struct nuca_coloring coloring)
{
	return UINT64_MAX >> (64 - nuca_color_count(coloring));
}

static inline unsigned
nuca_color_at(struct nuca_coloring coloring, uint64_t address)
{
	return (unsigned)(address >> coloring.shift) & (nuca_color_count(coloring) - 1);
}

#endif
