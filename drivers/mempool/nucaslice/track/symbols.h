/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns call sites into function names and lines. The caller holds nuca_ledgers_lock(). */
#ifndef NUCA_TRACK_SYMBOLS_H
#define NUCA_TRACK_SYMBOLS_H

#include "sites.h"

#define NUCA_NAMED_FRAMES 4
/* The longest string that DPDK's telemetry carries. */
#define NUCA_FRAME_TEXT 128

struct nuca_site_names {
	unsigned count;					 /* at least 1 */
	char frames[NUCA_NAMED_FRAMES][NUCA_FRAME_TEXT]; /* the first that are not DPDK's helpers */
	char thread[64];
};

/* Without libdw, or after the site's process has ended, it gives files and offsets. */
struct nuca_site_names nuca_site_names(const struct nuca_site *site);
/* Frees what has been read of the process's files. Call it after the last site of a report. */
void nuca_symbols_close(void);

struct nuca_site_line {
	char text[420];
};

/* For the log: "drop (app.c:12) < poll (app.c:40) on lcore 1 (worker)". */
struct nuca_site_line nuca_site_line(const struct nuca_site *site);

#endif
