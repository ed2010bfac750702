/* SPDX-License-Identifier: BSD-3-Clause */
/* Repeated timings of lines in the LLC, from the calling thread's CPU, with outliers left out. */
#ifndef NUCA_SAMPLER_H
#define NUCA_SAMPLER_H

#include "machine/machine.h"
#include "profile/hash.h"

/* For timing, a page is 4 KiB: the most that is contiguous on every machine and under any host. */
#define NUCA_PAGE ((size_t)4096)
#define NUCA_PAGE_LINES 64U
/* A column is the lines that share address bits 6 to 8. They are evicted and timed together. */
#define NUCA_COLUMNS 8U

/* The total cycles of `count` timed loads. */
struct nuca_cycle_sum {
	float sum;
	uint32_t count;
};

static inline float
nuca_cycle_mean(struct nuca_cycle_sum tally)
{
	return tally.count > 0 ? tally.sum / (float)tally.count : 0;
}

static inline void
nuca_cycle_add(struct nuca_cycle_sum *total, struct nuca_cycle_sum part)
{
	total->sum += part.sum;
	total->count += part.count;
}

/*
 * A host may back equal pages with one frame, as KSM does. Reading them would then evict nothing,
 * and writing to one would move it to other slices. So this writes to the first word of each.
 */
void nuca_make_pages_differ(const struct nuca_mapping *memory);

/* Memory to time, with the address that the cache sees for each line. */
struct nuca_area {
	const struct nuca_machine *machine;
	struct nuca_mapping mapping;
	uint64_t *frames; /* by base page; NULL until located */
};

int nuca_area_open(struct nuca_area *area, const struct nuca_machine *machine, size_t bytes,
		   enum nuca_pages pages, int node);
void nuca_area_close(struct nuca_area *area);
/* -EPERM without the privilege. */
int nuca_area_locate(struct nuca_area *area);
/* The physical address of a line if the area is located, and else its offset in the area. */
uint64_t nuca_area_address(const struct nuca_area *area, size_t line);
/* The slices of the first `count` lines. Calls nuca_area_locate() if the hash needs it. */
int nuca_area_slices(struct nuca_area *area, const struct nuca_hash *hash, size_t count,
		     uint8_t *slices);

static inline const void *
nuca_area_line(const struct nuca_area *area, size_t line)
{
	return (const char *)area->mapping.start + line * NUCA_LINE;
}

/* Threads may each work on a copy, and share its evictor. Close only the original. */
struct nuca_sampler {
	const struct nuca_machine *machine;
	struct nuca_area evictor;
	size_t evictor_bytes;
	bool write;   /* write to the lines, as struct nuca_loads can, and drop those left in L2 */
	float floor;  /* a faster load came from L2 */
	float cutoff; /* a slower load did not come from this CPU's LLC */
	float noise;  /* the standard deviation of the loads that pass the cutoff */
	uint64_t random;
};

int nuca_sampler_open(struct nuca_sampler *sampler, const struct nuca_machine *machine);
void nuca_sampler_close(struct nuca_sampler *sampler);

/* The cycles that a load from the LLC can take, below 256. All zero if none came from it. */
struct nuca_llc_range {
	float low, median, high;
};

struct nuca_llc_range nuca_llc_range_of(const float *cycles, unsigned count);

/* Sets the cutoff for this CPU, from some of `count` consecutive lines. Call it before sampling. */
void nuca_sampler_calibrate(struct nuca_sampler *sampler, const void *start, size_t count);

/* One pass over `lines`, in the order given. */
void nuca_sampler_pass(const struct nuca_sampler *sampler, const void *const *lines, unsigned count,
		       float *cycles);

static inline bool
nuca_is_llc_hit(const struct nuca_sampler *sampler, float cycles)
{
	return cycles >= sampler->floor && cycles <= sampler->cutoff;
}

/* Times each of `lines` `rounds` times, and adds to its tally. No line may be listed twice. */
int nuca_sample(struct nuca_sampler *sampler, const void *const *lines, size_t count,
		unsigned rounds, struct nuca_cycle_sum *tallies);
/* The same for consecutive lines. */
int nuca_sample_range(struct nuca_sampler *sampler, const void *start, size_t count,
		      unsigned rounds, struct nuca_cycle_sum *tallies);

/*
 * Empties this CPU's L1 and L2. Otherwise the next CPU to time the same lines would be served from
 * them, and not from the LLC.
 */
void nuca_sampler_evict(const struct nuca_sampler *sampler);

static inline uint64_t
nuca_clock(const struct nuca_machine *machine)
{
	return machine->ops->now_ns(machine);
}

static inline uint64_t
nuca_deadline(const struct nuca_machine *machine, unsigned budget_ms)
{
	return nuca_clock(machine) + (uint64_t)budget_ms * 1000000;
}

/* The cycles by which two timings of one row may differ. */
#define NUCA_ROW_NOISE 2.0F

/* Whether two rows agree, but for a shift of the whole row, which a change of clock speed gives. */
bool nuca_rows_agree(const float *first, const float *second, unsigned slices);

/* -EINVAL unless the process may run on each of `cpus`. */
int nuca_check_cpus(const struct nuca_machine *machine, const int *cpus, unsigned count);

#endif
