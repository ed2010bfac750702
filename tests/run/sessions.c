/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A DPDK program that knows nothing of nucaslice, and keeps its sessions in a pool from
 * rte_mempool_create(). As FastClick does, it has a command line of its own:
 *
 *     sessions STEP... --dpdk EAL_OPTION...
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

#define STEP static __attribute__((noinline)) void

static struct rte_mempool *sessions;

static void
check(bool condition)
{
	if (!condition)
		abort();
}

static struct rte_mempool *
shown(struct rte_mempool *pool)
{
	check(pool != NULL && pool->populated_size == pool->size);
	printf("%s is on %s\n", pool->name, rte_mempool_get_ops(pool->ops_index)->name);
	return pool;
}

static struct rte_mempool *
plain_pool(const char *name, unsigned size, unsigned cache)
{
	return shown(rte_mempool_create(name, size, 200, cache, 0, NULL, NULL, NULL, NULL,
					SOCKET_ID_ANY, 0));
}

STEP
make_sessions(void)
{
	sessions = plain_pool("sessions", 1023, 32);
}

STEP
make_packets(void)
{
	shown(rte_pktmbuf_pool_create("packets", 255, 0, 0, 512, SOCKET_ID_ANY));
}

/* The stack stands in for a hardware driver. */
STEP
make_on_own_driver(void)
{
	shown(rte_pktmbuf_pool_create_by_ops("own", 255, 0, 0, 512, SOCKET_ID_ANY, "stack"));
}

STEP
name_platform_driver(void)
{
	check(rte_mbuf_set_platform_mempool_ops("stack") == 0);
}

STEP
make_anonymous(void)
{
	struct rte_mempool *pool =
		rte_mempool_create_empty("anonymous", 255, 2000, 0, 0, SOCKET_ID_ANY, 0);

	check(rte_mempool_set_ops_byname(pool, "ring_mp_mc", NULL) == 0);
	rte_mempool_populate_anon(pool);
	shown(pool);
}

STEP
make_many(void)
{
	for (unsigned i = 0; i < 600; i++) {
		char name[16];

		snprintf(name, sizeof(name), "many%u", i);
		plain_pool(name, 3, 0);
	}
}

/* The thread's name ends in half a letter, as the kernel's limit of 15 bytes often leaves it. */
STEP
use_odd_names(void)
{
	pthread_setname_np(pthread_self(), "рабочий\xd0");
	sessions = plain_pool("café, \"50%\"", 1023, 32);
	plain_pool("\x80\x9f\xa5\xc0\xe1\xff", 3, 0);
}

STEP
forget_sessions(void)
{
	for (unsigned i = 0; i < 37; i++)
		check(rte_mempool_get(sessions, &(void *){NULL}) == 0);
}

STEP
close_twice(void)
{
	void *session;

	check(rte_mempool_get(sessions, &session) == 0);
	rte_mempool_put(sessions, session);
	rte_mempool_put(sessions, session);
	rte_compiler_barrier();
}

STEP
become_daemon(void)
{
	fflush(stdout);
	check(daemon(1, 1) == 0);
}

STEP
run_child(void)
{
	fflush(stdout);
	check(system("echo the child ran") == 0); /* NOLINT(cert-env33-c) */
}

STEP
print_rate(void)
{
	puts("rate: 1 pps");
}

STEP
wait_for_signal(void)
{
	puts("waiting");
	fflush(stdout);
	pause();
}

STEP
keep_asking(void)
{
	for (;; usleep(100))
		(void)rte_mempool_get(sessions, &(void *){NULL});
}

static void
take_step(const char *name)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {
		{"sessions", make_sessions}, {"packets", make_packets},
		{"own", make_on_own_driver}, {"anonymous", make_anonymous},
		{"many", make_many},	     {"odd", use_odd_names},
		{"leak", forget_sessions},   {"twice", close_twice},
		{"daemon", become_daemon},   {"child", run_child},
		{"rate", print_rate},	     {"wait", wait_for_signal},
		{"exhaust", keep_asking},    {"platform", name_platform_driver},
	};
	size_t i = 0;

	while (strcmp(name, steps[i].name) != 0)
		check(++i < RTE_DIM(steps));
	steps[i].take();
}

int
main(int argc, char **argv)
{
	int eal = 1;

	while (strcmp(argv[eal], "--dpdk") != 0)
		check(++eal < argc);
	check(rte_eal_init(argc - eal, argv + eal) >= 0);
	for (int word = 1; word < eal; word++)
		take_step(argv[word]);
	return 0;
}
