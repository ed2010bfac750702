/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads pcap and pcapng files, plain or compressed. libpcap is not used for this: it refuses pcapng
 * that mixes link types, takes times past 2038 for negative, and copies every packet.
 */
#ifndef CAPTURE_H
#define CAPTURE_H

#include "util/text.h"

struct capture_frame {
	const uint8_t *data;
	uint32_t captured, wire_length;
	uint64_t time_ns; /* since 1970 */
	uint16_t link;	  /* a LINKTYPE_ number */
	bool swapped;	  /* the file's byte order is not this machine's */
};

struct capture;

#define CAPTURE_WAIT_MS 100

/* Lets a caller go on working while a pipe has nothing to read, and give up. It may be zeroed. */
struct capture_waiter {
	/* Called at once, then every CAPTURE_WAIT_MS and after a signal. */
	void (*while_silent)(void *context);
	/* Asked before each read, even among skipped blocks. True fails the call with EINTR. */
	bool (*is_stopped)(void);
	void *context;
};

/*
 * "-" is standard input. A pcap file whose link type the parser does not know is refused here. In
 * pcapng each interface has its own, which the caller sees in the frames.
 */
struct capture *capture_open(const char *path, struct capture_waiter waiter);
void capture_close(struct capture *capture);

/*
 * Up to `room` frames, whose data stays valid until the next call. It waits only while it has none.
 * Returns their number, 0 at the end, or a negative errno, with the file's name and the packet's
 * number in the message. All whole packets before an error are delivered first.
 */
int capture_read(struct capture *capture, struct capture_frame *frames, unsigned room);

/* The path, or "standard input". */
const char *capture_name(const struct capture *capture);

/* The part of the file that has been read, from 0 to 1. Negative for a pipe. */
double capture_progress(const struct capture *capture);

/* Such as "IEEE802_11 (105)". */
struct nuca_label capture_link_name(unsigned link);

#endif
