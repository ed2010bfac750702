/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the URL of a collector. */
#include "meter/address.h"

#include <string.h>

#include "util/text.h"

#define SCHEME_LENGTH 6
#define IPFIX_PORT 4739

static int
bad_url(const char *url)
{
	return nuca_fail(EINVAL,
			 "--export: '%.80s' is not like udp://HOST:PORT or tcp://[IPV6]:PORT", url);
}

int
collector_parse(const char *url, struct collector_address *address)
{
	uint64_t port = IPFIX_PORT;
	const char *host, *rest;
	bool bracketed;
	size_t length;

	*address = (struct collector_address){.url = url};
	address->tcp = strncasecmp(url, "tcp://", SCHEME_LENGTH) == 0;
	if (!address->tcp && strncasecmp(url, "udp://", SCHEME_LENGTH) != 0)
		return bad_url(url);
	bracketed = url[SCHEME_LENGTH] == '[';
	host = url + SCHEME_LENGTH + bracketed;
	length = strcspn(host, bracketed ? "]" : ":/");
	if (length == 0 || length >= sizeof(address->host) || (bracketed && host[length] != ']'))
		return bad_url(url);
	rest = host + length + bracketed;
	if (*rest != '\0' && (*rest != ':' || strchr(rest + 1, ':') != NULL))
		return bad_url(url);
	if (*rest == ':' && nuca_parse_uint("--export's port", rest + 1, 1, UINT16_MAX, &port) < 0)
		return -EINVAL;
	memcpy(address->host, host, length);
	address->port = (uint16_t)port;
	return 0;
}
