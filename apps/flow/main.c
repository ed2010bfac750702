/* SPDX-License-Identifier: BSD-3-Clause */
/* nucaslice-flow: turns capture files, or live traffic, into flow records. */
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/ports/ports.h"
#include "common/stop.h"
#include "flow/meter.h"
#include "flow/options.h"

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
/* clang-format on */

static bool
on_ports(const struct flow_job *job)
{
	return job->flows.input == FLOW_INPUT_PORTS;
}

static int
take_input(void *context, const char *name, const char *value)
{
	struct flow_job *job = context;

	if (on_ports(job))
		return cli_bad_usage("'%s': files and interfaces are read with no EAL options",
				     value);
	if (strcmp(name, "--interface") != 0)
		job->files[job->file_count++] = value;
	else if (job->interface != NULL)
		return cli_bad_usage("-i takes one interface; -i any listens on all");
	else
		job->interface = value;
	return 0;
}

static int
take_buffer(void *bytes, const char *name, const char *value)
{
	return nuca_parse_size(name, value, MIN_BUFFER, MAX_BUFFER, bytes);
}

static int
check_input(const struct flow_job *job, bool live)
{
	const struct port_options *ports = &job->ports;

	if (on_ports(job) && live)
		return cli_bad_usage("--live is for a pipe, which is read with no EAL options");
	if (!on_ports(job) &&
	    (ports->mask || ports->queues || ports->symmetric_rss || ports->mtu || ports->mbufs))
		return cli_bad_usage("options for ports come after EAL's options and --");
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
	bool live = false;
	const struct cli_option rows[] = {
		{"FILE", 1, .take = take_input, job},
		{"--read", 'r', .take = take_input, job},
		{"--live", .on = &live},
		{"--interface", 'i', .take = take_input, job},
		{"--buffer", .take = take_buffer, &job->buffer_bytes},
		{"--no-promiscuous", .off = &job->ports.promiscuous},
		{"--filter", 'f', .text = &job->filter},
		{"--output", 'o', .text = &job->flows.output},
		{"--progress", .on = &job->progress},
		{"--quiet", 'q', .on = &job->quiet},
		{0},
	};
	int separator = ports_find_separator(argc, argv);
	struct cli_table table = {0};

	cli_add_options(&table, rows);
	port_options_add(&table, &job->ports);
	flow_options_add(&table, &job->flows);
	job->flows.input = separator < argc ? FLOW_INPUT_PORTS : FLOW_INPUT_FILES;
	optind = on_ports(job) ? separator + 1 : 1;
	if (cli_parse_table(argc, argv, &table) < 0 || check_input(job, live) < 0 ||
	    flow_options_settle(&job->flows) < 0)
		return CLI_BAD_USAGE;
	if (live || job->interface != NULL)
		job->flows.input = FLOW_INPUT_LIVE;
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
	struct meter meter = {0};
	int status;

	if (writer == NULL)
		return -errno;
	if (on_ports(job))
		status = job_read_ports(job, writer, &counts);
	else if ((status = meter_open(&meter, job, writer, &counts)) == 0)
		status = job->interface != NULL ? job_read_interface(&meter)
						: job_read_files(&meter);
	nuca_flow_table_destroy(meter.table);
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
	struct flow_job job = {.ports.promiscuous = true, .argc = argc, .argv = argv};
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
