/* SPDX-License-Identifier: BSD-3-Clause */
/* A place that flow records go to: a file or a collector. One thread uses it at a time. */
#ifndef FLOWS_SINK_H
#define FLOWS_SINK_H

#include <nucaslice/flow.h>

#include "meter/clock.h"

struct sink {
	void (*add)(struct sink *sink, const struct nuca_flow *flow);
	/* Passes on what has been added, and does what is due at `now_ns`, a time since 1970. */
	void (*tick)(struct sink *sink, uint64_t now_ns);
	/* Passes on the rest, and reports any failure of the whole run. */
	int (*finish)(struct sink *sink);
	/* Without `finish` first, what is incomplete is thrown away. */
	void (*destroy)(struct sink *sink);

	const char *name;
	uint64_t due_ns;	  /* when it next needs a tick, even if no reader is waiting */
	uint64_t delivered, lost; /* records; any thread may read these two */
};

#endif
