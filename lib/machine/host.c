/* SPDX-License-Identifier: BSD-3-Clause */
/* The real machine, and its table of operations. */
#include "machine/host.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uint64_t
host_now_ns(const struct nuca_machine *machine)
{
	(void)machine;
	return nuca_now_ns();
}

static void
host_sleep_ms(const struct nuca_machine *machine, unsigned milliseconds)
{
	(void)machine;
	usleep(milliseconds * 1000);
}

static int
host_current_cpu(const struct nuca_machine *machine)
{
	(void)machine;
	return sched_getcpu();
}

static const struct nuca_machine_ops host_ops = {
	.map = nuca_host_map,
	.unmap = nuca_host_unmap,
	.physical = nuca_host_physical,
	.now_ns = host_now_ns,
	.sleep_ms = host_sleep_ms,
	.current_cpu = host_current_cpu,
	.run = nuca_host_run,
	.timer_step = nuca_host_timer_step,
	.time_loads = nuca_host_time_loads,
};

static struct nuca_machine host = {.ops = &host_ops};
static int load_error;

static void
load_host(void)
{
	load_error = -nuca_host_read_topology(&host.info);
	nuca_host_identify(&host.info);
	host.info.page_size = (size_t)sysconf(_SC_PAGESIZE);
}

const struct nuca_machine *
nuca_machine_host(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_host);
	if (load_error != 0)
		return nuca_fail_null(load_error, "cannot read the machine's topology: %s",
				      strerror(load_error));
	return &host;
}
