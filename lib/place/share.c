/* SPDX-License-Identifier: BSD-3-Clause */
/* The policies: from latency rows to the slices that each CPU uses. */
#include "place/place.h"

#include <stdlib.h>
#include <string.h>

/*
 * A host may back its guest with 4 KiB pages, and the TLBs of servers hold 1,536 of those or more.
 * Past that, a walk of both page tables costs more than a near slice saves.
 */
#define GUEST_TLB_REACH (1536 * 4 * NUCA_KIB)

/* The pairing of one LLC's slices with its members: one entry of `cpus` for each core. */
struct pairing {
	enum nuca_policy policy;
	const struct nuca_cpu_row *cpus;
	struct nuca_share *shares;
	unsigned slices;
	unsigned members[NUCA_MAX_CPUS], member_count;
	bool taken[NUCA_MAX_SLICES];
};

void
nuca_rank_slices(const float *row, unsigned slices, uint8_t *order)
{
	for (unsigned slice = 0; slice < slices; slice++) {
		unsigned place = slice;

		for (; place > 0 && row[order[place - 1]] > row[slice]; place--)
			order[place] = order[place - 1];
		order[place] = (uint8_t)slice;
	}
}

static float
cost_of(enum nuca_policy policy, const float *row, unsigned slice)
{
	return policy == NUCA_POLICY_FARTHEST ? -row[slice] : row[slice];
}

static void
start_share(enum nuca_policy policy, const float *row, unsigned slices, struct nuca_share *share)
{
	float costs[NUCA_MAX_SLICES];

	for (unsigned slice = 0; slice < slices; slice++)
		costs[slice] = cost_of(policy, row, slice);
	memset(share, 0, sizeof(*share));
	nuca_rank_slices(costs, slices, share->order);
}

/* Moves `slice` up to the end of the share's own slices. */
static void
grant(struct nuca_share *share, uint8_t slice)
{
	uint8_t *rest = &share->order[share->count++];
	size_t skipped = 0;

	while (rest[skipped] != slice)
		skipped++;
	memmove(rest + 1, rest, skipped);
	*rest = slice;
}

/* Gives every member one more slice, out of those not yet taken. */
static int
grant_round(struct pairing *pairing)
{
	unsigned choice[NUCA_MAX_CPUS], open_count = 0;
	uint8_t open[NUCA_MAX_SLICES];
	float *cost = malloc(sizeof(*cost) * pairing->member_count * pairing->slices);
	int status;

	if (cost == NULL)
		return nuca_fail(ENOMEM, "no memory to pair CPUs with slices");
	for (unsigned slice = 0; slice < pairing->slices; slice++)
		if (!pairing->taken[slice])
			open[open_count++] = (uint8_t)slice;
	for (unsigned m = 0; m < pairing->member_count; m++)
		for (unsigned i = 0; i < open_count; i++)
			cost[m * open_count + i] = cost_of(
				pairing->policy, pairing->cpus[pairing->members[m]].row, open[i]);
	status = nuca_assign(cost, pairing->member_count, open_count, choice);
	for (unsigned m = 0; status == 0 && m < pairing->member_count; m++) {
		grant(&pairing->shares[pairing->members[m]], open[choice[m]]);
		pairing->taken[open[choice[m]]] = true;
	}
	free(cost);
	return status;
}

static unsigned
first_on_core(const struct nuca_cpu_row *cpus, unsigned which)
{
	unsigned first = 0;

	while (cpus[first].llc != cpus[which].llc || cpus[first].core != cpus[which].core)
		first++;
	return first;
}

/* Pairs the cores of one LLC with its slices. cpus[first] is the first CPU of that LLC. */
static int
pair_llc(struct pairing *pairing, unsigned first, unsigned count)
{
	const struct nuca_cpu_row *cpus = pairing->cpus;
	unsigned rounds = 1;
	int status = 0;

	memset(pairing->taken, 0, sizeof(pairing->taken));
	pairing->members[0] = first;
	pairing->member_count = 1;
	for (unsigned i = first + 1; i < count; i++)
		if (cpus[i].llc == cpus[first].llc && first_on_core(cpus, i) == i)
			pairing->members[pairing->member_count++] = i;
	if (pairing->policy == NUCA_POLICY_DYNAMIC)
		rounds = NUCA_MAX(1, pairing->slices / pairing->member_count);
	for (; rounds > 0 && status == 0; rounds--)
		status = grant_round(pairing);
	return status;
}

unsigned
nuca_policy_width(enum nuca_policy policy, unsigned slices)
{
	switch (policy) {
	case NUCA_POLICY_CLOSEST_TWO:
		return NUCA_MIN(2, slices);
	case NUCA_POLICY_CLOSEST_HALF:
		return (slices + 1) / 2;
	case NUCA_POLICY_SPREAD:
		return slices;
	default:
		return 1;
	}
}

int
nuca_share_slices(enum nuca_policy policy, const struct nuca_cpu_row *cpus, unsigned count,
		  unsigned slices, struct nuca_share *shares)
{
	struct pairing pairing = {
		.policy = policy, .cpus = cpus, .shares = shares, .slices = slices};

	if (count > NUCA_MAX_CPUS || slices == 0 || slices > NUCA_MAX_SLICES)
		return nuca_fail(EINVAL, "cannot pair %u CPUs with %u slices", count, slices);
	for (unsigned i = 0; i < count; i++)
		start_share(policy, cpus[i].row, slices, &shares[i]);
	for (unsigned i = 0; i < count; i++) {
		unsigned first = first_on_core(cpus, i);

		if (first != i)
			shares[i] = shares[first];
		else if (shares[i].count == 0 && pair_llc(&pairing, i, count) < 0)
			return -ENOMEM;
		shares[i].count = NUCA_MAX(shares[i].count, nuca_policy_width(policy, slices));
	}
	return 0;
}

/* Every slice is filled from the same pages, which therefore span `slices` times the capacity. */
size_t
nuca_default_capacity(const struct nuca_machine_info *info, unsigned slices)
{
	return NUCA_MIN(info->llc.bytes, info->guest ? GUEST_TLB_REACH : SIZE_MAX) / slices;
}

unsigned
nuca_next_slice(enum nuca_policy policy, const struct nuca_share *share, size_t held,
		size_t capacity)
{
	if (policy == NUCA_POLICY_DYNAMIC && capacity > 0 && held / capacity < share->count)
		return share->order[held / capacity];
	return share->order[held % share->count];
}
