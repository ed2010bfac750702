/* SPDX-License-Identifier: BSD-3-Clause */
#include "tracker.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <rte_ring.h>

#include "common/flows/filter.h"

#define INBOX_PACKETS 4096
#define POLLS_PER_MAINTENANCE 64
/* Bounds the time that one packet can spend in a full table. */
#define MAX_SEARCH 64

struct member {
	struct nuca_flow_table *table;
	struct rte_ring *inbox; /* of struct nuca_packet; NULL if nothing is ever posted */
	struct filter *filter;
	struct tally tally;
	unsigned polls;
} __attribute__((aligned(RTE_CACHE_LINE_SIZE)));

struct tracker {
	struct tracker_conf conf;
	atomic_uint posting; /* workers that have not finished */
	struct member members[];
};

static uint64_t
wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static int
set_up_member(unsigned worker, void *context)
{
	struct tracker *tracker = context;
	struct member *member = &tracker->members[worker];
	char name[RTE_RING_NAMESIZE];

	member->table = nuca_flow_table_create(&tracker->conf.table);
	if (member->table == NULL)
		return -errno;
	if (tracker->conf.presorted || tracker->conf.workers == 1)
		return 0;
	snprintf(name, sizeof(name), "flow_inbox_%u", worker);
	member->inbox = rte_ring_create_elem(name, sizeof(struct nuca_packet), INBOX_PACKETS,
					     (int)rte_socket_id(), RING_F_SC_DEQ);
	if (member->inbox == NULL)
		return nuca_fail(rte_errno, "no ring for flows: %s", rte_strerror(rte_errno));
	return 0;
}

static int
set_up(struct tracker *tracker)
{
	struct tracker_conf *conf = &tracker->conf;

	conf->table.max_search = MAX_SEARCH;
	/* Enlarging the index would hold up a queue for milliseconds. */
	if (conf->table.expected_flows == 0)
		conf->table.expected_flows = NUCA_FLOW_MAX_LIMIT;
	atomic_init(&tracker->posting, conf->workers);
	for (unsigned worker = 0; conf->filter != NULL && worker < conf->workers; worker++) {
		struct filter *filter = tracker->members[worker].filter =
			filter_create(conf->filter);

		if (filter == NULL ||
		    filter_accepts(filter, &(struct capture_frame){.link = NUCA_LINK_ETHERNET}) < 0)
			return -EINVAL;
	}
	return ports_run(conf->workers, set_up_member, tracker);
}

struct tracker *
tracker_create(const struct tracker_conf *conf)
{
	size_t bytes = sizeof(struct tracker) + conf->workers * sizeof(struct member);
	struct tracker *tracker = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
	int status;

	if (tracker == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	memset(tracker, 0, bytes);
	tracker->conf = *conf;
	status = set_up(tracker);
	if (status == 0)
		return tracker;
	tracker_destroy(tracker, NULL);
	errno = -status;
	return NULL;
}

void
tracker_destroy(struct tracker *tracker, struct tally *tally)
{
	for (unsigned worker = 0; tracker != NULL && worker < tracker->conf.workers; worker++) {
		struct member *member = &tracker->members[worker];

		if (tally != NULL)
			tally_add(tally, &member->tally);
		nuca_flow_table_destroy(member->table);
		rte_ring_free(member->inbox);
		filter_free(member->filter);
	}
	free(tracker);
}

static unsigned
read_inbox(struct member *member)
{
	struct nuca_packet packets[PORT_BURST];
	unsigned count;

	if (member->inbox == NULL)
		return 0;
	count = rte_ring_sc_dequeue_burst_elem(member->inbox, packets, sizeof(packets[0]),
					       PORT_BURST, NULL);
	nuca_flow_update(member->table, packets, count);
	return count;
}

/* Reading its own inbox while it waits keeps two workers from waiting for each other. */
static void
post(struct member *from, struct member *to, const struct nuca_packet *packets, unsigned count)
{
	while (rte_ring_mp_enqueue_bulk_elem(to->inbox, packets, sizeof(*packets), count, NULL) ==
	       0)
		if (read_inbox(from) == 0)
			sched_yield();
}

/* By addresses alone, since fragments have no ports. A sum is the same in either direction. */
static unsigned
owner_of(const struct nuca_flow_key *key, unsigned workers)
{
	uint64_t src[2], dst[2], sum;

	memcpy(src, key->src, sizeof(src));
	memcpy(dst, key->dst, sizeof(dst));
	sum = src[0] + dst[0] + (src[1] + dst[1]) * 3;
	return nuca_random_below(&sum, workers);
}

/* Takes out one owner's packets at a time, which keeps each flow's in order. */
static void
deal_out(struct tracker *tracker, unsigned worker, struct nuca_packet *packets, unsigned count)
{
	struct nuca_packet hand[PORT_BURST];
	unsigned owners[PORT_BURST];

	for (unsigned i = 0; i < count; i++)
		owners[i] = owner_of(&packets[i].key, tracker->conf.workers);
	for (unsigned first = 0; first < count; first++) {
		unsigned owner = owners[first], held = 0;

		for (unsigned i = first; owner != UINT_MAX && i < count; i++) {
			hand[held] = packets[i];
			held += owners[i] == owner;
			owners[i] = owners[i] == owner ? UINT_MAX : owners[i];
		}
		if (owner == worker)
			nuca_flow_update(tracker->members[worker].table, hand, held);
		else if (held > 0)
			post(&tracker->members[worker], &tracker->members[owner], hand, held);
	}
}

static bool
passes(struct member *member, const struct capture_frame *frame)
{
	if (filter_accepts(member->filter, frame) > 0)
		return true;
	member->tally.fates[TALLY_FILTERED]++;
	return false;
}

void
tracker_add(struct tracker *tracker, unsigned worker, struct rte_mbuf *const *mbufs, unsigned count)
{
	struct member *member = &tracker->members[worker];
	struct nuca_packet packets[PORT_BURST];
	uint64_t now_ns = wall_clock_ns();
	unsigned parsed = 0;

	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(mbufs[i], void *));
	for (unsigned i = 0; i < count; i++) {
		const uint8_t *data = rte_pktmbuf_mtod(mbufs[i], const uint8_t *);
		uint32_t held = mbufs[i]->data_len, length = mbufs[i]->pkt_len;

		if (member->filter != NULL &&
		    !passes(member, &(struct capture_frame){data, held, length,
							    .link = NUCA_LINK_ETHERNET}))
			continue;
		packets[parsed].time_ns = now_ns;
		parsed +=
			tally_note(&member->tally, nuca_packet_parse(NUCA_LINK_ETHERNET, data, held,
								     length, &packets[parsed]));
	}
	member->tally.read += count;
	if (member->inbox == NULL)
		nuca_flow_update(member->table, packets, parsed);
	else
		deal_out(tracker, worker, packets, parsed);
}

void
tracker_poll(struct tracker *tracker, unsigned worker)
{
	struct member *member = &tracker->members[worker];

	read_inbox(member);
	if (++member->polls % POLLS_PER_MAINTENANCE == 0)
		nuca_flow_maintain(member->table, wall_clock_ns(), PORT_BURST);
}

void
tracker_finish(struct tracker *tracker, unsigned worker)
{
	struct member *member = &tracker->members[worker];

	atomic_fetch_sub(&tracker->posting, 1);
	while (atomic_load(&tracker->posting) > 0)
		if (read_inbox(member) == 0)
			sched_yield();
	while (read_inbox(member) > 0)
		continue;
	nuca_flow_flush(member->table, wall_clock_ns());
}
