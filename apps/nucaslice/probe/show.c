/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the probe's progress, findings, heat map and verdict on a terminal. */
#include "probe/show.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/cli.h"
#include "profile/latency.h"
#include "util/text.h"

#define HEADING_WIDTH 14
#define TEXT_WIDTH 80
#define CELL_WIDTH 4
#define LABEL_WIDTH 6
#define BAR_WIDTH 20

struct heat_map {
	const struct nuca_profile *profile;
	float low, high;
	bool coloured;
};

void
show_probe_progress(void *context, const char *stage, double fraction)
{
	char bar[BAR_WIDTH + 1] = "";

	(void)context;
	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < fraction * BAR_WIDTH ? '#' : '.';
	cli_progress("[%s] %s", bar, stage);
}

static void show_item(const char *heading, const char *format, ...) NUCA_PRINTF(2);

/* Prints a heading, and beside it the text, wrapped between words. */
static void
show_item(const char *heading, const char *format, ...)
{
	const size_t width = TEXT_WIDTH - HEADING_WIDTH;
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (size_t at = 0; text[at] != '\0'; heading = "") {
		size_t length = strcspn(text + at, " ");

		while (text[at + length] == ' ') {
			size_t longer = length + 1 + strcspn(text + at + length + 1, " ");

			if (longer > width)
				break;
			length = longer;
		}
		printf("%-*s%.*s\n", HEADING_WIDTH, heading, (int)length, text + at);
		at += length + (text[at + length] == ' ');
	}
}

static double
note_number(const json_t *notes, const char *key)
{
	return json_number_value(json_object_get(notes, key));
}

static void
show_hash(const struct nuca_profile *profile)
{
	const struct nuca_hash *hash = &profile->hash;
	const char *method = nuca_profile_note(profile, NULL, "method");
	const char *source = nuca_profile_note(profile, NULL, "masks_from");
	char masks[512] = "";

	for (unsigned i = 0; i < hash->mask_count; i++)
		nuca_append(masks, sizeof(masks), "%s0x%" PRIx64, i > 0 ? " " : "", hash->masks[i]);
	if (*source != '\0')
		nuca_append(masks, sizeof(masks), " (those of %s)", source);
	show_item("Slices", "%u, found by %s", hash->slices,
		  strcmp(method, "counters") == 0 ? "uncore counters" : "timing");
	show_item("Masks", "%s", masks);
	if (hash->top_bit < 63)
		show_item("Addresses", "physical, in the first %s",
			  nuca_format_size((size_t)2 << hash->top_bit).text);
	show_item("Accuracy", "%.1f%% of %.0f lines that were not used for fitting",
		  100 * note_number(profile->notes, "accuracy"),
		  note_number(profile->notes, "held_out"));
}

static void
show_patterns(const struct nuca_profile *profile)
{
	double count = note_number(profile->notes, "pattern_count");

	show_item("Slices",
		  "%u, in %.0f page pattern%s. Each process learns them again, and numbers them "
		  "in its own way.",
		  profile->hash.slices, count, count == 1 ? "" : "s");
	show_item("Hash", "none: %s", nuca_profile_note(profile, NULL, "reason"));
	show_item("Repeatable", "%.1f%% of %.0f other lines got the same slice twice",
		  100 * note_number(profile->notes, "repeatability"),
		  note_number(profile->notes, "held_out"));
}

void
show_findings(const struct nuca_profile *profile, const struct nuca_machine_info *info)
{
	const json_t *levels = json_object_get(profile->notes, "levels");

	show_item("Machine", "%s, %u CPUs%s", info->name, info->cpu_count,
		  info->guest ? ", a guest" : "");
	/* --pools may be given a profile that no probe made. */
	if (levels != NULL)
		show_item("Latency", "L1 %.0f, L2 %.0f, LLC %.0f, DRAM %.0f cycles",
			  note_number(levels, "l1"), note_number(levels, "l2"),
			  note_number(levels, "llc"), note_number(levels, "dram"));
	if (profile->hash.by_patterns)
		show_patterns(profile);
	else if (profile->hash.slices > 0)
		show_hash(profile);
	else
		show_item("Slices", "none: %s", nuca_profile_note(profile, NULL, "reason"));
}

static unsigned
terminal_width(void)
{
	struct winsize window = {0};

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col >= 40 ? window.ws_col
										     : 100;
}

static bool
wants_colour(void)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && (refused == NULL || *refused == '\0') &&
	       (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

/*
 * The ramp runs from blue through white to orange, which the colour-blind can tell apart. All its
 * shades are light enough for black text.
 */
static void
start_colour(const struct heat_map *map, float cycles)
{
	static const int ramp[] = {39, 75, 117, 153, 189, 230, 223, 216, 215, 208, 202};
	const long last = NUCA_COUNT(ramp) - 1;

	if (map->coloured)
		printf("\033[38;5;16;48;5;%dm",
		       ramp[lroundf((cycles - map->low) / fmaxf(map->high - map->low, 1) *
				    (float)last)]);
}

static void
show_row(const struct heat_map *map, unsigned cpu, unsigned first, unsigned end)
{
	const float *row = map->profile->latency[cpu];
	unsigned nearest = nearest_slice(row, map->profile->hash.slices);

	printf("%*u ", LABEL_WIDTH - 1, cpu);
	for (unsigned slice = first; slice < end; slice++) {
		start_colour(map, row[slice]);
		printf("%*.0f%c", CELL_WIDTH - 1, row[slice], slice == nearest ? '*' : ' ');
	}
	puts(map->coloured ? "\033[m" : "");
}

/* One row is shown for each core, because its SMT siblings have the same latencies. */
static bool
is_shown(const struct nuca_profile *profile, const struct nuca_machine_info *info, unsigned cpu)
{
	for (unsigned other = 0; other < cpu; other++)
		if (profile->latency[other] != NULL &&
		    info->cpus[other].core == info->cpus[cpu].core)
			return false;
	return profile->latency[cpu] != NULL;
}

void
show_heat_map(const struct nuca_profile *profile, const struct nuca_machine_info *info)
{
	struct latency_range range = latency_range_of(profile);
	struct heat_map map = {profile, (float)range.least, (float)range.most, wants_colour()};
	unsigned slices = profile->hash.slices,
		 across = (terminal_width() - LABEL_WIDTH) / CELL_WIDTH;

	if (slices > 0)
		fputs("\nCycles from each core to each slice (* nearest)", stdout);
	for (unsigned first = 0; first < slices; first += across) {
		unsigned end = NUCA_MIN(first + across, slices);

		printf("\n%*s", LABEL_WIDTH - 1, "CPU");
		for (unsigned slice = first; slice < end; slice++)
			printf("%*u", CELL_WIDTH, slice);
		putchar('\n');
		for (unsigned cpu = 0; cpu < info->cpu_count; cpu++)
			if (is_shown(profile, info, cpu))
				show_row(&map, cpu, first, end);
	}
}

void
show_verdict(const struct nuca_profile_verdict *verdict)
{
	printf(wants_colour() ? "\n\033[1m%s\033[m\n" : "\n%s\n", verdict->headline);
	for (unsigned i = 0; i < verdict->advice_count; i++) {
		putchar('\n');
		show_item(verdict->advice[i].topic, "%s", verdict->advice[i].text);
		if (*verdict->advice[i].settings != '\0')
			printf("%*s%s\n", HEADING_WIDTH + 2, "", verdict->advice[i].settings);
	}
}
