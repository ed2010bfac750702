/* SPDX-License-Identifier: BSD-3-Clause */
/* Stops a call after each of its instructions, with the x86 trap flag. */
#ifndef TEST_STEPPER_H
#define TEST_STEPPER_H

#include <signal.h>

#include "support/support.h"

static void (*stepper_inspect)(void);
static volatile unsigned stepper_steps;

static void
stepper_trap(int signal_number UNUSED)
{
	int error = errno;

	stepper_steps++;
	stepper_inspect();
	errno = error;
}

static inline void
needs_trap_flag(void)
{
#ifndef __x86_64__
	skip_because("only x86 lets a program step through itself");
#endif
}

/* `inspect` runs in a signal handler, where the flag is clear. Returns how often it ran. */
static __attribute__((noinline)) unsigned
step_through(void (*call)(void), void (*inspect)(void))
{
	stepper_inspect = inspect;
	stepper_steps = 0;
	sigaction(SIGTRAP, &(struct sigaction){.sa_handler = stepper_trap}, NULL);
#ifdef __x86_64__
	__asm__ volatile("pushfq; orq $0x100, (%%rsp); popfq" ::: "memory", "cc");
	call();
	__asm__ volatile("pushfq; andq $~0x100, (%%rsp); popfq" ::: "memory", "cc");
#else
	(void)call;
#endif
	return stepper_steps;
}

#endif
