/* SPDX-License-Identifier: BSD-3-Clause */
/* The report's sections, in order. */
#include "report/page.h"

#include <string.h>

#include "measure/series.h"
#include "measure/verdict.h"
#include "measure/windows.h"
#include "profile/latency.h"
#include "report/page_style.h"

static void
write_sentences(FILE *out, const json_t *sentences, const char *style)
{
	const json_t *sentence;
	size_t i;

	json_array_foreach(sentences, i, sentence) {
		html(out, "<p class=\"$\">", style);
		write_prose(out, json_string_value(sentence));
		fputs("</p>\n", out);
	}
}

static void
write_subtitle(FILE *out, const struct report *report)
{
	const struct nuca_machine_info *info = report->info;

	fputs("<p class=\"soft\">", out);
	if (info != NULL) {
		html(out, "$$, ", info->name, info->guest ? " (guest)" : "");
		fprintf(out, "%u CPUs, %s of last-level cache. ", info->cpu_count,
			nuca_format_size(info->llc.bytes).text);
	}
	if (report->profile != NULL)
		html(out, "Profile <code>$</code>.", report->profile->name);
	fputs("</p>\n", out);
}

static bool
is_comparison(const json_t *document)
{
	return strcmp(text_at(document, "bench"), "compare") == 0;
}

/* "bench pool", or "compare suricata". */
static void
write_title(FILE *out, const json_t *document)
{
	if (is_comparison(document))
		html(out, "compare $", text_at(document, "name"));
	else
		html(out, "bench $", text_at(document, "bench"));
}

static void
write_header(FILE *out, const struct report *report)
{
	const json_t *document;
	size_t i;

	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<title>nucaslice report</title><link rel=\"icon\" href=\"data:,\">\n"
	      "<style>\n" PAGE_STYLE "</style></head>\n<body><header><h1>nucaslice report</h1>",
	      out);
	write_subtitle(out, report);
	fputs("<nav>", out);
	json_array_foreach(report->results, i, document) {
		fprintf(out, "<a href=\"#bench-%zu\">", i);
		write_title(out, document);
		fputs("</a>", out);
	}
	fputs("</nav></header><main>\n", out);
}

static void
write_verdict(FILE *out, const struct report *report)
{
	struct nuca_profile_verdict verdict;

	nuca_judge_profile(report->profile, &verdict);
	html(out, "<section id=\"verdict\" class=\"card$\"><h2>",
	     verdict.pools_steer ? " wins" : "");
	write_prose(out, verdict.headline);
	fputs("</h2><dl>\n", out);
	for (unsigned i = 0; i < verdict.advice_count; i++) {
		html(out, "<dt>$</dt><dd>", verdict.advice[i].topic);
		write_prose(out, verdict.advice[i].text);
		if (*verdict.advice[i].settings != '\0')
			html(out, "<code class=\"settings\">$</code>", verdict.advice[i].settings);
		fputs("</dd>\n", out);
	}
	fputs("</dl></section>\n", out);
	write_sentences(out, report->problems, "card");
}

static void
write_levels(FILE *out, const json_t *levels)
{
	static const char *const names[][2] = {
		{"l1", "L1"}, {"l2", "L2"}, {"llc", "Last-level cache"}, {"dram", "DRAM"}};
	json_t *chart = json_pack("{s:s, s:s, s:[]}", "title", "One load, by where it hits", "unit",
				  "cycles", "series");
	json_t *series = json_object_get(chart, "series");

	for (unsigned i = 0; i < NUCA_COUNT(names); i++) {
		double cycles = number_at(levels, names[i][0]);

		if (cycles > 0)
			nuca_series_add(series, names[i][1], NULL,
					&(struct nuca_quartiles){cycles, cycles, cycles}, NULL);
	}
	if (json_array_size(series) > 0)
		write_chart(out, chart);
	json_decref(chart);
}

static void
write_capacities(FILE *out, const json_t *capacities)
{
	const json_t *bytes;
	size_t slice;

	if (json_array_size(capacities) == 0)
		return;
	fputs("<details><summary>What each slice holds in practice</summary>"
	      "<table class=\"figures\"><tbody>",
	      out);
	json_array_foreach(capacities, slice, bytes)
		fprintf(out, "<tr><th>slice %zu</th><td>%s</td></tr>\n", slice,
			json_integer_value(bytes) > 0
				? nuca_format_size((size_t)json_integer_value(bytes)).text
				: "not measured");
	fputs("</tbody></table></details>", out);
}

static void
write_window_table(FILE *out, const char *meaning, const struct nuca_window *windows,
		   unsigned count)
{
	fputs("<p>", out);
	write_prose(out, meaning);
	html(out, "$</p>", count == 0 ? ": none." : ":");
	if (count == 0)
		return;
	fputs("<div class=\"scroll\"><table class=\"figures\"><thead><tr><td></td><th>from</th>"
	      "<th>to</th><th>best speed-up</th></tr></thead><tbody>\n",
	      out);
	for (const struct nuca_window *each = windows; each < windows + count; each++)
		html(out, "<tr><th>$</th><td>$</td><td>$</td><td>$</td></tr>\n",
		     nuca_policy_name(each->policy), nuca_format_size(each->min_bytes).text,
		     nuca_format_size(each->max_bytes).text, format_value(each->speedup).text);
	fputs("</tbody></table></div>", out);
}

static void
write_windows(FILE *out, const struct nuca_profile *profile, const json_t *notes)
{
	struct nuca_window streaming[NUCA_MAX_WINDOWS];

	fputs("<div class=\"card\"><h3>Working sets at which a policy wins</h3>", out);
	if (notes != NULL)
		write_window_table(out, "Faster beside streaming data, by more than the noise",
				   streaming, nuca_streaming_windows(profile, streaming));
	write_window_table(out,
			   "Used by `auto`, being also no slower without a stream and small enough "
			   "for the weakest slice",
			   profile->windows, profile->window_count);
	write_capacities(out, json_object_get(notes, "capacity"));
	fputs("</div>\n", out);
}

static void
write_probe_curves(FILE *out, const json_t *notes)
{
	char title[96];
	json_t *chart;

	snprintf(title, sizeof(title), "Dependent loads, with %.3g streamed lines between them",
		 number_at(notes, "streamed"));
	chart = json_pack("{s:s, s:s, s:s, s:s, s:s, s:O}", "title", title, "axis", "bytes",
			  "x_label", "working set", "unit", "ns per load", "baseline", "contiguous",
			  "series", json_object_get(notes, "series"));
	if (chart != NULL && check_chart(chart) == 0)
		write_chart(out, chart);
	json_decref(chart);
}

static void
write_profile(FILE *out, const struct nuca_profile *profile)
{
	const json_t *levels = json_object_get(profile->notes, "levels");
	const json_t *speedup = json_object_get(profile->notes, "speedup");

	if (latency_range_of(profile).rows > 0 || levels != NULL) {
		fputs("<section id=\"latency\"><h2>Latency</h2>\n", out);
		write_heat_map(out, profile);
		write_levels(out, levels);
		fputs("</section>\n", out);
	}
	if (speedup != NULL || profile->window_count > 0) {
		fputs("<section id=\"windows\"><h2>Where steering wins</h2>\n", out);
		write_probe_curves(out, speedup);
		write_windows(out, profile, speedup);
		fputs("</section>\n", out);
	}
}

static void
write_findings(FILE *out, const json_t *document)
{
	const json_t *ratio;
	size_t i;

	fputs("<div class=\"card\">", out);
	write_sentences(out, json_object_get(document, "verdict"), "finding");
	fputs("<div class=\"scroll\"><table class=\"figures\"><thead><tr><td></td>"
	      "<th>times as fast (95% confidence interval)</th><td></td></tr></thead><tbody>\n",
	      out);
	json_array_foreach(json_object_get(document, "ratios"), i, ratio)
		html(out, "<tr><th>$ over $</th><td>$</td><th>$</th></tr>\n", text_at(ratio, "of"),
		     text_at(ratio, "over"), format_ratio(ratio).text, text_at(ratio, "finding"));
	fputs("</tbody></table></div></div>\n", out);
}

static void
write_bench(FILE *out, const json_t *document, size_t index)
{
	const json_t *machine = json_object_get(document, "machine"), *chart;
	size_t i;

	fprintf(out, "<section id=\"bench-%zu\"><h2>nucaslice ", index);
	write_title(out, document);
	html(out, "</h2><p class=\"soft\">$ · $$ · version $</p>\n", text_at(document, "measured"),
	     text_at(machine, "name"),
	     json_is_true(json_object_get(machine, "guest")) ? " (guest)" : "",
	     text_at(document, "version"));
	if (is_comparison(document))
		write_findings(out, document);
	write_sentences(out, json_object_get(document, "notes"), "soft");
	json_array_foreach(json_object_get(document, "charts"), i, chart)
		write_chart(out, chart);
	fputs("</section>\n", out);
}

void
write_page(FILE *out, const struct report *report)
{
	const json_t *document;
	size_t i;

	write_header(out, report);
	write_verdict(out, report);
	/* Comparisons come first, because they are of the user's own programs. */
	json_array_foreach(report->results, i, document)
		if (is_comparison(document))
			write_bench(out, document, i);
	if (report->profile != NULL)
		write_profile(out, report->profile);
	json_array_foreach(report->results, i, document)
		if (!is_comparison(document))
			write_bench(out, document, i);
	fputs("</main><footer>", out);
	if (json_array_size(report->results) == 0)
		fputs("<p>No benchmark has been run: <code>nucaslice report --measure</code> adds "
		      "them.</p>",
		      out);
	fputs("<p>Lines and bars are medians. Bands, whiskers and brackets span the first to the "
	      "third quartile. A speed-up is the median of ratios between neighbouring trials; above "
	      "1 is faster. Written by nucaslice " NUCA_VERSION ".</p></footer></body></html>\n",
	      out);
}
