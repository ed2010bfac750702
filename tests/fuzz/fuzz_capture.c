/* SPDX-License-Identifier: BSD-3-Clause */
/* The capture reader, with its decompressors. Input: a file. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <nucaslice/packet.h>

#include "meter/capture/capture.h"

/* A small compressed input may hold a great many packets, which would only waste time. */
#define MAX_READS 200

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *
as_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0) {
		fd = memfd_create("capture", 0);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	if (pwrite(fd, data, size, 0) != (ssize_t)size || ftruncate(fd, (off_t)size) != 0)
		abort();
	return path;
}

static void
use(const struct capture_frame *frame)
{
	struct nuca_packet packet;

	if (frame->captured > 0)
		(void)*(const volatile uint8_t *)&frame->data[frame->captured - 1];
	nuca_packet_parse(frame->link, frame->data, frame->captured, frame->wire_length, &packet);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct capture *capture = capture_open(as_file(data, size), (struct capture_waiter){0});
	struct capture_frame frames[3];
	int count = capture != NULL;

	for (int reads = 0; count > 0 && reads < MAX_READS; reads++) {
		count = capture_read(capture, frames, NUCA_COUNT(frames));
		for (int i = 0; i < count; i++)
			use(&frames[i]);
	}
	capture_close(capture);
	return 0;
}
