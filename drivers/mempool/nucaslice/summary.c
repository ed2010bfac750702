/* SPDX-License-Identifier: BSD-3-Clause */
#include "summary.h"

#include <stdio.h>

#include "describe.h"
#include "pool/sizing.h"
#include "util/text.h"

#define LCORES_LISTED 24

static double
memory_overhead(const struct nuca_creation *creation)
{
	const struct rte_mempool *mp = creation->mp;
	const struct nuca_pool *pool = mp->pool_data;
	size_t page = 0, unused, ring = rte_align64pow2(mp->size + 1ULL) * sizeof(void *);
	double stock, ours;

	rte_mempool_get_page_size(creation->mp, &page);
	stock = (double)rte_mempool_op_calc_mem_size_default(
		mp, mp->size, page > 0 ? rte_bsf64(page) : 0, &unused, &unused);
	ours = pool->pitch > 0 ? (double)creation->memory_bytes : stock;
	return (ours + (double)pool->own_bytes) / (stock + (double)ring) - 1;
}

static void
record_facts(const struct nuca_creation *creation)
{
	const struct nuca_steering *steering = creation->steering;
	struct nuca_pool *pool = creation->mp->pool_data;
	struct nuca_mempool_stats *facts = &pool->facts;

	facts->steering = nuca_steering_active(steering);
	facts->policy = steering->policy;
	facts->layout = pool->pitch > 0 ? NUCA_LAYOUT_CARVED : NUCA_LAYOUT_DENSE;
	facts->memory_overhead = memory_overhead(creation);
	facts->home_count = steering->slices;
	memcpy(facts->objects, creation->builder->members,
	       steering->slices * sizeof(*facts->objects));
	snprintf(facts->reason, sizeof(facts->reason), "%s", steering->reason);
	if (steering->profile != NULL && !steering->by_patterns)
		snprintf(facts->profile, sizeof(facts->profile), "%s", steering->profile->name);
}

static void
describe_lcore(const struct nuca_backend *backend, unsigned lcore, char *line, size_t room)
{
	rte_cpuset_t cpuset = rte_lcore_cpuset(lcore);

	nuca_append(line, room, " %u->", lcore);
	if (CPU_COUNT(&cpuset) != 1) {
		nuca_append(line, room, "by-cpu");
		return;
	}
	for (unsigned cpu = 0; cpu < backend->cpus; cpu++) {
		const struct nuca_route *route = &backend->routes[cpu];

		if (!CPU_ISSET(cpu, &cpuset))
			continue;
		if (route->own == 0)
			nuca_append(line, room, "remote");
		for (unsigned i = 0; i < route->own; i++)
			nuca_append(line, room, "%s%u", i > 0 ? "+" : "",
				    route->order[i] - NUCA_TAG_HOME);
	}
}

static void
describe_pairing(const struct nuca_backend *backend, char *line, size_t room)
{
	unsigned lcore, listed = 0;

	nuca_append(line, room, ", lcore->home");
	RTE_LCORE_FOREACH(lcore)
		if (listed++ < LCORES_LISTED)
			describe_lcore(backend, lcore, line, room);
	if (listed > LCORES_LISTED)
		nuca_append(line, room, " and %u more", listed - LCORES_LISTED);
}

static void
describe_steering(const struct nuca_creation *creation, char *line, size_t room)
{
	const struct nuca_steering *steering = creation->steering;
	const struct nuca_pool *pool = creation->mp->pool_data;
	uint32_t homed = 0;

	if (steering->by_patterns)
		nuca_append(line, room, "steering by page patterns");
	else
		nuca_append(line, room, "steering by profile %s", steering->profile->name);
	if (steering->unverified)
		nuca_append(line, room,
			    " (UNVERIFIED: a guest's physical addresses, taken on trust)");
	nuca_append(line, room, ", policy %s", nuca_policy_name(steering->policy));
	describe_pairing(pool->backend, line, room);
	for (unsigned home = 0; home < steering->slices; home++)
		homed += pool->facts.objects[home];
	if (homed < creation->mp->size)
		nuca_append(line, room, ", only %u of %u objects have a home", homed,
			    creation->mp->size);
}

static void
describe_colors(const struct nuca_creation *creation, char *line, size_t room)
{
	const struct nuca_pool *pool = creation->mp->pool_data;
	const char *what = creation->builder->carver.whole ? "whole objects" : "hot lines only";

	if (creation->tenant != NULL && pool->backend == NULL)
		nuca_append(line, room, ", NOT in the colours of tenant %s",
			    creation->settings.tenant);
	else if (creation->tenant != NULL)
		nuca_append(line, room, ", colours of tenant %s (%s)", creation->settings.tenant,
			    what);
	else if (creation->steering->confined)
		nuca_append(line, room, ", colours %s (%s)",
			    nuca_format_bit_list(creation->steering->colors).text, what);
}

static void
warn_of_small_homes(const struct nuca_creation *creation)
{
	const struct nuca_builder *builder = creation->builder;
	double home = nuca_smallest_home(&builder->pairing, builder->members);
	char cure[160] = "";

	if (home >= creation->lcore_objects)
		return;
	nuca_append(cure, sizeof(cure), "a pool of %u mbufs would do",
		    nuca_objects_for(NUCA_MAX(home, 1) / builder->count, creation->lcore_objects));
	if (nuca_gaps_would_help(creation))
		nuca_append(cure, sizeof(cure), ", or fewer with NUCASLICE_LAYOUT=carved");
	nuca_log(NUCA_LOG_WARNING,
		 "pool %s: homes are too small: an lcore has %u mbufs, where two rings of 1024 and "
		 "its cache take %u; %s",
		 creation->name, (unsigned)home, creation->lcore_objects, cure);
}

void
nuca_explain_shortage(const struct nuca_creation *creation)
{
	const struct nuca_builder *builder = creation->builder;
	size_t dense = builder->conf.shape.slot * builder->conf.objects;
	size_t carved = (size_t)(builder->carver.pitch * builder->conf.objects);
	const char *cure = "";
	char need[160] = "";

	nuca_append(need, sizeof(need), "%zu MiB", NUCA_MAX(dense, carved) / NUCA_MIB + 1);
	if (builder->conf.budget_percent > 0 && carved > dense) {
		nuca_append(need, sizeof(need), " with their gaps, and %zu MiB without",
			    dense / NUCA_MIB + 1);
		cure = builder->carver.colors != 0 ? ", or allow more NUCASLICE_COLORS"
						   : ", or lower NUCASLICE_BUDGET";
	}
	nuca_log(
		NUCA_LOG_ERROR,
		"cannot create pool %s: only %u of its %u objects fit. They take %s: give EAL more "
		"memory%s",
		creation->name, builder->count, builder->conf.objects, need, cure);
}

void
nuca_summarize_pool(const struct nuca_creation *creation)
{
	const struct nuca_pool *pool = creation->mp->pool_data;
	char line[900] = "";

	record_facts(creation);
	if (pool->facts.steering) {
		warn_of_small_homes(creation);
		describe_steering(creation, line, sizeof(line));
	} else {
		nuca_append(line, sizeof(line), "not steering (%s), policy spread",
			    pool->facts.reason);
	}
	describe_colors(creation, line, sizeof(line));
	nuca_log(NUCA_LOG_INFO, "pool %s: %s, layout %s, memory %+.1f%%", creation->mp->name, line,
		 nuca_layout_name(pool->facts.layout), 100 * pool->facts.memory_overhead);
}
