/* SPDX-License-Identifier: BSD-3-Clause */
/* A slice's effective capacity: the largest working set in it whose loads still hit. */
#ifndef NUCA_CAPACITY_H
#define NUCA_CAPACITY_H

#include "measure/experiment.h"

/*
 * Cache sets fill unevenly, so only this part of the size at the latency's knee counts as usable.
 */
#define NUCA_USABLE (2.0 / 3)

/*
 * Measures from the calling thread's CPU, into bytes[slice]: 0 where the time ran out or the
 * smallest set already missed.
 */
int nuca_measure_capacity(struct nuca_buffer *buffer, const struct nuca_machine_info *info,
			  unsigned slices, const struct nuca_schedule *schedule, size_t *bytes);

#endif
