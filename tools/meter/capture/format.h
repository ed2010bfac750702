/* SPDX-License-Identifier: BSD-3-Clause */
/* What the readers of the two file formats share. */
#ifndef CAPTURE_FORMAT_H
#define CAPTURE_FORMAT_H

#include <string.h>

#include "meter/capture/capture.h"
#include "meter/capture/stream.h"
#include "meter/clock.h"

/* Far above BIG TCP's 512 KiB. A longer packet is taken for a damaged length. */
#define CAPTURE_MAX_PACKET (16 * NUCA_MIB)

struct capture_interface {
	uint16_t link;
	uint32_t snap_length;
	uint64_t ticks_per_second;
	uint64_t ns_per_tick; /* 0 unless it is a whole number */
	uint64_t offset_ns;
};

/*
 * Takes frames from the stream's window, without reading from the file. Returns their number, or a
 * negative errno if there is an error before the first. It sets `wanted` to the size of window that
 * its next record needs.
 */
typedef int capture_format(struct capture *capture, struct capture_frame *frames, unsigned room);

struct capture {
	struct byte_stream stream;
	capture_format *take;
	size_t wanted;
	uint64_t packets;
	bool swapped;
	char *name;
	struct stream_file file;

	struct {
		const struct pcap_variant *variant;
		uint16_t link;
	} pcap;
	struct {
		struct capture_interface *interfaces;
		uint32_t interface_count;
		uint32_t to_skip; /* bytes left of a block that is being skipped */
		uint64_t latest_ns;
	} pcapng;
};

#define PCAP_FILE_HEADER 24
bool capture_is_pcap(const uint8_t *magic);
/* Expects the file header in the window. */
int capture_start_pcap(struct capture *capture);

bool capture_is_pcapng(const uint8_t *magic);
capture_format capture_take_pcapng;

/* Fails with a message that names the format of what is in the stream, if it can. */
int capture_refuse(struct byte_stream *stream);

static inline uint16_t
capture_u16(const struct capture *capture, const uint8_t *at)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return capture->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t
load_u32(const uint8_t *at, bool swapped)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return swapped ? __builtin_bswap32(value) : value;
}

static inline uint32_t
capture_u32(const struct capture *capture, const uint8_t *at)
{
	return load_u32(at, capture->swapped);
}

/* Whether the window holds `bytes`. If not, capture_read() will fill it that far. */
static inline bool
capture_holds(struct capture *capture, size_t bytes)
{
	capture->wanted = bytes;
	return stream_held(&capture->stream) >= bytes;
}

#endif
