/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a file, and keeps the window on it. */
#include "meter/capture/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static ssize_t
read_chunk(void *source, uint8_t *into)
{
	struct stream_file *file = source;
	const struct capture_waiter *waiter = &file->waiter;
	struct pollfd input = {.fd = file->fd, .events = POLLIN};
	bool waits = file->bytes == 0 && waiter->while_silent != NULL;

	for (int wait_ms = 0; !stream_is_stopped(file); wait_ms = CAPTURE_WAIT_MS) {
		ssize_t got;

		if (waits && poll(&input, 1, wait_ms) <= 0) {
			waiter->while_silent(waiter->context);
		} else if ((got = read(file->fd, into, STREAM_CHUNK)) >= 0) {
			file->bytes_read += (uint64_t)got;
			return got;
		} else if (!waits || (errno != EAGAIN && errno != EINTR)) {
			return nuca_fail(errno, "%s", strerror(errno));
		}
	}
	return nuca_fail(EINTR, "interrupted");
}

/* Moves the window to the start of a buffer that has room for `bytes` and one read more. */
static int
make_room(struct byte_stream *stream, size_t bytes)
{
	size_t held = stream_held(stream);
	uint8_t *buffer = stream->buffer;

	if (bytes + stream->longest_read > stream->room) {
		buffer = malloc(2 * bytes + stream->longest_read);
		if (buffer == NULL)
			return nuca_fail(ENOMEM, "out of memory");
		stream->room = 2 * bytes + stream->longest_read;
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
stream_fill(struct byte_stream *stream, size_t bytes)
{
	if (stream_held(stream) >= bytes)
		return 0;
	if (make_room(stream, bytes) < 0)
		return -ENOMEM;
	while (stream_held(stream) < bytes) {
		ssize_t got = stream->read(stream->source, stream->buffer + stream_held(stream));

		if (got < 0)
			return (int)got;
		if (got == 0)
			return nuca_fail(ENODATA, "the file is cut off");
		stream->end += got;
	}
	return 0;
}

void
stream_open(struct byte_stream *stream, struct stream_file *file)
{
	struct stat status;

	*stream = (struct byte_stream){
		.read = read_chunk, .source = file, .longest_read = STREAM_CHUNK};
	if (fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode)) {
		file->bytes = (uint64_t)status.st_size;
		posix_fadvise(file->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
	}
}

void
stream_close(struct byte_stream *stream)
{
	if (stream->close != NULL)
		stream->close(stream->source);
	free(stream->buffer);
}
