/* SPDX-License-Identifier: BSD-3-Clause */
/* How much a slice holds, and at which working sets each policy beats ordinary memory. */
#ifndef NUCA_WINDOWS_H
#define NUCA_WINDOWS_H

#include "measure/experiment.h"

/*
 * Measures the host, in about `budget_ms`, with the profile's hash. Replaces the profile's
 * slice_capacity, windows and notes.speedup (see docs/memory.md). With too little time or too much
 * noise there are no windows. Fails as nuca_locate_check() does, or with -ENODATA for no hash.
 * `progress` may be NULL. The calling thread is pinned meanwhile.
 */
int nuca_measure_windows(struct nuca_profile *profile, unsigned budget_ms, nuca_progress *progress,
			 void *context);

/* What one policy measured at one size. The speed-ups are paired. */
struct nuca_outcome {
	size_t bytes;
	unsigned rounds;
	struct nuca_quartiles gain;	     /* against contiguous memory */
	struct nuca_quartiles over_farthest; /* zero if that was not measured */
	double noise;	   /* how far `spread` was from contiguous memory: 0.01 is 1% */
	double unstreamed; /* the low end of its gain with no stream; 0 if not measured */
	bool fits_weakest; /* it would also fit the slices that hold least */
};

/*
 * Finds the longest run of wins among `outcomes`, which rise in size; false if there is none. With
 * `safe`, a win must also do no harm without a stream, and fit the weakest slice. `auto` needs
 * that, since it knows neither the workload nor the CPU.
 */
bool nuca_find_window(const struct nuca_outcome *outcomes, unsigned count, bool safe,
		      struct nuca_window *window);

/*
 * Reads the windows of a measured profile that hold beside streaming data, safe or not. Fills up to
 * NUCA_MAX_WINDOWS, and returns how many.
 */
unsigned nuca_streaming_windows(const struct nuca_profile *profile, struct nuca_window *windows);

#endif
