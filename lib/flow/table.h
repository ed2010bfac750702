/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow table's state, and the calls between its files. */
#ifndef NUCA_FLOW_TABLE_H
#define NUCA_FLOW_TABLE_H

#include "flow/address_slab.h"
#include "flow/backoff.h"
#include "flow/cursor.h"
#include "flow/index.h"
#include "flow/queue.h"

#define FLOW_BURST 32
/* Past this many references, searching them for each flow that ends would take too long. */
#define MAX_SEARCHED_REFS 256
#define FLOW_SECOND UINT64_C(1000000000)
#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10

/* What is added to a flow at once: a packet, or the fragments that came before their first. */
struct flow_traffic {
	uint64_t packets, bytes;
	uint64_t first_ns, last_ns;
	uint8_t tcp_flags, tunnel_type;
	bool held_back;
};

/* A walk over the index that moves nodes into the arena's colours. */
struct flow_sweep {
	uint64_t colors;   /* those that the nodes are in, once the walk ends */
	uint64_t gained;   /* those of them that are new, and have to be filled */
	uint32_t position; /* in the index: the next to visit */
	bool running;
	unsigned credit; /* towards the next selective move */
	unsigned turn;	 /* the gained colour that was last used */
};

/* The nuca_flow_track() or nuca_flow_lookup() that is running. */
struct flow_call {
	const struct nuca_flow_ref *refs;
	unsigned given; /* how many of `refs` are set; 0 between calls */
	bool starts_flows;
	uint64_t earliest_ns; /* of its packets; set only if there are many */
};

struct ended_flow {
	struct flow_node *node;
	enum nuca_flow_end end;
};

/* Flows that have left the table, but that references may still point to. */
struct flow_deferred {
	struct ended_flow *unreported;
	uint32_t count, room;
	struct flow_node *removed; /* a list of flows that are reported already */
};

struct flow_fragments;

struct nuca_flow_table {
	struct flow_hasher hasher;
	struct flow_index index;
	uint64_t idle_ns; /* the shortest of any class */
	uint64_t active_ns;
	/* A packet with any of these bits in its `tcp_flags` or `fragment` takes the slow path. */
	uint16_t slow_bits;
	struct flow_queue queue;
	uint32_t capacity; /* of the index and the queue */
	/* For each packet of the current burst, the first node with its tag, or NULL. */
	struct flow_node *candidates[FLOW_BURST];

	struct flow_call call;
	struct flow_deferred deferred;

	struct nuca_flow_conf conf;
	uint64_t timeouts_ns[NUCA_FLOW_MAX_TIMEOUTS], longest_idle_ns;
	/* For each position in the index, that of the flow's second key plus 1, or 0. */
	uint32_t *second_keys;
	uint32_t second_key_count;
	struct backoff flow_backoff, key_backoff, fragment_backoff;
	bool owns_arena;
	struct address_slab addresses;
	struct flow_sweep sweep;
	struct flow_fragments *fragments; /* NULL until the first fragment comes */
	uint64_t records, evicted, moved, untracked, unmatched, tunnel_fragments;
};

static inline struct flow_traffic
traffic_of(const struct nuca_packet *packet)
{
	return (struct flow_traffic){1,
				     packet->bytes,
				     packet->time_ns,
				     packet->time_ns,
				     packet->tcp_flags,
				     tunnel_type_of(packet),
				     false};
}

/* The two bytes are neighbours, so that one load and one test serve for both. */
static inline uint16_t
slow_bits_of(const struct nuca_packet *packet)
{
	return (uint16_t)(packet->tcp_flags | packet->fragment << 8);
}

/* Whether more than `span_ns` has passed. False if time has stepped back. */
static inline bool
has_passed(uint64_t since_ns, uint64_t now_ns, uint64_t span_ns)
{
	return now_ns > since_ns && now_ns - since_ns > span_ns;
}

static inline bool
is_idle(const struct nuca_flow_table *table, const struct flow_node *node, uint64_t now_ns)
{
	return has_passed(node->last_ns, now_ns, table->timeouts_ns[node_timeout_class(node)]);
}

/* Whether the record has reached the active timeout. A closed one waits for its last packets. */
static inline bool
is_old(const struct nuca_flow_table *table, const struct flow_node *node, uint64_t now_ns)
{
	uint64_t grace_ns = node_history(node) & HISTORY_CLOSED ? NUCA_FLOW_LINGER_NS : 0;

	return has_passed(node->first_ns, now_ns, table->active_ns - 1 + grace_ns);
}

/*
 * The time by which the expiry queue orders a flow: that of its last packet, plus as much as its
 * timeout is longer than the shortest. So one queue serves all classes.
 */
static inline uint64_t
queue_time(const struct nuca_flow_table *table, const struct flow_node *node)
{
	uint64_t extra_ns = table->timeouts_ns[node_timeout_class(node)] - table->idle_ns;

	return node->last_ns + NUCA_MIN(extra_ns, UINT64_MAX - node->last_ns);
}

/*
 * In a table with state, a flow's node is the first line of a pair. The second line holds the
 * state, or a pointer to it if it is larger than a line.
 */
static inline unsigned
flow_lines(const struct nuca_flow_table *table)
{
	return table->conf.state_bytes > 0 ? 2 : 1;
}

static inline bool
state_is_apart(const struct nuca_flow_table *table)
{
	return table->conf.state_bytes > NUCA_LINE;
}

static inline void **
state_pointer(struct flow_node *node)
{
	return (void **)(node + 1);
}

static inline void *
state_of(const struct nuca_flow_table *table, struct flow_node *node)
{
	if (state_is_apart(table))
		return *state_pointer(node);
	return table->conf.state_bytes > 0 ? node + 1 : NULL;
}

/* For a packet that matched `found`, which is a flow or a second key. */
static inline struct nuca_flow_ref
ref_to(const struct nuca_flow_table *table, struct flow_node *found, bool side)
{
	struct flow_node *flow = node_flow(found);

	return (struct nuca_flow_ref){.state = state_of(table, flow),
				      .reverse = side != node_initiator(flow),
				      .by_second_key = flow != found,
				      .flow = flow};
}

static inline void
set_miss(struct nuca_flow_ref *ref, enum nuca_flow_miss miss)
{
	if (ref != NULL)
		*ref = (struct nuca_flow_ref){.miss = (uint8_t)miss};
}

/* Whether `ref` is for a packet of nuca_flow_lookup(), which starts no flow. */
static inline bool
is_lookup(const struct nuca_flow_table *table, const struct nuca_flow_ref *ref)
{
	return ref != NULL && !table->call.starts_flows;
}

/* The position of a flow's second key, or NO_POSITION. */
static inline uint32_t
second_key_of(const struct nuca_flow_table *table, uint32_t position)
{
	return table->second_keys != NULL ? table->second_keys[position] - 1 : NO_POSITION;
}

/* Keeps the rest of the burst from using a node that has left the index. */
static inline void
forget_candidate(struct nuca_flow_table *table, const struct flow_node *node)
{
	for (unsigned i = 0; i < FLOW_BURST; i++)
		if (table->candidates[i] == node)
			table->candidates[i] = NULL;
}

/* grow.c */

/* Makes room for `flows` in the index and the queue. */
int nuca_flow_grow(struct nuca_flow_table *table, uint32_t flows);
void nuca_flow_free_index(struct nuca_flow_table *table);
/* Where the queue has the entry of the flow at `position`. */
uint32_t nuca_flow_queue_place(struct nuca_flow_table *table, uint32_t position);

/* storage.c */

/* A node with its key and FLAG_IPV6 set, and a flow's state zeroed. NULL if memory is short. */
struct flow_node *nuca_flow_alloc(struct nuca_flow_table *table, const struct flow_lookup *lookup,
				  bool is_second_key);
void nuca_flow_free(struct nuca_flow_table *table, struct flow_node *node);
/* The bytes of a flow's node and state. */
size_t nuca_flow_bytes(const struct nuca_flow_table *table);

/* count.c: the slow path */

/* Unless is_lookup(), it also starts the flow, or ends one that is idle. `ref` may be NULL. */
void nuca_flow_count(struct nuca_flow_table *table, const struct flow_lookup *lookup,
		     const struct flow_traffic *traffic, struct nuca_flow_ref *ref);

/* Reports a record that has packets as NUCA_FLOW_ACTIVE, and empties it but for its times. */
void nuca_flow_end_record(struct nuca_flow_table *table, struct flow_node *node);

/* end.c */

/* `state` is NULL for traffic that had no flow. */
void nuca_flow_report(struct nuca_flow_table *table, const struct flow_node *node, void *state,
		      enum nuca_flow_end end);
/* Whether the running call may have given a reference to this flow. */
bool nuca_flow_is_referenced(const struct nuca_flow_table *table, const struct flow_node *node);
/* Ends a flow, even within a burst. False if it has a reference and memory is too short to wait. */
bool nuca_flow_end(struct nuca_flow_table *table, struct flow_node *node, enum nuca_flow_end end);
/* Ends the idlest flow, if the table's policy allows. With `for_memory`, only if that frees it. */
bool nuca_flow_evict(struct nuca_flow_table *table, uint64_t now_ns, bool for_memory);
/* Frees the flows that were kept for their references, which are then no longer valid. */
void nuca_flow_free_deferred(struct nuca_flow_table *table);
/* Reports and frees every flow. */
void nuca_flow_end_all(struct nuca_flow_table *table, uint64_t now_ns);

static inline void
end_references(struct nuca_flow_table *table)
{
	if (__builtin_expect(table->deferred.count > 0 || table->deferred.removed != NULL, 0))
		nuca_flow_free_deferred(table);
}

/* control.c */

/* The index's position of a node that is in it. */
uint32_t nuca_flow_position(const struct nuca_flow_table *table, const struct flow_node *node);
/* The flow must be open, and the class one of the table's. */
void nuca_flow_set_class(struct nuca_flow_table *table, struct flow_node *node,
			 unsigned timeout_class);
/* The flow at `position` must have one. */
void nuca_flow_drop_second_key(struct nuca_flow_table *table, uint32_t position);

/* The parts of nuca_flow_maintain(). Each returns whether it has work left. */
bool nuca_flow_expire(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps);
bool nuca_flow_recolor(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps);
bool nuca_flow_expire_fragments(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps);

/* fragments.c */

void nuca_flow_count_fragment(struct nuca_flow_table *table, const struct nuca_packet *packet,
			      struct nuca_flow_ref *ref);
void nuca_flow_flush_fragments(struct nuca_flow_table *table);
size_t nuca_flow_fragment_bytes(const struct nuca_flow_table *table);

#endif
