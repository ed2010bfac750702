/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the oldest packets of tracked pools in pcap's format. */
#include <stdlib.h>
#include <sys/time.h>

#include "io/files.h"
#include "top/views.h"

#define MAX_PACKET 4096

/* These are written here, so that the driver's package needs no libpcap. */
static const struct {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t zone, accuracy, snap_length, link_type;
} ethernet_file_header = {0xa1b2c3d4, 2, 4, 0, 0, MAX_PACKET, 1};

struct packet_record {
	uint32_t seconds, microseconds, captured, length;
	uint8_t bytes[MAX_PACKET];
};

static uint32_t
decode(const json_t *strings, uint8_t *bytes)
{
	const json_t *each;
	uint32_t length = 0;
	size_t i;

	json_array_foreach(strings, i, each)
		for (size_t at = 0; at + 2 <= json_string_length(each) && length < MAX_PACKET;
		     at += 2) {
			const char *digits = json_string_value(each) + at;

			bytes[length++] =
				(uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
		}
	return length;
}

/* A packet's time is when its mbuf was taken from the pool. */
static void
dump_packet(FILE *stream, const json_t *packet)
{
	struct packet_record record;
	struct timeval now;
	int64_t taken_us;

	gettimeofday(&now, NULL);
	taken_us = now.tv_sec * 1000000 + now.tv_usec - top_number(packet, "age_ms") * 1000;
	record.seconds = (uint32_t)(taken_us / 1000000);
	record.microseconds = (uint32_t)(taken_us % 1000000);
	record.captured = decode(json_object_get(packet, "hex"), record.bytes);
	record.length = NUCA_MAX(record.captured, (uint32_t)top_number(packet, "length"));
	fwrite(&record, offsetof(struct packet_record, bytes) + record.captured, 1, stream);
}

static int
dump_pool(FILE *stream, const json_t *pool)
{
	const char *name = text_at(pool, "telemetry_name");
	struct telemetry telemetry;
	int count = telemetry_connect(&telemetry, text_at(pool, "socket"));
	const json_t *number;
	json_t *oldest;
	size_t i;

	if (count < 0)
		return count;
	oldest = telemetry_ask(&telemetry, "/nucaslice/oldest,%s", name);
	json_array_foreach(json_object_get(oldest, "numbers"), i, number) {
		/* There is no answer for one that has been freed meanwhile. */
		json_t *packet = telemetry_ask(&telemetry, "/nucaslice/packet,%lld,%s",
					       json_integer_value(number), name);

		if (packet != NULL)
			dump_packet(stream, packet);
		count += packet != NULL;
		json_decref(packet);
	}
	json_decref(oldest);
	if (telemetry.socket < 0)
		count = nuca_fail(ECONNRESET, "pool %s: %s", name, nuca_last_error());
	telemetry_close(&telemetry);
	return count;
}

int
top_write_oldest(const json_t *survey, const char *path)
{
	struct nuca_output output;
	int total = 0, status = nuca_output_open(&output, path);
	const json_t *pool;
	size_t i;

	if (status < 0)
		return status;
	fwrite(&ethernet_file_header, sizeof(ethernet_file_header), 1, output.stream);
	json_array_foreach(json_object_get(survey, "pools"), i, pool) {
		status = top_is_tracked(pool) ? dump_pool(output.stream, pool) : 0;
		if (status < 0) {
			nuca_output_abandon(&output);
			return status;
		}
		total += status;
	}
	status = nuca_output_commit(&output);
	return status < 0 ? status : total;
}
