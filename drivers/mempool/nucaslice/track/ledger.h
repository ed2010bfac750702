/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tracked pool's entries. They are in a mapping of their own, not in DPDK's memory, because leaks
 * are reported at exit, after rte_eal_cleanup() has unmapped that. Other processes map the same
 * file, each at an address of its own, so nothing in it points into it.
 */
#ifndef NUCA_TRACK_LEDGER_H
#define NUCA_TRACK_LEDGER_H

#include <limits.h>

#include "sites.h"
#include "track.h"

#define NUCA_TIME_BITS 35
/* How many different faults a pool logs. */
#define NUCA_MAX_FAULT_REPORTS 64

enum nuca_object_state {
	NUCA_OBJECT_HELD,
	NUCA_OBJECT_FREE,
	NUCA_OBJECT_SEALED,    /* free, and its checksums are valid */
	NUCA_OBJECT_UNTRACKED, /* a sampled pool does not follow it */
};

/* An object's latest get or put. One word, so that of two racing frees exactly one wins. */
union nuca_event {
	struct {
		uint64_t state : 2;
		uint64_t by_call : 1; /* 0 if nothing has happened since the pool was made */
		uint64_t site : 12;   /* NUCA_NO_SITE if it is not known */
		uint64_t turn : 14;   /* tells apart events that are otherwise alike */
		uint64_t time_ms : NUCA_TIME_BITS;
	};
	uint64_t word;
};

enum nuca_sealed_part {
	NUCA_SEALED_HEADER,
	NUCA_SEALED_PACKET,
	NUCA_SEALED_PARTS,
};

struct nuca_entry {
	void *object; /* NULL if no object has this number */
	union nuca_event event;
	uint32_t checksums[NUCA_SEALED_PARTS];
};

enum nuca_fault {
	NUCA_FAULT_DOUBLE_FREE,
	NUCA_FAULT_FOREIGN_FREE,
	NUCA_FAULT_WRITE_AFTER_FREE,
	NUCA_FAULT_KINDS,
};

/* The first time that a pair of call sites had a fault. */
struct nuca_fault_record {
	uint32_t key; /* 0 while it is unused */
	bool unnamed; /* it is complete, and has not been logged with the functions' names yet */
	enum nuca_fault fault;
	enum nuca_sealed_part part; /* that was written to */
	const void *object;
	union nuca_event earlier, event;
	char owner[RTE_MEMZONE_NAMESIZE]; /* the pool in whose memory a foreign object is */
};

/* The start of the mapping. The entries follow it, and then the index's regions. */
struct nuca_ledger_head {
	struct nuca_index index; /* whose pointers are the creator's */
	char name[RTE_MEMPOOL_NAMESIZE];
	bool sampled, has_mbufs;
	uint32_t tracked; /* objects */
	uint32_t object_size;
	uint32_t buffer_offset; /* where an mbuf's own buffer starts; 0 if it has none */
	int history_offset;	/* of the field that DPDK writes even in a free mbuf; -1 if none */

	bool closed, reported_at_exit;
	uint64_t faults[NUCA_FAULT_KINDS];
	struct nuca_fault_record records[NUCA_MAX_FAULT_REPORTS];
	struct nuca_site sites[NUCA_MAX_SITES];
};

/* One process's view of a ledger. It is reused but never freed, so finding one needs no lock. */
struct nuca_ledger {
	struct nuca_ledger *next;
	uint64_t cookie; /* the pool's; 0 if this is unused */
	struct nuca_ledger_head *head;
	struct nuca_entry *entries;
	struct nuca_index index;
	size_t entry_count, bytes;
	const struct nuca_tracking *tracking;
	pid_t creator;	     /* 0 in processes that are not the creator or its forks */
	char path[PATH_MAX]; /* empty if no other process can attach */
};

/* This process's view, which it maps when first asked. NULL with an error. */
struct nuca_ledger *nuca_ledger_of(const struct nuca_tracking *tracking);

/* Keeps every ledger mapped, for a thread that is not in a get or a put. It may be nested. */
void nuca_ledgers_lock(void);
void nuca_ledgers_unlock(void);
/* The rest need that lock. This is the first of a list, which has unused entries too. */
struct nuca_ledger *nuca_ledgers(void);
void nuca_ledger_release(struct nuca_ledger *ledger);
/* NULL with an error. */
struct nuca_ledger *nuca_ledger_create(const struct nuca_tracking *tracking,
				       const struct nuca_track_conf *conf);

/* NULL unless `object` is exactly the address of one of the pool's objects. */
static inline struct nuca_entry *
nuca_ledger_find(const struct nuca_ledger *ledger, const void *object)
{
	struct nuca_index copy = ledger->index;
	size_t number = nuca_index_number(&copy, &ledger->index, object);

	if (number == SIZE_MAX || object == NULL || ledger->entries[number].object != object)
		return NULL;
	return &ledger->entries[number];
}

static inline union nuca_event
nuca_entry_event(const struct nuca_entry *entry)
{
	return (union nuca_event){.word = __atomic_load_n(&entry->event.word, __ATOMIC_ACQUIRE)};
}

static inline bool
nuca_entry_replace(struct nuca_entry *entry, union nuca_event old, union nuca_event new)
{
	return __atomic_compare_exchange_n(&entry->event.word, &old.word, new.word, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

/* A get or a put that happens now. */
static inline union nuca_event
nuca_event_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (union nuca_event){
		.by_call = 1,
		.time_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
	};
}

/* 0 for an event that another thread has entered since `now`. */
static inline uint64_t
nuca_event_age_ms(union nuca_event event, union nuca_event now)
{
	uint64_t range = (uint64_t)1 << NUCA_TIME_BITS;
	uint64_t age = ((uint64_t)now.time_ms - (uint64_t)event.time_ms) % range;

	return age < range / 2 ? age : 0;
}

#endif
