/* SPDX-License-Identifier: BSD-3-Clause */
/* Pool creation when memory runs out, and pools that come and go. */
#include <dirent.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "harness.h"

/* The allocation that fails, counted from 1; 0 once it has. */
static _Thread_local unsigned countdown;

static bool
should_fail(void)
{
	if (countdown == 0 || --countdown > 0)
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names. */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_rte_zmalloc_socket(const char *type, size_t size, unsigned align, int socket);
void *__wrap_rte_zmalloc_socket(const char *type, size_t size, unsigned align, int socket);
typedef const struct rte_memzone *reserver(const char *name, size_t size, int socket,
					   unsigned flags);
reserver __real_rte_memzone_reserve, __wrap_rte_memzone_reserve;

/* Under --huge-unlink=never, a new memzone holds whatever an earlier run left there. */
const struct rte_memzone *
__wrap_rte_memzone_reserve(const char *name, size_t size, int socket, unsigned flags)
{
	const struct rte_memzone *zone = __real_rte_memzone_reserve(name, size, socket, flags);

	if (zone != NULL)
		memset(zone->addr, 0xa5, zone->len);
	return zone;
}

void *
__wrap_malloc(size_t size)
{
	return should_fail() ? NULL : __real_malloc(size);
}

void *
__wrap_calloc(size_t count, size_t size)
{
	return should_fail() ? NULL : __real_calloc(count, size);
}

void *
__wrap_rte_zmalloc_socket(const char *type, size_t size, unsigned align, int socket)
{
	return should_fail() ? NULL : __real_rte_zmalloc_socket(type, size, align, socket);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static size_t
count_entries(const char *folder)
{
	DIR *listing = opendir(folder);
	size_t count = 0;

	require(listing != NULL);
	while (readdir(listing) != NULL)
		count++;
	closedir(listing);
	return count;
}

/* DPDK's allocations and our open files. The sanitized run checks the C heap. */
static size_t
resources_held(void)
{
	struct rte_malloc_socket_stats stats;
	size_t held = count_entries("/proc/self/fd");

	for (unsigned i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			held += stats.alloc_count;
	return held;
}

static struct rte_mempool *
try_pool(unsigned count, const struct nuca_settings *settings)
{
	return nuca_pktmbuf_pool_create("trial", count, 8, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					SOCKET_ID_ANY, settings);
}

static void
use_and_free(struct rte_mempool *pool)
{
	struct rte_mbuf *mbufs[63];

	require(pool != NULL && rte_pktmbuf_alloc_bulk(pool, mbufs, 63) == 0);
	rte_pktmbuf_free_bulk(mbufs, 63);
	assert_true(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

/* Each allocation in turn fails. That costs the pool, or only its steering. */
static void
every_failed_allocation_unwinds(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);
	unsigned refused = 0;
	size_t before;

	setenv("NUCASLICE_RUN_DIR", scratch_path("run"), 1);
	nuca_settings_set(&settings, "tenant", "faults");
	use_and_free(try_pool(63, &settings));
	before = resources_held();
	for (unsigned nth = 1; countdown == 0; nth++) {
		struct rte_mempool *pool;

		countdown = nth;
		pool = try_pool(63, &settings);
		if (pool == NULL) {
			assert_true(errno == ENOMEM || errno == ENOBUFS);
			refused++;
		} else {
			use_and_free(pool);
		}
		assert_int_equal(resources_held(), before);
	}
	countdown = 0;
	assert_in_range(refused, 10, 5000);
}

static void
running_out_of_pages_is_enomem(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);
	size_t before = resources_held();

	if (rte_eal_has_hugepages())
		skip_because("it would take every hugepage of the machine");
	assert_null(try_pool(1 << 18, &settings));
	/* Open vSwitch retries with half as many on exactly this error. */
	assert_int_equal(errno, ENOMEM);
	assert_int_equal(resources_held(), before);
	use_and_free(try_pool(63, &settings));
}

static void
a_thousand_pools_leave_nothing_behind(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);
	size_t before = resources_held(), threads = count_entries("/proc/self/task");

	for (unsigned round = 0; round < 1000; round++) {
		settings.policy = round % (NUCA_POLICY_FARTHEST + 1);
		use_and_free(try_pool(63, &settings));
	}
	assert_int_equal(resources_held(), before);
	assert_int_equal(count_entries("/proc/self/task"), threads);
}

static void
no_setting_starts_a_thread(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);
	size_t threads = count_entries("/proc/self/task");

	nuca_settings_set(&settings, "tenant", "faults");
	settings.follow_ms = 1;
	for (settings.track = NUCA_TRACK_OFF; settings.track <= NUCA_TRACK_SAMPLED;
	     settings.track++) {
		struct rte_mempool *pool = try_pool(63, &settings);

		assert_int_equal(count_entries("/proc/self/task"), threads);
		use_and_free(pool);
	}
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_failed_allocation_unwinds),
		cmocka_unit_test(running_out_of_pages_is_enomem),
		cmocka_unit_test(a_thousand_pools_leave_nothing_behind),
		cmocka_unit_test(no_setting_starts_a_thread),
	};
	int failures;

	harness_start(argc, argv);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures > 0;
}
