/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting EAL, and running workers on its lcores. */
#include <stdlib.h>

#include <rte_launch.h>

#include "common/cli.h"
#include "common/ports/ports.h"
#include "common/stop.h"
#include "meter/ticker.h"

struct task {
	int (*work)(unsigned worker, void *context);
	void *context;
	unsigned worker;
	int status;
	char cause[256]; /* each thread has its own last error */
};

static cpu_set_t spare_cpus;

int
ports_find_separator(int argc, char **argv)
{
	int at = 1;

	while (at < argc && strcmp(argv[at], "--") != 0)
		at++;
	return at;
}

static void
leave_out_lcores(cpu_set_t *cpus)
{
	cpu_set_t left = *cpus;
	unsigned lcore;

	RTE_LCORE_FOREACH(lcore) {
		rte_cpuset_t taken = rte_lcore_cpuset(lcore);

		CPU_AND(&taken, &taken, &left);
		CPU_XOR(&left, &left, &taken);
	}
	if (CPU_COUNT(&left) > 0)
		*cpus = left;
}

const cpu_set_t *
ports_spare_cpus(void)
{
	return &spare_cpus;
}

int
ports_start_eal(int argc, char **argv)
{
	int count = ports_find_separator(argc, argv);
	/* EAL rearranges its arguments, and keeps pointers to them. */
	static char **copy;

	copy = calloc((size_t)count + 1, sizeof(*copy));
	if (copy == NULL)
		return nuca_fail(ENOMEM, "out of memory");
	memcpy(copy, argv, (size_t)count * sizeof(*copy));
	/* Standard output may be carrying flow records. */
	rte_openlog_stream(stderr);
	sched_getaffinity(0, sizeof(spare_cpus), &spare_cpus);
	if (rte_eal_init(count, copy) < 0)
		return nuca_fail(rte_errno, "DPDK did not start: %s", rte_strerror(rte_errno));
	leave_out_lcores(&spare_cpus);
	/* The pools' lines come through our log hook, but obey EAL's --log-level all the same. */
	cli_show_info(rte_log_can_log(rte_log_register("pmd.mempool.nucaslice"), RTE_LOG_NOTICE));
	return 0;
}

unsigned
ports_lcore(unsigned worker)
{
	unsigned lcore = -1U;

	for (unsigned i = 0; i < worker; i++)
		lcore = rte_get_next_lcore(lcore, true, false);
	return worker == 0 ? rte_get_main_lcore() : lcore;
}

static int
run_task(void *argument)
{
	struct task *task = argument;

	task->status = task->work(task->worker, task->context);
	snprintf(task->cause, sizeof(task->cause), "%s", nuca_last_error());
	return 0;
}

int
ports_run(unsigned count, int (*work)(unsigned worker, void *context), void *context)
{
	static struct task tasks[RTE_MAX_LCORE];

	for (unsigned worker = 0; worker < count; worker++)
		tasks[worker] = (struct task){work, context, .worker = worker};
	for (unsigned worker = 1; worker < count; worker++)
		rte_eal_remote_launch(run_task, &tasks[worker], ports_lcore(worker));
	run_task(&tasks[0]);
	rte_eal_mp_wait_lcore();
	for (unsigned worker = 0; worker < count; worker++)
		if (tasks[worker].status < 0)
			return nuca_fail(-tasks[worker].status, "lcore %u: %s", ports_lcore(worker),
					 tasks[worker].cause);
	return 0;
}

int
ports_poll(unsigned count, int (*work)(unsigned worker, void *context),
	   void (*report)(void *context, bool last), void *context)
{
	struct ticker reporter = {report, .context = context};
	int status = ticker_start(&reporter, "reports", &spare_cpus);

	if (status == 0)
		status = ports_run(count, work, context);
	ticker_join(&reporter, stop_requested);
	return status;
}
