/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiles and runs BPF filters through libpcap. */
#include "meter/capture/filter.h"

#include <pcap/pcap.h>
#include <stdlib.h>

#include <nucaslice/packet.h>

#define SNAP_LENGTH 262144

struct program {
	uint16_t link;
	bool swapped;
	struct bpf_program code;
	struct program *next;
};

struct filter {
	const char *expression;
	struct program *programs;
};

/*
 * libpcap translates link types, and allows for other systems' address families and byte order in
 * loopback headers, only when it reads a file. So it is given an empty file of the right kind.
 */
static pcap_t *
open_like(struct pcap_file_header *header, uint16_t link, bool swapped)
{
	char error[PCAP_ERRBUF_SIZE] = "out of memory";
	FILE *file = fmemopen(header, sizeof(*header), "r");
	pcap_t *handle;

	if (link == NUCA_LINK_RAW_OLD || link == NUCA_LINK_RAW_OPENBSD)
		link = NUCA_LINK_RAW;
	*header = (struct pcap_file_header){
		.magic = swapped ? 0xd4c3b2a1 : 0xa1b2c3d4,
		.version_major = swapped ? PCAP_VERSION_MAJOR << 8 : PCAP_VERSION_MAJOR,
		.version_minor = swapped ? PCAP_VERSION_MINOR << 8 : PCAP_VERSION_MINOR,
		.snaplen = swapped ? __builtin_bswap32(SNAP_LENGTH) : SNAP_LENGTH,
		.linktype = swapped ? __builtin_bswap32(link) : link,
	};
	handle = file != NULL ? pcap_fopen_offline(file, error) : NULL;
	if (handle == NULL && file != NULL)
		fclose(file);
	return handle != NULL ? handle : nuca_fail_null(EINVAL, "%s", error);
}

static struct program *
compile(struct filter *filter, uint16_t link, bool swapped)
{
	struct program compiled = {link, swapped, .next = filter->programs}, *program = NULL;
	struct pcap_file_header header;
	pcap_t *handle = open_like(&header, link, swapped);

	if (handle == NULL)
		return NULL;
	if (pcap_compile(handle, &compiled.code, filter->expression, 1, PCAP_NETMASK_UNKNOWN) < 0) {
		nuca_set_error("filter '%s' on link type %s: %s", filter->expression,
			       capture_link_name(link).text, pcap_geterr(handle));
	} else if ((program = malloc(sizeof(*program))) == NULL) {
		nuca_set_error("out of memory");
		pcap_freecode(&compiled.code);
	} else {
		*program = compiled;
		filter->programs = program;
	}
	pcap_close(handle);
	return program;
}

struct filter *
filter_create(const char *expression)
{
	struct filter *filter = calloc(1, sizeof(*filter));

	if (filter == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	filter->expression = expression;
	/* Any expression that suits one of our link types suits one of these two. */
	if (compile(filter, NUCA_LINK_COOKED2, false) != NULL ||
	    compile(filter, NUCA_LINK_ETHERNET, false) != NULL)
		return filter;
	free(filter);
	errno = EINVAL;
	return NULL;
}

void
filter_free(struct filter *filter)
{
	while (filter != NULL && filter->programs != NULL) {
		struct program *program = filter->programs;

		filter->programs = program->next;
		pcap_freecode(&program->code);
		free(program);
	}
	free(filter);
}

int
filter_accepts(struct filter *filter, const struct capture_frame *frame)
{
	struct pcap_pkthdr header = {.caplen = frame->captured, .len = frame->wire_length};
	struct program *program = filter->programs;

	while (program != NULL &&
	       (program->link != frame->link || program->swapped != frame->swapped))
		program = program->next;
	if (program == NULL && (program = compile(filter, frame->link, frame->swapped)) == NULL)
		return -EINVAL;
	return pcap_offline_filter(&program->code, &header, frame->data) != 0;
}
