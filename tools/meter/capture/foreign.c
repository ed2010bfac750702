/* SPDX-License-Identifier: BSD-3-Clause */
/* Names the link types, and the formats that we do not read, with how to convert each. */
#include <pcap/pcap.h>

#include "meter/capture/format.h"

#define EDITCAP "editcap -F pcapng FILE out.pcapng"
#define MAGIC(text) text, sizeof(text) - 1

static const struct foreign_format {
	const char *name, *command;
	size_t offset;
	const char *magic;
	size_t length;
} formats[] = {
	{"a snoop capture", EDITCAP, 0, MAGIC("snoop\0\0\0")},
	{"a Microsoft Network Monitor capture", EDITCAP, 0, MAGIC("GMBU")},
	{"a Microsoft Network Monitor capture", EDITCAP, 0, MAGIC("RTSS")},
	{"an OmniPeek capture", EDITCAP, 0, MAGIC("\177ver")},
	{"a zip archive", "unzip FILE", 0, MAGIC("PK\3\4")},
	{"a 7-Zip archive", "7z x FILE", 0, MAGIC("7z\xbc\xaf\x27\x1c")},
	{"a tar archive", "tar -xf FILE", 257, MAGIC("ustar")},
	/* Its first event, after the header of its first buffer, is a 64-bit system event. */
	{"a Windows event trace (ETL)", "etl2pcapng FILE out.pcapng", 0x4a, MAGIC("\2\xc0")},
};

/* ERF has no magic number, but its first record has a known type and a length that fits. */
static bool
is_erf(const uint8_t *at, size_t held)
{
	unsigned type = held >= 16 ? at[8] & 0x7f : 0, length, wire;

	if (type == 0 || type > 29)
		return false;
	length = (unsigned)at[10] << 8 | at[11];
	wire = (unsigned)at[14] << 8 | at[15];
	return length >= 16 && wire > 0 && length <= wire + 64 && at[12] == 0 && at[13] == 0;
}

int
capture_refuse(struct byte_stream *stream)
{
	const struct foreign_format erf = {.name = "an Endace ERF capture", .command = EDITCAP};
	const struct foreign_format *found = NULL;

	/* A shorter file is judged by what it has. */
	stream_fill(stream, 512);
	for (const struct foreign_format *format = formats;
	     found == NULL && format < formats + NUCA_COUNT(formats); format++)
		if (stream_held(stream) >= format->offset + format->length &&
		    memcmp(stream->at + format->offset, format->magic, format->length) == 0)
			found = format;
	if (found == NULL && is_erf(stream->at, stream_held(stream)))
		found = &erf;
	if (found != NULL)
		return nuca_fail(EBADMSG, "not a pcap or pcapng file, but %s; first run: %s",
				 found->name, found->command);
	return nuca_fail(EBADMSG, "not a pcap or pcapng file, plain or compressed; if it is a "
				  "capture of another kind, first run: " EDITCAP);
}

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
