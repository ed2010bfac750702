/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice report`: gathers a profile and results, and writes them as one HTML page. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "io/files.h"
#include "report/page.h"
#include "report/saved.h"

struct request {
	const char *output, *profile;
	struct nuca_settings settings; /* for its profile */
	bool measure;
	char **files;
	int file_count;
};

/* Checks the output path first, because the measuring takes minutes. */
static int
check_output(const struct request *request)
{
	bool is_input = nuca_same_file(request->output, request->settings.profile);
	struct nuca_output output;
	int status;

	for (int i = 0; i < request->file_count; i++)
		is_input |= nuca_same_file(request->output, request->files[i]);
	if (is_input)
		return nuca_fail(EINVAL, "%s: the report would replace its own input",
				 request->output);
	if (!request->measure)
		return 0;
	status = nuca_output_open(&output, request->output);
	if (status == 0)
		nuca_output_abandon(&output);
	return status;
}

static int
take_option(void *context, int option, char *value)
{
	struct request *request = context;

	if (option == 'o')
		request->output = value;
	else if (option == 'p')
		request->profile = value;
	else
		request->measure = true;
	return 0;
}

static int
read_request(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {{"output", required_argument, NULL, 'o'},
						{"profile", required_argument, NULL, 'p'},
						{"measure", no_argument, NULL, 'm'},
						{0}};
	static const struct cli_syntax syntax = {
		.letters = "o:", .options = options, .take = take_option, .max_arguments = INT_MAX};
	int status = nuca_settings_from_env(&request->settings);

	if (status >= 0)
		status = cli_parse(argc, argv, &syntax, request);
	if (status >= 0 && request->profile != NULL)
		status = nuca_settings_set(&request->settings, "profile", request->profile);
	if (status < 0)
		return status;
	if (request->output == NULL)
		return cli_bad_usage("-o is needed, with the page to write");
	request->files = argv + optind;
	request->file_count = argc - optind;
	return check_output(request);
}

/* Leaves *profile NULL if the machine has none, or the settings withhold it. */
static int
load_profile(const char *name, struct nuca_profile **profile)
{
	const struct nuca_machine *machine = nuca_machine_host();

	if (strcasecmp(name, "none") == 0 || (*name == '\0' && machine == NULL))
		return 0;
	*profile = *name != '\0' ? nuca_profile_load(name) : nuca_profile_find(machine);
	return *profile != NULL || (*name == '\0' && errno == ENOENT) ? 0 : nuca_set_errno(errno);
}

/* This machine's description, or NULL if the profile seems to be of another machine. */
static const struct nuca_machine_info *
machine_of(const struct nuca_profile *profile)
{
	const struct nuca_machine *machine = nuca_machine_host();
	struct nuca_origin here;

	if (machine == NULL)
		return NULL;
	nuca_origin_of(machine, &here);
	if (profile != NULL && (!nuca_same_cpu(&profile->origin.id, &here.id) ||
				profile->origin.cpu_count != here.cpu_count))
		return NULL;
	return &machine->info;
}

/* Each step is a process, because EAL starts only once in each, and so that a crash loses one. */
static int
run_step(const char *step, json_t *results)
{
	bool is_bench = strcmp(step, "probe") != 0;
	struct nuca_label command = {""};
	json_t *document;
	FILE *output;
	int status;

	nuca_append(command.text, sizeof(command.text), "exec /proc/%d/exe %s %s", getpid(), step,
		    is_bench ? "--json" : ">/dev/null");
	output = popen(command.text, "re");
	if (output == NULL)
		return nuca_fail(errno, "%s", strerror(errno));
	document = json_loadf(output, 0, NULL);
	status = pclose(output);
	if (WIFSIGNALED(status))
		status = nuca_fail(EIO, "%s", strsignal(WTERMSIG(status)));
	else if (status != 0)
		status = nuca_fail(EIO, "exit status %d", WEXITSTATUS(status));
	else if (is_bench && (status = check_results(document)) == 0)
		json_array_append(results, document);
	json_decref(document);
	return status;
}

/* With a `profile` to use, nothing is probed. A step that fails becomes one of the problems. */
static int
measure_all(const char *profile, struct report *report)
{
	static const char *const steps[] = {"probe", "bench pool", "bench lines", "bench flows"};
	unsigned first = *profile != '\0', count = NUCA_COUNT(steps);

	if (*profile != '\0' && setenv("NUCASLICE_PROFILE", profile, 1) < 0)
		return nuca_fail(errno, "NUCASLICE_PROFILE: %s", strerror(errno));
	for (unsigned i = first; i < count; i++) {
		fprintf(stderr, "[%u/%u] nucaslice %s\n", i + 1 - first, count - first, steps[i]);
		if (run_step(steps[i], report->results) < 0)
			json_array_append_new(
				report->problems,
				json_sprintf("`nucaslice %s` failed (%s), so any figures "
					     "of it below are from an earlier run.",
					     steps[i], nuca_last_error()));
	}
	return 0;
}

static int
gather(const struct request *request, struct report *report, struct nuca_profile **profile)
{
	const char *name = request->settings.profile;
	bool named = *name != '\0';
	int status = named ? load_profile(name, profile) : 0;

	for (int i = 0; i < request->file_count && status == 0; i++)
		status = add_results_file(report->results, request->files[i]);
	if (status == 0 && request->measure)
		status = measure_all(name, report);
	if (status == 0 && !named)
		status = load_profile(name, profile);
	if (status == 0 && request->file_count == 0)
		add_saved_results(report->results);
	report->profile = *profile;
	report->info = machine_of(*profile);
	return status;
}

static int
write_report(const char *path, const struct report *report)
{
	struct nuca_output output;
	int status = nuca_output_open(&output, path);

	if (status < 0)
		return status;
	write_page(output.stream, report);
	status = nuca_output_commit(&output);
	if (status == 0)
		fprintf(stderr, "Wrote %s\n", path);
	if (status == 0 && json_array_size(report->problems) > 0)
		status = nuca_fail(EIO, "%s",
				   json_string_value(json_array_get(report->problems, 0)));
	return status;
}

static int
run(int argc, char **argv)
{
	struct report report = {.results = json_array(), .problems = json_array()};
	struct nuca_profile *profile = NULL;
	struct request request = {0};
	int status = read_request(&request, argc, argv);

	if (status == 0)
		status = gather(&request, &report, &profile);
	if (status == 0)
		status = write_report(request.output, &report);
	nuca_profile_free(profile);
	json_decref(report.results);
	json_decref(report.problems);
	return status;
}

static const struct cli_command report_command = {
	.name = "report",
	.summary = "Write the profile, a verdict and the benchmarks as one HTML page",
	.arguments = "-o FILE.html [--measure] [--profile P] [RESULTS.json...]",
	.help = "The page holds the latest run of each benchmark and comparison on this machine,\n"
		"or else the files named, which come from `bench` or `compare` with --json.\n\n"
		"  -o, --output FILE  the page to write\n"
		"  --measure          first run `probe`, which replaces your profile, and the\n"
		"                     pool, lines and flows benchmarks: a few minutes\n"
		"  --profile P        a profile's path or shipped name, instead of this machine's;\n"
		"                     --measure then does not probe\n",
	.run = run,
};

CLI_REGISTER(report_command)
