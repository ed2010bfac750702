/* SPDX-License-Identifier: BSD-3-Clause */
/* A collector, as --export names it. */
#ifndef EXPORT_ADDRESS_H
#define EXPORT_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

struct collector_address {
	const char *url;
	bool tcp;
	char host[256];
	uint16_t port;
};

/* Reads udp://HOST[:PORT] or tcp://HOST[:PORT], with an IPv6 address in brackets. Keeps `url`. */
int collector_parse(const char *url, struct collector_address *address);

#endif
