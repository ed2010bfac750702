/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses and formats numbers, sizes, choices and lists. */
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *
skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *
nuca_trim(char *text)
{
	size_t length;

	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		text += 3;
	text += skip_space(text) - text;
	length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

void
nuca_append(char *text, size_t room, const char *format, ...)
{
	size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, room - used, format, args);
	va_end(args);
}

/* Reads a number and the space around it. Returns what follows, or NULL if there is no number. */
static const char *
scan_uint(const char *text, int base, uint64_t *out)
{
	char *end;

	text = skip_space(text);
	/* strtoull would accept a sign, and wrap a negative number. */
	if (!isxdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*out = strtoull(text, &end, base);
	return errno != 0 || end == text ? NULL : skip_space(end);
}

int
nuca_parse_uint(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *out)
{
	uint64_t value;
	const char *rest = scan_uint(text, 10, &value);

	if (rest == NULL || *rest != '\0' || value < min || value > max)
		return nuca_fail(EINVAL,
				 "%s: '%.80s' is not a whole number from %" PRIu64 " to %" PRIu64,
				 what, text, min, max);
	*out = value;
	return 0;
}

int
nuca_parse_unsigned(const char *what, const char *text, unsigned min, unsigned max, unsigned *out)
{
	uint64_t number = 0;
	int status = nuca_parse_uint(what, text, min, max, &number);

	if (status == 0)
		*out = (unsigned)number;
	return status;
}

int
nuca_parse_real(const char *what, const char *text, double min, double max, double *out)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *skip_space(end) != '\0' || !(value >= min && value <= max))
		return nuca_fail(EINVAL, "%s: '%.80s' is not a number from %g to %g", what, text,
				 min, max);
	*out = value;
	return 0;
}

int
nuca_parse_hex(const char *what, const char *text, uint64_t *out)
{
	const char *rest = scan_uint(text, 16, out);

	if (rest == NULL || *rest != '\0')
		return nuca_fail(EINVAL, "%s: '%.80s' is not a hexadecimal number of up to 64 bits",
				 what, text);
	return 0;
}

/* Reads a unit such as K, MB or GiB, if there is one, and returns what follows it. */
static const char *
scan_unit(const char *text, unsigned *shift)
{
	static const char prefixes[] = "kmg";
	const char *prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;

	*shift = prefix != NULL ? 10 * (unsigned)(prefix - prefixes + 1) : 0;
	if (prefix != NULL)
		text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
	return skip_space(text + (tolower((unsigned char)*text) == 'b'));
}

int
nuca_parse_size(const char *what, const char *text, size_t min, size_t max, size_t *out)
{
	uint64_t value;
	unsigned shift;
	const char *rest = scan_uint(text, 10, &value);

	if (rest == NULL || *scan_unit(rest, &shift) != '\0' || value > max >> shift ||
	    value << shift < min)
		return nuca_fail(EINVAL, "%s: '%.80s' is not a size from %s to %s", what, text,
				 nuca_format_size(min).text, nuca_format_size(max).text);
	*out = value << shift;
	return 0;
}

static int
fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

static bool
spells(const char *text, const char *name)
{
	for (text = skip_space(text); *name != '\0'; text++, name++)
		if (fold(*text) != fold(*name))
			return false;
	return *skip_space(text) == '\0';
}

int
nuca_parse_choice(const char *what, const char *text, const char *const *names, unsigned count)
{
	char choices[512] = "";

	for (unsigned i = 0; i < count; i++) {
		if (spells(text, names[i]))
			return (int)i;
		nuca_append(choices, sizeof(choices), "%s%s", i ? ", " : "", names[i]);
	}
	return nuca_fail(EINVAL, "%s: '%.80s' is not one of %s", what, text, choices);
}

int
nuca_parse_bit_list(const char *what, const char *text, uint64_t *out)
{
	const char *rest = text;
	uint64_t bits = 0;

	do {
		uint64_t first = 0, last;

		rest = scan_uint(rest, 10, &first);
		last = first;
		if (rest != NULL && *rest == '-')
			rest = scan_uint(rest + 1, 10, &last);
		if (rest == NULL || first > last || last > 63 || (*rest != ',' && *rest != '\0'))
			return nuca_fail(
				EINVAL,
				"%s: '%.80s' is not a list such as 0-3,8 of numbers up to 63", what,
				text);
		while (first <= last)
			bits |= (uint64_t)1 << first++;
	} while (*rest++ == ',');
	*out = bits;
	return 0;
}

struct nuca_label
nuca_format_size(size_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct nuca_label label;
	double value = (double)bytes;
	unsigned unit = 0;

	for (; value >= 1024 && unit + 1 < NUCA_COUNT(units); unit++)
		value /= 1024;
	snprintf(label.text, sizeof(label.text), value < 100 ? "%.3g %s" : "%.0f %s", value,
		 units[unit]);
	return label;
}

struct nuca_label
nuca_format_bit_list(uint64_t bits)
{
	struct nuca_label label = {""};

	for (unsigned bit = 0; bit < 64; bit++) {
		unsigned first = bit;

		if (!(bits >> bit & 1))
			continue;
		while (bit < 63 && (bits >> (bit + 1) & 1))
			bit++;
		nuca_append(label.text, sizeof(label.text), "%s%u", *label.text ? "," : "", first);
		if (bit > first)
			nuca_append(label.text, sizeof(label.text), "-%u", bit);
	}
	return label;
}

struct nuca_label
nuca_format_duration(uint64_t milliseconds)
{
	double seconds = (double)milliseconds / 1000;
	struct nuca_label label;

	if (seconds < 1)
		snprintf(label.text, sizeof(label.text), "%u ms", (unsigned)milliseconds);
	else if (seconds < 120)
		snprintf(label.text, sizeof(label.text), "%.1f s", seconds);
	else if (seconds < 7200)
		snprintf(label.text, sizeof(label.text), "%.0f min", seconds / 60);
	else
		snprintf(label.text, sizeof(label.text), "%.1f h", seconds / 3600);
	return label;
}
