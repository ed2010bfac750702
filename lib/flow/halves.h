/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Half lines, for IPv6 address pairs. A whole line each would put an IPv6 flow at 160 bytes before
 * any overhead. A line goes back to the arena when both of its halves are free.
 */
#ifndef NUCA_FLOW_HALVES_H
#define NUCA_FLOW_HALVES_H

#include "flow/node.h"

struct spare_half {
	uint64_t mark[2]; /* a secret, which no address can be made to equal */
	struct spare_half *previous, *next;
};

struct flow_halves {
	struct spare_half spares; /* the head of a ring */
	struct nuca_arena *arena;
	uint64_t lines;
};

static inline void *
line_of(const struct ipv6_pair *pair)
{
	return (void *)((uintptr_t)pair & ~(uintptr_t)(NUCA_LINE - 1));
}

void nuca_flow_halves_init(struct flow_halves *halves, struct nuca_arena *arena, uint64_t *random);
/* A copy of `pair`, or NULL if the arena has no more. */
struct ipv6_pair *nuca_flow_halves_add(struct flow_halves *halves, const struct ipv6_pair *pair);
void nuca_flow_halves_remove(struct flow_halves *halves, struct ipv6_pair *pair);
/* Stops handing out the spare halves that it has now. Their lines are still freed in time. */
void nuca_flow_halves_retire(struct flow_halves *halves);

#endif
