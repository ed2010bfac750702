/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The per-packet path. A burst takes three passes, so that its cache misses overlap: hash the keys
 * and fetch their buckets; match the tags and fetch the nodes; compare the keys and count. A packet
 * whose flow is new or has timed out, and any fragment, takes the slow path. Counting alone has a
 * last pass of its own, so that it pays nothing for state, references or second keys.
 */
#include <limits.h>

#include "flow/table.h"

#define STEPS_PER_PACKET 2
#define USUALLY(condition) __builtin_expect(condition, 1)

/* The keys of a burst, hashed, and the buckets where their searches start. */
struct burst {
	struct flow_lookup lookups[FLOW_BURST];
	const struct flow_bucket *buckets[FLOW_BURST];
};

/*
 * IPv4 packets with none of the slow bits are the common case, and a burst with nothing else takes
 * shorter loops. The version lies just before those bits, and of 4 and 6 only 6 has bit 1 set.
 */
PER_PACKET bool
is_simple(const struct nuca_packet *packet, uint16_t slow_bits)
{
	uint32_t bytes;

	memcpy(&bytes, (const char *)packet + offsetof(struct nuca_packet, key.proto),
	       sizeof(bytes));
	return (le32toh(bytes) & ((uint32_t)slow_bits << 16 | 2 << 8)) == 0;
}

_Static_assert(offsetof(struct nuca_packet, fragment) ==
		       offsetof(struct nuca_packet, key.proto) + 3,
	       "is_simple() reads the protocol, version, TCP flags and fragment as one word");

PER_PACKET void
fetch_bucket(const struct flow_index *index, struct burst *restrict burst, size_t i)
{
	burst->buckets[i] = &index->buckets[index_first_bucket(index, burst->lookups[i].hash)];
	__builtin_prefetch(burst->buckets[i]);
}

__attribute__((noinline)) static void
hash_any_keys(const struct nuca_flow_table *table, const struct nuca_packet *packets, size_t first,
	      size_t count, struct burst *restrict burst)
{
	for (size_t i = first; i < count; i++) {
		if (USUALLY(!table->hasher.by_tunnel))
			lookup_init_plain(&burst->lookups[i], &table->hasher, &packets[i].key);
		else
			lookup_init_in_tunnel(&burst->lookups[i], &table->hasher, &packets[i].key,
					      packets[i].tunnel_id);
		fetch_bucket(&table->index, burst, i);
	}
}

/* Returns whether is_simple() holds for every packet. */
PER_PACKET bool
hash_keys(const struct nuca_flow_table *table, const struct nuca_packet *packets, size_t count,
	  struct burst *restrict burst)
{
	const uint16_t slow_bits = table->slow_bits;

	if (!USUALLY(!table->hasher.by_tunnel)) {
		hash_any_keys(table, packets, 0, count, burst);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		if (!USUALLY(is_simple(&packets[i], slow_bits))) {
			hash_any_keys(table, packets, i, count, burst);
			return false;
		}
		lookup_init_ipv4(&burst->lookups[i], &table->hasher, &packets[i].key);
		fetch_bucket(&table->index, burst, i);
	}
	return true;
}

PER_PACKET void
find_candidates(const struct burst *burst, size_t count, struct flow_node **restrict candidates)
{
	for (size_t i = 0; i < count; i++) {
		candidates[i] = bucket_first_match(burst->buckets[i], burst->lookups[i].tag);
		__builtin_prefetch(candidates[i], 1);
	}
}

PER_PACKET void
fetch_ipv6_pairs(const struct flow_lookup *lookups, struct flow_node *const *candidates,
		 size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (lookups[i].is_ipv6 && candidates[i] != NULL)
			__builtin_prefetch(candidates[i]->ipv6);
}

/* Prefetches what costs one more miss: a second key's flow, and the pointer to large state. */
static void
fetch_linked_lines(const struct nuca_flow_table *table, size_t count)
{
	bool apart = state_is_apart(table);

	for (size_t i = 0; i < count; i++)
		if (table->candidates[i] != NULL) {
			struct flow_node *flow = node_flow(table->candidates[i]);

			__builtin_prefetch(flow, 1);
			if (apart)
				__builtin_prefetch(state_pointer(flow));
		}
}

__attribute__((noinline)) static void
count_slowly(struct nuca_flow_table *table, const struct nuca_packet *packet,
	     const struct flow_lookup *lookup, struct nuca_flow_ref *ref)
{
	struct flow_traffic traffic = traffic_of(packet);

	if (ref != NULL)
		table->call.given = (unsigned)(ref - table->call.refs);
	if (packet->fragment != NUCA_FRAGMENT_NONE)
		nuca_flow_count_fragment(table, packet, ref);
	else
		nuca_flow_count(table, lookup, &traffic, ref);
}

PER_PACKET bool
is_match(const struct nuca_flow_table *table, const struct flow_node *candidate,
	 const struct nuca_packet *packet, const struct flow_lookup *lookup, bool simple)
{
	if (!USUALLY(candidate != NULL))
		return false;
	if (simple)
		return USUALLY(candidate->ipv4 == lookup->ipv4) &&
		       USUALLY(candidate->rest == lookup->rest);
	return USUALLY(!(slow_bits_of(packet) & table->slow_bits)) &&
	       USUALLY(node_matches(candidate, lookup));
}

/* A second key has times for which this is false, so that nothing is counted in its node. */
PER_PACKET bool
is_in_time(const struct flow_node *node, uint64_t now_ns, uint64_t idle_ns, uint64_t active_ns)
{
	return USUALLY(now_ns - node->last_ns <= idle_ns) &&
	       USUALLY(now_ns - node->first_ns < active_ns);
}

PER_PACKET void
add_packet(struct flow_node *node, unsigned side, const struct nuca_packet *packet, uint64_t now_ns,
	   bool timed)
{
	if (timed)
		node_note_times(node, side, now_ns, now_ns);
	node->last_ns = now_ns;
	side_add(&node->sides[side], 1, packet->bytes, packet->tcp_flags);
}

PER_PACKET void
count_packets(struct nuca_flow_table *table, const struct nuca_packet *packets,
	      const struct flow_lookup *lookups, size_t count, bool simple, bool timed)
{
	const uint64_t idle_ns = table->idle_ns, active_ns = table->active_ns;

	for (size_t i = 0; i < count; i++) {
		const struct nuca_packet *packet = &packets[i];
		struct flow_node *node = table->candidates[i];
		uint64_t now_ns = packet->time_ns;

		if (USUALLY(is_match(table, node, packet, &lookups[i], simple) &&
			    is_in_time(node, now_ns, idle_ns, active_ns)))
			add_packet(node, lookups[i].side, packet, now_ns, timed);
		else
			count_slowly(table, packet, &lookups[i], NULL);
	}
}

/*
 * With `plain`, the table has state of at most a line, and no second key. Only the caller uses the
 * state, so it is fetched in this last pass. With the nodes, it would be more misses at once than a
 * core can have outstanding.
 */
PER_PACKET void
track_packets(struct nuca_flow_table *table, const struct nuca_packet *packets,
	      const struct flow_lookup *lookups, size_t count, struct nuca_flow_ref *restrict refs,
	      bool simple, bool plain)
{
	const uint64_t idle_ns = table->idle_ns, active_ns = table->active_ns;

	for (size_t i = 0; i < count; i++) {
		const struct nuca_packet *packet = &packets[i];
		struct flow_node *found = table->candidates[i];

		if (USUALLY(is_match(table, found, packet, &lookups[i], simple))) {
			struct flow_node *node = plain ? found : node_flow(found);
			bool side = plain ? lookups[i].side : node_flow_side(found, &lookups[i]);
			void *state = plain ? node + 1 : state_of(table, node);
			uint64_t now_ns = packet->time_ns;

			__builtin_prefetch(state, 1);
			if (USUALLY(is_in_time(node, now_ns, idle_ns, active_ns)) &&
			    USUALLY(!(node->flags & FLAG_UNANNOUNCED))) {
				refs[i] = (struct nuca_flow_ref){.state = state,
								 .reverse = side !=
									    node_initiator(node),
								 .by_second_key = node != found,
								 .flow = node};
				add_packet(node, side, packet, now_ns,
					   !plain && table->conf.direction_times);
				continue;
			}
		}
		count_slowly(table, packet, &lookups[i], &refs[i]);
	}
}

/* Takes the earlier of two packets' times, so that one wrong time stamp cannot end every flow. */
static inline void
maintain_for(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count)
{
	nuca_flow_maintain(table, NUCA_MIN(packets[0].time_ns, packets[count - 1].time_ns),
			   STEPS_PER_PACKET * NUCA_MIN(count, UINT_MAX / STEPS_PER_PACKET));
}

static void
update_burst(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count)
{
	bool timed = table->conf.direction_times;
	struct burst burst;
	bool simple = hash_keys(table, packets, count, &burst);

	find_candidates(&burst, count, table->candidates);
	for (size_t i = 0; timed && i < count; i++)
		if (table->candidates[i] != NULL)
			__builtin_prefetch(table->candidates[i] + 1, 1);
	if (simple && !timed) {
		count_packets(table, packets, burst.lookups, count, true, false);
	} else if (simple) {
		count_packets(table, packets, burst.lookups, count, true, true);
	} else {
		fetch_ipv6_pairs(burst.lookups, table->candidates, count);
		count_packets(table, packets, burst.lookups, count, false, timed);
	}
	maintain_for(table, packets, count);
}

void
nuca_flow_update(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count)
{
	end_references(table);
	for (unsigned done = 0; done < count; done += FLOW_BURST)
		update_burst(table, packets + done, NUCA_MIN(count - done, FLOW_BURST));
}

static void
track_burst(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count,
	    struct nuca_flow_ref *refs)
{
	bool plain = flow_lines(table) == 2 && !state_is_apart(table) &&
		     table->second_key_count == 0 && !table->conf.direction_times;
	struct burst burst;
	bool simple = hash_keys(table, packets, count, &burst);

	find_candidates(&burst, count, table->candidates);
	if (!simple)
		fetch_ipv6_pairs(burst.lookups, table->candidates, count);
	if (!plain) {
		fetch_linked_lines(table, count);
		track_packets(table, packets, burst.lookups, count, refs, false, false);
	} else if (simple) {
		track_packets(table, packets, burst.lookups, count, refs, true, true);
	} else {
		track_packets(table, packets, burst.lookups, count, refs, false, true);
	}
}

static uint64_t
earliest_time(const struct nuca_packet *packets, unsigned count)
{
	uint64_t earliest_ns = UINT64_MAX;

	for (unsigned i = 0; i < count; i++)
		earliest_ns = NUCA_MIN(earliest_ns, packets[i].time_ns);
	return earliest_ns;
}

static void
track(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count,
      struct nuca_flow_ref *refs, bool starts_flows)
{
	if (count == 0)
		return;
	/* Maintenance frees and moves nodes, so it comes before the first reference. */
	maintain_for(table, packets, count);
	table->call.refs = refs;
	table->call.starts_flows = starts_flows;
	if (count >= MAX_SEARCHED_REFS)
		table->call.earliest_ns = earliest_time(packets, count);
	for (unsigned done = 0; done < count; done += FLOW_BURST)
		track_burst(table, packets + done, NUCA_MIN(count - done, FLOW_BURST), refs + done);
	table->call.given = 0;
}

void
nuca_flow_track(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count,
		struct nuca_flow_ref *refs)
{
	track(table, packets, count, refs, true);
}

void
nuca_flow_lookup(struct nuca_flow_table *table, const struct nuca_packet *packets, unsigned count,
		 struct nuca_flow_ref *refs)
{
	track(table, packets, count, refs, false);
}
