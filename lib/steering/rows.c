/* SPDX-License-Identifier: BSD-3-Clause */
/* Gets each CPU's row of latencies: from the profile, from a recent timing, or by timing now. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "steering/steps.h"
#include "timing/timing.h"

/* How long a timed row is reused. A host leaves a vCPU in place for a few seconds. */
#define REMEMBER_NS 500000000
#define FRESH_NS 100000000

struct memo {
	uint64_t fingerprint, timed_at_ns;
	bool confirmed;
	float row[NUCA_MAX_SLICES];
};

/* Taken only with trylock, because a fork may have copied it while another thread held it. */
static pthread_mutex_t memo_lock = PTHREAD_MUTEX_INITIALIZER;
static struct memo memos[NUCA_MAX_CPUS];

static uint64_t
fingerprint_of(const struct nuca_hash *hash)
{
	uint64_t print = hash->slices;

	if (hash->patterns != NULL)
		return (uintptr_t)hash->patterns;
	for (unsigned i = 0; i < hash->mask_count; i++)
		print = print * 0x100000001b3 + hash->masks[i];
	for (size_t i = 0; i < (size_t)1 << hash->mask_count; i++)
		print = print * 0x100000001b3 + hash->table[i];
	return print;
}

static bool
recall(int cpu, uint64_t fingerprint, unsigned slices, float *row, bool *confirmed)
{
	const struct memo *memo = &memos[cpu];
	bool known;

	if (pthread_mutex_trylock(&memo_lock) != 0)
		return false;
	known = memo->fingerprint == fingerprint && nuca_now_ns() - memo->timed_at_ns < REMEMBER_NS;
	if (known) {
		memcpy(row, memo->row, slices * sizeof(*row));
		*confirmed &= memo->confirmed;
	}
	pthread_mutex_unlock(&memo_lock);
	return known;
}

static void
remember(int cpu, uint64_t fingerprint, unsigned slices, const float *row, bool confirmed)
{
	if (pthread_mutex_trylock(&memo_lock) != 0)
		return;
	memos[cpu] = (struct memo){fingerprint, nuca_now_ns(), confirmed, {0}};
	memcpy(memos[cpu].row, row, slices * sizeof(*row));
	pthread_mutex_unlock(&memo_lock);
}

/* The CPUs whose rows have to be timed, and the `places` of those rows in the table. */
struct missing {
	int cpus[NUCA_MAX_CPUS];
	unsigned places[NUCA_MAX_CPUS], count;
	uint64_t fingerprint;
	bool remembers; /* only for the real machine, as simulated ones differ from each other */
};

static int
time_missing(struct nuca_steering *steering, const struct nuca_profile *profile,
	     const struct missing *missing, unsigned budget_ms)
{
	unsigned slices = profile->hash.slices;
	uint64_t started_ns = nuca_clock(steering->machine);
	bool confirmed = false;
	float *rows;
	int status;

	if (budget_ms == 0)
		return nuca_fail(ETIME,
				 "CPU %d has no latency row, and NUCASLICE_TIMING_MS leaves "
				 "no time to measure one",
				 missing->cpus[0]);
	rows = calloc((size_t)missing->count * slices, sizeof(*rows));
	if (rows == NULL)
		return nuca_fail(ENOMEM, "no memory for the latency table");
	status = nuca_time_slices(steering->machine, &profile->hash, missing->cpus, missing->count,
				  budget_ms, rows, &confirmed);
	nuca_steering_spend(steering, started_ns);
	for (unsigned i = 0; status >= 0 && i < missing->count; i++) {
		const float *row = &rows[i * slices];

		/* A stale row is a better guess than a timing that showed only noise. */
		if (!confirmed && profile->latency[missing->cpus[i]] != NULL)
			row = profile->latency[missing->cpus[i]];
		memcpy(&steering->rows[missing->places[i] * slices], row, slices * sizeof(*row));
		if (missing->remembers)
			remember(missing->cpus[i], missing->fingerprint, slices, row, confirmed);
	}
	free(rows);
	return status < 0 ? status : confirmed;
}

int
nuca_steering_fill_rows(struct nuca_steering *steering, const struct nuca_profile *profile,
			unsigned budget_ms, bool fresh)
{
	struct missing missing = {
		.fingerprint = fingerprint_of(&profile->hash),
		.remembers = steering->machine == nuca_machine_host(),
	};
	unsigned slices = profile->hash.slices;
	bool stale = profile->ranking_moves && budget_ms > 0, confirmed = true;
	int status;

	for (unsigned i = 0; i < steering->cpu_count; i++) {
		int cpu = steering->cpus[i];
		float *row = &steering->rows[i * slices];

		if (profile->latency[cpu] != NULL && !stale) {
			memcpy(row, profile->latency[cpu], slices * sizeof(*row));
		} else if (fresh || !missing.remembers ||
			   !recall(cpu, missing.fingerprint, slices, row, &confirmed)) {
			missing.cpus[missing.count] = cpu;
			missing.places[missing.count++] = i;
		}
	}
	status = missing.count > 0 ? time_missing(steering, profile, &missing, budget_ms) : 1;
	return status <= 0 ? status : confirmed;
}

void
nuca_steering_refresh_rows(struct nuca_steering *steering)
{
	if (!steering->by_patterns || !steering->machine->info.guest ||
	    nuca_clock(steering->machine) - steering->rows_ns < FRESH_NS)
		return;
	nuca_steering_fill_rows(steering, steering->profile, steering->timing_ms, true);
	steering->rows_ns = nuca_clock(steering->machine);
}
