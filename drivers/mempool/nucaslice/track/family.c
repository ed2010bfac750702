/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel keeps count of who has a System V segment attached: a fork inherits it, and loses it
 * however it ends or if it runs another program. A pipe would not do, as daemons close every
 * descriptor. The segment is marked for removal, so it vanishes with the last member.
 */
#include "family.h"

#include <sys/shm.h>
#include <unistd.h>

/* The parent that daemon() leaves behind may take a moment to go. */
#define PARENT_GRACE_MS 250

static uint64_t id;
static pid_t founder;
static int segment;
static void *attached;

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
	/* It is empty, and readable by all because a daemon may change its user. */
	segment = shmget(IPC_PRIVATE, 1, 0444);
	attached = shmat(segment, NULL, SHM_RDONLY);
	shmctl(segment, IPC_RMID, NULL);
}

bool
nuca_family_leave(void)
{
	shmdt(attached);
	for (unsigned ms = 0; shmctl(segment, IPC_STAT, &(struct shmid_ds){0}) == 0; ms++) {
		if (getpid() == founder || ms == PARENT_GRACE_MS)
			return false;
		usleep(1000);
	}
	return true;
}
