/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws a plan's grid as text, and prints each tenant's settings. */
#include <stdio.h>
#include <string.h>

#include "partition/commands.h"
#include "util/text.h"

#define ROW_MAX (NUCA_MAX_WAYS * 8)

void
print_shell_word(const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/";

	if (*text != '\0' && text[strspn(text, plain)] == '\0') {
		fputs(text, stdout);
		return;
	}
	putchar('\'');
	for (; *text != '\0'; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*text);
	putchar('\'');
}

static struct nuca_label
mark_of(const struct nuca_plan *plan, unsigned tenant)
{
	unsigned group = nuca_plan_group(plan, tenant);
	struct nuca_label mark;

	snprintf(mark.text, sizeof(mark.text), group != 0 ? "g%u" : "%u",
		 group != 0 ? group : tenant + 1);
	return mark;
}

static void
draw_row(const struct nuca_plan *plan, unsigned color, int width, char row[ROW_MAX])
{
	*row = '\0';
	for (unsigned way = 0; way < plan->ways; way++) {
		unsigned owner = 0;

		while (owner < plan->count && !(plan->tenants[owner].rect.colors >> color &
						plan->tenants[owner].rect.ways >> way & 1))
			owner++;
		nuca_append(row, ROW_MAX, "%*s", width,
			    owner < plan->count ? mark_of(plan, owner).text : ".");
	}
}

/* Neighbouring colours that look the same share a row. */
void
print_picture(const struct nuca_plan *plan)
{
	int width = plan->count < 20 ? 3 : plan->count < 200 ? 4 : 5;
	char row[ROW_MAX], next[ROW_MAX];

	printf("%13s", plan->ways > 1 ? "way" : "all ways");
	for (unsigned way = 0; plan->ways > 1 && way < plan->ways; way++)
		printf("%*u", width, way);
	putchar('\n');
	for (unsigned first = 0, end; first < plan->colors; first = end) {
		draw_row(plan, first, width, row);
		for (end = first + 1; end < plan->colors; end++) {
			draw_row(plan, end, width, next);
			if (strcmp(row, next) != 0)
				break;
		}
		printf("colour %-6s%s\n",
		       nuca_format_bit_list(nuca_bit_run(first, end - first)).text, row);
	}
}

void
print_settings(const struct nuca_plan *plan, const struct nuca_demands *demands)
{
	for (unsigned i = 0; i < plan->count; i++) {
		const struct nuca_grant *tenant = &plan->tenants[i];
		unsigned regions = nuca_plan_regions(plan, i);

		fputs("NUCASLICE_TENANT=", stdout);
		print_shell_word(tenant->name);
		/* A plan that divides only ways has a single colour, which means all colours. */
		if (plan->colors > 1)
			printf(" NUCASLICE_COLORS=%s",
			       nuca_format_bit_list(tenant->rect.colors).text);
		printf("  # %s: ", mark_of(plan, i).text);
		if (plan->ways > 1)
			printf("ways %s, ", nuca_format_bit_list(tenant->rect.ways).text);
		printf("%u region%s", regions, regions == 1 ? "" : "s");
		if (demands != NULL)
			printf(", misses %.3g", demands->tenants[i].misses[regions]);
		putchar('\n');
	}
}
