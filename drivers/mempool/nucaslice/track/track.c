/* SPDX-License-Identifier: BSD-3-Clause */
#include "track.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>

#include "family.h"
#include "faults.h"
#include "held.h"

#define MAX_RECHECKED 64

/*
 * What this thread freed last. Most late writes come straight after the free, so its next call
 * checks these: the pool may not hand them out again before the program ends.
 */
static _Thread_local struct {
	uint64_t cookie;
	unsigned count;
	uint32_t numbers[MAX_RECHECKED];
} last_put;

/* Calls that went unseen would make the entries lie, so every process stops using them. */
static void
give_up(struct nuca_tracking *tracking)
{
	if (__atomic_exchange_n(&tracking->mode, NUCA_TRACK_OFF, __ATOMIC_SEQ_CST) !=
	    NUCA_TRACK_OFF)
		nuca_log(NUCA_LOG_WARNING, "pool %s: NOT tracking: %s", tracking->mp->name,
			 nuca_last_error());
}

/* NULL if the pool is not tracked. Otherwise `now` is the call's event. */
static struct nuca_ledger *
begin_call(struct nuca_tracking *tracking, void *caller, union nuca_event *now)
{
	struct nuca_ledger *ledger;

	if (NUCA_READ_ONCE(tracking->mode) == NUCA_TRACK_OFF)
		return NULL;
	ledger = nuca_ledger_of(tracking);
	if (ledger == NULL) {
		give_up(tracking);
		return NULL;
	}
	*now = nuca_event_now();
	now->site = nuca_site_here(ledger->head->sites, ledger->cookie, caller);
	for (unsigned i = 0; last_put.cookie == ledger->cookie && i < last_put.count; i++)
		nuca_check_seal(ledger, &ledger->entries[last_put.numbers[i]], *now);
	last_put.cookie = ledger->cookie;
	last_put.count = 0;
	return ledger;
}

/* Enters a put, and returns whether the object may go back into the pool. */
static bool
enter_put(struct nuca_ledger *ledger, void *object, union nuca_event put)
{
	struct nuca_entry *entry = nuca_ledger_find(ledger, object);
	union nuca_event before;

	if (entry == NULL) {
		nuca_fault(ledger, NUCA_FAULT_FOREIGN_FREE, object, (union nuca_event){0}, put, 0);
		return false;
	}
	put.state = NUCA_OBJECT_FREE;
	do {
		before = nuca_entry_event(entry);
		if (before.state == NUCA_OBJECT_UNTRACKED)
			return true;
		if (before.state != NUCA_OBJECT_HELD) {
			nuca_fault(ledger, NUCA_FAULT_DOUBLE_FREE, object, before, put, 0);
			return false;
		}
		put.turn = before.turn + 1;
	} while (!nuca_entry_replace(entry, before, put));
	nuca_seal(ledger, entry);
	put.state = NUCA_OBJECT_SEALED;
	__atomic_store_n(&entry->event.word, put.word, __ATOMIC_RELEASE);
	if (last_put.count < MAX_RECHECKED)
		last_put.numbers[last_put.count++] = (uint32_t)(entry - ledger->entries);
	return true;
}

int
nuca_track_put(struct nuca_tracking *tracking, void *const *objects, unsigned count, void **sound,
	       void *caller)
{
	union nuca_event put;
	struct nuca_ledger *ledger = begin_call(tracking, caller, &put);
	int kept = 0;

	if (ledger == NULL)
		return -ENOTSUP;
	for (unsigned i = 0; i < count; i++)
		if (enter_put(ledger, objects[i], put))
			sound[kept++] = objects[i];
	return kept;
}

void
nuca_track_get(struct nuca_tracking *tracking, void *const *objects, unsigned count, void *caller)
{
	union nuca_event get;
	struct nuca_ledger *ledger = begin_call(tracking, caller, &get);

	for (unsigned i = 0; ledger != NULL && i < count; i++) {
		struct nuca_entry *entry = nuca_ledger_find(ledger, objects[i]);

		if (entry == NULL || nuca_entry_event(entry).state == NUCA_OBJECT_UNTRACKED)
			continue;
		nuca_check_seal(ledger, entry, get);
		get.turn = nuca_entry_event(entry).turn;
		NUCA_WRITE_ONCE(entry->event.word, get.word);
	}
	/* A thread that checks a seal must see these before the program's next writes. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

/*
 * A pool's life ends with the last of its creator's family, or when the creator has cleaned DPDK
 * up. Other threads may still be running, so the ledgers stay mapped.
 */
static void
report_at_exit(void)
{
	bool last = nuca_family_leave();

	nuca_ledgers_lock();
	for (struct nuca_ledger *ledger = nuca_ledgers(); ledger != NULL; ledger = ledger->next) {
		uint64_t cookie = 0;
		bool mapped;

		if (ledger->cookie == 0 || ledger->creator == 0 || ledger->head->closed)
			continue;
		/* rte_eal_cleanup() may have unmapped the pool. */
		nuca_peek(getpid(), &cookie, &ledger->tracking->cookie, sizeof(cookie));
		mapped = cookie == ledger->cookie;
		if ((mapped && ledger->tracking->mode == NUCA_TRACK_OFF) ||
		    (!last && (mapped || ledger->creator != getpid())) ||
		    __atomic_exchange_n(&ledger->head->reported_at_exit, true, __ATOMIC_RELAXED))
			continue;
		nuca_held_log(ledger, mapped ? NUCA_POOL_RUNNING : NUCA_POOL_UNMAPPED,
			      "never freed before the program ended");
		if (rte_eal_process_type() == RTE_PROC_PRIMARY && *ledger->path != '\0')
			unlink(ledger->path);
	}
	nuca_ledgers_unlock();
}

static void
register_at_exit(void)
{
	nuca_family_found();
	atexit(report_at_exit);
}

void
nuca_track_start(struct nuca_tracking *tracking, const struct nuca_track_conf *conf)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct nuca_ledger *ledger;

	*tracking = (struct nuca_tracking){nuca_now_ns() << 1 | 1, conf->mode, conf->mp};
	if (conf->mode == NUCA_TRACK_OFF)
		return;
	nuca_ledgers_lock();
	ledger = nuca_ledger_create(tracking, conf);
	nuca_ledgers_unlock();
	if (ledger == NULL) {
		give_up(tracking);
		return;
	}
	pthread_once(&once, register_at_exit);
	if (ledger->head->sampled)
		nuca_log(NUCA_LOG_INFO, "pool %s: tracking %u of its %u objects", conf->mp->name,
			 ledger->head->tracked, conf->mp->size);
	else
		nuca_log(NUCA_LOG_INFO, "pool %s: tracking every get and put", conf->mp->name);
}

int
nuca_track_report(struct nuca_tracking *tracking)
{
	struct nuca_ledger *ledger;
	int status;

	nuca_ledgers_lock();
	ledger = nuca_ledger_of(tracking);
	status = ledger != NULL ? nuca_held_log(ledger, NUCA_POOL_RUNNING, "in use") : -errno;
	nuca_ledgers_unlock();
	return status;
}

/* DPDK's first get looked like any other, but it came from the same place as its second. */
static void
undo_gets_by(struct nuca_ledger *ledger, void *caller)
{
	for (size_t i = 0; i < ledger->entry_count; i++) {
		union nuca_event *event = &ledger->entries[i].event;

		if (event->state == NUCA_OBJECT_HELD &&
		    ledger->head->sites[event->site].frames[0] == (uintptr_t)caller)
			event->state = NUCA_OBJECT_FREE;
	}
}

void
nuca_track_close(struct nuca_tracking *tracking, void *caller)
{
	struct nuca_ledger *ledger;

	if (tracking->mode == NUCA_TRACK_OFF)
		return;
	nuca_ledgers_lock();
	ledger = nuca_ledger_of(tracking);
	if (ledger != NULL) {
		undo_gets_by(ledger, caller);
		nuca_held_log(ledger, NUCA_POOL_CLOSING, "never freed before the pool was");
		NUCA_WRITE_ONCE(ledger->head->closed, true);
		nuca_ledger_release(ledger);
	}
	NUCA_WRITE_ONCE(tracking->mode, NUCA_TRACK_OFF);
	nuca_ledgers_unlock();
}

void
nuca_track_count(struct nuca_tracking *tracking, struct nuca_mempool_counters *counters)
{
	const struct nuca_ledger *ledger;

	counters->track = NUCA_READ_ONCE(tracking->mode);
	if (counters->track == NUCA_TRACK_OFF)
		return;
	nuca_ledgers_lock();
	ledger = nuca_ledger_of(tracking);
	if (ledger != NULL) {
		const uint64_t *faults = ledger->head->faults;

		counters->double_frees += NUCA_READ_ONCE(faults[NUCA_FAULT_DOUBLE_FREE]);
		counters->foreign_frees += NUCA_READ_ONCE(faults[NUCA_FAULT_FOREIGN_FREE]);
		counters->writes_after_free += NUCA_READ_ONCE(faults[NUCA_FAULT_WRITE_AFTER_FREE]);
	}
	nuca_ledgers_unlock();
}
