/* SPDX-License-Identifier: BSD-3-Clause */
/* Which CPUs a pool is for, which homes each has, and what that asks of layout and backend. */
#ifndef NUCA_PAIRING_H
#define NUCA_PAIRING_H

#include "place/layout.h"
#include "pool/backend.h"
#include "steering/steering.h"

#define NUCA_ANY_NODE (-1)

struct nuca_pool_users {
	int node;		   /* of the pool's memory, or NUCA_ANY_NODE */
	bool workers_unknown;	   /* the program starts its workers itself, on any CPU */
	bool lcore[NUCA_MAX_CPUS]; /* by CPU: whether an lcore may run there */
};

/*
 * Opens the steering of a pool. Only CPUs on the pool's node can have a home, because no slice
 * brings the memory of another node near. Of those, only the lcores' are timed.
 */
struct nuca_steering *nuca_pool_steering(const struct nuca_machine *machine,
					 const struct nuca_settings *settings,
					 const struct nuca_pool_users *users);

/* Whether `cpu` is known to use the pool, or in a program with unknown workers may do so. */
bool nuca_pool_expects(const struct nuca_machine_info *info, const struct nuca_pool_users *users,
		       unsigned cpu);

struct nuca_pairing {
	const struct nuca_steering *steering;
	/* The steering's first `lcores` CPUs choose first, and objects are carved for them. */
	unsigned lcores;
	bool usable[NUCA_MAX_SLICES]; /* the slices in which objects are, or can be */
	/* For each of the steering's CPUs. It may be freed, for an update makes it anew. */
	struct nuca_share *shares;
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

/* Writes every route, even while the backend is in use. A CPU outside the steering has no home. */
void nuca_pairing_routes(const struct nuca_pairing *pairing, struct nuca_backend *backend);

#endif
