/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats numbers, addresses and whole records, without printf. */
#include "meter/records/text.h"

#include <arpa/inet.h>
#include <endian.h>
#include <string.h>

#include "meter/clock.h"

#define TEN_TO_8 100000000
#define GROUPS 8
#define DATE_ROOM 32

/*
 * Gives the eight decimal digits of `value`, one in each byte, the first in the lowest. Each step
 * splits all groups of digits in two at once, dividing by a multiplication and a shift.
 */
static inline uint64_t
eight_digits(uint64_t value)
{
	uint64_t fours = value / 10000 | value % 10000 << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

/* Stores eight bytes, but advances by only `count`, so that later text overwrites the rest. */
static inline char *
put_digits(char *at, uint64_t digits, unsigned count)
{
	uint64_t text = htole64(digits | 0x3030303030303030);

	memcpy(at, &text, sizeof(text));
	return at + count;
}

static inline char *
put_short_number(char *at, uint64_t value)
{
	uint64_t digits = eight_digits(value);
	unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;

	return put_digits(at, digits >> 8 * zeros, 8 - zeros);
}

static char *
put_long_number(char *at, uint64_t value)
{
	uint64_t upper = value / TEN_TO_8;

	if (upper < TEN_TO_8)
		at = put_short_number(at, upper);
	else
		at = put_digits(put_short_number(at, upper / TEN_TO_8),
				eight_digits(upper % TEN_TO_8), 8);
	return put_digits(at, eight_digits(value % TEN_TO_8), 8);
}

static inline char *
put_number(char *at, uint64_t value)
{
	if (value < 10) {
		*at = (char)('0' + value);
		return at + 1;
	}
	return value < TEN_TO_8 ? put_short_number(at, value) : put_long_number(at, value);
}

static inline char *
put_fraction(char *at, uint64_t ns)
{
	*at++ = '.';
	*at++ = (char)('0' + ns % SECOND_NS / TEN_TO_8);
	return put_digits(at, eight_digits(ns % TEN_TO_8), 8);
}

/* As RFC 3339 has it, in UTC. */
static char *
put_date(char *at, uint64_t ns)
{
	time_t seconds = (time_t)(ns / SECOND_NS);
	struct tm date;

	at = put_fraction(at + strftime(at, DATE_ROOM, "%FT%T", gmtime_r(&seconds, &date)), ns);
	*at++ = 'Z';
	return at;
}

static char *
put_time(char *at, uint64_t ns)
{
	return put_fraction(put_number(at, ns / SECOND_NS), ns);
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
	/* An address that starts with zeros may embed an IPv4 one, which is written with dots. */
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

char *
text_protocol(char *at, uint8_t proto)
{
	static const char *const names[UINT8_MAX + 1] = {
		[IPPROTO_ICMP] = "ICMP",
		[IPPROTO_IGMP] = "IGMP",
		[IPPROTO_TCP] = "TCP",
		[IPPROTO_UDP] = "UDP",
		[IPPROTO_GRE] = "GRE",
		[IPPROTO_ESP] = "ESP",
		[IPPROTO_AH] = "AH",
		[IPPROTO_SCTP] = "SCTP",
		[IPPROTO_ICMPV6] = "ICMPv6",
		[IPPROTO_IPIP] = "IPIP",
		[IPPROTO_IPV6] = "IPv6",
		[IPPROTO_DCCP] = "DCCP",
		[IPPROTO_PIM] = "PIM",
		[IPPROTO_UDPLITE] = "UDPLite",
		[88] = "EIGRP",
		[89] = "OSPF",
		[112] = "VRRP",
		[115] = "L2TP",
	};

	return names[proto] != NULL ? stpcpy(at, names[proto]) : put_number(at, proto);
}

char *
text_flags(char *at, uint8_t tcp_flags)
{
	for (unsigned bit = 0; bit < 8; bit++)
		if (tcp_flags >> bit & 1)
			*at++ = "FSRPAUEC"[bit];
	return at;
}

static inline char *
put_quote(char *at, bool json)
{
	*at = '"';
	return at + json;
}

char *
text_csv_header(char *at, struct text_style style)
{
	at = stpcpy(at, "first,last,proto,src,sport,dst,dport,vlan,packets,bytes,rev_packets,"
			"rev_bytes,tcp_flags,rev_tcp_flags,end_reason,inner_vlan");
	return stpcpy(stpcpy(at, style.tunnels ? ",tunnel_id" : ""), ",icmp_type,icmp_code\n");
}

/* One list of fields serves both formats; it is inlined into each, where `json` is a constant. */
__attribute__((always_inline)) static inline char *
put_record(char *at, const struct nuca_flow *flow, struct text_style style, bool json)
{
#define JSON(text) (json ? (char *)mempcpy(at, text, sizeof(text) - 1) : at)
#define NEXT(text) (json ? JSON(text) : (char *)mempcpy(at, ",", 1))
#define EITHER(plain, words, start, value)                                                         \
	(style.readable ? put_quote(words(put_quote(start, json), value), json)                    \
			: plain(start, value))
	const struct nuca_flow_key *key = &flow->key;
	bool icmp = nuca_flow_key_is_icmp(key);

	at = EITHER(put_time, put_date, JSON("{\"first\":"), flow->first_ns);
	at = EITHER(put_time, put_date, NEXT(",\"last\":"), flow->last_ns);
	at = EITHER(put_number, text_protocol, NEXT(",\"proto\":"), key->proto);
	at = text_address(NEXT(",\"src\":\""), key->src, key->version);
	at = put_number(NEXT("\",\"sport\":"), icmp ? 0 : key->sport);
	at = text_address(NEXT(",\"dst\":\""), key->dst, key->version);
	at = put_number(NEXT("\",\"dport\":"), icmp ? 0 : key->dport);
	at = put_number(NEXT(",\"vlan\":"), key->vlan);
	at = put_number(NEXT(",\"packets\":"), flow->forward.packets);
	at = put_number(NEXT(",\"bytes\":"), flow->forward.bytes);
	at = put_number(NEXT(",\"rev_packets\":"), flow->reverse.packets);
	at = put_number(NEXT(",\"rev_bytes\":"), flow->reverse.bytes);
	at = EITHER(put_number, text_flags, NEXT(",\"tcp_flags\":"), flow->forward.tcp_flags);
	at = EITHER(put_number, text_flags, NEXT(",\"rev_tcp_flags\":"), flow->reverse.tcp_flags);
	at = stpcpy(NEXT(",\"end_reason\":\""), nuca_flow_end_name(flow->end));
	at = put_number(NEXT("\",\"inner_vlan\":"), key->inner_vlan);
	if (style.tunnels)
		at = put_number(NEXT(",\"tunnel_id\":"), flow->forward.tunnel_id);
	at = put_number(NEXT(",\"icmp_type\":"), record_icmp(key) >> 8);
	at = put_number(NEXT(",\"icmp_code\":"), record_icmp(key) & 0xff);
	at = JSON("}");
	*at++ = '\n';
	return at;
#undef JSON
#undef NEXT
#undef EITHER
}

char *
text_csv(char *at, const struct nuca_flow *flow, struct text_style style)
{
	return put_record(at, flow, style, false);
}

char *
text_json_line(char *at, const struct nuca_flow *flow, struct text_style style)
{
	return put_record(at, flow, style, true);
}
