/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers: pinned threads that run one trial of a benchmark together. */
#ifndef NUCA_WORKERS_H
#define NUCA_WORKERS_H

#include "machine/machine.h"

/*
 * One CPU for each core that the calling thread may run on and that shares an LLC with `first`,
 * which leads the list; -1 stands for the current CPU. `cpus` has room for NUCA_MAX_CPUS. Returns
 * how many there are.
 */
int nuca_llc_cpus(const struct nuca_machine_info *info, int first, int *cpus);

struct nuca_workers;

/*
 * The calling thread becomes worker 0, on cpus[0], until it frees the workers; only it may use
 * them. The others spin between jobs, because a host tends to move a vCPU that goes idle.
 */
struct nuca_workers *nuca_workers_create(const int *cpus, unsigned count);
void nuca_workers_free(struct nuca_workers *workers);

/* Returns a time, or a negative errno. */
typedef double nuca_job(void *context, unsigned worker);

/* Runs `job` on all workers at once. Returns the mean of their times, or one of their errors. */
double nuca_workers_run(struct nuca_workers *workers, nuca_job *job, void *context);

#endif
