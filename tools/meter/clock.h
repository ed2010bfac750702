/* SPDX-License-Identifier: BSD-3-Clause */
/* The time of day, which flow records are stamped with. */
#ifndef METER_CLOCK_H
#define METER_CLOCK_H

#include "util/util.h"

#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t
wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

#endif
