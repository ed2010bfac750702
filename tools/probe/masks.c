/* SPDX-License-Identifier: BSD-3-Clause */
/* Recovery with published masks: pick the set that fits, and measure the table behind it. */
#include <stdlib.h>

#include "probe/labeler.h"

#define MIN_PAIRS 200
#define MIN_AGREEMENT 0.99
#define TABLE_ATTEMPTS 4
#define TESTED_STRIDE 17

/* Masks are right if two lines with one index are always in one slice, whatever the table. */
static bool
masks_fit(const struct nuca_hash *hash, const struct nuca_labeled_lines *sample)
{
	size_t size = (size_t)1 << hash->mask_count, pairs = 0, agreeing = 0;
	uint8_t *latest = malloc(size);

	if (latest == NULL)
		return false;
	memset(latest, NUCA_SLICE_UNKNOWN, size);
	for (size_t i = 0; i < NUCA_LABELED_LINES; i++) {
		uint8_t *entry = &latest[nuca_hash_index(hash, sample->addresses[i])];

		if (sample->labels[i] == NUCA_SLICE_UNKNOWN)
			continue;
		pairs += *entry != NUCA_SLICE_UNKNOWN;
		agreeing += *entry == sample->labels[i];
		*entry = sample->labels[i];
	}
	free(latest);
	return pairs >= MIN_PAIRS && (double)agreeing >= MIN_AGREEMENT * (double)pairs;
}

/*
 * Lower is better. A set with needless masks fits too, so fewer masks win. Sets that differ only in
 * address bits that the sample never varied all fit, and then the one that was published for this
 * CPU wins.
 */
static unsigned
rank_of(const struct nuca_profile *candidate, const struct nuca_cpu_id *id)
{
	return 2 * candidate->hash.mask_count + !nuca_profile_matches(candidate, id);
}

/*
 * The highest address bit up to which the sample tests every bit. Only some of the lines count,
 * because the masks could be wrong in a bit that few lines have, and still fit.
 */
static unsigned
tested_top_bit(const struct nuca_labeled_lines *sample)
{
	struct nuca_subspace varied = {0};
	unsigned bit = 6;

	for (size_t i = 0; i < NUCA_LABELED_LINES; i += TESTED_STRIDE)
		nuca_subspace_add(&varied, sample->addresses[i] ^ sample->addresses[0], 0);
	while (bit < 63 && nuca_subspace_reduce(&varied, (uint64_t)1 << bit, NULL) == 0)
		bit++;
	return bit - 1;
}

int
nuca_pick_masks(const struct nuca_machine *machine, const struct nuca_labeled_lines *sample,
		struct nuca_recovery *finding)
{
	const struct nuca_cpu_id *id = &machine->info.id;
	unsigned best = UINT32_MAX, tested = tested_top_bit(sample);

	for (unsigned i = 0; i < nuca_shipped_count(); i++) {
		struct nuca_profile *candidate = nuca_shipped_original(i);

		if (candidate == NULL)
			return nuca_set_errno(errno);
		if (rank_of(candidate, id) < best && masks_fit(&candidate->hash, sample)) {
			best = rank_of(candidate, id);
			finding->hash = candidate->hash;
			finding->hash.table = NULL;
			/* A published range holds only for the CPUs that it was published for. */
			finding->hash.top_bit = NUCA_MAX(tested, nuca_profile_matches(candidate, id)
									 ? candidate->hash.top_bit
									 : 0);
			memcpy(finding->masks_from, candidate->name, sizeof(finding->masks_from));
		}
		nuca_profile_free(candidate);
	}
	return best != UINT32_MAX ? 0 : nuca_fail(NUCA_NO_HASH, "no published masks fit");
}

/* The lines to label next, and how far through the memory the search for them has come. */
struct batch {
	const void **lines;
	uint32_t *indexes;
	uint8_t *labels;
	bool *listed; /* by index */
	size_t count, next_line;
};

static void
list_unlabeled(struct batch *batch, const struct nuca_sample_memory *memory,
	       const struct nuca_hash *hash, size_t missing)
{
	size_t end = memory->area_lines * NUCA_SAMPLE_AREAS;

	batch->count = 0;
	memset(batch->listed, 0, sizeof(bool) << hash->mask_count);
	for (; batch->count < missing && batch->next_line < end; batch->next_line++) {
		const struct nuca_area *area =
			&memory->areas[batch->next_line / memory->area_lines];
		size_t line = batch->next_line % memory->area_lines;
		uint64_t address = nuca_area_address(area, line);
		uint32_t index = nuca_hash_index(hash, address);

		if (hash->table[index] != NUCA_SLICE_UNKNOWN || batch->listed[index] ||
		    !nuca_hash_covers(hash, address))
			continue;
		batch->listed[index] = true;
		batch->lines[batch->count] = nuca_area_line(area, line);
		batch->indexes[batch->count++] = index;
	}
}

static int
label_until_full(struct nuca_labeler *labeler, const struct nuca_sample_memory *memory,
		 struct nuca_hash *hash, struct batch *batch)
{
	size_t missing = (size_t)1 << hash->mask_count;

	memset(hash->table, NUCA_SLICE_UNKNOWN, missing);
	for (unsigned attempt = 0; attempt < TABLE_ATTEMPTS && missing > 0; attempt++) {
		int error;

		list_unlabeled(batch, memory, hash, missing);
		if (attempt == 0 && batch->count < missing)
			return nuca_fail(NUCA_NO_HASH,
					 "too little memory lies in the masks' range");
		error = nuca_label_lines(labeler, "Measuring the hash's table", batch->lines,
					 batch->count, batch->labels);
		if (error != 0)
			return error;
		for (size_t i = 0; i < batch->count; i++) {
			hash->table[batch->indexes[i]] = batch->labels[i];
			missing -= batch->labels[i] != NUCA_SLICE_UNKNOWN;
		}
	}
	if (missing > 0)
		return nuca_fail(NUCA_INCONCLUSIVE,
				 "%zu entries of the hash's table could not be measured", missing);
	return 0;
}

int
nuca_fill_table(struct nuca_labeler *labeler, const struct nuca_sample_memory *memory,
		struct nuca_hash *hash)
{
	size_t size = (size_t)1 << hash->mask_count;
	struct batch batch = {
		.lines = calloc(size, sizeof(void *)),
		.indexes = calloc(size, sizeof(uint32_t)),
		.labels = calloc(size, 1),
		.listed = calloc(size, sizeof(bool)),
	};
	int error;

	hash->table = malloc(size);
	if (hash->table && batch.lines && batch.indexes && batch.labels && batch.listed)
		error = label_until_full(labeler, memory, hash, &batch);
	else
		error = nuca_fail(ENOMEM, "no memory for the hash's table");
	free((void *)batch.lines);
	free(batch.indexes);
	free(batch.labels);
	free(batch.listed);
	return error;
}
