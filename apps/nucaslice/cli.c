/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli.h"

#include <stdio.h>
#include <string.h>

int
cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	bool in_order = *letters == '+';
	char with_colon[64];
	int option;

	/* The colon makes getopt tell a missing value from an unknown option. */
	snprintf(with_colon, sizeof(with_colon), "%s:%s", in_order ? "+" : "", letters + in_order);
	opterr = 0;
	option = getopt_long(argc, argv, with_colon, options, NULL);
	if (option == ':')
		return cli_bad_usage("%s needs a value", argv[optind - 1]);
	if (option != '?')
		return option == -1 ? 0 : option;
	if (optopt == 'h' || strcmp(argv[optind - 1], "--help") == 0)
		cli_exit_with_help();
	if (optopt != 0 && strncmp(argv[optind - 1], "--", 2) != 0)
		return cli_bad_usage("unknown option -%c", optopt);
	return cli_bad_usage("unknown option %s", argv[optind - 1]);
}

int
cli_expect_arguments(int argc, char **argv, int min, int max)
{
	if (argc - optind < min)
		return cli_bad_usage("an argument is missing");
	if (argc - optind > max)
		return cli_bad_usage("unexpected argument '%s'", argv[optind + max]);
	return 0;
}

int
cli_only_json(int argc, char **argv)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
	int option, json = 0;

	while ((option = cli_next_option(argc, argv, "", options)) == 'j')
		json = 1;
	return option < 0 || cli_expect_arguments(argc, argv, 0, 0) < 0 ? CLI_BAD_USAGE : json;
}

int
cli_print_json(json_t *document)
{
	if (document == NULL)
		return nuca_fail(ENOMEM, "no memory for the JSON output");
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(document);
	return 0;
}
