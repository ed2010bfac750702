/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Labels lines with the uncore counters. A line is flushed and read many times, and the counter of
 * its slice runs ahead (Maurice et al.). As in McCalpin's tool, an answer counts only if exactly
 * one counter does.
 */
#include "host/uncore.h"
#include "probe/labeler.h"

#define REPEATS 100
#define ENOUGH (REPEATS * 4 / 5)
#define ATTEMPTS 6

struct counting_labeler {
	struct nuca_labeler labeler; /* first, so that the callback can cast */
	struct nuca_slice_counters *counters;
	unsigned counter_count;
	const void *const *lines;
	size_t count;
	uint8_t *labels;
};

static uint8_t
only_busy_counter(const uint64_t *counts, unsigned count)
{
	unsigned busy = 0, last = 0;

	for (unsigned i = 0; i < count; i++) {
		if (counts[i] >= ENOUGH) {
			busy++;
			last = i;
		}
	}
	return busy == 1 ? (uint8_t)last : NUCA_SLICE_UNKNOWN;
}

static int
count_lines(void *context, unsigned index)
{
	const struct counting_labeler *counting = context;
	const struct nuca_machine *machine = counting->labeler.probing->machine;
	uint64_t counts[NUCA_MAX_SLICES];

	(void)index;
	memset(counting->labels, NUCA_SLICE_UNKNOWN, counting->count);
	/* A line is retried only after all the others, so that a burst of traffic has passed. */
	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		for (size_t i = 0; i < counting->count; i++) {
			int error;

			if (counting->labels[i] != NUCA_SLICE_UNKNOWN)
				continue;
			error = nuca_slice_counter_ops_of(machine)->count_lookups(
				machine, counting->counters, counting->lines[i], REPEATS, counts);
			if (error != 0)
				return error;
			counting->labels[i] = only_busy_counter(counts, counting->counter_count);
		}
	}
	return 0;
}

static int
label(struct nuca_labeler *labeler, const void *const *lines, size_t count, uint8_t *labels)
{
	struct counting_labeler *counting = (struct counting_labeler *)labeler;

	counting->lines = lines;
	counting->count = count;
	counting->labels = labels;
	return nuca_run_at(labeler->probing, 0, count_lines, counting);
}

int
nuca_recover_by_counters(struct nuca_probing *probing, struct nuca_recovery *finding)
{
	const struct nuca_machine *machine = probing->machine;
	struct counting_labeler counting = {
		.labeler = {probing, label, .numbered = true, .min_accuracy = 0.995}};
	int status = nuca_slice_counter_ops_of(machine)->open(machine, probing->cpus[0],
							      &counting.counters);

	if (status < 0)
		return status;
	counting.counter_count = (unsigned)status;
	status = nuca_recover(&counting.labeler, finding);
	finding->method = "counters";
	nuca_slice_counter_ops_of(machine)->close(counting.counters);
	return status;
}
