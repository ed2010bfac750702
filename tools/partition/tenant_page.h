/* SPDX-License-Identifier: BSD-3-Clause */
/* How the governor reads a tenant's reports and gives it colours, through their shared page. */
#ifndef NUCA_PARTITION_TENANT_PAGE_H
#define NUCA_PARTITION_TENANT_PAGE_H

#include "host/thread_counters.h"
#include "tenant/page.h"

/*
 * Opens the tenant's page as its only governor, for as long as `*lock` stays open. EBUSY if it
 * has one. Close the result with nuca_tenant_close().
 */
struct nuca_tenant *nuca_tenant_govern(const char *name, int *lock);

/* Whether a living process has opened the tenant. `colors` gets its given colours, or else 0. */
bool nuca_tenant_runs(const char *name, uint64_t *colors);

/* Adds the threads of the processes that have opened the page. */
void nuca_tenant_threads(const struct nuca_tenant *tenant, hwloc_bitmap_t threads);

/* Calls `visit` for each tenant that has a page, running or not. */
void nuca_tenant_visit(void (*visit)(const char *name, void *context), void *context);

/* Tells the tenant which colours to use. It writes only a change, since tenants poll this line. */
void nuca_tenant_set_colors(struct nuca_tenant *tenant, uint64_t colors);

/* Records the tenant's colours in the applied plan, which outlast its processes. 0 for none. */
void nuca_tenant_set_planned(struct nuca_tenant *tenant, uint64_t colors);

/* The colours that it was last told to use, or else those of the applied plan, or else 0. */
uint64_t nuca_tenant_given_colors(const struct nuca_tenant *tenant);

/* What was reported since the last call. */
struct nuca_reading nuca_tenant_take_reading(struct nuca_tenant *tenant);

#endif
