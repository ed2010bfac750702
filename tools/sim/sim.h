/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulated machine, to stand in for the host wherever a struct nuca_machine is taken:
 *
 *	struct sim_conf conf = sim_gold_6134();
 *	conf.guest = true;
 *	struct sim *sim = sim_create(&conf);
 *
 * Its memory is real, and any pointer of the process has a physical address on it. Its clock is
 * not: time passes only as it works, so a test's result does not depend on the host's load.
 */
#ifndef SIM_H
#define SIM_H

#include "machine/machine.h"
#include "profile/hash.h"

struct sim_noise {
	float jitter;	/* standard deviation of one timed load, in cycles */
	float step;	/* cycles in one tick of the timer */
	float outliers; /* the share of loads that go to DRAM or are interrupted */
	float drift;	/* how far the machine's speed wanders, as a share */
	float lost; /* the share of loads that find their line in L2, when whole pages are timed */
};

/* Describes a machine. Start from a preset below, and change what the test is about. */
struct sim_conf {
	const char *name;
	struct nuca_cpu_id id;
	uint64_t seed;

	/*
	 * The hash is copied. If it has no table, it gets the identity if there are log2(slices)
	 * masks, and otherwise a random one.
	 */
	struct nuca_hash hash;
	/* [core][slice] for one LLC, copied. NULL: cores and slices sit on a generated mesh. */
	const float *latency;
	bool flat; /* every slice is as far as every other */

	/* CPUs are numbered through the cores of each LLC, then again for each further thread. */
	unsigned nodes, llcs_per_node, cores_per_llc, threads_per_core;
	struct nuca_cache l1, l2, llc;

	unsigned address_bits;	  /* each node has 1 << address_bits bytes */
	bool hugepages;		  /* map() can give physically contiguous 2 MiB */
	size_t foreign_page_size; /* contiguity of memory that did not come from map() */
	bool unprivileged;	  /* physical addresses and counters are refused */
	bool guest;		  /* the host scatters every 4 KiB page again */
	bool hidden_hypervisor;	  /* a guest that does not say so */
	unsigned move_ms;	  /* CPUs change cores this often; 0 never */
	unsigned counters;	  /* how many of the slices have a counter */
	struct sim_noise noise;
};

/* 8 slices on bits 6 to 8, on a generated ring. */
struct sim_conf sim_zen3(void);
/* Xeon E5-2667 v3: 8 slices, an XOR-only hash. */
struct sim_conf sim_haswell(void);
/* Xeon Gold 6134: 8 cores and 18 slices. The real masks, into a generated table. */
struct sim_conf sim_gold_6134(void);
/* A core for each slice, on a mesh, with generated masks and a generated non-linear table. */
struct sim_conf sim_mesh(unsigned slices, unsigned mask_count, uint64_t seed);
/*
 * A KVM guest on Ice Lake, with the noise that was recorded on one: 32 slices under a linear hash
 * that no profile has, scattered pages, no privilege, and CPUs that move every 600 ms.
 */
struct sim_conf sim_ice_lake_guest(void);
/* Two sockets of 56 cores and 56 slices, with two threads a core. */
struct sim_conf sim_two_socket_xeon(void);
/* One socket of 12 CCXs, each a sim_zen3() with an LLC of its own, and two threads a core. */
struct sim_conf sim_epyc_12_ccx(void);

struct sim;

struct sim *sim_create(const struct sim_conf *conf);
void sim_free(struct sim *sim);

const struct nuca_machine *sim_machine(const struct sim *sim);
const struct nuca_hash *sim_hash(const struct sim *sim);

/*
 * The true address, slice and latency. In a guest the address is the host's, as the cache sees it.
 */
uint64_t sim_address(const struct sim *sim, const void *pointer);
unsigned sim_slice(const struct sim *sim, const void *pointer);
float sim_latency(const struct sim *sim, int cpu, const void *pointer);
/* Cycles to each slice from where `cpu` is now. */
const float *sim_row(const struct sim *sim, int cpu);

/* The CPU that calling threads are on: 0 at first. */
void sim_set_cpu(struct sim *sim, int cpu);
/* Moves every CPU to another core of its LLC, as a host moves its guests'. */
void sim_move(struct sim *sim);
/* A real-time thread has this CPU from now on, so a task for it runs on the caller's instead. */
void sim_occupy(struct sim *sim, int cpu);
/* Whether a thread has been started on `cpu`. */
bool sim_was_disturbed(const struct sim *sim, int cpu);
void sim_wait(struct sim *sim, unsigned milliseconds);

#endif
