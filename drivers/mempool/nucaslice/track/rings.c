/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK has no walk over rings, but each has a memzone, and none is freed during a walk of those. */
#include "rings.h"

#include <rte_memzone.h>

struct search {
	const struct nuca_ledger *ledger;
	struct nuca_ring_use *rings;
};

/*
 * The ring's threads go on meanwhile, so the count is an estimate. A ring does not record the size
 * of its elements, but its memzone does. An element may have its pointer in any word, as events do.
 */
__attribute__((no_sanitize("thread"))) static uint32_t
count_objects(const struct nuca_ledger *ledger, const struct rte_ring *ring, size_t bytes)
{
	size_t words = (bytes - sizeof(*ring)) / ring->size / sizeof(void *);
	void *const volatile *slots = (void *const *)(ring + 1);
	uint32_t first = ring->cons.tail, length = rte_ring_count(ring), found = 0;

	for (uint32_t i = 0; i < length; i++)
		for (size_t word = 0; word < words; word++)
			found += nuca_ledger_find(
					 ledger,
					 slots[((first + i) & ring->mask) * words + word]) != NULL;
	return found;
}

static void
look_in(const struct rte_memzone *zone, void *argument)
{
	const struct rte_ring *ring = zone->addr;
	struct search *search = argument;
	struct nuca_ring_use use;

	/* A ring that is still being made does not point to its zone yet. */
	if (strncmp(zone->name, RTE_RING_MZ_PREFIX, strlen(RTE_RING_MZ_PREFIX)) != 0 ||
	    zone->len < sizeof(*ring) || ring->memzone != zone)
		return;
	use = (struct nuca_ring_use){.count = count_objects(search->ledger, ring, zone->len),
				     .full = rte_ring_full(ring)};
	memcpy(use.name, ring->name, sizeof(use.name));
	for (struct nuca_ring_use *rank = search->rings; rank < search->rings + NUCA_MAX_RINGS;
	     rank++)
		if (rank->count < use.count)
			RTE_SWAP(*rank, use);
}

void
nuca_rings_find(const struct nuca_ledger *ledger, struct nuca_ring_use rings[NUCA_MAX_RINGS])
{
	rte_memzone_walk(look_in, &(struct search){ledger, rings});
}
