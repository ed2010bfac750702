/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery with no published masks. Under every known hash, the slices of one aligned block of
 * memory are those of any other with the line numbers XORed by a shift, and the shift is linear in
 * the block's address. So: label one block in full, find the shift of a few more from some of their
 * lines, and solve for what each address bit adds. An XOR-only hash needs only a page for a block.
 */
#include <stdlib.h>

#include "probe/oracle.h"

#define LINE_BITS 6
/* Shifts that give all but this share of a block the same labels are taken to change nothing. */
#define LABEL_ERRORS_ONE_IN 512
#define FRAME_SAMPLES 512
#define MIN_LEAD 3
#define MAX_FAILURES_IN_A_ROW 12

struct recovery {
	struct nuca_oracle *oracle;
	const struct nuca_stock *stock;
	size_t block_lines;
	uint64_t base; /* the address of the labelled block */
	uint8_t *labels;
	struct nuca_hash
		inside; /* from the offset in that block to its labels, with no spare mask */
	struct nuca_span solved; /* from address ^ base to inside's index */
};

static bool
is_contiguous(const struct nuca_patch *patch, size_t first, size_t lines)
{
	uint64_t start = nuca_patch_address(patch, first);

	for (size_t line = NUCA_PAGE_LINES; line < lines; line += NUCA_PAGE_LINES)
		if (nuca_patch_address(patch, first + line) != start + line * NUCA_LINE)
			return false;
	return start != 0 && start % (lines * NUCA_LINE) == 0;
}

static int
label_block_at(struct recovery *recovery, const struct nuca_patch *patch, size_t first)
{
	const void **lines = calloc(recovery->block_lines, sizeof(*lines));
	int error;

	if (lines == NULL)
		return nuca_fail(ENOMEM, "no memory for the probe");
	for (size_t line = 0; line < recovery->block_lines; line++)
		lines[line] = nuca_patch_line(patch, first + line);
	recovery->base = nuca_patch_address(patch, first);
	error = nuca_ask(recovery->oracle, "Mapping one block in full", lines,
			 recovery->block_lines, recovery->labels);
	free((void *)lines);
	return error;
}

static int
label_block(struct recovery *recovery)
{
	const struct nuca_stock *stock = recovery->stock;

	for (unsigned i = 0; i < NUCA_STOCK_PATCHES; i++)
		for (size_t first = 0; first < stock->patch_lines; first += recovery->block_lines)
			if (is_contiguous(&stock->patches[i], first, recovery->block_lines))
				return label_block_at(recovery, &stock->patches[i], first);
	return nuca_fail(NUCA_NO_HASH, "the hash is not a published one, and recovering it needs "
				       "hugepages, reserved or transparent");
}

static bool
differ(uint8_t a, uint8_t b)
{
	return a != b && a != NUCA_SLICE_UNKNOWN && b != NUCA_SLICE_UNKNOWN;
}

static bool
changes_nothing(const struct recovery *recovery, size_t shift)
{
	size_t allowed = recovery->block_lines / LABEL_ERRORS_ONE_IN, changed = 0;

	for (size_t line = 0; line < recovery->block_lines && changed <= allowed; line++)
		changed += differ(recovery->labels[line], recovery->labels[line ^ shift]);
	return changed <= allowed;
}

/* One mask for each bit of the line number that is left once the idle shifts are divided out. */
static void
find_inside_masks(struct recovery *recovery)
{
	unsigned bits = (unsigned)__builtin_ctzll(recovery->block_lines);
	struct nuca_hash *inside = &recovery->inside;
	struct nuca_span idle = {0};

	for (size_t shift = 1; shift < recovery->block_lines; shift++)
		if (nuca_span_reduce(&idle, shift, NULL) == shift &&
		    changes_nothing(recovery, shift))
			nuca_span_add(&idle, shift, 0);
	for (unsigned kept = 0; kept < bits; kept++) {
		if (idle.pivots >> kept & 1)
			continue;
		for (unsigned bit = 0; bit < bits; bit++)
			inside->masks[inside->mask_count] |=
				(nuca_span_reduce(&idle, (uint64_t)1 << bit, NULL) >> kept & 1)
				<< (bit + LINE_BITS);
		inside->mask_count++;
	}
	for (uint64_t bit = NUCA_LINE; bit < recovery->block_lines * NUCA_LINE; bit *= 2)
		nuca_span_add(&recovery->solved, bit, nuca_hash_index(inside, bit));
}

/* Lines with one index vote, by Boyer and Moore's majority count. */
static int
build_inside_table(struct recovery *recovery)
{
	struct nuca_hash *inside = &recovery->inside;
	size_t size = (size_t)1 << inside->mask_count;
	uint16_t *lead = calloc(size, sizeof(*lead));

	inside->table = malloc(size);
	if (lead == NULL || inside->table == NULL) {
		free(lead);
		return nuca_fail(ENOMEM, "no memory for the hash's table");
	}
	memset(inside->table, NUCA_SLICE_UNKNOWN, size);
	for (size_t line = 0; line < recovery->block_lines; line++) {
		uint32_t index = nuca_hash_index(inside, line * NUCA_LINE);

		if (recovery->labels[line] == NUCA_SLICE_UNKNOWN)
			continue;
		if (lead[index] == 0)
			inside->table[index] = recovery->labels[line];
		lead[index] += inside->table[index] == recovery->labels[line] ? 1 : -1;
	}
	free(lead);
	if (memchr(inside->table, NUCA_SLICE_UNKNOWN, size) != NULL)
		return nuca_fail(NUCA_INCONCLUSIVE,
				 "parts of the hash's table could not be measured");
	return 0;
}

/* The one shift that fits the labels, or -1 if none does or several do. */
static long
best_shift(const struct nuca_hash *inside, const uint32_t *indexes, const uint8_t *labels,
	   size_t count)
{
	size_t allowed = count / 64, fewest = allowed + MIN_LEAD, next = fewest;
	long best = -1;

	for (uint32_t shift = 0; shift < 1U << inside->mask_count; shift++) {
		size_t wrong = 0;

		for (size_t i = 0; i < count && wrong < next; i++)
			wrong += differ(labels[i], inside->table[indexes[i] ^ shift]);
		next = NUCA_MIN(next, NUCA_MAX(wrong, fewest));
		if (wrong < fewest) {
			fewest = wrong;
			best = shift;
		}
	}
	return fewest <= allowed && next >= fewest + MIN_LEAD ? best : -1;
}

/* A frame is `lines` contiguous lines: a whole block, or else a page. */
static int
solve_frame(struct recovery *recovery, const struct nuca_patch *patch, size_t first, size_t lines)
{
	size_t count = NUCA_MIN(lines, FRAME_SAMPLES), stretch = lines / count;
	const void *chosen[FRAME_SAMPLES];
	uint32_t indexes[FRAME_SAMPLES];
	uint8_t labels[FRAME_SAMPLES];
	long shift;
	int error;

	for (size_t i = 0; i < count; i++) {
		size_t line =
			i * stretch + nuca_random_below(&recovery->oracle->probing->sampler.random,
							(uint32_t)stretch);

		chosen[i] = nuca_patch_line(patch, first + line);
		indexes[i] = nuca_hash_index(&recovery->inside, line * NUCA_LINE);
	}
	error = nuca_ask(recovery->oracle, "Following the hash across pages", chosen, count,
			 labels);
	shift = error == 0 ? best_shift(&recovery->inside, indexes, labels, count) : -1;
	if (shift >= 0)
		nuca_span_add(&recovery->solved, nuca_patch_address(patch, first) ^ recovery->base,
			      (uint32_t)shift);
	return error;
}

/* Only frames whose address is not yet a sum of solved ones can teach anything. */
static int
solve_frames(struct recovery *recovery, size_t lines)
{
	const struct nuca_stock *stock = recovery->stock;
	unsigned failures = 0;
	int error = 0;

	for (size_t first = 0; first < stock->patch_lines; first += lines) {
		for (unsigned i = 0;
		     i < NUCA_STOCK_PATCHES && error == 0 && failures < MAX_FAILURES_IN_A_ROW;
		     i++) {
			const struct nuca_patch *patch = &stock->patches[i];
			uint64_t distance = nuca_patch_address(patch, first) ^ recovery->base;

			if (nuca_span_reduce(&recovery->solved, distance, NULL) == 0 ||
			    !is_contiguous(patch, first, lines))
				continue;
			error = solve_frame(recovery, patch, first, lines);
			failures = nuca_span_reduce(&recovery->solved, distance, NULL) == 0
					   ? 0
					   : failures + 1;
		}
	}
	return error;
}

/* The hash holds up to the first address bit that the memory never varied on its own. */
static int
write_hash(const struct recovery *recovery, struct nuca_hash *hash)
{
	size_t size = (size_t)1 << recovery->inside.mask_count;
	uint32_t base_index;
	unsigned bit;

	*hash = (struct nuca_hash){.mask_count = recovery->inside.mask_count};
	for (bit = LINE_BITS; bit < 63; bit++) {
		uint32_t index = 0;

		if (nuca_span_reduce(&recovery->solved, (uint64_t)1 << bit, &index) != 0)
			break;
		for (unsigned mask = 0; mask < hash->mask_count; mask++)
			hash->masks[mask] |= (uint64_t)(index >> mask & 1) << bit;
	}
	hash->top_bit = bit - 1;
	if (!nuca_hash_covers(hash, recovery->base))
		return nuca_fail(
			NUCA_NO_HASH,
			"the hash is not a published one, and the memory that could be mapped "
			"does not show what address bit %u does",
			bit);
	base_index = nuca_hash_index(hash, recovery->base);
	hash->table = malloc(size);
	if (hash->table == NULL)
		return nuca_fail(ENOMEM, "no memory for the hash's table");
	for (size_t index = 0; index < size; index++)
		hash->table[index] = recovery->inside.table[index ^ base_index];
	return 0;
}

int
nuca_recover_shifts(struct nuca_oracle *oracle, const struct nuca_stock *stock, size_t block_bytes,
		    struct nuca_hash *hash)
{
	struct recovery recovery = {
		.oracle = oracle,
		.stock = stock,
		.block_lines = block_bytes / NUCA_LINE,
		.labels = calloc(block_bytes / NUCA_LINE, 1),
	};
	int error = recovery.labels != NULL ? label_block(&recovery)
					    : nuca_fail(ENOMEM, "no memory for the probe");

	if (error == 0) {
		find_inside_masks(&recovery);
		error = build_inside_table(&recovery);
	}
	if (error == 0)
		error = solve_frames(&recovery, recovery.block_lines);
	if (error == 0 && recovery.block_lines > NUCA_PAGE_LINES)
		error = solve_frames(&recovery, NUCA_PAGE_LINES);
	if (error == 0 && recovery.solved.pivots < block_bytes)
		error = nuca_fail(NUCA_NO_HASH,
				  "the slices do not follow the physical addresses in any "
				  "known way, as under a hypervisor that hides itself");
	if (error == 0)
		error = write_hash(&recovery, hash);
	free(recovery.inside.table);
	free(recovery.labels);
	return error;
}
