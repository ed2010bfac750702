/* SPDX-License-Identifier: BSD-3-Clause */
/* The governor's side of the page that it shares with each tenant. */
#include "partition/tenant_page.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct nuca_tenant *
nuca_tenant_govern(const char *name, int *lock)
{
	struct nuca_tenant *tenant = nuca_tenant_open_page(name, true, lock);

	if (tenant == NULL)
		return NULL;
	if (flock(*lock, LOCK_EX | LOCK_NB) != 0) {
		int governor = __atomic_load_n(&tenant->governor, __ATOMIC_SEQ_CST);

		close(*lock);
		nuca_tenant_close(tenant);
		return nuca_fail_null(EBUSY, "tenant '%s' already has a governor: process %d", name,
				      governor);
	}
	__atomic_store_n(&tenant->governor, getpid(), __ATOMIC_SEQ_CST);
	return tenant;
}

bool
nuca_tenant_runs(const char *name, uint64_t *colors)
{
	int file, pids[NUCA_TENANT_PROCESSES];
	struct nuca_tenant *tenant = nuca_tenant_open_page(name, false, &file);
	bool runs = tenant != NULL && nuca_tenant_processes(tenant, pids) > 0;

	*colors = runs ? nuca_tenant_given_colors(tenant) : 0;
	if (tenant != NULL)
		close(file);
	nuca_tenant_close(tenant);
	return runs;
}

void
nuca_tenant_threads(const struct nuca_tenant *tenant, hwloc_bitmap_t threads)
{
	int pids[NUCA_TENANT_PROCESSES];

	for (unsigned left = nuca_tenant_processes(tenant, pids); left > 0; left--)
		nuca_threads_of(pids[left - 1], threads);
}

void
nuca_tenant_visit(void (*visit)(const char *name, void *context), void *context)
{
	char path[4096];
	int folder = nuca_tenant_open_folder(path, sizeof(path), false), count;
	struct dirent **entries;

	if (folder < 0)
		return;
	count = scandirat(folder, ".", &entries, NULL, alphasort);
	close(folder);
	for (int i = 0; i < count; i++) {
		char *suffix = strrchr(entries[i]->d_name, '.');

		if (suffix != NULL && strcmp(suffix, NUCA_TENANT_SUFFIX) == 0) {
			*suffix = '\0';
			visit(entries[i]->d_name, context);
		}
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

void
nuca_tenant_set_colors(struct nuca_tenant *tenant, uint64_t colors)
{
	if (nuca_tenant_colors(tenant) != colors)
		__atomic_store_n(&tenant->colors, colors, __ATOMIC_SEQ_CST);
}

void
nuca_tenant_set_planned(struct nuca_tenant *tenant, uint64_t colors)
{
	NUCA_WRITE_ONCE(tenant->planned, colors);
}

uint64_t
nuca_tenant_given_colors(const struct nuca_tenant *tenant)
{
	uint64_t colors = nuca_tenant_colors(tenant);

	return colors != 0 ? colors : NUCA_READ_ONCE(tenant->planned);
}

struct nuca_reading
nuca_tenant_take_reading(struct nuca_tenant *tenant)
{
	struct nuca_reading reading;
	double no_latency = 0;

	/* A report adds accesses first. Taking them last means that no miss lacks its access. */
	reading.misses = __atomic_exchange_n(&tenant->misses, 0, __ATOMIC_SEQ_CST);
	reading.accesses = __atomic_exchange_n(&tenant->accesses, 0, __ATOMIC_SEQ_CST);
	__atomic_exchange(&tenant->latency, &no_latency, &reading.latency, __ATOMIC_SEQ_CST);
	return reading;
}
