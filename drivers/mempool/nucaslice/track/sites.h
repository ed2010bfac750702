/* SPDX-License-Identifier: BSD-3-Clause */
/* A call site is a stack of return addresses, and the thread that had it. A pool numbers them. */
#ifndef NUCA_TRACK_SITES_H
#define NUCA_TRACK_SITES_H

#include <sys/uio.h>

#include "util/util.h"

#define NUCA_MAX_SITES 2048
#define NUCA_NO_SITE 0
/* DPDK's own functions may take four, in a program that was built without optimisation. */
#define NUCA_SITE_FRAMES 8

struct nuca_site {
	uint64_t key; /* a hash of the rest; 0 while the entry is unused */
	bool ready;
	uint8_t depth;
	pid_t process;
	uint64_t family; /* see family.h */
	unsigned lcore;
	char thread[16];
	uintptr_t frames[NUCA_SITE_FRAMES];
	char offsets[120]; /* the first frames as FILE+OFFSET, which outlast the process */
};

/*
 * The number in `sites` of the present stack, from the frame that returns to `caller` outwards.
 * NUCA_NO_SITE if the table is full. `cookie` tells tables apart. Takes no lock for a stack that
 * this thread has shown lately.
 */
unsigned nuca_site_here(struct nuca_site *sites, uint64_t cookie, void *caller);

/* Copies through the kernel, from memory that may be unmapped. Returns how many bytes it could. */
static inline size_t
nuca_peek(pid_t process, void *to, const void *from, size_t bytes)
{
	struct iovec here = {to, bytes}, there = {(void *)from, bytes};
	ssize_t copied = process_vm_readv(process, &here, 1, &there, 1, 0);

	return (size_t)NUCA_MAX(copied, 0);
}

#endif
