/* SPDX-License-Identifier: BSD-3-Clause */
#include "text.h"

#include <arpa/inet.h>
#include <string.h>

#define BILLION 1000000000
#define GROUPS 8

static char *
put_digits(char *at, uint64_t value, unsigned digits)
{
	unsigned left = digits;

	for (; left >= 2; left -= 2, value /= 100) {
		unsigned pair = (unsigned)(value % 100);

		at[left - 2] = (char)('0' + pair / 10);
		at[left - 1] = (char)('0' + pair % 10);
	}
	if (left > 0)
		at[0] = (char)('0' + value);
	return at + digits;
}

static char *
put_number(char *at, uint64_t value)
{
	unsigned digits = 1 + (value >= 10) + (value >= 100) + (value >= 1000) + (value >= 10000);

	for (uint64_t rest = value / 100000; rest > 0; rest /= 10)
		digits++;
	return put_digits(at, value, digits);
}

static char *
put_time(char *at, uint64_t ns)
{
	at = put_number(at, ns / BILLION);
	*at++ = '.';
	return put_digits(at, ns % BILLION, 9);
}

static char *
put_ipv4(char *at, const uint8_t *address)
{
	for (unsigned i = 0; i < 4; i++) {
		unsigned byte = address[i];

		/* Every digit is stored, and leading zeros are written over. */
		*at = (char)('0' + byte / 100);
		at += byte >= 100;
		*at = (char)('0' + byte / 10 % 10);
		at += byte >= 10;
		*at++ = (char)('0' + byte % 10);
		*at++ = '.';
	}
	return at - 1;
}

static char *
put_group(char *at, unsigned group)
{
	for (int shift = 12; shift >= 0; shift -= 4) {
		*at = "0123456789abcdef"[group >> shift & 0xf];
		at += shift == 0 || group >> shift != 0;
	}
	return at;
}

/* RFC 5952: the first of the longest runs of two or more zero groups becomes "::". */
static char *
put_ipv6(char *at, const uint8_t *address)
{
	unsigned groups[GROUPS], run = 0, gap = GROUPS, gap_length = 1;

	for (unsigned i = 0; i < GROUPS; i++) {
		groups[i] = (unsigned)address[2 * i] << 8 | address[2 * i + 1];
		run = groups[i] == 0 ? run + 1 : 0;
		if (run > gap_length) {
			gap = i + 1 - run;
			gap_length = run;
		}
	}
	/* These may hold an IPv4 address, which has a form of its own. */
	if (gap == 0)
		return at + strlen(inet_ntop(AF_INET6, address, at, INET6_ADDRSTRLEN));
	for (unsigned i = 0; i < GROUPS; i++) {
		if (i > 0)
			*at++ = ':';
		if (i != gap)
			at = put_group(at, groups[i]);
		else if ((i += gap_length - 1) == GROUPS - 1)
			*at++ = ':';
	}
	return at;
}

char *
text_address(char *at, const uint8_t *address, unsigned version)
{
	return version == 6 ? put_ipv6(at, address) : put_ipv4(at, address);
}

/* One list of fields serves both formats; it is inlined into each, where `json` is a constant. */
__attribute__((always_inline)) static inline char *
put_record(char *at, const struct nuca_flow *flow, bool json)
{
#define JSON(text) (json ? (char *)mempcpy(at, text, sizeof(text) - 1) : at)
#define NEXT(text) (json ? JSON(text) : (char *)mempcpy(at, ",", 1))
	const struct nuca_flow_key *key = &flow->key;

	at = put_time(JSON("{\"first\":"), flow->first_ns);
	at = put_time(NEXT(",\"last\":"), flow->last_ns);
	at = put_number(NEXT(",\"proto\":"), key->proto);
	at = text_address(NEXT(",\"src\":\""), key->src, key->version);
	at = put_number(NEXT("\",\"sport\":"), key->sport);
	at = text_address(NEXT(",\"dst\":\""), key->dst, key->version);
	at = put_number(NEXT("\",\"dport\":"), key->dport);
	at = put_number(NEXT(",\"vlan\":"), key->vlan);
	at = put_number(NEXT(",\"packets\":"), flow->forward.packets);
	at = put_number(NEXT(",\"bytes\":"), flow->forward.bytes);
	at = put_number(NEXT(",\"rev_packets\":"), flow->reverse.packets);
	at = put_number(NEXT(",\"rev_bytes\":"), flow->reverse.bytes);
	at = put_number(NEXT(",\"tcp_flags\":"), flow->forward.tcp_flags);
	at = put_number(NEXT(",\"rev_tcp_flags\":"), flow->reverse.tcp_flags);
	at = stpcpy(NEXT(",\"end_reason\":\""), nuca_flow_end_name(flow->end));
	at = put_number(NEXT("\",\"inner_vlan\":"), key->inner_vlan);
	at = JSON("}");
	*at++ = '\n';
	return at;
#undef JSON
#undef NEXT
}

char *
text_csv(char *at, const struct nuca_flow *flow)
{
	return put_record(at, flow, false);
}

char *
text_json(char *at, const struct nuca_flow *flow)
{
	return put_record(at, flow, true);
}
