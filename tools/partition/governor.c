/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves colours and ways between tenants, once each period. Tenants with a latency target are
 * "critical": nobody shares what they own. The rest are "batch" tenants, which trade the remaining
 * colours by their miss rates, and may share them. As in COLORIS, the colours are divided into a
 * section for each core. Those of a tenant's own section are "local" to it, and the others
 * "remote".
 */
#include "partition/governor.h"

#include "machine/threads.h"

#define IDLE_ACCESSES 1000 /* with fewer in a period, the miss rate counts as 0 */
#define FOR_EACH_TENANT(governor, tenant)                                                          \
	for (__typeof__ (&(governor)->tenants[0])(tenant) = (governor)->tenants;                   \
	     (tenant) < (governor)->tenants + (governor)->count; (tenant)++)

struct nuca_governor_conf
nuca_governor_defaults(unsigned colors)
{
	return (struct nuca_governor_conf){
		.low = 0.30,
		.high = 0.65,
		.unit = NUCA_MAX(colors / 16, 1),
		.patience = 20,
	};
}

static bool
is_critical(const struct nuca_governed *tenant)
{
	return tenant->latency_target > 0;
}

static uint64_t
all_colors(const struct nuca_governor *governor)
{
	return nuca_bit_run(0, governor->grid.colors);
}

/* The colours that batch tenants may have. */
static uint64_t
open_colors(const struct nuca_governor *governor)
{
	uint64_t open = all_colors(governor) & ~governor->conf.reserved;

	FOR_EACH_TENANT(governor, tenant)
		if (is_critical(tenant) && !governor->by_ways)
			open &= ~tenant->rect.colors;
	return open;
}

/*
 * A colour's hotness, in COLORIS's sense: how many batch tenants own it. Tenants on the core of
 * `ignored` do not count, because they never run at the same time as it.
 */
static unsigned
hotness(const struct nuca_governor *governor, unsigned color, const struct nuca_governed *ignored)
{
	unsigned owners = 0;

	FOR_EACH_TENANT(governor, tenant)
		owners += !is_critical(tenant) && (tenant->rect.colors >> color & 1) &&
			  (ignored == NULL || tenant->core != ignored->core);
	return owners;
}

enum temperature {
	COLDEST = -1,
	HOTTEST = 1,
};

/*
 * The coldest or hottest colour of `among`, as a bit. A local colour is rated only by its owners on
 * other cores.
 */
static uint64_t
pick(const struct nuca_governor *governor, const struct nuca_governed *tenant, uint64_t among,
     enum temperature wanted)
{
	uint64_t picked = 0;
	int best = INT32_MIN;

	for (; among != 0; among &= among - 1) {
		unsigned color = (unsigned)__builtin_ctzll(among);
		int rating = wanted * (int)hotness(governor, color,
						   tenant->local >> color & 1 ? tenant : NULL);

		if (rating > best) {
			best = rating;
			picked = (uint64_t)1 << color;
		}
	}
	return picked;
}

static uint64_t
next_color(const struct nuca_governor *governor, const struct nuca_governed *tenant)
{
	uint64_t missing = open_colors(governor) & ~tenant->rect.colors;

	return pick(governor, tenant, missing & tenant->local ? missing & tenant->local : missing,
		    COLDEST);
}

static bool
add_colors(struct nuca_governor *governor, struct nuca_governed *tenant, unsigned count)
{
	uint64_t before = tenant->rect.colors;

	for (; count > 0; count--)
		tenant->rect.colors |= next_color(governor, tenant);
	return tenant->rect.colors != before;
}

static bool
drop_colors(struct nuca_governor *governor, struct nuca_governed *tenant, unsigned count)
{
	uint64_t before = tenant->rect.colors;

	for (; count > 0 && nuca_bit_count(tenant->rect.colors) > tenant->min_colors; count--) {
		uint64_t remote = tenant->rect.colors & ~tenant->local;

		tenant->rect.colors &= ~pick(governor, tenant,
					     remote != 0 ? remote : tenant->rect.colors, HOTTEST);
	}
	return tenant->rect.colors != before;
}

/*
 * COLORIS's algorithm 1, with one addition: a tenant takes a colour that nobody owns at once,
 * without waiting for another tenant to give one up.
 */
static void
monitor(struct nuca_governor *governor, struct nuca_governed *tenant)
{
	if (tenant->miss_rate > tenant->high) {
		uint64_t wanted = next_color(governor, tenant);

		if (governor->cold)
			governor->cold = !add_colors(governor, tenant, governor->conf.unit);
		else if (wanted != 0 && hotness(governor, __builtin_ctzll(wanted), NULL) == 0)
			tenant->rect.colors |= wanted;
		else if (wanted != 0)
			governor->hot = true;
	} else if (tenant->miss_rate < tenant->low && governor->hot &&
		   drop_colors(governor, tenant, governor->conf.unit)) {
		governor->hot = false;
		governor->cold = true;
	}
}

/* The ways or colours that critical tenants must leave for the batch tenants. */
static unsigned
batch_minimum(const struct nuca_governor *governor)
{
	unsigned least = 0;

	FOR_EACH_TENANT(governor, tenant)
		if (!is_critical(tenant))
			least = NUCA_MAX(least, governor->by_ways ? governor->grid.min_ways
								  : tenant->min_colors);
	return least;
}

static bool
claim_color(struct nuca_governor *governor, struct nuca_governed *critical)
{
	uint64_t color = next_color(governor, critical);

	if (nuca_bit_count(open_colors(governor)) <= batch_minimum(governor))
		return false;
	critical->rect.colors |= color;
	FOR_EACH_TENANT(governor, tenant) {
		if (is_critical(tenant) || !(tenant->rect.colors & color))
			continue;
		tenant->rect.colors &= ~color;
		if (nuca_bit_count(tenant->rect.colors) < tenant->min_colors)
			add_colors(governor, tenant, 1);
	}
	return true;
}

/* Stacks the critical tenants' ways from way 0, with `changed` at `ways`. The rest is shared. */
static bool
restack_ways(struct nuca_governor *governor, const struct nuca_governed *changed, unsigned ways)
{
	unsigned next = 0, total = batch_minimum(governor);

	FOR_EACH_TENANT(governor, tenant)
		if (is_critical(tenant))
			total += tenant == changed ? ways : nuca_bit_count(tenant->rect.ways);
	if (total > governor->grid.ways)
		return false;
	FOR_EACH_TENANT(governor, tenant)
		if (is_critical(tenant)) {
			unsigned own = tenant == changed ? ways : nuca_bit_count(tenant->rect.ways);

			tenant->rect.ways = nuca_bit_run(next, own);
			next += own;
		}
	FOR_EACH_TENANT(governor, tenant)
		if (!is_critical(tenant))
			tenant->rect.ways = nuca_bit_run(next, governor->grid.ways - next);
	return true;
}

static bool
grow(struct nuca_governor *governor, struct nuca_governed *tenant)
{
	if (governor->by_ways)
		return restack_ways(governor, tenant, nuca_bit_count(tenant->rect.ways) + 1);
	return claim_color(governor, tenant);
}

/*
 * Grows a tenant that misses its latency target. After many periods on target it shrinks by a step,
 * to find out whether less would do.
 */
static void
follow_latency(struct nuca_governor *governor, struct nuca_governed *tenant, double latency)
{
	unsigned ways = nuca_bit_count(tenant->rect.ways);

	if (latency > tenant->latency_target) {
		tenant->calm_periods = 0;
		grow(governor, tenant);
	} else if (latency > 0 && ++tenant->calm_periods >= governor->conf.patience) {
		tenant->calm_periods = 0;
		if (!governor->by_ways)
			drop_colors(governor, tenant, 1);
		else if (ways > tenant->min_ways)
			restack_ways(governor, tenant, ways - 1);
	}
}

void
nuca_governor_step(struct nuca_governor *governor, const struct nuca_reading *readings)
{
	FOR_EACH_TENANT(governor, tenant) {
		const struct nuca_reading *reading = &readings[tenant - governor->tenants];

		tenant->miss_rate = 0;
		if (reading->accesses >= IDLE_ACCESSES)
			tenant->miss_rate = (double)NUCA_MIN(reading->misses, reading->accesses) /
					    (double)reading->accesses;
		if (is_critical(tenant))
			follow_latency(governor, tenant, reading->latency);
		else if (reading->accesses > 0)
			monitor(governor, tenant);
	}
}

/* A tenant that names no CPU has a core to itself. */
static bool
share_a_core(const struct nuca_demand *a, const struct nuca_demand *b)
{
	return CPU_COUNT(&a->cpus) > 0 && CPU_COUNT(&b->cpus) > 0 &&
	       nuca_first_cpu(a->cpus) == nuca_first_cpu(b->cpus);
}

static void
assign_sections(struct nuca_governor *governor, const struct nuca_demands *demands)
{
	unsigned cores = 0, colors = governor->grid.colors;

	for (unsigned i = 0; i < governor->count; i++) {
		unsigned mate = 0;

		if (governor->by_ways && is_critical(&governor->tenants[i]))
			continue;
		while (mate < i && (!share_a_core(&demands->tenants[mate], &demands->tenants[i]) ||
				    is_critical(&governor->tenants[mate])))
			mate++;
		governor->tenants[i].core = mate < i ? governor->tenants[mate].core : cores++;
	}
	cores = NUCA_MAX(cores, 1);
	FOR_EACH_TENANT(governor, tenant) {
		unsigned first = tenant->core * colors / cores;
		unsigned end = (tenant->core + 1) * colors / cores;

		tenant->local = nuca_bit_run(first, NUCA_MAX(end - first, 1));
	}
}

static int
enter_tenant(struct nuca_governor *governor, const struct nuca_demand *demand,
	     struct nuca_governed *tenant)
{
	const struct nuca_grid *grid = &governor->grid;

	*tenant = (struct nuca_governed){
		.rect.ways = demand->latency_target > 0 && governor->by_ways
				     ? 0
				     : nuca_bit_run(0, grid->ways),
		.min_colors = NUCA_MAX((demand->min_regions + grid->ways - 1) / grid->ways, 1),
		.min_ways = NUCA_MAX((demand->min_regions + grid->colors - 1) / grid->colors,
				     grid->min_ways),
		.low = demand->low >= 0 ? demand->low : governor->conf.low,
		.high = demand->high >= 0 ? demand->high : governor->conf.high,
		.latency_target = demand->latency_target,
	};
	/* If a tenant sets only one threshold, move the default for the other out of its way. */
	if (demand->low < 0 && demand->high >= 0)
		tenant->low = NUCA_MIN(tenant->low, tenant->high / 2);
	if (demand->high < 0 && demand->low >= 0)
		tenant->high = NUCA_MAX(tenant->high, (1 + tenant->low) / 2);
	if (tenant->low > tenant->high)
		return nuca_fail(EINVAL,
				 "tenant '%s': the low threshold, %g, is above the high one, %g",
				 demand->name, tenant->low, tenant->high);
	return 0;
}

/*
 * Gives each critical tenant its minimum. Then, as room allows, each grows to its starting size:
 * two ways, as in SWAP, or else a core's section of the colours.
 */
static int
place_critical_tenants(struct nuca_governor *governor, const struct nuca_demands *demands)
{
	FOR_EACH_TENANT(governor, tenant) {
		unsigned least = governor->by_ways ? tenant->min_ways : tenant->min_colors;

		for (unsigned has = 0; is_critical(tenant) && has < least; has++)
			if (!grow(governor, tenant))
				return nuca_fail(
					ENOSPC,
					"there are too few %s for tenant '%s' to have its own",
					governor->by_ways ? "ways" : "colours",
					demands->tenants[tenant - governor->tenants].name);
	}
	FOR_EACH_TENANT(governor, tenant) {
		const uint64_t *own = governor->by_ways ? &tenant->rect.ways : &tenant->rect.colors;
		unsigned start = governor->by_ways ? 2 : nuca_bit_count(tenant->local);

		while (is_critical(tenant) && nuca_bit_count(*own) < start &&
		       grow(governor, tenant))
			continue;
	}
	return 0;
}

static bool
reach_minimum(struct nuca_governor *governor, struct nuca_governed *tenant)
{
	while (nuca_bit_count(tenant->rect.colors) < tenant->min_colors)
		if (!(is_critical(tenant) ? claim_color(governor, tenant)
					  : add_colors(governor, tenant, 1)))
			return false;
	return true;
}

int
nuca_governor_init(struct nuca_governor *governor, const struct nuca_governor_conf *conf,
		   const struct nuca_demands *demands)
{
	int status = 0;

	governor->conf = *conf;
	governor->grid = demands->grid;
	governor->count = demands->count;
	governor->hot = governor->cold = governor->by_ways = false;
	for (unsigned i = 0; i < demands->count; i++)
		governor->by_ways |=
			demands->grid.ways > 1 && demands->tenants[i].latency_target > 0;
	for (unsigned i = 0; status == 0 && i < demands->count; i++)
		status = enter_tenant(governor, &demands->tenants[i], &governor->tenants[i]);
	if (status < 0)
		return status;
	assign_sections(governor, demands);
	if ((status = place_critical_tenants(governor, demands)) < 0)
		return status;
	FOR_EACH_TENANT(governor, tenant)
		if (!is_critical(tenant))
			tenant->rect.colors = tenant->local & open_colors(governor);
		else if (governor->by_ways)
			tenant->rect.colors = all_colors(governor);
	FOR_EACH_TENANT(governor, tenant)
		if (!reach_minimum(governor, tenant) && conf->reserved != 0)
			return nuca_fail(ENOSPC, "too few colours are left for tenant '%s'",
					 demands->tenants[tenant - governor->tenants].name);
	return 0;
}

static bool
could_have(const struct nuca_governor *governor, unsigned index, const uint64_t *colors)
{
	const struct nuca_governed *tenant = &governor->tenants[index];

	if (nuca_bit_count(colors[index]) < tenant->min_colors ||
	    (colors[index] & ~all_colors(governor)))
		return false;
	if (is_critical(tenant) && governor->by_ways)
		return colors[index] == all_colors(governor);
	for (unsigned other = 0; is_critical(tenant) && other < governor->count; other++)
		if (other != index && (colors[other] & colors[index]))
			return false;
	return true;
}

/* Takes `count` colours that nobody has, or its minimum, from its own section first. */
static void
take_unowned(struct nuca_governed *tenant, uint64_t *unowned, unsigned count)
{
	for (count = NUCA_MAX(count, tenant->min_colors); count > 0 && *unowned != 0; count--) {
		uint64_t among = *unowned & tenant->local ? *unowned & tenant->local : *unowned;

		tenant->rect.colors |= among & -among;
		*unowned &= ~tenant->rect.colors;
	}
}

/* Tenants with no colours divide those that nobody has, and share only to reach their minimum. */
static bool
place_newcomers(struct nuca_governor *governor)
{
	uint64_t unowned = all_colors(governor) & ~governor->conf.reserved;
	unsigned waiting = 0;

	FOR_EACH_TENANT(governor, tenant) {
		waiting += tenant->rect.colors == 0;
		if (!(is_critical(tenant) && governor->by_ways))
			unowned &= ~tenant->rect.colors;
	}
	FOR_EACH_TENANT(governor, tenant)
		if (waiting > 0 && tenant->rect.colors == 0)
			take_unowned(tenant, &unowned, nuca_bit_count(unowned) / waiting--);
	FOR_EACH_TENANT(governor, tenant)
		if (!reach_minimum(governor, tenant))
			return false;
	return true;
}

bool
nuca_governor_resume(struct nuca_governor *governor, const uint64_t *colors)
{
	struct nuca_governor resumed = *governor;
	bool any = false, all = true;

	for (unsigned i = 0; i < governor->count; i++) {
		struct nuca_governed *tenant = &resumed.tenants[i];
		bool keeps = could_have(governor, i, colors);

		if (!(is_critical(tenant) && governor->by_ways))
			tenant->rect.colors = keeps ? colors[i] : 0;
		any |= keeps;
		all &= keeps || colors[i] == 0;
	}
	if (any && !place_newcomers(&resumed))
		return false;
	if (any)
		*governor = resumed;
	return all;
}
