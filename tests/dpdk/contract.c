/* SPDX-License-Identifier: BSD-3-Clause */
/* What programs count on without saying so: counting, refills, and the order of reuse. */
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal_memconfig.h>
#include <rte_mbuf_pool_ops.h>

#include "harness.h"
#include "support/stepper.h"

#define MBUFS 16383
#define REARM 32
#define CAPTURE 1000
#define SMALL 63

static struct rte_mempool *stepped;
static unsigned wrong_answers;

static void
count_and_fail(void)
{
	void *objects[SMALL + 1];

	wrong_answers += rte_mempool_get_ops(stepped->ops_index)->get_count(stepped) > SMALL;
	wrong_answers += rte_mempool_get_bulk(stepped, objects, SMALL + 1) != -ENOBUFS;
}

static void
get_and_put_all(void)
{
	void *objects[SMALL];

	if (rte_mempool_get_bulk(stepped, objects, SMALL) == 0)
		rte_mempool_put_bulk(stepped, objects, SMALL);
	else
		wrong_answers++;
}

/* If the call that is stopped held a lock, the other would wait for ever. */
static void
counting_and_failing_neither_hold_nor_need_a_lock(void **state UNUSED)
{
	needs_trap_flag();
	alarm(60);
	for (unsigned kind = 0; kind < 3; kind++) {
		stepped = pool_of_kind(kind, NUCA_TRACK_SAMPLED, SMALL, 0);
		get_and_put_all();
		/* Only the first failure is logged, and the log does have a lock. */
		count_and_fail();
		assert_true(step_through(count_and_fail, get_and_put_all) > 20);
		step_through(get_and_put_all, count_and_fail);
		assert_int_equal(wrong_answers, 0);
		rte_mempool_free(stepped);
	}
	alarm(0);
}

static void
first_call(void)
{
	rte_pktmbuf_free(rte_pktmbuf_alloc(stepped));
}

static void
take_dpdks_locks(void)
{
	rte_mcfg_tailq_write_lock();
	rte_mcfg_tailq_write_unlock();
	rte_mcfg_mempool_write_lock();
	rte_mcfg_mempool_write_unlock();
}

/* Nobody takes those over from a process that is killed. A fork is as new to the pool as any. */
static void
a_first_call_holds_none_of_dpdks_locks(void **state UNUSED)
{
	int status;
	pid_t child;

	needs_trap_flag();
	stepped = pool_of_kind(0, NUCA_TRACK_SAMPLED, SMALL, 0);
	child = fork();
	if (child == 0) {
		alarm(60);
		_exit(step_through(first_call, take_dpdks_locks) < 100);
	}
	require(waitpid(child, &status, 0) == child);
	assert_int_equal(status, 0);
	rte_mempool_free(stepped);
}

/* Like a secondary, the child has no log hook until the driver gives it one. */
static void
a_first_call_can_log(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_SPREAD, NUCA_LAYOUT_AUTO);
	struct rte_mempool *pool;
	struct rte_mbuf *held;

	settings.track = NUCA_TRACK_ON;
	pool = mbuf_pool(SMALL, 0, &settings);
	held = rte_pktmbuf_alloc(pool);
	for (unsigned reports = 0; reports < 2; reports++) {
		pid_t child = fork();
		int status;

		if (child == 0) {
			FILE *log = tmpfile();

			rte_openlog_stream(log);
			nuca_set_log_hook(NULL, NULL);
			if (reports)
				nuca_mempool_report_held(pool);
			else
				rte_mempool_put(pool, &status);
			_exit(ftell(log) <= 0);
		}
		require(waitpid(child, &status, 0) == child);
		assert_int_equal(status, 0);
	}
	rte_pktmbuf_free(held);
	rte_mempool_free(pool);
}

static int
recycle_and_flush(void *pool)
{
	for (unsigned i = 0; i < 100000; i++)
		rte_pktmbuf_free(rte_pktmbuf_alloc(pool));
	rte_mempool_cache_flush(NULL, pool);
	return 0;
}

static void
after_a_flush_another_lcore_gets_every_object(void **state UNUSED)
{
	for (unsigned kind = 0; kind < 4; kind++) {
		struct rte_mempool *pool = pool_of_kind(kind, NUCA_TRACK_SAMPLED, 511, 32);
		struct rte_mbuf *mbufs[511];

		on_worker(recycle_and_flush, pool);
		assert_int_equal(rte_pktmbuf_alloc_bulk(pool, mbufs, 511), 0);
		rte_pktmbuf_free_bulk(mbufs, 511);
		rte_mempool_free(pool);
	}
}

static void
a_free_of_an_address_that_is_no_object_is_dropped(void **state UNUSED)
{
	for (unsigned kind = 0; kind < 4; kind++) {
		struct rte_mempool *pool = pool_of_kind(kind, NUCA_TRACK_SAMPLED, 511, 0);
		struct nuca_mempool_counters counters;
		void *live, *objects[511], *many[100];

		require(rte_mempool_get(pool, &live) == 0 &&
			rte_mempool_get_bulk(pool, many, 99) == 0);
		rte_mempool_put(pool, (char *)live + 128);
		assert_non_null(strstr(last_message(), "foreign free of 0x"));
		rte_mempool_put(pool, (char *)live + pool->elt_size + pool->trailer_size);
		many[99] = many[40];
		many[40] = &counters;
		rte_mempool_put_bulk(pool, many, 100);
		require(nuca_mempool_counters(pool, &counters) == 0);
		assert_int_equal(counters.foreign_frees, 3);
		assert_int_equal(rte_mempool_get_bulk(pool, objects, 511), -ENOBUFS);
		require(rte_mempool_get_bulk(pool, objects, 510) == 0);
		for (unsigned i = 0; i < 510; i++)
			assert_true(objects[i] != live && rte_mempool_from_obj(objects[i]) == pool);
		rte_mempool_free(pool);
	}
}

/* The bus of such a machine names its driver as the platform's. */
static void
a_machine_with_dpaa_ports_is_refused(void **state UNUSED)
{
	require(rte_mbuf_set_platform_mempool_ops("dpaa2") == 0);
	assert_null(nuca_pktmbuf_pool_create("dpaa", 7, 0, 0, 256, SOCKET_ID_ANY, NULL));
	assert_int_equal(errno, ENOTSUP);
	assert_non_null(strstr(last_message(), "dpaa2 ports work only with their own"));
	require(rte_memzone_free(rte_memzone_lookup("mbuf_platform_pool_ops")) == 0);
}

struct receiver {
	struct rte_mempool *pool;
	struct rte_mbuf *mbufs[REARM * REARM];
	unsigned refusals;
};

/* What Intel's AVX-512 PMDs do: they refill the cache themselves, and have no second try. */
static int
rearm(void *argument)
{
	struct receiver *receiver = argument;

	for (unsigned done = 0; done < NUCA_COUNT(receiver->mbufs) && receiver->refusals < 100;) {
		struct rte_mempool_cache *cache = rte_mempool_default_cache(receiver->pool, 1);
		unsigned wanted = REARM + cache->size - cache->len;

		if (cache->len < REARM) {
			if (rte_mempool_ops_dequeue_bulk(receiver->pool, &cache->objs[cache->len],
							 wanted) != 0) {
				receiver->refusals++;
				continue;
			}
			cache->len += wanted;
		}
		cache->len -= REARM;
		memcpy(&receiver->mbufs[done], &cache->objs[cache->len], REARM * sizeof(void *));
		done += REARM;
	}
	return 0;
}

static void
an_lcore_that_only_receives_is_never_refused(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);
	static struct receiver receiver;

	needs_two_cpus();
	receiver = (struct receiver){.pool = mbuf_pool(MBUFS, 256, &settings)};
	for (unsigned round = 0; round < 300; round++) {
		on_worker(rearm, &receiver);
		assert_int_equal(receiver.refusals, 0);
		rte_mempool_put_bulk(receiver.pool, (void **)receiver.mbufs,
				     NUCA_COUNT(receiver.mbufs));
	}
	assert_int_equal(rte_mempool_avail_count(receiver.pool), MBUFS);
	rte_mempool_free(receiver.pool);
}

static void
load_packet(struct rte_mempool *pool UNUSED, void *unused UNUSED, void *mbuf, unsigned index)
{
	*(unsigned *)packet_of(mbuf) = index;
}

/* As Pktgen does: it fills each mbuf once, and sends whatever the pool hands out next. */
static bool
replays_in_order(const char *name, unsigned cache)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create_by_ops(name, CAPTURE, cache, 0, 256,
								  SOCKET_ID_ANY, NUCA_MEMPOOL_OPS);
	struct rte_mbuf *burst[REARM];
	bool in_order = true;

	require(pool != NULL);
	rte_mempool_obj_iter(pool, load_packet, NULL);
	for (unsigned sent = 0; sent < 3 * CAPTURE; sent += REARM) {
		require(rte_mempool_generic_get(pool, (void **)burst, REARM, NULL) == 0);
		for (unsigned i = 0; i < REARM; i++)
			in_order &= *(unsigned *)packet_of(burst[i]) == (sent + i) % CAPTURE;
		rte_mempool_generic_put(pool, (void **)burst, REARM, NULL);
	}
	rte_mempool_free(pool);
	return in_order;
}

static void
a_capture_is_replayed_in_order(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_CLOSEST_ONE, NUCA_LAYOUT_AUTO);

	setenv("NUCASLICE_PROFILE", settings.profile, 1);
	setenv("NUCASLICE_POLICY", "closest-one", 1);
	assert_true(replays_in_order("pcap-0", 0));
	assert_non_null(strstr(last_message(), "not steering (handoff is fifo, because Pktgen"));
	assert_false(replays_in_order("pcap-0", 8));
	assert_false(replays_in_order("replay", 0));
	setenv("NUCASLICE_POOLS", "pcap-*:handoff=hot;re*:handoff=fifo", 1);
	assert_false(replays_in_order("pcap-0", 0));
	assert_true(replays_in_order("replay", 8));
	setenv("NUCASLICE_POOLS", "other:handoff=first", 1);
	assert_null(rte_pktmbuf_pool_create_by_ops("replay", 7, 0, 0, 256, SOCKET_ID_ANY,
						   NUCA_MEMPOOL_OPS));
	assert_non_null(strstr(last_message(), "NUCASLICE_POOLS: 'handoff=first' after 'other:'"));
}

static void
a_get_that_passes_the_cache_by_has_rising_addresses(void **state UNUSED)
{
	struct rte_mempool *pool = pool_of_kind(1, NUCA_TRACK_OFF, 2047, 256);
	void *ring[1024];

	for (unsigned lap = 0; lap < 2; lap++) {
		require(rte_mempool_generic_get(pool, ring, RTE_DIM(ring), NULL) == 0);
		for (unsigned i = 1; i < RTE_DIM(ring); i++)
			assert_true(ring[i - 1] < ring[i]);
		rte_mempool_generic_put(pool, ring, RTE_DIM(ring), NULL);
	}
	rte_mempool_free(pool);
}

static void
an_idle_ring_cannot_hold_every_sample(void **state UNUSED)
{
	struct nuca_settings settings = steered(NUCA_POLICY_SPREAD, NUCA_LAYOUT_AUTO);
	struct nuca_mempool_counters counters;
	struct rte_mempool *pool;
	void *ring[128], *object;

	settings.handoff = NUCA_HANDOFF_FIFO;
	settings.track = NUCA_TRACK_SAMPLED;
	pool = mbuf_pool(511, 0, &settings);
	require(rte_mempool_get_bulk(pool, ring, RTE_DIM(ring)) == 0);
	for (unsigned i = 0; i < 2 * pool->size; i++) {
		require(rte_mempool_get(pool, &object) == 0);
		rte_mempool_put(pool, object);
		++*(char *)packet_of(object);
	}
	require(nuca_mempool_counters(pool, &counters) == 0);
	assert_true(counters.writes_after_free > 0);
	rte_mempool_put_bulk(pool, ring, RTE_DIM(ring));
	rte_mempool_free(pool);
}

static int
forget_settings(void **state UNUSED)
{
	return unsetenv("NUCASLICE_PROFILE") | unsetenv("NUCASLICE_POLICY") |
	       unsetenv("NUCASLICE_POOLS");
}

int
test_contract(void)
{
	const struct CMUnitTest contract[] = {
		cmocka_unit_test(counting_and_failing_neither_hold_nor_need_a_lock),
		cmocka_unit_test(a_first_call_holds_none_of_dpdks_locks),
		cmocka_unit_test(a_first_call_can_log),
		cmocka_unit_test(after_a_flush_another_lcore_gets_every_object),
		cmocka_unit_test(a_free_of_an_address_that_is_no_object_is_dropped),
		cmocka_unit_test(a_machine_with_dpaa_ports_is_refused),
		cmocka_unit_test(an_lcore_that_only_receives_is_never_refused),
		cmocka_unit_test_teardown(a_capture_is_replayed_in_order, forget_settings),
		cmocka_unit_test(a_get_that_passes_the_cache_by_has_rising_addresses),
		cmocka_unit_test(an_idle_ring_cannot_hold_every_sample),
	};

	return cmocka_run_group_tests(contract, NULL, NULL);
}
