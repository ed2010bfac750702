/* SPDX-License-Identifier: BSD-3-Clause */
/* UDP drops what a collector is too busy to read. On this host, the kernel can say when it is. */
#ifndef METER_LOCAL_QUEUE_H
#define METER_LOCAL_QUEUE_H

/*
 * Asks over `netlink`, a NETLINK_SOCK_DIAG socket, about the peer of the UDP socket `fd`. 1 if a
 * message would fit, 0 if not, and -1 if the peer's socket cannot be seen.
 */
int local_queue_has_room(int netlink, int fd);

#endif
