/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A wrapper may drop LD_PRELOAD, and then nothing of ours is left in the command to say so. `run`
 * cannot wait for it, because the program must keep run's process ID for signals and for systemd.
 */
#include "run/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cli.h"

/* Above the descriptors that shell scripts choose for themselves. */
#define FIRST_FREE_DESCRIPTOR 100
/* A launcher may close its daemon's descriptors and end, while that is still being loaded. */
#define LOADING_MS 500

/* False if drivers/run opens the FIFO before `end` becomes ready. */
static bool
ends_unreached(int fifo, int end)
{
	struct pollfd sources[] = {{fifo, POLLIN, 0}, {end, POLLIN, 0}};

	return end < 0 || (poll(sources, NUCA_COUNT(sources), -1) > 0 && sources[0].revents == 0);
}

void
watch_for_dpdk(void)
{
	char path[64];
	int ends[2], fifo, command;

	snprintf(path, sizeof(path), "/tmp/nucaslice-run-%d-%zx", getpid(), (size_t)nuca_now_ns());
	if (pipe2(ends, O_CLOEXEC) < 0 || mkfifo(path, 0) < 0)
		return;
	/* A wrapper may change the user. */
	chmod(path, 0622);
	fifo = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	command = (int)syscall(SYS_pidfd_open, getpid(), 0);
	/* It forks twice, so that the command finds no child that it did not make. */
	if (fork() == 0) {
		if (fork() != 0)
			_exit(0);
		setsid();
		signal(SIGTERM, SIG_IGN);
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
		close(ends[1]);
		if (ends_unreached(fifo, command) && ends_unreached(fifo, ends[0]) &&
		    poll(&(struct pollfd){fifo, POLLIN, 0}, 1, LOADING_MS) == 0)
			cli_say("the command ended with no nucaslice pool: it started no DPDK program "
				"that the driver could be loaded into. Wrappers must pass LD_PRELOAD "
				"on, which sudo and `env -i` do not");
		unlink(path);
		_exit(0);
	}
	wait(NULL);
	/* The command's processes inherit this copy, so the pipe closes with the last of them. */
	fcntl(ends[1], F_DUPFD, FIRST_FREE_DESCRIPTOR);
	setenv("NUCASLICE_RUN_FIFO", path, 1);
}
