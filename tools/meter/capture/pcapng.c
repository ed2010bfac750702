/* SPDX-License-Identifier: BSD-3-Clause */
/* The pcapng format: sections, each with its own byte order and interfaces, made of blocks. */
#include <stdlib.h>

#include "meter/capture/format.h"

#define BLOCK_SECTION 0x0a0d0d0a
#define BLOCK_INTERFACE 1
#define BLOCK_OLD_PACKET 2
#define BLOCK_SIMPLE_PACKET 3
#define BLOCK_PACKET 6
#define BLOCK_FRAME 12 /* type and length before the body, and the length again after it */
#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define MAJOR_VERSION 1
#define OPTION_END 0
#define OPTION_RESOLUTION 9
#define OPTION_OFFSET 14
#define MAX_INTERFACES (1U << 20)

struct body {
	const uint8_t *at;
	uint32_t length;
};

bool
capture_is_pcapng(const uint8_t *magic)
{
	return load_u32(magic, false) == BLOCK_SECTION;
}

static int
damaged(const char *how)
{
	return nuca_fail(EBADMSG, "the file is damaged (%s)", how);
}

static int
read_section(struct capture *capture, struct body body)
{
	if (body.length < 16)
		return damaged("a short section header");
	if (capture_u16(capture, body.at + 4) != MAJOR_VERSION)
		return nuca_fail(ENOTSUP, "pcapng version %u is not supported",
				 capture_u16(capture, body.at + 4));
	capture->pcapng.interface_count = 0;
	return 0;
}

/* `code` gives the tick as a negative power of ten, or of two if its top bit is set. */
static int
set_resolution(struct capture_interface *interface, uint8_t code)
{
	uint64_t base = code & 0x80 ? 2 : 10, ticks = 1;

	for (unsigned power = code & 0x7f; power > 0; power--)
		if (__builtin_mul_overflow(ticks, base, &ticks))
			return damaged("an impossible time resolution");
	interface->ticks_per_second = ticks;
	interface->ns_per_tick = SECOND_NS % ticks == 0 ? SECOND_NS / ticks : 0;
	return 0;
}

static int
read_options(const struct capture *capture, struct body rest, struct capture_interface *interface)
{
	while (rest.length >= 4 && capture_u16(capture, rest.at) != OPTION_END) {
		uint32_t code = capture_u16(capture, rest.at);
		uint32_t length = capture_u16(capture, rest.at + 2);
		uint32_t step = 4 + (uint32_t)nuca_align_up(length, 4);
		uint64_t seconds;

		if (step > rest.length)
			return damaged("an option longer than its block");
		if (code == OPTION_RESOLUTION && length == 1 &&
		    set_resolution(interface, rest.at[4]) < 0)
			return -EBADMSG;
		if (code == OPTION_OFFSET && length == sizeof(seconds)) {
			memcpy(&seconds, rest.at + 4, sizeof(seconds));
			seconds = capture->swapped ? __builtin_bswap64(seconds) : seconds;
			interface->offset_ns = seconds * SECOND_NS; /* wraps if negative */
		}
		rest = (struct body){rest.at + step, rest.length - step};
	}
	return 0;
}

static int
read_interface(struct capture *capture, struct body body)
{
	struct capture_interface interface = {.ticks_per_second = 1000000, .ns_per_tick = 1000};
	struct capture_interface *all = capture->pcapng.interfaces;
	uint32_t count = capture->pcapng.interface_count;

	if (body.length < 8)
		return damaged("a short interface block");
	if (count == MAX_INTERFACES)
		return nuca_fail(E2BIG, "more than %u interfaces", MAX_INTERFACES);
	interface.link = capture_u16(capture, body.at);
	interface.snap_length = capture_u32(capture, body.at + 4);
	if (read_options(capture, (struct body){body.at + 8, body.length - 8}, &interface) < 0)
		return -EBADMSG;
	if ((count & (count - 1)) == 0)
		all = reallocarray(all, NUCA_MAX(2 * count, 1), sizeof(*all));
	if (all == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	all[count] = interface;
	capture->pcapng.interfaces = all;
	capture->pcapng.interface_count++;
	return 0;
}

static uint64_t
ticks_to_ns(const struct capture_interface *interface, uint64_t ticks)
{
	if (interface->ns_per_tick != 0)
		return interface->offset_ns + ticks * interface->ns_per_tick;
	return interface->offset_ns +
	       (uint64_t)((__uint128_t)ticks * SECOND_NS / interface->ticks_per_second);
}

static int
read_packet(struct capture *capture, uint32_t type, struct body body, struct capture_frame *frame)
{
	uint32_t header = type == BLOCK_SIMPLE_PACKET ? 4 : 20, id = 0;
	const struct capture_interface *interface;

	if (body.length < header)
		return damaged("a short packet block");
	if (type != BLOCK_SIMPLE_PACKET)
		id = type == BLOCK_PACKET ? capture_u32(capture, body.at)
					  : capture_u16(capture, body.at);
	if (id >= capture->pcapng.interface_count)
		return damaged("a packet from an interface that was not described");
	interface = &capture->pcapng.interfaces[id];

	frame->data = body.at + header;
	frame->wire_length = capture_u32(capture, body.at + header - 4);
	frame->link = interface->link;
	frame->swapped = capture->swapped;
	if (type == BLOCK_SIMPLE_PACKET) {
		/* It has no time of its own, so it keeps that of the packet before it. */
		frame->captured = NUCA_MIN(frame->wire_length, body.length - header);
		if (interface->snap_length != 0)
			frame->captured = NUCA_MIN(frame->captured, interface->snap_length);
	} else {
		frame->captured = capture_u32(capture, body.at + 12);
		capture->pcapng.latest_ns =
			ticks_to_ns(interface, (uint64_t)capture_u32(capture, body.at + 4) << 32 |
						       capture_u32(capture, body.at + 8));
	}
	frame->time_ns = capture->pcapng.latest_ns;
	return frame->captured <= body.length - header ? 1
						       : damaged("a packet longer than its block");
}

static bool
is_needed(uint32_t type)
{
	return type == BLOCK_PACKET || type == BLOCK_SIMPLE_PACKET || type == BLOCK_OLD_PACKET ||
	       type == BLOCK_INTERFACE || type == BLOCK_SECTION;
}

/* Blocks that we do not need may be of any size, so they are skipped without being held whole. */
static bool
finish_skipping(struct capture *capture)
{
	uint32_t step = (uint32_t)NUCA_MIN(capture->pcapng.to_skip, stream_held(&capture->stream));

	capture->stream.at += step;
	capture->pcapng.to_skip -= step;
	capture->wanted = 1;
	return capture->pcapng.to_skip == 0;
}

/* Returns 1 for a packet, 0 for another block, and -EAGAIN if the window is too short. */
static int
take_block(struct capture *capture, struct capture_frame *frame)
{
	const uint8_t *block;
	uint32_t type, length;
	struct body body;
	int status;

	if (!finish_skipping(capture) || !capture_holds(capture, BLOCK_FRAME))
		return -EAGAIN;
	block = capture->stream.at;
	type = capture_u32(capture, block);
	if (type == BLOCK_SECTION) {
		capture->swapped = load_u32(block + 8, false) != BYTE_ORDER_MAGIC;
		if (capture_u32(capture, block + 8) != BYTE_ORDER_MAGIC)
			return damaged("a section of no known byte order");
	}
	length = capture_u32(capture, block + 4);
	if (length < BLOCK_FRAME || length % 4 != 0 ||
	    (is_needed(type) && length > CAPTURE_MAX_PACKET))
		return damaged("an impossible block length");
	if (!is_needed(type)) {
		capture->pcapng.to_skip = length;
		return 0;
	}
	if (!capture_holds(capture, length))
		return -EAGAIN;
	if (capture_u32(capture, block + length - 4) != length)
		return damaged("a block whose two lengths differ");

	body = (struct body){block + 8, length - BLOCK_FRAME};
	if (type == BLOCK_SECTION)
		status = read_section(capture, body);
	else if (type == BLOCK_INTERFACE)
		status = read_interface(capture, body);
	else
		status = read_packet(capture, type, body, frame);
	if (status >= 0)
		capture->stream.at += length;
	return status;
}

int
capture_take_pcapng(struct capture *capture, struct capture_frame *frames, unsigned room)
{
	unsigned count = 0;

	while (count < room) {
		int status = take_block(capture, &frames[count]);

		/* A bad block stays in the window, so the next call meets it again. */
		if (status < 0)
			return count > 0 || status == -EAGAIN ? (int)count : status;
		count += (unsigned)status;
	}
	return (int)count;
}
