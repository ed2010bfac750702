/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A socket to a collector that never blocks, reopens itself after a failure, and works out which
 * records arrived. A message is in flight until TCP has acknowledged it or, over UDP, until an ICMP
 * error for it would have come. What is in flight at a failure counts as lost.
 */
#ifndef METER_CONNECTION_H
#define METER_CONNECTION_H

#include "meter/records/ipfix.h"

#define CONNECTION_IN_FLIGHT 4096

enum connection_state {
	CONNECTION_READY,
	CONNECTION_BUSY, /* it may be ready in a moment */
	CONNECTION_DOWN,
};

struct connection {
	bool tcp;
	struct addrinfo *addresses, *address; /* all that the host has, and the one in use */
	int fd;
	uint64_t opened_ns, retry_ns;
	int error; /* why it last went down; 0 once a message has arrived since */

	int netlink;
	bool watched; /* the collector's buffer could be seen at the last poll */

	uint64_t bytes_sent; /* since it was opened */
	uint32_t sequence;
	struct {
		uint64_t arrived_at; /* a count of acknowledged bytes for TCP, and a time for UDP */
		uint32_t records;
	} in_flight[CONNECTION_IN_FLIGHT];
	unsigned oldest, count;
	uint64_t delivered, lost;
};

/* Fails only if the host's name cannot be resolved. */
int connection_open(struct connection *connection, const struct collector_address *address);
/* With both, whatever is still in flight counts as lost. Only the second frees anything. */
void connection_hang_up(struct connection *connection);
void connection_close(struct connection *connection);

/* The longest message that needs no fragments on the way to any of the host's addresses. */
uint16_t connection_longest_message(const struct connection *connection);

enum connection_state connection_poll(struct connection *connection);
/* Only when it is ready. */
void connection_send(struct connection *connection, struct ipfix_message *message);

#endif
