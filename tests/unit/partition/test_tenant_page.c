/* SPDX-License-Identifier: BSD-3-Clause */
/* The page that tenants share with the governor, and the perf counters that can replace reports. */
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/thread_counters.h"
#include "partition/tenant_page.h"
#include "support/support.h"

#define PAGES 100

static int
use_scratch_folder(void **state UNUSED)
{
	return setenv("NUCASLICE_RUN_DIR", scratch_path("."), 1);
}

static void
colors_go_down_and_figures_come_up(void **state UNUSED)
{
	struct nuca_tenant *first = nuca_tenant_open("fw"), *second = nuca_tenant_open("fw");
	int lock, other_lock, pids[NUCA_TENANT_PROCESSES];
	struct nuca_tenant *governor = nuca_tenant_govern("fw", &lock);
	struct nuca_reading reading;

	require(first != NULL && second != NULL && governor != NULL);
	assert_int_equal(nuca_tenant_colors(first), 0);
	nuca_tenant_set_colors(governor, 0x3c);
	assert_int_equal(nuca_tenant_colors(second), 0x3c);
	assert_int_equal(nuca_tenant_processes(governor, pids), 1);
	assert_int_equal(pids[0], getpid());

	nuca_tenant_report_misses(first, 1, 10);
	nuca_tenant_report_misses(second, 2, 20);
	nuca_tenant_report_latency(first, 7);
	nuca_tenant_report_latency(second, NAN);
	nuca_tenant_report_latency(second, 5);
	reading = nuca_tenant_take_reading(governor);
	assert_true(reading.misses == 3 && reading.accesses == 30 && reading.latency == 7);
	reading = nuca_tenant_take_reading(governor);
	assert_true(reading.accesses == 0 && reading.latency == 0);

	assert_null(nuca_tenant_govern("fw", &other_lock));
	assert_error_mentions("already has a governor");
	close(lock);
	nuca_tenant_close(governor);
	assert_int_equal(nuca_tenant_colors(first), 0x3c);
	nuca_tenant_close(first);
	nuca_tenant_close(second);
}

static void
colors_left_by_an_earlier_run_are_dropped(void **state UNUSED)
{
	struct nuca_tenant *tenant;
	pid_t child = fork();
	int status;

	if (child == 0) {
		tenant =
			nuca_tenant_open("old") != NULL ? nuca_tenant_govern("old", &status) : NULL;
		if (tenant != NULL)
			nuca_tenant_set_colors(tenant, 0x1);
		_exit(tenant == NULL);
	}
	require(waitpid(child, &status, 0) == child && status == 0);
	tenant = nuca_tenant_open("old");
	require(tenant != NULL);
	assert_int_equal(nuca_tenant_colors(tenant), 0);
	nuca_tenant_close(tenant);
}

static void
bad_names_and_strange_files_are_refused(void **state UNUSED)
{
	char too_long[NUCA_TENANT_NAME_MAX + 1] = "";
	const char *const names[] = {NULL, "", "..", "a/b", "a\nb", too_long};

	memset(too_long, 'x', NUCA_TENANT_NAME_MAX);
	for (unsigned i = 0; i < NUCA_COUNT(names); i++) {
		assert_null(nuca_tenant_open(names[i]));
		assert_int_equal(errno, EINVAL);
	}
	scratch_file("notes.tenant", "somebody's notes");
	assert_null(nuca_tenant_open("notes"));
	assert_error_mentions("not a tenant's channel");
	require(symlink(scratch_file("empty", ""), scratch_path("link.tenant")) == 0);
	assert_null(nuca_tenant_open("link"));
	assert_false(nuca_tenant_runs("absent", &(uint64_t){0}));
	assert_int_equal(access(scratch_path("absent.tenant"), F_OK), -1);
}

/* Page faults stand in for LLC events, which few test machines have. */
static void
counters_follow_the_threads_they_are_given(void **state UNUSED)
{
	const struct nuca_events faults = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS,
					   PERF_COUNT_SW_PAGE_FAULTS_MAJ};
	struct nuca_thread_counters *counters = nuca_thread_counters_create(&faults);
	size_t page = (size_t)getpagesize();
	struct nuca_reading reading;
	hwloc_bitmap_t threads;
	char *memory;

	if (counters == NULL)
		skip_because("perf_event_open is not allowed here");
	threads = hwloc_bitmap_alloc();
	memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	require(memory != MAP_FAILED && nuca_threads_of(getpid(), threads) == 0);
	madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
	assert_int_equal(nuca_thread_counters_take(counters, threads).accesses, 0);
	memset(memory, 1, PAGES * page);
	hwloc_bitmap_zero(threads);
	reading = nuca_thread_counters_take(counters, threads);
	assert_true(reading.accesses >= PAGES && reading.misses < PAGES);
	munmap(memory, PAGES * page);
	assert_int_equal(nuca_thread_counters_take(counters, threads).accesses, 0);
	nuca_thread_counters_free(counters);
	hwloc_bitmap_free(threads);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(colors_go_down_and_figures_come_up),
		cmocka_unit_test(colors_left_by_an_earlier_run_are_dropped),
		cmocka_unit_test(bad_names_and_strange_files_are_refused),
		cmocka_unit_test(counters_follow_the_threads_they_are_given),
	};

	return cmocka_run_group_tests(tests, use_scratch_folder, NULL);
}
