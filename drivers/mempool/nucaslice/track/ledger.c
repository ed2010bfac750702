/* SPDX-License-Identifier: BSD-3-Clause */
#include "ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_mbuf_dyn.h>

#include "family.h"
#include "util/file.h"

/* From 25.11 DPDK can be built to note each step of an mbuf in this field, also after its free. */
#define HISTORY_FIELD "rte_mbuf_dynfield_history"

static pthread_mutex_t ledgers_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct nuca_ledger *ledgers;

/* The thread that held it at a fork does not exist in the child. */
static void
reset_lock(void)
{
	pthread_mutexattr_t recursive;

	pthread_mutexattr_init(&recursive);
	pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&ledgers_lock, &recursive);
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
open_file(struct nuca_ledger *ledger, bool creates)
{
	int file = open(ledger->path, O_RDWR | O_CLOEXEC | (creates ? O_CREAT | O_EXCL : 0), 0600);
	struct stat status;
	int error;

	if (file < 0)
		return nuca_fail_on_path(ledger->path);
	/* EAL spares a file that is locked, and the mapping keeps the lock. */
	flock(file, LOCK_SH);
	error = creates ? posix_fallocate(file, 0, (off_t)ledger->bytes) : 0;
	if (error == 0 && fstat(file, &status) == 0) {
		ledger->bytes = (size_t)status.st_size;
		return file;
	}
	close(file);
	if (creates)
		unlink(ledger->path);
	return nuca_fail(error, "%s: %s", ledger->path, strerror(error));
}

static int
map(struct nuca_ledger *ledger, bool creates)
{
	bool anonymous = creates && *ledger->path == '\0';
	int file = anonymous ? -1 : open_file(ledger, creates), error;

	if (file < 0 && !anonymous)
		return file;
	ledger->head = mmap(NULL, ledger->bytes, PROT_READ | PROT_WRITE,
			    anonymous ? MAP_SHARED | MAP_ANONYMOUS : MAP_SHARED, file, 0);
	error = errno;
	if (!anonymous)
		close(file);
	if (ledger->head == MAP_FAILED)
		return nuca_fail(error, "no room for %zu bytes: %s", ledger->bytes,
				 strerror(error));
	return 0;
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
	if (mbufs != NULL) {
		int offset = rte_mbuf_dynfield_lookup(HISTORY_FIELD, NULL);

		head->history_offset = (uint32_t)NUCA_MAX(offset, 0);
	}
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

/* Makes the ledger if there is a `conf`, and otherwise maps the one that another process made. */
static struct nuca_ledger *
open_ledger(const struct nuca_tracking *tracking, const struct nuca_track_conf *conf)
{
	size_t region_bytes =
		conf != NULL ? conf->index->region_count * sizeof(struct nuca_region) : 0;
	struct nuca_ledger *ledger = claim(tracking);

	if (ledger != NULL && conf != NULL)
		ledger->bytes = sizeof(*ledger->head) + region_bytes +
				sizeof(*ledger->entries) * conf->index->words * NUCA_WORD_BITS;
	if (ledger == NULL || map(ledger, conf != NULL) < 0)
		return NULL;
	if (conf != NULL)
		describe(ledger->head, conf);
	find_tables(ledger);
	if (conf != NULL) {
		ledger->creator = getpid();
		memcpy(ledger->index.regions, conf->index->regions, region_bytes);
		enter_objects(ledger, conf);
	}
	__atomic_store_n(&ledger->cookie, tracking->cookie, __ATOMIC_RELEASE);
	return ledger;
}

struct nuca_ledger *
nuca_ledger_create(const struct nuca_tracking *tracking, const struct nuca_track_conf *conf)
{
	struct nuca_ledger *ledger;

	nuca_ledgers_lock();
	ledger = open_ledger(tracking, conf);
	nuca_ledgers_unlock();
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
	ledger = find(tracking->cookie);
	if (ledger == NULL)
		ledger = open_ledger(tracking, NULL);
	nuca_ledgers_unlock();
	return ledger;
}

struct nuca_site
nuca_ledger_site(const struct nuca_ledger *ledger, unsigned number)
{
	struct nuca_site site = ledger->head->sites[number];

	if (site.family == nuca_family_id())
		site.process = getpid();
	return site;
}
