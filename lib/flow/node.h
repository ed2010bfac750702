/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow's cache line, and the key in it. Keys list the lower endpoint first, so both directions
 * give the same words, and one comparison finds either.
 */
#ifndef NUCA_FLOW_NODE_H
#define NUCA_FLOW_NODE_H

#include <string.h>

#include <nucaslice/flow.h>

#include "util/util.h"

/* A tally is a packet count above these bits, with the TCP flags in its low byte. */
#define TALLY_SHIFT 16
/* In the tally of side 0 only. */
#define TALLY_STARTED_BY_1 0x100
#define TALLY_IPV6 0x200

#define BOTH_VLAN_IDS 0x0fff0fff

struct flow_side {
	uint64_t bytes, tally;
};

struct ipv6_pair {
	uint64_t words[4];
};

struct flow_node {
	union {
		uint64_t ipv4;		/* the lower address, and both ports */
		struct ipv6_pair *ipv6; /* half of another line */
	};
	uint64_t rest; /* the XOR of the IPv4 addresses, or IPv6's ports; then VLANs and protocol */
	uint64_t first_ns, last_ns;
	struct flow_side sides[2]; /* what the lower and the higher endpoint sent */
};

_Static_assert(sizeof(struct flow_node) == NUCA_LINE, "a node is one line");

/* A packet's key in the nodes' form. */
struct flow_probe {
	uint64_t ipv4, rest;
	uint32_t hash;
	uint16_t tag; /* more of the hash, and the IP version; never 0 */
	uint8_t side;
	bool is_ipv6;
	struct ipv6_pair ipv6;
};

struct flow_hasher {
	uint64_t secrets[8];
	uint32_t vlan_mask;
};

static inline uint32_t
swap_halves(uint32_t pair)
{
	return pair << 16 | pair >> 16;
}

/* Two VLAN IDs leave two nibbles of a word free, which the protocol takes. */
static inline uint32_t
key_scope(const struct nuca_flow_key *key, uint32_t vlan_mask)
{
	uint32_t vlans = (key->vlan | (uint32_t)key->inner_vlan << 16) & vlan_mask;

	return vlans | ((key->proto * 0x01001000U) & 0xf000f000U);
}

static inline uint32_t
key_ports(const struct nuca_flow_key *key)
{
	return key->sport | (uint32_t)key->dport << 16;
}

/* The folded 128-bit product, as in wyhash. Each operand must be masked by a secret. */
static inline uint64_t
fold_product(uint64_t left, uint64_t right)
{
	__uint128_t product = (__uint128_t)left * right;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* One product alone leaves sequential addresses in patterns, so there is a second. */
static inline void
probe_set_hash(struct flow_probe *probe, const struct flow_hasher *hasher, uint64_t word,
	       bool is_ipv6)
{
	uint64_t hash = fold_product(word ^ hasher->secrets[0], probe->rest ^ hasher->secrets[1]);

	hash = fold_product(hash, hasher->secrets[2]);
	probe->hash = (uint32_t)(hash >> 32);
	probe->tag = (uint16_t)(is_ipv6 ? (hash | 2) & ~UINT64_C(1) : hash | 1);
	probe->is_ipv6 = is_ipv6;
}

/* Writes a node's first two words, and returns the side that `src` is. */
static inline bool
pack_ipv4(const struct nuca_flow_key *key, uint32_t vlan_mask, uint64_t *ipv4, uint64_t *rest)
{
	uint32_t src, dst, ports = key_ports(key), scope = key_scope(key, vlan_mask);
	uint64_t from, to;

	memcpy(&src, key->src, sizeof(src));
	memcpy(&dst, key->dst, sizeof(dst));
	from = (uint64_t)src << 32 | ports;
	to = (uint64_t)dst << 32 | swap_halves(ports);
	*ipv4 = NUCA_MIN(from, to);
	*rest = (uint64_t)(src ^ dst) << 32 | scope;
	return from > to;
}

static inline void
probe_ipv4(struct flow_probe *probe, const struct flow_hasher *hasher,
	   const struct nuca_flow_key *key)
{
	probe->side = pack_ipv4(key, hasher->vlan_mask, &probe->ipv4, &probe->rest);
	probe_set_hash(probe, hasher, probe->ipv4, false);
}

static inline void
probe_ipv6(struct flow_probe *probe, const struct flow_hasher *hasher,
	   const struct nuca_flow_key *key)
{
	const uint64_t *secrets = hasher->secrets;
	uint64_t *words = probe->ipv6.words;
	uint32_t ports = key_ports(key);
	__uint128_t src, dst;
	bool side;

	memcpy(&src, key->src, sizeof(src));
	memcpy(&dst, key->dst, sizeof(dst));
	side = src == dst ? ports > swap_halves(ports) : src > dst;
	memcpy(&words[2 * side], key->src, sizeof(key->src));
	memcpy(&words[2 * !side], key->dst, sizeof(key->dst));
	ports = ports << (16 * side) | ports >> (16 * side);
	probe->side = side;
	probe->rest = (uint64_t)ports << 32 | key_scope(key, hasher->vlan_mask);
	probe_set_hash(probe, hasher,
		       fold_product(words[0] ^ secrets[3], words[1] ^ secrets[4]) ^
			       fold_product(words[2] ^ secrets[5], words[3] ^ secrets[6]),
		       true);
}

static inline void
probe_key(struct flow_probe *probe, const struct flow_hasher *hasher,
	  const struct nuca_flow_key *key)
{
	if (__builtin_expect(key->version != 6, 1))
		probe_ipv4(probe, hasher, key);
	else
		probe_ipv6(probe, hasher, key);
}

/* For a node whose tag is the probe's, so that their IP versions agree. */
static inline bool
node_matches(const struct flow_node *node, const struct flow_probe *probe)
{
	if (node->rest != probe->rest)
		return false;
	if (__builtin_expect(!probe->is_ipv6, 1))
		return node->ipv4 == probe->ipv4;
	return memcmp(node->ipv6, &probe->ipv6, sizeof(probe->ipv6)) == 0;
}

static inline bool
node_is_ipv6(const struct flow_node *node)
{
	return node->sides[0].tally & TALLY_IPV6;
}

static inline void
side_add(struct flow_side *side, uint64_t packets, uint64_t bytes, uint8_t tcp_flags)
{
	side->bytes += bytes;
	side->tally = (side->tally + (packets << TALLY_SHIFT)) | tcp_flags;
}

/* The node as its user sees it. */
void nuca_flow_describe(const struct flow_node *node, enum nuca_flow_end end,
			struct nuca_flow *flow);

#endif
