/* SPDX-License-Identifier: BSD-3-Clause */
/* The real machine's caches, CPUs and NUMA nodes, read once through hwloc. */
#include <string.h>

#include "machine/host.h"

static hwloc_topology_t host_topology;

static struct nuca_cache
describe_cache(hwloc_obj_t cache)
{
	if (cache == NULL)
		return (struct nuca_cache){0};
	return (struct nuca_cache){cache->attr->cache.size,
				   (unsigned)NUCA_MAX(cache->attr->cache.associativity, 0)};
}

static hwloc_obj_t
last_cache(hwloc_topology_t topology, hwloc_obj_t cpu)
{
	hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, cpu);

	return cache ? cache : hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L2CACHE, cpu);
}

static hwloc_obj_t
nearest_node(hwloc_obj_t object)
{
	while (object != NULL && object->memory_first_child == NULL)
		object = object->parent;
	while (object != NULL && object->type != HWLOC_OBJ_NUMANODE)
		object = object->memory_first_child;
	return object;
}

/*
 * CPUs share slices if they share the cache and the node: a sub-NUMA cluster has slices of its own.
 * Numbers the groups from 0, given that `cpu` comes after every CPU described so far.
 */
static int
llc_number(hwloc_topology_t topology, hwloc_obj_t cpu, const struct nuca_machine_info *info)
{
	hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, cpu);
	int unused = 0;

	for (unsigned other = 0; other < cpu->os_index; other++) {
		if (!info->cpus[other].online)
			continue;
		if (info->cpus[other].node == info->cpus[cpu->os_index].node &&
		    (cache == NULL || hwloc_bitmap_isset(cache->cpuset, other)))
			return info->cpus[other].llc;
		unused = NUCA_MAX(unused, info->cpus[other].llc + 1);
	}
	return unused;
}

static void
describe_cpu(hwloc_topology_t topology, hwloc_obj_t cpu, struct nuca_machine_info *info)
{
	hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
	hwloc_obj_t node = nearest_node(cpu);
	struct nuca_cache l2 =
		describe_cache(hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L2CACHE, cpu));
	struct nuca_cpu *entry = &info->cpus[cpu->os_index];

	info->largest_l2 = NUCA_MAX(info->largest_l2, l2.bytes);
	entry->online = true;
	entry->allowed =
		hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(topology), cpu->os_index);
	entry->core = (int)(core != NULL ? core->logical_index : cpu->logical_index);
	entry->node = node != NULL ? (int)node->os_index : 0;
	entry->llc = llc_number(topology, cpu, info);
	info->cpu_count = cpu->os_index + 1;
}

void
nuca_describe_topology(hwloc_topology_t topology, struct nuca_machine_info *info)
{
	hwloc_const_cpuset_t online = hwloc_topology_get_topology_cpuset(topology);
	hwloc_obj_t first = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
	int nodes = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE);

	for (int cpu = hwloc_bitmap_first(online); cpu >= 0 && cpu < NUCA_MAX_CPUS;
	     cpu = hwloc_bitmap_next(online, cpu))
		describe_cpu(topology, hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu), info);
	info->node_count = (unsigned)NUCA_MAX(nodes, 1);
	info->l1 =
		describe_cache(hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L1CACHE, first));
	info->l2 =
		describe_cache(hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L2CACHE, first));
	info->llc = describe_cache(last_cache(topology, first));
}

static int
load_topology(hwloc_topology_t topology)
{
	unsigned long flags = HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM;

#if HWLOC_API_VERSION >= 0x20100
	/* hwloc's x86 back end would move this thread to every CPU in turn. sysfs tells enough. */
	hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
#if HWLOC_API_VERSION >= 0x20800
	flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
		 HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
	hwloc_topology_set_flags(topology, flags);
	return hwloc_topology_load(topology);
}

int
nuca_host_read_topology(struct nuca_machine_info *info)
{
	if (hwloc_topology_init(&host_topology) != 0 || load_topology(host_topology) != 0)
		return nuca_set_errno(errno);
	nuca_describe_topology(host_topology, info);
	return 0;
}

int
nuca_host_bind(void *start, size_t bytes, int node)
{
	hwloc_obj_t object = hwloc_get_numanode_obj_by_os_index(host_topology, (unsigned)node);

	if (object == NULL)
		return nuca_fail(EINVAL, "there is no NUMA node %d", node);
	if (hwloc_get_nbobjs_by_type(host_topology, HWLOC_OBJ_NUMANODE) <= 1 ||
	    hwloc_set_area_membind(host_topology, start, bytes, object->nodeset, HWLOC_MEMBIND_BIND,
				   HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) == 0)
		return 0;
	/*
	 * A container may forbid the call, and a node may have no memory. The pages then land on
	 * the node that first touches them.
	 */
	nuca_log(NUCA_LOG_WARNING, "cannot bind memory to NUMA node %d: %s", node, strerror(errno));
	return 0;
}
