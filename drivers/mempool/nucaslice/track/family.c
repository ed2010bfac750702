/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every member holds the writing end of a pipe, which the kernel closes however the member ends or
 * if it runs another program. The reading end hangs up when no writer is left.
 */
#include "family.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

/* The parent that daemon() leaves behind may take a moment to go. */
#define PARENT_GRACE_MS 250

static uint64_t id;
static pid_t founder;
static int ends[2] = {-1, -1};
static struct stat identity;

__attribute__((constructor)) static void
choose_id(void)
{
	id = nuca_now_ns();
}

uint64_t
nuca_family_id(void)
{
	return id;
}

void
nuca_family_found(void)
{
	founder = getpid();
	if (pipe2(ends, O_CLOEXEC) == 0)
		fstat(ends[0], &identity);
}

/* A daemon may have closed every descriptor, and opened files of its own under those numbers. */
static bool
is_still_ours(int end)
{
	struct stat now;

	return fstat(end, &now) == 0 && now.st_dev == identity.st_dev &&
	       now.st_ino == identity.st_ino;
}

bool
nuca_family_leave(void)
{
	struct pollfd reader = {.fd = ends[0]};

	if (!is_still_ours(ends[0]) || !is_still_ours(ends[1]))
		return true;
	close(ends[1]);
	return poll(&reader, 1, getpid() == founder ? 0 : PARENT_GRACE_MS) != 0;
}
