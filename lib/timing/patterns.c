/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the patterns that a process has learnt, and lets one thread at a time use them. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "timing/pattern_steps.h"

/* A failure is remembered, so that pools or threads that start together do not each wait for it. */
#define RETRY_MS 10000
#define ROW_ATTEMPTS 32
#define ROW_PATIENCE_MS 100

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Another thread may hold the lock during a fork. It leaves nothing half done that matters. */
static void
reset_lock(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void
watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_lock);
}

static void
release_memory(struct nuca_patterns *patterns)
{
	nuca_area_close(&patterns->reference);
	nuca_sampler_close(&patterns->pass.sampler);
}

/* The reference pages are shared, because a fork would move private ones when they are written. */
static void
learn(struct nuca_patterns *patterns, const struct nuca_machine *machine,
      const struct nuca_timing_limits *limits)
{
	int error;

	patterns->retry_ns = 0;
	error = nuca_sampler_open(&patterns->pass.sampler, machine);
	if (error == 0)
		error = nuca_area_open(&patterns->reference, machine, NUCA_PASS_PAGES * NUCA_PAGE,
				       NUCA_PAGES_SHARED, patterns->node);
	if (error == 0)
		error = nuca_learn_patterns(patterns, limits);
	patterns->error = -error;
	if (error == 0)
		return;
	snprintf(patterns->reason, sizeof(patterns->reason), "%s", nuca_last_error());
	patterns->retry_ns = error == -ETIME ? 0 : nuca_deadline(machine, RETRY_MS);
	release_memory(patterns);
}

static struct nuca_patterns *
entry_for(struct nuca_machine *machine, int node)
{
	struct nuca_patterns *patterns = machine->patterns;

	while (patterns != NULL && patterns->node != node)
		patterns = patterns->next;
	if (patterns != NULL)
		return patterns;
	patterns = calloc(1, sizeof(*patterns));
	if (patterns == NULL)
		return nuca_fail_null(ENOMEM, "no memory for page patterns");
	patterns->node = node;
	patterns->error = EAGAIN;
	patterns->next = machine->patterns;
	return machine->patterns = patterns;
}

struct nuca_patterns *
nuca_patterns_get(const struct nuca_machine *machine, const struct nuca_timing_limits *limits)
{
	struct nuca_patterns *patterns;

	if (nuca_check_cpus(machine, limits->cpus, limits->cpu_count) < 0)
		return NULL;
	pthread_mutex_lock(&lock);
	patterns = entry_for((struct nuca_machine *)machine,
			     machine->info.node_count > 1 ? machine->info.cpus[limits->cpus[0]].node
							  : -1);
	if (patterns != NULL && patterns->error != 0 && nuca_clock(machine) >= patterns->retry_ns)
		learn(patterns, machine, limits);
	if (patterns != NULL && patterns->error != 0)
		patterns = nuca_fail_null(patterns->error, "%s", patterns->reason);
	pthread_mutex_unlock(&lock);
	return patterns;
}

void
nuca_patterns_forget(struct nuca_machine *machine)
{
	while (machine->patterns != NULL) {
		struct nuca_patterns *patterns = machine->patterns;

		machine->patterns = patterns->next;
		release_memory(patterns);
		free(patterns);
	}
}

int
nuca_patterns_locate(struct nuca_patterns *patterns, const void *start, size_t count,
		     const struct nuca_timing_limits *limits, uint8_t *slices)
{
	static const struct nuca_timing_limits unlimited = {.deadline_ns = UINT64_MAX};
	size_t first = (uintptr_t)start % NUCA_PAGE / NUCA_LINE;
	size_t pages = (first + count + NUCA_PAGE_LINES - 1) / NUCA_PAGE_LINES;
	uint16_t *forms = calloc(pages + 1, sizeof(*forms));
	int error;

	memset(slices, NUCA_SLICE_UNKNOWN, count);
	if (forms == NULL)
		return nuca_fail(ENOMEM, "no memory for page patterns");
	pthread_mutex_lock(&lock);
	error = nuca_match_pages(patterns, (const char *)start - first * NUCA_LINE, pages,
				 limits != NULL ? limits : &unlimited, forms);
	pthread_mutex_unlock(&lock);
	for (size_t line = first; line < first + count; line++) {
		unsigned form = forms[line / NUCA_PAGE_LINES];

		if (form != NUCA_NO_FORM)
			slices[line - first] = patterns->table[form ^ line % NUCA_PAGE_LINES];
	}
	free(forms);
	return error;
}

struct row_job {
	struct nuca_patterns *patterns;
	uint64_t deadline_ns;
	int cpu;
	float *row;
};

/* A row is trusted when two passes agree, so that a move during one cannot spoil it. */
static int
time_row(void *context, unsigned index)
{
	const struct row_job *job = context;
	const struct nuca_machine *machine = job->patterns->reference.machine;
	unsigned slices = job->patterns->slices;
	float earlier[NUCA_MAX_SLICES] = {0};
	bool has_earlier = false;

	(void)index;
	for (unsigned attempt = 0; attempt < ROW_ATTEMPTS; attempt++) {
		if (nuca_check_deadline(job->patterns, job->deadline_ns) < 0)
			return -ETIME;
		if (!nuca_time_reference(job->patterns, job->row) ||
		    machine->ops->current_cpu(machine) != job->cpu)
			continue;
		if (has_earlier && nuca_rows_agree(earlier, job->row, slices)) {
			for (unsigned slice = 0; slice < slices; slice++)
				job->row[slice] = (job->row[slice] + earlier[slice]) / 2;
			return 0;
		}
		memcpy(earlier, job->row, slices * sizeof(*earlier));
		has_earlier = true;
	}
	return nuca_fail(EAGAIN, "CPU %d is too busy to be timed", job->cpu);
}

/* The CPUs take turns, because they all write to the same reference pages. */
int
nuca_patterns_rows(struct nuca_patterns *patterns, const struct nuca_timing_limits *limits,
		   float *rows)
{
	const struct nuca_machine *machine = patterns->reference.machine;
	int error = nuca_check_cpus(machine, limits->cpus, limits->cpu_count);

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < limits->cpu_count && error == 0; i++) {
		struct row_job job = {patterns, limits->deadline_ns, limits->cpus[i], NULL};

		job.row = rows + i * patterns->slices;
		error = machine->ops->run(machine, &job.cpu, 1,
					  nuca_deadline(machine, ROW_PATIENCE_MS), time_row, &job);
	}
	pthread_mutex_unlock(&lock);
	return error;
}
