/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes a plan. Rounding sizes to rectangles can undo what the sizing (lookahead.c) gained. So the
 * planner drafts several plans, predicts the misses of each from its rectangles alone, and takes
 * one that is no worse than an equal split. If none is, it drafts equal splits with ever larger
 * groups. The last, one group on the whole grid, is the equal split itself, so a plan that good
 * always exists.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <nucaslice/settings.h>

#include "partition/parts.h"

#define MAX_DRAFTS 24
/* How many one-way tenants share a rectangle, since more than four ways save few conflicts. */
#define COALESCED 4
/* The share of avoidable misses that a draft must save to be chosen over an earlier one. */
#define MARGIN 0.05

struct draft {
	struct nuca_rect rects[NUCA_MAX_TENANTS];
	double misses;
};

struct planner {
	const struct nuca_demands *demands;
	const struct nuca_grid *grid;
	const struct nuca_plan *old;
	struct nuca_plan *plan; /* holds each draft while it is judged */
	unsigned regions;
	double bound, unavoidable;

	struct nuca_part tenants[NUCA_MAX_TENANTS];
	struct nuca_part parts[NUCA_MAX_TENANTS];
	unsigned part_count;
	unsigned part_of[NUCA_MAX_TENANTS];

	struct draft drafts[MAX_DRAFTS];
	unsigned draft_count;
	unsigned group_count;
	double group_curves[]; /* [group][regions] */
};

static bool
may_share(const struct planner *planner, unsigned tenant)
{
	return planner->demands->tenants[tenant].min_regions == 0;
}

static void
add_part(struct planner *planner, const unsigned *members, unsigned count)
{
	struct nuca_part *part = &planner->parts[planner->part_count];
	double *curve = planner->group_curves + planner->group_count * (planner->regions + 1);

	for (unsigned i = 0; i < count; i++)
		planner->part_of[members[i]] = planner->part_count;
	planner->part_count++;
	*part = planner->tenants[members[0]];
	if (count == 1)
		return;
	planner->group_count++;
	*part = (struct nuca_part){.misses = curve, .members = count, .old = part->old};
	memset(curve, 0, (planner->regions + 1) * sizeof(*curve));
	for (unsigned i = 0; i < count; i++) {
		const struct nuca_part *member = &planner->tenants[members[i]];

		part->min += member->min;
		part->size += member->size;
		for (unsigned regions = 0; regions <= planner->regions; regions++)
			curve[regions] += member->misses[regions / count];
	}
}

/* Tenants that miss alike go together: only such tenants share a rectangle about equally. */
static void
add_groups(struct planner *planner, unsigned *members, unsigned count, unsigned largest)
{
	const struct nuca_part *tenants = planner->tenants;

	for (unsigned i = 1; i < count; i++)
		for (unsigned at = i; at > 0; at--) {
			unsigned a = members[at - 1], b = members[at];

			if (tenants[a].misses[tenants[a].size] <=
			    tenants[b].misses[tenants[b].size])
				break;
			members[at - 1] = b;
			members[at] = a;
		}
	for (unsigned groups = (count + largest - 1) / largest; groups > 0; groups--) {
		unsigned size = count / groups;

		add_part(planner, members, size);
		members += size;
		count -= size;
	}
}

/*
 * Makes parts of tenants whose sizes are set. Tenants that would have a single way are grouped, but
 * one that streams is never grouped with one that uses the cache, whose lines it would evict. Those
 * that got no region at all share one rectangle.
 */
static void
coalesce(struct planner *planner, unsigned largest)
{
	enum {
		STREAM,
		SMALL,
		LEFT_OUT,
		KINDS
	};
	unsigned members[KINDS][NUCA_MAX_TENANTS] = {0}, counts[KINDS] = {0};
	unsigned one_way = planner->grid->ways == 1 ? 0 : NUCA_MIN(planner->grid->colors, 2);

	planner->part_count = planner->group_count = 0;
	for (unsigned i = 0; i < planner->demands->count; i++) {
		const struct nuca_part *tenant = &planner->tenants[i];
		unsigned kind = tenant->size == 0	     ? LEFT_OUT
				: nuca_part_benefits(tenant) ? SMALL
							     : STREAM;

		if (tenant->size <= one_way && may_share(planner, i))
			members[kind][counts[kind]++] = i;
		else
			add_part(planner, &i, 1);
	}
	for (unsigned kind = 0; kind < KINDS; kind++)
		add_groups(planner, members[kind], counts[kind],
			   kind == LEFT_OUT ? NUCA_MAX_TENANTS
					    : NUCA_MIN(largest, planner->grid->ways));
}

static bool
meets_limits(const struct planner *planner)
{
	const struct nuca_plan *plan = planner->plan;

	for (unsigned i = 0; i < plan->count; i++)
		if (nuca_bit_count(plan->tenants[i].rect.ways) < planner->grid->min_ways ||
		    (!may_share(planner, i) &&
		     (nuca_plan_group(plan, i) != 0 ||
		      nuca_plan_regions(plan, i) < planner->tenants[i].min)))
			return false;
	return planner->grid->classes == 0 || nuca_plan_classes(plan) <= planner->grid->classes;
}

/* Keeps the rectangles now in the plan as a draft, if they are fit to use. */
static void
keep_draft(struct planner *planner)
{
	struct draft *draft = &planner->drafts[planner->draft_count];
	const struct nuca_plan *plan = planner->plan;

	if (nuca_plan_check(plan) < 0 || !meets_limits(planner))
		return;
	planner->draft_count++;
	draft->misses = nuca_plan_misses(plan, planner->demands);
	for (unsigned i = 0; i < plan->count; i++)
		draft->rects[i] = plan->tenants[i].rect;
}

static void
keep_parts(struct planner *planner)
{
	for (unsigned i = 0; i < planner->plan->count; i++)
		planner->plan->tenants[i].rect = planner->parts[planner->part_of[i]].rect;
	keep_draft(planner);
}

static void
draft_swap(struct planner *planner)
{
	bool allowed[NUCA_MAX_COLORS * NUCA_MAX_WAYS + 1];

	if (planner->grid->ways == 1)
		return;
	nuca_swap_sizes(planner->grid, allowed);
	if (!nuca_lookahead(planner->tenants, planner->plan->count, planner->regions, allowed))
		return;
	/* A group needs more ways than any one member, so draft both with and without groups. */
	for (unsigned largest = COALESCED; largest > 0; largest /= COALESCED) {
		coalesce(planner, largest);
		if (nuca_place_swap(planner->grid, planner->parts, planner->part_count))
			keep_parts(planner);
	}
}

/* Bands are made tall enough that there cannot be more of them than classes. */
static void
draft_bands(struct planner *planner, unsigned min_ways)
{
	const struct nuca_grid *grid = planner->grid;

	if (grid->classes != 0)
		min_ways = NUCA_MAX(min_ways, grid->ways / (grid->classes + 1) + 1);
	min_ways = NUCA_MIN(NUCA_MAX(min_ways, grid->min_ways), grid->ways);
	if (nuca_place_bands(grid, min_ways, planner->parts, planner->part_count))
		keep_parts(planner);
}

/* Sizes the parts freely, not only in SWAP's size classes. False if the minimums do not fit. */
static bool
size_freely(struct planner *planner)
{
	/* With more tenants than regions, an eighth is held back for those that win none. */
	unsigned held = planner->plan->count > planner->regions ? (planner->regions + 7) / 8 : 0;

	if (!nuca_lookahead(planner->tenants, planner->plan->count, planner->regions - held, NULL))
		return false;
	coalesce(planner, COALESCED);
	for (unsigned i = 0; i < planner->part_count; i++)
		if (planner->parts[i].size == 0)
			planner->parts[i].min = planner->parts[i].size = held;
	return true;
}

static void
draft_equal_groups(struct planner *planner, unsigned largest)
{
	unsigned members[NUCA_MAX_TENANTS] = {0}, count = 0;

	planner->part_count = planner->group_count = 0;
	for (unsigned i = 0; i < planner->plan->count; i++) {
		struct nuca_part *tenant = &planner->tenants[i];

		tenant->size = NUCA_MAX(planner->regions / planner->plan->count, tenant->min);
		if (may_share(planner, i))
			members[count++] = i;
		else
			add_part(planner, &i, 1);
	}
	add_groups(planner, members, count, largest);
	/* When all that may share are in one group, it takes whatever the minimum sizes leave. */
	if (count > 0 && largest >= planner->plan->count)
		planner->parts[planner->part_count - 1].min = 0;
	draft_bands(planner, 1);
}

static void
draft_one_group(struct planner *planner)
{
	for (unsigned i = 0; i < planner->plan->count; i++)
		planner->plan->tenants[i].rect =
			(struct nuca_rect){nuca_bit_run(0, planner->grid->colors),
					   nuca_bit_run(0, planner->grid->ways)};
	keep_draft(planner);
}

static double
with_margin(const struct planner *planner, double misses)
{
	return misses + MARGIN * fmax(misses - planner->unavoidable, 0);
}

/* The earliest of the first `count` drafts that is within `bound`, and near the best. */
static const struct draft *
earliest_good(const struct planner *planner, unsigned count, double bound)
{
	for (unsigned i = 0; i < count; i++)
		bound = fmin(bound, with_margin(planner, planner->drafts[i].misses));
	for (unsigned i = 0; i < count; i++)
		if (planner->drafts[i].misses <= bound)
			return &planner->drafts[i];
	return NULL;
}

static const struct draft *
within_bound(const struct planner *planner)
{
	return earliest_good(planner, planner->draft_count, planner->bound);
}

static const struct draft *
plan_afresh(struct planner *planner)
{
	unsigned count = planner->plan->count, finest;

	draft_swap(planner);
	if (size_freely(planner)) {
		draft_bands(planner, 2);
		if (within_bound(planner) == NULL)
			draft_bands(planner, 1);
	}
	finest = planner->draft_count;
	for (unsigned size = 1; size < 2 * count && within_bound(planner) == NULL; size *= 2)
		draft_equal_groups(planner, size);
	if (within_bound(planner) == NULL)
		draft_one_group(planner);
	if (within_bound(planner) != NULL)
		return within_bound(planner);
	/*
	 * No draft is as good as an equal split, because of minimum sizes. Groups cannot mend that,
	 * so prefer the drafts that were made before them.
	 */
	return earliest_good(planner, finest > 0 ? finest : NUCA_MIN(planner->draft_count, 1),
			     INFINITY);
}

/* The colours that tenants would gain or lose. */
static unsigned
recoloring(const struct planner *planner, const struct draft *draft)
{
	unsigned colors = 0;

	for (unsigned i = 0; i < planner->plan->count; i++)
		if (planner->tenants[i].old.colors != 0)
			colors += nuca_bit_count(planner->tenants[i].old.colors ^
						 draft->rects[i].colors);
	return colors;
}

/*
 * The draft that recolours least, among those nearly as good as `fresh`. `fresh` does not depend on
 * the old plan, so planning again from the result recolours nobody.
 */
static const struct draft *
plan_from_old(struct planner *planner, const struct draft *fresh)
{
	const struct draft *chosen = fresh, *draft = planner->drafts + planner->draft_count;
	double limit =
		fmin(with_margin(planner, fresh->misses), fmax(planner->bound, fresh->misses));

	for (unsigned i = 0; i < planner->plan->count; i++) {
		const struct nuca_grant *old =
			nuca_plan_find(planner->old, planner->plan->tenants[i].name);

		if (old != NULL)
			planner->tenants[i].old = old->rect;
		planner->plan->tenants[i].rect = planner->tenants[i].old;
	}
	/* Try the old plan itself. A new tenant has no rectangle there, which fails the checks. */
	keep_draft(planner);
	draft_swap(planner);
	if (size_freely(planner)) {
		draft_bands(planner, 2);
		if (nuca_place_repair(planner->grid, planner->parts, planner->part_count))
			keep_parts(planner);
	}
	for (; draft < planner->drafts + planner->draft_count; draft++)
		if (draft->misses <= limit &&
		    recoloring(planner, draft) < recoloring(planner, chosen))
			chosen = draft;
	return chosen;
}

/* SWAP guarantees each tenant two regions. A small or crowded grid can give only one, or none. */
static unsigned
least_regions(const struct nuca_demands *demands)
{
	const struct nuca_grid *grid = &demands->grid;
	unsigned least = grid->colors > 1 && grid->ways > 1 ? 2 : 1;

	return NUCA_MIN(least, nuca_grid_regions(grid) / demands->count);
}

static void
enter_tenant(struct planner *planner, unsigned index)
{
	const struct nuca_demand *demand = &planner->demands->tenants[index];
	struct nuca_grant *grant = &planner->plan->tenants[index];
	double fewest = INFINITY;

	memcpy(grant->name, demand->name, sizeof(grant->name));
	grant->cpus = demand->cpus;
	planner->tenants[index] = (struct nuca_part){
		.misses = demand->misses,
		.members = 1,
		.min = demand->min_regions ? demand->min_regions : least_regions(planner->demands),
	};
	for (unsigned regions = 0; regions <= planner->regions; regions++)
		fewest = NUCA_MIN(fewest, demand->misses[regions]);
	planner->unavoidable += fewest;
}

static int
check_demands(const struct nuca_demands *demands, const struct nuca_plan *old)
{
	if (old != NULL && old->colors > demands->grid.colors)
		return nuca_fail(EINVAL, "the old plan has %u colours, but the grid only %u",
				 old->colors, demands->grid.colors);
	for (unsigned i = 0; i < demands->count; i++)
		if (demands->tenants[i].misses == NULL)
			return nuca_fail(
				EINVAL,
				"tenant '%s' has no \"misses\"; `nucaslice curve` makes them",
				demands->tenants[i].name);
	return demands->count > 0 ? 0 : nuca_fail(EINVAL, "there are no tenants");
}

static int
refuse(const struct nuca_demands *demands)
{
	unsigned asked = 0;

	for (unsigned i = 0; i < demands->count; i++)
		asked += demands->tenants[i].min_regions;
	return nuca_fail(
		ENOSPC,
		"found no room for minimum sizes of %u regions in all, as rectangles, with "
		"a place for every tenant, in %u colours by %u ways",
		asked, demands->grid.colors, demands->grid.ways);
}

int
nuca_plan_make(const struct nuca_demands *demands, const struct nuca_plan *old,
	       struct nuca_plan *plan)
{
	unsigned regions = nuca_grid_regions(&demands->grid);
	int status = check_demands(demands, old);
	const struct draft *chosen;
	struct planner *planner;

	if (status < 0)
		return status;
	planner = calloc(1, sizeof(*planner) + demands->count / 2 * (regions + 1) * sizeof(double));
	if (planner == NULL)
		return nuca_fail(ENOMEM, "no memory to plan in");
	planner->demands = demands;
	planner->grid = &demands->grid;
	planner->old = old;
	planner->plan = plan;
	planner->regions = regions;
	planner->bound = nuca_equal_split_misses(demands);
	plan->colors = demands->grid.colors;
	plan->ways = demands->grid.ways;
	plan->count = demands->count;
	for (unsigned i = 0; i < demands->count; i++)
		enter_tenant(planner, i);
	chosen = plan_afresh(planner);
	if (chosen != NULL && old != NULL)
		chosen = plan_from_old(planner, chosen);
	for (unsigned i = 0; chosen != NULL && i < plan->count; i++)
		plan->tenants[i].rect = chosen->rects[i];
	status = chosen != NULL ? 0 : refuse(demands);
	free(planner);
	return status;
}
