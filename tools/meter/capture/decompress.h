/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads gzip, zstd, xz, bzip2 and lz4 as their own tools do. */
#ifndef CAPTURE_DECOMPRESS_H
#define CAPTURE_DECOMPRESS_H

#include "meter/capture/stream.h"

/* Whether the window starts with the magic number of one of those formats. */
bool stream_is_compressed(const struct byte_stream *stream);

/*
 * From here on the stream gives the decompressed bytes: all that can be had, and then EBADMSG if
 * the data is cut off, fails a checksum, or is followed by anything but its format's padding.
 */
int stream_decompress(struct byte_stream *stream);

#endif
