/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node is the cache line that holds one flow: its key, times and counters. Packed keys put the
 * numerically lower endpoint (side 0) before the higher (side 1). Both directions of a flow then
 * give the same words, and one comparison finds either.
 */
#ifndef NUCA_FLOW_NODE_H
#define NUCA_FLOW_NODE_H

#include <string.h>

#include <nucaslice/flow.h>

#include "util/util.h"

/* `packets_and_flags` has the packet count above this shift, and the TCP flags in its low byte. */
#define PACKETS_SHIFT 16
/* In side 0, the byte between those holds flags of the whole flow. */
#define FLAG_SIDE_1_INITIATED 0x100
#define FLAG_IPV6 0x200
#define TIMEOUT_CLASS_SHIFT 10
#define TIMEOUT_CLASS_MASK ((NUCA_FLOW_MAX_TIMEOUTS - 1U) << TIMEOUT_CLASS_SHIFT)
/* The node is no flow, but the second key of one. */
#define FLAG_SECOND_KEY 0x2000
/* Fragments that were held back began the flow, so no reference has yet said that it is new. */
#define FLAG_UNANNOUNCED 0x4000
/* The flow has left the index, and its node is kept for the references to it. */
#define FLAG_ENDED 0x8000
#define FLOW_FLAGS 0xff00
/* The same byte of side 1 holds what has to outlast a record: each side's FIN, and these two. */
#define HISTORY_FIN(side) (0x100U << (side))
#define HISTORY_CLOSED 0x400
#define HISTORY_LATER_RECORD 0x800
/* Its two bits from here up are the enum nuca_tunnel_type. */
#define HISTORY_TUNNEL_SHIFT 12

#define BOTH_VLAN_IDS 0x0fff0fff

/*
 * For the steps of a burst. They have several callers, so the compiler would make calls of them,
 * and keep the branches that each caller's constant arguments remove.
 */
#define PER_PACKET static inline __attribute__((always_inline))

struct flow_side {
	uint64_t bytes, packets_and_flags;
};

struct ipv6_pair {
	uint64_t words[4];
};

/*
 * A table with `by_tunnel` keeps this in place of a pair, in a line of its own. It keeps an IPv4
 * flow that has a tunnel ID in the same way, so that FLAG_IPV6 then only means this form of key.
 */
struct tunnel_key {
	struct ipv6_pair addresses;
	uint64_t tunnel; /* the ID, with the IP version above it; never 0 */
};

struct flow_node {
	union {
		uint64_t ipv4;		/* the lower address, and both ports */
		struct ipv6_pair *ipv6; /* both addresses, from the address slab */
	};
	uint64_t rest; /* the XOR of the IPv4 addresses, or IPv6's ports; then VLANs and protocol */
	uint64_t first_ns, last_ns;
	union {
		struct flow_side sides[2]; /* what the lower and the higher endpoint sent */
		/* For a node that counts nothing: a second key, or a flow that was removed. */
		struct {
			struct flow_node *link; /* the key's flow, or the next removed flow */
			uint64_t flags;		/* the same word as in side 0 */
			uint8_t swaps_sides;	/* the key's side 0 is the flow's side 1 */
		};
	};
};

_Static_assert(sizeof(struct flow_node) == NUCA_LINE, "a node is one line");

/* A packet's key, packed as in a node and hashed, ready to be looked up. */
struct flow_lookup {
	uint64_t ipv4, rest;
	uint32_t hash;
	uint16_t tag; /* 14 or 15 more bits of the hash, and the IP version; never 0 */
	bool side;    /* that sent the packet */
	bool is_ipv6;
	struct ipv6_pair ipv6;
	uint64_t tunnel; /* as in struct tunnel_key, or 0; set only with `ipv6` */
};

struct flow_hasher {
	uint64_t secrets[8];
	uint32_t vlan_mask;
	bool by_tunnel;
};

static inline uint32_t
swap_ports(uint32_t pair)
{
	return pair << 16 | pair >> 16;
}

/* Two 12-bit VLAN IDs in one word, with the protocol's two nibbles in the bits above them. */
static inline uint32_t
key_vlans_and_proto(const struct nuca_flow_key *key, uint32_t vlan_mask)
{
	uint32_t vlans = (key->vlan | (uint32_t)key->inner_vlan << 16) & vlan_mask;

	return vlans | ((key->proto * 0x01001000U) & 0xf000f000U);
}

static inline uint32_t
key_ports(const struct nuca_flow_key *key)
{
	return key->sport | (uint32_t)key->dport << 16;
}

/* The folded 128-bit product, as in wyhash. XOR each operand with a secret first. */
static inline uint64_t
fold_product(uint64_t left, uint64_t right)
{
	__uint128_t product = (__uint128_t)left * right;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Multiplies twice, because once leaves sequential addresses clustered in the buckets. */
PER_PACKET void
lookup_set_hash(struct flow_lookup *lookup, const struct flow_hasher *hasher, uint64_t word,
		bool is_ipv6)
{
	uint64_t hash = fold_product(word ^ hasher->secrets[0], lookup->rest ^ hasher->secrets[1]);

	hash = fold_product(hash, hasher->secrets[2]);
	lookup->hash = (uint32_t)(hash >> 32);
	lookup->tag = (uint16_t)(is_ipv6 ? (hash | 2) & ~UINT64_C(1) : hash | 1);
	lookup->is_ipv6 = is_ipv6;
}

/* Writes a node's first two words, and returns the side that `src` is. */
PER_PACKET bool
pack_ipv4(const struct nuca_flow_key *key, uint32_t vlan_mask, uint64_t *ipv4, uint64_t *rest)
{
	uint32_t src, dst, ports = key_ports(key),
			   vlans_and_proto = key_vlans_and_proto(key, vlan_mask);
	uint64_t from, to;

	memcpy(&src, key->src, sizeof(src));
	memcpy(&dst, key->dst, sizeof(dst));
	from = (uint64_t)src << 32 | ports;
	to = (uint64_t)dst << 32 | swap_ports(ports);
	*ipv4 = NUCA_MIN(from, to);
	*rest = (uint64_t)(src ^ dst) << 32 | vlans_and_proto;
	return from > to;
}

PER_PACKET void
lookup_init_ipv4(struct flow_lookup *lookup, const struct flow_hasher *hasher,
		 const struct nuca_flow_key *key)
{
	lookup->side = pack_ipv4(key, hasher->vlan_mask, &lookup->ipv4, &lookup->rest);
	lookup_set_hash(lookup, hasher, lookup->ipv4, false);
}

PER_PACKET void
lookup_set_ipv6_hash(struct flow_lookup *lookup, const struct flow_hasher *hasher)
{
	const uint64_t *secrets = hasher->secrets, *words = lookup->ipv6.words;

	lookup_set_hash(lookup, hasher,
			fold_product(words[0] ^ secrets[3], words[1] ^ secrets[4]) ^
				fold_product(words[2] ^ secrets[5], words[3] ^ secrets[6]) ^
				lookup->tunnel,
			true);
}

PER_PACKET void
lookup_init_ipv6(struct flow_lookup *lookup, const struct flow_hasher *hasher,
		 const struct nuca_flow_key *key, uint64_t tunnel)
{
	uint64_t *words = lookup->ipv6.words;
	uint32_t ports = key_ports(key);
	__uint128_t src, dst;
	bool side;

	memcpy(&src, key->src, sizeof(src));
	memcpy(&dst, key->dst, sizeof(dst));
	side = src == dst ? ports > swap_ports(ports) : src > dst;
	memcpy(&words[2 * side], key->src, sizeof(key->src));
	memcpy(&words[2 * !side], key->dst, sizeof(key->dst));
	ports = ports << (16 * side) | ports >> (16 * side);
	lookup->side = side;
	lookup->tunnel = tunnel;
	lookup->rest = (uint64_t)ports << 32 | key_vlans_and_proto(key, hasher->vlan_mask);
	lookup_set_ipv6_hash(lookup, hasher);
}

/* Leaves tunnel IDs out of the key, so it is only for a table without `by_tunnel`. */
PER_PACKET void
lookup_init_plain(struct flow_lookup *lookup, const struct flow_hasher *hasher,
		  const struct nuca_flow_key *key)
{
	if (__builtin_expect(key->version != 6, 1))
		lookup_init_ipv4(lookup, hasher, key);
	else
		lookup_init_ipv6(lookup, hasher, key, 0);
}

static inline void
lookup_init_in_tunnel(struct flow_lookup *lookup, const struct flow_hasher *hasher,
		      const struct nuca_flow_key *key, uint32_t id)
{
	struct nuca_flow_key padded;

	if (!hasher->by_tunnel || (id == 0 && key->version != 6)) {
		lookup_init_plain(lookup, hasher, key);
	} else if (key->version == 6) {
		lookup_init_ipv6(lookup, hasher, key, UINT64_C(6) << 32 | id);
	} else {
		padded = *key;
		memset(padded.src + 4, 0, sizeof(padded.src) - 4);
		memset(padded.dst + 4, 0, sizeof(padded.dst) - 4);
		lookup_init_ipv6(lookup, hasher, &padded, UINT64_C(4) << 32 | id);
	}
}

/* The node must have FLAG_IPV6. */
static inline uint64_t
node_tunnel(const struct flow_node *node, bool by_tunnel)
{
	return by_tunnel ? ((const struct tunnel_key *)node->ipv6)->tunnel : 0;
}

/* The tags must have matched already: they are what tells IPv4 from IPv6. */
PER_PACKET bool
node_matches(const struct flow_node *node, const struct flow_lookup *lookup)
{
	if (node->rest != lookup->rest)
		return false;
	if (__builtin_expect(!lookup->is_ipv6, 1))
		return node->ipv4 == lookup->ipv4;
	return memcmp(node->ipv6, &lookup->ipv6, sizeof(lookup->ipv6)) == 0 &&
	       node_tunnel(node, lookup->tunnel != 0) == lookup->tunnel;
}

static inline bool
node_is_ipv6(const struct flow_node *node)
{
	return node->flags & FLAG_IPV6;
}

/* The side that sent the flow's first packet. */
static inline bool
node_initiator(const struct flow_node *node)
{
	return node->flags & FLAG_SIDE_1_INITIATED;
}

static inline uint64_t
node_history(const struct flow_node *node)
{
	return node->sides[1].packets_and_flags & FLOW_FLAGS;
}

static inline bool
node_has_packets(const struct flow_node *node)
{
	return (node->sides[0].packets_and_flags | node->sides[1].packets_and_flags) >>
	       PACKETS_SHIFT;
}

static inline unsigned
node_timeout_class(const struct flow_node *node)
{
	return (node->flags & TIMEOUT_CLASS_MASK) >> TIMEOUT_CLASS_SHIFT;
}

/* The node that counts the packets which have this node's key. */
static inline struct flow_node *
node_flow(struct flow_node *node)
{
	/* Half of a NAT's packets have second keys, in no pattern, so this must not branch. */
	uintptr_t mask = -(uintptr_t)((node->flags & FLAG_SECOND_KEY) != 0);

	return (struct flow_node *)(((uintptr_t)node->link & mask) | ((uintptr_t)node & ~mask));
}

/* Which side of node_flow() sent a packet that matched this node. */
static inline bool
node_flow_side(const struct flow_node *node, const struct flow_lookup *lookup)
{
	return lookup->side ^ (((node->flags & FLAG_SECOND_KEY) != 0) & node->swaps_sides);
}

/* The look-up that would find this node. */
static inline void
lookup_init_node(struct flow_lookup *lookup, const struct flow_hasher *hasher,
		 const struct flow_node *node)
{
	lookup->rest = node->rest;
	lookup->side = 0;
	if (node_is_ipv6(node)) {
		lookup->ipv6 = *node->ipv6;
		lookup->tunnel = node_tunnel(node, hasher->by_tunnel);
		lookup_set_ipv6_hash(lookup, hasher);
	} else {
		lookup->ipv4 = node->ipv4;
		lookup_set_hash(lookup, hasher, lookup->ipv4, false);
	}
}

static inline void
side_add(struct flow_side *side, uint64_t packets, uint64_t bytes, uint8_t tcp_flags)
{
	side->bytes += bytes;
	side->packets_and_flags =
		(side->packets_and_flags + (packets << PACKETS_SHIFT)) | tcp_flags;
}

/* For a table with `direction_times`. It must come before side_add(). */
static inline void
node_note_times(struct flow_node *node, bool side, uint64_t first_ns, uint64_t last_ns)
{
	struct nuca_flow_times *times =
		(struct nuca_flow_times *)(node + 1) + (side != node_initiator(node));
	/* Which packet is a direction's first cannot be predicted, so this masks and never
	 * branches. */
	uint64_t is_first = -(uint64_t)(node->sides[side].packets_and_flags >> PACKETS_SHIFT == 0);

	times->first_ns = NUCA_MIN(times->first_ns | is_first, first_ns);
	times->last_ns = NUCA_MAX(times->last_ns & ~is_first, last_ns);
}

/* Unpacks a node into the public record. */
void nuca_flow_describe(const struct flow_node *node, bool by_tunnel, enum nuca_flow_end end,
			struct nuca_flow *flow);

#endif
