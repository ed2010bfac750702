/* SPDX-License-Identifier: BSD-3-Clause */
/* Records as text equal what the C library makes of them. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "meter/records/text.h"
#include "support/support.h"

#define BILLION 1000000000

/* Of any length, and often at a power of ten or just below one. */
static uint64_t
draw_number(uint64_t *seed)
{
	uint64_t power = 1;

	if (nuca_random_below(seed, 4) != 0)
		return nuca_random(seed) >> nuca_random_below(seed, 64);
	for (unsigned left = nuca_random_below(seed, 20); left > 0; left--)
		power *= 10;
	return power - nuca_random_below(seed, 2);
}

/* Each bit of `pattern` makes one group zero. */
static void
draw_address(uint8_t *address, unsigned pattern, uint64_t *seed)
{
	for (unsigned group = 0; group < 8; group++) {
		uint16_t value = htons((uint16_t)(0xffff >> nuca_random_below(seed, 16)));

		value &= nuca_random_below(seed, 2) ? 0xffff : (uint16_t)nuca_random(seed);
		memcpy(address + 2 * group, &(uint16_t){pattern >> group & 1 ? 0 : value}, 2);
	}
}

static void
csv_equals_printf(UNUSED void **state)
{
	uint64_t seed = 1;

	for (unsigned round = 0; round < 30000; round++) {
		struct nuca_flow flow = {
			.key = {.sport = (uint16_t)round,
				.proto = (uint8_t)(round | 64),
				.vlan = 7},
			.end = NUCA_FLOW_IDLE,
			.last_ns = UINT64_MAX,
		};
		char got[FLOW_TEXT_MAX], expected[FLOW_TEXT_MAX], src[64], dst[64];
		int family = round % 3 ? AF_INET6 : AF_INET;

		flow.key.version = family == AF_INET6 ? 6 : 4;
		flow.first_ns = draw_number(&seed);
		flow.forward.packets = draw_number(&seed);
		flow.reverse.bytes = draw_number(&seed);
		draw_address(flow.key.src, round, &seed);
		draw_address(flow.key.dst, round >> 3, &seed);
		snprintf(expected, sizeof(expected),
			 "%" PRIu64 ".%09" PRIu64 ",18446744073.709551615,%u,%s,%u,%s,0,7,%" PRIu64
			 ",0,0,%" PRIu64 ",0,0,idle,0,0,0\n",
			 flow.first_ns / BILLION, flow.first_ns % BILLION, flow.key.proto,
			 inet_ntop(family, flow.key.src, src, sizeof(src)), flow.key.sport,
			 inet_ntop(family, flow.key.dst, dst, sizeof(dst)), flow.forward.packets,
			 flow.reverse.bytes);
		*text_csv(got, &flow, (struct text_style){0}) = '\0';
		assert_string_equal(got, expected);
	}
}

static void
the_longest_record_fits(UNUSED void **state)
{
	char text[2 * FLOW_TEXT_MAX];
	struct nuca_flow flow;

	memset(&flow, 0xff, sizeof(flow));
	flow.key.version = 6;
	assert_in_range(text_json_line(text, &flow, (struct text_style){true, true}) - text, 400,
			FLOW_TEXT_MAX - 8);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(csv_equals_printf),
		cmocka_unit_test(the_longest_record_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
