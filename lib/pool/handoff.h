/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How objects pass through the depot from the CPU that frees them to one that allocates them.
 *
 * The allocator has to take each header line back from the other CPU's cache, and what that costs
 * depends on how far apart the two are: no one way is best. So a busy depot times each way for a
 * moment now and then, and keeps to the fastest.
 */
#ifndef NUCA_HANDOFF_H
#define NUCA_HANDOFF_H

#include <nucaslice/settings.h>

#include "util/util.h"

#define NUCA_HANDOFF_LAP 1024 /* objects */
#define NUCA_HANDOFF_LAPS 9   /* that are timed for each way */

/* Chooses among the ways. Pure: its caller supplies the clock, and the lock. */
struct nuca_tuner {
	int32_t left;		/* objects until it wants to be called */
	enum nuca_handoff way;	/* the one to use now */
	enum nuca_handoff last; /* the last to try; `auto` if the way is fixed */
	bool testing;
	int lap; /* negative while a way warms up */
	uint64_t lap_started_ns;
	double laps[NUCA_HANDOFF_LAPS];
	double pace[NUCA_HANDOFF_FLUSH + 1];	/* nanoseconds for each object */
	unsigned rests[NUCA_HANDOFF_FLUSH + 1]; /* tests that a way is yet to sit out */
};

void nuca_tuner_init(struct nuca_tuner *tuner, enum nuca_handoff setting, bool can_flush);

/* Counts objects. If that returns true, call nuca_tuner_advance(). */
static inline bool
nuca_tuner_count(struct nuca_tuner *tuner, unsigned objects)
{
	tuner->left -= (int32_t)NUCA_MIN(objects, INT32_MAX / 2);
	return tuner->left <= 0;
}

void nuca_tuner_advance(struct nuca_tuner *tuner, uint64_t now_ns);

bool nuca_can_flush(void);
/* Evicts the first `lines` lines of each object from every cache. No contents change. */
void nuca_flush_objects(void *const *objects, unsigned count, unsigned lines);

#endif
