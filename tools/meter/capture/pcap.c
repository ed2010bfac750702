/* SPDX-License-Identifier: BSD-3-Clause */
/* The pcap format, as pcap-savefile(5) describes it. */
#include <nucaslice/packet.h>

#include "meter/capture/format.h"

#define RECORD_HEADER 16
#define MAJOR_VERSION 2

static const struct pcap_variant {
	uint32_t magic, record_header, ns_per_tick;
} variants[] = {
	{0xa1b2c3d4, RECORD_HEADER, 1000},
	{0xa1b23c4d, RECORD_HEADER, 1},
	{0xa1b2cd34, RECORD_HEADER + 8, 1000}, /* Kuznetzov's, from old Linux and some routers */
};

static const struct pcap_variant *
find_variant(const uint8_t *magic)
{
	for (size_t i = 0; i < NUCA_COUNT(variants); i++)
		if (load_u32(magic, false) == variants[i].magic ||
		    load_u32(magic, true) == variants[i].magic)
			return &variants[i];
	return NULL;
}

bool
capture_is_pcap(const uint8_t *magic)
{
	return find_variant(magic) != NULL;
}

/* Handles a record whose length is 0 or absurd. Returns 1 for an empty frame, 0, or an error. */
static int
take_odd_record(struct capture *capture)
{
	const uint8_t *record = capture->stream.at;
	uint32_t captured = capture_u32(capture, record + 8);

	if (captured > 0)
		return nuca_fail(EBADMSG, "the file is damaged (a length of %u bytes)", captured);
	/* In files joined by `cat`, the next file's header reads as a record of length 0. */
	if (capture_is_pcap(record))
		return capture_holds(capture, PCAP_FILE_HEADER) ? capture_start_pcap(capture) : 0;
	capture->stream.at += capture->pcap.variant->record_header;
	return 1;
}

static int
take_frames(struct capture *capture, struct capture_frame *frames, unsigned room)
{
	const uint8_t *at = capture->stream.at, *end = capture->stream.end;
	const size_t header = capture->pcap.variant->record_header;
	const uint64_t ns_per_tick = capture->pcap.variant->ns_per_tick;
	const bool swapped = capture->swapped;
	size_t wanted = header;
	unsigned count = 0;

	while (count < room && (size_t)(end - at) >= header) {
		uint32_t captured = load_u32(at + 8, swapped);

		frames[count] = (struct capture_frame){
			.data = at + header,
			.captured = captured,
			.wire_length = load_u32(at + 12, swapped),
			.time_ns = load_u32(at, swapped) * SECOND_NS +
				   load_u32(at + 4, swapped) * ns_per_tick,
			.link = capture->pcap.link,
			.swapped = swapped,
		};
		if (captured == 0 || captured > CAPTURE_MAX_PACKET) {
			if (count > 0)
				break;
			capture->wanted = header;
			return take_odd_record(capture);
		}
		if ((size_t)(end - at) < header + captured) {
			wanted += captured;
			break;
		}
		at += header + captured;
		count++;
	}
	capture->stream.at = at;
	capture->wanted = wanted;
	return (int)count;
}

int
capture_start_pcap(struct capture *capture)
{
	const uint8_t *header = capture->stream.at;
	const struct pcap_variant *variant = find_variant(header);

	capture->swapped = load_u32(header, false) != variant->magic;
	if (capture_u16(capture, header + 4) != MAJOR_VERSION)
		return nuca_fail(ENOTSUP, "pcap version %u is not supported",
				 capture_u16(capture, header + 4));
	/* The upper 16 bits describe frame checksums, which IP lengths leave out anyway. */
	capture->pcap.link = (uint16_t)capture_u32(capture, header + 20);
	if (!nuca_link_supported(capture->pcap.link))
		return nuca_fail(ENOTSUP, "link type %s is not supported",
				 capture_link_name(capture->pcap.link).text);
	capture->pcap.variant = variant;
	capture->stream.at += PCAP_FILE_HEADER;
	capture->wanted = variant->record_header;
	capture->take = take_frames;
	return 0;
}
