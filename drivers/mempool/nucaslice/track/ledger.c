/* SPDX-License-Identifier: BSD-3-Clause */
#include "ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_mbuf_dyn.h>

#include "util/file.h"

/* From 25.11 DPDK can be built to note each step of an mbuf in this field, also after its free. */
#define HISTORY_FIELD "rte_mbuf_dynfield_history"

static pthread_mutex_t ledgers_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct nuca_ledger *ledgers;

/* The thread that held it at a fork does not exist in the child. */
static void
reset_lock(void)
{
	ledgers_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

RTE_INIT(watch_forks)
{
	pthread_atfork(NULL, NULL, reset_lock);
}

void
nuca_ledgers_lock(void)
{
	pthread_mutex_lock(&ledgers_lock);
}

void
nuca_ledgers_unlock(void)
{
	pthread_mutex_unlock(&ledgers_lock);
}

struct nuca_ledger *
nuca_ledgers(void)
{
	return __atomic_load_n(&ledgers, __ATOMIC_ACQUIRE);
}

static struct nuca_ledger *
find(uint64_t cookie)
{
	struct nuca_ledger *ledger = nuca_ledgers();

	while (ledger != NULL && __atomic_load_n(&ledger->cookie, __ATOMIC_ACQUIRE) != cookie)
		ledger = ledger->next;
	return ledger;
}

void
nuca_ledger_release(struct nuca_ledger *ledger)
{
	NUCA_WRITE_ONCE(ledger->cookie, 0);
	munmap(ledger->head, ledger->bytes);
	if (*ledger->path != '\0')
		unlink(ledger->path);
}

/* EAL deletes the fbarray_ files that a killed process has left behind, and so ours too. */
static void
choose_path(struct nuca_ledger *ledger)
{
	const char *folder = rte_eal_get_runtime_dir();
	bool shares;

	snprintf(ledger->path, sizeof(ledger->path), "%s/config", folder);
	shares = *folder != '\0' && access(ledger->path, F_OK) == 0;
	snprintf(ledger->path, sizeof(ledger->path), "%s/fbarray_nucaslice_%" PRIx64, folder,
		 ledger->tracking->cookie);
	if (!shares)
		*ledger->path = '\0';
}

/* An unused entry of the list, for a pool. First it lets go of pools that others have freed. */
static struct nuca_ledger *
claim(const struct nuca_tracking *tracking)
{
	struct nuca_ledger *ledger;

	for (ledger = ledgers; ledger != NULL; ledger = ledger->next)
		if (ledger->cookie != 0 && NUCA_READ_ONCE(ledger->head->closed))
			nuca_ledger_release(ledger);
	ledger = find(0);
	if (ledger == NULL) {
		ledger = calloc(1, sizeof(*ledger));
		if (ledger == NULL)
			return nuca_fail_null(ENOMEM, "out of memory");
		ledger->next = ledgers;
		__atomic_store_n(&ledgers, ledger, __ATOMIC_RELEASE);
	}
	ledger->tracking = tracking;
	ledger->creator = 0;
	choose_path(ledger);
	return ledger;
}

/* A new file gets its blocks at once: on a full file system, a store would raise SIGBUS. */
static int
size_file(struct nuca_ledger *ledger, int file, size_t new_bytes)
{
	int error = new_bytes > 0 ? posix_fallocate(file, 0, (off_t)new_bytes) : 0;

	/* EAL spares a file that is locked, and the mapping keeps the lock. */
	flock(file, LOCK_SH);
	ledger->bytes = (size_t)lseek(file, 0, SEEK_END);
	return error != 0 ? nuca_set_errno(error) : 0;
}

/* With `new_bytes` 0, it maps the file that another process has made. */
static int
map(struct nuca_ledger *ledger, size_t new_bytes)
{
	bool creates = new_bytes > 0, anonymous = creates && *ledger->path == '\0';
	int flags = O_RDWR | O_CLOEXEC | (creates ? O_CREAT | O_EXCL : 0);
	int file = anonymous ? -1 : open(ledger->path, flags, 0600), status = 0;

	ledger->head = MAP_FAILED;
	ledger->bytes = new_bytes;
	if (anonymous || (file >= 0 && size_file(ledger, file, new_bytes) == 0))
		ledger->head = mmap(NULL, ledger->bytes, PROT_READ | PROT_WRITE,
				    MAP_SHARED | (anonymous ? MAP_ANONYMOUS : 0), file, 0);
	if (ledger->head == MAP_FAILED)
		status = nuca_fail_on_path(anonymous ? "memory for the records" : ledger->path);
	if (file >= 0 && creates && status < 0)
		unlink(ledger->path);
	if (file >= 0)
		close(file);
	return status;
}

static void
find_tables(struct nuca_ledger *ledger)
{
	ledger->index = ledger->head->index;
	ledger->entry_count = (size_t)ledger->index.words * NUCA_WORD_BITS;
	ledger->entries = (struct nuca_entry *)(ledger->head + 1);
	ledger->index.regions = (struct nuca_region *)(ledger->entries + ledger->entry_count);
}

static void
describe(struct nuca_ledger_head *head, const struct nuca_track_conf *conf)
{
	const struct rte_pktmbuf_pool_private *mbufs = conf->mbufs;

	head->index = *conf->index;
	memcpy(head->name, conf->mp->name, sizeof(head->name));
	head->sampled = conf->mode == NUCA_TRACK_SAMPLED;
	head->has_mbufs = mbufs != NULL;
	head->object_size = conf->mp->elt_size;
	if (mbufs != NULL && !(mbufs->flags & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF))
		head->buffer_offset = sizeof(struct rte_mbuf) + mbufs->mbuf_priv_size;
	head->history_offset = mbufs != NULL ? rte_mbuf_dynfield_lookup(HISTORY_FIELD, NULL) : -1;
}

static void
enter_objects(struct nuca_ledger *ledger, const struct nuca_track_conf *conf)
{
	union nuca_event event = nuca_event_now();

	event.by_call = 0;
	for (size_t number = 0; number < ledger->entry_count; number++) {
		void *object = nuca_entry_object(&conf->index->entries[number]);
		bool tracked = object != NULL &&
			       (!ledger->head->sampled ||
				nuca_index_tag_at(conf->index, number, object) == NUCA_TAG_SAMPLED);

		event.state = tracked ? NUCA_OBJECT_HELD : NUCA_OBJECT_UNTRACKED;
		ledger->entries[number] = (struct nuca_entry){.object = object, .event = event};
		ledger->head->tracked += tracked;
	}
	for (uint32_t i = 0; i < conf->free_count; i++) {
		struct nuca_entry *entry = nuca_ledger_find(ledger, conf->free_objects[i]);

		if (entry != NULL && entry->event.state == NUCA_OBJECT_HELD)
			entry->event.state = NUCA_OBJECT_FREE;
	}
}

struct nuca_ledger *
nuca_ledger_create(const struct nuca_tracking *tracking, const struct nuca_track_conf *conf)
{
	size_t region_bytes = conf->index->region_count * sizeof(struct nuca_region);
	size_t entry_bytes = sizeof(struct nuca_entry) * conf->index->words * NUCA_WORD_BITS;
	struct nuca_ledger *ledger = claim(tracking);

	if (ledger == NULL || map(ledger, sizeof(*ledger->head) + entry_bytes + region_bytes) < 0)
		return NULL;
	describe(ledger->head, conf);
	find_tables(ledger);
	ledger->creator = getpid();
	memcpy(ledger->index.regions, conf->index->regions, region_bytes);
	enter_objects(ledger, conf);
	__atomic_store_n(&ledger->cookie, tracking->cookie, __ATOMIC_RELEASE);
	return ledger;
}

struct nuca_ledger *
nuca_ledger_of(const struct nuca_tracking *tracking)
{
	struct nuca_ledger *ledger;

	if (NUCA_READ_ONCE(tracking->mode) == NUCA_TRACK_OFF)
		return nuca_fail_null(ENOTSUP, "pool %s is not tracked: set NUCASLICE_TRACK=on",
				      tracking->mp->name);
	ledger = find(tracking->cookie);
	if (likely(ledger != NULL))
		return ledger;
	nuca_ledgers_lock();
	if (find(tracking->cookie) == NULL && (ledger = claim(tracking)) != NULL &&
	    map(ledger, 0) == 0) {
		find_tables(ledger);
		__atomic_store_n(&ledger->cookie, tracking->cookie, __ATOMIC_RELEASE);
	}
	nuca_ledgers_unlock();
	return find(tracking->cookie);
}
