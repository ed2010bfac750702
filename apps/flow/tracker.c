/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses packets on the lcore that received them, and passes each to its flow's table. */
#include "flow/tracker.h"

#include <sched.h>
#include <stdlib.h>

#include <rte_ring.h>

#include <nucaslice/flow_dpdk.h>

#include "meter/clock.h"

#define INBOX_PACKETS 4096
/* A frame may give two packets: see counts_settle(). */
#define BURST_PACKETS (2 * PORT_BURST)
#define POLLS_PER_MAINTENANCE 64
/* Bounds the time that one packet can spend in a full table. */
#define MAX_SEARCH 64

/* One worker's part of the tracker. */
struct shard {
	struct nuca_flow_table *table;
	struct rte_ring *inbox; /* of struct nuca_packet; NULL if nothing is ever posted */
	unsigned polls;
	uint64_t open_flows; /* for other threads */
	struct packet_counts counts;
} __attribute__((aligned(RTE_CACHE_LINE_SIZE)));

struct tracker {
	struct tracker_conf conf;
	unsigned posting; /* workers that have not finished */
	struct shard shards[];
};

static int
set_up_shard(unsigned worker, void *context)
{
	struct tracker *tracker = context;
	struct shard *shard = &tracker->shards[worker];
	char name[RTE_RING_NAMESIZE];
	struct nuca_flow_conf conf = tracker->conf.table;

	conf.context = tracker->conf.contexts[worker];
	conf.max_search = MAX_SEARCH;
	/* Enlarging the index would stall a queue for milliseconds. */
	if (conf.expected_flows == 0)
		conf.expected_flows = NUCA_FLOW_MAX_LIMIT;
	shard->table = nuca_flow_table_create(&conf);
	if (shard->table == NULL)
		return -errno;
	if (tracker->conf.presorted || tracker->conf.workers == 1)
		return 0;
	snprintf(name, sizeof(name), "flow_inbox_%u", worker);
	shard->inbox = rte_ring_create_elem(name, sizeof(struct nuca_packet), INBOX_PACKETS,
					    (int)rte_socket_id(), RING_F_SC_DEQ);
	if (shard->inbox == NULL)
		return nuca_fail(rte_errno, "no ring for flows: %s", rte_strerror(rte_errno));
	return 0;
}

struct tracker *
tracker_create(const struct tracker_conf *conf)
{
	size_t bytes = sizeof(struct tracker) + conf->workers * sizeof(struct shard);
	struct tracker *tracker = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
	int status;

	if (tracker == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	memset(tracker, 0, bytes);
	tracker->conf = *conf;
	tracker->posting = conf->workers;
	status = ports_run(conf->workers, set_up_shard, tracker);
	if (status == 0)
		return tracker;
	tracker_destroy(tracker, NULL);
	errno = -status;
	return NULL;
}

void
tracker_destroy(struct tracker *tracker, struct packet_counts *counts)
{
	for (unsigned worker = 0; tracker != NULL && worker < tracker->conf.workers; worker++) {
		struct shard *shard = &tracker->shards[worker];

		if (counts != NULL)
			counts_add(counts, &shard->counts);
		nuca_flow_table_destroy(shard->table);
		rte_ring_free(shard->inbox);
	}
	free(tracker);
}

void
tracker_read_totals(struct tracker *tracker, struct tracker_totals *totals)
{
	*totals = (struct tracker_totals){0};
	for (unsigned worker = 0; worker < tracker->conf.workers; worker++) {
		const struct shard *part = &tracker->shards[worker];

		totals->open_flows += NUCA_READ_ONCE(part->open_flows);
		totals->read += NUCA_READ_ONCE(part->counts.read);
		for (unsigned reason = 0; reason < SKIP_REASONS; reason++)
			totals->skipped[reason] += NUCA_READ_ONCE(part->counts.skipped[reason]);
	}
}

static unsigned
read_inbox(struct shard *shard)
{
	struct nuca_packet packets[PORT_BURST];
	unsigned count;

	if (shard->inbox == NULL)
		return 0;
	count = rte_ring_sc_dequeue_burst_elem(shard->inbox, packets, sizeof(packets[0]),
					       PORT_BURST, NULL);
	nuca_flow_update(shard->table, packets, count);
	return count;
}

/* Reading its own inbox while it waits keeps two workers from waiting for each other. */
static void
post(struct shard *from, struct shard *to, const struct nuca_packet *packets, unsigned count)
{
	while (rte_ring_mp_enqueue_bulk_elem(to->inbox, packets, sizeof(*packets), count, NULL) ==
	       0)
		if (read_inbox(from) == 0)
			sched_yield();
}

/* Sends each packet to its flow's worker, one worker at a time, which keeps each flow in order. */
static void
distribute(struct tracker *tracker, unsigned worker, struct nuca_packet *packets, unsigned count)
{
	struct nuca_packet batch[BURST_PACKETS];
	unsigned owners[BURST_PACKETS];

	for (unsigned i = 0; i < count; i++)
		owners[i] = nuca_flow_symmetric_hash(&packets[i].key) % tracker->conf.workers;
	for (unsigned first = 0; first < count; first++) {
		unsigned owner = owners[first], held = 0;

		for (unsigned i = first; owner != UINT_MAX && i < count; i++) {
			batch[held] = packets[i];
			held += owners[i] == owner;
			owners[i] = owners[i] == owner ? UINT_MAX : owners[i];
		}
		if (owner == worker)
			nuca_flow_update(tracker->shards[worker].table, batch, held);
		else if (held > 0)
			post(&tracker->shards[worker], &tracker->shards[owner], batch, held);
	}
}

void
tracker_add_filtered(struct tracker *tracker, unsigned worker, unsigned count)
{
	COUNTER_ADD(tracker->shards[worker].counts.read, count);
	COUNTER_ADD(tracker->shards[worker].counts.skipped[SKIP_FILTERED], count);
}

void
tracker_add(struct tracker *tracker, unsigned worker, struct rte_mbuf *const *mbufs, unsigned count)
{
	struct shard *shard = &tracker->shards[worker];
	struct nuca_packet packets[BURST_PACKETS];
	struct nuca_packet_offsets offsets,
		*tunnels = tracker->conf.table.by_tunnel ? &offsets : NULL;
	uint64_t now_ns = wall_clock_ns();
	unsigned parsed = 0;

	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(mbufs[i], void *));
	for (unsigned i = 0; i < count; i++) {
		struct capture_frame frame = tracker_frame(mbufs[i]);
		enum nuca_verdict verdict =
			nuca_mbuf_parse(mbufs[i], now_ns, &packets[parsed], tunnels);

		parsed += counts_settle(&shard->counts, &frame, verdict, tunnels, &packets[parsed]);
	}
	COUNTER_ADD(shard->counts.read, count);
	if (shard->inbox == NULL)
		nuca_flow_update(shard->table, packets, parsed);
	else
		distribute(tracker, worker, packets, parsed);
}

void
tracker_poll(struct tracker *tracker, unsigned worker)
{
	struct shard *shard = &tracker->shards[worker];
	struct nuca_flow_stats stats;

	read_inbox(shard);
	if (++shard->polls % POLLS_PER_MAINTENANCE != 0)
		return;
	nuca_flow_maintain(shard->table, wall_clock_ns(), PORT_BURST);
	nuca_flow_table_stats(shard->table, &stats);
	NUCA_WRITE_ONCE(shard->open_flows, stats.open_flows);
}

void
tracker_finish(struct tracker *tracker, unsigned worker)
{
	struct shard *shard = &tracker->shards[worker];

	__atomic_fetch_sub(&tracker->posting, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&tracker->posting, __ATOMIC_SEQ_CST) > 0)
		if (read_inbox(shard) == 0)
			sched_yield();
	while (read_inbox(shard) > 0)
		continue;
	counts_flush(&shard->counts, shard->table, wall_clock_ns());
}
