/* SPDX-License-Identifier: BSD-3-Clause */
/* The sink that sends records to an IPFIX collector. */
#ifndef METER_EXPORTER_H
#define METER_EXPORTER_H

#include "meter/sinks/sink.h"

/*
 * It waits for a collector that is busy, but not for one that is down or has stalled: those records
 * count as lost. It prints a line when the collector goes, and another when it is back.
 */
struct sink *exporter_open(const struct flow_options *options,
			   const struct collector_address *address);

#endif
