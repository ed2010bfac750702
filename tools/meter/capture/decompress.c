/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A compressed file is a series of members, which zstd and lz4 call frames. Each is recognised by
 * its magic number, and gets a fresh decoder from its format's library.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "meter/capture/stream.h"

#define MAGIC_BYTES 4
#define GZIP_ONLY 16
#define LEGACY_BLOCK (8 * NUCA_MIB)

enum step {
	STEP_MORE,
	STEP_ENDED, /* the member is complete */
	STEP_FAILED,
};

struct decoder {
	struct byte_stream input;
	bool input_ended;
	const struct codec *codec; /* of the latest member */
	enum step state;
	size_t made; /* by the latest step */
	struct {
		z_stream gzip;
		bz_stream bzip2;
		lzma_stream xz;
		ZSTD_DCtx *zstd;
		LZ4F_dctx *lz4;
		size_t lz4_hint;
		bool legacy;
	} member; /* all zero until the member's first step */
};

static uint32_t
leading_word(const struct byte_stream *input)
{
	uint32_t word;

	memcpy(&word, input->at, sizeof(word));
	return le32toh(word);
}

static enum step
step_gzip(struct decoder *decoder, uint8_t *into)
{
	z_stream *gzip = &decoder->member.gzip;
	int status;

	if (gzip->state == NULL && inflateInit2(gzip, GZIP_ONLY + MAX_WBITS) != Z_OK)
		return STEP_FAILED;
	gzip->next_in = decoder->input.at;
	gzip->avail_in = (unsigned)stream_held(&decoder->input);
	gzip->next_out = into;
	gzip->avail_out = STREAM_CHUNK;
	status = inflate(gzip, Z_NO_FLUSH);
	decoder->input.at = gzip->next_in;
	decoder->made = STREAM_CHUNK - gzip->avail_out;
	if (status == Z_OK || status == Z_BUF_ERROR)
		return STEP_MORE;
	return status == Z_STREAM_END ? STEP_ENDED : STEP_FAILED;
}

static enum step
step_bzip2(struct decoder *decoder, uint8_t *into)
{
	bz_stream *bzip2 = &decoder->member.bzip2;
	int status;

	if (bzip2->state == NULL && BZ2_bzDecompressInit(bzip2, 0, 0) != BZ_OK)
		return STEP_FAILED;
	bzip2->next_in = (char *)decoder->input.at;
	bzip2->avail_in = (unsigned)stream_held(&decoder->input);
	bzip2->next_out = (char *)into;
	bzip2->avail_out = STREAM_CHUNK;
	status = BZ2_bzDecompress(bzip2);
	decoder->input.at = (const uint8_t *)bzip2->next_in;
	decoder->made = STREAM_CHUNK - bzip2->avail_out;
	return status == BZ_OK ? STEP_MORE : status == BZ_STREAM_END ? STEP_ENDED : STEP_FAILED;
}

/* xz has its own rules for padding between members, so liblzma takes the whole file as one. */
static enum step
step_xz(struct decoder *decoder, uint8_t *into)
{
	lzma_stream *xz = &decoder->member.xz;
	lzma_ret status;

	if (xz->internal == NULL &&
	    lzma_stream_decoder(xz, UINT64_MAX, LZMA_CONCATENATED) != LZMA_OK)
		return STEP_FAILED;
	xz->next_in = decoder->input.at;
	xz->avail_in = stream_held(&decoder->input);
	xz->next_out = into;
	xz->avail_out = STREAM_CHUNK;
	status = lzma_code(xz, decoder->input_ended ? LZMA_FINISH : LZMA_RUN);
	decoder->input.at = xz->next_in;
	decoder->made = STREAM_CHUNK - xz->avail_out;
	return status == LZMA_OK ? STEP_MORE : status == LZMA_STREAM_END ? STEP_ENDED : STEP_FAILED;
}

static enum step
step_zstd(struct decoder *decoder, uint8_t *into) /* NOLINT(readability-non-const-parameter) */
{
	ZSTD_inBuffer from = {decoder->input.at, stream_held(&decoder->input), 0};
	ZSTD_outBuffer to = {into, STREAM_CHUNK, 0};
	size_t status;

	if (decoder->member.zstd == NULL && (decoder->member.zstd = ZSTD_createDCtx()) == NULL)
		return STEP_FAILED;
	status = ZSTD_decompressStream(decoder->member.zstd, &to, &from);
	decoder->input.at += from.pos;
	decoder->made = to.pos;
	return status == 0 ? STEP_ENDED : ZSTD_isError(status) ? STEP_FAILED : STEP_MORE;
}

static enum step
step_lz4(struct decoder *decoder, uint8_t *into)
{
	size_t taken = stream_held(&decoder->input), status;

	if (decoder->member.lz4 == NULL &&
	    LZ4F_createDecompressionContext(&decoder->member.lz4, LZ4F_VERSION) != 0)
		return STEP_FAILED;
	/* A failing call reports no output, so it is never given more than one block's input. */
	taken = NUCA_MIN(taken, NUCA_MAX(decoder->member.lz4_hint, 1));
	decoder->made = STREAM_CHUNK;
	status = decoder->member.lz4_hint = LZ4F_decompress(
		decoder->member.lz4, into, &decoder->made, decoder->input.at, &taken, NULL);
	decoder->input.at += taken;
	return status == 0 ? STEP_ENDED : LZ4F_isError(status) ? STEP_FAILED : STEP_MORE;
}

/* `lz4 -l` writes blocks, each after its length, up to the file's end or the next magic number. */
static enum step
step_legacy_lz4(struct decoder *decoder, uint8_t *into)
{
	struct byte_stream *input = &decoder->input;
	uint32_t length;
	int made;

	input->at += decoder->member.legacy ? 0 : MAGIC_BYTES;
	decoder->member.legacy = true;
	if (stream_held(input) < sizeof(length))
		return decoder->input_ended ? STEP_ENDED : STEP_MORE;
	length = leading_word(input);
	if (length == 0 || length > LZ4_COMPRESSBOUND(LEGACY_BLOCK))
		return STEP_ENDED;
	if (stream_held(input) < sizeof(length) + length)
		return STEP_MORE;
	made = LZ4_decompress_safe((const char *)input->at + sizeof(length), (char *)into,
				   (int)length, LEGACY_BLOCK);
	input->at += sizeof(length) + length;
	decoder->made = (size_t)NUCA_MAX(made, 0);
	return made >= 0 ? STEP_MORE : STEP_FAILED;
}

static const struct codec {
	const char *name;
	uint32_t magic, mask;
	bool ends_in_zeros; /* its tool ignores zeros after the last member, as tapes leave them */
	enum step (*step)(struct decoder *decoder, uint8_t *into);
} codecs[] = {
	{"gzip", 0x8b1f, 0xffff, true, step_gzip},
	{"bzip2", 0x685a42, 0xffffff, true, step_bzip2},
	{"xz", 0x587a37fd, UINT32_MAX, false, step_xz},
	{"zstd", 0xfd2fb528, UINT32_MAX, false, step_zstd},
	{"zstd or lz4", 0x184d2a50, 0xfffffff0, false, step_zstd}, /* a frame that both skip */
	{"lz4", 0x184d2204, UINT32_MAX, false, step_lz4},
	{"lz4", 0x184c2102, UINT32_MAX, false, step_legacy_lz4},
};

static const struct codec *
find_codec(const struct byte_stream *input)
{
	for (size_t i = 0; i < NUCA_COUNT(codecs) && stream_held(input) >= MAGIC_BYTES; i++)
		if ((leading_word(input) & codecs[i].mask) == codecs[i].magic)
			return &codecs[i];
	return NULL;
}

/* Each library takes a decoder that was never started. */
static void
free_member(struct decoder *decoder)
{
	inflateEnd(&decoder->member.gzip);
	BZ2_bzDecompressEnd(&decoder->member.bzip2);
	lzma_end(&decoder->member.xz);
	ZSTD_freeDCtx(decoder->member.zstd);
	LZ4F_freeDecompressionContext(decoder->member.lz4);
	memset(&decoder->member, 0, sizeof(decoder->member));
}

static int
fill_input(struct decoder *decoder, size_t bytes)
{
	int status = decoder->input_ended ? -ENODATA : stream_fill(&decoder->input, bytes);

	decoder->input_ended = status == -ENODATA;
	return decoder->input_ended ? 0 : status;
}

static int
damaged_data(struct decoder *decoder, const char *how)
{
	decoder->state = STEP_FAILED;
	return nuca_fail(EBADMSG, "the compressed data is cut off or damaged (%s %s)",
			 decoder->codec->name, how);
}

/*
 * Returns 1 at a member, and 0 at the end of the file. Anything else may be a damaged member whose
 * packets are lost, so it is an error, even though bzip2 itself only warns of it.
 */
static int
find_member(struct decoder *decoder)
{
	struct byte_stream *input = &decoder->input;
	int status = fill_input(decoder, MAGIC_BYTES);
	const struct codec *codec = find_codec(input);

	if (status == 0 && codec != NULL) {
		free_member(decoder);
		decoder->codec = codec;
		decoder->state = STEP_MORE;
		return 1;
	}
	for (; status == 0 && stream_held(input) > 0; status = fill_input(decoder, 1))
		if (*input->at++ != 0 || !decoder->codec->ends_in_zeros)
			return damaged_data(decoder, "is followed by other data");
	return status;
}

/* It reads more only once a step has stalled, so that a live pipe's packets are not held back. */
static ssize_t
read_decoded(void *source, uint8_t *into)
{
	struct decoder *decoder = source;
	int status;

	for (decoder->made = 0; decoder->made == 0;) {
		size_t held;

		if (decoder->state == STEP_FAILED)
			return damaged_data(decoder, "cannot be decoded, or fails its checksum");
		if (decoder->state == STEP_ENDED && (status = find_member(decoder)) <= 0)
			return status;
		held = stream_held(&decoder->input);
		decoder->state = decoder->codec->step(decoder, into);
		if (decoder->state != STEP_MORE || decoder->made > 0 ||
		    stream_held(&decoder->input) < held)
			continue;
		if (decoder->input_ended)
			return damaged_data(decoder, "ends early");
		if ((status = fill_input(decoder, held + 1)) < 0)
			return status;
	}
	return (ssize_t)decoder->made;
}

static void
close_decoder(void *source)
{
	struct decoder *decoder = source;

	free_member(decoder);
	stream_close(&decoder->input);
	free(decoder);
}

int
stream_decompress(struct byte_stream *stream)
{
	struct decoder *decoder;

	if (find_codec(stream) == NULL)
		return 0;
	decoder = malloc(sizeof(*decoder));
	if (decoder == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	*decoder = (struct decoder){*stream, .codec = find_codec(stream)};
	*stream = (struct byte_stream){.read = read_decoded,
				       .close = close_decoder,
				       .source = decoder,
				       .longest_read = LEGACY_BLOCK};
	return 1;
}
