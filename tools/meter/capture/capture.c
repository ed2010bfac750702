/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a capture, recognises its format, and feeds that format's reader. */
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <unistd.h>

#include "meter/capture/format.h"

#define MAGIC_BYTES 4

struct nuca_label
capture_link_name(unsigned link)
{
	/* libpcap names DLT_ numbers, which differ from those in files only in this range. */
	static const char *const renumbered[] = {"ATM_RFC1483", "RAW",	  "SLIP_BSDOS",
						 "PPP_BSDOS",	"C_HDLC", "IEEE802_11",
						 "ATM_CLIP"};
	const char *name = link - 100 < NUCA_COUNT(renumbered)
				   ? renumbered[link - 100]
				   : pcap_datalink_val_to_name((int)link);
	struct nuca_label label;

	if (name == NULL && link >= DLT_USER0 && link <= DLT_USER15)
		snprintf(label.text, sizeof(label.text), "USER%u (%u)", link - DLT_USER0, link);
	else if (name == NULL)
		snprintf(label.text, sizeof(label.text), "%u", link);
	else
		snprintf(label.text, sizeof(label.text), "%s (%u)", name, link);
	return label;
}

static bool
is_capture(const struct stream *stream)
{
	return capture_is_pcapng(stream->at) || capture_is_pcap(stream->at);
}

/* A plain capture bypasses the decompressor, which would hold back the packets of a live pipe. */
static int
recognise(struct capture *capture, int fd, struct capture_waiter waiter)
{
	struct stream *stream = &capture->stream;
	int status;

	stream_open(stream, fd, waiter);
	status = stream_fill(stream, MAGIC_BYTES);
	if (status == 0 && !is_capture(stream) && (status = stream_decompress(stream)) == 0)
		status = stream_fill(stream, MAGIC_BYTES);
	if (status == -ENODATA && stream_held(stream) == 0)
		return nuca_fail(ENODATA, "the file is empty");
	if (status < 0)
		return status;
	if (!is_capture(stream))
		return capture_refuse(stream);
	if (capture_is_pcapng(stream->at)) {
		capture->take = capture_take_pcapng;
		return 0;
	}
	status = stream_fill(stream, PCAP_FILE_HEADER);
	return status < 0 ? status : capture_start_pcap(capture);
}

struct capture *
capture_open(const char *path)
{
	return capture_open_waiting(path, (struct capture_waiter){0});
}

struct capture *
capture_open_waiting(const char *path, struct capture_waiter waiter)
{
	/* A named pipe would otherwise block here until it has a writer. */
	int flags = O_RDONLY | O_CLOEXEC | (waiter.while_silent != NULL ? O_NONBLOCK : 0);
	bool standard = strcmp(path, "-") == 0;
	const char *name = standard ? "standard input" : path;
	struct capture *capture = calloc(1, sizeof(*capture));
	int status;

	if (capture == NULL)
		return nuca_fail_null(ENOMEM, "%s: out of memory", name);
	capture->own_fd = -1;
	capture->name = strdup(name);
	if (capture->name == NULL || (!standard && (capture->own_fd = open(path, flags)) < 0))
		status = nuca_fail(errno, "%s", strerror(errno));
	else
		status = recognise(capture, standard ? STDIN_FILENO : capture->own_fd, waiter);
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
	if (capture->own_fd >= 0)
		close(capture->own_fd);
	free(capture->pcapng.interfaces);
	free(capture->name);
	free(capture);
}

int
capture_read(struct capture *capture, struct capture_frame *frames, unsigned room)
{
	int status;

	while ((status = capture->take(capture, frames, room)) == 0) {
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
	const struct stream *stream = &capture->stream;

	if (stream->file_bytes == 0)
		return -1;
	return NUCA_MIN((double)stream->bytes_read / (double)stream->file_bytes, 1);
}
