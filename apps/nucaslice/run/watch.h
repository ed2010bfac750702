/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef RUN_WATCH_H
#define RUN_WATCH_H

/*
 * Call it just before exec. It leaves a process behind that says so if the command ends without
 * having started a DPDK program with our library in it. That process ends as soon as one starts.
 */
void watch_for_dpdk(void);

#endif
