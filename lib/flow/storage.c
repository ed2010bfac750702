/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates and frees a node, with its IPv6 addresses and the caller's state. */
#include <stdlib.h>

#include "flow/table.h"

/* The size of the allocation for state that is larger than a line. */
static size_t
apart_bytes(const struct nuca_flow_table *table)
{
	return nuca_align_up(table->conf.state_bytes, NUCA_LINE);
}

size_t
nuca_flow_bytes(const struct nuca_flow_table *table)
{
	return flow_lines(table) * NUCA_LINE + (state_is_apart(table) ? apart_bytes(table) : 0);
}

static struct flow_node *
alloc_with_state(struct nuca_flow_table *table)
{
	struct nuca_arena *arena = table->conf.arena;
	struct flow_node *node = nuca_alloc_pair(arena);
	void *state;

	if (node == NULL)
		return NULL;
	if (!state_is_apart(table)) {
		memset(node + 1, 0, NUCA_LINE);
		return node;
	}
	state = table->conf.state_bytes <= NUCA_FLOW_ARENA_STATE
			? nuca_alloc_pair(arena)
			: aligned_alloc(NUCA_LINE, apart_bytes(table));
	if (state == NULL) {
		nuca_free_pair(arena, node);
		return NULL;
	}
	*state_pointer(node) = memset(state, 0, table->conf.state_bytes);
	return node;
}

static void
free_lines(struct nuca_flow_table *table, struct flow_node *node)
{
	struct nuca_arena *arena = table->conf.arena;

	if (table->conf.state_bytes == 0 || node->flags & FLAG_SECOND_KEY) {
		nuca_free(arena, node);
		return;
	}
	if (table->conf.state_bytes > NUCA_FLOW_ARENA_STATE)
		free(*state_pointer(node));
	else if (state_is_apart(table))
		nuca_free_pair(arena, *state_pointer(node));
	nuca_free_pair(arena, node);
}

struct flow_node *
nuca_flow_alloc(struct nuca_flow_table *table, const struct flow_lookup *lookup, bool is_second_key)
{
	struct flow_node *node = table->conf.state_bytes == 0 || is_second_key
					 ? nuca_alloc(table->conf.arena)
					 : alloc_with_state(table);

	if (node == NULL)
		return NULL;
	node->flags = (is_second_key ? FLAG_SECOND_KEY : 0) | (lookup->is_ipv6 ? FLAG_IPV6 : 0);
	node->rest = lookup->rest;
	if (!lookup->is_ipv6) {
		node->ipv4 = lookup->ipv4;
	} else if ((node->ipv6 = nuca_address_slab_add(&table->addresses, &lookup->ipv6,
						       lookup->tunnel)) == NULL) {
		free_lines(table, node);
		return NULL;
	}
	return node;
}

void
nuca_flow_free(struct nuca_flow_table *table, struct flow_node *node)
{
	if (node_is_ipv6(node))
		nuca_address_slab_remove(&table->addresses, node->ipv6);
	free_lines(table, node);
}
