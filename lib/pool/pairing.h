/* SPDX-License-Identifier: BSD-3-Clause */
/* Which homes each CPU of a pool has, and what that asks of the layout and of the backend. */
#ifndef NUCA_PAIRING_H
#define NUCA_PAIRING_H

#include "place/layout.h"
#include "pool/backend.h"
#include "steering/steering.h"

struct nuca_pairing {
	const struct nuca_steering *steering;
	/* The steering's first `lcores` CPUs choose first, and objects are carved for them. */
	unsigned lcores;
	bool usable[NUCA_MAX_SLICES]; /* the slices in which objects are, or can be */
	struct nuca_share
		*shares; /* for each of the steering's CPUs; may be freed until an update */
};

/*
 * For a steering that is active. With `workers_unknown` all its CPUs count as lcores. Free `shares`
 * afterwards.
 */
int nuca_pairing_init(struct nuca_pairing *pairing, const struct nuca_steering *steering,
		      bool workers_unknown);

/* Recomputes the shares from the steering's rows and `usable`, which must not be empty. */
int nuca_pairing_update(struct nuca_pairing *pairing);

/* With `anywhere`, every usable slice is wanted, because the pairing may change. */
void nuca_pairing_homes(const struct nuca_pairing *pairing, const struct nuca_shape *shape,
			uint32_t objects, bool anywhere, struct nuca_homes *homes);

/* Marks the slices that are some lcore's home, and returns how many they are. */
unsigned nuca_pairing_claimed(const struct nuca_pairing *pairing, bool claimed[NUCA_MAX_SLICES]);

/* Gives each CPU its route, even while the backend is in use. One that the steering lacks has no
 * home. */
void nuca_pairing_routes(const struct nuca_pairing *pairing, struct nuca_backend *backend);

#endif
