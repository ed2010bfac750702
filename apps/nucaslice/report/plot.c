/* SPDX-License-Identifier: BSD-3-Clause */
/* Curves with their spread, as inline SVG. */
#include "report/page.h"

#include <math.h>
#include <string.h>

#include <nucaslice/settings.h>

#define WIDTH 460
#define HEIGHT 270
#define LEFT 52
#define RIGHT (WIDTH - 30)
#define TOP 8
#define BOTTOM (HEIGHT - 42)
#define MAX_TICKS 12
#define X_LABEL_ROOM 64
/* Values that span more than this factor get a logarithmic axis. */
#define LOG_FROM 12
/* Deep losses run off the plot, so that gains of a few percent stay visible. */
#define LOWEST_SPEEDUP 0.5
#define EXTREME 1e15
#define COLOURS 10

struct scale {
	double least, most;
	bool logarithmic;
	double step; /* between the ticks of a linear y axis */
};

struct plot {
	const json_t *chart;
	const char *quantity;
	bool speedups;
	struct scale x, y;
};

/* The policy that a series is named after, or -1. Its number is its colour in every chart. */
static int
policy_of(const json_t *series)
{
	for (int policy = NUCA_POLICY_CLOSEST_ONE; policy <= NUCA_POLICY_FARTHEST; policy++)
		if (strcmp(text_at(series, "name"), nuca_policy_name(policy)) == 0)
			return policy;
	return -1;
}

struct nuca_label
series_style(const json_t *chart, size_t index)
{
	const json_t *all = json_object_get(chart, "series"), *series;
	int colour = policy_of(json_array_get(all, index));
	bool dashed = colour >= NUCA_POLICY_SPREAD, has_policies = false;
	struct nuca_label style;
	size_t i, others_before = 0;

	json_array_foreach(all, i, series) {
		has_policies |= policy_of(series) >= 0;
		others_before += i < index && policy_of(series) < 0;
	}
	if (colour < 0) {
		/* Grey comes first, for the baseline; then the colours that no policy has. */
		size_t turn = others_before +
			      (has_policies && others_before > 0 ? NUCA_POLICY_FARTHEST : 0);

		colour = (int)(turn % COLOURS);
		dashed = turn / COLOURS % 2 == 1;
	}
	snprintf(style.text, sizeof(style.text), "c%d%s", colour, dashed ? " dashed" : "");
	return style;
}

/* Where `value` lies on the scale, from 0 to 1. A value far outside is limited, to stay finite. */
static double
position(const struct scale *scale, double value)
{
	double part;

	if (scale->most <= scale->least)
		return 0.5;
	if (scale->logarithmic)
		part = log(fmax(value, 1 / EXTREME) / scale->least) /
		       log(scale->most / scale->least);
	else
		part = (value - scale->least) / (scale->most - scale->least);
	return fmin(fmax(part, -10), 10);
}

static double
x_of(const struct plot *plot, double x)
{
	return LEFT + position(&plot->x, x) * (RIGHT - LEFT);
}

static double
y_of(const struct plot *plot, double y)
{
	return BOTTOM - position(&plot->y, y) * (BOTTOM - TOP);
}

static void
include(struct scale *scale, double value)
{
	value = fmin(fmax(value, -EXTREME), EXTREME);
	scale->least = fmin(scale->least, value);
	scale->most = fmax(scale->most, value);
}

/* The least of 1, 2, 5, 10, 20 and so on that reaches `value`. */
static double
round_up(double value)
{
	double power = pow(10, floor(log10(value))), digits = value / power - 1e-9;

	return power * (digits <= 1 ? 1 : digits <= 2 ? 2 : digits <= 5 ? 5 : 10);
}

static void
round_y(struct scale *y, bool speedups)
{
	if (speedups && y->most < 2)
		y->least = fmax(y->least, LOWEST_SPEEDUP);
	y->logarithmic = y->least > 1 / EXTREME && y->most > LOG_FROM * y->least;
	if (y->logarithmic) {
		y->least = 1 / round_up(1 / y->least);
		y->most = round_up(y->most);
		return;
	}
	if (!speedups)
		include(y, 0);
	if (y->most - y->least < 1e-9)
		y->most = y->least + 1;
	y->step = round_up((y->most - y->least) / 8);
	y->least = floor(y->least / y->step + 1e-9) * y->step;
	y->most = ceil(y->most / y->step - 1e-9) * y->step;
}

static bool
evenly_spaced(const json_t *chart)
{
	double x = chart_next_x(chart, -INFINITY), gap = chart_next_x(chart, x) - x, next;

	while ((next = chart_next_x(chart, x)) == x + gap && next < INFINITY)
		x = next;
	return next == INFINITY;
}

static void
fit_scales(struct plot *plot)
{
	const json_t *series, *point;
	size_t i, j;

	plot->x = plot->y = (struct scale){.least = INFINITY, .most = -INFINITY};
	json_array_foreach(json_object_get(plot->chart, "series"), i, series)
		json_array_foreach(json_object_get(series, "points"), j, point) {
			struct nuca_quartiles spread = quartiles_at(point, plot->quantity);

			include(&plot->x, number_at(point, "x"));
			include(&plot->y, spread.median);
			/* The scale follows a quartile only so far, or an outlier would flatten
			 * all. */
			include(&plot->y, fmax(spread.low, spread.median / 1.1));
			include(&plot->y, fmin(spread.high, spread.median * 1.1));
		}
	if (plot->speedups || plot->y.least > plot->y.most) {
		include(&plot->y, 0.9);
		include(&plot->y, 1.1);
	}
	plot->x.logarithmic = plot->x.least > 0 && plot->x.most > 4 * plot->x.least &&
			      !evenly_spaced(plot->chart);
	round_y(&plot->y, plot->speedups);
}

static void
write_y_tick(FILE *out, const struct plot *plot, double value, const char *style)
{
	double y = y_of(plot, value);

	fprintf(out, "<path class=\"%s\" d=\"M%d %.1fH%d\"/>", style, LEFT, y, RIGHT);
	if (strcmp(style, "grid") == 0)
		fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%.4g</text>", LEFT - 6,
			y + 4, value);
}

static void
write_y_axis(FILE *out, const struct plot *plot)
{
	const struct scale *y = &plot->y;
	double value = y->least, leap = y->most > 1000 * y->least ? 6 : 1.5;

	for (unsigned tick = 1; tick <= MAX_TICKS && position(y, value) < 1.001; tick++) {
		write_y_tick(out, plot, fabs(value) < y->step / 2 ? 0 : value, "grid");
		value = y->logarithmic ? round_up(value * leap) : y->least + tick * y->step;
	}
	if (plot->speedups)
		write_y_tick(out, plot, 1, "unity");
}

static bool
is_power_of_two(double x)
{
	int exponent;

	return frexp(x, &exponent) == 0.5;
}

static bool
has_powers_of_two(const struct plot *plot)
{
	unsigned count = 0;

	for (double x = -INFINITY; (x = chart_next_x(plot->chart, x)) < INFINITY;)
		count += is_power_of_two(x);
	return count >= 4 && plot->x.logarithmic;
}

/* Ticks go at measured x values, as many as fit. With enough powers of two, only those are used. */
static void
write_x_axis(FILE *out, const struct plot *plot)
{
	bool round_only = has_powers_of_two(plot);
	double free_from = 0;

	for (double x = -INFINITY; (x = chart_next_x(plot->chart, x)) < INFINITY;) {
		double at = x_of(plot, x);

		if (at < free_from || (round_only && !is_power_of_two(x)))
			continue;
		fprintf(out, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>", at, TOP, BOTTOM + 4);
		fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">", at, BOTTOM + 18);
		html(out, "$</text>", format_x(plot->chart, x).text);
		free_from = at + X_LABEL_ROOM;
	}
	fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", (LEFT + RIGHT) / 2,
		HEIGHT - 5);
	html(out, "$</text>", text_at(plot->chart, "x_label"));
}

static void
write_vertex(FILE *out, const struct plot *plot, const json_t *point, const char *statistic)
{
	fprintf(out, "%.1f,%.1f ", x_of(plot, number_at(point, "x")),
		y_of(plot, number_at(json_object_get(point, plot->quantity), statistic)));
}

static void
write_band(FILE *out, const struct plot *plot, const json_t *points)
{
	size_t count = json_array_size(points);

	fputs("<polygon class=\"band\" points=\"", out);
	for (size_t i = 0; i < count; i++)
		write_vertex(out, plot, json_array_get(points, i), "high");
	for (size_t i = count; i > 0; i--)
		write_vertex(out, plot, json_array_get(points, i - 1), "low");
	fputs("\"/>", out);
}

static void
write_curve(FILE *out, const struct plot *plot, const json_t *series)
{
	const json_t *points = json_object_get(series, "points"), *point;
	size_t i;

	write_band(out, plot, points);
	fputs("<polyline class=\"curve\" points=\"", out);
	json_array_foreach(points, i, point)
		write_vertex(out, plot, point, "median");
	fputs("\"/>", out);
	json_array_foreach(points, i, point) {
		struct nuca_quartiles spread = quartiles_at(point, plot->quantity);
		double x = number_at(point, "x");

		fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.4\">", x_of(plot, x),
			y_of(plot, spread.median));
		html(out, "<title>$, $: $</title></circle>", text_at(series, "name"),
		     format_x(plot->chart, x).text, format_quartiles(spread).text);
	}
}

void
write_plot(FILE *out, const json_t *chart, const char *quantity)
{
	struct plot plot = {chart, quantity, .speedups = strcmp(quantity, "speedup") == 0};
	const json_t *series;
	size_t i;

	fit_scales(&plot);
	fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" ", WIDTH, HEIGHT);
	html(out, "aria-label=\"$: $\">", text_at(chart, "title"),
	     plot.speedups ? "speed-up" : text_at(chart, "unit"));
	write_x_axis(out, &plot);
	write_y_axis(out, &plot);
	/* The curves are in an inner svg, which cuts off those that leave the plot. */
	fprintf(out, "\n<svg height=\"%d\">", BOTTOM + 3);
	json_array_foreach(json_object_get(chart, "series"), i, series) {
		html(out, "<g class=\"$\">", series_style(chart, i).text);
		write_curve(out, &plot, series);
		fputs("</g>\n", out);
	}
	fputs("</svg></svg>", out);
}
