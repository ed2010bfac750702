/* SPDX-License-Identifier: BSD-3-Clause */
/* A sliding window on the bytes of a file, or of a decompressor. */
#ifndef CAPTURE_STREAM_H
#define CAPTURE_STREAM_H

#include <sys/types.h>

#include "meter/capture/capture.h"

/* Small enough that what a read copies in is still in L2 when it is parsed. */
#define STREAM_CHUNK (64 * NUCA_KIB)

struct byte_stream {
	const uint8_t *at, *end; /* the window; its user advances `at` */
	uint8_t *buffer;
	size_t room;
	/* Returns up to `longest_read` bytes, 0 at the end, or a negative errno. */
	ssize_t (*read)(void *source, uint8_t *into);
	void (*close)(void *source); /* may be NULL */
	void *source;
	size_t longest_read;
};

struct stream_file {
	int fd;
	struct capture_waiter waiter;
	uint64_t bytes; /* 0 unless it is a regular file */
	uint64_t bytes_read;
};

/* `file` has its descriptor and waiter set, and outlasts the stream. Messages omit its name. */
void stream_open(struct byte_stream *stream, struct stream_file *file);
void stream_close(struct byte_stream *stream);

/*
 * Widens the window to at least `bytes`, which may move it. -ENODATA if the data ends properly
 * before that.
 */
int stream_fill(struct byte_stream *stream, size_t bytes);

static inline size_t
stream_held(const struct byte_stream *stream)
{
	return (size_t)(stream->end - stream->at);
}

static inline bool
stream_is_stopped(const struct stream_file *file)
{
	return file->waiter.is_stopped != NULL && file->waiter.is_stopped();
}

/*
 * If the window starts as gzip, zstd, xz, bzip2 or lz4 does, returns 1, and otherwise 0. The stream
 * then gives the decompressed bytes: all that can be had, and then EBADMSG if the data is cut off,
 * fails a checksum, or is followed by anything but its format's padding.
 */
int stream_decompress(struct byte_stream *stream);

#endif
