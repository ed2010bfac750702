/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process and its forks are a family. They share their pools, so leaks are reported by the one
 * that ends last: the child of a daemon, but the parent of a helper that is soon done.
 */
#ifndef NUCA_TRACK_FAMILY_H
#define NUCA_TRACK_FAMILY_H

#include "util/util.h"

/* The same in a process and its forks, until one runs another program. */
uint64_t nuca_family_id(void);
/* Starts to keep count of the forks. Call it once. */
void nuca_family_found(void);
/* Call it once, at exit. Returns whether no other member is left, as far as it can tell. */
bool nuca_family_leave(void);

#endif
