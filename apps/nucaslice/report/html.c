/* SPDX-License-Identifier: BSD-3-Clause */
/* Escapes text for HTML. */
#include "report/page.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

static void
write_character(FILE *out, char character)
{
	if (strchr("<>&\"'", character) != NULL)
		fprintf(out, "&#%d;", character);
	else
		fputc(character, out);
}

void
html(FILE *out, const char *markup, ...)
{
	va_list arguments;

	va_start(arguments, markup);
	for (; *markup != '\0'; markup++) {
		if (*markup != '$') {
			fputc(*markup, out);
			continue;
		}
		for (const char *text = va_arg(arguments, const char *); *text != '\0'; text++)
			write_character(out, *text);
	}
	va_end(arguments);
}

void
write_prose(FILE *out, const char *text)
{
	bool in_code = false;

	for (; text != NULL && *text != '\0'; text++) {
		if (*text == '`' && (in_code || strchr(text + 1, '`') != NULL)) {
			in_code = !in_code;
			fputs(in_code ? "<code>" : "</code>", out);
		} else {
			write_character(out, *text);
		}
	}
}
