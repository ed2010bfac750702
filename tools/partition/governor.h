/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The governor's decisions, with no I/O: the cache utilization monitor of COLORIS (Ye, West, Cheng
 * and Li), and SWAP's feedback for tenants that have a latency target.
 */
#ifndef NUCA_GOVERNOR_H
#define NUCA_GOVERNOR_H

#include "partition/plan.h"

struct nuca_governor_conf {
	double low, high;  /* miss rates, for tenants that give none of their own */
	unsigned unit;	   /* colours that move in one step */
	unsigned patience; /* periods on target before a latency tenant tries with less */
	uint64_t reserved; /* colours that it gives to nobody, since other tenants have them */
};

/* The governor's state for one tenant. */
struct nuca_governed {
	struct nuca_rect rect;
	double miss_rate; /* of the last period */

	unsigned core;
	uint64_t local; /* its core's section of the colours */
	unsigned min_colors, min_ways;
	double low, high, latency_target;
	unsigned calm_periods;
};

/* Read-only for its users. */
struct nuca_governor {
	struct nuca_governor_conf conf;
	struct nuca_grid grid;
	bool by_ways;	/* latency tenants own ways; otherwise they own colours */
	bool hot, cold; /* COLORIS's flags: a tenant wants colours; a tenant has given some up */
	unsigned count;
	struct nuca_governed tenants[NUCA_MAX_TENANTS];
};

/* COLORIS's thresholds, and a step that suits a grid of `colors`. */
struct nuca_governor_conf nuca_governor_defaults(unsigned colors);

/* Gives every tenant its first rectangle. A grid of one way means that ways cannot be set. */
int nuca_governor_init(struct nuca_governor *governor, const struct nuca_governor_conf *conf,
		       const struct nuca_demands *demands);

/*
 * Takes over the colours that a plan or an earlier governor left. A tenant whose entry is 0, or
 * breaks this governor's rules, gets colours that nobody has. False if an entry had to be refused.
 */
bool nuca_governor_resume(struct nuca_governor *governor, const uint64_t *colors);

/* Runs one period, with a reading for each tenant. One with no accesses keeps its colours. */
void nuca_governor_step(struct nuca_governor *governor, const struct nuca_reading *readings);

#endif
