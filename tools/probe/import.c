/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads hashes in McCalpin's format and in that of Slice+Slice Baby. Both give a base sequence of
 * 2^k slices and k masks that permute it: slice = base[(line number mod 2^k) ^ parities]. Adding
 * address bit 6 + i to mask i folds the line number into the parities, and the base sequence is
 * then our table as it stands.
 */
#include "probe/import.h"

#include <stdlib.h>

#include "util/file.h"
#include "util/text.h"

#define LINE_BITS 6
#define BLANKS " \t\r,"

/* Words, set apart by spaces or commas, in lines. */
struct scanner {
	const char *source, *at;
	unsigned line;
	char word[32];
};

static int
blame(const struct scanner *scanner)
{
	return nuca_fail(errno, "%s:%u: %s", scanner->source, scanner->line, nuca_last_error());
}

#define refuse(scanner, ...) (nuca_fail(EINVAL, __VA_ARGS__), blame(scanner))

static bool
line_has_more(struct scanner *scanner)
{
	scanner->at += strspn(scanner->at, BLANKS);
	return *scanner->at != '\n' && *scanner->at != '\0';
}

/* Moves to the next word, on whatever line. */
static bool
text_has_more(struct scanner *scanner)
{
	for (; !line_has_more(scanner) && *scanner->at == '\n'; scanner->at++)
		scanner->line++;
	return *scanner->at != '\0';
}

static int
take_word(struct scanner *scanner, const char *what)
{
	size_t length;

	if (!text_has_more(scanner))
		return refuse(scanner, "the file ends before the %s", what);
	length = strcspn(scanner->at, BLANKS "\n");
	if (length >= sizeof(scanner->word))
		return refuse(scanner, "%s: '%.30s...' is too long", what, scanner->at);
	memcpy(scanner->word, scanner->at, length);
	scanner->word[length] = '\0';
	scanner->at += length;
	return 0;
}

static int
take_number(struct scanner *scanner, const char *what, unsigned min, unsigned max, unsigned *out)
{
	if (take_word(scanner, what) < 0)
		return -EINVAL;
	return nuca_parse_unsigned(what, scanner->word, min, max, out) < 0 ? blame(scanner) : 0;
}

/* Reads one line of masks. */
static int
take_masks(struct scanner *scanner, struct nuca_hash *hash)
{
	do {
		if (hash->mask_count == NUCA_MAX_MASKS)
			return refuse(scanner, "more than %d masks", NUCA_MAX_MASKS);
		if (take_word(scanner, "masks") < 0)
			return -EINVAL;
		if (nuca_parse_hex("mask", scanner->word, &hash->masks[hash->mask_count++]) < 0)
			return blame(scanner);
	} while (line_has_more(scanner));
	return 0;
}

static int
make_table(struct nuca_hash *hash, size_t size)
{
	hash->table = calloc(size, 1);
	return hash->table != NULL ? 0 : nuca_fail(ENOMEM, "no memory for the table");
}

/* The rest of the text, which must be a slice below `limit` for each index. */
static int
take_base_sequence(struct scanner *scanner, unsigned limit, struct nuca_hash *hash)
{
	size_t size = (size_t)1 << hash->mask_count, count = 0;

	if (make_table(hash, size) < 0)
		return -ENOMEM;
	for (; text_has_more(scanner); count++) {
		unsigned slice = 0;

		if (take_number(scanner, "slice", 0, limit - 1, &slice) < 0)
			return -EINVAL;
		if (count < size)
			hash->table[count] = (uint8_t)slice;
		hash->slices = NUCA_MAX(hash->slices, slice + 1);
	}
	if (count != size)
		return nuca_fail(EINVAL,
				 "%s: the base sequence has %zu entries, but the masks are for %zu",
				 scanner->source, count, size);
	if (hash->slices > size)
		return nuca_fail(EINVAL, "%s: %zu entries are too few for %u slices",
				 scanner->source, size, hash->slices);
	for (unsigned i = 0; i < hash->mask_count; i++)
		hash->masks[i] ^= (uint64_t)1 << (LINE_BITS + i);
	return 0;
}

/* McCalpin's mask file opens with two numbers on a line; every other file opens with one. */
static bool
opens_with_two_words(struct scanner scanner)
{
	return take_word(&scanner, "numbers") == 0 && line_has_more(&scanner);
}

/* The lowest and highest address bit; then masks, of which the unused are zero. */
static int
read_mccalpin_masks(struct scanner *scanner, struct nuca_hash *hash)
{
	unsigned low_bit = LINE_BITS;

	if (take_number(scanner, "lowest address bit", LINE_BITS, LINE_BITS + NUCA_MAX_MASKS,
			&low_bit) < 0 ||
	    take_number(scanner, "highest address bit", low_bit, 63, &hash->top_bit) < 0)
		return -EINVAL;
	do {
		if (take_masks(scanner, hash) < 0)
			return -EINVAL;
	} while (text_has_more(scanner));
	if (hash->mask_count < low_bit - LINE_BITS)
		return nuca_fail(EINVAL,
				 "%s: has %u masks, but its lowest address bit calls for %u",
				 scanner->source, hash->mask_count, low_bit - LINE_BITS);
	while (hash->mask_count > low_bit - LINE_BITS)
		if (hash->masks[--hash->mask_count] != 0)
			return nuca_fail(EINVAL, "%s: mask %u must be 0 when the lowest bit is %u",
					 scanner->source, hash->mask_count, low_bit);
	return 0;
}

static int
read_mccalpin(struct scanner *pair, struct nuca_hash *hash)
{
	bool second_is_masks = opens_with_two_words(pair[1]);

	if (opens_with_two_words(pair[0]) == second_is_masks)
		return nuca_fail(EINVAL, "%s and %s: not one PermSelectMasks and one BaseSequence",
				 pair[0].source, pair[1].source);
	if (read_mccalpin_masks(&pair[second_is_masks], hash) < 0)
		return -EINVAL;
	return take_base_sequence(&pair[!second_is_masks], NUCA_MAX_SLICES, hash);
}

/* With no base sequence the parities are the slice number. */
static int
use_identity_table(const struct scanner *scanner, struct nuca_hash *hash)
{
	if (hash->slices != 1U << hash->mask_count)
		return nuca_fail(EINVAL, "%s: %u slices from %u masks need a base sequence",
				 scanner->source, hash->slices, hash->mask_count);
	if (make_table(hash, hash->slices) < 0)
		return -ENOMEM;
	for (unsigned slice = 0; slice < hash->slices; slice++)
		hash->table[slice] = (uint8_t)slice;
	return 0;
}

/* A line each: the slice count, the address width, the masks and perhaps a base sequence. */
static int
read_slice_baby(struct scanner *scanner, struct nuca_hash *hash)
{
	unsigned width = 0;

	if (opens_with_two_words(*scanner) ||
	    take_number(scanner, "slice count", 2, NUCA_MAX_SLICES, &hash->slices) < 0 ||
	    take_number(scanner, "address width", LINE_BITS + 1, 64, &width) < 0)
		return nuca_fail(EINVAL,
				 "%s: does not open with a slice count and an address width, as "
				 "Slice+Slice Baby's files do; McCalpin's are imported in pairs",
				 scanner->source);
	hash->top_bit = width - 1;
	if (take_masks(scanner, hash) < 0)
		return -EINVAL;
	if (!text_has_more(scanner))
		return use_identity_table(scanner, hash);
	return take_base_sequence(scanner, hash->slices, hash);
}

static bool
same_masks(const struct nuca_hash *a, const struct nuca_hash *b)
{
	return a->mask_count == b->mask_count &&
	       memcmp(a->masks, b->masks, a->mask_count * sizeof(*a->masks)) == 0;
}

/* Equal masks do not make equal hashes: those for 6 and 10 slices differ only in their tables. */
static bool
same_table(const struct nuca_profile *shipped, const struct nuca_hash *hash)
{
	const char *checksum = nuca_profile_note(shipped, "source", "table_checksum");
	size_t size = (size_t)1 << hash->mask_count;

	if (shipped->hash.slices != hash->slices)
		return false;
	if (shipped->hash.table != NULL)
		return memcmp(shipped->hash.table, hash->table, size) == 0;
	return strtoull(checksum, NULL, 16) == nuca_checksum(hash->table, size);
}

/*
 * If `imported` is a shipped hash, frees it and returns the shipped profile with the imported
 * table. Otherwise returns `imported`.
 */
static struct nuca_profile *
recognise(struct nuca_profile *imported)
{
	char similar[sizeof(imported->name)] = "";

	for (unsigned i = 0; i < nuca_shipped_count(); i++) {
		struct nuca_profile *shipped = nuca_shipped_original(i);

		if (shipped == NULL) {
			nuca_profile_free(imported);
			return NULL;
		}
		if (same_masks(&shipped->hash, &imported->hash)) {
			if (same_table(shipped, &imported->hash)) {
				free(shipped->hash.table);
				shipped->hash.table = imported->hash.table;
				imported->hash.table = NULL;
				nuca_profile_free(imported);
				return shipped;
			}
			memcpy(similar, shipped->name, sizeof(similar));
		}
		nuca_profile_free(shipped);
	}
	if (*similar != '\0')
		nuca_log(NUCA_LOG_WARNING,
			 "these are the masks of %s, but not its published table; check that they "
			 "belong together",
			 similar);
	return imported;
}

static int
check_count(unsigned count)
{
	if (count < 1 || count > NUCA_IMPORT_MAX_FILES)
		return nuca_fail(EINVAL, "a hash is imported from one file or two, not %u", count);
	return 0;
}

struct nuca_profile *
nuca_import_texts(const struct nuca_import_text *texts, unsigned count)
{
	struct scanner scanners[NUCA_IMPORT_MAX_FILES] = {0};
	struct nuca_profile *profile;

	if (check_count(count) < 0 || (profile = nuca_profile_create(NUCA_IMPORT_NAME)) == NULL)
		return NULL;
	for (unsigned i = 0; i < count; i++)
		scanners[i] =
			(struct scanner){.source = texts[i].source, .at = texts[i].text, .line = 1};
	if ((count == 1 ? read_slice_baby : read_mccalpin)(scanners, &profile->hash) < 0) {
		nuca_profile_free(profile);
		return NULL;
	}
	return recognise(profile);
}

struct nuca_profile *
nuca_import_files(const char *const *paths, unsigned count)
{
	struct nuca_import_text texts[NUCA_IMPORT_MAX_FILES];
	struct nuca_profile *profile = NULL;
	unsigned read = 0;

	if (check_count(count) < 0)
		return NULL;
	for (; read < count; read++) {
		texts[read].source = paths[read];
		texts[read].text = nuca_read_text(paths[read], NUCA_PROFILE_MAX_BYTES);
		if (texts[read].text == NULL)
			break;
	}
	if (read == count)
		profile = nuca_import_texts(texts, count);
	while (read > 0)
		free((char *)texts[--read].text);
	return profile;
}
