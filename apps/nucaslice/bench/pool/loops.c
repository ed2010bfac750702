/* SPDX-License-Identifier: BSD-3-Clause */
#include "bench/pool/loops.h"

#include <rte_cycles.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "util/util.h"

#define STEPS_PER_CLOCK_READ 4
#define MIN_BACKLOG 64
#define AGED_DROP_ONE_IN 64
#define BURSTY_DROP_ONE_IN 32
/* Few enough that the flow table stays in L1, so that only the packets' lines are missed. */
#define SERIAL_FLOWS 64
#define FRAME_BYTES 60

/* Moves about one burst, and returns how many packets it received. */
typedef unsigned step(struct pool_worker *worker, bool raw);

static __rte_always_inline void
release(struct pool_worker *worker, struct rte_mbuf **mbufs, unsigned count, bool raw)
{
	if (raw)
		rte_mempool_put_bulk(worker->pool, (void **)mbufs, count);
	else
		rte_pktmbuf_free_bulk(mbufs, count);
}

static __rte_always_inline void
release_one(struct pool_worker *worker, struct rte_mbuf *mbuf, bool raw)
{
	if (raw)
		rte_mempool_put(worker->pool, mbuf);
	else
		rte_pktmbuf_free(mbuf);
}

/* Reads and writes each packet's first line, as swapping its addresses would. */
static __rte_always_inline void
touch(struct rte_mbuf **mbufs, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		++*rte_pktmbuf_mtod(mbufs[i], uint64_t *);
}

/* Takes the oldest burst from the RX ring and re-arms its slots. Fails if the pool is empty. */
static __rte_always_inline bool
take_burst(struct pool_worker *worker, struct rte_mbuf **burst, bool raw)
{
	struct rte_mbuf **slots = &worker->rx[worker->head];

	memcpy(burst, slots, POOL_BURST * sizeof(*slots));
	if ((raw ? rte_mempool_get_bulk(worker->pool, (void **)slots, POOL_BURST)
		 : rte_pktmbuf_alloc_bulk(worker->pool, slots, POOL_BURST)) != 0) {
		memcpy(slots, burst, POOL_BURST * sizeof(*slots));
		return false;
	}
	worker->head = (worker->head + POOL_BURST) & (worker->ring_size - 1);
	return true;
}

static __rte_always_inline bool
receive(struct pool_worker *worker, struct rte_mbuf **burst, bool raw)
{
	if (!take_burst(worker, burst, raw))
		return false;
	touch(burst, POOL_BURST);
	return true;
}

static __rte_always_inline unsigned
forward(struct pool_worker *worker, bool raw)
{
	struct rte_mbuf *burst[POOL_BURST];

	if (!receive(worker, burst, raw))
		return 0;
	release(worker, burst, POOL_BURST, raw);
	return POOL_BURST;
}

static __rte_always_inline unsigned
single(struct pool_worker *worker, bool raw)
{
	for (unsigned done = 0; done < POOL_BURST; done++) {
		struct rte_mbuf *received = worker->rx[worker->head];
		struct rte_mbuf *fresh =
			raw ? rte_mbuf_raw_alloc(worker->pool) : rte_pktmbuf_alloc(worker->pool);

		if (fresh == NULL)
			return done;
		worker->rx[worker->head] = fresh;
		worker->head = (worker->head + 1) & (worker->ring_size - 1);
		touch(&received, 1);
		release_one(worker, received, raw);
	}
	return POOL_BURST;
}

/* Receives a burst into the queue, but drops one packet in `drop_one_in` at once. */
static __rte_always_inline unsigned
receive_into_queue(struct pool_worker *worker, unsigned drop_one_in, bool raw)
{
	unsigned dropped = nuca_random_below(&worker->seed, drop_one_in);
	struct rte_mbuf *burst[POOL_BURST];

	if (!receive(worker, burst, raw))
		return 0;
	for (unsigned i = 0; i < POOL_BURST; i++)
		if (i != dropped)
			worker->queue[worker->queue_tail++ % POOL_QUEUE_SIZE] = burst[i];
	if (dropped < POOL_BURST)
		release_one(worker, burst[dropped], raw);
	return POOL_BURST;
}

static inline unsigned
queued(const struct pool_worker *worker)
{
	return worker->queue_tail - worker->queue_head;
}

static __rte_always_inline void
release_from_queue(struct pool_worker *worker, bool raw)
{
	unsigned first = worker->queue_head % POOL_QUEUE_SIZE;
	unsigned count = NUCA_MIN(NUCA_MIN(queued(worker), POOL_BURST), POOL_QUEUE_SIZE - first);

	release(worker, &worker->queue[first], count, raw);
	worker->queue_head += count;
}

/* The queue is a TX ring, which a PMD cleans only when it is full. */
static __rte_always_inline unsigned
aged(struct pool_worker *worker, bool raw)
{
	unsigned received = receive_into_queue(worker, AGED_DROP_ONE_IN, raw);

	if (received == 0 || queued(worker) > worker->ring_size)
		release_from_queue(worker, raw);
	return received;
}

static __rte_always_inline unsigned
bursty(struct pool_worker *worker, bool raw)
{
	unsigned received;

	if (worker->backlog == 0) {
		while (queued(worker) > 0)
			release_from_queue(worker, raw);
		worker->backlog =
			MIN_BACKLOG +
			nuca_random_below(&worker->seed, POOL_MAX_BACKLOG - MIN_BACKLOG + 1);
	}
	received = receive_into_queue(worker, BURSTY_DROP_ONE_IN, raw);
	if (received == 0 || queued(worker) >= worker->backlog)
		worker->backlog = 0;
	return received;
}

static __rte_always_inline unsigned
produce(struct pool_worker *worker, bool raw)
{
	struct rte_mbuf *burst[POOL_BURST];

	if (rte_ring_free_count(worker->out) < POOL_BURST || !receive(worker, burst, raw))
		return 0;
	return rte_ring_sp_enqueue_bulk(worker->out, (void **)burst, POOL_BURST, NULL);
}

static __rte_always_inline unsigned
consume(struct pool_worker *worker, bool raw)
{
	struct rte_mbuf *burst[POOL_BURST];
	unsigned count = rte_ring_sc_dequeue_burst(worker->in, (void **)burst, POOL_BURST, NULL);

	if (count > 0) {
		touch(burst, count);
		release(worker, burst, count, raw);
	}
	return 0;
}

static __rte_always_inline unsigned
exchange(struct pool_worker *worker, bool raw)
{
	const unsigned half = POOL_BURST / 2;
	struct rte_mbuf *burst[POOL_BURST];
	bool received = rte_ring_free_count(worker->out) >= half && receive(worker, burst, raw);

	if (received) {
		release(worker, burst, half, raw);
		rte_ring_sp_enqueue_bulk(worker->out, (void **)burst + half, half, NULL);
	}
	consume(worker, raw);
	return received ? POOL_BURST : 0;
}

struct __rte_aligned(2) frame
{
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
};

/* A source NAT's work: each step needs the one before it, so the packet's line is waited for. */
static __rte_always_inline void
translate(struct pool_worker *worker, struct frame *frame)
{
	struct nuca_packet packet = {0};
	struct nuca_flow_ref flow;
	rte_be16_t *port;

	if (nuca_packet_parse(NUCA_LINK_ETHERNET, frame, FRAME_BYTES, FRAME_BYTES, &packet) !=
	    NUCA_PACKET_OK)
		return;
	nuca_flow_track(worker->flows, &packet, 1, &flow);
	port = flow.state;
	if (port == NULL)
		return;
	if (flow.is_new)
		*port = (rte_be16_t)nuca_random(&worker->seed);
	frame->udp.src_port = *port;
	frame->ip.src_addr = RTE_BE32(RTE_IPV4(203, 0, 113, 1));
	frame->ip.time_to_live--;
	frame->ip.hdr_checksum = 0;
	frame->ip.hdr_checksum = rte_ipv4_cksum(&frame->ip);
}

static __rte_always_inline unsigned
serial(struct pool_worker *worker, bool raw)
{
	struct rte_mbuf *burst[POOL_BURST];

	if (!take_burst(worker, burst, raw))
		return 0;
	for (unsigned i = 0; i < POOL_BURST; i++)
		translate(worker, rte_pktmbuf_mtod(burst[i], struct frame *));
	release(worker, burst, POOL_BURST, raw);
	return POOL_BURST;
}

/* Inlined, so that each loop is compiled for its own step and with `raw` constant. */
static __rte_always_inline uint64_t
step_until(step *move, struct pool_worker *worker, uint64_t deadline)
{
	uint64_t packets = 0;

	while (rte_get_timer_cycles() < deadline)
		for (unsigned i = 0; i < STEPS_PER_CLOCK_READ; i++)
			packets += worker->raw ? move(worker, true) : move(worker, false);
	return packets;
}

#define DEFINE_LOOP(move)                                                                          \
	uint64_t loop_##move(struct pool_worker *worker, uint64_t deadline)                        \
	{                                                                                          \
		return step_until(move, worker, deadline);                                         \
	}

DEFINE_LOOP(forward)
DEFINE_LOOP(single)
DEFINE_LOOP(aged)
DEFINE_LOOP(bursty)
DEFINE_LOOP(produce)
DEFINE_LOOP(consume)
DEFINE_LOOP(exchange)

static void
read_line(const void *line)
{
	(void)*(const volatile char *)line;
}

/* A NIC's write takes only the packet's line away from the core, so the headers are read back. */
static __rte_always_inline uint64_t
evict_and_lap(step *move, struct pool_worker *worker, const char *evictor, size_t bytes)
{
	uint64_t start;

	for (size_t at = 0; at < bytes; at += RTE_CACHE_LINE_MIN_SIZE)
		read_line(evictor + at);
	for (unsigned slot = 0; slot < worker->ring_size; slot++) {
		read_line(worker->rx[slot]);
		read_line((const char *)worker->rx[slot] + RTE_CACHE_LINE_MIN_SIZE);
	}
	start = rte_rdtsc_precise();
	for (unsigned done = 0; done < worker->ring_size; done += POOL_BURST)
		(void)(worker->raw ? move(worker, true) : move(worker, false));
	return rte_rdtsc_precise() - start;
}

uint64_t
lap_evicted(struct pool_worker *worker, const char *evictor, size_t bytes)
{
	return evict_and_lap(forward, worker, evictor, bytes);
}

uint64_t
lap_serial(struct pool_worker *worker, const char *evictor, size_t bytes)
{
	struct frame frame = {
		.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.ip.total_length = RTE_BE16(FRAME_BYTES - sizeof(frame.ether)),
		.ip.time_to_live = 64,
		.ip.next_proto_id = IPPROTO_UDP,
		.ip.src_addr = RTE_BE32(RTE_IPV4(192, 0, 2, 1)),
		.ip.dst_addr = RTE_BE32(RTE_IPV4(198, 51, 100, 1)),
		.udp.dgram_len = RTE_BE16(FRAME_BYTES - offsetof(struct frame, udp)),
	};

	frame.ip.version_ihl = RTE_IPV4_VHL_DEF;
	for (unsigned slot = 0; slot < worker->ring_size; slot++) {
		frame.udp.src_port = (rte_be16_t)nuca_random_below(&worker->seed, SERIAL_FLOWS);
		*rte_pktmbuf_mtod(worker->rx[slot], struct frame *) = frame;
	}
	return evict_and_lap(serial, worker, evictor, bytes);
}
