/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides when messages and templates are sent, and when a collector is no longer waited for. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "meter/sinks/connection.h"
#include "meter/sinks/sink.h"

#define PATIENCE_NS (5 * SECOND_NS)
#define POLL_NS 200000
/* Over UDP a collector may restart unseen, and can read nothing until the templates come again. */
#define TEMPLATE_REFRESH_NS (10 * SECOND_NS)
#define TEMPLATE_REFRESH_MESSAGES 64
#define DEFAULT_RATE 50000
/* A sleep that overshoots by up to this much is made up for. */
#define PACE_SLACK_NS 1000000

struct exporter {
	struct sink sink;
	struct ipfix ipfix;
	uint64_t send_due_ns, templates_due_ns;
	unsigned messages; /* since the templates */
	bool stalled;	   /* it was waited for in vain, and has not been ready since */
	bool said_down;
	struct connection connection;
};

/* Sleeps for at most a tenth of a second. False, at once, if the time for stopping is used up. */
static bool
pause_for(struct exporter *exporter, uint64_t ns)
{
	uint64_t since_ns = nuca_now_ns();

	if (!sink_may_wait(&exporter->sink))
		return false;
	nanosleep(&(struct timespec){.tv_nsec = (long)NUCA_MIN(ns, SECOND_NS / 10)}, NULL);
	sink_waited(&exporter->sink, since_ns);
	return true;
}

static void
publish(struct exporter *exporter)
{
	const struct connection *connection = &exporter->connection;
	struct sink *sink = &exporter->sink;
	bool down = connection->error != 0 || exporter->stalled;

	NUCA_WRITE_ONCE(sink->delivered, connection->delivered);
	NUCA_WRITE_ONCE(sink->lost, connection->lost);
	if (down && !exporter->said_down)
		nuca_log(NUCA_LOG_WARNING, "%s: %s; counting goes on", sink->name,
			 connection->error != 0 ? strerror(connection->error)
						: "the collector has stopped reading");
	else if (!down && exporter->said_down)
		nuca_log(NUCA_LOG_WARNING,
			 "%s: the collector is back; %" PRIu64 " records lost so far", sink->name,
			 sink->lost);
	exporter->said_down = down;
}

static bool
needs_templates(const struct exporter *exporter, bool has_records)
{
	if (exporter->connection.bytes_sent == 0)
		return true;
	return has_records && !exporter->connection.tcp &&
	       (exporter->messages >= TEMPLATE_REFRESH_MESSAGES ||
		nuca_now_ns() >= exporter->templates_due_ns);
}

/* The templates go first, so a collector on this host that is down refuses them, not records. */
static enum connection_state
prepare(struct exporter *exporter, bool has_records)
{
	enum connection_state state;

	while ((state = connection_poll(&exporter->connection)) == CONNECTION_READY &&
	       needs_templates(exporter, has_records)) {
		connection_send(&exporter->connection, &exporter->ipfix.templates);
		exporter->templates_due_ns = nuca_now_ns() + TEMPLATE_REFRESH_NS;
		exporter->messages = 0;
	}
	exporter->stalled &= state != CONNECTION_READY;
	return state;
}

static bool
wait_until_ready(struct exporter *exporter)
{
	uint64_t deadline_ns = nuca_now_ns() + PATIENCE_NS;
	enum connection_state state;

	while ((state = prepare(exporter, true)) == CONNECTION_BUSY && !exporter->stalled &&
	       exporter->connection.error == 0 && pause_for(exporter, POLL_NS))
		exporter->stalled = nuca_now_ns() > deadline_ns;
	return state == CONNECTION_READY;
}

/* By default, only a collector that cannot make us wait is sent to at a fixed rate. */
static bool
pace(struct exporter *exporter, uint32_t records)
{
	uint32_t asked = exporter->sink.options->export_rate;
	uint64_t now_ns = nuca_now_ns();

	if (asked == 0 && (exporter->connection.tcp || exporter->connection.watched))
		return true;
	exporter->send_due_ns = NUCA_MAX(exporter->send_due_ns, now_ns - PACE_SLACK_NS);
	for (; exporter->send_due_ns > now_ns; now_ns = nuca_now_ns())
		if (!pause_for(exporter, exporter->send_due_ns - now_ns))
			return false;
	exporter->send_due_ns += records * SECOND_NS / (asked != 0 ? asked : DEFAULT_RATE);
	return true;
}

static void
send_message(void *context, struct ipfix_message *message)
{
	struct exporter *exporter = context;

	if (wait_until_ready(exporter) && pace(exporter, message->records)) {
		connection_send(&exporter->connection, message);
		exporter->messages++;
	} else {
		exporter->connection.lost += message->records;
	}
	publish(exporter);
}

static void
add(struct sink *sink, const struct flow_record *record)
{
	ipfix_add(&((struct exporter *)sink)->ipfix, record);
}

static void
tick(struct sink *sink, uint64_t now_ns)
{
	struct exporter *exporter = (struct exporter *)sink;

	(void)now_ns;
	ipfix_flush(&exporter->ipfix);
	prepare(exporter, false);
	publish(exporter);
}

/* Waits for the messages in flight, for as long as they keep arriving. */
static void
finish(struct sink *sink)
{
	struct exporter *exporter = (struct exporter *)sink;
	struct connection *connection = &exporter->connection;
	uint64_t deadline_ns = 0;

	ipfix_flush(&exporter->ipfix);
	for (unsigned before = 0; connection->count > 0;) {
		if (connection->count != before && !exporter->stalled)
			deadline_ns = nuca_now_ns() + PATIENCE_NS;
		before = connection->count;
		connection_poll(connection);
		if (nuca_now_ns() > deadline_ns || !pause_for(exporter, POLL_NS))
			break;
	}
	connection_hang_up(connection);
	publish(exporter);
	/* A live run outlasts a collector's restarts, so only with files does loss fail it. */
	sink->failed = sink->lost > 0 && sink->options->input == FLOW_INPUT_FILES;
}

static void
destroy(struct sink *sink)
{
	connection_close(&((struct exporter *)sink)->connection);
	free(sink);
}

struct sink *
exporter_open(const struct flow_options *options, const struct collector_address *address)
{
	struct exporter *exporter = calloc(1, sizeof(*exporter));

	if (exporter == NULL)
		return nuca_fail_null(ENOMEM, "out of memory");
	exporter->sink = (struct sink){add,
				       tick,
				       finish,
				       destroy,
				       address->url,
				       options,
				       UINT64_MAX,
				       .is_collector = true,
				       .splits = !options->biflow};
	if (connection_open(&exporter->connection, address) < 0) {
		free(exporter);
		return NULL;
	}
	ipfix_init(&exporter->ipfix, options, connection_longest_message(&exporter->connection),
		   send_message, exporter);
	return &exporter->sink;
}
