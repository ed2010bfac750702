/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_FLOW_H
#define NUCASLICE_FLOW_H

#include <nucaslice/arena.h>
#include <nucaslice/packet.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NUCA_FLOW_DEFAULT_LIMIT (UINT32_C(1) << 20)
#define NUCA_FLOW_MAX_LIMIT (UINT32_C(1) << 30)
#define NUCA_FLOW_NEVER UINT64_MAX
#define NUCA_FLOW_MAX_TIMEOUTS 8
#define NUCA_FLOW_ARENA_STATE 128
#define NUCA_FLOW_MAX_STATE 65536
#define NUCA_FLOW_LINGER_NS UINT64_C(2000000000)

enum nuca_flow_end {
	NUCA_FLOW_OPEN,
	NUCA_FLOW_IDLE,
	NUCA_FLOW_ACTIVE,
	NUCA_FLOW_LIMIT,
	NUCA_FLOW_FLUSH,
	NUCA_FLOW_REMOVED,
	NUCA_FLOW_REFUSED,
	NUCA_FLOW_CLOSED,
};

struct nuca_flow_counts {
	uint64_t packets, bytes;
	uint8_t tcp_flags;
	uint32_t tunnel_id;
};

struct nuca_flow {
	struct nuca_flow_key key;
	enum nuca_flow_end end;
	uint64_t first_ns, last_ns;
	struct nuca_flow_counts forward, reverse;
};

enum nuca_flow_recolor {
	NUCA_RECOLOR_SELECTIVE,
	NUCA_RECOLOR_REDISTRIBUTE,
};

struct nuca_flow_conf {
	void (*on_end)(const struct nuca_flow *flow, void *context);
	void *context;
	struct nuca_arena *arena;
	uint32_t max_flows;
	uint32_t expected_flows;
	uint64_t idle_ns;
	uint64_t active_ns;
	uint32_t max_search;
	enum nuca_flow_recolor recolor;
	uint64_t seed;
	bool ignore_vlan;

	void (*on_end_state)(const struct nuca_flow *flow, void *state, void *context);
	const uint64_t *timeouts_ns;
	uint32_t state_bytes;
	uint8_t timeout_count;
	bool refuse_when_full;
	bool second_keys;
	bool by_tunnel;
	bool tcp_end;
	bool earliest_is_src;
	uint8_t reserved[6];
};

struct nuca_flow_table;

struct nuca_flow_table *nuca_flow_table_create(const struct nuca_flow_conf *conf);
struct nuca_flow_table *nuca_flow_table_create_in(const struct nuca_flow_conf *conf,
						  const struct nuca_arena_conf *arena);
void nuca_flow_table_destroy(struct nuca_flow_table *table);

void nuca_flow_update(struct nuca_flow_table *table, const struct nuca_packet *packets,
		      unsigned count);

enum nuca_flow_miss {
	NUCA_MISS_NONE,
	NUCA_MISS_UNKNOWN,
	NUCA_MISS_FULL,
	NUCA_MISS_NO_MEMORY,
	NUCA_MISS_FRAGMENT,
};

struct nuca_flow_ref {
	void *state;
	bool is_new;
	bool reverse;
	bool by_second_key;
	uint8_t miss;
	void *flow;
};

void nuca_flow_track(struct nuca_flow_table *table, const struct nuca_packet *packets,
		     unsigned count, struct nuca_flow_ref *refs);

void nuca_flow_lookup(struct nuca_flow_table *table, const struct nuca_packet *packets,
		      unsigned count, struct nuca_flow_ref *refs);

int nuca_flow_get(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
		  struct nuca_flow_ref *ref);

int nuca_flow_remove(struct nuca_flow_table *table, const struct nuca_flow_key *key);

int nuca_flow_set_timeout(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
			  unsigned timeout_class);

int nuca_flow_set_second_key(struct nuca_flow_table *table, const struct nuca_flow_ref *ref,
			     const struct nuca_flow_key *reply);

typedef void nuca_flow_visitor(const struct nuca_flow *flow, const struct nuca_flow_ref *ref,
			       void *context);

bool nuca_flow_walk(struct nuca_flow_table *table, uint64_t *cursor, unsigned steps,
		    nuca_flow_visitor *visit, void *context);

bool nuca_flow_end_old_records(struct nuca_flow_table *table, uint64_t *cursor, unsigned steps,
			       uint64_t now_ns);

bool nuca_flow_maintain(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps);

void nuca_flow_flush(struct nuca_flow_table *table, uint64_t now_ns);

int nuca_flow_find(const struct nuca_flow_table *table, const struct nuca_flow_key *key,
		   struct nuca_flow *flow);

struct nuca_flow_stats {
	uint64_t open_flows;
	uint64_t records;
	uint64_t evicted;
	uint64_t moved;
	uint64_t memory_bytes;
	uint64_t untracked;
	uint64_t unmatched;
	uint64_t reserved[2];
};

void nuca_flow_table_stats(const struct nuca_flow_table *table, struct nuca_flow_stats *stats);

const char *nuca_flow_end_name(enum nuca_flow_end end);

#ifdef __cplusplus
}
#endif

#endif
