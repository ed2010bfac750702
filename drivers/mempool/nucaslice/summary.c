/* SPDX-License-Identifier: BSD-3-Clause */
/* The line that each pool logs, and the facts behind it. */
#include <stdio.h>

#include "machine/threads.h"
#include "pool.h"
#include "pool/sizing.h"
#include "util/text.h"

#define LCORES_LISTED 24

static double
memory_overhead(const struct nuca_private *priv, size_t own_bytes)
{
	const struct rte_mempool *mp = priv->mp;
	const struct nuca_pool *pool = mp->pool_data;
	size_t page = 0, unused, ring = rte_align64pow2(mp->size + 1ULL) * sizeof(void *);
	double stock, ours;

	rte_mempool_get_page_size(priv->mp, &page);
	stock = (double)rte_mempool_op_calc_mem_size_default(
		mp, mp->size, page > 0 ? rte_bsf64(page) : 0, &unused, &unused);
	ours = pool->pitch > 0 ? (double)priv->memory_bytes : stock;
	return (ours + (double)own_bytes) / (stock + (double)ring) - 1;
}

static void
record_facts(const struct nuca_private *priv, size_t own_bytes)
{
	const struct nuca_steering *steering = priv->steering;
	struct nuca_pool *pool = priv->mp->pool_data;
	struct nuca_mempool_stats *facts = &pool->facts;

	facts->steering = nuca_steering_active(steering);
	facts->policy = steering->policy;
	facts->layout = priv->builder->carver.strided ? NUCA_LAYOUT_STRIDED : NUCA_LAYOUT_CARVED;
	if (pool->pitch == 0)
		facts->layout = NUCA_LAYOUT_DENSE;
	facts->memory_overhead = memory_overhead(priv, own_bytes);
	facts->home_count = steering->slices;
	memcpy(facts->objects, priv->builder->members, steering->slices * sizeof(*facts->objects));
	snprintf(facts->reason, sizeof(facts->reason), "%s", steering->reason);
	if (steering->profile != NULL && !steering->by_patterns)
		snprintf(facts->profile, sizeof(facts->profile), "%s", steering->profile->name);
}

static void
describe_lcore(const struct nuca_backend *backend, unsigned lcore, char *line, size_t room)
{
	rte_cpuset_t cpuset = rte_lcore_cpuset(lcore);
	const struct nuca_route *route;

	nuca_append(line, room, " %u->", lcore);
	if (CPU_COUNT(&cpuset) != 1) {
		nuca_append(line, room, "by-cpu");
		return;
	}
	route = nuca_backend_route(backend, (unsigned)nuca_first_cpu(cpuset) % backend->conf.cpus);
	if (route->own == 0)
		nuca_append(line, room, "remote");
	for (unsigned i = 0; i < route->own; i++)
		nuca_append(line, room, "%s%u", i > 0 ? "+" : "", route->order[i] - NUCA_TAG_HOME);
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
describe_steering(const struct nuca_private *priv, char *line, size_t room)
{
	const struct nuca_steering *steering = priv->steering;
	const struct nuca_pool *pool = priv->mp->pool_data;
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
	if (steering->by_patterns && steering->machine->info.guest && priv->settings.follow_ms == 0)
		nuca_append(line, room, " (until the host moves a vCPU: see NUCASLICE_FOLLOW_MS)");
	for (unsigned home = 0; home < steering->slices; home++)
		homed += pool->facts.objects[home];
	if (homed < priv->mp->size)
		nuca_append(line, room, ", %s%u of %u objects have a home",
			    homed < priv->mp->size * 0.99 ? "only " : "", homed, priv->mp->size);
}

static void
describe_colors(const struct nuca_private *priv, char *line, size_t room)
{
	const struct nuca_pool *pool = priv->mp->pool_data;
	const char *what = priv->builder->carver.whole ? "whole objects" : "hot lines only";

	if (priv->tenant != NULL && pool->backend == NULL)
		nuca_append(line, room, ", NOT in the colours of tenant %s", priv->settings.tenant);
	else if (priv->tenant != NULL)
		nuca_append(line, room, ", colours of tenant %s (%s)", priv->settings.tenant, what);
	else if (priv->steering->confined)
		nuca_append(line, room, ", colours %s (%s)",
			    nuca_format_bit_list(priv->steering->colors).text, what);
}

static void
warn_of_small_homes(const struct nuca_private *priv)
{
	const struct nuca_builder *builder = priv->builder;
	double home = nuca_smallest_home(&builder->pairing, builder->members);
	char cure[160] = "";

	if (home >= priv->lcore_objects)
		return;
	nuca_append(cure, sizeof(cure), "a pool of %u mbufs would do",
		    nuca_objects_for(NUCA_MAX(home, 1) / builder->count, priv->lcore_objects));
	if (nuca_gaps_would_help(priv))
		nuca_append(cure, sizeof(cure), ", or fewer with NUCASLICE_LAYOUT=carved");
	nuca_log(NUCA_LOG_WARNING,
		 "pool %s: homes are too small: an lcore has %u mbufs, where two rings of 1024 and "
		 "its cache take %u; %s",
		 priv->mp->name, (unsigned)home, priv->lcore_objects, cure);
}

void
nuca_explain_shortage(const struct nuca_private *priv)
{
	const struct nuca_builder *builder = priv->builder;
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
		priv->mp->name, builder->count, builder->conf.objects, need, cure);
}

void
nuca_summarize_pool(const struct nuca_private *priv, size_t own_bytes)
{
	const struct nuca_pool *pool = priv->mp->pool_data;
	char line[900] = "";

	record_facts(priv, own_bytes);
	if (pool->facts.steering) {
		warn_of_small_homes(priv);
		describe_steering(priv, line, sizeof(line));
	} else {
		nuca_append(line, sizeof(line), "not steering (%s), policy spread",
			    pool->facts.reason);
	}
	describe_colors(priv, line, sizeof(line));
	nuca_log(NUCA_LOG_INFO, "pool %s: %s, layout %s, memory %+.1f%%", priv->mp->name, line,
		 nuca_layout_name(pool->facts.layout), 100 * pool->facts.memory_overhead);
}
