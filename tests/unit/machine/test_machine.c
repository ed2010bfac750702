/* SPDX-License-Identifier: BSD-3-Clause */
/* The real machine, and made-up topologies and firmware behind its readers. */
#include "support/support.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "io/files.h"
#include "machine/host.h"

static const struct nuca_machine *
host(void)
{
	const struct nuca_machine *machine = nuca_machine_host();

	require(machine != NULL);
	return machine;
}

static void
describe(const char *synthetic, const char *allowed, struct nuca_machine_info *info)
{
	hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
	hwloc_topology_t topology;

	require(hwloc_topology_init(&topology) == 0);
	require(hwloc_topology_set_synthetic(topology, synthetic) == 0);
	hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
	require(hwloc_topology_load(topology) == 0);
	hwloc_bitmap_list_sscanf(cpus, allowed);
	require(hwloc_topology_allow(topology, cpus, NULL, HWLOC_ALLOW_FLAG_CUSTOM) == 0);
	memset(info, 0, sizeof(*info));
	nuca_describe_topology(topology, info);
	hwloc_bitmap_free(cpus);
	hwloc_topology_destroy(topology);
}

static void
reads_sockets_caches_and_threads(UNUSED void **state)
{
	struct nuca_machine_info info;

	describe("pack:2 [numa] l3:2(size=33554432) l2:4(size=524288) l1:1(size=32768) core:1 pu:2",
		 "0-5", &info);
	assert_int_equal(info.cpu_count, 32);
	assert_int_equal(info.node_count, 2);
	assert_int_equal(info.l1.bytes, 32 * NUCA_KIB);
	assert_int_equal(info.l2.bytes, 512 * NUCA_KIB);
	assert_int_equal(info.largest_l2, 512 * NUCA_KIB);
	assert_int_equal(info.llc.bytes, 32 * NUCA_MIB);
	for (int cpu = 0; cpu < 32; cpu++) {
		assert_true(info.cpus[cpu].online);
		assert_int_equal(info.cpus[cpu].allowed, cpu <= 5);
		assert_int_equal(info.cpus[cpu].core, cpu / 2);
		assert_int_equal(info.cpus[cpu].llc, cpu / 8);
		assert_int_equal(info.cpus[cpu].node, cpu / 16);
	}
}

static void
a_sub_numa_cluster_has_its_own_slices(UNUSED void **state)
{
	struct nuca_machine_info info;

	describe("pack:1 l3:1 group:2 [numa] l2:4 core:1 pu:1", "0-7", &info);
	assert_int_equal(info.cpus[0].llc, info.cpus[3].llc);
	assert_int_not_equal(info.cpus[3].llc, info.cpus[4].llc);
}

static void
copes_with_no_caches_and_gaps_in_cpu_numbers(UNUSED void **state)
{
	struct nuca_machine_info info;

	describe("core:3 pu:1(indexes=0,5,2000)", "0-5", &info);
	assert_int_equal(info.cpu_count, 6);
	assert_false(info.cpus[1].online);
	assert_true(info.cpus[5].allowed);
	assert_int_equal(info.llc.bytes, 0);
}

static bool
is_virtual(const char *root, const char *file, const char *text)
{
	char name[128];

	snprintf(name, sizeof(name), "%s/%s", root, file);
	require(nuca_make_parents(scratch_path(name)) == 0);
	scratch_file(name, text);
	return nuca_firmware_is_virtual(scratch_path(root));
}

static void
tells_arm_guests_by_their_firmware(UNUSED void **state)
{
	assert_false(is_virtual("ampere", "sys/class/dmi/id/sys_vendor", "GIGABYTE\n"));
	assert_true(is_virtual("kvm", "sys/class/dmi/id/product_name", "KVM Virtual Machine\n"));
	assert_true(is_virtual("tree", "proc/device-tree/compatible", "linux,dummy-virt"));
	assert_true(is_virtual("xen", "proc/device-tree/hypervisor/compatible", "xen,xen"));
	assert_true(is_virtual("cloud", "sys/class/dmi/id/sys_vendor", "Amazon EC2\n"));
	assert_false(is_virtual("cloud", "sys/class/dmi/id/product_name", "c7g.metal\n"));
}

static void
maps_zeroed_resident_aligned_memory_of_each_kind(UNUSED void **state)
{
	const struct nuca_machine *machine = host();
	const size_t bytes = 3 * NUCA_MIB + 1;

	for (enum nuca_pages kind = NUCA_PAGES_ANY; kind <= NUCA_PAGES_PLAIN; kind++) {
		unsigned char resident[4 * NUCA_MIB / 4096];
		struct nuca_mapping mapping;
		int error = machine->ops->map(machine, bytes, kind, -1, &mapping);

		if (error != 0 && (kind == NUCA_PAGES_HUGE || kind == NUCA_PAGES_TRANSPARENT))
			continue;
		require(error == 0);
		assert_true(kind == NUCA_PAGES_ANY ? mapping.pages != kind : mapping.pages == kind);
		assert_in_range(mapping.bytes, bytes, 4 * NUCA_MIB);
		assert_int_equal((uintptr_t)mapping.start % (2 * NUCA_MIB), 0);
		require(mincore(mapping.start, mapping.bytes, resident) == 0);
		for (size_t page = 0; page < mapping.bytes / machine->info.page_size; page++)
			assert_true(resident[page] & 1);
		assert_int_equal(((char *)mapping.start)[bytes - 1]++, 0);
		machine->ops->unmap(machine, &mapping);
	}
}

static void
refuses_impossible_mappings(UNUSED void **state)
{
	const struct nuca_machine *machine = host();
	struct nuca_mapping mapping;

	assert_int_equal(machine->ops->map(machine, 0, NUCA_PAGES_ANY, -1, &mapping), -EINVAL);
	assert_int_equal(machine->ops->map(machine, SIZE_MAX, NUCA_PAGES_ANY, -1, &mapping),
			 -ENOMEM);
	assert_int_equal(machine->ops->map(machine, 1, NUCA_PAGES_PLAIN, 4000, &mapping), -EINVAL);
	assert_error_mentions("node 4000");
}

static void
gives_physical_addresses_or_says_why_not(UNUSED void **state)
{
	const struct nuca_machine *machine = host();
	size_t page = machine->info.page_size;
	struct nuca_mapping mapping;
	uint64_t addresses[3];
	int error;

	require(machine->ops->map(machine, 3 * page, NUCA_PAGES_PLAIN, -1, &mapping) == 0);
	madvise((char *)mapping.start + page, page, MADV_DONTNEED);
	error = machine->ops->physical(machine, mapping.start, 3, addresses);
	machine->ops->unmap(machine, &mapping);
	if (error != 0) {
		assert_int_equal(error, -EPERM);
		return;
	}
	assert_true(addresses[0] != 0 && addresses[2] != 0 && addresses[0] != addresses[2]);
	assert_int_equal(addresses[0] % page, 0);
	assert_int_equal(addresses[1], 0);
}

static int
note_cpu_and_fail(void *context, unsigned index)
{
	sigset_t blocked;

	pthread_sigmask(SIG_SETMASK, NULL, &blocked);
	((int *)context)[index] = sigismember(&blocked, SIGINT) ? sched_getcpu() : -1;
	return nuca_fail(EDOM, "task %u failed", index);
}

static void
runs_tasks_elsewhere_while_the_caller_stays_pinned(UNUSED void **state)
{
	const struct nuca_machine *machine = host();
	int cpus[4], seen[4] = {0};
	cpu_set_t before, pinned, after;
	unsigned count = 0;

	for (unsigned cpu = 0; cpu < machine->info.cpu_count && count < NUCA_COUNT(cpus); cpu++)
		if (machine->info.cpus[cpu].allowed)
			cpus[count++] = (int)cpu;
	require(count > 0 && sched_getaffinity(0, sizeof(before), &before) == 0);
	CPU_ZERO(&pinned);
	CPU_SET(cpus[0], &pinned);
	require(sched_setaffinity(0, sizeof(pinned), &pinned) == 0);
	assert_int_equal(
		machine->ops->run(machine, cpus, count, UINT64_MAX / 4, note_cpu_and_fail, seen),
		-EDOM);
	assert_error_mentions("task 0 failed");
	assert_memory_equal(seen, cpus, count * sizeof(int));
	require(sched_getaffinity(0, sizeof(after), &after) == 0);
	assert_true(CPU_EQUAL(&after, &pinned));
	sched_setaffinity(0, sizeof(before), &before);
}

static void
timing_only_reads(UNUSED void **state)
{
	const struct nuca_machine *machine = host();
	char *memory = mmap(NULL, NUCA_MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const void *lines[] = {memory, memory + NUCA_MIB - NUCA_LINE};
	struct nuca_loads loads = {.lines = lines,
				   .count = 2,
				   .evictor = memory,
				   .evictor_bytes = NUCA_MIB,
				   .flush = true};
	float cycles[] = {-1e9F, -1e9F, -1e9F};

	require(memory != MAP_FAILED);
	machine->ops->time_loads(machine, &loads, cycles);
	assert_true(cycles[0] > -1e9F && cycles[1] > -1e9F && cycles[2] == -1e9F);
	munmap(memory, NUCA_MIB);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_sockets_caches_and_threads),
		cmocka_unit_test(a_sub_numa_cluster_has_its_own_slices),
		cmocka_unit_test(copes_with_no_caches_and_gaps_in_cpu_numbers),
		cmocka_unit_test(tells_arm_guests_by_their_firmware),
		cmocka_unit_test(maps_zeroed_resident_aligned_memory_of_each_kind),
		cmocka_unit_test(refuses_impossible_mappings),
		cmocka_unit_test(gives_physical_addresses_or_says_why_not),
		cmocka_unit_test(runs_tasks_elsewhere_while_the_caller_stays_pinned),
		cmocka_unit_test(timing_only_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
