/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of the program: start it, wait for packets, let it warm up, measure it and stop it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nucaslice/mempool.h>

#include "compare/child.h"
#include "compare/counters.h"
#include "compare/output.h"
#include "compare/processes.h"

#define POLL_S 0.05
/* A run is unsteady if the rates of its two halves differ by this share of their mean. */
#define UNSTEADY 0.25
/* A program forwards if it sends over this share of what it receives, or more than ARP would. */
#define FORWARDED_SHARE 0.01
#define CONTROL_PACKETS_PER_S 1000
/* Packets that may be on their way from one port to another as the counters are read. */
#define QUEUED_PER_PORT 1024

struct run {
	struct compare_request *request;
	struct compare_trial *trial;
	struct child child;
	struct program_output output;
	struct telemetry telemetry;
	struct socket_search search;
	uint64_t deadline_ns; /* for the program to get going */
};

static uint64_t
from_now(double seconds)
{
	return nuca_now_ns() + (uint64_t)(seconds * 1e9);
}

/* One step of a wait for something to happen. -ETIME at the deadline, with no cause set. */
static int
wait_a_little(struct run *run)
{
	return nuca_now_ns() > run->deadline_ns ? -ETIME : child_wait(&run->child, POLL_S);
}

static bool
is_connected(struct run *run)
{
	return run->telemetry.socket >= 0 || connect_to_descendant(&run->search, &run->telemetry);
}

/* Before it says that it forwards, testpmd only drains its ports, for seconds under traffic. */
static bool
is_draining(const struct run *run)
{
	return !run->output.testpmd_forwards && !run->output.ready &&
	       strstr(process_name(run->telemetry.pid).text, "testpmd") != NULL;
}

/* An error only means not yet, since the program may still be setting its ports up. */
static bool
has_packets(struct run *run, struct port_counters *counters)
{
	return is_connected(run) &&
	       read_port_counters(&run->telemetry, run->request->ports, counters) == 0 &&
	       (counters->sent > 0 || (counters->received > 0 && !is_draining(run)));
}

static int
wait_for_packets(struct run *run)
{
	double timeout_s = run->request->start_timeout_s;
	struct port_counters counters = {0};
	int status = 0;

	while (status == 0 && !has_packets(run, &counters))
		status = wait_a_little(run);
	if (status != -ETIME)
		return status;
	if (run->telemetry.socket < 0)
		return nuca_fail(ETIME,
				 "the program opened no DPDK telemetry socket within %g s: give "
				 "--pattern, or a longer --start-timeout",
				 timeout_s);
	if (counters.ports == 0)
		return nuca_fail(ETIME,
				 "the program started no port%s within %g s (--start-timeout)",
				 run->request->ports != 0 ? " of --ports" : "", timeout_s);
	return nuca_fail(ETIME, "no packet came or went within %g s: send the program traffic",
			 timeout_s);
}

static double
rate_between(const struct port_counters *from, const struct port_counters *to,
	     enum direction direction)
{
	uint64_t packets =
		direction == COUNT_TX ? to->sent - from->sent : to->received - from->received;

	return (double)packets * 1e9 / (double)(to->at_ns - from->at_ns);
}

static bool
forwards(const struct port_counters *from, const struct port_counters *to)
{
	double sent = rate_between(from, to, COUNT_TX);

	return sent >
	       fmin(FORWARDED_SHARE * rate_between(from, to, COUNT_RX), CONTROL_PACKETS_PER_S);
}

/* No counter shows what a program drops itself, such as at a full ring. It is what is not sent. */
static void
count_losses(struct run *run, const struct port_counters *from, const struct port_counters *to)
{
	double received = (double)(to->received - from->received);
	double sent = (double)(to->sent - from->sent);
	double rx_dropped = (double)(to->rx_dropped - from->rx_dropped);
	double unsent = (double)(to->tx_dropped - from->tx_dropped);
	double offered = fmax(received + rx_dropped, sent + unsent);
	double unsure =
		rate_between(from, to, COUNT_RX) * (double)(from->took_ns + to->took_ns) / 1e9 +
		QUEUED_PER_PORT * to->ports;

	if ((run->request->direction == COUNT_TX || forwards(from, to)) &&
	    received - sent > fmin(unsure, FORWARDED_SHARE * received)) {
		unsent = fmax(unsent, received - sent);
		run->trial->unsent = 100 * (received - sent) / received;
	}
	run->trial->drops = offered > 0 ? 100 * (rx_dropped + unsent) / offered : 0;
}

static bool
went_backwards(const struct port_counters *from, const struct port_counters *to)
{
	return to->received < from->received || to->sent < from->sent ||
	       to->rx_dropped < from->rx_dropped || to->tx_dropped < from->tx_dropped;
}

static int
take_rates(struct run *run, const struct port_counters *start, const struct port_counters *middle,
	   const struct port_counters *end)
{
	enum direction *direction = &run->request->direction;
	struct compare_trial *trial = run->trial;

	if (went_backwards(start, middle) || went_backwards(middle, end))
		return nuca_fail(ERANGE, "the program reset its ports' counters while it was "
					 "measured: give a longer --warm-up, or --pattern");
	/* What a forwarder receives and then cannot send is no work done. */
	if (*direction == COUNT_AUTO)
		*direction = forwards(start, end) ? COUNT_TX : COUNT_RX;
	trial->rate = rate_between(start, end, *direction);
	count_losses(run, start, end);
	trial->lacked_mbufs = end->no_mbuf > start->no_mbuf;
	trial->unsteady = fabs(rate_between(start, middle, *direction) -
			       rate_between(middle, end, *direction)) > UNSTEADY * trial->rate;
	if (trial->rate == 0)
		return nuca_fail(
			ENODATA,
			"the program %s no packet after its warm-up: the traffic has to go "
			"on, as from net_pcap with infinite_rx=1",
			*direction == COUNT_TX && end->received > start->received ? "sent"
										  : "moved");
	return 0;
}

static int
measure_ports(struct run *run)
{
	const struct compare_request *request = run->request;
	struct port_counters counters[3] = {0};
	struct telemetry other;
	int status = wait_for_packets(run);

	if (status < 0 || (status = child_wait(&run->child, request->warm_up_s)) < 0)
		return status;
	if (connect_to_descendant(&run->search, &other)) {
		telemetry_close(&other);
		return nuca_fail(EINVAL, "the command starts more than one DPDK program: start the "
					 "others, such as a traffic generator, by themselves");
	}
	for (unsigned i = 0; i < NUCA_COUNT(counters) && status == 0; i++)
		if (i == 0 || (status = child_wait(&run->child, request->time_s / 2)) == 0)
			status = read_port_counters(&run->telemetry, request->ports, &counters[i]);
	return status < 0 ? status : take_rates(run, &counters[0], &counters[1], &counters[2]);
}

/* A program that prints seldom is waited for until it has printed once after its warm-up. */
static int
watch_output(struct run *run)
{
	const struct compare_request *request = run->request;
	int status = 0;

	if (request->at_exit)
		return child_wait(&run->child, request->warm_up_s + request->time_s);
	while (status == 0 && run->output.rates.latest == 0)
		status = wait_a_little(run);
	if (status < 0 || (status = child_wait(&run->child, request->warm_up_s)) < 0)
		return status;
	run->output.measuring = true;
	status = child_wait(&run->child, request->time_s);
	run->deadline_ns = from_now(request->start_timeout_s);
	while (status == 0 && run->output.rates.measured == 0)
		status = wait_a_little(run);
	run->output.measuring = false;
	return status;
}

static int
take_figures(struct run *run, int status)
{
	const struct compare_request *request = run->request;
	const struct program_output *output = &run->output;

	if (*output->not_a_number != '\0' && output->rates.count == 0)
		return nuca_fail(EINVAL, "a pattern's group matched '%s', which is not a number",
				 output->not_a_number);
	if (status == -ETIME && output->rates.latest > 0)
		return nuca_fail(ETIME,
				 "the program printed no rate within %g s of its warm-up; for one "
				 "that prints as it stops, give --at-exit",
				 request->start_timeout_s);
	run->trial->rate = figures_value(&output->rates);
	run->trial->drops = figures_value(&output->drops);
	if (status == -ETIME || run->trial->rate == 0)
		return nuca_fail(ENODATA, "--pattern '%s' found no rate above 0 in the output",
				 request->rate.text);
	if (request->drops.text != NULL && output->drops.count == 0)
		return nuca_fail(ENODATA, "--drop-pattern '%s' found no number in the output",
				 request->drops.text);
	return 0;
}

/* Telemetry knows of the pools even if the program keeps their lines from its output. */
static int
measure(struct run *run)
{
	bool by_pattern = run->request->rate.text != NULL;
	int status = 0;

	while (status == 0 && run->request->ready.text != NULL && !run->output.ready)
		status = wait_a_little(run);
	if (status == -ETIME)
		return nuca_fail(ENODATA, "no line matched --ready '%s' within %g s",
				 run->request->ready.text, run->request->start_timeout_s);
	if (status == 0)
		status = by_pattern ? watch_output(run) : measure_ports(run);
	if (status == 0 && is_connected(run))
		read_pools(&run->telemetry, &run->trial->pools);
	if (status != -ECHILD)
		return status;
	if (by_pattern && run->child.exit_status == 0)
		return 0;
	return nuca_fail(ECHILD, "the program ended with status %d before it was measured%s",
			 run->child.exit_status,
			 run->child.exit_status == 0
				 ? ": it has to keep running, or print a figure for --pattern"
				 : "");
}

static int
check_pools(enum compare_subject subject, const struct pools_seen *pools)
{
	if (subject == BASELINE && pools->count > 0)
		return nuca_fail(EINVAL,
				 "the program has a nucaslice pool all the same, so it must "
				 "be choosing the driver in its own code");
	if (subject != BASELINE && pools->count == 0)
		return nuca_fail(
			ENOENT,
			"the program has no nucaslice pool. Pools from rte_mempool_create() need "
			"--all-pools, and whatever starts the program has to pass LD_PRELOAD on");
	if (subject == UNSTEERED && pools->steering > 0)
		return nuca_fail(EINVAL, "a pool steers all the same: NUCASLICE_POOLS, or the "
					 "program, must not set a policy");
	return 0;
}

/* Every run loads the same libraries, so that only the pool differs. */
static int
start(struct run *run, enum compare_subject subject)
{
	const struct compare_request *request = run->request;
	const enum nuca_policy policies[] = {NUCA_POLICY_SPREAD, NUCA_POLICY_SPREAD,
					     request->policy, NUCA_POLICY_FARTHEST};
	const char *ops = subject == BASELINE ? request->names[BASELINE] : NUCA_MEMPOOL_OPS;
	int status;

	setenv("NUCASLICE_FORCE_OPS", ops, 1);
	setenv("NUCASLICE_POLICY", nuca_policy_name(policies[subject]), 1);
	run->deadline_ns = from_now(request->start_timeout_s);
	run->search.since = time(NULL);
	status = child_start(&run->child, request->program.path, request->words);
	run->search.ancestor = run->child.supervisor;
	return status;
}

int
compare_run_trial(struct compare_request *request, enum compare_subject subject,
		  struct compare_trial *trial)
{
	struct run run = {
		.request = request,
		.trial = trial,
		.child = {&run.output, request->stop_timeout_s},
		.output = {.request = request, .pools.home_rate = -1},
		.telemetry.socket = -1,
	};
	int status = start(&run, subject);

	if (status < 0)
		return status;
	*trial = (struct compare_trial){0};
	status = measure(&run);
	telemetry_close(&run.telemetry);
	child_stop(&run.child);
	output_finish(&run.output);
	if (status == -EINTR)
		return status;
	if (trial->pools.count == 0)
		trial->pools = run.output.pools;
	if (request->rate.text != NULL && (status == 0 || status == -ETIME))
		status = take_figures(&run, status);
	if (status == 0)
		status = check_pools(subject, &trial->pools);
	if (status == 0)
		return 0;
	output_show_end(&run.output);
	return nuca_fail(-status, "on %s: %s", request->names[subject], nuca_last_error());
}
