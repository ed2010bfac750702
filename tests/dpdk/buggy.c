/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An ordinary DPDK program with bugs. It knows nothing of nucaslice, has a cache, and is linked
 * without -rdynamic. After EAL's options come the steps to take, in order.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_mbuf_dyn.h>
#include <rte_ring.h>

#define MBUFS 4095
#define CACHE 64
#define BURST 32
#define STEP static __attribute__((noinline)) void

static struct rte_mempool *pool, *other_pool;

static void
check(bool condition)
{
	if (!condition)
		abort();
}

static inline __attribute__((always_inline)) struct rte_mbuf *
new_packet(const char *text)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	check(mbuf != NULL);
	snprintf(rte_pktmbuf_append(mbuf, 100), 100, "%s", text);
	return mbuf;
}

STEP
forget_packets(void)
{
	for (unsigned i = 0; i < 37; i++)
		new_packet("forgotten");
}

/* With optimisation this is a tail call, which leaves no frame. */
STEP
drop_packet(struct rte_mbuf *mbuf)
{
	rte_pktmbuf_free(mbuf);
}

/* Through a function of librte_mbuf. The fence keeps that from being a tail call. */
STEP
drop_again(struct rte_mbuf *mbuf)
{
	rte_pktmbuf_free_bulk(&mbuf, 1);
	rte_compiler_barrier();
}

STEP
free_twice(void)
{
	for (unsigned i = 0; i < 100; i++) {
		struct rte_mbuf *mbuf = new_packet("twice");

		drop_packet(mbuf);
		drop_again(mbuf);
	}
}

STEP
write_late(void)
{
	struct rte_mbuf *mbuf = new_packet("late");

	drop_packet(mbuf);
	rte_pktmbuf_mtod(mbuf, char *)[70]++;
}

STEP
write_header_late(void)
{
	struct rte_mbuf *mbuf = new_packet("late");

	drop_again(mbuf);
	drop_packet(new_packet("between"));
	mbuf->port++;
}

STEP
free_to_the_wrong_pool(void)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(other_pool);

	rte_mempool_put(pool, mbuf);
	rte_mempool_put(pool, &mbuf);
	rte_pktmbuf_free(mbuf);
}

static void
free_buffer(void *buffer, void *unused __rte_unused)
{
	rte_free(buffer);
}

STEP
share_packets(void)
{
	struct rte_mbuf *head = new_packet("head"), *external = new_packet(""), *clone;
	uint16_t length = 1024;
	char *buffer = rte_malloc(NULL, length, 0);
	struct rte_mbuf_ext_shared_info *shared =
		rte_pktmbuf_ext_shinfo_init_helper(buffer, &length, free_buffer, NULL);

	rte_pktmbuf_attach_extbuf(external, buffer, 0, length, shared);
	check(rte_pktmbuf_chain(head, new_packet("tail")) == 0);
	check(rte_pktmbuf_chain(head, external) == 0);
	clone = rte_pktmbuf_clone(head, other_pool);
	rte_pktmbuf_refcnt_update(head, 1);
	rte_pktmbuf_free(head);
	rte_pktmbuf_free(head);
	rte_pktmbuf_mtod(clone, char *)[0]++;
	buffer[0] = 1;
	rte_pktmbuf_free(clone);
}

/* Each lcore frees what the other took. */
static int
trade(void *unused __rte_unused)
{
	static struct rte_mbuf *slots[BURST];
	uint64_t end = rte_get_timer_cycles() + rte_get_timer_hz() / 2;

	for (unsigned i = 0; rte_get_timer_cycles() < end; i++)
		rte_pktmbuf_free(__atomic_exchange_n(&slots[i % BURST], new_packet("trade"),
						     __ATOMIC_ACQ_REL));
	for (unsigned i = 0; i < BURST; i++)
		rte_pktmbuf_free(__atomic_exchange_n(&slots[i], NULL, __ATOMIC_ACQ_REL));
	return 0;
}

STEP
use_correctly(void)
{
	rte_eal_mp_remote_launch(trade, NULL, SKIP_MAIN);
	for (unsigned i = 0; i < 1000; i++)
		share_packets();
	trade(NULL);
	rte_eal_mp_wait_lcore();
}

/* The pool is whole if it yields each mbuf exactly once. */
STEP
drain(void)
{
	static struct rte_mbuf *mbufs[MBUFS + 1];
	unsigned count = 0;

	while (count <= MBUFS && (mbufs[count] = rte_pktmbuf_alloc(pool)) != NULL)
		mbufs[count++]->hash.usr = 0;
	for (unsigned i = 0; i < count; i++)
		check(mbufs[i]->hash.usr++ == 0);
	rte_pktmbuf_free_bulk(mbufs, count);
	printf("drained %u\n", count);
}

STEP
leak_slowly(void)
{
	for (;; usleep(100)) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
		static unsigned turn;

		if (mbuf != NULL && ++turn % 32 == 0)
			snprintf(rte_pktmbuf_append(mbuf, 100), 100, "leaked");
		else
			rte_pktmbuf_free(mbuf);
	}
}

/* A sampled pool hands an untracked mbuf out twice, so this takes the extra pointer out again. */
STEP
keep_freeing_twice(void)
{
	for (unsigned i = 0; i < 100000; i++) {
		struct rte_mbuf *mbuf = new_packet("twice"), *again;

		drop_packet(mbuf);
		drop_again(mbuf);
		again = rte_mbuf_raw_alloc(pool);
		if (again != mbuf)
			rte_mbuf_raw_free(again);
	}
}

/* Nobody reads the ring, as behind a reorder buffer that waits for a packet that was dropped. */
STEP
fill_ring(void)
{
	struct rte_ring *small = rte_ring_create("to_worker", 64, SOCKET_ID_ANY, 0);
	struct rte_ring *large = rte_ring_create("to_sender", 1024, SOCKET_ID_ANY, 0);

	while (!rte_ring_full(large))
		rte_ring_enqueue(large, new_packet("queued"));
	rte_ring_enqueue(small, new_packet("queued"));
}

/* More than a sampled pool has of untracked mbufs, so some are tracked whatever the pace. */
STEP
hoard(void)
{
	for (unsigned i = 0; i < 4000; i++)
		new_packet("hoarded");
}

static int history_offset;

/* As DPDK does if it is built with mbuf history, it marks an mbuf after the PMD has freed it. */
STEP
mark_after_sending(void)
{
	struct rte_mbuf *mbuf = new_packet("sent");

	drop_packet(mbuf);
	++*RTE_MBUF_DYNFIELD(mbuf, history_offset, uint64_t *);
}

static int
receive_into(void *mbuf)
{
	for (;; usleep(200))
		((volatile struct rte_mbuf *)mbuf)->hash.rss++;
	return 0;
}

/* As with mbuf recycling, an mbuf is used again and again, and never freed. */
STEP
recycle(void)
{
	rte_eal_remote_launch(receive_into, new_packet("recycled"), rte_get_next_lcore(-1, 1, 0));
}

STEP
become_daemon(void)
{
	check(daemon(1, 1) == 0);
}

/* The parent ends the ordinary way, and the child goes on once it has. */
STEP
leave_to_child(void)
{
	pid_t parent = getpid();

	if (fork() != 0)
		exit(0);
	while (getppid() == parent)
		usleep(1000);
}

STEP
run_helper(void)
{
	if (fork() == 0)
		exit(0);
	wait(NULL);
}

static void
close_descriptors(void)
{
	for (int file = STDERR_FILENO + 1; file < 1024; file++)
		close(file);
}

/* The child is a daemon by the book, and is well under way before its parent ends. */
STEP
leave_to_closing_child(void)
{
	pid_t parent = getpid();
	int ends[2];

	check(pipe(ends) == 0);
	if (fork() != 0) {
		close(ends[1]);
		exit((int)read(ends[0], &(char){0}, 1));
	}
	close_descriptors();
	while (getppid() == parent)
		usleep(1000);
}

STEP
run_closing_helper(void)
{
	if (fork() == 0) {
		close_descriptors();
		exit(0);
	}
	wait(NULL);
}

STEP
use_pool_of_one(void)
{
	rte_mempool_free(pool);
	pool = rte_pktmbuf_pool_create("single", 1, 0, 0, 512, SOCKET_ID_ANY);
	drop_packet(new_packet("only"));
}

STEP
forget_one(void)
{
	new_packet("forgotten");
}

STEP
churn_pools(void)
{
	for (;;) {
		struct rte_mempool *brief =
			rte_pktmbuf_pool_create("brief", 2047, 0, 0, 2048, SOCKET_ID_ANY);
		struct rte_mbuf *mbufs[BURST];

		check(brief != NULL && rte_pktmbuf_alloc_bulk(brief, mbufs, BURST) == 0);
		rte_pktmbuf_free_bulk(mbufs, BURST);
		usleep(1000);
		rte_mempool_free(brief);
	}
}

STEP
wait_for_input(void)
{
	puts("waiting");
	fflush(stdout);
	getchar();
}

STEP
free_pools(void)
{
	rte_mempool_free(pool);
	rte_mempool_free(other_pool);
}

STEP
clean_up(void)
{
	rte_eal_cleanup();
}

static struct rte_mempool *
open_pool(const char *name)
{
	if (rte_eal_process_type() == RTE_PROC_SECONDARY)
		return rte_mempool_lookup(name);
	return rte_pktmbuf_pool_create(name, MBUFS, CACHE, 0, 512, SOCKET_ID_ANY);
}

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {
		{"leak", forget_packets},
		{"twice", free_twice},
		{"late", write_late},
		{"late-header", write_header_late},
		{"foreign", free_to_the_wrong_pool},
		{"correct", use_correctly},
		{"drain", drain},
		{"leak-slowly", leak_slowly},
		{"keep-twice", keep_freeing_twice},
		{"ring", fill_ring},
		{"hoard", hoard},
		{"history", mark_after_sending},
		{"recycle", recycle},
		{"daemon", become_daemon},
		{"child", leave_to_child},
		{"helper", run_helper},
		{"closing-child", leave_to_closing_child},
		{"closing-helper", run_closing_helper},
		{"single", use_pool_of_one},
		{"leak-one", forget_one},
		{"churn", churn_pools},
		{"wait", wait_for_input},
		{"free", free_pools},
		{"cleanup", clean_up},
	};
	int used = rte_eal_init(argc, argv);

	check(used >= 0);
	history_offset = rte_mbuf_dynfield_register(&(struct rte_mbuf_dynfield){
		.name = "rte_mbuf_dynfield_history", .size = 8, .align = 8});
	pool = open_pool("packets");
	other_pool = open_pool("other");
	check(pool != NULL && other_pool != NULL);
	for (int word = used + 1; word < argc; word++)
		for (size_t i = 0; i < RTE_DIM(steps); i++)
			if (strcmp(argv[word], steps[i].name) == 0)
				steps[i].take();
	return 0;
}
