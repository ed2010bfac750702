/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the table, and keeps its time when no packets do. */
#include "flow/meter.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "common/cli.h"
#include "common/stop.h"
#include "meter/clock.h"

#define PROGRESS_NS (SECOND_NS / 2)
#define USUAL_ACTIVE_NS (300 * SECOND_NS)
/* Finding old records takes a walk over all flows, so it is done only this often. */
#define WALKS_PER_ACTIVE_TIMEOUT 20
#define SHORTEST_WALK_PERIOD_NS (SECOND_NS / 2)

int
meter_open(struct meter *meter, const struct flow_job *job, struct writer *writer,
	   struct packet_counts *counts)
{
	struct nuca_flow_conf conf = job->flows.table;

	*meter =
		(struct meter){job, counts, writer, .progress_due_ns = nuca_now_ns() + PROGRESS_NS};
	if (writer_connect(writer, &conf, &conf.context, 1, NULL) < 0)
		return -errno;
	meter->table = nuca_flow_table_create(&conf);
	return meter->table != NULL ? 0 : -errno;
}

/*
 * Each subframe has two addresses, a length and a SNAP header, and is padded to four bytes. The
 * EtherType ends the SNAP header, so from 6 bytes before that header it reads as Ethernet.
 */
void
meter_add_subframes(struct meter *meter, const struct capture_frame *frame)
{
	static const uint8_t snap[] = {0xaa, 0xaa, 0x03, 0x00, 0x00};
	struct capture_frame subframe = *frame;
	unsigned link = frame->link;
	const uint8_t *first;

	if (link != NUCA_LINK_WIFI && link != NUCA_LINK_RADIOTAP && link != NUCA_LINK_PPI &&
	    link != NUCA_LINK_PRISM && link != NUCA_LINK_AVS)
		return;
	first = memmem(frame->data, frame->captured, snap, sizeof(snap));
	if (first == NULL || first < frame->data + 14)
		return;
	subframe.link = NUCA_LINK_ETHERNET;
	for (size_t at = (size_t)(first - frame->data);;) {
		at += nuca_align_up(14U + (frame->data[at - 2] << 8 | frame->data[at - 1]), 4);
		if (at + sizeof(snap) > frame->captured ||
		    memcmp(frame->data + at, snap, sizeof(snap)) != 0)
			return;
		subframe.data = frame->data + at - 6;
		subframe.wire_length = 6U + (frame->data[at - 2] << 8 | frame->data[at - 1]);
		subframe.captured =
			NUCA_MIN(frame->captured - (uint32_t)at + 6, subframe.wire_length);
		meter_count(meter);
		meter_add_packet(meter, &subframe);
		meter->counts->read++;
	}
}

static void
end_old_records(struct meter *meter, uint64_t now_ns)
{
	uint64_t active_ns = meter->job->flows.table.active_ns, cursor = 0;

	if (active_ns == NUCA_FLOW_NEVER || nuca_now_ns() < meter->walk_due_ns)
		return;
	nuca_flow_end_old_records(meter->table, &cursor, UINT_MAX, now_ns);
	active_ns = active_ns != 0 ? active_ns : USUAL_ACTIVE_NS;
	meter->walk_due_ns = nuca_now_ns() + NUCA_MAX(active_ns / WALKS_PER_ACTIVE_TIMEOUT,
						      SHORTEST_WALK_PERIOD_NS);
}

void
meter_expire(struct meter *meter, uint64_t now_ns)
{
	nuca_flow_maintain(meter->table, now_ns, UINT_MAX);
	if (meter->job->flows.input == FLOW_INPUT_LIVE)
		end_old_records(meter, now_ns);
}

void
meter_flush(struct meter *meter, uint64_t now_ns)
{
	writer_expect_flush(meter->writer);
	counts_flush(meter->counts, meter->table, now_ns);
}

bool
meter_answer_signal(const struct meter *meter)
{
	struct nuca_flow_stats stats;

	if (!stop_take_report_request())
		return false;
	nuca_flow_table_stats(meter->table, &stats);
	summary_print_so_far(meter->counts->read, meter->counts->skipped, stats.open_flows,
			     meter->writer);
	return true;
}

void
meter_show_progress(struct meter *meter, const char *name, double done)
{
	struct nuca_flow_stats stats;
	char part[32] = "";

	if (!meter->job->progress || nuca_now_ns() < meter->progress_due_ns)
		return;
	meter->progress_due_ns = nuca_now_ns() + PROGRESS_NS;
	nuca_flow_table_stats(meter->table, &stats);
	if (done >= 0)
		nuca_append(part, sizeof(part), " %.0f%%,", 100 * done);
	cli_say_progress("%.30s:%s %" PRIu64 " packets, %" PRIu64 " flows open", name, part,
			 meter->counts->read, stats.open_flows);
}

unsigned
meter_wanted(const struct meter *meter, unsigned most)
{
	uint64_t limit = meter->job->ports.count;

	if (stop_requested() || writer_is_broken(meter->writer) ||
	    (limit != 0 && meter->counts->read >= limit))
		return 0;
	return limit == 0 ? most
			  : (unsigned)NUCA_MIN(limit - NUCA_MIN(meter->counts->read, limit), most);
}
