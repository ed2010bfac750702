/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread for work that may block, such as output, and so must not be done between packets. */
#ifndef METER_TICKER_H
#define METER_TICKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct ticker {
	/* Called ten times a second, when `has_work` is posted, and a last time after the stop. */
	void (*tick)(void *context, bool last);
	void *context;
	sem_t has_work;
	pthread_t thread;
	bool running, stopping;
};

/* With NULL for `cpus`, it runs wherever its caller may. */
int ticker_start(struct ticker *ticker, const char *name, const cpu_set_t *cpus);

/*
 * Both take a ticker that is not running. While the second waits and `is_urgent()` holds, it sends
 * the thread SIGALRM, whose handler must interrupt system calls.
 */
void ticker_stop(struct ticker *ticker);
void ticker_join(struct ticker *ticker, bool (*is_urgent)(void));

#endif
