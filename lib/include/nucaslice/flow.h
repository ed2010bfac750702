/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A table of bidirectional flows, for one thread: give each lcore its own. Its nodes come from an
 * arena, and all that a packet changes in a flow lies in one cache line.
 *
 * Times are the caller's, in nanoseconds from any origin, and may step back. Every packet given to
 * nuca_flow_update() or nuca_flow_track() ends up in exactly one record, even when memory runs out,
 * or else in the count of `tunnel_fragments`.
 */
#ifndef NUCASLICE_FLOW_H
#define NUCASLICE_FLOW_H

#include <nucaslice/arena.h>
#include <nucaslice/packet.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The default of `max_flows`. */
#define NUCA_FLOW_DEFAULT_LIMIT (UINT32_C(1) << 20)
/* The most that `max_flows` may be. */
#define NUCA_FLOW_MAX_LIMIT (UINT32_C(1) << 30)
/* A timeout that never passes. */
#define NUCA_FLOW_NEVER UINT64_MAX
/* The most timeout classes that a table may have. */
#define NUCA_FLOW_MAX_TIMEOUTS 8
/* State of up to this size comes from the arena. Larger state comes from malloc. */
#define NUCA_FLOW_ARENA_STATE 128
/* The most that `state_bytes` may be. */
#define NUCA_FLOW_MAX_STATE 65536
/* With `tcp_end`, how long a closed connection waits for its last packets. */
#define NUCA_FLOW_LINGER_NS UINT64_C(2000000000)

/* Why a record ended. */
enum nuca_flow_end {
	NUCA_FLOW_OPEN,	   /* only from nuca_flow_find() and nuca_flow_walk() */
	NUCA_FLOW_IDLE,	   /* no packet for longer than the idle timeout */
	NUCA_FLOW_ACTIVE,  /* as old as the active timeout; the flow goes on, in a new record */
	NUCA_FLOW_LIMIT,   /* evicted as the idlest, when the table or memory was full */
	NUCA_FLOW_FLUSH,   /* still open at nuca_flow_flush() */
	NUCA_FLOW_REMOVED, /* by nuca_flow_remove() */
	NUCA_FLOW_REFUSED, /* a packet that got no flow, in a table with `refuse_when_full` */
	NUCA_FLOW_CLOSED,  /* its TCP connection ended, in a table with `tcp_end` */
};

/* What a `tunnel_id` is. */
enum nuca_tunnel_type {
	NUCA_TUNNEL_OTHER,
	NUCA_TUNNEL_VNI, /* of VXLAN or Geneve */
	NUCA_TUNNEL_GRE_KEY,
};

/* When one direction of a record had its first and last packet. Not set if it had none. */
struct nuca_flow_times {
	uint64_t first_ns, last_ns;
};

/* The totals of one direction of a flow. */
struct nuca_flow_counts {
	uint64_t packets, bytes;
	uint8_t tcp_flags;   /* the OR of every packet's */
	uint8_t tunnel_type; /* enum nuca_tunnel_type, of the flow's first packet */
	uint32_t tunnel_id;  /* 0 unless the table has `by_tunnel`; the same in both directions */
};

/* A record: a flow's packets from `first_ns` to `last_ns`. */
struct nuca_flow {
	struct nuca_flow_key key; /* `src` sent the flow's first packet */
	enum nuca_flow_end end;
	uint64_t first_ns, last_ns;
	struct nuca_flow_counts forward, reverse;
};

/* How nodes come to use colours that the arena gains. Those in lost colours always move. */
enum nuca_flow_recolor {
	NUCA_RECOLOR_SELECTIVE,	   /* just enough nodes move to give the new colours their share */
	NUCA_RECOLOR_REDISTRIBUTE, /* flows active in the last second are spread over all colours */
};

/* Zero is the default for every member. */
struct nuca_flow_conf {
	/* Gets each finished record, valid during the call. It must not use the table. */
	void (*on_end)(const struct nuca_flow *flow, void *context);
	void *context;
	/* Must outlive the table, whose thread must be its owner. NULL: the table makes its own. */
	struct nuca_arena *arena;
	uint32_t max_flows; /* NUCA_FLOW_DEFAULT_LIMIT */
	/* Up to this many flows, no update stops to enlarge the index. Costs 32 bytes for each. */
	uint32_t expected_flows;
	uint64_t idle_ns;   /* 60 s; or NUCA_FLOW_NEVER */
	uint64_t active_ns; /* 300 s; or NUCA_FLOW_NEVER */
	/* A full table ends the idlest of at most this many flows. 0: the idlest of all. */
	uint32_t max_search;
	enum nuca_flow_recolor recolor;
	uint64_t seed; /* the hash's key, for repeatable runs. 0: a secret from the kernel */
	bool ignore_vlan;

	/*
	 * As `on_end`, and called after it, with the flow's state. That is NULL for packets that
	 * never had a flow. After NUCA_FLOW_ACTIVE the flow keeps its state, timeout and keys.
	 * After any other end the state is gone, so release here what it owns.
	 */
	void (*on_end_state)(const struct nuca_flow *flow, void *state, void *context);
	/*
	 * The idle timeout of each of `timeout_count` classes; copied. 0 stands for `idle_ns`. A
	 * flow starts in class 0. The idlest flow is then the one that is nearest to its timeout.
	 */
	const uint64_t *timeouts_ns;
	/* The caller's own bytes in each flow: aligned to 64, and zeroed when the flow starts. */
	uint32_t state_bytes;
	uint8_t timeout_count;
	/* When the table or memory is full, keep the flows that are there, and start no new one. */
	bool refuse_when_full;
	/* Allows nuca_flow_set_second_key(). Doubles the index, and halves NUCA_FLOW_MAX_LIMIT. */
	bool second_keys;
	/*
	 * A packet's `tunnel_id` is part of its key. A flow in a tunnel, or of IPv6, then takes a
	 * second line. The calls that take a key reach only the flows whose ID is 0.
	 */
	bool by_tunnel;
	/*
	 * After a RST, or a FIN from each side, a flow waits only NUCA_FLOW_LINGER_NS for its last
	 * packets. A SYN after that, or after its sender's own FIN, starts a new flow at once. This
	 * takes one of the NUCA_FLOW_MAX_TIMEOUTS classes.
	 */
	bool tcp_end;
	/*
	 * A packet that is older than all of its flow's first record makes its sender `src`. The
	 * `reverse` of a reference then changes its meaning, which few users of state want.
	 */
	bool earliest_is_src;
	/* The state is struct nuca_flow_times[2], forward first. `state_bytes` must be 0. */
	bool direction_times;
	uint8_t reserved[5];
};

/* The open flows of one thread. Its members are private. */
struct nuca_flow_table;

/* NULL for `conf` means all defaults. Fails with EINVAL or ENOMEM. */
struct nuca_flow_table *nuca_flow_table_create(const struct nuca_flow_conf *conf);
/*
 * The same, with an arena of the table's own that is made from `arena`; `conf->arena` must be NULL.
 * An `expected_bytes` of 0 is worked out from `expected_flows`. If `arena` names a source of
 * memory, the index comes from it too, and its calls must be safe from several threads at once.
 */
struct nuca_flow_table *nuca_flow_table_create_in(const struct nuca_flow_conf *conf,
						  const struct nuca_arena_conf *arena);
/* Calls no callback: flush first to see the remaining flows. Takes NULL. */
void nuca_flow_table_destroy(struct nuca_flow_table *table);

/*
 * Counts parsed packets, in order; bursts of 16 or more are fastest. It also does the work of
 * nuca_flow_maintain(), with two steps for each packet.
 */
void nuca_flow_update(struct nuca_flow_table *table, const struct nuca_packet *packets,
		      unsigned count);

/* Why a packet has no flow. */
enum nuca_flow_miss {
	NUCA_MISS_NONE,
	NUCA_MISS_UNKNOWN,   /* nuca_flow_lookup() found none */
	NUCA_MISS_FULL,	     /* the table holds `max_flows`, and refuses more */
	NUCA_MISS_NO_MEMORY, /* and no flow could be evicted to free some */
	NUCA_MISS_FRAGMENT,  /* a later fragment whose first the table does not know */
};

/*
 * A packet's flow. It is valid until the table's next nuca_flow_update(), _track(), _lookup(),
 * _maintain() or _flush(), or its destruction. Only those calls free state or move it to another
 * colour, and _track() and _lookup() move it only before they give their first reference. So keep
 * no pointer to state, or into it, past such a call: keep the key.
 *
 * A later packet of the same call may evict a flow that has a reference, or find it idle. The
 * reference stays valid, and the flow's callbacks wait for the next of the calls above, so they see
 * what the caller wrote. After the 256th packet of a call, other flows' callbacks may wait too.
 */
struct nuca_flow_ref {
	void *state;	    /* NULL if the packet has no flow, or `state_bytes` is 0 */
	bool is_new;	    /* the first reference to a flow that has just started */
	bool reverse;	    /* the packet goes towards the flow's `src` */
	bool by_second_key; /* it has the flow's second key */
	uint8_t miss;	    /* enum nuca_flow_miss */
	void *flow;	    /* the table's own; NULL if the packet has no flow */
};

/*
 * As nuca_flow_update(), and sets a reference for each packet. A later fragment gets the flow of
 * its first fragment, if that came before it.
 */
void nuca_flow_track(struct nuca_flow_table *table, const struct nuca_packet *packets,
		     unsigned count, struct nuca_flow_ref *refs);

/*
 * As nuca_flow_track(), but starts no flow: for packets that must not be able to fill the table. A
 * packet of an open flow is counted, and keeps it open. Any other leaves nothing behind, and is in
 * no record.
 */
void nuca_flow_lookup(struct nuca_flow_table *table, const struct nuca_packet *packets,
		      unsigned count, struct nuca_flow_ref *refs);

/*
 * A reference to the open flow of `key`, in either direction, or -ENOENT. It counts nothing, so it
 * suits the packet that an ICMP error quotes, or a test of whether a port is free.
 */
int nuca_flow_get(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
		  struct nuca_flow_ref *ref);

/*
 * Ends the flow of `key`, in either direction, and calls the callbacks. -ENOENT if there is none.
 * References stay valid, even to this flow. In a table with no state, timeout classes or second
 * keys, the first removal takes time in proportion to the flows, and 8 bytes for each.
 */
int nuca_flow_remove(struct nuca_flow_table *table, const struct nuca_flow_key *key);

/*
 * Gives a flow the idle timeout of a class, counted from its last packet. -EINVAL if the table has
 * no such class. -ENOENT if the reference has no flow, or the flow has ended.
 */
int nuca_flow_set_timeout(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
			  unsigned timeout_class);

/*
 * Gives a flow a second key, in place of any that it had: `reply` is the key that its replies have,
 * as after address translation. It may be of the other IP version. From the next call on, packets
 * with that key count as the flow's reverse, and those with its mirror image as its forward. Every
 * call that takes a key accepts either; records have the first. The key goes when the flow ends.
 *
 * -EEXIST if any flow has that key, -ENOTSUP without `second_keys`, -ENOMEM, or -ENOENT as above.
 * After a failure the flow has the keys that it had.
 */
int nuca_flow_set_second_key(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
			     const struct nuca_flow_key *reply);

/* May remove flows and set timeouts and second keys, but make no call that ends references. */
typedef void nuca_flow_visitor(const struct nuca_flow *flow, const struct nuca_flow_ref *ref,
			       void *context);

/*
 * Visits the open flows, a few at a time, in no useful order. Set `*cursor` to 0, and call until it
 * returns false. A step visits four flows or fewer on average. The table may be used between calls:
 * a flow that is open throughout is visited exactly once, even if the table grows.
 */
bool nuca_flow_walk(struct nuca_flow_table *table, uint64_t *cursor, unsigned steps,
		    nuca_flow_visitor *visit, void *context);

/*
 * A record that is as old as the active timeout ends when its flow's next packet comes. This ends
 * those that are still waiting, in steps as nuca_flow_walk() takes them. Their flows stay open, and
 * `on_end` is not called for a record that has no packets.
 */
bool nuca_flow_end_old_records(struct nuca_flow_table *table, uint64_t *cursor, unsigned steps,
			       uint64_t now_ns);

/*
 * Call this when no packets come. Takes up to `steps` steps at each of: ending idle flows, giving
 * up on fragments whose first never came, and moving nodes after the arena's colours have changed.
 * A step handles one flow. Returns whether work is left.
 */
bool nuca_flow_maintain(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps);

/*
 * Ends every flow: with NUCA_FLOW_IDLE if it is idle at `now_ns`, and otherwise NUCA_FLOW_FLUSH.
 * The table can be used again.
 */
void nuca_flow_flush(struct nuca_flow_table *table, uint64_t now_ns);

/* Copies out the open flow of `key`, in either direction. -ENOENT if there is none. */
int nuca_flow_find(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
		   struct nuca_flow *flow);

/* A table's present size, and its totals since it was created. */
struct nuca_flow_stats {
	uint64_t open_flows;
	uint64_t records;      /* that have ended, for any reason */
	uint64_t evicted;      /* records that ended with NUCA_FLOW_LIMIT */
	uint64_t moved;	       /* lines that have changed colour */
	uint64_t memory_bytes; /* in use now: nodes, state, index, expiry queue and fragments */
	uint64_t untracked;    /* packets that got no flow because the table or memory was full */
	uint64_t unmatched;    /* packets for which nuca_flow_lookup() found no flow */
	uint64_t tunnel_fragments; /* in no record, since their inner packet had their bytes */
	uint64_t reserved[1];
};

/* Fills in `stats`. Like every other call, it is for the table's own thread. */
void nuca_flow_table_stats(const struct nuca_flow_table *table, struct nuca_flow_stats *stats);

/* "open", "idle", "active", "limit", "flush", "removed", "refused" or "closed". */
const char *nuca_flow_end_name(enum nuca_flow_end end);

#ifdef __cplusplus
}
#endif

#endif
