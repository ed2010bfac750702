/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings, text, files and paired measurements. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nucaslice/settings.h>

#include "io/files.h"
#include "support/support.h"
#include "util/text.h"

static void
settings_read_as_people_type_them(void **state UNUSED)
{
	struct nuca_settings settings;

	setenv("NUCASLICE_POLICY", " Closest_Two\r", 1);
	setenv("NUCASLICE_WEIGHTS", "1, 0 ,9", 1);
	setenv("NUCASLICE_BUDGET", "40 %", 1);
	setenv("NUCASLICE_COLORS", "0-3, 8", 1);
	setenv("NUCASLICE_HANDOFF", "COOL", 1);
	setenv("NUCASLICE_LAYOUT", " ", 1);
	assert_int_equal(nuca_settings_from_env(&settings), 0);
	assert_int_equal(settings.policy, NUCA_POLICY_CLOSEST_TWO);
	assert_int_equal(settings.layout, NUCA_LAYOUT_AUTO);
	assert_int_equal(settings.handoff, NUCA_HANDOFF_COOL);
	assert_memory_equal(settings.weights, ((unsigned[]){1, 0, 9}), sizeof(settings.weights));
	assert_int_equal(settings.budget_percent, 40);
	assert_int_equal(settings.colors, 0x10f);
	setenv("NUCASLICE_POLICY", "nearest", 1);
	assert_int_equal(nuca_settings_from_env(&settings), -EINVAL);
	assert_error_mentions("NUCASLICE_POLICY: 'nearest' is not one of auto, closest-one");
}

static void
bad_settings_change_nothing(void **state UNUSED)
{
	static const char *const bad[][2] = {
		{"weights", "1,2"},
		{"weights", "1,2,3,4"},
		{"weights", "0,0,0"},
		{"budget", "-1"},
		{"budget", "10001"},
		{"budget", "2x"},
		{"colors", "3-1"},
		{"colors", "64"},
		{"colors", "1,"},
		{"colors", ""},
		{"layout", "sparse"},
		{"follow-ms", "1.5"},
		{"timing_ms", "99999999999999999999"},
	};
	struct nuca_settings settings, defaults;

	nuca_settings_default(&defaults);
	memcpy(&settings, &defaults, sizeof(settings));
	for (size_t i = 0; i < NUCA_COUNT(bad); i++) {
		assert_int_equal(nuca_settings_set(&settings, bad[i][0], bad[i][1]), -EINVAL);
		assert_error_mentions(bad[i][0]);
	}
	assert_memory_equal(&settings, &defaults, sizeof(settings));
	assert_int_equal(nuca_settings_check(&settings), 0);
	assert_int_equal(nuca_settings_check(&(struct nuca_settings){0}), -EINVAL);
}

static void
sizes_and_lists_round_trip(void **state UNUSED)
{
	uint64_t seed = 1, bits;
	size_t size;

	assert_int_equal(nuca_parse_size("size", " 3 MiB", 0, SIZE_MAX, &size), 0);
	assert_int_equal(size, 3 * NUCA_MIB);
	assert_int_equal(nuca_parse_size("size", "17179869184g", 0, SIZE_MAX, &size), -EINVAL);
	assert_string_equal(nuca_format_size(1536).text, "1.5 KiB");
	for (int i = 0; i < 1000; i++) {
		uint64_t wanted = nuca_random(&seed) | 1;

		assert_int_equal(
			nuca_parse_bit_list("list", nuca_format_bit_list(wanted).text, &bits), 0);
		assert_int_equal(bits, wanted);
	}
}

static void
assert_reads_as(const char *path, const char *wanted)
{
	char *text = nuca_read_text(path, 100);

	require(text != NULL);
	assert_string_equal(text, wanted);
	free(text);
}

static void
text_reads_clean_however_it_was_saved(void **state UNUSED)
{
	FILE *wide = fopen(scratch_path("wide"), "w");

	require(wide != NULL);
	fwrite("\xff\xfe"
	       "a\0\r\0\n\0",
	       1, 8, wide);
	fclose(wide);
	assert_reads_as(scratch_path("wide"), "a\n");
	assert_reads_as(scratch_file("mixed", "\xef\xbb\xbf"
					      "a\r\nb\rc\n"),
			"a\nb\nc\n");
	assert_null(nuca_read_text("/dev/zero", NUCA_MIB));
	assert_error_mentions("/dev/zero: larger than the limit of 1 MiB");
}

static void
a_file_is_replaced_only_when_complete(void **state UNUSED)
{
	const char *path = scratch_file("kept", "old"), *link = scratch_path("link");
	struct nuca_output output;
	struct stat status;

	require(symlink(path, link) == 0 && nuca_output_open(&output, link) == 0);
	fputs("lost", output.stream);
	nuca_output_abandon(&output);
	assert_reads_as(path, "old");
	assert_int_equal(access(output.temporary, F_OK), -1);

	require(nuca_output_open(&output, link) == 0);
	fputs("new", output.stream);
	assert_int_equal(nuca_output_commit(&output), 0);
	assert_reads_as(path, "new");
	assert_true(lstat(link, &status) == 0 && S_ISLNK(status.st_mode));

	require(nuca_output_open(&output, "/dev/full") == 0);
	fputs("x", output.stream);
	assert_int_equal(nuca_output_commit(&output), -ENOSPC);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(settings_read_as_people_type_them),
		cmocka_unit_test(bad_settings_change_nothing),
		cmocka_unit_test(sizes_and_lists_round_trip),
		cmocka_unit_test(text_reads_clean_however_it_was_saved),
		cmocka_unit_test(a_file_is_replaced_only_when_complete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
