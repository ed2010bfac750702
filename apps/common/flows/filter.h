/* SPDX-License-Identifier: BSD-3-Clause */
/* A BPF filter in tcpdump's language, compiled for each link type that turns up. One thread. */
#ifndef FLOWS_FILTER_H
#define FLOWS_FILTER_H

#include "common/capture/capture.h"

struct filter;

/* Keeps `expression`. Refuses one that no link type could take. */
struct filter *filter_create(const char *expression);
void filter_free(struct filter *filter);

/* 1 or 0; -EINVAL if the filter means nothing on the frame's link type, which the parser knows. */
int filter_accepts(struct filter *filter, const struct capture_frame *frame);

#endif
