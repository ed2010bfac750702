/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts each fault, and logs it unless the same call sites have had the same fault before. */
#ifndef NUCA_TRACK_FAULTS_H
#define NUCA_TRACK_FAULTS_H

#include "ledger.h"

/* `earlier` is the object's last free, and `event` the call that met the fault. */
void nuca_fault(struct nuca_ledger *ledger, enum nuca_fault fault, const void *object,
		union nuca_event earlier, union nuca_event event, enum nuca_sealed_part part);

/* Logs, with the functions' names, the faults that a sampled pool logged without them. */
void nuca_faults_name(struct nuca_ledger *ledger);

/* Of the same bytes that a seal covers. Another thread may be writing to them. */
uint32_t nuca_object_checksum(const struct nuca_ledger *ledger, const void *object);
/* Notes the checksums of an object that is being freed. */
void nuca_seal(const struct nuca_ledger *ledger, struct nuca_entry *entry);
/* Reports a write after free if the object is sealed and has changed. Any thread may call it. */
void nuca_check_seal(struct nuca_ledger *ledger, struct nuca_entry *entry, union nuca_event now);

#endif
