/* SPDX-License-Identifier: BSD-3-Clause */
#include "faults.h"

#include <stdio.h>

#include <rte_memzone.h>

#include "symbols.h"
#include "util/text.h"

/* Of the header, and of the packet. */
#define SEALED_BYTES 128U

/* Counts a fault. Returns a record to fill in, unless these sites have had this fault before. */
static struct nuca_fault_record *
count_fault(struct nuca_ledger *ledger, enum nuca_fault fault, unsigned site, unsigned other_site)
{
	uint32_t key = ((fault + 1) * NUCA_MAX_SITES + site) * NUCA_MAX_SITES + other_site;
	struct nuca_ledger_head *head = ledger->head;

	__atomic_fetch_add(&head->faults[fault], 1, __ATOMIC_RELAXED);
	for (unsigned i = 0; i < NUCA_MAX_FAULT_REPORTS; i++) {
		struct nuca_fault_record *record = &head->records[i];
		uint32_t found = NUCA_READ_ONCE(record->key);

		if (found == 0 && __atomic_compare_exchange_n(&record->key, &found, key, false,
							      __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return record;
		if (found == key)
			break;
	}
	return NULL;
}

static struct nuca_site_line
site_of(const struct nuca_ledger *ledger, union nuca_event event, bool named)
{
	const struct nuca_site *site = &ledger->head->sites[event.site];
	struct nuca_site_line line;

	if (!named) {
		snprintf(line.text, sizeof(line.text), "%s on thread %s", site->offsets,
			 site->thread);
		return line;
	}
	nuca_ledgers_lock();
	line = nuca_site_line(site);
	nuca_symbols_close();
	nuca_ledgers_unlock();
	return line;
}

static void
log_fault(const struct nuca_ledger *ledger, const struct nuca_fault_record *record, bool named)
{
	struct nuca_label age =
		nuca_format_duration(nuca_event_age_ms(record->earlier, record->event));
	const char *name = ledger->head->name;
	const char *hint = named ? "" : "; `nucaslice top --leaks` logs the functions' names";
	const char *header = ledger->head->has_mbufs ? "mbuf header" : "first bytes";
	const char *whose = strcmp(record->owner, name) == 0 ? "is not the start of an object of "
							     : "belongs to another pool, ";

	if (record->fault == NUCA_FAULT_WRITE_AFTER_FREE)
		nuca_log(NUCA_LOG_ERROR,
			 "pool %s: write after free to the %s of %p, freed %s ago by %s%s", name,
			 record->part == NUCA_SEALED_PACKET ? "packet data" : header,
			 record->object, age.text, site_of(ledger, record->earlier, named).text,
			 hint);
	else if (record->fault == NUCA_FAULT_FOREIGN_FREE)
		nuca_log(NUCA_LOG_ERROR, "pool %s: foreign free of %p, ignored, by %s; it %s%s%s",
			 name, record->object, site_of(ledger, record->event, named).text,
			 *record->owner != '\0' ? whose : "belongs to no pool", record->owner,
			 hint);
	else if (!record->earlier.by_call)
		nuca_log(NUCA_LOG_ERROR,
			 "pool %s: double free of %p, ignored, by %s; it was never allocated%s",
			 name, record->object, site_of(ledger, record->event, named).text, hint);
	else
		nuca_log(
			NUCA_LOG_ERROR,
			"pool %s: double free of %p, ignored, by %s; first freed %s earlier by %s%s",
			name, record->object, site_of(ledger, record->event, named).text, age.text,
			site_of(ledger, record->earlier, named).text, hint);
}

void
nuca_faults_name(struct nuca_ledger *ledger)
{
	for (unsigned i = 0; i < NUCA_MAX_FAULT_REPORTS; i++)
		if (__atomic_exchange_n(&ledger->head->records[i].unnamed, false, __ATOMIC_ACQUIRE))
			log_fault(ledger, &ledger->head->records[i], true);
}

/* DPDK keeps a pool's objects in memzones named MP_POOL_N. The address may be unsafe to read. */
static void
match_owner(const struct rte_memzone *zone, void *argument)
{
	struct nuca_fault_record *record = argument;
	const char *name = zone->name + strlen(RTE_MEMPOOL_MZ_PREFIX),
		   *end = strrchr(zone->name, '_');

	if ((uintptr_t)record->object - (uintptr_t)zone->addr < zone->len && end != NULL &&
	    end > name &&
	    strncmp(zone->name, RTE_MEMPOOL_MZ_PREFIX, strlen(RTE_MEMPOOL_MZ_PREFIX)) == 0)
		memcpy(record->owner, name, (size_t)(end - name));
}

void
nuca_fault(struct nuca_ledger *ledger, enum nuca_fault fault, const void *object,
	   union nuca_event earlier, union nuca_event event, enum nuca_sealed_part part)
{
	/* The call that finds a late write is not the one that made it. */
	struct nuca_fault_record *record =
		count_fault(ledger, fault, earlier.site,
			    fault == NUCA_FAULT_WRITE_AFTER_FREE ? part : event.site);

	if (record == NULL)
		return;
	record->fault = fault;
	record->part = part;
	record->object = object;
	record->earlier = earlier;
	record->event = event;
	if (fault == NUCA_FAULT_FOREIGN_FREE)
		rte_memzone_walk(match_owner, record);
	/* Reading debugging information takes up to seconds, which production cannot spare. */
	log_fault(ledger, record, !ledger->head->sampled);
	__atomic_store_n(&record->unnamed, ledger->head->sampled, __ATOMIC_RELEASE);
}

/* It may read an object that another thread has just taken. The caller then discards the result. */
__attribute__((no_sanitize("thread"))) static uint32_t
checksum(const char *bytes, size_t length, size_t left_out)
{
	uint64_t sum = 0, factor = 0x9e3779b97f4a7c15;

	/* Each word has an odd factor of its own, so the products do not wait for each other. */
	for (size_t done = 0; done + sizeof(uint64_t) <= length; done += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, bytes + done, sizeof(word));
		sum += done != left_out ? word * factor : 0;
		factor += 0x2545f4914f6cdd1e;
	}
	return (uint32_t)(sum ^ sum >> 32);
}

/* A free mbuf has no other buffer attached, so its packet is in its own. */
static uint32_t
checksum_of(const struct nuca_ledger *ledger, const char *object, enum nuca_sealed_part part)
{
	const struct nuca_ledger_head *head = ledger->head;
	size_t start = 0, left_out = (size_t)head->history_offset;

	if (part == NUCA_SEALED_PACKET) {
		if (head->buffer_offset == 0)
			return 0;
		start = head->buffer_offset +
			NUCA_READ_ONCE(((const struct rte_mbuf *)object)->data_off);
		start = NUCA_MIN(start, head->object_size);
		left_out = SIZE_MAX;
	}
	return checksum(object + start, NUCA_MIN(SEALED_BYTES, head->object_size - start),
			left_out);
}

uint32_t
nuca_object_checksum(const struct nuca_ledger *ledger, const void *object)
{
	return checksum_of(ledger, object, NUCA_SEALED_HEADER) ^
	       checksum_of(ledger, object, NUCA_SEALED_PACKET);
}

void
nuca_seal(const struct nuca_ledger *ledger, struct nuca_entry *entry)
{
	for (enum nuca_sealed_part part = 0; part < NUCA_SEALED_PARTS; part++)
		NUCA_WRITE_ONCE(entry->checksums[part], checksum_of(ledger, entry->object, part));
}

void
nuca_check_seal(struct nuca_ledger *ledger, struct nuca_entry *entry, union nuca_event now)
{
	union nuca_event put = nuca_entry_event(entry), broken = put;

	if (put.state != NUCA_OBJECT_SEALED)
		return;
	broken.state = NUCA_OBJECT_FREE;
	for (enum nuca_sealed_part part = 0; part < NUCA_SEALED_PARTS; part++) {
		if (checksum_of(ledger, entry->object, part) ==
		    NUCA_READ_ONCE(entry->checksums[part]))
			continue;
		/* Another thread may have taken it meanwhile, and then has every right to write. */
		if (nuca_entry_replace(entry, put, broken))
			nuca_fault(ledger, NUCA_FAULT_WRITE_AFTER_FREE, entry->object, put, now,
				   part);
		return;
	}
}
