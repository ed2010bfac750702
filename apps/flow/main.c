/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-flow: turns capture files, or live traffic, into flow records. */
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/ports/ports.h"
#include "common/stop.h"
#include "flow/job.h"

enum {
	OPTION_PROGRESS = 0x300,
	OPTION_LIVE,
	OPTION_BUFFER,
	OPTION_NO_PROMISCUOUS,
};

#define MIN_BUFFER NUCA_MIB
#define MAX_BUFFER (1024 * NUCA_MIB)

/* clang-format off */
static const char help[] =
	"Usage: nucaslice-flow -r FILE... [OPTION...]\n"
	"       nucaslice-flow -i INTERFACE [OPTION...]\n"
	"       nucaslice-flow EAL-OPTION... -- [OPTION...]\n"
	"\n"
	"Counts packets into bidirectional flows, from capture files, a network interface or DPDK\n"
	"ports. Files may be pcap or pcapng, plain or in gzip, zstd, xz, bzip2 or lz4, and need no\n"
	"privilege or hugepages. Records go to standard output, a file or an IPFIX collector, and a\n"
	"summary to standard error. SIGINT ends the open flows and writes them. SIGHUP starts a new\n"
	"output file, and SIGUSR1 prints the counters.\n"
	"\n"
	"  -r, --read FILE       read this capture, and any others named; - is standard input\n"
	"  --live                the capture is a live pipe: flows also end while it is silent\n"
	"  -i, --interface NAME  listen on this interface, or on any\n"
	"  --buffer SIZE         the kernel's buffer for the interface (32M)\n"
	"  --no-promiscuous      take only the frames that are addressed to the interface or port\n"
	"  -f, --filter EXPR     only the packets that match, in tcpdump's language\n"
	"  -o, --output FILE     write the records here, when they are complete\n"
	FLOW_OPTIONS_HELP
	"  --progress            show progress even if standard error is no terminal\n"
	"  -q, --quiet           no progress and no summary\n"
	PORT_OPTIONS_HELP
	"  -h, --help            print this\n"
	"  --version             print the version\n";

static const struct option long_options[] = {
	{"read", required_argument, NULL, 'r'},
	{"live", no_argument, NULL, OPTION_LIVE},
	{"interface", required_argument, NULL, 'i'},
	{"buffer", required_argument, NULL, OPTION_BUFFER},
	{"no-promiscuous", no_argument, NULL, OPTION_NO_PROMISCUOUS},
	{"filter", required_argument, NULL, 'f'},
	{"output", required_argument, NULL, 'o'},
	{"progress", no_argument, NULL, OPTION_PROGRESS},
	{"quiet", no_argument, NULL, 'q'},
	FLOW_LONG_OPTIONS,
	PORT_LONG_OPTIONS,
	{0},
};
/* clang-format on */

/* With the leading -, getopt gives each file name as OPTION_FILE, in order with those of -r. */
#define LETTERS "-r:i:f:o:q" PORT_LETTERS
#define OPTION_FILE 1

static bool
on_ports(const struct flow_job *job)
{
	return job->flows.input == FLOW_INPUT_PORTS;
}

static int
take_input(struct flow_job *job, int option, const char *value)
{
	if (on_ports(job))
		return cli_bad_usage("'%s': files and interfaces are read with no EAL options",
				     value != NULL ? value : "--live");
	if (option == 'i' && job->interface != NULL)
		return cli_bad_usage("-i takes one interface; -i any listens on all");
	if (option == 'i')
		job->interface = value;
	if (option == 'i' || option == OPTION_LIVE)
		job->flows.input = FLOW_INPUT_LIVE;
	else
		job->files[job->file_count++] = value;
	return 0;
}

static int
take_option(void *context, int option, char *value)
{
	struct flow_job *job = context;

	switch (option) {
	case OPTION_FILE:
	case 'r':
	case 'i':
		return take_input(job, option, value);
	case OPTION_LIVE:
		return take_input(job, option, NULL);
	case OPTION_BUFFER:
		return nuca_parse_size("--buffer", value, MIN_BUFFER, MAX_BUFFER,
				       &job->buffer_bytes);
	case OPTION_NO_PROMISCUOUS:
		job->ports.promiscuous = false;
		return 0;
	case 'f':
		job->filter = value;
		return 0;
	case 'o':
		job->flows.output = value;
		return 0;
	case 'q':
		job->quiet = true;
		return 0;
	case OPTION_PROGRESS:
		job->progress = true;
		return 0;
	default:
		if (is_flow_option(option))
			return flow_options_set(&job->flows, option, value);
		if (!on_ports(job) && option != 'c' && option != PORT_OPTION_DURATION)
			return cli_bad_usage("options for ports come after EAL's options and --");
		return port_options_set(&job->ports, option, value);
	}
}

static int
check_input(const struct flow_job *job)
{
	if (job->interface != NULL && job->file_count > 0)
		return cli_bad_usage("'%s': files cannot be read together with -i", job->files[0]);
	if (!on_ports(job) && job->interface == NULL && job->file_count == 0)
		return cli_bad_usage("name a capture with -r or an interface with -i, or give EAL "
				     "options and then --");
	if (job->file_count > 0 && (job->ports.seconds > 0 || !job->ports.promiscuous))
		return cli_bad_usage("--duration and --no-promiscuous are for -i and for ports");
	if (job->buffer_bytes > 0 && job->interface == NULL)
		return cli_bad_usage("--buffer is for -i");
	return 0;
}

static int
read_options(struct flow_job *job, int argc, char **argv)
{
	static const struct cli_syntax syntax = {LETTERS, long_options, take_option,
						 .max_arguments = INT_MAX};
	int separator = ports_find_separator(argc, argv), status;

	job->flows.input = separator < argc ? FLOW_INPUT_PORTS : FLOW_INPUT_FILES;
	optind = on_ports(job) ? separator + 1 : 1;
	status = cli_parse(argc, argv, &syntax, job);
	if (status < 0)
		return status;
	if (check_input(job) < 0 || flow_options_check(&job->flows) < 0)
		return CLI_BAD_USAGE;
	if (job->flows.interface == 0 && job->interface != NULL)
		job->flows.interface = if_nametoindex(job->interface);
	if (flow_options_use_terminal(&job->flows)) {
		job->flows.before_printing = cli_clear_progress;
		stop_on_hangup();
	}
	job->progress |= !job->quiet && isatty(STDERR_FILENO);
	return 0;
}

static int
run(const struct flow_job *job)
{
	static struct packet_counts counts;
	struct writer *writer = writer_open(&job->flows);
	struct writer_totals totals;
	int status;

	if (writer == NULL)
		return -errno;
	if (on_ports(job))
		status = job_read_ports(job, writer, &counts);
	else
		status = (job->interface != NULL ? job_read_interface : job_read_files)(job, writer,
											&counts);
	if (status < 0) {
		writer_abandon(writer);
		return status;
	}
	status |= writer_close(writer, &totals);
	if (!job->quiet)
		summary_print(&counts, &totals);
	return status;
}

int
main(int argc, char **argv)
{
	struct flow_job job = {.flows = {FLOW_OPTIONS_DEFAULT, .is_stopped = stop_requested,
					 .hangups = stop_hangups},
			       .ports.promiscuous = true,
			       .argc = argc,
			       .argv = argv};
	int status;

	cli_start(&(struct cli_program){.name = "nucaslice-flow", .help = help});
	cli_answer_help(argc, argv);
	stop_on_daemon_signals();
	job.files = calloc((size_t)argc, sizeof(*job.files));
	status = job.files != NULL ? read_options(&job, argc, argv)
				   : nuca_fail(ENOMEM, "out of memory");
	if (status == 0)
		status = run(&job);
	free(job.files);
	return cli_finish(status);
}
