/* SPDX-License-Identifier: BSD-3-Clause */
/* Tries each method of recovering a hash, cheapest first, until one predicts unseen lines. */
#include <stdlib.h>

#include "probe/labeler.h"

#define FITTING_AREA (32 * NUCA_MIB)
#define HELD_OUT_AREA (4 * NUCA_MIB)
#define MIN_HELD_OUT 512
#define HUGE_BLOCK (2 * NUCA_MIB)

struct attempt {
	struct nuca_labeler *labeler;
	struct nuca_sample_memory fitting, unseen;
	struct nuca_labeled_lines fitting_sample, unseen_sample;
};

static int
validate(const struct attempt *attempt, struct nuca_recovery *finding)
{
	const struct nuca_labeled_lines *sample = &attempt->unseen_sample;
	unsigned right = 0;

	finding->held_out = 0;
	for (size_t i = 0; i < NUCA_LABELED_LINES; i++) {
		if (sample->labels[i] == NUCA_SLICE_UNKNOWN ||
		    !nuca_hash_covers(&finding->hash, sample->addresses[i]))
			continue;
		finding->held_out++;
		right += nuca_hash_slice(&finding->hash, sample->addresses[i]) == sample->labels[i];
	}
	if (finding->held_out < MIN_HELD_OUT)
		return nuca_fail(NUCA_NO_HASH,
				 "the hash is known only up to address bit %u, and "
				 "most memory lies above that",
				 finding->hash.top_bit);
	finding->accuracy = (double)right / finding->held_out;
	if (finding->accuracy < attempt->labeler->min_accuracy)
		return nuca_fail(NUCA_NO_HASH,
				 "the best hash found predicts only %.1f%% of other lines",
				 100 * finding->accuracy);
	return 0;
}

/* Recovers by shifts between blocks of `block_bytes`, or by published masks if that is 0. */
static int
try_method(const struct attempt *attempt, size_t block_bytes, struct nuca_recovery *finding)
{
	struct nuca_labeler *labeler = attempt->labeler;
	int error;

	free(finding->hash.table);
	*finding = (struct nuca_recovery){0};
	if (block_bytes > 0) {
		error = nuca_recover_shifts(labeler, &attempt->fitting, block_bytes,
					    &finding->hash);
	} else {
		error = nuca_pick_masks(labeler->probing->machine, &attempt->fitting_sample,
					finding);
		if (error == 0)
			error = nuca_fill_table(labeler, &attempt->fitting, &finding->hash);
	}
	return error != 0 ? error : validate(attempt, finding);
}

/* Numbers the slices from 0: in the hardware's order if known, else as the table first has them. */
static void
renumber(struct nuca_hash *hash, bool in_order)
{
	size_t size = (size_t)1 << hash->mask_count;
	uint8_t numbers[NUCA_MAX_SLICES];

	memset(numbers, NUCA_SLICE_UNKNOWN, sizeof(numbers));
	hash->slices = 0;
	for (int label = 0; in_order && label < NUCA_MAX_SLICES; label++)
		if (memchr(hash->table, label, size) != NULL)
			numbers[label] = (uint8_t)hash->slices++;
	for (size_t index = 0; index < size; index++) {
		if (numbers[hash->table[index]] == NUCA_SLICE_UNKNOWN)
			numbers[hash->table[index]] = (uint8_t)hash->slices++;
		hash->table[index] = numbers[hash->table[index]];
	}
}

static int
try_all_methods(struct attempt *attempt, struct nuca_recovery *finding)
{
	static const size_t blocks[] = {0, NUCA_PAGE, HUGE_BLOCK};
	struct nuca_labeler *labeler = attempt->labeler;
	int error = nuca_label_sample(labeler, "Sampling lines", &attempt->fitting,
				      &attempt->fitting_sample);

	if (error == 0)
		error = nuca_label_sample(labeler, "Sampling lines to check with", &attempt->unseen,
					  &attempt->unseen_sample);
	if (error != 0)
		return error;
	for (unsigned i = 0; i < NUCA_COUNT(blocks); i++) {
		error = try_method(attempt, blocks[i], finding);
		if (error != -NUCA_NO_HASH)
			break;
	}
	if (error == 0)
		renumber(&finding->hash, labeler->numbered);
	return error;
}

int
nuca_recover(struct nuca_labeler *labeler, struct nuca_recovery *finding)
{
	struct attempt *attempt = calloc(1, sizeof(*attempt));
	int error;

	if (attempt == NULL)
		return nuca_fail(ENOMEM, "no memory for the probe");
	attempt->labeler = labeler;
	error = nuca_sample_memory_open(&attempt->fitting, labeler->probing, FITTING_AREA);
	if (error == 0)
		error = nuca_sample_memory_open(&attempt->unseen, labeler->probing, HELD_OUT_AREA);
	if (error == 0)
		error = try_all_methods(attempt, finding);
	nuca_sample_memory_close(&attempt->unseen);
	nuca_sample_memory_close(&attempt->fitting);
	free(attempt);
	return error;
}
