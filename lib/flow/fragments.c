/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Assigns IP fragments to flows. Only a datagram's first fragment has ports, so the table remembers
 * them for the later ones, and holds back the counts of those that arrive before it. Datagrams are
 * kept in a ring, oldest first, and found through hash chains.
 */
#include <stdlib.h>

#include "flow/table.h"

#define DATAGRAMS 16384
#define REASSEMBLY_TIMEOUT_NS (30 * FLOW_SECOND) /* as Linux's ipfrag_time */

struct datagram {
	struct nuca_flow_key key; /* has the ports once the first fragment has come */
	bool has_first;
	bool opened; /* it held a tunnel, whose inner packet was counted with all the bytes */
	uint16_t chain;
	uint16_t next; /* in the chain: a position in the ring plus 1, or 0 */
	uint32_t id, tunnel_id;
	uint64_t time_ns;
	struct flow_traffic early;
};

struct flow_fragments {
	uint32_t oldest, count;
	uint16_t chains[DATAGRAMS];
	struct datagram ring[DATAGRAMS];
};

static void
count_under(struct nuca_flow_table *table, const struct nuca_flow_key *key, uint32_t tunnel_id,
	    const struct flow_traffic *traffic, struct nuca_flow_ref *ref)
{
	struct flow_lookup lookup;

	if (traffic->packets == 0)
		return;
	lookup_init_in_tunnel(&lookup, &table->hasher, key, tunnel_id);
	nuca_flow_count(table, &lookup, traffic, ref);
}

static void
release_early(struct nuca_flow_table *table, struct datagram *datagram)
{
	count_under(table, &datagram->key, datagram->tunnel_id, &datagram->early, NULL);
	datagram->early = (struct flow_traffic){0};
}

/* Fragments whose first never came are counted without ports. */
static void
drop_oldest(struct nuca_flow_table *table)
{
	struct flow_fragments *fragments = table->fragments;
	struct datagram *oldest = &fragments->ring[fragments->oldest];
	uint16_t *link = &fragments->chains[oldest->chain];

	while (*link != fragments->oldest + 1)
		link = &fragments->ring[*link - 1].next;
	*link = oldest->next;
	fragments->oldest = (fragments->oldest + 1) % DATAGRAMS;
	fragments->count--;
	release_early(table, oldest);
}

static uint64_t
reassembly_timeout(const struct nuca_flow_table *table)
{
	return NUCA_MIN(REASSEMBLY_TIMEOUT_NS, table->timeouts_ns[0]);
}

static uint16_t
chain_of(const struct nuca_flow_table *table, const struct nuca_packet *packet)
{
	struct nuca_flow_key key = packet->key;
	struct flow_lookup lookup;

	key.sport = (uint16_t)packet->fragment_id;
	key.dport = (uint16_t)(packet->fragment_id >> 16);
	key.proto = 0;
	lookup_init_in_tunnel(&lookup, &table->hasher, &key, packet->tunnel_id);
	return lookup.hash % DATAGRAMS;
}

static bool
belongs(const struct nuca_flow_table *table, const struct nuca_packet *packet,
	const struct datagram *datagram)
{
	const struct nuca_flow_key *key = &packet->key, *known = &datagram->key;
	size_t address = key->version == 6 ? 16 : 4;

	return datagram->id == packet->fragment_id && known->version == key->version &&
	       memcmp(known->src, key->src, address) == 0 &&
	       memcmp(known->dst, key->dst, address) == 0 &&
	       (!table->conf.by_tunnel || datagram->tunnel_id == packet->tunnel_id) &&
	       (table->conf.ignore_vlan ||
		(known->vlan == key->vlan && known->inner_vlan == key->inner_vlan)) &&
	       !has_passed(datagram->time_ns, packet->time_ns, reassembly_timeout(table));
}

static struct datagram *
find(const struct nuca_flow_table *table, const struct nuca_packet *packet, uint16_t chain)
{
	struct flow_fragments *fragments = table->fragments;

	if (fragments == NULL)
		return NULL;
	for (uint16_t at = fragments->chains[chain]; at != 0; at = fragments->ring[at - 1].next)
		if (belongs(table, packet, &fragments->ring[at - 1]))
			return &fragments->ring[at - 1];
	return NULL;
}

static struct flow_fragments *
get_ring(struct nuca_flow_table *table, uint64_t now_ns)
{
	if (table->fragments == NULL && backoff_allows(&table->fragment_backoff, 0, now_ns)) {
		table->fragments = calloc(1, sizeof(*table->fragments));
		if (table->fragments == NULL)
			backoff_note_failure(&table->fragment_backoff, 0, now_ns);
	}
	return table->fragments;
}

/* NULL if there is no memory for the ring. */
static struct datagram *
find_or_add(struct nuca_flow_table *table, const struct nuca_packet *packet)
{
	struct flow_fragments *fragments = get_ring(table, packet->time_ns);
	uint16_t chain = chain_of(table, packet);
	struct datagram *known = find(table, packet, chain);
	uint32_t position;

	if (known != NULL || fragments == NULL)
		return known;
	if (fragments->count == DATAGRAMS)
		drop_oldest(table);
	position = (fragments->oldest + fragments->count++) % DATAGRAMS;
	fragments->ring[position] = (struct datagram){
		.key = packet->key,
		.chain = chain,
		.next = fragments->chains[chain],
		.id = packet->fragment_id,
		.tunnel_id = packet->tunnel_id,
		.time_ns = packet->time_ns,
	};
	fragments->chains[chain] = (uint16_t)(position + 1);
	return &fragments->ring[position];
}

static void
hold_back(struct flow_traffic *early, const struct nuca_packet *packet)
{
	early->first_ns =
		early->packets == 0 ? packet->time_ns : NUCA_MIN(early->first_ns, packet->time_ns);
	early->last_ns = NUCA_MAX(early->last_ns, packet->time_ns);
	early->tunnel_type = tunnel_type_of(packet);
	early->held_back = true;
	early->packets++;
	early->bytes += packet->bytes;
}

static void
note_first(struct nuca_flow_table *table, struct datagram *datagram,
	   const struct nuca_packet *packet)
{
	datagram->key = packet->key;
	datagram->has_first = true;
	datagram->opened = false;
	release_early(table, datagram);
}

static void
note_opened(struct nuca_flow_table *table, struct datagram *datagram)
{
	datagram->has_first = false;
	datagram->opened = true;
	table->tunnel_fragments += datagram->early.packets;
	datagram->early = (struct flow_traffic){0};
}

/* Only the datagrams of known flows are remembered, so that others cannot push them out. */
static void
look_up(struct nuca_flow_table *table, const struct nuca_packet *packet, struct nuca_flow_ref *ref)
{
	struct datagram *datagram = find(table, packet, chain_of(table, packet));
	bool is_first = packet->fragment == NUCA_FRAGMENT_FIRST;
	bool has_first = datagram != NULL && datagram->has_first;
	struct flow_traffic traffic = traffic_of(packet);

	if (!is_first && !has_first) {
		table->unmatched++;
		set_miss(ref, NUCA_MISS_FRAGMENT);
		return;
	}
	/* A reused ID must not let the later fragments in under the earlier datagram's ports. */
	if (is_first && has_first)
		datagram->key = packet->key;
	count_under(table, has_first ? &datagram->key : &packet->key, packet->tunnel_id, &traffic,
		    ref);
	if (has_first || ref->flow == NULL)
		return;
	/* Adding the datagram may evict flows, and eviction must see this new reference. */
	table->call.given++;
	datagram = find_or_add(table, packet);
	if (datagram != NULL)
		note_first(table, datagram, packet);
}

void
nuca_flow_count_fragment(struct nuca_flow_table *table, const struct nuca_packet *packet,
			 struct nuca_flow_ref *ref)
{
	struct datagram *datagram = is_lookup(table, ref) ? NULL : find_or_add(table, packet);
	struct flow_traffic traffic = traffic_of(packet);

	if (is_lookup(table, ref)) {
		look_up(table, packet, ref);
	} else if (packet->fragment == NUCA_FRAGMENT_FIRST) {
		if (datagram != NULL)
			note_first(table, datagram, packet);
		count_under(table, &packet->key, packet->tunnel_id, &traffic, ref);
	} else if (packet->fragment == NUCA_FRAGMENT_OPENED) {
		if (datagram != NULL)
			note_opened(table, datagram);
		set_miss(ref, NUCA_MISS_FRAGMENT);
	} else if (datagram == NULL) {
		/* With no memory to find its ports, it counts without them, and gets no state. */
		traffic.held_back = true;
		count_under(table, &packet->key, packet->tunnel_id, &traffic, NULL);
		set_miss(ref, NUCA_MISS_NO_MEMORY);
	} else if (datagram->has_first) {
		count_under(table, &datagram->key, datagram->tunnel_id, &traffic, ref);
	} else {
		if (datagram->opened)
			table->tunnel_fragments++;
		else
			hold_back(&datagram->early, packet);
		set_miss(ref, NUCA_MISS_FRAGMENT);
	}
}

bool
nuca_flow_expire_fragments(struct nuca_flow_table *table, uint64_t now_ns, unsigned steps)
{
	const struct flow_fragments *fragments = table->fragments;

	while (fragments->count > 0 && has_passed(fragments->ring[fragments->oldest].time_ns,
						  now_ns, reassembly_timeout(table))) {
		if (steps-- == 0)
			return true;
		drop_oldest(table);
	}
	return false;
}

void
nuca_flow_flush_fragments(struct nuca_flow_table *table)
{
	while (table->fragments != NULL && table->fragments->count > 0)
		drop_oldest(table);
}

size_t
nuca_flow_fragment_bytes(const struct nuca_flow_table *table)
{
	return table->fragments != NULL ? sizeof(*table->fragments) : 0;
}
