/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench layout`: what each layout would give on Intel machines, simulated. */
#include "bench/bench.h"
#include "pool/builder.h"
#include "sim/sim.h"
#include "util/text.h"

/* DPDK's default mbuf on x86-64: a 64-byte mempool header, then 2304 bytes. */
#define SLOT 2368
#define PACKET_AT 320
#define HUGEPAGE (2 * NUCA_MIB)
#define SMALL_PAGE 4096
#define MBUFS 32768
#define LCORES 8
#define RING 1024

static const struct nuca_shape shape = {SLOT, HUGEPAGE, 3, {64, 128, PACKET_AT}, {2, 1, 4}, 0};

/* The first two keep DPDK's layout. CacheDirector then lengthens each mbuf's headroom. */
static const struct method {
	const char *name;
	enum nuca_layout layout;
	bool shifts_packets;
} methods[] = {
	{"stock", NUCA_LAYOUT_AUTO, false},	 {"CacheDirector", NUCA_LAYOUT_AUTO, true},
	{"dense", NUCA_LAYOUT_DENSE, false},	 {"carved", NUCA_LAYOUT_CARVED, false},
	{"strided", NUCA_LAYOUT_STRIDED, false},
};

enum figure {
	HOT_LINES,
	PACKET_LINE,
	PAGES,
	SAME_STRIDE,
	EXTRA_MEMORY,
	FIGURES
};
static const char *const figure_names[FIGURES][2] = {
	{"hot lines", "cycles"},	  {"packet line", "cycles"},
	{"pages touched", "4 KiB pages"}, {"repeated strides", "percent"},
	{"extra memory", "percent"},
};

struct layout_trial {
	struct sim *sim;
	struct nuca_settings settings;
	struct nuca_mapping memory;
	double figures[NUCA_COUNT(methods)][FIGURES][LCORES];
};

static char *
stock_slot(const struct layout_trial *trial, size_t index)
{
	size_t per_page = HUGEPAGE / SLOT;

	return (char *)trial->memory.start + index / per_page * HUGEPAGE + index % per_page * SLOT;
}

/* How far the headroom has to grow for the packet to start in the CPU's nearest slice. */
static size_t
headroom_shift(const struct sim *sim, int cpu, const char *slot)
{
	uint8_t order[NUCA_MAX_SLICES];
	size_t shift = 0;

	nuca_rank_slices(sim_row(sim, cpu), sim_hash(sim)->slices, order);
	while (shift < HUGEPAGE && sim_slice(sim, slot + PACKET_AT + shift) != order[0])
		shift += NUCA_LINE;
	return shift;
}

/* Rates the mbufs of one lcore's ring, which are in address order. */
static void
rate_ring(struct layout_trial *trial, unsigned method, int cpu, char *const *ring, unsigned count)
{
	double(*figures)[LCORES] = trial->figures[method];
	uintptr_t last_page = 0;

	for (unsigned i = 0; i < count; i++) {
		size_t shift = methods[method].shifts_packets
				       ? headroom_shift(trial->sim, cpu, ring[i])
				       : 0;
		const char *hot[] = {ring[i] + shape.hot[0], ring[i] + shape.hot[1],
				     ring[i] + PACKET_AT + shift};

		for (unsigned line = 0; line < NUCA_HOT_LINES; line++) {
			figures[HOT_LINES][cpu] += sim_latency(trial->sim, cpu, hot[line]) /
						   NUCA_HOT_LINES / (float)count;
			figures[PAGES][cpu] += (uintptr_t)hot[line] / SMALL_PAGE > last_page;
			last_page = NUCA_MAX(last_page, (uintptr_t)hot[line] / SMALL_PAGE);
		}
		figures[PACKET_LINE][cpu] += sim_latency(trial->sim, cpu, hot[2]) / (float)count;
		/* CacheDirector's packets keep no stride, though its mbufs do. */
		if (i >= 2 && !methods[method].shifts_packets &&
		    ring[i] - ring[i - 1] == ring[i - 1] - ring[i - 2])
			figures[SAME_STRIDE][cpu] += 100.0 / (count - 2);
		/* Every mbuf has to have room for the longest shift that any lcore needs. */
		for (unsigned any = 0; any < LCORES && shift > 0; any++)
			figures[EXTRA_MEMORY][any] =
				NUCA_MAX(figures[EXTRA_MEMORY][any], 100.0 * (double)shift / SLOT);
	}
}

static void
rate_stock(struct layout_trial *trial, unsigned method)
{
	for (int cpu = 0; cpu < LCORES; cpu++) {
		char *ring[RING];

		for (unsigned i = 0; i < RING; i++)
			ring[i] = stock_slot(trial, (size_t)cpu * RING + i);
		rate_ring(trial, method, cpu, ring, RING);
	}
}

static void
rate_homes(struct layout_trial *trial, unsigned method, const struct nuca_builder *builder)
{
	const char *last = builder->records[MBUFS - 1].object;

	for (int cpu = 0; cpu < LCORES; cpu++) {
		char *ring[RING];
		unsigned count = 0;

		for (uint32_t i = 0; i < MBUFS && count < RING; i++)
			if (builder->records[i].home == builder->pairing.shares[cpu].order[0])
				ring[count++] = builder->records[i].object;
		rate_ring(trial, method, cpu, ring, count);
		trial->figures[method][EXTRA_MEMORY][cpu] =
			100.0 * (double)(last - stock_slot(trial, MBUFS - 1)) / (MBUFS * SLOT);
	}
}

static int
lay_out(struct layout_trial *trial, unsigned method, struct nuca_steering *steering)
{
	bool carved = methods[method].layout != NUCA_LAYOUT_DENSE;
	struct nuca_builder *builder = nuca_builder_create(&(struct nuca_builder_conf){
		.steering = steering,
		.settings = &trial->settings,
		.shape = shape,
		.objects = MBUFS,
		.carved = carved,
		.budget_percent = trial->settings.budget_percent,
	});
	int status = builder != NULL ? nuca_builder_survey(builder, trial->memory.start,
							   trial->memory.bytes)
				     : -errno;

	for (size_t i = 0; status == 0 && i < MBUFS; i++) {
		char *slot = carved ? nuca_builder_carve(builder) : stock_slot(trial, i);

		if (slot != NULL)
			nuca_builder_note(builder, slot);
		else
			status = nuca_fail(ENOMEM, "the carved pool outgrew its memory");
	}
	if (status == 0 && (status = nuca_builder_finish(builder)) >= 0)
		rate_homes(trial, method, builder);
	nuca_builder_free(builder);
	return status;
}

/* Lays a pool out with the steering that it would have, had the machine been probed exactly. */
static int
rate_ours(struct layout_trial *trial, unsigned method)
{
	static struct nuca_profile profile;
	unsigned slices = sim_hash(trial->sim)->slices;
	float rows[LCORES * NUCA_MAX_SLICES];
	int cpus[LCORES];

	profile.hash = *sim_hash(trial->sim);
	for (int cpu = 0; cpu < LCORES; cpu++) {
		cpus[cpu] = cpu;
		memcpy(&rows[(size_t)cpu * slices], sim_row(trial->sim, cpu),
		       slices * sizeof(float));
	}
	return lay_out(trial, method,
		       &(struct nuca_steering){
			       .machine = sim_machine(trial->sim),
			       .policy = NUCA_POLICY_CLOSEST_ONE,
			       .layout = methods[method].layout,
			       .profile = &profile,
			       .slices = slices,
			       .cpus = cpus,
			       .cpu_count = LCORES,
			       .known_count = LCORES,
			       .rows = rows,
		       });
}

static void
chart(struct layout_trial *trial, const char *machine, enum figure figure, struct results *results)
{
	char id[96] = "", title[192] = "";

	nuca_append(id, sizeof(id), "%s/%d/%s", machine, LCORES, figure_names[figure][0]);
	nuca_append(title, sizeof(title), "%s: %s", machine, figure_names[figure][0]);
	results_chart(results, &(struct results_chart){.id = id,
						       .title = title,
						       .axis = RESULTS_NONE,
						       .unit = figure_names[figure][1],
						       .simulated = true});
	for (unsigned i = 0; i < NUCA_COUNT(methods); i++)
		results_values(results, methods[i].name, 0, trial->figures[i][figure], LCORES);
}

static int
simulate(const struct sim_conf *conf, const struct nuca_settings *settings, struct results *results)
{
	size_t bytes = (size_t)MBUFS * SLOT * (100 + settings->budget_percent) / 100 + 2 * HUGEPAGE;
	struct layout_trial trial = {.sim = sim_create(conf), .settings = *settings};
	const struct nuca_machine *machine;
	int status;

	if (trial.sim == NULL)
		return -errno;
	machine = sim_machine(trial.sim);
	status = machine->ops->map(machine, nuca_align_up(bytes, HUGEPAGE), NUCA_PAGES_HUGE, -1,
				   &trial.memory);
	for (unsigned i = 0; i < NUCA_COUNT(methods) && status == 0; i++)
		if (methods[i].layout == NUCA_LAYOUT_AUTO)
			rate_stock(&trial, i);
		else
			status = rate_ours(&trial, i);
	for (enum figure figure = 0; figure < FIGURES && status == 0; figure++)
		chart(&trial, conf->name, figure, results);
	if (trial.memory.start != NULL)
		machine->ops->unmap(machine, &trial.memory);
	sim_free(trial.sim);
	return status;
}

static int
run(int argc, char **argv)
{
	struct sim_conf haswell = sim_haswell(), skylake = sim_gold_6134();
	int status = cli_parse(argc, argv, &(struct cli_syntax){0}, NULL);
	struct nuca_profile *published;
	struct nuca_settings settings;
	struct results *results;

	if (status < 0 || (status = nuca_settings_from_env(&settings)) < 0)
		return status;
	*settings.tenant = '\0';
	settings.follow_ms = 0;
	results = results_create("layout");
	published = nuca_profile_load("skx-18");
	if (published != NULL && published->hash.table != NULL)
		skylake.hash = published->hash;
	else
		results_note(results,
			     "The Gold 6134 has its published masks but a generated table. To use "
			     "the published one, see `nucaslice profile show skx-18`.");
	results_note(results,
		     "%d mbufs in 2 MiB pages, policy closest-one. Each of %d lcores is rated on a "
		     "ring of its first %d mbufs; medians and quartiles are over the lcores. Extra "
		     "memory leaves out the driver's own state.",
		     MBUFS, LCORES, RING);
	status = simulate(&haswell, &settings, results);
	if (status == 0)
		status = simulate(&skylake, &settings, results);
	nuca_profile_free(published);
	return bench_finish(results, status);
}

static const struct cli_command bench_layout = {
	.name = "bench layout",
	.summary = "Compare mbuf layouts on simulated Intel machines",
	.arguments = "[--json]",
	.help = "Lays a pool out on a simulated Xeon E5-2667 v3 and Gold 6134: as DPDK does, by\n"
		"CacheDirector's method, and in each of the driver's layouts. For a ring of mbufs it\n"
		"gives the latency of the hot lines from published tables, the pages that they touch and\n"
		"how often a stride repeats; and the extra memory. It reads NUCASLICE_BUDGET.\n\n"
		"  --json  print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_layout)
