/* SPDX-License-Identifier: BSD-3-Clause */
/* Feeds the reuse-distance counter from an address trace, or from a capture. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "flow/trace.h"
#include "meter/capture/capture.h"
#include "partition/commands.h"

#define LINE_ROOM 256
#define BURST 64
#define MAX_FLOWS (UINT32_C(1) << 24)

/*
 * Reads a line that ends in \n, \r or both, and drops what does not fit. Addresses are ASCII, so
 * dropping the zero bytes and the byte-order mark is all that UTF-16 needs.
 */
static bool
read_line(FILE *stream, char line[LINE_ROOM], bool *after_return)
{
	size_t length = 0;
	int byte;

	while ((byte = getc_unlocked(stream)) != EOF) {
		bool ends_pair = *after_return && byte == '\n';

		if (byte == 0 || byte >= 0xfe)
			continue;
		*after_return = byte == '\r';
		if (ends_pair)
			continue;
		if (byte == '\n' || byte == '\r')
			break;
		if (length < LINE_ROOM - 1)
			line[length++] = (char)byte;
	}
	line[length] = '\0';
	return byte != EOF || length > 0;
}

/* Lackey writes " L 04222cac,8" for a load, S, M or I for other accesses, and "==PID==" remarks. */
static int
touch_line(char *line, struct nuca_reuse *reuse)
{
	uint64_t address;

	line = nuca_trim(line);
	if (*line == '\0' || *line == '#' || *line == '=')
		return 0;
	if (strchr("LSMIlsmi", *line) != NULL && line[1] == ' ') {
		line[strcspn(line, ",")] = '\0';
		line += 2;
	}
	if (nuca_parse_hex("address", line, &address) < 0)
		return -EINVAL;
	nuca_reuse_touch(reuse, address);
	return 0;
}

int
trace_addresses(const char *path, struct nuca_reuse *reuse)
{
	FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	bool after_return = false;
	char line[LINE_ROOM];
	int status = 0;

	if (stream == NULL)
		return nuca_fail(errno, "%s: %s", path, strerror(errno));
	for (uint64_t number = 1; status == 0 && read_line(stream, line, &after_return); number++)
		if (touch_line(line, reuse) < 0)
			status = nuca_fail(EINVAL, "%s:%" PRIu64 ": %s", path, number,
					   nuca_last_error());
	if (status == 0 && ferror(stream))
		status = nuca_fail(errno, "%s: %s", path, strerror(errno));
	if (stream != stdin)
		fclose(stream);
	return status;
}

#ifdef NUCA_WITH_CAPTURES
static void
touch_frame(struct nuca_flow_table *table, const struct capture_frame *frame,
	    struct nuca_reuse *reuse)
{
	struct nuca_packet packet = {.time_ns = frame->time_ns};
	struct nuca_flow_lines lines;

	if (nuca_packet_parse(frame->link, frame->data, frame->captured, frame->wire_length,
			      &packet) != NUCA_PACKET_OK)
		return;
	nuca_flow_update(table, &packet, 1);
	lines = nuca_flow_trace(table, &packet.key);
	nuca_reuse_touch(reuse, (uintptr_t)lines.bucket);
	if (lines.node != NULL)
		nuca_reuse_touch(reuse, (uintptr_t)lines.node);
	if (lines.addresses != NULL)
		nuca_reuse_touch(reuse, (uintptr_t)lines.addresses);
}

/* Default settings and a fixed seed, so that a capture always gives the same curve. */
int
trace_capture(const char *path, struct nuca_reuse *reuse)
{
	struct capture *capture = capture_open(path, (struct capture_waiter){0});
	struct nuca_flow_conf conf = {.max_flows = MAX_FLOWS, .seed = 1};
	struct capture_frame frames[BURST];
	struct nuca_settings settings;
	struct nuca_flow_table *table;
	int count;

	if (capture == NULL)
		return nuca_set_errno(errno);
	nuca_settings_default(&settings);
	settings.policy = NUCA_POLICY_SPREAD;
	conf.arena = nuca_arena_create(&(struct nuca_arena_conf){.settings = &settings});
	table = conf.arena != NULL ? nuca_flow_table_create(&conf) : NULL;
	count = table != NULL ? 1 : nuca_set_errno(errno);
	while (count > 0) {
		count = capture_read(capture, frames, BURST);
		for (int i = 0; i < count; i++)
			touch_frame(table, &frames[i], reuse);
	}
	nuca_flow_table_destroy(table);
	nuca_arena_destroy(conf.arena);
	capture_close(capture);
	return count;
}
#else
int
trace_capture(const char *path, struct nuca_reuse *reuse)
{
	(void)reuse;
	return nuca_fail(ENOTSUP, "%s: this build reads no captures; it needs -Dflow=enabled",
			 path);
}
#endif
