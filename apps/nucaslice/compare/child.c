/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The program runs under a supervisor, a process of ours that adopts whatever the program's
 * processes leave behind. So scripts and daemons are stopped whole, even if we are killed, and no
 * process is left holding a NIC or hugepages when the next run starts.
 */
#include "compare/child.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cli.h"
#include "compare/processes.h"

/* The signals by which we tell the supervisor to stop the program. */
#define STOP SIGTERM
#define STOP_AT_ONCE SIGQUIT
#define SUPERVISOR_TICK_NS 100000000
/* Signals this close count as one, since `timeout` and some shells send two. */
#define SAME_REQUEST_NS 1000000000
#define EXIT_CANNOT_RUN 126
#define EXIT_BY_SIGNAL 128

static int signals = -1, caught;
static uint64_t caught_ns;
static sigset_t blocked;

int
child_catch_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGPIPE, SIGCHLD};
	struct sigaction hangup;

	sigemptyset(&blocked);
	for (unsigned i = 0; i < NUCA_COUNT(numbers); i++)
		sigaddset(&blocked, numbers[i]);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&blocked, SIGHUP);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	/* A shell starts background jobs with some of these ignored. The program needs them. */
	for (unsigned i = 0; i < NUCA_COUNT(numbers); i++)
		signal(numbers[i], SIG_DFL);
	signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals < 0 ? nuca_fail(errno, "signalfd: %s", strerror(errno)) : 0;
}

int
child_caught_signal(void)
{
	return caught;
}

static int
shell_status(int status)
{
	return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Collects the processes that have ended. False once none is left. */
static bool
reap(pid_t program, int *exit_status)
{
	int status;
	pid_t ended;

	while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
		if (ended == program)
			*exit_status = shell_status(status);
	return ended == 0;
}

static int
signal_due(uint64_t stop_ns, double timeout_s)
{
	double waited_s = (double)(nuca_now_ns() - stop_ns) / 1e9;

	return waited_s >= timeout_s ? SIGKILL : waited_s >= timeout_s / 2 ? SIGTERM : SIGINT;
}

static int
supervise(pid_t program, double timeout_s)
{
	const struct timespec tick = {.tv_nsec = SUPERVISOR_TICK_NS};
	int exit_status = EXIT_CANNOT_RUN, sent = 0;
	uint64_t stop_ns = 0;

	while (reap(program, &exit_status)) {
		int told = sigtimedwait(&blocked, NULL, stop_ns != 0 ? &tick : NULL), due;

		if (stop_ns == 0 && (told == STOP || told == STOP_AT_ONCE))
			stop_ns = nuca_now_ns();
		if (told == STOP_AT_ONCE)
			timeout_s = 0;
		due = stop_ns != 0 ? signal_due(stop_ns, timeout_s) : 0;
		if (due == SIGKILL && sent != SIGKILL && timeout_s > 0)
			cli_say("the program did not stop within %g s, and is killed", timeout_s);
		/* SIGKILL is repeated, for processes that were being forked. */
		if (due != sent || due == SIGKILL)
			signal_descendants(getpid(), due);
		sent = due;
	}
	return exit_status;
}

__attribute__((noreturn)) static void
execute(const char *path, char *const *words, int output)
{
	sigprocmask(SIG_UNBLOCK, &blocked, NULL);
	/* So that a script which signals its own group does not reach the supervisor. */
	setpgid(0, 0);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	execvp(path, words);
	dprintf(STDERR_FILENO, "%s: %s\n", path, strerror(errno));
	_exit(EXIT_CANNOT_RUN);
}

/*
 * Its own session keeps the terminal's Ctrl-C from the program, which would get it twice. The
 * program's input is a pipe that stays open and silent, because testpmd ends when its input does.
 */
__attribute__((noreturn)) static void
become_supervisor(const struct child *child, pid_t parent, const char *path, char *const *words)
{
	int input[2];
	pid_t program;

	close(child->terminal[0]);
	setsid();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, STOP);
	if (getppid() != parent || pipe2(input, O_CLOEXEC) < 0)
		_exit(EXIT_CANNOT_RUN);
	dup2(input[0], STDIN_FILENO);
	program = fork();
	if (program == 0)
		execute(path, words, child->terminal[1]);
	_exit(supervise(program, child->stop_timeout_s));
}

/* Output goes to a pseudo-terminal, to which programs write each line at once. */
int
child_start(struct child *child, const char *path, char *const *words)
{
	pid_t parent = getpid();

	if (openpty(&child->terminal[0], &child->terminal[1], NULL, NULL, NULL) < 0)
		return nuca_fail(errno, "no pseudo-terminal for the program: %s", strerror(errno));
	fcntl(child->terminal[0], F_SETFL, O_NONBLOCK);
	fcntl(child->terminal[1], F_SETFD, FD_CLOEXEC);
	fflush(NULL);
	child->supervisor = fork();
	if (child->supervisor == 0)
		become_supervisor(child, parent, path, words);
	if (child->supervisor > 0)
		return 0;
	child_stop(child);
	return nuca_fail(errno, "fork: %s", strerror(errno));
}

/* Returns whether there was any. */
static bool
read_output(struct child *child)
{
	char bytes[4096];
	ssize_t count = read(child->terminal[0], bytes, sizeof(bytes));

	output_take(child->output, bytes, (size_t)NUCA_MAX(count, 0));
	return count > 0;
}

static void
read_signals(const struct child *child)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		if (caught == 0) {
			caught = (int)info.ssi_signo;
			caught_ns = nuca_now_ns();
		} else if (info.ssi_signo == SIGINT && child->supervisor > 0 &&
			   nuca_now_ns() > caught_ns + SAME_REQUEST_NS) {
			kill(child->supervisor, STOP_AT_ONCE);
		}
	}
}

/* With a negative timeout, it waits for as long as nothing happens. */
static void
handle_events(struct child *child, int timeout_ms)
{
	struct pollfd sources[] = {{signals, POLLIN, 0}, {child->terminal[0], POLLIN, 0}};
	int status;

	poll(sources, NUCA_COUNT(sources), timeout_ms);
	read_signals(child);
	read_output(child);
	if (waitpid(child->supervisor, &status, WNOHANG) != child->supervisor)
		return;
	child->supervisor = 0;
	child->exit_status = shell_status(status);
	while (read_output(child))
		continue;
}

int
child_wait(struct child *child, double seconds)
{
	uint64_t now_ns = nuca_now_ns(), until_ns = now_ns + (uint64_t)(seconds * 1e9);

	for (; caught == 0 && child->supervisor > 0 && now_ns < until_ns; now_ns = nuca_now_ns())
		handle_events(child, (int)((until_ns - now_ns) / 1000000) + 1);
	if (caught != 0)
		return nuca_fail(EINTR, "interrupted");
	if (child->supervisor == 0)
		return nuca_fail(ECHILD, "the program ended, with status %d", child->exit_status);
	return 0;
}

void
child_stop(struct child *child)
{
	if (child->supervisor > 0)
		kill(child->supervisor, STOP);
	while (child->supervisor > 0)
		handle_events(child, -1);
	close(child->terminal[0]);
	close(child->terminal[1]);
}
