/* SPDX-License-Identifier: BSD-3-Clause */
/* Results as aligned text. */
#include "report/table.h"

#include <math.h>
#include <string.h>

#include "report/figures.h"

#define PAGE_WIDTH 100
#define GAP 2

/* One quantity of a chart, with a row for each x and a column for each series. */
struct grid {
	const json_t *chart, *series;
	const char *quantity; /* "value" or "speedup" */
	bool with_spread;
};

static struct nuca_label
cell(const struct grid *grid, size_t column, double x)
{
	const json_t *point = series_point_at(json_array_get(grid->series, column), x);
	struct nuca_quartiles spread = quartiles_at(point, grid->quantity);

	if (point == NULL)
		return (struct nuca_label){"-"};
	return grid->with_spread ? format_quartiles(spread) : format_value(spread.median);
}

static const char *
heading(const struct grid *grid, size_t column)
{
	return text_at(json_array_get(grid->series, column), "name");
}

static int
widen(int width, const char *text)
{
	return NUCA_MAX(width, (int)strlen(text));
}

static int
column_width(const struct grid *grid, size_t column)
{
	int width = widen(0, heading(grid, column));

	for (double x = -INFINITY; (x = chart_next_x(grid->chart, x)) < INFINITY;)
		width = widen(width, cell(grid, column, x).text);
	return GAP + width;
}

static void
print_columns(FILE *stream, const struct grid *grid, int margin, size_t first, size_t end)
{
	fprintf(stream, "%*s", margin, text_at(grid->chart, "x_label"));
	for (size_t column = first; column < end; column++)
		fprintf(stream, "%*s", column_width(grid, column), heading(grid, column));
	fputc('\n', stream);
	for (double x = -INFINITY; (x = chart_next_x(grid->chart, x)) < INFINITY;) {
		fprintf(stream, "%*s", margin, format_x(grid->chart, x).text);
		for (size_t column = first; column < end; column++)
			fprintf(stream, "%*s", column_width(grid, column),
				cell(grid, column, x).text);
		fputc('\n', stream);
	}
}

/* Columns that do not fit the page continue in another block below. */
static void
print_grid(FILE *stream, const struct grid *grid)
{
	size_t columns = json_array_size(grid->series), end;
	int margin = widen(0, text_at(grid->chart, "x_label"));

	for (double x = -INFINITY; (x = chart_next_x(grid->chart, x)) < INFINITY;)
		margin = widen(margin, format_x(grid->chart, x).text);
	margin += GAP;
	for (size_t first = 0; first < columns; first = end) {
		int width = margin + column_width(grid, first);

		for (end = first + 1; end < columns; end++)
			if ((width += column_width(grid, end)) > PAGE_WIDTH)
				break;
		print_columns(stream, grid, margin, first, end);
	}
}

static void
print_curves(FILE *stream, const json_t *chart)
{
	const char *baseline = text_at(chart, "baseline");
	struct grid grid = {chart, json_object_get(chart, "series"), "value", *baseline == '\0'};

	fprintf(stream, " %s:\n", text_at(chart, "unit"));
	print_grid(stream, &grid);
	if (*baseline == '\0')
		return;
	fprintf(stream, " times as fast as %s:\n", baseline);
	grid.quantity = "speedup";
	grid.with_spread = true;
	print_grid(stream, &grid);
}

/* A chart with no axis has a row for each series, and a column for each quantity. */
static void
print_list(FILE *stream, const json_t *chart)
{
	const char *baseline = text_at(chart, "baseline"), *reference = text_at(chart, "reference");
	const char *unit = text_at(chart, "unit"), *lead = "times as fast as ";
	struct grid values = {chart, json_object_get(chart, "series"), "value", true};
	struct grid speedups = {chart, values.series, "speedup", true};
	struct grid references = {chart, values.series, "reference_speedup", true};
	bool both = *reference != '\0' && strcmp(reference, baseline) != 0;
	int name_width = 0, value_width = widen(0, unit);
	int speedup_width = both ? (int)(strlen(lead) + strlen(baseline)) : 0;

	for (size_t row = 0; row < json_array_size(values.series); row++) {
		name_width = widen(name_width, heading(&values, row));
		value_width = widen(value_width, cell(&values, row, 0).text);
	}
	fprintf(stream, "  %-*s  %*s", name_width, "", value_width, unit);
	if (*baseline != '\0')
		fprintf(stream, "  %s%s", lead, baseline);
	fprintf(stream, both ? "  as %s\n" : "\n", reference);
	for (size_t row = 0; row < json_array_size(values.series); row++) {
		fprintf(stream, "  %-*s  %*s", name_width, heading(&values, row), value_width,
			cell(&values, row, 0).text);
		if (*baseline != '\0')
			fprintf(stream, "  %-*s", speedup_width, cell(&speedups, row, 0).text);
		fprintf(stream, both ? "  %s\n" : "\n", cell(&references, row, 0).text);
	}
}

static void
print_wrapped(FILE *stream, const char *text)
{
	while (*text != '\0') {
		size_t length = strlen(text);
		const char *space = length > PAGE_WIDTH ? memrchr(text, ' ', PAGE_WIDTH + 1) : NULL;

		if (space != NULL)
			length = (size_t)(space - text);
		fprintf(stream, "%.*s\n", (int)length, text);
		text += length + (space != NULL);
	}
}

static void
print_ratios(FILE *stream, const json_t *ratios)
{
	const json_t *ratio;
	int width = 0;
	size_t i;

	json_array_foreach(ratios, i, ratio)
		width = widen(width, text_at(ratio, "over"));
	json_array_foreach(ratios, i, ratio)
		fprintf(stream, "%s  %-9s over %-*s  %s  %s\n",
			i == 0 ? "\nTimes as fast, with 95% confidence intervals\n" : "",
			text_at(ratio, "of"), width, text_at(ratio, "over"),
			format_ratio(ratio).text, text_at(ratio, "finding"));
}

void
print_results(FILE *stream, const json_t *document)
{
	const json_t *charts = json_object_get(document, "charts"), *item;
	size_t i;

	json_array_foreach(charts, i, item) {
		fprintf(stream, "%s%s\n", text_at(item, "title"),
			json_is_true(json_object_get(item, "simulated")) ? " [simulated]" : "");
		if (chart_axis(item) == RESULTS_NONE)
			print_list(stream, item);
		else
			print_curves(stream, item);
		fputc('\n', stream);
	}
	if (json_array_size(charts) > 0)
		fputs("Figures are medians; brackets hold the first and third quartiles.\n",
		      stream);
	json_array_foreach(json_object_get(document, "notes"), i, item)
		print_wrapped(stream, json_string_value(item));
	print_ratios(stream, json_object_get(document, "ratios"));
	json_array_foreach(json_object_get(document, "verdict"), i, item) {
		fputs(i == 0 ? "\n" : "", stream);
		print_wrapped(stream, json_string_value(item));
	}
}
