/* SPDX-License-Identifier: BSD-3-Clause */
/* The uncore counters' configuration, against made-up sysfs trees. */
#include "support/support.h"

#include <linux/perf_event.h>
#include <sched.h>

#include "host/uncore.h"
#include "io/files.h"

static void
add_box(const char *tree, const char *box, unsigned number, unsigned type)
{
	char name[128], text[16];

	snprintf(name, sizeof(name), "%s/%s_%u/type", tree, box, number);
	snprintf(text, sizeof(text), "%u\n", type);
	require(nuca_make_parents(scratch_path(name)) == 0);
	scratch_file(name, text);
}

static void
picks_each_generations_event(UNUSED void **state)
{
	static const struct {
		const char *box;
		unsigned model;
		uint64_t config, config1;
	} cases[] = {
		{"uncore_cbox", 0x2d, 0x0334, 0x7c0000}, {"uncore_cbox", 0x3e, 0x0334, 0x7e0000},
		{"uncore_cbox", 0x3f, 0x0334, 0x7e0000}, {"uncore_cbox", 0x4f, 0x0334, 0xfe0000},
		{"uncore_cha", 0x55, 0x0334, 0x1e20000}, {"uncore_cha", 0x6a, 0x0350, 0},
		{"uncore_cha", 0x8f, 0x0350, 0},	 {"uncore_cbox", 0x5e, 0x8f34, 0},
	};

	for (unsigned i = 0; i < NUCA_COUNT(cases); i++) {
		struct nuca_cpu_id id = {"GenuineIntel", 6, cases[i].model};
		struct nuca_uncore_event events[NUCA_MAX_SLICES];

		add_box(cases[i].box, cases[i].box, 0, 21);
		assert_int_equal(nuca_uncore_events(scratch_path(cases[i].box), &id, events), 1);
		assert_int_equal(events[0].config, cases[i].config);
		assert_int_equal(events[0].config1, cases[i].config1);
	}
}

static void
reads_each_boxs_own_type_in_numeric_order(UNUSED void **state)
{
	static const unsigned numbers[] = {0, 1, 2, 10, 59}, types[] = {30, 12, 31, 9, 200};
	struct nuca_uncore_event events[NUCA_MAX_SLICES];
	struct nuca_cpu_id id = {"GenuineIntel", 6, 0x8f};

	add_box("gaps", "uncore_imc", 3, 77);
	for (unsigned i = 0; i < NUCA_COUNT(numbers); i++)
		add_box("gaps", "uncore_cha", numbers[i], types[i]);
	assert_int_equal(nuca_uncore_events(scratch_path("gaps"), &id, events),
			 NUCA_COUNT(numbers));
	for (unsigned i = 0; i < NUCA_COUNT(numbers); i++)
		assert_int_equal(events[i].type, types[i]);
}

static void
says_when_there_are_none(UNUSED void **state)
{
	struct nuca_cpu_id intel = {"GenuineIntel", 6, 0x55}, amd = {"AuthenticAMD", 25, 1};
	struct nuca_uncore_event events[NUCA_MAX_SLICES];

	add_box("some", "uncore_cha", 0, 20);
	assert_int_equal(nuca_uncore_events(scratch_path("some"), &amd, events), -ENODEV);
	assert_int_equal(nuca_uncore_events(scratch_path("none"), &intel, events), -ENODEV);
	assert_error_mentions("uncore_cha");
}

/* The kernel's software events stand in for boxes: a clock that counts, and one that never does. */
static void
opens_and_reads_real_perf_events(UNUSED void **state)
{
	static const struct nuca_uncore_event events[] = {
		{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0},
		{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0},
		{PERF_TYPE_SOFTWARE, 0xffff, 0},
	};
	struct nuca_slice_counters *counters;
	uint64_t counts[2];

	if (nuca_uncore_open(events, 2, sched_getcpu(), &counters) != 2)
		skip_because(nuca_last_error());
	assert_int_equal(nuca_uncore_count(NULL, counters, events, 100, counts), 0);
	assert_true(counts[0] > 0);
	assert_int_equal(counts[1], 0);
	nuca_uncore_close(counters);
	assert_true(nuca_uncore_open(events, 3, sched_getcpu(), &counters) < 0);
	assert_error_mentions("0xffff");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(picks_each_generations_event),
		cmocka_unit_test(reads_each_boxs_own_type_in_numeric_order),
		cmocka_unit_test(says_when_there_are_none),
		cmocka_unit_test(opens_and_reads_real_perf_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
