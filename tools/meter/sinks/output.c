/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats records into a buffer, and writes that to the current file. */
#include "meter/sinks/output.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/stop.h"
#include "meter/records/aligned.h"
#include "meter/records/ipfix.h"
#include "meter/records/top.h"
#include "meter/sinks/rotation.h"

#define BUFFER_BYTES (64 * NUCA_KIB)
#define IPFIX_FILE_MESSAGE (16 * NUCA_KIB)

struct output {
	struct sink sink;
	enum flow_format format;
	struct text_style style;
	struct top top;
	struct aligned_rows *pending; /* only for FLOW_FORMAT_TABLE */
	struct ipfix *ipfix;	      /* only for FLOW_FORMAT_IPFIX */
	uint32_t sequence;	      /* IPFIX records in this file */

	struct rotation files; /* has no pattern for standard output */
	int fd;		       /* -1 before the first file */
	bool terminal;
	unsigned hangups; /* that have been acted on */
	int error;
	char cause[512];
	char *end; /* of the text in the buffer */
	char buffer[BUFFER_BYTES + NUCA_MAX(FLOW_TEXT_MAX, IPFIX_FILE_MESSAGE)];
};

/* Keeps the first failure for finish(), which may run on another thread. */
static void
give_up(struct output *output, int status)
{
	if (output->error == 0) {
		output->error = -status;
		snprintf(output->cause, sizeof(output->cause), "%s", nuca_last_error());
	}
	request_stop();
}

static void
drain(struct output *output)
{
	const char *at = output->buffer;

	if (output->terminal && at < output->end)
		cli_clear_progress();
	while (at < output->end && output->error == 0) {
		ssize_t written = write(output->fd, at, (size_t)(output->end - at));

		if (written >= 0)
			at += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			give_up(output,
				nuca_fail(errno, "%s: %s", output->sink.name, strerror(errno)));
	}
	output->end = output->buffer;
}

/* Accepts the text up to `end`, and drains the buffer if another record might not fit. */
static void
extend(struct output *output, char *end)
{
	output->end = end;
	if (end >= output->buffer + BUFFER_BYTES)
		drain(output);
}

static void
write_message(void *context, struct ipfix_message *message)
{
	struct output *output = context;

	ipfix_stamp(message, &output->sequence);
	extend(output, mempcpy(output->end, message->bytes, message->length));
}

static void
write_pending_rows(struct output *output)
{
	struct aligned_rows *pending = output->pending;

	if (pending == NULL || pending->count == 0)
		return;
	if (aligned_fit(pending))
		extend(output, aligned_line(output->end, pending, NULL));
	for (unsigned i = 0; i < pending->count; i++)
		extend(output, aligned_line(output->end, pending, &pending->rows[i]));
	pending->count = 0;
}

static void
emit(struct output *output, const struct nuca_flow *flow)
{
	if (output->format == FLOW_FORMAT_CSV) {
		extend(output, text_csv(output->end, flow, output->style));
	} else if (output->format == FLOW_FORMAT_JSON) {
		extend(output, text_json(output->end, flow, output->style));
	} else if (output->format == FLOW_FORMAT_IPFIX) {
		ipfix_add(output->ipfix, flow);
	} else {
		output->pending->rows[output->pending->count++] = *flow;
		if (output->pending->count == ALIGNED_ROWS)
			write_pending_rows(output);
	}
}

static void
add(struct sink *sink, const struct nuca_flow *flow)
{
	struct output *output = (struct output *)sink;

	if (output->top.wanted > 0)
		top_offer(&output->top, flow);
	else
		emit(output, flow);
}

static void
flush(struct output *output)
{
	if (output->ipfix != NULL)
		ipfix_flush(output->ipfix);
	write_pending_rows(output);
	drain(output);
}

/* Every file can be read without those before it. */
static void
write_heading(struct output *output)
{
	output->sequence = 0;
	if (output->format == FLOW_FORMAT_CSV)
		extend(output, text_csv_header(output->end, output->style));
	else if (output->format == FLOW_FORMAT_IPFIX)
		write_message(output, ipfix_templates(output->ipfix));
	else if (output->format == FLOW_FORMAT_TABLE)
		memset(output->pending->widths, 0, sizeof(output->pending->widths));
}

static int
open_file(struct output *output, uint64_t now_ns)
{
	if (rotation_open(&output->files, now_ns) < 0)
		return -errno;
	output->fd = fileno(output->files.file.stream);
	output->sink.due_ns = output->files.end_ns;
	return 0;
}

static void
end_file(struct output *output)
{
	if (output->top.wanted > 0)
		top_sort(&output->top);
	for (size_t i = 0; i < output->top.count; i++)
		emit(output, &output->top.flows[i]);
	output->top.count = 0;
	output->top.full = false;
	flush(output);
	if (output->error == 0 && output->files.file.stream != NULL &&
	    rotation_commit(&output->files) < 0)
		give_up(output, -errno);
}

static void
start_next_file(struct output *output, uint64_t now_ns)
{
	end_file(output);
	output->sink.due_ns = UINT64_MAX;
	if (output->error != 0)
		return;
	if (open_file(output, now_ns) < 0)
		give_up(output, -errno);
	else
		write_heading(output);
}

static void
tick(struct sink *sink, uint64_t now_ns)
{
	struct output *output = (struct output *)sink;
	unsigned hangups = stop_hangups();
	bool hung_up = hangups != output->hangups;

	output->hangups = hangups;
	/* A device or a pipe has no temporary name, and goes on as it is. */
	if ((output->files.period_s > 0 && now_ns >= sink->due_ns) ||
	    (hung_up && *output->files.file.temporary != '\0'))
		start_next_file(output, now_ns);
	else if (hung_up && output->terminal)
		request_stop();
	flush(output);
}

static int
finish(struct sink *sink)
{
	struct output *output = (struct output *)sink;

	end_file(output);
	return output->error != 0 ? nuca_fail(output->error, "%s", output->cause) : 0;
}

static void
destroy(struct sink *sink)
{
	struct output *output = (struct output *)sink;

	nuca_output_abandon(&output->files.file);
	ipfix_free(output->ipfix);
	free(output->top.flows);
	free(output->pending);
	free(output);
}

static enum flow_format
usual_format(const struct output *output)
{
	const char *suffix = strrchr(output->sink.name, '.');

	if (output->terminal)
		return FLOW_FORMAT_TABLE;
	if (suffix == NULL)
		return FLOW_FORMAT_CSV;
	if (strcasecmp(suffix, ".json") == 0 || strcasecmp(suffix, ".jsonl") == 0 ||
	    strcasecmp(suffix, ".ndjson") == 0)
		return FLOW_FORMAT_JSON;
	return strcasecmp(suffix, ".ipfix") == 0 ? FLOW_FORMAT_IPFIX : FLOW_FORMAT_CSV;
}

static int
set_format(struct output *output, const struct flow_options *options)
{
	output->format =
		options->format == FLOW_FORMAT_AUTO ? usual_format(output) : options->format;
	output->style = (struct text_style){options->readable, options->table.by_tunnel};
	output->top = (struct top){.wanted = options->top, .by_packets = options->top_by_packets};
	if (options->top > 0 &&
	    (output->top.flows = calloc(options->top, 2 * sizeof(struct nuca_flow))) == NULL)
		return nuca_fail(ENOMEM, "no memory for the top %u flows", options->top);
	if (output->format == FLOW_FORMAT_TABLE) {
		if ((output->pending = calloc(1, sizeof(*output->pending))) == NULL)
			return nuca_fail(ENOMEM, "out of memory");
		output->pending->tunnels = options->table.by_tunnel;
	}
	if (output->format != FLOW_FORMAT_IPFIX)
		return 0;
	if (output->terminal)
		return cli_bad_usage("IPFIX is binary: name a file with -o, or use --export");
	output->ipfix = ipfix_create(options, IPFIX_FILE_MESSAGE, write_message, output);
	return output->ipfix != NULL ? 0 : -errno;
}

static int
set_up(struct output *output, const struct flow_options *options)
{
	bool live = options->input != FLOW_INPUT_FILES;

	if (flow_options_name_a_file(options)) {
		output->sink.name = output->files.pattern = options->output;
		output->files.period_s = options->rotate_s;
		/* As released, files and ports take the name as it stands. */
		output->files.expands = options->rotate_s > 0 || options->input == FLOW_INPUT_LIVE;
		output->fd = -1;
		/* Captures rotate by their own times, so the first tick opens the first file. */
		if (options->rotate_s > 0 && !live)
			output->sink.due_ns = 0;
		else if (open_file(output, wall_clock_ns()) < 0)
			return -errno;
	}
	output->terminal = output->fd >= 0 && isatty(output->fd);
	if (set_format(output, options) < 0)
		return -errno;
	if (output->fd >= 0)
		write_heading(output);
	return 0;
}

struct sink *
output_open(const struct flow_options *options)
{
	struct output *output = calloc(1, sizeof(*output));
	int status;

	if (output == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	output->sink =
		(struct sink){add, tick, finish, destroy, "standard output", .due_ns = UINT64_MAX};
	output->fd = STDOUT_FILENO;
	output->end = output->buffer;
	status = set_up(output, options);
	if (status == 0)
		return &output->sink;
	destroy(&output->sink);
	errno = -status;
	return NULL;
}
