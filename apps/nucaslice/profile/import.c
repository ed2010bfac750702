/* SPDX-License-Identifier: BSD-3-Clause */
/* `nucaslice profile import`: published hash files in, a profile out. */
#include <stdlib.h>

#include "io/files.h"
#include "probe/import.h"
#include "probe/write.h"
#include "profile/common.h"

struct request {
	const char *output, *name;
	bool system;
	const char *const *inputs;
	unsigned input_count;
};

static int
take_option(void *context, int option, char *value)
{
	struct request *request = context;

	if (option == 'o')
		request->output = value;
	else if (option == 'n')
		request->name = value;
	else
		request->system = true;
	return 0;
}

static int
read_request(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'},
		{"name", required_argument, NULL, 'n'},
		{"system", no_argument, NULL, 's'},
		{0},
	};
	static const struct cli_syntax syntax = {.letters = "o:",
						 .options = options,
						 .take = take_option,
						 .min_arguments = 1,
						 .max_arguments = NUCA_IMPORT_MAX_FILES};
	int status = cli_parse(argc, argv, &syntax, request);

	if (status < 0)
		return status;
	if (request->system && request->output != NULL)
		return cli_bad_usage("--system and --output exclude each other");
	request->inputs = (const char *const *)argv + optind;
	request->input_count = (unsigned)(argc - optind);
	return 0;
}

static int
name_profile(struct nuca_profile *profile, const struct request *request)
{
	const char *name = request->name;

	if (name == NULL && request->output == NULL && strcmp(profile->name, NUCA_IMPORT_NAME) == 0)
		return cli_bad_usage("this is none of the shipped hashes: give --name or --output");
	if (name == NULL)
		return 0;
	if (*name == '\0' || strlen(name) >= sizeof(profile->name) || strchr(name, '/') != NULL)
		return cli_bad_usage("--name takes 1 to %zu bytes, with no slash",
				     sizeof(profile->name) - 1);
	snprintf(profile->name, sizeof(profile->name), "%s", name);
	return 0;
}

static bool
is_input(const struct request *request, const char *path)
{
	for (unsigned i = 0; i < request->input_count; i++)
		if (nuca_same_file(request->inputs[i], path))
			return true;
	return false;
}

static int
save(const struct nuca_profile *profile, const struct request *request)
{
	const char *path = request->output;
	char named[4096];

	if (path == NULL) {
		path = named;
		if (nuca_profile_named_path(request->system, profile->name, named, sizeof(named)) <
			    0 ||
		    nuca_make_parents(named) < 0)
			return -errno;
	}
	if (strcmp(path, "-") == 0)
		return cli_print_profile(profile);
	if (is_input(request, path))
		return nuca_fail(EINVAL, "%s: the output would replace an input", path);
	if (nuca_profile_save(profile, path) < 0)
		return -errno;
	fprintf(stderr, "Saved profile %s (%u slices, address bits up to %u) as %s\n",
		profile->name, profile->hash.slices, profile->hash.top_bit, path);
	return 0;
}

static int
run(int argc, char **argv)
{
	struct request request = {0};
	struct nuca_profile *profile;
	int status = read_request(argc, argv, &request);

	if (status < 0)
		return status;
	profile = nuca_import_files(request.inputs, request.input_count);
	if (profile == NULL)
		return -errno;
	status = name_profile(profile, &request);
	if (status == 0)
		status = save(profile, &request);
	nuca_profile_free(profile);
	return status;
}

static const struct cli_command import_command = {
	.name = "profile import",
	.summary = "Make a profile from a published hash",
	.arguments = "FILE... [-o OUT] [--name NAME] [--system]",
	.help = "Reads McCalpin's PermSelectMasks and BaseSequence files, in either order, or one file\n"
		"from Slice+Slice Baby. A hash whose masks are shipped keeps its name, credit, CPU\n"
		"matches and address range. Without -o the profile goes to profiles/NAME.json in your\n"
		"configuration folder, where its name finds it.\n"
		"\n"
		"  -o, --output OUT  write this file instead; - is standard output\n"
		"  --name NAME       the profile's name\n"
		"  --system          save it under /etc/nucaslice, for every user\n",
	.run = run,
};
CLI_REGISTER(import_command)
