/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats records into a buffer, and writes that to the current file. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "meter/records/aligned.h"
#include "meter/records/ipfix.h"
#include "meter/records/top.h"
#include "meter/sinks/rotation.h"
#include "meter/sinks/sink.h"

#define BUFFER_BYTES (64 * NUCA_KIB)
#define POLL_MS 100

struct output {
	struct sink sink;
	enum flow_format format;
	struct text_style style;
	struct top_records top;
	struct aligned_rows pending; /* only for FLOW_FORMAT_TABLE */
	struct ipfix ipfix;	     /* only for FLOW_FORMAT_IPFIX */
	uint32_t sequence;	     /* IPFIX records in this file */

	struct rotation files; /* is never opened for standard output */
	int fd;		       /* -1 while there is no file */
	bool has_heading;
	bool file_failed;	    /* a write to the current file has failed */
	bool said_failing;	    /* a failure was logged, and no file has been whole since */
	unsigned hangups;	    /* that have been acted on */
	uint64_t buffered, written; /* records in the buffer, and in this file */
	char *end;		    /* of the text in the buffer */
	char buffer[BUFFER_BYTES + NUCA_MAX(FLOW_TEXT_MAX, IPFIX_MAX_MESSAGE)];
};

/* Takes the errno of a failure whose cause is the last error. */
static void
note_failure(struct output *output, int error)
{
	struct sink *sink = &output->sink;
	bool lasts = sink->options->input == FLOW_INPUT_FILES || error == EPIPE || error == ETIME;

	if (!output->said_failing)
		nuca_log(NUCA_LOG_WARNING, "%s%s", nuca_last_error(),
			 lasts ? "" : "; counting goes on, and records are lost");
	sink->failed = output->file_failed = output->said_failing = true;
	NUCA_WRITE_ONCE(sink->broken, lasts);
}

static ssize_t
write_some(struct output *output, const char *data, size_t size)
{
	uint64_t since_ns = nuca_now_ns();
	ssize_t written;

	if (!sink_may_wait(&output->sink))
		return nuca_fail(ETIME, "%s: it is read too slowly", output->sink.name);
	written = write(output->fd, data, size);
	if (written < 0 && errno != EINTR && errno != EAGAIN)
		return nuca_fail(errno, "%s: %s", output->sink.name, strerror(errno));
	if (written < 0 && errno == EAGAIN)
		poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, POLL_MS);
	if (!output->sink.is_file)
		sink_waited(&output->sink, since_ns);
	return NUCA_MAX(written, 0);
}

/* A file gets all of the data or none, so that it never holds part of a record. */
static bool
write_whole(struct output *output, const void *data, size_t size)
{
	ssize_t written = 0;
	size_t done = 0;
	bool torn; /* then nothing can follow, as after a closed pipe */

	if (output->fd < 0 || output->sink.broken)
		return false;
	while (done < size &&
	       (written = write_some(output, (const char *)data + done, size - done)) >= 0)
		done += (size_t)written;
	if (done == size)
		return true;
	torn = done > 0 && output->sink.is_file &&
	       ftruncate(output->fd, lseek(output->fd, -(off_t)done, SEEK_CUR)) != 0;
	note_failure(output, torn ? EPIPE : (int)-written);
	return false;
}

/* Every file can be read without those before it. */
static bool
write_heading(struct output *output)
{
	char text[FLOW_TEXT_MAX];
	struct ipfix_message *templates = &output->ipfix.templates;

	if (output->format == FLOW_FORMAT_CSV)
		return write_whole(output, text,
				   (size_t)(text_csv_header(text, output->style) - text));
	if (output->format != FLOW_FORMAT_IPFIX)
		return true;
	ipfix_stamp(templates, &(uint32_t){0});
	return write_whole(output, templates->bytes, templates->length);
}

static void
drain(struct output *output)
{
	if (output->end > output->buffer && output->sink.options->before_printing != NULL)
		output->sink.options->before_printing();
	if (!output->has_heading)
		output->has_heading = write_heading(output);
	if (output->has_heading &&
	    write_whole(output, output->buffer, (size_t)(output->end - output->buffer)))
		output->written += output->buffered;
	else
		NUCA_WRITE_ONCE(output->sink.lost, output->sink.lost + output->buffered);
	output->buffered = 0;
	output->end = output->buffer;
}

/* Accepts `records` up to `end`, and drains the buffer if another might not fit. */
static void
extend(struct output *output, char *end, unsigned records)
{
	output->buffered += records;
	output->end = end;
	if (end >= output->buffer + BUFFER_BYTES)
		drain(output);
}

static void
write_message(void *context, struct ipfix_message *message)
{
	struct output *output = context;

	ipfix_stamp(message, &output->sequence);
	extend(output, mempcpy(output->end, message->bytes, message->length), message->records);
}

static void
write_pending_rows(struct output *output)
{
	struct aligned_rows *pending = &output->pending;

	if (pending->count == 0)
		return;
	if (aligned_fit(pending))
		extend(output, aligned_line(output->end, pending, NULL), 0);
	for (unsigned i = 0; i < pending->count; i++)
		extend(output, aligned_line(output->end, pending, &pending->rows[i]), 1);
	pending->count = 0;
}

static void
emit(struct output *output, const struct flow_record *record)
{
	const struct nuca_flow *flow = &record->flow;

	if (output->format == FLOW_FORMAT_CSV) {
		extend(output, text_csv(output->end, flow, output->style), 1);
	} else if (output->format == FLOW_FORMAT_JSON) {
		extend(output, text_json_line(output->end, flow, output->style), 1);
	} else if (output->format == FLOW_FORMAT_IPFIX) {
		ipfix_add(&output->ipfix, record);
	} else {
		output->pending.rows[output->pending.count++] = *flow;
		if (output->pending.count == ALIGNED_ROWS)
			write_pending_rows(output);
	}
}

static void
add(struct sink *sink, const struct flow_record *record)
{
	struct output *output = (struct output *)sink;

	if (output->top.wanted > 0)
		top_offer(&output->top, record);
	else
		emit(output, record);
}

static void
flush(struct output *output)
{
	ipfix_flush(&output->ipfix);
	write_pending_rows(output);
	drain(output);
}

static void
use_descriptor(struct output *output, int fd)
{
	struct stat status;

	output->fd = fd;
	NUCA_WRITE_ONCE(output->sink.is_file, fstat(fd, &status) == 0 && S_ISREG(status.st_mode));
}

static int
open_file(struct output *output, uint64_t now_ns)
{
	if (rotation_open(&output->files, now_ns) < 0)
		return -errno;
	use_descriptor(output, fileno(output->files.file.stream));
	output->sink.due_ns = output->files.end_ns;
	output->has_heading = output->file_failed = false;
	output->sequence = 0;
	memset(output->pending.widths, 0, sizeof(output->pending.widths));
	return 0;
}

/* Returns whether what was written stays. A file that lost records never replaces an old one. */
static bool
close_file(struct output *output)
{
	struct rotation *files = &output->files;
	bool kept = !output->file_failed || *files->file.temporary == '\0' ||
		    (output->written > 0 && !output->sink.broken);

	if (files->file.stream == NULL)
		return true;
	files->replaces &= !output->file_failed;
	if (kept && rotation_commit(files) < 0) {
		note_failure(output, errno);
		kept = false;
	}
	nuca_output_abandon(&files->file);
	output->fd = -1;
	if (output->said_failing && !output->file_failed)
		nuca_log(NUCA_LOG_WARNING, "%s is whole again; %" PRIu64 " records lost so far",
			 output->sink.name, output->sink.lost);
	output->said_failing = output->file_failed;
	return kept;
}

static void
end_file(struct sink *sink)
{
	struct output *output = (struct output *)sink;

	if (output->top.wanted > 0)
		top_sort(&output->top);
	for (size_t i = 0; i < output->top.count; i++)
		emit(output, &output->top.records[i]);
	output->top.count = 0;
	output->top.full = false;
	flush(output);
	if (close_file(output))
		sink->delivered += output->written;
	else
		NUCA_WRITE_ONCE(sink->lost, sink->lost + output->written);
	output->written = 0;
	sink->due_ns = UINT64_MAX;
}

static void
tick(struct sink *sink, uint64_t now_ns)
{
	struct output *output = (struct output *)sink;
	unsigned hangups = sink->options->hangups();
	/* A device or a pipe has no temporary name, and goes on as it is. */
	bool hung_up = hangups != output->hangups && *output->files.file.temporary != '\0';

	output->hangups = hangups;
	if (output->fd >= 0 && (hung_up || rotation_is_over(&output->files, now_ns)))
		end_file(sink);
	if (output->fd < 0 && !sink->broken && open_file(output, now_ns) < 0) {
		note_failure(output, errno);
		sink->due_ns = UINT64_MAX;
	}
	flush(output);
}

static void
destroy(struct sink *sink)
{
	struct output *output = (struct output *)sink;

	nuca_output_abandon(&output->files.file);
	free(output->top.records);
	free(output);
}

static enum flow_format
usual_format(const struct output *output)
{
	const char *suffix = strrchr(output->sink.name, '.');

	if (isatty(output->fd))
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
	output->top =
		(struct top_records){.wanted = options->top, .by_packets = options->top_by_packets};
	if (options->top > 0 &&
	    (output->top.records = calloc(options->top, 2 * sizeof(struct flow_record))) == NULL)
		return nuca_fail(ENOMEM, "no memory for the top %u flows", options->top);
	output->pending.tunnels = options->table.by_tunnel;
	output->sink.splits = output->format == FLOW_FORMAT_IPFIX && !options->biflow;
	ipfix_init(&output->ipfix, options, IPFIX_MAX_MESSAGE, write_message, output);
	return 0;
}

static int
open_first(struct output *output, const struct flow_options *options)
{
	output->files = (struct rotation){options, .replaces = options->rotate_s == 0};
	if (!flow_options_name_a_file(options)) {
		use_descriptor(output, STDOUT_FILENO);
		return 0;
	}
	output->sink.name = options->output;
	if (options->rotate_s == 0 || options->input != FLOW_INPUT_FILES)
		return open_file(output, wall_clock_ns());
	/* Captures rotate by their own times, so the first tick opens the first file. */
	output->sink.due_ns = 0;
	return 0;
}

struct sink *
output_open(const struct flow_options *options)
{
	struct output *output = calloc(1, sizeof(*output));

	if (output == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	output->sink = (struct sink){
		add, tick, end_file, destroy, "standard output", options, .due_ns = UINT64_MAX};
	output->fd = -1;
	output->end = output->buffer;
	if (open_first(output, options) == 0 && set_format(output, options) == 0)
		return &output->sink;
	destroy(&output->sink);
	return NULL;
}
