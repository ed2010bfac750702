/* SPDX-License-Identifier: BSD-3-Clause */
/* The page of memory behind <nucaslice/tenant.h>, which a tenant and its governor both map. */
#ifndef NUCA_TENANT_PAGE_H
#define NUCA_TENANT_PAGE_H

#include <stdalign.h>

#include <nucaslice/settings.h>
#include <nucaslice/tenant.h>

#include "util/util.h"

#define NUCA_TENANT_NAME_MAX 64
#define NUCA_TENANT_PROCESSES 64
#define NUCA_TENANT_SUFFIX ".tenant" /* of the page's file, after the tenant's name */

/* Processes of different releases share this layout. Every access to it is atomic. */
struct nuca_tenant {
	uint64_t format;
	uint64_t colors;
	int32_t governor; /* its process id */
	/* Its colours in the applied plan, or 0. Only a governor reads them, to start from. */
	uint64_t planned;
	/* Reports are written often, so they keep off the line that tenants poll for colours. */
	alignas(2 * NUCA_LINE) uint64_t misses;
	uint64_t accesses;
	double latency;
	alignas(2 * NUCA_LINE) int32_t processes[NUCA_TENANT_PROCESSES];
};

/* What a tenant did in one period. */
struct nuca_reading {
	uint64_t misses, accesses;
	double latency; /* 0 if it reported none */
};

/* -EINVAL unless `name` can name a tenant, and so a file and a resctrl group. */
int nuca_tenant_check_name(const char *name);

/* Returns a descriptor of the folder that holds the pages, and gives its name in `path`. */
int nuca_tenant_open_folder(char *path, size_t room, bool create);
/* Maps a page, but does not list this process in it. On success the caller closes `*file`. */
struct nuca_tenant *nuca_tenant_open_page(const char *name, bool create, int *file);
/* Lists the living processes that have opened the tenant, and returns their number. */
unsigned nuca_tenant_processes(const struct nuca_tenant *tenant, int pids[NUCA_TENANT_PROCESSES]);

#endif
