/* SPDX-License-Identifier: BSD-3-Clause */
/* A BPF filter in tcpdump's language, compiled for each link type that turns up. One thread. */
#ifndef METER_FILTER_H
#define METER_FILTER_H

#include "meter/capture/capture.h"

struct filter;

/* `expression` must outlast the filter. It is refused if it suits none of our link types. */
struct filter *filter_create(const char *expression);
void filter_free(struct filter *filter);

/*
 * Returns 1 or 0, or -EINVAL if the filter does not suit the frame's link type. That type must be
 * one that the parser supports.
 */
int filter_accepts(struct filter *filter, const struct capture_frame *frame);

#endif
