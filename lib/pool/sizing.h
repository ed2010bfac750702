/* SPDX-License-Identifier: BSD-3-Clause */
/* How many objects an lcore's homes hold, and how much memory is worth spending on gaps. */
#ifndef NUCA_SIZING_H
#define NUCA_SIZING_H

#include "pool/pairing.h"

/*
 * The objects that the worst served lcore has to itself, given `members` by home. Lcores with the
 * same home, such as SMT siblings or the cores of several LLCs, divide it.
 */
double nuca_smallest_home(const struct nuca_pairing *pairing, const uint32_t *members);

/* The same, as a part of a dense pool, whose objects fall evenly on the slices. */
double nuca_dense_share(const struct nuca_pairing *pairing);

/* The size of a pool in which `share` of the objects comes to `wanted`, with some to spare. */
uint32_t nuca_objects_for(double share, uint32_t wanted);

/*
 * The pitch, from `least` to the carver's own, beyond which wider gaps no longer pay for their
 * memory. The carver must be unused and have its homes.
 */
double nuca_worthwhile_pitch(const struct nuca_carver *carver, const struct nuca_steering *steering,
			     double least);

#endif
