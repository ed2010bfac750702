/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice bench layout`: what each layout would give on Intel machines, simulated. */
#include <stdlib.h>

#include "bench/bench.h"
#include "command.h"
#include "pool/builder.h"
#include "sim/sim.h"
#include "util/text.h"

/* DPDK's default mbuf on x86-64: a 64-byte mempool header, then 2304 bytes. */
#define SLOT 2368
#define HUGEPAGE (2 * NUCA_MIB)
#define MBUFS 32768
#define MAX_LCORES 8
#define PACKET_LINE 2

static const struct nuca_shape mbuf_shape = {SLOT, HUGEPAGE, 3, {64, 128, 320}, {2, 1, 4}, 0};

enum method {
	STOCK,
	DENSE,
	CARVED,
	CACHE_DIRECTOR,
	METHODS
};
static const char *const method_names[] = {"stock", "dense", "carved", "CacheDirector"};

struct outcome {
	double latency[MAX_LCORES], packet_latency[MAX_LCORES]; /* each lcore's mean, in cycles */
	double extra_memory;
};

struct trial {
	struct sim *sim;
	struct nuca_settings settings;
	struct nuca_steering steering;
	struct nuca_profile profile;
	int cpus[MAX_LCORES];
	float rows[MAX_LCORES * NUCA_MAX_SLICES];
	struct nuca_mapping memory;
};

/* The steering that a pool would open, had the machine been probed without error. */
static void
describe_steering(struct trial *trial, unsigned lcores)
{
	trial->profile.hash = *sim_hash(trial->sim);
	trial->steering = (struct nuca_steering){
		.machine = sim_machine(trial->sim),
		.policy = NUCA_POLICY_CLOSEST_ONE,
		.profile = &trial->profile,
		.slices = trial->profile.hash.slices,
		.cpus = trial->cpus,
		.cpu_count = lcores,
		.known_count = lcores,
		.rows = trial->rows,
	};
	for (unsigned cpu = 0; cpu < lcores; cpu++) {
		trial->cpus[cpu] = (int)cpu;
		memcpy(&trial->rows[cpu * trial->steering.slices], sim_row(trial->sim, (int)cpu),
		       trial->steering.slices * sizeof(float));
	}
}

static char *
stock_slot(const struct trial *trial, size_t index)
{
	size_t per_page = HUGEPAGE / SLOT;

	return (char *)trial->memory.start + index / per_page * HUGEPAGE + index % per_page * SLOT;
}

/* Adds one mbuf, whose packet starts `shift` bytes late, to the sums of `cpu`. */
static void
add_mbuf(const struct trial *trial, unsigned cpu, const char *slot, size_t shift,
	 struct outcome *outcome)
{
	double packet =
		sim_latency(trial->sim, (int)cpu, slot + mbuf_shape.hot[PACKET_LINE] + shift);

	outcome->packet_latency[cpu] += packet;
	outcome->latency[cpu] +=
		(packet + sim_latency(trial->sim, (int)cpu, slot + mbuf_shape.hot[0]) +
		 sim_latency(trial->sim, (int)cpu, slot + mbuf_shape.hot[1])) /
		NUCA_HOT_LINES;
}

static void
take_means(struct outcome *outcome, unsigned cpu, size_t count)
{
	outcome->latency[cpu] /= (double)NUCA_MAX(count, 1);
	outcome->packet_latency[cpu] /= (double)NUCA_MAX(count, 1);
}

/* How far the headroom has to grow for the packet to start in `slice`. */
static size_t
headroom_shift(const struct trial *trial, unsigned slice, const char *slot)
{
	size_t shift = 0;

	while (shift < HUGEPAGE &&
	       sim_slice(trial->sim, slot + mbuf_shape.hot[PACKET_LINE] + shift) != slice)
		shift += NUCA_LINE;
	return shift;
}

/* CacheDirector (Farshin et al., EuroSys 2019) gives every mbuf room for the longest shift. */
static void
rate_stock(const struct trial *trial, bool shifted, struct outcome *outcome)
{
	size_t longest = 0;

	for (unsigned cpu = 0; cpu < trial->steering.cpu_count; cpu++) {
		uint8_t order[NUCA_MAX_SLICES];

		nuca_rank_slices(sim_row(trial->sim, (int)cpu), trial->steering.slices, order);
		for (size_t i = 0; i < MBUFS; i++) {
			const char *slot = stock_slot(trial, i);
			size_t shift = shifted ? headroom_shift(trial, order[0], slot) : 0;

			add_mbuf(trial, cpu, slot, shift, outcome);
			longest = NUCA_MAX(longest, shift);
		}
		take_means(outcome, cpu, MBUFS);
	}
	outcome->extra_memory = (double)longest / SLOT;
}

/* Over every mbuf of an lcore's home. */
static void
rate_homes(const struct trial *trial, const struct nuca_builder *builder, struct outcome *outcome)
{
	for (unsigned cpu = 0; cpu < trial->steering.cpu_count; cpu++) {
		unsigned home = builder->pairing.shares[cpu].order[0];

		for (uint32_t i = 0; i < builder->count; i++)
			if (builder->records[i].home == home)
				add_mbuf(trial, cpu, builder->records[i].object, 0, outcome);
		take_means(outcome, cpu, builder->members[home]);
	}
}

static int
rate_ours(struct trial *trial, bool carved, struct outcome *outcome)
{
	struct nuca_builder *builder = nuca_builder_create(&(struct nuca_builder_conf){
		.steering = &trial->steering,
		.settings = &trial->settings,
		.shape = mbuf_shape,
		.objects = MBUFS,
		.carved = carved,
		.budget_percent = trial->settings.budget_percent,
	});
	struct nuca_backend_conf backend;
	int status = builder != NULL ? 0 : -errno;
	char *last = NULL;

	if (status == 0)
		status = nuca_builder_survey(builder, trial->memory.start, trial->memory.bytes);
	for (size_t i = 0; status == 0 && i < MBUFS; i++) {
		last = carved ? nuca_builder_carve(builder) : stock_slot(trial, i);
		if (last != NULL)
			nuca_builder_note(builder, last);
		else
			status = nuca_fail(ENOMEM, "the carved pool outgrew its memory");
	}
	if (status == 0 && (status = nuca_builder_finish(builder, &backend)) >= 0) {
		rate_homes(trial, builder, outcome);
		outcome->extra_memory =
			(double)(last - stock_slot(trial, MBUFS - 1)) / (MBUFS * SLOT);
	}
	nuca_builder_free(builder);
	return status;
}

static void
start_chart(struct results *results, const char *machine, unsigned lcores, const char *what,
	    const char *unit)
{
	char id[96] = "", title[192] = "";

	nuca_append(id, sizeof(id), "%s/%u/%s", machine, lcores, what);
	nuca_append(title, sizeof(title), "%s, %u lcores: %s", machine, lcores, what);
	results_chart(results, &(struct results_chart){.id = id,
						       .title = title,
						       .axis = RESULTS_NONE,
						       .unit = unit,
						       .simulated = true});
}

static void
chart(struct results *results, const char *machine, unsigned lcores, struct outcome *outcomes)
{
	const struct nuca_quartiles none = {0};

	start_chart(results, machine, lcores, "hot lines", "cycles");
	for (unsigned i = 0; i < METHODS; i++)
		results_point(results, method_names[i], 0,
			      nuca_quartiles_of(outcomes[i].latency, lcores), none);
	start_chart(results, machine, lcores, "packet line", "cycles");
	for (unsigned i = 0; i < METHODS; i++)
		results_point(results, method_names[i], 0,
			      nuca_quartiles_of(outcomes[i].packet_latency, lcores), none);
	start_chart(results, machine, lcores, "extra memory", "percent");
	for (unsigned i = 0; i < METHODS; i++) {
		double percent = 100 * outcomes[i].extra_memory;

		results_point(results, method_names[i], 0, nuca_quartiles_of(&percent, 1), none);
	}
}

static int
compare_methods(struct trial *trial, const char *machine, unsigned lcores, struct results *results)
{
	struct outcome outcomes[METHODS] = {0};

	describe_steering(trial, lcores);
	rate_stock(trial, false, &outcomes[STOCK]);
	rate_stock(trial, true, &outcomes[CACHE_DIRECTOR]);
	if (rate_ours(trial, false, &outcomes[DENSE]) < 0 ||
	    rate_ours(trial, true, &outcomes[CARVED]) < 0)
		return -errno;
	chart(results, machine, lcores, outcomes);
	return 0;
}

static int
simulate(struct trial *trial, const struct sim_conf *conf, struct results *results)
{
	size_t bytes =
		(size_t)MBUFS * SLOT * (100 + trial->settings.budget_percent) / 100 + 2 * HUGEPAGE;
	const struct nuca_machine *machine;
	int status;

	trial->sim = sim_create(conf);
	if (trial->sim == NULL)
		return -errno;
	machine = sim_machine(trial->sim);
	status = machine->ops->map(machine, nuca_align_up(bytes, HUGEPAGE), NUCA_PAGES_HUGE, -1,
				   &trial->memory);
	if (status == 0) {
		status = compare_methods(trial, conf->name, 2, results);
		if (status == 0)
			status = compare_methods(trial, conf->name, MAX_LCORES, results);
		machine->ops->unmap(machine, &trial->memory);
	}
	sim_free(trial->sim);
	return status;
}

static int
simulate_both(struct trial *trial, struct results *results)
{
	struct sim_conf haswell = sim_haswell(), skylake = sim_gold_6134();
	struct nuca_profile *published = nuca_profile_load("skx-18");
	int status;

	if (published != NULL && published->hash.table != NULL)
		skylake.hash = published->hash;
	else
		results_note(results,
			     "The Gold 6134 has its published masks but a generated table. To use "
			     "the published one, see `nucaslice profile show skx-18`.");
	results_note(results,
		     "%d mbufs in 2 MiB pages, policy closest-one. Each lcore's figure is the "
		     "plain mean over its mbufs; medians and quartiles are over the lcores. Extra "
		     "memory leaves out the driver's own state.",
		     MBUFS);
	status = simulate(trial, &haswell, results);
	if (status == 0)
		status = simulate(trial, &skylake, results);
	nuca_profile_free(published);
	return status;
}

static int
run(int argc, char **argv)
{
	int status = cli_parse(argc, argv, &(struct cli_syntax){0}, NULL);
	static struct trial trial;
	struct results *results;

	if (status < 0)
		return status;
	if (nuca_settings_from_env(&trial.settings) < 0)
		return -EINVAL;
	*trial.settings.tenant = '\0';
	results = results_create("layout");
	status = simulate_both(&trial, results);
	return bench_finish(results, status);
}

static const struct cli_command bench_layout = {
	.name = "bench layout",
	.summary = "Compare mbuf layouts on simulated Intel machines",
	.arguments = "[--json]",
	.help = "Lays a pool out on a simulated Xeon E5-2667 v3 and Gold 6134, as DPDK does, as `dense`\n"
		"and `carved` do, and by CacheDirector's method. It gives the latency of the hot lines\n"
		"from published tables, and the extra memory. It reads NUCASLICE_BUDGET.\n\n"
		"  --json  print JSON\n",
	.run = run,
};

CLI_REGISTER(bench_layout)
