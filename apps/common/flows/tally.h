/* SPDX-License-Identifier: BSD-3-Clause */
/* What became of every packet: it is in a record, or was skipped for a named reason. */
#ifndef FLOWS_TALLY_H
#define FLOWS_TALLY_H

#include "writer.h"

/* The parser's verdicts are the other reasons. */
enum {
	TALLY_FILTERED = NUCA_PACKET_UNKNOWN_LINK + 1,
	TALLY_FATES,
};

struct tally {
	uint64_t read;
	uint64_t fates[TALLY_FATES];
};

/* Returns whether the packet is one for the table. */
static inline bool
tally_note(struct tally *tally, enum nuca_verdict verdict)
{
	if (__builtin_expect(verdict == NUCA_PACKET_OK, 1))
		return true;
	tally->fates[verdict]++;
	return false;
}

void tally_add(struct tally *sum, const struct tally *part);

/* On standard error. The packets counted are summed from the records, so the sum is a check. */
void tally_print(const struct tally *tally, const struct writer_totals *totals);

#endif
