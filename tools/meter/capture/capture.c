/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a capture, recognises its format, and feeds that format's reader. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "meter/capture/format.h"

#define MAGIC_BYTES 4
/* Downloads sometimes compress a file that is compressed already. */
#define MAX_COMPRESSIONS 3

static int
recognise(struct capture *capture)
{
	struct byte_stream *stream = &capture->stream;
	int status;

	stream_open(stream, &capture->file);
	status = stream_fill(stream, MAGIC_BYTES);
	for (unsigned i = 0;
	     i < MAX_COMPRESSIONS && status == 0 && (status = stream_decompress(stream)) > 0; i++)
		status = stream_fill(stream, MAGIC_BYTES);
	if (status == -ENODATA && stream_held(stream) == 0)
		return nuca_fail(ENODATA, "the file is empty");
	if (status < 0)
		return status;
	if (capture_is_pcapng(stream->at)) {
		capture->take = capture_take_pcapng;
		return 0;
	}
	if (!capture_is_pcap(stream->at))
		return capture_refuse(stream);
	status = stream_fill(stream, PCAP_FILE_HEADER);
	return status < 0 ? status : capture_start_pcap(capture);
}

struct capture *
capture_open(const char *path, struct capture_waiter waiter)
{
	/* A named pipe would otherwise block here until it has a writer. */
	int flags = O_RDONLY | O_CLOEXEC | (waiter.while_silent != NULL ? O_NONBLOCK : 0);
	bool standard = strcmp(path, "-") == 0;
	const char *name = standard ? "standard input" : path;
	struct capture *capture = calloc(1, sizeof(*capture));
	int status;

	if (capture == NULL)
		return nuca_fail_null(ENOMEM, "%s: out of memory", name);
	capture->file = (struct stream_file){.fd = standard ? dup(STDIN_FILENO) : open(path, flags),
					     .waiter = waiter};
	if (capture->file.fd < 0 || (capture->name = strdup(name)) == NULL)
		status = nuca_fail(errno, "%s", strerror(errno));
	else
		status = recognise(capture);
	if (status == 0)
		return capture;
	capture_close(capture);
	return nuca_fail_null(-status, "%s: %s", name, nuca_last_error());
}

void
capture_close(struct capture *capture)
{
	if (capture == NULL)
		return;
	stream_close(&capture->stream);
	if (capture->file.fd >= 0)
		close(capture->file.fd);
	free(capture->pcapng.interfaces);
	free(capture->name);
	free(capture);
}

int
capture_read(struct capture *capture, struct capture_frame *frames, unsigned room)
{
	int status;

	while ((status = capture->take(capture, frames, room)) == 0) {
		/* A few compressed bytes can hold gigabytes of blocks that are skipped. */
		if (stream_is_stopped(&capture->file))
			return nuca_fail(EINTR, "interrupted");
		status = stream_fill(&capture->stream, capture->wanted);
		if (status == -ENODATA && stream_held(&capture->stream) == 0 &&
		    capture->pcapng.to_skip == 0)
			return 0;
		if (status < 0)
			break;
	}
	if (status < 0)
		return nuca_fail(-status, "%s: %s at packet %" PRIu64, capture->name,
				 nuca_last_error(), capture->packets + 1);
	capture->packets += (unsigned)status;
	return status;
}

const char *
capture_name(const struct capture *capture)
{
	return capture->name;
}

double
capture_progress(const struct capture *capture)
{
	const struct stream_file *file = &capture->file;

	return file->bytes > 0 ? NUCA_MIN((double)file->bytes_read / (double)file->bytes, 1) : -1;
}
