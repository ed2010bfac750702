/* SPDX-License-Identifier: BSD-3-Clause */
/* The sink that writes records to standard output, or to a series of files. */
#ifndef FLOWS_OUTPUT_H
#define FLOWS_OUTPUT_H

#include "meter/options.h"
#include "meter/sinks/sink.h"

/*
 * A file is written under a temporary name, until its period ends, SIGHUP comes or the run ends. If
 * a write fails, the sink asks the program to stop. `options` must outlast it.
 */
struct sink *output_open(const struct flow_options *options);

#endif
