/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns SIGINT and SIGTERM into a request to stop. */
#include "common/stop.h"

#include <signal.h>
#include <unistd.h>

#include "util/util.h"

#define SAME_REQUEST_NS 1000000000

static bool stopping, report_wanted;
static unsigned hangups;

/* Signals within a second count as one, since `timeout` and some shells send two. */
static void
on_signal(int number)
{
	static uint64_t first_ns;
	uint64_t now_ns = nuca_now_ns(), earlier_ns = 0;

	request_stop();
	/* A read that was just about to begin missed this signal, so the alarm interrupts it. */
	alarm(1);
	if (!__atomic_compare_exchange_n(&first_ns, &earlier_ns, now_ns, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST) &&
	    now_ns > earlier_ns + SAME_REQUEST_NS)
		_exit(128 + number);
}

static void
on_alarm(int number)
{
	(void)number;
	alarm(1);
}

void
stop_on_signals(void)
{
	struct sigaction stop = {.sa_handler = on_signal};

	sigaction(SIGINT, &stop, NULL);
	sigaction(SIGTERM, &stop, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	/* Both then show as errors from write(), which can be reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void
on_request(int number)
{
	if (number == SIGHUP)
		__atomic_fetch_add(&hangups, 1, __ATOMIC_RELAXED);
	else
		NUCA_WRITE_ONCE(report_wanted, true);
}

void
stop_on_daemon_signals(void)
{
	struct sigaction request = {.sa_handler = on_request, .sa_flags = SA_RESTART};

	stop_on_signals();
	sigaction(SIGHUP, &request, NULL);
	sigaction(SIGUSR1, &request, NULL);
}

void
stop_on_hangup(void)
{
	sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

bool
stop_take_report_request(void)
{
	return NUCA_READ_ONCE(report_wanted) &&
	       __atomic_exchange_n(&report_wanted, false, __ATOMIC_RELAXED);
}

unsigned
stop_hangups(void)
{
	return NUCA_READ_ONCE(hangups);
}

bool
stop_requested(void)
{
	return NUCA_READ_ONCE(stopping);
}

void
request_stop(void)
{
	NUCA_WRITE_ONCE(stopping, true);
}
