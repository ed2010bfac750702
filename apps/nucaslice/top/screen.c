/* SPDX-License-Identifier: BSD-3-Clause */
/* A survey as text for people, in 80 columns. */
#include <math.h>
#include <stdarg.h>

#include "top/views.h"
#include "util/text.h"

#define COLUMNS 80
#define TREND_COLUMNS 12
/* The home rate says nothing of a pool in which a smaller share of the objects has a home. */
#define ENOUGH_WITH_HOME 0.9
#define BOLD "\033[1m"
#define RED "\033[1;31m"

struct screen {
	FILE *stream;
	bool colored;
};

/* Breaks the line at spaces. Names come from other programs, so control characters are replaced. */
NUCA_PRINTF(4)
static void
say(const struct screen *screen, const char *style, int indent, const char *format, ...)
{
	bool styled = screen->colored && style != NULL;
	char text[2048], *rest = text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (char *each = text; *each != '\0'; each++)
		if ((unsigned char)*each < ' ')
			*each = '?';
	for (int margin = indent; *rest != '\0'; margin = indent + 2) {
		int length = (int)strlen(rest);

		if (length > COLUMNS - margin) {
			const char *space = memrchr(rest, ' ', (size_t)(COLUMNS - margin) + 1);

			length = space != NULL ? (int)(space - rest) : (int)strcspn(rest, " ");
		}
		fprintf(screen->stream, "%*s%s%.*s%s\n", margin, "", styled ? style : "", length,
			rest, styled ? "\033[0m" : "");
		rest += length + (rest[length] == ' ');
	}
}

static struct nuca_label
short_number(const json_t *value, const char *sign)
{
	static const char *const units[] = {"", "k", "M", "G"};
	double number = fabs(json_number_value(value));
	struct nuca_label label = {"-"};
	unsigned unit = 0;

	for (; number >= (unit == 0 ? 9999.5 : 999.5) && unit + 1 < NUCA_COUNT(units); unit++)
		number /= 1000;
	if (value != NULL)
		snprintf(label.text, sizeof(label.text), "%s%.*f%s", sign,
			 number < 99.95 && (unit > 0 || (number > 0 && number < 1)), number,
			 units[unit]);
	return label;
}

/* The latest uses, from the lowest of them to the highest. */
static struct nuca_label
sparkline(const json_t *uses)
{
	static const char levels[] = "_.-=*#";
	size_t count = json_array_size(uses), first = count - NUCA_MIN(count, TREND_COLUMNS);
	double low = INFINITY, high = 0;
	struct nuca_label label = {""};

	for (size_t i = first; i < count; i++) {
		low = fmin(low, json_number_value(json_array_get(uses, i)));
		high = fmax(high, json_number_value(json_array_get(uses, i)));
	}
	for (size_t i = first; i < count; i++)
		label.text[i - first] =
			levels[lround((json_number_value(json_array_get(uses, i)) - low) /
				      fmax(high - low, 1) * (sizeof(levels) - 2))];
	return label;
}

static void
draw_counters(const struct screen *screen, const json_t *pool)
{
	const json_t *climb = json_object_get(pool, "in_use_per_second");
	double per_second = json_number_value(climb);

	say(screen, NULL, 2, "%8s %8s %4s %8s %7s  %-12s %7s %7s %8s", "SIZE", "IN USE", "%",
	    "PEAK", "CACHED", "TREND", "USE/s", "GETS/s", "FAILED");
	say(screen, NULL, 2, "%8lld %8lld %4.0f %8lld %7lld  %-12s %7s %7s %8s",
	    top_number(pool, "size"), top_number(pool, "in_use"),
	    100 * number_at(pool, "in_use") / fmax(number_at(pool, "size"), 1),
	    top_number(pool, "peak_in_use"), top_number(pool, "cached"),
	    sparkline(json_object_get(pool, "in_use_history")).text,
	    short_number(climb, per_second < 0	 ? "-"
				: per_second > 0 ? "+"
						 : "")
		    .text,
	    short_number(json_object_get(pool, "gets_per_second"), "").text,
	    short_number(json_object_get(pool, "failed_gets"), "").text);
}

static void
draw_alarms(const struct screen *screen, const json_t *pool)
{
	double left = number_at(pool, "size") - number_at(pool, "in_use");
	json_int_t twice = top_number(pool, "double_frees"),
		   foreign = top_number(pool, "foreign_frees");
	json_int_t writes = top_number(pool, "writes_after_free");

	if (number_at(pool, "failed_gets_per_second") > 0)
		say(screen, RED, 2, "EXHAUSTED: %s gets fail each second",
		    short_number(json_object_get(pool, "failed_gets_per_second"), "").text);
	if (json_is_true(json_object_get(pool, "likely_leak")))
		say(screen, RED, 2,
		    "LIKELY LEAK: use climbs steadily, and would reach the size in %s. %s",
		    nuca_format_duration(
			    (uint64_t)(1000 * left /
				       fmax(number_at(pool, "in_use_per_second"), 1e-3)))
			    .text,
		    top_is_tracked(pool) ? "--leaks shows who holds the objects."
					 : "To see where, restart it with NUCASLICE_TRACK=on.");
	if (twice + foreign + writes > 0)
		say(screen, RED, 2,
		    "FAULTS: double free %lld, foreign free %lld, write after free %lld. The program's "
		    "log names the functions.",
		    twice, foreign, writes);
}

static void
draw_steered_lcore(const struct screen *screen, const json_t *lcore)
{
	char line[160] = "";

	if (json_object_get(lcore, "lcore") != NULL)
		nuca_append(line, sizeof(line), "lcore %lld, ", top_number(lcore, "lcore"));
	if (json_object_get(lcore, "cpu") != NULL)
		nuca_append(line, sizeof(line), "CPU %lld: ", top_number(lcore, "cpu"));
	else
		nuca_append(line, sizeof(line), "not pinned: ");
	if (json_object_get(lcore, "cached") != NULL)
		nuca_append(line, sizeof(line), "%lld cached, ", top_number(lcore, "cached"));
	if (json_object_get(lcore, "gave_way") != NULL)
		say(screen, NULL, 4, "%snot steering, because %s", line,
		    text_at(lcore, "gave_way"));
	else if (json_object_get(lcore, "home") != NULL)
		say(screen, NULL, 4, "%shome %lld, %.1f%% at home", line, top_number(lcore, "home"),
		    100 * number_at(lcore, "home_rate"));
	else
		say(screen, NULL, 4, "%sno gets", line);
}

static void
draw_lcores(const struct screen *screen, const json_t *pool)
{
	bool steers = json_is_true(json_object_get(pool, "steering"));
	char cached[900] = "";
	const json_t *lcore;
	size_t i;

	if (steers)
		say(screen, NULL, 2, "steering, policy %s", text_at(pool, "policy"));
	if (json_object_get(pool, "with_home") != NULL &&
	    number_at(pool, "with_home") < ENOUGH_WITH_HOME * number_at(pool, "size"))
		say(screen, RED, 2,
		    "FEW HOMES: only %lld of %lld objects have a home, whatever the rates below say",
		    top_number(pool, "with_home"), top_number(pool, "size"));
	json_array_foreach(json_object_get(pool, "lcores"), i, lcore)
		if (steers)
			draw_steered_lcore(screen, lcore);
		else if (top_number(lcore, "cached") > 0)
			nuca_append(cached, sizeof(cached), " %lld:%lld",
				    top_number(lcore, "lcore"), top_number(lcore, "cached"));
	if (*cached != '\0')
		say(screen, NULL, 2, "cached by lcore:%s", cached);
	if (!steers)
		say(screen, NULL, 2, "not steering: %s", text_at(pool, "reason"));
	if (json_object_get(pool, "gets_per_second") != NULL &&
	    number_at(pool, "gets_per_second") == 0 &&
	    number_at(pool, "failed_gets_per_second") == 0)
		say(screen, NULL, 2,
		    "no get reaches the driver: the pool is idle, or DPDK's caches serve all");
}

static void
draw_held(const struct screen *screen, const json_t *pool)
{
	const json_t *group, *frame;
	size_t i, depth;

	json_array_foreach(json_object_get(pool, "rings"), i, group)
		say(screen, BOLD, 2, "%lld are in ring %s", top_number(group, "count"),
		    text_at(group, "name"));
	if (top_number(pool, "tracked") > 0 &&
	    top_number(pool, "tracked") < top_number(pool, "size"))
		say(screen, NULL, 2,
		    "among the %lld objects that are tracked:", top_number(pool, "tracked"));
	if (top_number(pool, "circulating") > 0)
		say(screen, NULL, 2, "%lld are still being written to, so not leaked",
		    top_number(pool, "circulating"));
	json_array_foreach(json_object_get(pool, "held"), i, group) {
		say(screen, BOLD, 2, "%lld taken %s to %s ago%s%s", top_number(group, "count"),
		    nuca_format_duration((uint64_t)top_number(group, "newest_ms")).text,
		    nuca_format_duration((uint64_t)top_number(group, "oldest_ms")).text,
		    *text_at(group, "thread") != '\0' ? " on " : "", text_at(group, "thread"));
		json_array_foreach(json_object_get(group, "stack"), depth, frame)
			if (json_is_string(frame))
				say(screen, NULL, 6, "%s %s", depth == 0 ? "by" : " <",
				    json_string_value(frame));
	}
}

void
top_draw(FILE *stream, const json_t *survey, bool colored)
{
	const struct screen screen = {stream, colored};
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(survey, "pools"), i, each) {
		say(&screen, BOLD, 0, "%s in %s (pid %lld, prefix %s)%s%s", text_at(each, "name"),
		    text_at(each, "program"), top_number(each, "pid"), text_at(each, "file_prefix"),
		    top_is_tracked(each) ? ", tracking " : "",
		    top_is_tracked(each) ? text_at(each, "track") : "");
		draw_counters(&screen, each);
		draw_alarms(&screen, each);
		draw_lcores(&screen, each);
		draw_held(&screen, each);
		fputc('\n', stream);
	}
	json_array_foreach(json_object_get(survey, "notes"), i, each)
		say(&screen, NULL, 0, "%s", json_string_value(each));
}
