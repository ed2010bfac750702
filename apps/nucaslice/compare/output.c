/* SPDX-License-Identifier: BSD-3-Clause */
/* Cuts a program's output into lines, and finds figures and the pools' own lines in them. */
#include "compare/output.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cli.h"

#define ESCAPE '\033'

/* Takes 1234, 1,234,567.8, 1.2e6 and 1.2 M. A comma counts only before three digits. */
static bool
read_number(const char *text, double *number)
{
	static const char prefixes[] = "KMG";
	char plain[64], *end;
	size_t length = 0;
	const char *prefix;

	for (; *text != '\0' && length < sizeof(plain) - 1; text++)
		if (*text != ',' || strspn(text + 1, "0123456789") != 3)
			plain[length++] = *text;
	plain[length] = '\0';
	*number = strtod(plain, &end);
	if (end == plain || (*end == ',' && isdigit((unsigned char)end[1])))
		return false;
	end += strspn(end, " ");
	prefix = *end != '\0' ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
	if (prefix != NULL)
		*number *= pow(1000, (double)(prefix - prefixes + 1));
	return isfinite(*number) && *number >= 0;
}

static void
find_figure(struct program_output *output, const struct pattern *pattern, const char *line,
	    struct figures *figures)
{
	char text[sizeof(output->not_a_number)];
	regmatch_t groups[2];
	double number;

	if (pattern->text == NULL || regexec(&pattern->regex, line, 2, groups, 0) != 0 ||
	    groups[1].rm_so < 0)
		return;
	snprintf(text, sizeof(text), "%.*s", (int)(groups[1].rm_eo - groups[1].rm_so),
		 line + groups[1].rm_so);
	if (!read_number(text, &number)) {
		memcpy(output->not_a_number, text, sizeof(text));
		return;
	}
	figures->count++;
	figures->latest = number;
	figures->measured += output->measuring;
	figures->sum += output->measuring ? number : 0;
}

/* Copies what stands between two texts, if both are there. */
static bool
copy_between(const char *line, const char *before, const char *after, char *text, size_t room)
{
	const char *start = strstr(line, before);
	const char *end = start != NULL ? strstr(start += strlen(before), after) : NULL;

	if (end != NULL)
		snprintf(text, room, "%.*s", (int)(end - start), start);
	return end != NULL;
}

/* The line that the driver logs for each new pool. */
static void
find_pool(struct pools_seen *pools, const char *line)
{
	const char *profile = ": steering by profile ";

	if (strstr(line, "nucaslice") == NULL || strstr(line, ": pool ") == NULL)
		return;
	if (copy_between(line, ": not steering (", "), policy ", pools->reason,
			 sizeof(pools->reason))) {
		pools->count++;
	} else if (strstr(line, ": steering by ") != NULL) {
		pools->count++;
		pools->steering++;
		if (!copy_between(line, profile, " (UNVERIFIED", pools->profile,
				  sizeof(pools->profile)))
			copy_between(line, profile, ", policy ", pools->profile,
				     sizeof(pools->profile));
	}
}

/* Programs that see a terminal add colours and move the cursor, which patterns should not meet. */
static void
remove_escapes(char *line)
{
	while ((line = strchr(line, ESCAPE)) != NULL) {
		const char *last = line + 1;

		if (*last == '[')
			last += 1 + strspn(last + 1, "0123456789:;<=>? !\"$");
		last += *last != '\0';
		memmove(line, last, strlen(last) + 1);
	}
}

void
output_finish(struct program_output *output)
{
	const struct compare_request *request = output->request;
	char *line = output->lines[output->line_count % OUTPUT_LINES_KEPT];

	if (output->length == 0)
		return;
	line[output->length] = '\0';
	remove_escapes(line);
	output->length = 0;
	output->line_count++;
	if (request->verbose) {
		cli_clear_progress();
		fprintf(stderr, "  | %s\n", line);
	}
	find_pool(&output->pools, line);
	output->testpmd_forwards |= fnmatch("*packet forwarding* packets/burst=*", line, 0) == 0;
	if (request->ready.text != NULL && !output->ready)
		output->ready = regexec(&request->ready.regex, line, 0, NULL, 0) == 0;
	find_figure(output, &request->rate, line, &output->rates);
	find_figure(output, &request->drops, line, &output->drops);
}

void
output_take(struct program_output *output, const char *bytes, size_t count)
{
	for (const char *byte = bytes; byte < bytes + count; byte++)
		if (*byte == '\n' || *byte == '\r')
			output_finish(output);
		else if (((unsigned char)*byte >= ' ' || *byte == '\t' || *byte == ESCAPE) &&
			 output->length < OUTPUT_LINE_ROOM - 1)
			output->lines[output->line_count % OUTPUT_LINES_KEPT][output->length++] =
				*byte;
}

void
output_show_end(const struct program_output *output)
{
	size_t count = output->line_count;

	if (count == 0 || output->request->verbose)
		return;
	cli_say("the program's output ended with these lines; --verbose shows all:");
	for (size_t i = count - NUCA_MIN(count, OUTPUT_LINES_KEPT); i < count; i++)
		fprintf(stderr, "  | %s\n", output->lines[i % OUTPUT_LINES_KEPT]);
}
