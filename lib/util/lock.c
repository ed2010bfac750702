/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/lock.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Set in the token of a process that could not lock its byte. */
#define TOKEN_IMMORTAL (1U << 30)
/* In place of a thread's id. If the revoker is killed, the next holder then finishes its work. */
#define BEING_REVOKED 1
/* A running holder is done within microseconds; after this many spins it is not running. */
#define SPINS 500
#define YIELDS 50
#define NAP_US 50

uint32_t nuca_lock_token;
static int liveness_file = -1;
static bool bias_allowed;

static struct flock
byte_of(uint32_t token)
{
	return (struct flock){
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = token, .l_len = 1};
}

/* A child that kept its parent's token and file would make either seem alive after its death. */
static void
leave_after_fork(void)
{
	if (liveness_file >= 0)
		close(liveness_file);
	liveness_file = -1;
	nuca_lock_token = 0;
}

__attribute__((constructor)) static void
watch_forks(void)
{
	pthread_atfork(NULL, NULL, leave_after_fork);
}

/* Tokens are random, so that a new process does not get a dead one's, and make it seem alive. */
void
nuca_lock_join(const char *path)
{
	uint64_t seed = nuca_now_ns() ^ (uint64_t)getpid() << 40;
	uint32_t none = 0, token = 1 + nuca_random_below(&seed, TOKEN_IMMORTAL - 1);
	int file = path != NULL ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;
	struct flock byte = byte_of(token);

	if (fcntl(file, F_OFD_SETLK, &byte) != 0)
		token |= TOKEN_IMMORTAL;
	if (__atomic_compare_exchange_n(&nuca_lock_token, &none, token, false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED))
		NUCA_WRITE_ONCE(liveness_file, file);
	else if (file >= 0)
		close(file);
}

static bool
has_died(uint32_t token)
{
	struct flock byte = byte_of(token);

	return !(token & TOKEN_IMMORTAL) && token != NUCA_READ_ONCE(nuca_lock_token) &&
	       fcntl(NUCA_READ_ONCE(liveness_file), F_OFD_GETLK, &byte) == 0 &&
	       byte.l_type == F_UNLCK;
}

/* Returns 0 once the lock is free, or its holder once that has died. */
static uint32_t
outwait(const struct nuca_lock *lock)
{
	for (uint64_t turn = 0;; turn++) {
		uint32_t holder = __atomic_load_n(&lock->holder, __ATOMIC_ACQUIRE);

		if (holder == 0 || (turn >= SPINS && has_died(holder)))
			return holder;
		if (turn >= SPINS + YIELDS) /* A real-time thread's yield lets no other kind run. */
			usleep(NAP_US);
		else if (turn >= SPINS)
			sched_yield();
#if defined(__x86_64__)
		__builtin_ia32_pause();
#elif defined(__aarch64__)
		__asm__ volatile("yield");
#endif
	}
}

bool
nuca_lock_wait(struct nuca_lock *lock)
{
	uint32_t holder;

	do
		holder = outwait(lock);
	while (!nuca_lock_replace(lock, holder));
	return holder != 0;
}

void
nuca_bias_allow(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0) == 0)
		NUCA_WRITE_ONCE(bias_allowed, true);
}

void
nuca_bias_to_caller(struct nuca_biased_lock *lock)
{
	uint64_t caller = nuca_thread_id(NUCA_READ_ONCE(nuca_lock_token));

	if (NUCA_READ_ONCE(bias_allowed) && (lock->owner == 0 || lock->owner == caller))
		NUCA_WRITE_ONCE(lock->favoured, lock->owner = caller);
}

bool
nuca_bias_revoke(struct nuca_biased_lock *lock)
{
	if (lock->favoured == 0 ||
	    lock->favoured == nuca_thread_id(NUCA_READ_ONCE(nuca_lock_token)))
		return false;
	NUCA_WRITE_ONCE(lock->favoured, BEING_REVOKED);
	/* If a sandbox forbids the call, a nap outlasts any store that is on its way. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0) != 0)
		usleep(20 * NAP_US);
	outwait(&lock->inside);
	NUCA_WRITE_ONCE(lock->favoured, 0);
	return true;
}
