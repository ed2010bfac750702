/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool/pairing.h"

#include <math.h>
#include <stdlib.h>

static bool
is_on_node(const struct nuca_cpu *cpu, int node)
{
	return cpu->online && (node == NUCA_ANY_NODE || cpu->node == node);
}

struct nuca_steering *
nuca_pool_steering(const struct nuca_machine *machine, const struct nuca_settings *settings,
		   const struct nuca_pool_users *users)
{
	const struct nuca_machine_info *info = &machine->info;
	int cpus[NUCA_MAX_CPUS];
	struct nuca_steering_conf conf = {
		.settings = settings, .machine = machine, .cpus = cpus, .for_pool = true};

	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (users->lcore[cpu] && is_on_node(&info->cpus[cpu], users->node))
			cpus[conf.cpu_count++] = (int)cpu;
	for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
		if (!users->lcore[cpu] && info->cpus[cpu].allowed &&
		    is_on_node(&info->cpus[cpu], users->node))
			cpus[conf.cpu_count + conf.later_count++] = (int)cpu;
	return nuca_steering_open(&conf);
}

bool
nuca_pool_expects(const struct nuca_machine_info *info, const struct nuca_pool_users *users,
		  unsigned cpu)
{
	return is_on_node(&info->cpus[cpu], users->node) &&
	       (users->lcore[cpu] || (users->workers_unknown && info->cpus[cpu].allowed));
}

/* The usable slices, renumbered from 0 so that the policies see nothing else. */
struct choices {
	unsigned count;
	uint8_t slices[NUCA_MAX_SLICES]; /* the usable ones, then the rest */
};

static struct choices
list_choices(const struct nuca_pairing *pairing)
{
	struct choices choices = {0};
	unsigned rest = pairing->steering->slices;

	for (unsigned slice = 0; slice < pairing->steering->slices; slice++)
		choices.slices[pairing->usable[slice] ? choices.count++ : --rest] = (uint8_t)slice;
	return choices;
}

static int
share_choices(struct nuca_pairing *pairing, const struct choices *choices, float *rows)
{
	const struct nuca_steering *steering = pairing->steering;
	enum nuca_policy policy = steering->policy;
	struct nuca_cpu_row cpu_rows[NUCA_MAX_CPUS];
	int status = 0;

	for (unsigned i = 0; i < steering->cpu_count; i++) {
		const struct nuca_cpu *cpu = &steering->machine->info.cpus[steering->cpus[i]];
		float *row = &rows[i * choices->count];

		for (unsigned choice = 0; choice < choices->count; choice++)
			row[choice] =
				steering->rows[i * steering->slices + choices->slices[choice]];
		cpu_rows[i] = (struct nuca_cpu_row){row, cpu->core, cpu->llc};
	}
	/* First all CPUs, for threads that DPDK does not know, and then the lcores alone. */
	if (pairing->lcores < steering->cpu_count)
		status = nuca_share_slices(policy, cpu_rows, steering->cpu_count, choices->count,
					   pairing->shares);
	return status < 0 ? status
			  : nuca_share_slices(policy, cpu_rows, pairing->lcores, choices->count,
					      pairing->shares);
}

int
nuca_pairing_init(struct nuca_pairing *pairing, const struct nuca_steering *steering,
		  bool workers_unknown)
{
	*pairing = (struct nuca_pairing){
		.steering = steering,
		.lcores = workers_unknown || steering->known_count == 0 ? steering->cpu_count
									: steering->known_count,
	};
	memset(pairing->usable, true, steering->slices * sizeof(*pairing->usable));
	return nuca_pairing_update(pairing);
}

int
nuca_pairing_update(struct nuca_pairing *pairing)
{
	const struct nuca_steering *steering = pairing->steering;
	struct choices choices = list_choices(pairing);
	float *rows = malloc(sizeof(*rows) * steering->cpu_count * NUCA_MAX(steering->slices, 1));
	int status;

	if (pairing->shares == NULL)
		pairing->shares = calloc(steering->cpu_count, sizeof(struct nuca_share));
	status = rows != NULL && pairing->shares != NULL
			 ? share_choices(pairing, &choices, rows)
			 : nuca_fail(ENOMEM, "no memory to pair CPUs with slices");
	for (unsigned i = 0; status == 0 && i < steering->cpu_count; i++) {
		uint8_t *order = pairing->shares[i].order;

		for (unsigned rank = 0; rank < steering->slices; rank++)
			order[rank] = choices.slices[rank < choices.count ? order[rank] : rank];
	}
	free(rows);
	return status;
}

/* Scales a latency row to costs from 0 to 1. */
static void
normalise(const struct nuca_steering *steering, unsigned index, float *costs)
{
	const float *row = &steering->rows[index * steering->slices];
	bool inverted = steering->policy == NUCA_POLICY_FARTHEST;
	float low = INFINITY, high = -INFINITY;

	for (unsigned slice = 0; slice < steering->slices; slice++) {
		low = fminf(low, row[slice]);
		high = fmaxf(high, row[slice]);
	}
	for (unsigned slice = 0; slice < steering->slices; slice++)
		costs[slice] = high > low ? (inverted ? high - row[slice] : row[slice] - low) /
						    (high - low)
					  : 0;
}

/* Adds one CPU's demand, which sums to 1. */
static void
add_demand(const struct nuca_steering *steering, const struct nuca_share *share,
	   double slices_filled, float *demand)
{
	bool fills = steering->policy == NUCA_POLICY_DYNAMIC && slices_filled < share->count;

	for (unsigned i = 0; i < share->count; i++)
		demand[share->order[i]] +=
			(float)(fills ? fmin(1, fmax(0, slices_filled - i)) / slices_filled
				      : 1.0 / share->count);
}

void
nuca_pairing_homes(const struct nuca_pairing *pairing, const struct nuca_shape *shape,
		   uint32_t objects, bool anywhere, struct nuca_homes *homes)
{
	const struct nuca_steering *steering = pairing->steering;
	double hot_bytes = (double)objects / pairing->lcores * shape->hot_count * NUCA_LINE;
	double slices_filled = hot_bytes / (double)NUCA_MAX(steering->slice_capacity, 1);

	for (unsigned home = 0; home < steering->slices; home++) {
		homes->demand[home] = anywhere && pairing->usable[home];
		for (unsigned slice = 0; slice < steering->slices; slice++)
			homes->cost[home][slice] = slice != home;
	}
	/* Backwards, so that where CPUs share a home, the first of them sets its costs. */
	for (unsigned i = pairing->lcores; i-- > 0;) {
		const struct nuca_share *share = &pairing->shares[i];

		if (!anywhere)
			add_demand(steering, share, slices_filled, homes->demand);
		for (unsigned own = 1; own < share->count; own++)
			normalise(steering, i, homes->cost[share->order[own]]);
	}
	for (unsigned i = pairing->lcores; i-- > 0;)
		normalise(steering, i, homes->cost[pairing->shares[i].order[0]]);
}

unsigned
nuca_pairing_claimed(const struct nuca_pairing *pairing, bool claimed[NUCA_MAX_SLICES])
{
	unsigned count = 0;

	memset(claimed, 0, NUCA_MAX_SLICES * sizeof(*claimed));
	for (unsigned i = 0; i < pairing->lcores; i++)
		for (unsigned own = 0; own < pairing->shares[i].count; own++) {
			count += !claimed[pairing->shares[i].order[own]];
			claimed[pairing->shares[i].order[own]] = true;
		}
	return count;
}

/* Objects with no home come before the slice of rank `homeless_at`. */
static void
write_route(const struct nuca_steering *steering, const struct nuca_share *share,
	    unsigned homeless_at, struct nuca_route *route)
{
	NUCA_WRITE_ONCE(route->order[homeless_at], NUCA_TAG_HOMELESS);
	for (unsigned i = 0; i < steering->slices; i++)
		NUCA_WRITE_ONCE(route->order[i + (i >= homeless_at)],
				NUCA_TAG_HOME + share->order[i]);
	NUCA_WRITE_ONCE(route->own, share->count);
	NUCA_WRITE_ONCE(route->length, steering->slices + 1);
	NUCA_WRITE_ONCE(route->interleave, steering->policy != NUCA_POLICY_DYNAMIC);
}

void
nuca_pairing_routes(const struct nuca_pairing *pairing, struct nuca_backend *backend)
{
	const struct nuca_steering *steering = pairing->steering;
	unsigned unclaimed = 0, last = steering->slices;
	struct nuca_share homeless = {0};
	bool claimed[NUCA_MAX_SLICES];

	/* An object with no home is taken to be in an average slice. */
	for (unsigned i = 0; i < steering->cpu_count; i++)
		write_route(steering, &pairing->shares[i],
			    NUCA_MAX(pairing->shares[i].count, steering->slices / 2),
			    nuca_backend_route(backend, (unsigned)steering->cpus[i]));
	/* A CPU without a home takes first what no lcore will miss. */
	nuca_pairing_claimed(pairing, claimed);
	for (unsigned home = 0; home < steering->slices; home++)
		homeless.order[claimed[home] ? --last : unclaimed++] = (uint8_t)home;
	for (unsigned cpu = 0; cpu < backend->conf.cpus; cpu++)
		if (nuca_backend_route(backend, cpu)->own == 0)
			write_route(steering, &homeless, 0, nuca_backend_route(backend, cpu));
	__atomic_fetch_add(&backend->epoch, 1, __ATOMIC_RELEASE);
}
