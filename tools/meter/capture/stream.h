/* SPDX-License-Identifier: BSD-3-Clause */
/* A window on the bytes of a file, decompressed if need be. */
#ifndef CAPTURE_STREAM_H
#define CAPTURE_STREAM_H

#include "meter/capture/capture.h"

struct stream_decoder;

struct stream {
	const uint8_t *at, *end; /* the window; its user advances `at` */
	uint8_t *buffer;
	size_t room;
	int fd;
	struct capture_waiter waiter;
	uint64_t file_bytes; /* 0 unless it is a regular file */
	uint64_t bytes_read;
	struct stream_decoder *decoder;
};

/* Does not take over `fd`. Messages leave out the file's name. */
void stream_open(struct stream *stream, int fd, struct capture_waiter waiter);
void stream_close(struct stream *stream);

/* Passes the window and the rest of the file through libarchive, which finds the compression. */
int stream_decompress(struct stream *stream);

/*
 * Widens the window to at least `bytes`, which may move it. -ENODATA if the data ends properly
 * before that.
 */
int stream_fill(struct stream *stream, size_t bytes);

static inline size_t
stream_held(const struct stream *stream)
{
	return (size_t)(stream->end - stream->at);
}

#endif
