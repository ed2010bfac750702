/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery of a hash that reads physical addresses. A labeler tells which lines share a slice, by
 * counters or by timing. The steps that are declared here work with either kind.
 */
#ifndef NUCA_LABELER_H
#define NUCA_LABELER_H

#include "probe/steps.h"

/* The most lines that a labeler is asked about at once. */
#define NUCA_LABELER_BATCH 2048

struct nuca_labeler {
	struct nuca_probing *probing;
	/* Gives each line a label, the same for lines of one slice, or NUCA_SLICE_UNKNOWN. */
	int (*label)(struct nuca_labeler *labeler, const void *const *lines, size_t count,
		     uint8_t *labels);
	/* The labels are the hardware's numbers, and so the same in every run. */
	bool numbered;
	double min_accuracy;
};

/* As labeler->label(), in batches, with progress. */
int nuca_label_lines(struct nuca_labeler *labeler, const char *stage, const void *const *lines,
		     size_t count, uint8_t *labels);

#define NUCA_SAMPLE_AREAS 8

/*
 * Memory to draw lines from, with known physical addresses. It has pages of every kind, because
 * they come from different parts of physical memory.
 */
struct nuca_sample_memory {
	struct nuca_area areas[NUCA_SAMPLE_AREAS];
	size_t area_lines; /* a power of two */
};

int nuca_sample_memory_open(struct nuca_sample_memory *memory, const struct nuca_probing *probing,
			    size_t area_bytes);
void nuca_sample_memory_close(struct nuca_sample_memory *memory);

#define NUCA_LABELED_LINES 4096

/* Lines from all over the sample memory, with their physical addresses and their labels. */
struct nuca_labeled_lines {
	const void *lines[NUCA_LABELED_LINES];
	uint64_t addresses[NUCA_LABELED_LINES];
	uint8_t labels[NUCA_LABELED_LINES];
};

int nuca_label_sample(struct nuca_labeler *labeler, const char *stage,
		      const struct nuca_sample_memory *memory, struct nuca_labeled_lines *sample);

/* Picks the shipped masks under which lines of one index share a label. Leaves the table NULL. */
int nuca_pick_masks(const struct nuca_machine *machine, const struct nuca_labeled_lines *sample,
		    struct nuca_recovery *finding);
/* Fills the table by labelling one line of each index. */
int nuca_fill_table(struct nuca_labeler *labeler, const struct nuca_sample_memory *memory,
		    struct nuca_hash *hash);

/* Recovers masks and table, if each aligned `block_bytes` is a permutation of every other. */
int nuca_recover_shifts(struct nuca_labeler *labeler, const struct nuca_sample_memory *memory,
			size_t block_bytes, struct nuca_hash *hash);

/* Tries all of the above, and validates the result. The caller sets finding->method. */
int nuca_recover(struct nuca_labeler *labeler, struct nuca_recovery *finding);

#endif
