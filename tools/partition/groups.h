/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy in memory of resctrl's groups: either as they are, or as a plan needs them. */
#ifndef NUCA_GROUPS_H
#define NUCA_GROUPS_H

#include "partition/ways.h"

/* The names that mark a group as ours: one for a tenant, or one for all who have the same ways. */
#define NUCA_TENANT_GROUP "nucaslice-"
#define NUCA_MASK_GROUP "nucaslice.ways-"

struct nuca_group {
	char name[256];
	char *schemata;
	hwloc_bitmap_t cpus, tasks;
};

struct nuca_groups {
	struct nuca_group ours[NUCA_MAX_TENANTS];
	unsigned count;
	struct nuca_group others; /* the CPUs and tasks of everyone else's groups */
	unsigned other_classes;
};

struct nuca_groups *nuca_groups_create(void);
void nuca_groups_free(struct nuca_groups *groups);
/* NULL if there is none of that name. */
struct nuca_group *nuca_groups_find(struct nuca_groups *groups, const char *name);
struct nuca_group *nuca_groups_add(struct nuca_groups *groups, const char *name);

/* The caller holds the tree's lock. It also fills in `ways`, unless that is NULL. */
struct nuca_groups *nuca_groups_read(struct nuca_resctrl *tree, struct nuca_ways *ways);

/* Takes the tree's lock. On failure it leaves a message for nuca_last_error(). */
int nuca_resctrl_lock(struct nuca_resctrl *tree, int operation);

#endif
