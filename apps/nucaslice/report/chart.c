/* SPDX-License-Identifier: BSD-3-Clause */
/* One chart as HTML: plots with a legend and a table, or bars if it has only one x. */
#include "report/page.h"

#include <math.h>
#include <string.h>

static void
write_legend(FILE *out, const json_t *chart)
{
	const json_t *series;
	size_t i;

	fputs("<ul class=\"legend\">", out);
	json_array_foreach(json_object_get(chart, "series"), i, series)
		html(out, "<li><i class=\"$\"></i>$</li>", series_style(chart, i).text,
		     text_at(series, "name"));
	fputs("</ul>\n", out);
}

static void
write_caption(FILE *out, const json_t *chart, const char *quantity)
{
	if (strcmp(quantity, "speedup") == 0)
		html(out, "times as fast as $", text_at(chart, "baseline"));
	else
		html(out, "$", text_at(chart, "unit"));
}

static void
write_figures(FILE *out, const json_t *chart, const char *quantity)
{
	const json_t *all = json_object_get(chart, "series"), *series;
	size_t i;

	fputs("<p class=\"soft\">", out);
	write_caption(out, chart, quantity);
	html(out, "</p><div class=\"scroll\"><table class=\"figures\"><thead><tr><th>$</th>",
	     text_at(chart, "x_label"));
	json_array_foreach(all, i, series)
		html(out, "<th>$</th>", text_at(series, "name"));
	fputs("</tr></thead><tbody>\n", out);
	for (double x = -INFINITY; (x = chart_next_x(chart, x)) < INFINITY;) {
		html(out, "<tr><th>$</th>", format_x(chart, x).text);
		json_array_foreach(all, i, series) {
			const json_t *point = series_point_at(series, x);

			html(out, "<td>$</td>",
			     point != NULL ? format_quartiles(quartiles_at(point, quantity)).text
					   : "");
		}
		fputs("</tr>\n", out);
	}
	fputs("</tbody></table></div>", out);
}

static void
write_curves(FILE *out, const json_t *chart)
{
	static const char *const quantities[] = {"value", "speedup"};
	unsigned count = *text_at(chart, "baseline") != '\0' ? 2 : 1;

	write_legend(out, chart);
	fputs("<div class=\"plots\">", out);
	for (unsigned i = 0; i < count; i++) {
		fputs("<figure><figcaption>", out);
		write_caption(out, chart, quantities[i]);
		fputs("</figcaption>", out);
		write_plot(out, chart, quantities[i]);
		fputs("</figure>\n", out);
	}
	fputs("</div><details><summary>Figures</summary>", out);
	for (unsigned i = 0; i < count; i++)
		write_figures(out, chart, quantities[i]);
	fputs("</details>", out);
}

static const json_t *
only_point(const json_t *series)
{
	return json_array_get(json_object_get(series, "points"), 0);
}

static double
percent(double value, double most)
{
	return most > 0 ? 100 * fmin(fmax(value / most, 0), 1) : 0;
}

static void
write_quartiles(FILE *out, struct nuca_quartiles spread)
{
	struct nuca_label figure = format_quartiles(spread);
	char *quartiles = figure.text, *median = strsep(&quartiles, " ");

	html(out, "<td>$ <small>$</small></td>", median, quartiles != NULL ? quartiles : "");
}

static void
write_bar(FILE *out, const json_t *chart, const json_t *series, double most)
{
	struct nuca_quartiles value = quartiles_at(only_point(series), "value");
	const char *name = text_at(series, "name");

	html(out, "<tr><th>$</th><td class=\"bar $\">", name,
	     strcmp(name, text_at(chart, "baseline")) == 0 ? "c0" : "c1");
	fprintf(out, "<svg aria-hidden=\"true\"><rect width=\"%.2f%%\" height=\"16\" rx=\"2\"/>",
		percent(value.median, most));
	fprintf(out, "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"8\" y2=\"8\"/></svg></td>",
		percent(value.low, most), percent(value.high, most));
	write_quartiles(out, value);
	if (*text_at(chart, "baseline") != '\0')
		write_quartiles(out, quartiles_at(only_point(series), "speedup"));
	fputs("</tr>\n", out);
}

static void
write_bars(FILE *out, const json_t *chart)
{
	const json_t *all = json_object_get(chart, "series"), *series;
	double most = 0;
	size_t i;

	json_array_foreach(all, i, series) {
		struct nuca_quartiles value = quartiles_at(only_point(series), "value");

		most = fmax(most, fmax(value.median, value.high));
	}
	html(out,
	     "<div class=\"scroll\"><table class=\"bars\"><thead><tr><td></td><td></td><th>$</th>",
	     text_at(chart, "unit"));
	if (*text_at(chart, "baseline") != '\0')
		html(out, "<th>times as fast as $</th>", text_at(chart, "baseline"));
	fputs("</tr></thead><tbody>\n", out);
	json_array_foreach(all, i, series)
		write_bar(out, chart, series, most);
	fputs("</tbody></table></div>", out);
}

void
write_chart(FILE *out, const json_t *chart)
{
	bool has_axis = chart_axis(chart) != RESULTS_NONE;
	double first_x = chart_next_x(chart, -INFINITY);
	bool has_curves = has_axis && chart_next_x(chart, first_x) < INFINITY;

	html(out, "<div class=\"card\"><h3>$", text_at(chart, "title"));
	if (has_axis && !has_curves && first_x < INFINITY)
		html(out, " ($: $)", text_at(chart, "x_label"), format_x(chart, first_x).text);
	if (json_is_true(json_object_get(chart, "simulated")))
		fputs(" <span class=\"badge\">simulated</span>", out);
	fputs("</h3>\n", out);
	if (first_x == INFINITY)
		fputs("<p class=\"soft\">Nothing was measured.</p>", out);
	else if (has_curves)
		write_curves(out, chart);
	else
		write_bars(out, chart);
	fputs("</div>\n", out);
}
