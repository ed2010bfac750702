/* SPDX-License-Identifier: BSD-3-Clause */
/* Times and names the output files. */
#include "meter/sinks/rotation.h"

#include <string.h>
#include <unistd.h>

#include "meter/clock.h"

/* Periods are counted in local time, so that a day's file begins at midnight. */
static void
set_period(struct rotation *rotation, uint64_t now_ns)
{
	time_t now = (time_t)(now_ns / SECOND_NS), period = rotation->options->rotate_s, into;
	struct tm date;

	rotation->start_ns = 0;
	rotation->end_ns = UINT64_MAX;
	if (period == 0)
		return;
	into = ((now + localtime_r(&now, &date)->tm_gmtoff) % period + period) % period;
	rotation->start_ns = (uint64_t)NUCA_MAX(now - into, 0) * SECOND_NS;
	if (__builtin_mul_overflow((uint64_t)(now - into + period), SECOND_NS, &rotation->end_ns))
		rotation->end_ns = UINT64_MAX;
}

static int
set_name(struct rotation *rotation, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / SECOND_NS);
	char name[sizeof(rotation->name)];
	struct tm date;

	if (strftime(name, sizeof(name), rotation->options->output, localtime_r(&seconds, &date)) ==
	    0)
		return nuca_fail(EINVAL, "'%.80s' is not a file name", rotation->options->output);
	if (strcmp(name, rotation->name) != 0)
		rotation->number = 0;
	memcpy(rotation->name, name, sizeof(name));
	return 0;
}

int
rotation_open(struct rotation *rotation, uint64_t now_ns)
{
	const struct flow_options *options = rotation->options;
	bool expands = options->rotate_s > 0 || options->input == FLOW_INPUT_LIVE;
	const char *name = expands ? rotation->name : options->output;
	uint64_t old_end_ns = rotation->end_ns;
	bool begins_period;

	set_period(rotation, now_ns);
	begins_period = rotation->options->rotate_s > 0 && rotation->end_ns != old_end_ns;
	if ((expands && set_name(rotation, begins_period ? rotation->start_ns : now_ns) < 0) ||
	    ((expands || options->input == FLOW_INPUT_PORTS) && nuca_make_parents(name) < 0))
		return -errno;
	return nuca_output_open(&rotation->file, name);
}

bool
rotation_is_over(const struct rotation *rotation, uint64_t now_ns)
{
	return rotation->options->rotate_s > 0 &&
	       (now_ns >= rotation->end_ns ||
		now_ns + rotation->options->rotate_s * SECOND_NS < rotation->start_ns);
}

/* The number goes before the suffix, so that *.csv still matches, and sorts after the first. */
static int
find_free_name(struct rotation *rotation)
{
	char *path = rotation->file.path, taken[sizeof(rotation->file.path)];
	const char *suffix;

	memcpy(taken, path, sizeof(taken));
	suffix = strrchr(basename(taken), '.');
	if (suffix == NULL)
		suffix = strchr(taken, '\0');
	while (access(path, F_OK) == 0)
		if (snprintf(path, sizeof(taken), "%.*s_%u%s", (int)(suffix - taken), taken,
			     ++rotation->number, suffix) >= (int)sizeof(taken))
			return nuca_fail(ENAMETOOLONG, "%.80s: the name is too long", taken);
	return 0;
}

int
rotation_commit(struct rotation *rotation)
{
	bool replaces = rotation->replaces;

	rotation->replaces = false;
	if (!replaces && *rotation->file.temporary != '\0' && find_free_name(rotation) < 0)
		return -errno;
	return nuca_output_commit(&rotation->file);
}
