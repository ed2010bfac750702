/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice probe`: measures the machine, and writes its profile. */
#include "probe/probe.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "io/files.h"
#include "measure/windows.h"
#include "probe/pool_trial.h"
#include "probe/show.h"
#include "probe/write.h"
#include "sim/sim.h"
#include "util/text.h"

#define WINDOWS_BUDGET_MS 15000
#define LOOKS_AFTER_WINDOWS 2

enum simulated_machine {
	ZEN3,
	HASWELL,
	GOLD_6134,
	MESH_56,
	GUEST,
	FLAT,
	NOISY
};

static const char *const simulated_names[] = {"zen3",  "haswell", "gold-6134", "mesh-56",
					      "guest", "flat",	  "noisy"};

struct request {
	char path[PATH_MAX];
	const char *output;
	bool system, quick, pools_only;
	int simulated; /* -1 for the real machine */
};

static int
take_option(void *context, int option, char *value)
{
	struct request *request = context;

	request->system |= option == 's';
	request->pools_only |= option == 'p';
	request->quick |= option == 'q';
	if (option == 'o')
		request->output = value;
	if (option != 'm')
		return 0;
	request->simulated = nuca_parse_choice("--simulate", value, simulated_names,
					       NUCA_COUNT(simulated_names));
	return request->simulated;
}

static int
parse_options(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'},
		{"system", no_argument, NULL, 's'},
		CLI_OPTION_JSON,
		{"quick", no_argument, NULL, 'q'},
		{"pools", no_argument, NULL, 'p'},
		{"simulate", required_argument, NULL, 'm'},
		{0},
	};
	static const struct cli_syntax syntax = {
		.letters = "o:", .options = options, .take = take_option};
	const char *named = getenv("NUCASLICE_PROFILE");
	int status = cli_parse(argc, argv, &syntax, request);

	if (status < 0)
		return status;
	if (request->pools_only && (request->quick || request->simulated >= 0))
		return cli_bad_usage(
			"--pools measures this machine, which --quick and --simulate skip");
	if (request->pools_only && request->output == NULL && named != NULL && *named != '\0')
		return cli_bad_usage("--pools with NUCASLICE_PROFILE needs -o, so that it cannot "
				     "replace this machine's profile");
	if (request->output != NULL && request->system)
		return cli_bad_usage("-o and --system both say where the profile goes");
	if (request->output != NULL &&
	    (*request->output == '\0' || strcmp(request->output, "-") == 0))
		return cli_bad_usage("-o needs a file name; --json prints the profile");
	if (request->simulated >= 0 && request->output == NULL)
		return cli_bad_usage(
			"--simulate needs -o, so that it cannot replace a real profile");
	return 0;
}

/* Reports a mistyped path before the measuring, not after it. */
static int
check_writable(const char *path)
{
	char copy[PATH_MAX];
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (exists && S_ISDIR(status.st_mode))
		return nuca_fail(EISDIR, "%s: %s", path, strerror(EISDIR));
	snprintf(copy, sizeof(copy), "%s", path);
	if ((!exists && errno != ENOENT) ||
	    access(exists && !S_ISREG(status.st_mode) ? path : dirname(copy), W_OK) != 0)
		return nuca_fail(errno, "cannot write %s: %s", path, strerror(errno));
	return 0;
}

static int
choose_path(struct request *request)
{
	if (request->output == NULL) {
		int error = nuca_profile_default_path(request->system, request->path,
						      sizeof(request->path));

		if (error == 0)
			error = nuca_make_parents(request->path);
		if (error != 0)
			return error;
		request->output = request->path;
	}
	return check_writable(request->output);
}

static struct sim *
simulate(enum simulated_machine simulated)
{
	struct sim_conf conf =
		simulated == ZEN3 || simulated == NOISY ? sim_zen3() : sim_gold_6134();

	if (simulated == HASWELL)
		conf = sim_haswell();
	if (simulated == GUEST)
		conf = sim_ice_lake_guest();
	if (simulated == MESH_56) {
		conf = sim_mesh(56, 14, 1);
		conf.counters = conf.hash.slices;
	}
	conf.flat = simulated == FLAT;
	if (simulated == NOISY)
		conf.noise.jitter = 400;
	return sim_create(&conf);
}

/* The hash is worth keeping without the windows, so a failure here is only a warning. */
static int
measure_windows(const struct nuca_probe_conf *conf, struct nuca_profile *profile)
{
	if (nuca_measure_windows(profile, WINDOWS_BUDGET_MS, conf->progress, conf->context) < 0) {
		cli_clear_progress();
		nuca_log(NUCA_LOG_WARNING, "whether steering pays was not measured: %s",
			 nuca_last_error());
	}
	if (profile->hash.slices > 1 && measure_pool_policy(profile, false) < 0) {
		cli_clear_progress();
		nuca_log(NUCA_LOG_WARNING, "whether steering pools pays was not measured: %s",
			 nuca_last_error());
	}
	return nuca_recheck_ranking(conf, profile, LOOKS_AFTER_WINDOWS);
}

/*
 * Signals are blocked meanwhile, so that none leaves a temporary file beside the profile. A pipe or
 * device has no such file, and writing to it may block.
 */
static int
save(const struct nuca_profile *profile, const char *path)
{
	sigset_t ending, before;
	struct stat status;
	int error;

	sigemptyset(&ending);
	if (stat(path, &status) != 0 || S_ISREG(status.st_mode)) {
		sigaddset(&ending, SIGINT);
		sigaddset(&ending, SIGTERM);
		sigaddset(&ending, SIGHUP);
	}
	sigprocmask(SIG_BLOCK, &ending, &before);
	error = nuca_profile_save(profile, path);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return error;
}

static int
present(const struct request *request, const struct nuca_profile *profile,
	const struct nuca_machine_info *info)
{
	struct nuca_profile_verdict verdict;
	json_t *document;

	nuca_judge_profile(profile, &verdict);
	if (!cli_wants_json()) {
		show_findings(profile, info);
		show_heat_map(profile, info);
		show_verdict(&verdict);
		printf("\nWrote %s\n", request->output);
		return 0;
	}
	document = nuca_profile_to_json(profile);
	if (json_object_set_new(document, "steering", nuca_verdict_to_json(&verdict)) != 0) {
		json_decref(document);
		document = NULL;
	}
	return cli_print_json(document);
}

static int
give_up(int error)
{
	if (error != -EAGAIN)
		return error;
	if (cli_wants_json())
		cli_print_json(json_pack("{s:s, s:s}", "verdict", "inconclusive", "reason",
					 nuca_last_error()));
	return nuca_fail(EAGAIN,
			 "inconclusive: %s. Nothing was written; try again on a quieter machine.",
			 nuca_last_error());
}

/* Measures where steering wins, on the real machine, or marks the profile as simulated. */
static int
complete(const struct request *request, const struct nuca_probe_conf *conf,
	 struct nuca_profile *profile)
{
	if (request->pools_only)
		return measure_pool_policy(profile, true);
	if (request->simulated < 0)
		return profile->hash.slices > 0 && !request->quick ? measure_windows(conf, profile)
								   : 0;
	if (json_object_set_new(profile->notes, "simulated", json_true()) != 0)
		return nuca_fail(ENOMEM, "no memory for the profile");
	return 0;
}

/* The one that a pool would use. */
static struct nuca_profile *
load_profile(const struct nuca_machine *machine)
{
	struct nuca_settings settings;
	struct nuca_profile *profile;

	if (nuca_settings_from_env(&settings) < 0)
		return NULL;
	if (*settings.profile != '\0')
		return nuca_profile_load(settings.profile);
	profile = nuca_profile_find(machine);
	if (profile == NULL && errno == ENOENT)
		return nuca_fail_null(ENOENT,
				      "--pools: this machine has no profile; probe it first");
	return profile;
}

static int
probe(const struct request *request, const struct nuca_machine *machine)
{
	struct nuca_probe_conf conf = {machine, .progress = show_probe_progress};
	struct nuca_profile *profile =
		request->pools_only ? load_profile(machine) : nuca_probe(&conf);
	int error = profile != NULL ? complete(request, &conf, profile) : nuca_set_errno(errno);

	cli_clear_progress();
	if (profile == NULL)
		return give_up(error);
	if (error == 0)
		error = save(profile, request->output);
	if (error == 0)
		error = present(request, profile, &machine->info);
	nuca_profile_free(profile);
	return error;
}

static int
run(int argc, char **argv)
{
	struct request request = {.simulated = -1};
	int error = parse_options(argc, argv, &request);
	struct sim *sim;

	if (error == 0)
		error = choose_path(&request);
	if (error != 0)
		return error;
	if (request.simulated < 0)
		return nuca_machine_host() != NULL ? probe(&request, nuca_machine_host()) : -errno;
	sim = simulate(request.simulated);
	error = sim != NULL ? probe(&request, sim_machine(sim)) : -errno;
	sim_free(sim);
	return error;
}

static const struct cli_command probe_command = {
	.name = "probe",
	.summary = "Measure this machine's slices, and whether steering pays",
	.arguments = "[-o OUT | --system] [--quick | --pools] [--json] [--simulate MACHINE]",
	.help = "Finds the slices, times every slice from every CPU, measures the working sets at\n"
		"which steering wins and whether it wins for pools, and writes the profile where pools\n"
		"and arenas look for it.\n"
		"Run it on an idle machine. Intel's hashes need root and bare metal; elsewhere it learns\n"
		"page patterns.\n"
		"\n"
		"  -o, --output OUT    write the profile to OUT\n"
		"  --system            write it to /etc/nucaslice, for every user\n"
		"  --quick             skip the working sets and pools; `auto` will then not steer\n"
		"  --pools             keep the present profile, and measure only whether pools win\n"
		"  --json              print the profile and the verdict as JSON\n"
		"  --simulate MACHINE  probe a simulated machine: zen3, haswell, gold-6134, mesh-56,\n"
		"                      guest, flat or noisy\n",
	.run = run,
};
CLI_REGISTER(probe_command)
