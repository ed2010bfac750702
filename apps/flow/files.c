/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows from capture files, which share one table: a flow may run on from one file to the next. */
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/stop.h"
#include "flow/meter.h"
#include "io/files.h"
#include "meter/capture/filter.h"
#include "meter/clock.h"

#define BURSTS_PER_TICK 256

struct reader {
	struct meter *meter;
	const struct flow_job *job;
	bool is_live;
	struct filter *filter;
	uint64_t latest_ns;  /* the last packet's own time */
	uint64_t arrival_ns; /* with --live: when that packet was read */
	uint64_t rotation_due_ns;
	unsigned hangups; /* that the writer has been told of */
};

/* A live pipe's time runs on from its last packet, so the sender's clock need not be ours. */
static uint64_t
input_time(const struct reader *reader)
{
	return reader->latest_ns +
	       (reader->arrival_ns != 0 ? nuca_now_ns() - reader->arrival_ns : 0);
}

static void
tick_writer(struct reader *reader, uint64_t now_ns)
{
	reader->hangups = stop_hangups();
	writer_tick(reader->meter->writer, now_ns);
	reader->rotation_due_ns = writer_due_ns(reader->meter->writer);
}

static void
while_silent(void *context)
{
	struct reader *reader = context;

	meter_answer_signal(reader->meter);
	if (reader->is_live)
		meter_expire(reader->meter, input_time(reader));
	else if (reader->meter->counts->read > 0)
		tick_writer(reader, reader->latest_ns);
}

/* Keeps the frames that pass, and those of unknown link types, which have their own count. */
static int
apply_filter(struct reader *reader, struct capture_frame *frames, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++) {
		int accepted = nuca_link_supported(frames[i].link)
				       ? filter_accepts(reader->filter, &frames[i])
				       : 1;

		if (accepted < 0)
			return accepted;
		frames[kept] = frames[i];
		kept += accepted;
	}
	reader->meter->counts->skipped[SKIP_FILTERED] += (unsigned)(count - kept);
	return kept;
}

/* The flows that were idle by the end of a period go into that period's file. */
static void
rotate(struct reader *reader, uint64_t now_ns)
{
	meter_count(reader->meter);
	meter_expire(reader->meter, reader->rotation_due_ns);
	tick_writer(reader, now_ns);
}

static int
count_frames(struct reader *reader, struct capture_frame *frames, int count)
{
	uint64_t first_ns = frames[0].time_ns, latest_ns = frames[count - 1].time_ns;
	uint64_t period_ns = reader->job->flows.rotate_s * SECOND_NS;
	int passed = reader->filter != NULL ? apply_filter(reader, frames, count) : count;

	if (passed < 0)
		return passed;
	/* A file that was begun for a wrong time ends once a whole burst is well before it. */
	if (NUCA_MAX(first_ns, latest_ns) + 2 * period_ns < reader->rotation_due_ns &&
	    reader->rotation_due_ns != UINT64_MAX)
		tick_writer(reader, latest_ns);
	for (const struct capture_frame *frame = frames, *end = frames + passed; frame < end;
	     frame++) {
		/* One packet that is ahead of the next does not end a period. */
		if (__builtin_expect(frame->time_ns >= reader->rotation_due_ns, 0) &&
		    (frame + 1 == end || frame[1].time_ns >= reader->rotation_due_ns))
			rotate(reader, frame + 1 == end
					       ? frame->time_ns
					       : NUCA_MIN(frame->time_ns, frame[1].time_ns));
		meter_add(reader->meter, frame);
	}
	meter_count(reader->meter);
	reader->meter->counts->read += (unsigned)count;
	reader->latest_ns = latest_ns;
	if (reader->is_live)
		reader->arrival_ns = nuca_now_ns();
	return 0;
}

/* A pipe may be too busy ever to fall silent. */
static void
tick(struct reader *reader, const struct capture *capture)
{
	if (reader->is_live)
		meter_expire(reader->meter, reader->latest_ns);
	if (reader->hangups != stop_hangups())
		tick_writer(reader, reader->latest_ns);
	meter_answer_signal(reader->meter);
	meter_show_progress(reader->meter, basename(capture_name(capture)),
			    capture_progress(capture));
}

static int
read_capture(struct reader *reader, struct capture *capture)
{
	struct capture_frame frames[METER_BURST];
	unsigned wanted;

	for (unsigned bursts = 0; (wanted = meter_wanted(reader->meter, METER_BURST)) > 0;
	     bursts++) {
		int count = capture_read(capture, frames, wanted);

		if (count <= 0)
			return count == -EINTR ? 0 : count;
		if (count_frames(reader, frames, count) < 0)
			return nuca_fail(EINVAL, "%s: %s", capture_name(capture),
					 nuca_last_error());
		if (bursts % BURSTS_PER_TICK == 0)
			tick(reader, capture);
	}
	return 0;
}

static int
read_file(struct reader *reader, const char *path)
{
	struct capture *capture =
		capture_open(path, (struct capture_waiter){while_silent, stop_requested, reader});
	const struct packet_counts *counts = reader->meter->counts;
	uint64_t unknown = counts->skipped[NUCA_PACKET_UNKNOWN_LINK];
	int status;

	if (capture == NULL)
		return errno == EINTR ? 0 : -errno;
	status = read_capture(reader, capture);
	if (status == 0 && counts->skipped[NUCA_PACKET_UNKNOWN_LINK] > unknown)
		status = nuca_fail(
			ENOTSUP, "%s: link type %s %s not supported", capture_name(capture),
			capture_link_name(counts->unknown_link).text,
			nuca_link_supported(counts->unknown_link) ? "wraps another that is" : "is");
	capture_close(capture);
	return status;
}

/* Goes on after a bad file. It fails only if the last one is bad and no packet was read. */
static int
read_all(struct reader *reader)
{
	const struct flow_job *job = reader->job;
	int result = 0;

	for (unsigned i = 0; i < job->file_count && meter_wanted(reader->meter, 1) > 0; i++) {
		int status = read_file(reader, job->files[i]);

		if (status < 0 && reader->meter->counts->read == 0 && i + 1 == job->file_count)
			return status;
		if (status < 0) {
			cli_say("%s", nuca_last_error());
			result = 1;
		}
	}
	meter_flush(reader->meter, input_time(reader));
	return result;
}

/* Checks all names first, so that a mistyped one shows before the other files are read. */
static int
check_names(const struct flow_job *job)
{
	const char *output = job->flows.output;

	for (unsigned i = 0; i < job->file_count; i++) {
		const char *path = job->files[i];
		bool standard = strcmp(path, "-") == 0;

		if (standard && isatty(STDIN_FILENO))
			return cli_bad_usage("standard input is a terminal, not a capture");
		if (!standard && access(path, F_OK) != 0)
			return nuca_fail_on_path(path);
		if (output != NULL && nuca_same_file(standard ? "/dev/stdin" : path, output))
			return cli_bad_usage("%s is both input and output", output);
	}
	return 0;
}

int
job_read_files(struct meter *meter)
{
	const struct flow_job *job = meter->job;
	struct reader reader = {meter, job, job->flows.input == FLOW_INPUT_LIVE,
				.rotation_due_ns = writer_due_ns(meter->writer)};
	int status = check_names(job);

	if (status < 0)
		return status;
	if (job->filter != NULL && (reader.filter = filter_create(job->filter)) == NULL)
		return CLI_BAD_USAGE;
	status = read_all(&reader);
	filter_free(reader.filter);
	return status;
}
