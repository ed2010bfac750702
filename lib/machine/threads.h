/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts a thread that is pinned to one CPU. */
#ifndef NUCA_THREADS_H
#define NUCA_THREADS_H

#include <pthread.h>
#include <sched.h>

static inline cpu_set_t
nuca_only_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((size_t)cpu, &set);
	return set;
}

/* The lowest CPU of a set that is not empty. */
static inline int
nuca_first_cpu(cpu_set_t set)
{
	int cpu = 0;

	while (!CPU_ISSET((size_t)cpu, &set))
		cpu++;
	return cpu;
}

/* As pthread_create(), but the thread runs only on `cpu`. Returns 0 or a negative errno. */
int nuca_start_pinned(pthread_t *thread, int cpu, void *(*run)(void *), void *argument);

#endif
