/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated machine, its true profile, and a struct nuca_steering that is opened on them. */
#ifndef CORE_FIXTURE_H
#define CORE_FIXTURE_H

#include "sim/sim.h"
#include "steering/steering.h"
#include "support/support.h"

struct fixture {
	struct sim *sim;
	struct nuca_profile *profile; /* change it, then call fixture_name_profile() */
	struct nuca_settings settings;
	struct nuca_steering_conf conf;
	struct nuca_steering *steering;
	struct nuca_mapping memory;
};

/* For two CPUs under closest-one, with no profile named yet. */
void fixture_start(struct fixture *fixture, struct sim_conf machine);
void fixture_name_profile(struct fixture *fixture);
/* Closes the one that was opened before, if any. */
struct nuca_steering *fixture_open(struct fixture *fixture);
void *fixture_map(struct fixture *fixture, size_t bytes, enum nuca_pages pages);
void fixture_stop(struct fixture *fixture);

#endif
