/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks what was measured on a simulated machine against what the machine really is. */
#ifndef TEST_TRUTH_H
#define TEST_TRUTH_H

#include "support/support.h"

#include "probe/probe.h"
#include "sim/sim.h"

/* The published hash functions, by name. Skips the test if they are not there. */
json_t *published_functions(void);
/* As much memory as the function is claimed for, in scattered pages, and four cores on a mesh. */
struct sim_conf published_machine(const char *name);

/* The CPUs 0, 1, 2 and so on. */
const int *first_cpus(void);

struct sim *must_simulate(const struct sim_conf *conf);
struct nuca_profile *must_probe(const struct sim *sim);
double sim_elapsed_ms(const struct sim *sim);

/* Fails unless `row` is the CPU's true row, but for a shift and `tolerance` cycles. */
void assert_true_row(const struct sim *sim, int cpu, const float *row, float tolerance);

/* Whether the hashes agree, up to the numbering of slices, on every address below 1 << bits. */
bool same_hash(const struct nuca_hash *truth, const struct nuca_hash *found, unsigned bits);

/*
 * The share of random addresses below 1 << bits for which the profile's latency from every CPU is
 * within `tolerance` cycles of the true one, once the mean error of that CPU's row is taken out.
 */
double share_at_right_cost(const struct sim *sim, const struct nuca_profile *profile, unsigned bits,
			   float tolerance);

#endif
