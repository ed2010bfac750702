/* SPDX-License-Identifier: BSD-3-Clause */
/* Tables on several threads write through one writer. The linker wraps pthread_mutex_lock(). */
#include <pthread.h>

#include "meter/sinks/writer.h"
#include "support/support.h"

#define TABLES 3
#define RECORDS 20000

struct producer {
	const struct nuca_flow_conf *conf;
	void *context;
	pthread_t thread;
	pthread_mutex_t *locks[8]; /* the different ones that its thread took */
	unsigned lock_count;
};

static _Thread_local struct producer *self;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_pthread_mutex_lock(pthread_mutex_t *lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t *lock);

int
__wrap_pthread_mutex_lock(pthread_mutex_t *lock)
{
	bool known = self == NULL || self->lock_count == NUCA_COUNT(self->locks);

	for (unsigned i = 0; !known && i < self->lock_count; i++)
		known = self->locks[i] == lock;
	if (!known)
		self->locks[self->lock_count++] = lock;
	return __real_pthread_mutex_lock(lock);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool
never(void)
{
	return false;
}

static unsigned
none(void)
{
	return 0;
}

static void *
produce(void *argument)
{
	struct nuca_flow flow = {.key.version = 4, .forward = {.packets = 1, .bytes = 40}};

	self = argument;
	for (unsigned i = 0; i < RECORDS; i++)
		self->conf->on_end_state(&flow, NULL, self->context);
	return NULL;
}

static void
tables_share_no_lock_and_lose_no_record(UNUSED void **state)
{
	struct flow_options options = {.input = FLOW_INPUT_PORTS,
				       .output = "/dev/null",
				       .format = FLOW_FORMAT_CSV,
				       .is_stopped = never,
				       .hangups = none};
	struct writer *writer = writer_open(&options);
	struct producer producers[TABLES];
	struct writer_totals totals;
	void *contexts[TABLES];

	require(writer != NULL);
	require(writer_connect(writer, &options.table, contexts, TABLES, NULL) == 0);
	for (unsigned i = 0; i < TABLES; i++) {
		producers[i] = (struct producer){&options.table, .context = contexts[i]};
		require(pthread_create(&producers[i].thread, NULL, produce, &producers[i]) == 0);
	}
	writer_read_totals(writer, &totals);
	for (unsigned i = 0; i < TABLES; i++)
		pthread_join(producers[i].thread, NULL);
	assert_false(writer_close(writer, &totals));
	assert_int_equal(totals.records, TABLES * RECORDS);
	assert_int_equal(totals.unwritten, 0);
	for (unsigned i = 0; i < TABLES; i++) {
		assert_int_equal(producers[i].lock_count, 1);
		assert_ptr_not_equal(producers[i].locks[0], producers[(i + 1) % TABLES].locks[0]);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_share_no_lock_and_lose_no_record)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
