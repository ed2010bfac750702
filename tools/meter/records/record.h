/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow's record as it is written, and the records of its two directions. */
#ifndef METER_RECORD_H
#define METER_RECORD_H

#include <string.h>

#include <nucaslice/flow.h>

struct flow_record {
	struct nuca_flow flow;
	struct nuca_flow_times times[2]; /* of the forward and the reverse packets */
};

/* Makes `one` the record of a single direction. False if that direction has no packets. */
static inline bool
record_direction(const struct flow_record *both, bool reverse, struct flow_record *one)
{
	const struct nuca_flow_key *key = &both->flow.key;

	*one = (struct flow_record){both->flow, {both->times[reverse]}};
	one->flow.first_ns = one->times[0].first_ns;
	one->flow.last_ns = one->times[0].last_ns;
	one->flow.reverse = (struct nuca_flow_counts){0};
	if (reverse) {
		one->flow.forward = both->flow.reverse;
		memcpy(one->flow.key.src, key->dst, sizeof(key->dst));
		memcpy(one->flow.key.dst, key->src, sizeof(key->src));
		one->flow.key.sport = key->dport;
		one->flow.key.dport = key->sport;
	}
	return one->flow.forward.packets > 0;
}

/* 256 * type + code of the ICMP messages from `src`, which the key has in place of a port; or 0. */
static inline uint16_t
record_icmp(const struct nuca_flow_key *key)
{
	return nuca_flow_key_is_icmp(key) ? key->sport : 0;
}

#endif
