/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Spinlocks for memory that processes share. A waiter yields to a holder that was preempted, and
 * takes the lock over from one that was killed.
 */
#ifndef NUCA_LOCK_H
#define NUCA_LOCK_H

#include "util/util.h"

struct nuca_lock {
	uint32_t holder; /* the token of a process, or 0 */
};

/* This process's token: 0 until nuca_lock_join(), and again in the child of a fork. */
extern uint32_t nuca_lock_token;

/*
 * Must come before any locking. It takes a token by locking one byte of the file at `path`, which
 * the kernel unlocks however the process ends. Unlike a process id, that also works between
 * containers. Without a usable path the process is never presumed dead. Thread-safe.
 */
void nuca_lock_join(const char *path);

bool nuca_lock_wait(struct nuca_lock *lock);

static inline bool
nuca_lock_replace(struct nuca_lock *lock, uint32_t holder)
{
	return __atomic_compare_exchange_n(&lock->holder, &holder, NUCA_READ_ONCE(nuca_lock_token),
					   false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Returns true if the last holder was killed, and so may have left its work half done. */
static inline bool
nuca_lock(struct nuca_lock *lock)
{
	return !nuca_lock_replace(lock, 0) && nuca_lock_wait(lock);
}

static inline void
nuca_unlock(struct nuca_lock *lock)
{
	__atomic_store_n(&lock->holder, 0, __ATOMIC_RELEASE);
}

/*
 * A lock that one favoured thread can take with no atomic instruction, which would cost more than
 * the rest of a get. That thread sets `inside`, and then checks that it is still favoured. Any
 * other takes `lock`, ends the favour, and then waits until `inside` is clear. Each side needs a
 * memory barrier between its store and its load, and membarrier(2) lets the rare side pay for both.
 */
struct nuca_biased_lock {
	struct nuca_lock lock, inside;
	uint64_t favoured; /* a thread's id, or 0 */
	uint64_t owner;	   /* the only thread that may ever be favoured, so the only one inside */
};

/* Lets this process's threads be favoured, if the kernel allows. It can take milliseconds. */
void nuca_bias_allow(void);
/* For the holder of `lock->lock`. The second returns whether another thread was favoured. */
void nuca_bias_to_caller(struct nuca_biased_lock *lock);
bool nuca_bias_revoke(struct nuca_biased_lock *lock);

static inline uint64_t
nuca_thread_id(uint32_t token)
{
	return (uintptr_t)__builtin_thread_pointer() ^ (uint64_t)token << 33;
}

/* Never waits. Returns what to give nuca_unlock(), or NULL if the caller must go the slow way. */
static inline struct nuca_lock *
nuca_biased_try_lock(struct nuca_biased_lock *lock)
{
	uint32_t token = NUCA_READ_ONCE(nuca_lock_token);
	uint64_t favoured = NUCA_READ_ONCE(lock->favoured);
	struct nuca_lock *held = &lock->inside;

	if (__builtin_expect(favoured == nuca_thread_id(token), 1)) {
		NUCA_WRITE_ONCE(held->holder, token);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} else {
		held = &lock->lock;
		if (favoured != 0 || token == 0 || !nuca_lock_replace(held, 0))
			return NULL;
	}
	if (__builtin_expect(NUCA_READ_ONCE(lock->favoured) == favoured, 1))
		return held;
	nuca_unlock(held);
	return NULL;
}

#endif
