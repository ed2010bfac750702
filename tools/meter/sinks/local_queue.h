/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UDP drops what a collector is too busy to read. When the collector runs on this host, the kernel
 * can say how full its receive buffer is, and the exporter can wait for room.
 */
#ifndef METER_LOCAL_QUEUE_H
#define METER_LOCAL_QUEUE_H

#include <linux/inet_diag.h>

struct local_queue {
	int fd; /* for asking the kernel; -1 if the peer is on another host */
	struct inet_diag_req_v2 request;
};

/* Watches the socket that the connected UDP socket `fd` sends to. */
void local_queue_open(struct local_queue *queue, int fd);
void local_queue_close(struct local_queue *queue);

/* 1 if a message would fit, 0 if not, and -1 if the peer's socket cannot be seen. */
int local_queue_has_room(const struct local_queue *queue);

#endif
