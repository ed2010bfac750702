/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice profile show`: one profile, for people. */
#include <inttypes.h>

#include "profile/common.h"
#include "profile/latency.h"
#include "util/text.h"

#define HEADING "%-13s"
#define MASKS_PER_LINE 5

static void
show_note(const struct nuca_profile *profile, const char *heading, const char *group,
	  const char *key)
{
	const char *text = nuca_profile_note(profile, group, key);

	if (*text != '\0')
		printf(HEADING "%s\n", heading, text);
}

static void
show_table(const struct nuca_profile *profile)
{
	const struct nuca_hash *hash = &profile->hash;
	size_t size = (size_t)1 << hash->mask_count, least = size, most = 0;
	size_t lines[NUCA_MAX_SLICES] = {0};

	if (nuca_profile_check_table(profile) < 0) {
		printf(HEADING "%s\n", "Table", nuca_last_error());
		return;
	}
	for (size_t i = 0; i < size; i++)
		lines[hash->table[i]]++;
	for (unsigned slice = 0; slice < hash->slices; slice++) {
		least = NUCA_MIN(least, lines[slice]);
		most = NUCA_MAX(most, lines[slice]);
	}
	printf(HEADING "%zu entries, ", "Table", size);
	if (least == most)
		puts("shared equally");
	else
		printf("%zu to %zu for each slice\n", least, most);
}

static void
show_hash(const struct nuca_profile *profile)
{
	const struct nuca_hash *hash = &profile->hash;

	if (hash->slices == 0) {
		printf(HEADING "none is known\n", "Hash");
		return;
	}
	if (hash->by_patterns) {
		printf(HEADING "%u, by page patterns\n", "Slices", hash->slices);
		return;
	}
	printf(HEADING "%u\n" HEADING, "Slices", hash->slices, "Masks");
	for (unsigned i = 0; i < hash->mask_count; i++) {
		if (i > 0 && i % MASKS_PER_LINE == 0)
			printf("\n" HEADING, "");
		printf("%s0x%" PRIx64, i % MASKS_PER_LINE ? " " : "", hash->masks[i]);
	}
	putchar('\n');
	show_table(profile);
	if (hash->top_bit < 63)
		printf(HEADING "up to bit %u (the first %s)\n", "Addresses", hash->top_bit,
		       nuca_format_size((size_t)2 << hash->top_bit).text);
}

static void
show_machines(const struct nuca_profile *profile)
{
	const struct nuca_origin *origin = &profile->origin;

	for (unsigned i = 0; i < profile->match_count; i++)
		printf(HEADING "%s\n", i == 0 ? "For CPUs" : "",
		       cli_format_cpu_id(&profile->matches[i]).text);
	if (*origin->id.vendor != '\0')
		printf(HEADING "%s%s, %u CPUs, LLC of %s\n", "Probed on",
		       cli_format_cpu_id(&origin->id).text, origin->guest ? ", a guest" : "",
		       origin->cpu_count, nuca_format_size(origin->llc_bytes).text);
}

static void
show_measurements(const struct nuca_profile *profile)
{
	if (profile->slice_capacity > 0)
		printf(HEADING "%s a slice\n", "Capacity",
		       nuca_format_size(profile->slice_capacity).text);
	for (unsigned i = 0; i < profile->window_count; i++) {
		const struct nuca_window *window = &profile->windows[i];

		printf(HEADING "%s from %s to %s: %.2f times as fast\n", i == 0 ? "Wins" : "",
		       nuca_policy_name(window->policy), nuca_format_size(window->min_bytes).text,
		       nuca_format_size(window->max_bytes).text, window->speedup);
	}
	if (profile->ranking_moves)
		printf(HEADING "moves, so the latencies go stale\n", "Ranking");
}

static void
show_row(unsigned cpu, const float *row, unsigned slices)
{
	unsigned nearest = nearest_slice(row, slices);

	printf("%5u  ", cpu);
	for (unsigned slice = 0; slice < slices; slice++)
		printf("%6.1f%s", row[slice],
		       slice == nearest	    ? "*"
		       : slice + 1 < slices ? " "
					    : "");
	putchar('\n');
}

static void
show_latency(const struct nuca_profile *profile)
{
	bool any = false;

	for (unsigned cpu = 0; cpu < NUCA_MAX_CPUS; cpu++) {
		if (profile->latency[cpu] == NULL)
			continue;
		if (!any) {
			printf("\nCycles to each slice (* nearest)\n  CPU ");
			for (unsigned slice = 0; slice < profile->hash.slices; slice++)
				printf("%7u", slice);
			putchar('\n');
		}
		any = true;
		show_row(cpu, profile->latency[cpu], profile->hash.slices);
	}
	if (!any)
		printf(HEADING "none; each CPU is timed when a pool or arena is created\n",
		       "Latencies");
}

static void
show(const struct nuca_profile *profile)
{
	printf(HEADING "%s\n", "Name", profile->name);
	show_note(profile, "Description", NULL, "description");
	show_note(profile, "Verdict", NULL, "verdict");
	show_note(profile, "Reason", NULL, "reason");
	show_hash(profile);
	show_machines(profile);
	show_note(profile, "Credit", "source", "credit");
	show_note(profile, "Source", "source", "url");
	show_note(profile, "Licence", "source", "licence");
	show_note(profile, "Evidence", "source", "evidence");
	show_measurements(profile);
	show_latency(profile);
}

static int
run(int argc, char **argv)
{
	int status = cli_parse(argc, argv, &(struct cli_syntax){.max_arguments = 1}, NULL);
	struct nuca_profile *profile;

	if (status < 0)
		return status;
	profile = cli_open_profile(argv[optind]);
	if (profile == NULL)
		return -errno;
	if (cli_wants_json())
		status = cli_print_profile(profile);
	else
		show(profile);
	nuca_profile_free(profile);
	return status;
}

static const struct cli_command show_command = {
	.name = "profile show",
	.summary = "Check a profile and describe it",
	.arguments = "[PROFILE] [--json]",
	.help = "PROFILE is a path or a name; by default NUCASLICE_PROFILE, or the probed one.\n"
		"\n"
		"  --json  print the profile itself\n",
	.run = run,
};
CLI_REGISTER(show_command)
