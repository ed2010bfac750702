/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a file into a sliding window, through libarchive if it is compressed. */
#include "meter/capture/stream.h"

#include <archive.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough that what the kernel copies in is still in L2 when it is parsed. */
#define CHUNK (64 * NUCA_KIB)

struct stream_decoder {
	struct archive *archive;
	int read_status; /* of the last read of the file, if that failed */
	size_t held;	 /* bytes of `input` that libarchive has yet to be given */
	uint8_t input[2 * CHUNK];
};

static bool
wait_for_input(const struct stream *stream)
{
	struct pollfd input = {.fd = stream->fd, .events = POLLIN};

	for (int wait_ms = 0; poll(&input, 1, wait_ms) <= 0; wait_ms = CAPTURE_WAIT_MS)
		if (!stream->waiter.while_silent(stream->waiter.context))
			return false;
	return true;
}

static ssize_t
read_file(struct stream *stream, uint8_t *into)
{
	bool waits = stream->file_bytes == 0 && stream->waiter.while_silent != NULL;
	ssize_t got;

	do {
		if (waits && !wait_for_input(stream))
			return nuca_fail(EINTR, "interrupted");
		got = read(stream->fd, into, CHUNK);
	} while (got < 0 && waits && (errno == EAGAIN || errno == EINTR));
	if (got < 0)
		return nuca_fail(errno, "%s", strerror(errno));
	stream->bytes_read += (uint64_t)got;
	return got;
}

static la_ssize_t
feed_decoder(struct archive *archive, void *context, const void **data)
{
	struct stream *stream = context;
	struct stream_decoder *decoder = stream->decoder;
	ssize_t got = (ssize_t)decoder->held;

	(void)archive;
	if (got == 0)
		got = decoder->read_status < 0 ? decoder->read_status
					       : read_file(stream, decoder->input);
	decoder->held = 0;
	decoder->read_status = (int)NUCA_MIN(got, 0);
	*data = decoder->input;
	return got < 0 ? ARCHIVE_FATAL : got;
}

static int
decoder_failure(const struct stream_decoder *decoder)
{
	const char *cause = archive_error_string(decoder->archive);

	if (decoder->read_status < 0)
		return nuca_set_errno(-decoder->read_status);
	return nuca_fail(EBADMSG, "the compressed data is cut off or damaged (%s)",
			 cause != NULL ? cause : "it ends early");
}

static ssize_t
read_decoded(struct stream_decoder *decoder, uint8_t *into)
{
	ssize_t got = archive_read_data(decoder->archive, into, CHUNK);

	return got >= 0 ? got : decoder_failure(decoder);
}

int
stream_decompress(struct stream *stream)
{
	struct stream_decoder *decoder = stream->decoder = calloc(1, sizeof(*decoder));
	struct archive_entry *entry;

	if (decoder == NULL || (decoder->archive = archive_read_new()) == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	decoder->held = stream_held(stream);
	memcpy(decoder->input, stream->at, decoder->held);
	stream->at = stream->end;
	/* Each is named, because some of libarchive's other filters run programs. */
	archive_read_support_filter_gzip(decoder->archive);
	archive_read_support_filter_zstd(decoder->archive);
	archive_read_support_filter_xz(decoder->archive);
	archive_read_support_filter_bzip2(decoder->archive);
	archive_read_support_filter_lz4(decoder->archive);
	archive_read_support_format_raw(decoder->archive);
	archive_read_support_format_empty(decoder->archive);
	if (archive_read_open(decoder->archive, stream, NULL, feed_decoder, NULL) != ARCHIVE_OK)
		return decoder_failure(decoder);
	switch (archive_read_next_header(decoder->archive, &entry)) {
	case ARCHIVE_OK:
		return 0;
	case ARCHIVE_EOF:
		return -ENODATA;
	default:
		return decoder_failure(decoder);
	}
}

/* Moves the window to the start of a buffer that has room for `bytes` and a chunk more. */
static int
make_room(struct stream *stream, size_t bytes)
{
	size_t held = stream_held(stream);
	uint8_t *buffer = stream->buffer;

	if (bytes + CHUNK > stream->room) {
		buffer = malloc(2 * bytes + CHUNK);
		if (buffer == NULL)
			return nuca_fail(ENOMEM, "out of memory");
		stream->room = 2 * bytes + CHUNK;
	}
	if (held > 0)
		memmove(buffer, stream->at, held);
	if (buffer != stream->buffer)
		free(stream->buffer);
	stream->buffer = buffer;
	stream->at = buffer;
	stream->end = buffer + held;
	return 0;
}

int
stream_fill(struct stream *stream, size_t bytes)
{
	if (stream_held(stream) >= bytes)
		return 0;
	if (make_room(stream, bytes) < 0)
		return -ENOMEM;
	while (stream_held(stream) < bytes) {
		uint8_t *into = stream->buffer + stream_held(stream);
		ssize_t got = stream->decoder != NULL ? read_decoded(stream->decoder, into)
						      : read_file(stream, into);

		if (got < 0)
			return (int)got;
		if (got == 0)
			return nuca_fail(ENODATA, "the file is cut off");
		stream->end += got;
	}
	return 0;
}

void
stream_open(struct stream *stream, int fd, struct capture_waiter waiter)
{
	struct stat file;

	*stream = (struct stream){.fd = fd, .waiter = waiter};
	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)) {
		stream->file_bytes = (uint64_t)file.st_size;
		posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	}
}

void
stream_close(struct stream *stream)
{
	if (stream->decoder != NULL)
		archive_read_free(stream->decoder->archive);
	free(stream->decoder);
	free(stream->buffer);
}
