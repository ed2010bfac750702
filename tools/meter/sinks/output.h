/* SPDX-License-Identifier: BSD-3-Clause */
/* The sink that writes records to standard output, or to a series of files. */
#ifndef METER_OUTPUT_H
#define METER_OUTPUT_H

#include "meter/sinks/sink.h"

/*
 * A file is written under a temporary name, until its period ends, SIGHUP comes or the run ends.
 * With capture files a failed write breaks the sink, and the old file stays. With live input the
 * records of that write are lost, the file keeps the others, and later writes are still tried.
 */
struct sink *output_open(const struct flow_options *options);

#endif
