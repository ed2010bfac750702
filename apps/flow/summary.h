/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tracker and the forwarder say on standard error about the packets that they saw. */
#ifndef FLOW_SUMMARY_H
#define FLOW_SUMMARY_H

#include "meter/records/counts.h"
#include "meter/sinks/writer.h"

/*
 * The number of packets counted comes from the records, so a lost packet would show as a sum that
 * does not add up. It clears the counts of the EtherTypes that it names.
 */
void summary_print(struct packet_counts *counts, const struct writer_totals *totals);

/* The answer to SIGUSR1. `skipped` has a count for each reason. */
void summary_print_so_far(uint64_t read, const uint64_t *skipped, uint64_t open_flows,
			  const struct writer *writer);

#endif
