/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts, paces and ends a ticker's thread. */
#include "meter/ticker.h"

#include <signal.h>
#include <string.h>

#include "meter/clock.h"

#define TICK_NS (SECOND_NS / 10)

static struct timespec
as_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

/* Ticks fall on whole tenths of the wall clock's seconds, so that files rotate on time. */
static void *
run(void *argument)
{
	struct ticker *ticker = argument;

	for (bool last = false; !last;) {
		struct timespec due =
			as_timespec(nuca_now_ns() + TICK_NS - wall_clock_ns() % TICK_NS);

		sem_clockwait(&ticker->has_work, CLOCK_MONOTONIC, &due);
		last = __atomic_load_n(&ticker->stopping, __ATOMIC_ACQUIRE);
		ticker->tick(ticker->context, last);
	}
	return NULL;
}

int
ticker_start(struct ticker *ticker, const char *name, const cpu_set_t *cpus)
{
	sigset_t blocked, before;
	int error;

	sem_init(&ticker->has_work, 0, 0);
	/* Other signals are left to the thread that reads the input, whose wait they interrupt. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = pthread_create(&ticker->thread, NULL, run, ticker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		return nuca_fail(error, "no thread for %s: %s", name, strerror(error));
	ticker->running = true;
	pthread_setname_np(ticker->thread, name);
	if (cpus != NULL)
		pthread_setaffinity_np(ticker->thread, sizeof(*cpus), cpus);
	return 0;
}

void
ticker_stop(struct ticker *ticker)
{
	__atomic_store_n(&ticker->stopping, true, __ATOMIC_RELEASE);
	if (ticker->running)
		sem_post(&ticker->has_work);
}

void
ticker_join(struct ticker *ticker, bool (*is_urgent)(void))
{
	ticker_stop(ticker);
	while (ticker->running) {
		struct timespec due = as_timespec(wall_clock_ns() + TICK_NS);

		ticker->running = pthread_timedjoin_np(ticker->thread, NULL, &due) == ETIMEDOUT;
		if (ticker->running && is_urgent())
			pthread_kill(ticker->thread, SIGALRM);
	}
}
