/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes captures for scripts/flow_speed.py, and gives the tracker a baseline to be timed against.
 *
 *   pcap-baseline write PACKETS FLOWS 4|6 > FILE    small packets of random flows, 1 us apart
 *   pcap-baseline read FILE                         only reads it, with libpcap
 */
#include <inttypes.h>
#include <pcap/pcap.h>
#include <string.h>

#include "meter/frames.h"
#include "util/text.h"

#define START_SECONDS 1700000000
#define MILLION 1000000

static int
write_capture(uint64_t packets, uint32_t flows, bool ipv6)
{
	pcap_t *handle = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	pcap_dumper_t *dumper = handle != NULL ? pcap_dump_fopen(handle, stdout) : NULL;
	uint8_t frame[MADE_UP_FRAME_MAX];
	uint64_t seed = 1;
	int status;

	if (dumper == NULL)
		return nuca_fail(EIO, "cannot write a capture");
	for (uint64_t i = 0; i < packets; i++) {
		/* Every flow appears, and from then on they come at random. */
		uint32_t flow = i < flows ? (uint32_t)i : nuca_random_below(&seed, flows);
		uint32_t length = make_up_frame(frame, flow, nuca_random(&seed) & 1, ipv6);
		struct pcap_pkthdr header = {
			{(time_t)(START_SECONDS + i / MILLION), (suseconds_t)(i % MILLION)},
			length,
			length};

		pcap_dump((u_char *)dumper, &header, frame);
	}
	status = pcap_dump_flush(dumper) == 0 ? 0 : nuca_fail(errno, "%s", strerror(errno));
	pcap_dump_close(dumper);
	pcap_close(handle);
	return status;
}

static int
read_capture(const char *path)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *handle = pcap_open_offline(path, error);
	struct pcap_pkthdr *header;
	const u_char *data;
	uint64_t packets = 0;

	if (handle == NULL)
		return nuca_fail(EIO, "%s", error);
	while (pcap_next_ex(handle, &header, &data) == 1)
		packets++;
	pcap_close(handle);
	printf("%" PRIu64 "\n", packets);
	return 0;
}

static int
run(int argc, char **argv)
{
	uint64_t packets, flows;

	if (argc == 3 && strcmp(argv[1], "read") == 0)
		return read_capture(argv[2]);
	if (argc != 5 || strcmp(argv[1], "write") != 0)
		return nuca_fail(EINVAL, "give 'write PACKETS FLOWS 4|6' or 'read FILE'");
	if (nuca_parse_uint("PACKETS", argv[2], 0, UINT64_MAX, &packets) < 0 ||
	    nuca_parse_uint("FLOWS", argv[3], 1, UINT32_MAX, &flows) < 0)
		return -EINVAL;
	return write_capture(packets, (uint32_t)flows, strcmp(argv[4], "6") == 0);
}

int
main(int argc, char **argv)
{
	if (run(argc, argv) == 0)
		return 0;
	fprintf(stderr, "pcap-baseline: %s\n", nuca_last_error());
	return 1;
}
