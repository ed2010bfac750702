/* SPDX-License-Identifier: BSD-3-Clause */
/* What DPDK requires of any pool, over random shapes, and how much memory ours take. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "harness.h"

#define LONGEST_NAME "twenty-five-characters-25"

static int
by_address(const void *left, const void *right)
{
	uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;

	return (a > b) - (a < b);
}

/* Takes every object, in order of address. */
static char **
take_all(struct rte_mempool *pool)
{
	char **objects = calloc(pool->size + 1, sizeof(*objects));

	require(objects != NULL);
	assert_int_equal(rte_mempool_avail_count(pool), pool->size);
	assert_true(rte_mempool_get_bulk(pool, (void **)objects, pool->size + 1) < 0);
	require(rte_mempool_get_bulk(pool, (void **)objects, pool->size) == 0);
	assert_true(rte_mempool_empty(pool));
	qsort(objects, pool->size, sizeof(*objects), by_address);
	return objects;
}

static void
check_addresses(struct rte_mempool *pool, char **objects)
{
	size_t slot = pool->header_size + pool->elt_size + pool->trailer_size, page;

	require(rte_mempool_get_page_size(pool, &page) == 0);
	for (unsigned i = 0; i < pool->size; i++) {
		uintptr_t start = (uintptr_t)objects[i] - pool->header_size;

		assert_ptr_equal(rte_mempool_from_obj(objects[i]), pool);
		assert_int_equal((uintptr_t)objects[i] %
					 (pool->flags & RTE_MEMPOOL_F_NO_CACHE_ALIGN ? 8 : 64),
				 0);
		assert_true(i == 0 || objects[i] >= objects[i - 1] + slot);
		if (page >= slot)
			assert_int_equal(start / page, (start + slot - 1) / page);
		assert_int_equal(rte_mempool_virt2iova(objects[i]),
				 pool->flags & RTE_MEMPOOL_F_NO_IOVA_CONTIG
					 ? RTE_BAD_IOVA
					 : rte_mem_virt2iova(objects[i]));
	}
}

static uint8_t
pattern_of(const char *object)
{
	return (uint8_t)((uintptr_t)object * 0x9e3779b1 >> 24);
}

/* Pktgen fills its packets once, and counts on finding them as it left them. */
static void
check_contents_survive(struct rte_mempool *pool, char **objects, uint64_t *seed)
{
	char **again;

	for (unsigned i = 0; i < pool->size; i++)
		memset(objects[i], pattern_of(objects[i]), pool->elt_size);
	nuca_shuffle((void **)objects, pool->size, seed);
	for (unsigned done = 0, burst; done < pool->size; done += burst) {
		burst = 1 + nuca_random_below(seed, pool->size - done);
		rte_mempool_put_bulk(pool, (void **)objects + done, burst);
	}
	again = take_all(pool);
	for (unsigned i = 0; i < pool->size; i++) {
		assert_int_equal((uint8_t)again[i][0], pattern_of(again[i]));
		assert_int_equal(memcmp(again[i], again[i] + 1, pool->elt_size - 1), 0);
	}
	rte_mempool_put_bulk(pool, (void **)again, pool->size);
	free(again);
}

static struct nuca_settings
random_settings(uint64_t *seed)
{
	struct nuca_settings settings = steered(nuca_random_below(seed, NUCA_POLICY_FARTHEST + 1),
						nuca_random_below(seed, NUCA_LAYOUT_DENSE + 1));

	settings.budget_percent = 25 * nuca_random_below(seed, 4);
	settings.handoff = nuca_random_below(seed, NUCA_HANDOFF_FIFO + 1);
	if (settings.layout != NUCA_LAYOUT_DENSE && nuca_random_below(seed, 5) == 0)
		settings.colors = 0x2d;
	return settings;
}

static unsigned
random_flags(uint64_t *seed)
{
	static const unsigned flags[] = {
		0,
		RTE_MEMPOOL_F_NO_SPREAD,
		RTE_MEMPOOL_F_NO_CACHE_ALIGN,
		RTE_MEMPOOL_F_SP_PUT,
		RTE_MEMPOOL_F_SC_GET,
		RTE_MEMPOOL_F_NO_IOVA_CONTIG,
	};
	unsigned first = flags[nuca_random_below(seed, NUCA_COUNT(flags))];

	return first | flags[nuca_random_below(seed, NUCA_COUNT(flags))];
}

static void
any_shape_makes_a_sound_pool(void **state UNUSED)
{
	static const unsigned sizes[] = {8, 24, 64, 100, 1000, 2304, 4000, 9344, 65664};
	uint64_t seed = 4;

	for (unsigned round = 0; round < 200; round++) {
		struct nuca_settings settings = random_settings(&seed);
		unsigned size = sizes[round % NUCA_COUNT(sizes)];
		unsigned count = round < 60 ? 1 + round / 20
					    : 1 + nuca_random_below(&seed, size > 5000 ? 40 : 700);
		struct rte_mempool *pool = rte_mempool_create_empty(
			LONGEST_NAME, count, size, nuca_random_below(&seed, 2) * count / 2, 0,
			SOCKET_ID_ANY, random_flags(&seed));
		char **objects;

		require(pool != NULL &&
			rte_mempool_set_ops_byname(pool, "nucaslice", &settings) == 0);
		assert_int_equal(rte_mempool_avail_count(pool), 0);
		assert_int_equal(rte_mempool_populate_default(pool), count);
		objects = take_all(pool);
		check_addresses(pool, objects);
		check_contents_survive(pool, objects, &seed);
		rte_mempool_audit(pool);
		free(objects);
		rte_mempool_free(pool);
	}
}

static void
anonymous_memory_fills_a_carved_pool(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);
	struct rte_mempool *pool =
		rte_mempool_create_empty("anon", 500, 700, 0, 0, SOCKET_ID_ANY, 0);

	require(pool != NULL && rte_mempool_set_ops_byname(pool, "nucaslice", &settings) == 0);
	assert_int_equal(rte_mempool_populate_anon(pool), 500);
	assert_true(stats_of(pool, NUCA_ALL_CPUS).steering);
	free(take_all(pool));
	rte_mempool_free(pool);
}

static void
the_packet_line_moves_with_the_private_area(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);

	for (uint16_t private_size = 0; private_size < 3000; private_size += 328) {
		struct rte_mempool *pool = nuca_pktmbuf_pool_create("private", 300, 0, private_size,
								    640, SOCKET_ID_ANY, &settings);
		char **objects;

		require(pool != NULL);
		objects = take_all(pool);
		for (unsigned i = 0; i < pool->size; i++)
			assert_int_equal(nuca_mempool_slice(pool, objects[i]),
					 made_up_slice(packet_of((struct rte_mbuf *)objects[i])));
		free(objects);
		rte_mempool_free(pool);
	}
}

/* Not DPDK's call, which never answers under --no-huge. 0 without the privilege. */
static uint64_t
physical_address(const void *address)
{
	uint64_t page = (uint64_t)getpagesize(), entry = 0;
	int pagemap = open("/proc/self/pagemap", O_RDONLY);

	if (pread(pagemap, &entry, sizeof(entry), (off_t)((uintptr_t)address / page * 8)) < 0)
		entry = 0;
	close(pagemap);
	entry &= ((uint64_t)1 << 55) - 1;
	return entry != 0 ? entry * page + (uintptr_t)address % page : 0;
}

static void
a_high_mask_goes_by_physical_addresses(void **state UNUSED)
{
	struct nuca_settings settings = steered_by("\"0x1201040\", \"0x40402080\"",
						   NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_CARVED);
	struct rte_mempool *pool = mbuf_pool(3000, 0, &settings);
	bool by_hash = strstr(last_message(), "steering by profile") != NULL;
	char **objects = take_all(pool);

	/* Without the privilege it may steer by page patterns, which have numbers of their own. */
	assert_int_equal(by_hash, physical_address(objects[0]) != 0);
	for (unsigned i = 0; by_hash && i < pool->size; i += 7) {
		uint64_t address = physical_address(packet_of((struct rte_mbuf *)objects[i]));
		int slice = __builtin_parityll(address & 0x1201040) |
			    __builtin_parityll(address & 0x40402080) << 1;

		assert_int_equal(nuca_mempool_slice(pool, objects[i]), slice);
	}
	free(objects);
	rte_mempool_free(pool);
}

static double
heap_in_use(void)
{
	struct rte_malloc_socket_stats stats;
	double total = 0;

	for (unsigned i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			total += (double)stats.heap_allocsz_bytes;
	return total;
}

static double
heap_taken_by(const struct nuca_settings *settings)
{
	double before = heap_in_use(), taken;
	struct rte_mempool *pool =
		settings != NULL ? mbuf_pool(16383, 256, settings)
				 : rte_pktmbuf_pool_create_by_ops("stock", 16383, 256, 0,
								  RTE_MBUF_DEFAULT_BUF_SIZE,
								  SOCKET_ID_ANY, "ring_mp_mc");

	require(pool != NULL);
	taken = heap_in_use() - before;
	rte_mempool_free(pool);
	assert_true(heap_in_use() == before);
	return taken;
}

static void
memory_stays_inside_the_budget(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_DENSE);
	double stock = heap_taken_by(NULL);

	settings.layout = NUCA_LAYOUT_CARVED;
	assert_true(heap_taken_by(&settings) <= 1.25 * stock);
	settings.layout = NUCA_LAYOUT_DENSE;
	assert_true(heap_taken_by(&settings) < 1.02 * stock);
	settings.layout = NUCA_LAYOUT_AUTO;
	assert_true(heap_taken_by(&settings) < 1.02 * stock);
	settings.layout = NUCA_LAYOUT_CARVED;
	assert_true(heap_taken_by(&settings) <= (rte_eal_has_hugepages() ? 1.25 : 1.02) * stock);
	settings.budget_percent = 10;
	assert_true(heap_taken_by(&settings) <= 1.10 * stock);
}

static void
other_pools_and_bad_arguments_are_refused(void **state UNUSED)
{
	struct rte_mempool *stock =
		rte_pktmbuf_pool_create_by_ops("stock", 7, 0, 0, 256, SOCKET_ID_ANY, "ring_mp_mc");
	struct nuca_settings settings = steered(NUCA_POLICY_AUTO, NUCA_LAYOUT_AUTO);
	struct nuca_mempool_stats stats;

	assert_int_equal(nuca_mempool_stats(stock, 0, &stats), -EINVAL);
	assert_error_mentions("stock is not a populated nucaslice pool");
	assert_null(nuca_pktmbuf_pool_create("stock", 7, 0, 0, 256, SOCKET_ID_ANY, &settings));
	assert_int_equal(errno, EEXIST);
	rte_mempool_free(stock);
	assert_null(nuca_pktmbuf_pool_create("odd", 7, 0, 3, 256, SOCKET_ID_ANY, &settings));
	assert_error_mentions("multiple of 8");
	nuca_settings_set(&settings, "profile", scratch_file("cut.json", "{\"format\": 1,"));
	assert_null(nuca_pktmbuf_pool_create("cut", 7, 0, 0, 256, SOCKET_ID_ANY, &settings));
	assert_non_null(strstr(last_message(), "cut.json"));
}

static void
arenas_carve_their_lines_from_memzones(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);
	double before = heap_in_use();
	struct nuca_arena *arena = nuca_arena_create(&(struct nuca_arena_conf){
		.settings = &settings, .memory = nuca_memzone_memory(SOCKET_ID_ANY)});

	require(arena != NULL);
	assert_non_null(rte_mem_virt2memseg_list(nuca_alloc(arena)));
	nuca_arena_destroy(arena);
	assert_true(heap_in_use() == before);
}

int
test_objects(void)
{
	const struct CMUnitTest objects[] = {
		cmocka_unit_test(any_shape_makes_a_sound_pool),
		cmocka_unit_test(anonymous_memory_fills_a_carved_pool),
		cmocka_unit_test(the_packet_line_moves_with_the_private_area),
		cmocka_unit_test(a_high_mask_goes_by_physical_addresses),
		cmocka_unit_test(memory_stays_inside_the_budget),
		cmocka_unit_test(other_pools_and_bad_arguments_are_refused),
		cmocka_unit_test(arenas_carve_their_lines_from_memzones),
	};

	return cmocka_run_group_tests(objects, NULL, NULL);
}
