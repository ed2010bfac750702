/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/halves.h"

union half {
	struct ipv6_pair pair;
	struct spare_half spare;
};

_Static_assert(2 * sizeof(union half) == NUCA_LINE, "two halves make a line");

static void
unlink_spare(struct spare_half *spare)
{
	spare->previous->next = spare->next;
	spare->next->previous = spare->previous;
}

/* A half that is not to be used again forms a ring by itself. */
static void
make_spare(struct flow_halves *halves, struct spare_half *spare, bool usable)
{
	memcpy(spare->mark, halves->spares.mark, sizeof(spare->mark));
	spare->previous = spare->next = spare;
	if (!usable)
		return;
	spare->previous = &halves->spares;
	spare->next = halves->spares.next;
	spare->next->previous = spare;
	halves->spares.next = spare;
}

void
nuca_flow_halves_init(struct flow_halves *halves, struct nuca_arena *arena, uint64_t *random)
{
	*halves = (struct flow_halves){.arena = arena};
	halves->spares.mark[0] = nuca_random(random);
	halves->spares.mark[1] = nuca_random(random);
	halves->spares.previous = halves->spares.next = &halves->spares;
}

struct ipv6_pair *
nuca_flow_halves_add(struct flow_halves *halves, const struct ipv6_pair *pair)
{
	union half *half = (union half *)halves->spares.next;

	if (halves->spares.next != &halves->spares) {
		unlink_spare(&half->spare);
	} else {
		half = nuca_alloc(halves->arena);
		if (half == NULL)
			return NULL;
		halves->lines++;
		make_spare(halves, &half[1].spare, true);
	}
	half->pair = *pair;
	return &half->pair;
}

void
nuca_flow_halves_remove(struct flow_halves *halves, struct ipv6_pair *pair)
{
	union half *other = (union half *)((uintptr_t)pair ^ sizeof(*other));
	void *line = line_of(pair);

	if (memcmp(other, halves->spares.mark, sizeof(halves->spares.mark)) != 0) {
		make_spare(halves, &((union half *)pair)->spare,
			   nuca_arena_suits(halves->arena, line, 1));
		return;
	}
	unlink_spare(&other->spare);
	nuca_free(halves->arena, line);
	halves->lines--;
}

void
nuca_flow_halves_retire(struct flow_halves *halves)
{
	unlink_spare(&halves->spares);
	halves->spares.previous = halves->spares.next = &halves->spares;
}
