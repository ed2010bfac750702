/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice top`: its options, and when it takes surveys. */
#include "top/views.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "common/stop.h"
#include "io/files.h"
#include "util/text.h"

struct top_request {
	struct top_query query;
	double interval;
	bool once, prometheus;
	const char *output, *pcap;
	json_t *history;
};

/* A signal ends it early. */
static void
pause_for(double seconds)
{
	time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

static json_t *
take_survey(struct top_request *top, bool shown)
{
	struct top_query query = top->query;
	json_t *survey;

	query.counters_only = !shown;
	survey = top_survey(&query);
	if (survey != NULL)
		top_add_trends(survey, top->history);
	return survey;
}

static size_t
pool_count(const json_t *survey)
{
	return json_array_size(json_object_get(survey, "pools"));
}

/* Overwrites the last frame line by line, which does not flicker, and never scrolls. */
static void
show_frame(const json_t *survey)
{
	struct winsize window = {0};
	char *text = NULL, *rest;
	size_t size;
	FILE *frame = open_memstream(&text, &size);

	if (frame == NULL)
		return;
	top_draw(frame, survey, getenv("NO_COLOR") == NULL);
	fclose(frame);
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || window.ws_row == 0)
		window.ws_row = UINT16_MAX;
	fputs("\033[H\033[?7l", stdout);
	rest = text;
	for (unsigned row = 1; rest != NULL && *rest != '\0' && row < window.ws_row; row++)
		printf("\033[K%s\n", strsep(&rest, "\n"));
	printf("\033[J%s\033[?7h", rest != NULL && strlen(rest) > 1
					   ? "There is more: choose with --pool, or use --once."
					   : "Ctrl-C quits.");
	fflush(stdout);
	free(text);
}

static int
watch(struct top_request *top)
{
	json_t *survey;

	stop_on_signals();
	fputs("\033[?1049h", stdout);
	while (!stop_requested() && (survey = take_survey(top, true)) != NULL) {
		show_frame(survey);
		json_decref(survey);
		pause_for(top->interval);
	}
	fputs("\033[?1049l", stdout);
	return stop_requested() ? 0 : -ENOMEM;
}

static int
write_survey(const struct top_request *top, const json_t *survey)
{
	struct nuca_output output = {.stream = stdout};
	int status = top->output != NULL ? nuca_output_open(&output, top->output) : 0;

	if (status < 0)
		return status;
	if (top->prometheus) {
		top_write_prometheus(output.stream, survey);
	} else if (cli_wants_json()) {
		json_dumpf(survey, output.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
		fputc('\n', output.stream);
	} else if (pool_count(survey) > 0) {
		top_draw(output.stream, survey,
			 isatty(fileno(output.stream)) && getenv("NO_COLOR") == NULL);
	}
	return top->output != NULL ? nuca_output_commit(&output) : 0;
}

static int
explain_emptiness(const json_t *survey)
{
	const json_t *note;
	size_t i;

	json_array_foreach(json_object_get(survey, "notes"), i, note)
		cli_say("%s", json_string_value(note));
	return EXIT_FAILURE;
}

static int
look_at_tracked(const struct top_request *top, const json_t *survey)
{
	bool any = false;
	const json_t *pool;
	size_t i;
	int count;

	json_array_foreach(json_object_get(survey, "pools"), i, pool)
		any = any || top_is_tracked(pool);
	if (!any)
		return nuca_fail(ENOTSUP, "no pool is tracked: restart the program with "
					  "NUCASLICE_TRACK=on, or under `nucaslice run --track`");
	if (top->pcap == NULL)
		return 0;
	count = top_write_oldest(survey, top->pcap);
	if (count >= 0)
		cli_say("wrote the %d oldest packets to %s", count, top->pcap);
	return NUCA_MIN(count, 0);
}

/* Takes enough samples within one interval to see a trend. */
static int
report_once(struct top_request *top)
{
	json_t *survey;
	int status;

	for (unsigned taken = 0, count = 1; taken < TOP_MIN_SAMPLES && count > 0; taken++) {
		survey = take_survey(top, false);
		count = (unsigned)pool_count(survey);
		json_decref(survey);
		pause_for(count > 0 ? top->interval / TOP_MIN_SAMPLES : 0);
	}
	survey = take_survey(top, true);
	if (survey == NULL)
		return -ENOMEM;
	status = write_survey(top, survey);
	if (status == 0 && pool_count(survey) == 0)
		status = explain_emptiness(survey);
	if (status == 0 && (top->query.held || top->pcap != NULL))
		status = look_at_tracked(top, survey);
	json_decref(survey);
	return status;
}

static int
take_option(void *context, int option, char *value)
{
	struct top_request *top = context;

	switch (option) {
	case 'i':
		return nuca_parse_real("--interval", value, 0.05, 86400, &top->interval);
	case 'f':
		top->query.prefix = value;
		break;
	case 'p':
		top->query.pools = value;
		break;
	case 'l':
		top->query.held = true;
		break;
	case 'c':
		top->pcap = value;
		break;
	case 'o':
		top->output = value;
		break;
	case 'P':
		top->prometheus = true;
		break;
	default:
		break;
	}
	top->once = top->once || strchr("1lcoP", option) != NULL;
	return 0;
}

static int
run(int argc, char **argv)
{
	static const struct option options[] = {
		{"file-prefix", required_argument, NULL, 'f'},
		{"pool", required_argument, NULL, 'p'},
		{"interval", required_argument, NULL, 'i'},
		{"once", no_argument, NULL, '1'},
		{"leaks", no_argument, NULL, 'l'},
		{"pcap", required_argument, NULL, 'c'},
		{"prometheus", no_argument, NULL, 'P'},
		{"output", required_argument, NULL, 'o'},
		CLI_OPTION_JSON,
		{0},
	};
	static const struct cli_syntax syntax = {
		.letters = "o:", .options = options, .take = take_option};
	struct top_request top = {.query = {.pools = "*"}, .interval = 1};
	int status = cli_parse(argc, argv, &syntax, &top);

	if (status < 0)
		return status;
	if (top.prometheus && cli_wants_json())
		return cli_bad_usage("give --json or --prometheus, not both");
	top.history = json_object();
	status = top.once || cli_wants_json() || !isatty(STDOUT_FILENO) ? report_once(&top)
									: watch(&top);
	json_decref(top.history);
	return status;
}

static const struct cli_command top_command = {
	.name = "top",
	.summary = "Watch the pools of running DPDK programs, and find their leaks",
	.arguments = "[--file-prefix P] [--once] [--json | --prometheus] [OPTION...]",
	.help = "Shows each nucaslice pool's use, trend, rates and failures, and each lcore's home. It\n"
		"finds this user's programs by their telemetry sockets, under RUNTIME_DIRECTORY if that\n"
		"is set. On a terminal it runs until Ctrl-C; --once and the options after it print one\n"
		"report. The exit status of a report is 1 if there is no pool to show.\n\n"
		"  --file-prefix P    only the program with this EAL prefix\n"
		"  --pool GLOB        only the pools with such names\n"
		"  --interval S       the seconds between frames, or that one report covers (default 1)\n"
		"  --once             print one report\n"
		"  --leaks            list a tracked pool's objects in use by call site, thread and age\n"
		"  --pcap FILE        write each tracked pool's 256 oldest packets\n"
		"  --json             print JSON\n"
		"  --prometheus       print Prometheus's text format\n"
		"  -o, --output FILE  replace FILE with the report in one step, as for a textfile collector\n",
	.run = run,
};
CLI_REGISTER(top_command)
