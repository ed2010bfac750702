/* SPDX-License-Identifier: BSD-3-Clause */
/* The one flow table that files and interfaces are counted in, and the packets waiting for it. */
#ifndef FLOW_METER_H
#define FLOW_METER_H

#include "flow/job.h"

#define METER_BURST 32

struct meter {
	const struct flow_job *job;
	struct packet_counts *counts;
	struct writer *writer;
	struct nuca_flow_table *table;
	uint64_t progress_due_ns, walk_due_ns;
	unsigned waiting;
	struct nuca_packet packets[2 * METER_BURST]; /* a frame may give two */
};

/* The caller destroys `table`. */
int meter_open(struct meter *meter, const struct flow_job *job, struct writer *writer,
	       struct packet_counts *counts);

static inline enum nuca_verdict
meter_add_packet(struct meter *meter, const struct capture_frame *frame)
{
	struct nuca_packet_offsets offsets,
		*tunnels = meter->job->flows.table.by_tunnel ? &offsets : NULL;
	struct nuca_packet *packet = &meter->packets[meter->waiting];
	enum nuca_verdict verdict =
		tunnels != NULL
			? nuca_packet_parse_offsets(frame->link, frame->data, frame->captured,
						    frame->wire_length, packet, tunnels)
			: nuca_packet_parse(frame->link, frame->data, frame->captured,
					    frame->wire_length, packet);

	packet->time_ns = frame->time_ns;
	meter->waiting += counts_settle(meter->counts, frame, verdict, tunnels, packet);
	return verdict;
}

/* Adds the packets after the first of an 802.11 aggregate, if the frame is one. */
void meter_add_subframes(struct meter *meter, const struct capture_frame *frame);

/* Parses a frame. At most METER_BURST may be added before meter_count() is called. */
static inline void
meter_add(struct meter *meter, const struct capture_frame *frame)
{
	if (meter_add_packet(meter, frame) <= NUCA_PACKET_NOT_IP &&
	    __builtin_expect(frame->link != NUCA_LINK_ETHERNET, 0))
		meter_add_subframes(meter, frame);
}

static inline void
meter_count(struct meter *meter)
{
	nuca_flow_update(meter->table, meter->packets, meter->waiting);
	meter->waiting = 0;
}

/* Ends every flow that is idle at `now_ns`, and with live input the records that are too old. */
void meter_expire(struct meter *meter, uint64_t now_ns);

void meter_flush(struct meter *meter, uint64_t now_ns);

/* Prints the counters if SIGUSR1 has asked for them, and returns whether it had. */
bool meter_answer_signal(const struct meter *meter);

/* Twice a second, if it is wanted. `done` is the part of the input that was read, or negative. */
void meter_show_progress(struct meter *meter, const char *name, double done);

/* How many more packets to read, up to `most`: 0 after -c's number, a stop or a broken output. */
unsigned meter_wanted(const struct meter *meter, unsigned most);

#endif
