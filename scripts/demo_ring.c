/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into the demo's testpmd, which is otherwise unchanged. net_null has no descriptor ring,
 * so this gives port 0 one: it keeps the last 1,024 mbufs that the worker was handed, as a NIC
 * would. The worker then times the first line of each of their packets, by turns with those of a
 * stock pool. It asks the driver nothing, so the result does not rest on the driver's own opinion.
 */
#include <dlfcn.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "timing/timing.h"
#include "util/quartiles.h"

#define RING 1024
#define ROUNDS 15
#define MAX_FAILED_ROUNDS 60
/* Long enough for a pool that follows its CPUs to notice that the host has moved one. */
#define ROUNDS_PER_SECOND 8

static struct rte_mbuf *ring[RING], *stock[RING];
static unsigned head, rounds, failed_rounds;
static uint64_t next_round_at;
static double handed_cycles[ROUNDS], stock_cycles[ROUNDS], ratios[ROUNDS];

static int
time_lines(struct rte_mbuf *const *mbufs, double *cycles)
{
	const void *lines[RING];

	for (unsigned i = 0; i < RING; i++)
		lines[i] = rte_pktmbuf_mtod(mbufs[i], void *);
	return nuca_time_distance(nuca_machine_host(), lines, RING, cycles);
}

static void
time_round(void)
{
	struct nuca_quartiles ratio;

	if (time_lines(ring, &handed_cycles[rounds]) < 0 ||
	    time_lines(stock, &stock_cycles[rounds]) < 0) {
		if (++failed_rounds == MAX_FAILED_ROUNDS) {
			fprintf(stderr, "demo: distance: not measured: %s\n", nuca_last_error());
			rounds = ROUNDS;
		}
		return;
	}
	ratios[rounds] = handed_cycles[rounds] / stock_cycles[rounds];
	if (++rounds < ROUNDS)
		return;
	ratio = nuca_quartiles_of(ratios, ROUNDS);
	fprintf(stderr,
		"demo: distance: the packet lines in the worker's ring of %d are %.1f cycles away, a "
		"stock pool's %.1f: %.2f (%.2f-%.2f) as far\n",
		RING, nuca_quartiles_of(handed_cycles, ROUNDS).median,
		nuca_quartiles_of(stock_cycles, ROUNDS).median, ratio.median, ratio.low,
		ratio.high);
}

static uint16_t
pass_through_ring(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **mbufs,
		  uint16_t count, uint16_t most __rte_unused, void *context __rte_unused)
{
	uint16_t passed = 0;

	for (uint16_t i = 0; i < count; i++, head = (head + 1) % RING) {
		struct rte_mbuf *oldest = ring[head];

		ring[head] = mbufs[i];
		if (oldest != NULL)
			mbufs[passed++] = oldest;
	}
	if (passed > 0 && rounds < ROUNDS && rte_get_timer_cycles() > next_round_at) {
		if (next_round_at != 0)
			time_round();
		next_round_at = rte_get_timer_cycles() + rte_get_timer_hz() / ROUNDS_PER_SECOND;
	}
	return passed;
}

int
rte_eth_dev_start(uint16_t port)
{
	int (*start)(uint16_t) = dlsym(RTLD_NEXT, "rte_eth_dev_start");
	struct rte_mempool *pool;

	if (port != 0)
		return start(port);
	pool = rte_pktmbuf_pool_create_by_ops("stock", RING, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					      (int)rte_socket_id(), "ring_mp_mc");
	if (pool == NULL || rte_pktmbuf_alloc_bulk(pool, stock, RING) != 0 ||
	    rte_eth_add_rx_callback(port, 0, pass_through_ring, NULL) == NULL)
		return -ENOMEM;
	return start(port);
}

struct rte_mempool *
rte_pktmbuf_pool_create(const char *name, unsigned count, unsigned cache_size,
			uint16_t private_size, uint16_t data_room, int socket)
{
	__typeof__(rte_pktmbuf_pool_create) *create = dlsym(RTLD_NEXT, "rte_pktmbuf_pool_create");
	uint64_t started = nuca_now_ns();
	struct rte_mempool *pool = create(name, count, cache_size, private_size, data_room, socket);

	fprintf(stderr, "demo: pool: %u mbufs made in %.2f s\n", count,
		(double)(nuca_now_ns() - started) / 1e9);
	return pool;
}
