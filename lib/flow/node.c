/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/node.h"

static struct nuca_flow_counts
counts_of(struct flow_side side)
{
	return (struct nuca_flow_counts){side.tally >> TALLY_SHIFT, side.bytes,
					 (uint8_t)side.tally};
}

void
nuca_flow_describe(const struct flow_node *node, enum nuca_flow_end end, struct nuca_flow *flow)
{
	bool starter = node->sides[0].tally & TALLY_STARTED_BY_1;
	struct nuca_flow_key *key = &flow->key;
	uint8_t *lower = starter ? key->dst : key->src, *higher = starter ? key->src : key->dst;
	uint32_t scope = (uint32_t)node->rest, ports;

	memset(key, 0, sizeof(*key));
	if (node_is_ipv6(node)) {
		memcpy(lower, &node->ipv6->words[0], sizeof(key->src));
		memcpy(higher, &node->ipv6->words[2], sizeof(key->src));
		ports = (uint32_t)(node->rest >> 32);
		key->version = 6;
	} else {
		uint32_t address = (uint32_t)(node->ipv4 >> 32);
		uint32_t other = address ^ (uint32_t)(node->rest >> 32);

		memcpy(lower, &address, sizeof(address));
		memcpy(higher, &other, sizeof(other));
		ports = (uint32_t)node->ipv4;
		key->version = 4;
	}
	ports = starter ? swap_halves(ports) : ports;
	key->sport = (uint16_t)ports;
	key->dport = (uint16_t)(ports >> 16);
	key->vlan = scope & 0xfff;
	key->inner_vlan = scope >> 16 & 0xfff;
	key->proto = (uint8_t)((scope >> 12 & 0x0f) | (scope >> 24 & 0xf0));
	flow->end = end;
	flow->first_ns = node->first_ns;
	flow->last_ns = node->last_ns;
	flow->forward = counts_of(node->sides[starter]);
	flow->reverse = counts_of(node->sides[!starter]);
}

const char *
nuca_flow_end_name(enum nuca_flow_end end)
{
	static const char *const names[] = {"open", "idle", "active", "limit", "flush"};

	return (unsigned)end < NUCA_COUNT(names) ? names[end] : "unknown";
}
