/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated machine's clock, CPUs, timer and counters. */
#include <math.h>

#include "sim/state.h"

#define L1_CYCLES 4
#define L2_CYCLES 14
#define DRAM_CYCLES 220
#define INTERRUPT_CYCLES 5000

/* What work costs on the clock, close to what it costs on a real machine. */
#define THREAD_NS 50000
#define TIMED_LOAD_NS 80
#define EVICTION_NS 3
#define SWEEP_NS 20 /* for each line of the evictor, when whole pages are timed */
#define WRITE_NS 20
#define LOOKUP_NS 120
#define COUNTER_READ_NS 1000

static uint64_t
now_ns(const struct nuca_machine *machine)
{
	struct sim *sim = sim_enter(machine);
	uint64_t now = sim->now_ns;

	sim_leave(sim);
	return now;
}

static void
sleep_ms(const struct nuca_machine *machine, unsigned milliseconds)
{
	sim_wait((struct sim *)machine, milliseconds);
}

static int
current_cpu(const struct nuca_machine *machine)
{
	struct sim *sim = sim_enter(machine);
	int cpu = sim->cpu;

	sim_leave(sim);
	return cpu;
}

/* Runs the tasks in turn, and sets the clock back for each, so that they seem to run at once. */
static int
run(const struct nuca_machine *machine, const int *cpus, unsigned count, uint64_t deadline_ns,
    nuca_task *task, void *context)
{
	struct sim *sim = sim_enter(machine);
	uint64_t start = sim->now_ns, end = start;
	int caller = sim->cpu, error = 0;

	(void)deadline_ns;
	for (unsigned i = 0; i < count && error == 0; i++) {
		if ((unsigned)cpus[i] >= machine->info.cpu_count) {
			error = nuca_fail(EINVAL, "cannot run on CPU %d", cpus[i]);
			break;
		}
		sim->disturbed[cpus[i]] = true;
		sim->cpu = sim->occupied[cpus[i]] ? caller : cpus[i];
		sim->now_ns = start + (uint64_t)(i + 1) * THREAD_NS;
		error = task(context, i);
		end = NUCA_MAX(end, sim->now_ns);
	}
	sim->cpu = caller;
	sim->now_ns = end;
	sim_leave(sim);
	return error;
}

static float
timer_step(const struct nuca_machine *machine)
{
	return ((const struct sim *)machine)->conf.noise.step;
}

/*
 * The machine's relative speed now. It drifts as the sum of two sine waves: one slower than any
 * measurement, and one about as fast as a round of timing.
 */
static float
speed(const struct sim *sim)
{
	double ms = (double)sim->now_ns / 1e6;

	return 1 +
	       sim->conf.noise.drift * (float)(0.7 * sin(ms / 53 + sim->cpu) + 0.3 * sin(ms * 2.9));
}

/* Turns true latencies into what a noisy, coarse timer makes of them. */
static void
observe(struct sim *sim, float *cycles, unsigned count)
{
	const float step = sim->conf.noise.step, per_step = 1 / step, scale = speed(sim);
	const uint32_t outliers = (uint32_t)(sim->conf.noise.outliers * (1 << 24));
	uint64_t random = sim->random;

	for (unsigned i = 0; i < count; i++) {
		uint64_t bits = nuca_random(&random);
		float phase = (float)(uint16_t)(bits >> 16) / 0x10000;
		float seen = cycles[i] * scale + sim->jitters[bits % SIM_JITTERS];

		if (bits >> 40 < outliers)
			seen += bits >> 32 & 7 ? DRAM_CYCLES : INTERRUPT_CYCLES;
		/* The offset makes the cast round down, which is far faster than floorf(). */
		cycles[i] = (float)((int)(seen * per_step + phase + 1024) - 1024) * step;
	}
	sim->random = random;
}

/* The latency of the level that the lines were pushed to, or 0 for the LLC. */
static float
level_cycles(const struct sim *sim, const struct nuca_loads *loads)
{
	if (loads->flush)
		return DRAM_CYCLES;
	if (loads->evictor_bytes < 2 * sim->conf.l1.bytes)
		return L1_CYCLES;
	return loads->evictor_bytes < 2 * sim->conf.l2.bytes ? L2_CYCLES : 0;
}

static void
time_loads(const struct nuca_machine *machine, const struct nuca_loads *loads, float *cycles)
{
	struct sim *sim = sim_enter(machine);
	const float *row = sim_row(sim, sim->cpu);
	float level = level_cycles(sim, loads);
	/* Prefetchers fetch far fewer lines early when only some of a page are timed. */
	double lost = sim->conf.noise.lost / (loads->whole_pages ? 1 : 8);
	unsigned columns = 0;

	for (unsigned i = 0; i < loads->count; i++) {
		const void *line = loads->lines[i];

		cycles[i] = level > 0 ? level : row[sim_slice_locked(sim, line)];
		columns |= 1U << ((uintptr_t)line / NUCA_LINE % 8);
	}
	observe(sim, cycles, loads->count);
	for (unsigned i = 0; level == 0 && lost > 0 && i < loads->count; i++)
		if (nuca_random_unit(&sim->random) < lost)
			cycles[i] = L2_CYCLES;
	sim->now_ns += (uint64_t)loads->count * (TIMED_LOAD_NS + (loads->write ? WRITE_NS : 0)) +
		       loads->evictor_bytes / NUCA_LINE / 8 *
			       (loads->whole_pages ? SWEEP_NS : EVICTION_NS) *
			       (unsigned)__builtin_popcount(columns);
	sim_leave(sim);
}

static int
open_counters(const struct nuca_machine *machine, int cpu, struct nuca_slice_counters **counters)
{
	const struct sim_conf *conf = &((const struct sim *)machine)->conf;

	(void)cpu;
	*counters = NULL;
	if (conf->counters == 0 || conf->guest)
		return nuca_fail(ENODEV, "the simulated machine has no uncore counters");
	if (conf->unprivileged)
		return nuca_fail(EPERM, "the uncore counters need root or CAP_PERFMON");
	return (int)conf->counters;
}

/* Other traffic reaches every counter, and now and then a burst of it outdoes the polled line. */
static int
count_lookups(const struct nuca_machine *machine, struct nuca_slice_counters *counters,
	      const void *line, unsigned repeats, uint64_t *counts)
{
	struct sim *sim = sim_enter(machine);
	unsigned boxes = sim->conf.counters, slice = sim_slice_locked(sim, line);

	(void)counters;
	for (unsigned box = 0; box < boxes; box++)
		counts[box] = nuca_random_below(&sim->random, 8 + repeats / 8);
	if (slice < boxes)
		counts[slice] += repeats;
	if (nuca_random_unit(&sim->random) < 2 * sim->conf.noise.outliers)
		counts[nuca_random_below(&sim->random, boxes)] +=
			nuca_random_below(&sim->random, 4 * repeats);
	sim->now_ns += (uint64_t)repeats * LOOKUP_NS + 2 * (uint64_t)boxes * COUNTER_READ_NS;
	sim_leave(sim);
	return 0;
}

static void
close_counters(struct nuca_slice_counters *counters)
{
	(void)counters;
}

const struct nuca_machine_ops sim_ops = {
	.map = sim_map,
	.unmap = sim_unmap,
	.physical = sim_physical,
	.now_ns = now_ns,
	.sleep_ms = sleep_ms,
	.current_cpu = current_cpu,
	.run = run,
	.timer_step = timer_step,
	.time_loads = time_loads,
};

const struct nuca_slice_counter_ops sim_counter_ops = {
	.open = open_counters,
	.count_lookups = count_lookups,
	.close = close_counters,
};

const float *
sim_row(const struct sim *sim, int cpu)
{
	struct sim *locked = sim_enter(&sim->machine);
	uint64_t moves = sim->moves, cores = sim->conf.cores_per_llc, core;

	if (sim->conf.move_ms != 0)
		moves += sim->now_ns / 1000000 / sim->conf.move_ms;
	sim_leave(locked);
	/* A long stride, so that a move lands far from where the CPU was. */
	core = ((uint64_t)sim->machine.info.cpus[cpu].core + moves * ((cores - 1) / 2 | 1)) % cores;
	return sim->latency + core * sim->conf.hash.slices;
}

float
sim_latency(const struct sim *sim, int cpu, const void *pointer)
{
	return sim_row(sim, cpu)[sim_slice(sim, pointer)];
}

void
sim_set_cpu(struct sim *sim, int cpu)
{
	sim_enter(&sim->machine)->cpu = cpu;
	sim_leave(sim);
}

void
sim_move(struct sim *sim)
{
	sim_enter(&sim->machine)->moves++;
	sim_leave(sim);
}

void
sim_occupy(struct sim *sim, int cpu)
{
	sim_enter(&sim->machine)->occupied[cpu] = true;
	sim_leave(sim);
}

bool
sim_was_disturbed(const struct sim *sim, int cpu)
{
	struct sim *locked = sim_enter(&sim->machine);
	bool disturbed = sim->disturbed[cpu];

	sim_leave(locked);
	return disturbed;
}

void
sim_wait(struct sim *sim, unsigned milliseconds)
{
	sim_enter(&sim->machine)->now_ns += (uint64_t)milliseconds * 1000000;
	sim_leave(sim);
}
