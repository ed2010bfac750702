/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a packed node into the record that users see. */
#include "flow/node.h"

static struct nuca_flow_counts
counts_of(const struct flow_node *node, bool side, uint32_t tunnel_id)
{
	uint64_t word = node->sides[side].packets_and_flags;
	uint8_t type = tunnel_id != 0 ? (uint8_t)(node_history(node) >> HISTORY_TUNNEL_SHIFT) : 0;

	return (struct nuca_flow_counts){word >> PACKETS_SHIFT, node->sides[side].bytes,
					 (uint8_t)word, type, tunnel_id};
}

void
nuca_flow_describe(const struct flow_node *node, bool by_tunnel, enum nuca_flow_end end,
		   struct nuca_flow *flow)
{
	bool initiator = node_initiator(node);
	struct nuca_flow_key *key = &flow->key;
	uint8_t *lower = initiator ? key->dst : key->src, *higher = initiator ? key->src : key->dst;
	uint32_t vlans_and_proto = (uint32_t)node->rest, ports;
	uint64_t tunnel = 0;

	memset(key, 0, sizeof(*key));
	if (node_is_ipv6(node)) {
		memcpy(lower, &node->ipv6->words[0], sizeof(key->src));
		memcpy(higher, &node->ipv6->words[2], sizeof(key->src));
		ports = (uint32_t)(node->rest >> 32);
		tunnel = node_tunnel(node, by_tunnel);
		key->version = tunnel >> 32 == 4 ? 4 : 6;
	} else {
		uint32_t address = (uint32_t)(node->ipv4 >> 32);
		uint32_t other = address ^ (uint32_t)(node->rest >> 32);

		memcpy(lower, &address, sizeof(address));
		memcpy(higher, &other, sizeof(other));
		ports = (uint32_t)node->ipv4;
		key->version = 4;
	}
	ports = initiator ? swap_ports(ports) : ports;
	key->sport = (uint16_t)ports;
	key->dport = (uint16_t)(ports >> 16);
	key->vlan = vlans_and_proto & 0xfff;
	key->inner_vlan = vlans_and_proto >> 16 & 0xfff;
	key->proto = (uint8_t)((vlans_and_proto >> 12 & 0x0f) | (vlans_and_proto >> 24 & 0xf0));
	flow->end = end;
	flow->first_ns = node->first_ns;
	flow->last_ns = node->last_ns;
	flow->forward = counts_of(node, initiator, (uint32_t)tunnel);
	flow->reverse = counts_of(node, !initiator, (uint32_t)tunnel);
}

const char *
nuca_flow_end_name(enum nuca_flow_end end)
{
	static const char *const names[] = {"open",  "idle",	"active",  "limit",
					    "flush", "removed", "refused", "closed"};

	return (unsigned)end < NUCA_COUNT(names) ? names[end] : "unknown";
}
