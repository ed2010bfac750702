/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * To steer is to put a CPU's hot lines in the slices near it. Every pool and arena opens a struct
 * nuca_steering, which finds the profile, checks it against the machine, times what is missing, and
 * decides whether to steer.
 */
#ifndef NUCA_STEERING_H
#define NUCA_STEERING_H

#include "profile/profile.h"
#include "steering/locate.h"
#include "timing/follow.h"

#define NUCA_REASON_MAX 256

struct nuca_steering_conf {
	const struct nuca_settings *settings;
	const struct nuca_machine *machine; /* NULL: the host */
	const int *cpus;		    /* those that will use the memory */
	unsigned cpu_count;
	/*
	 * So many more in `cpus`, after those, may use it later. They may belong to other programs,
	 * so they are never timed, and are left out unless the profile has their rows.
	 */
	unsigned later_count;
	size_t working_set; /* bytes that one CPU is expected to keep hot; 0 if unknown */
	bool for_pool; /* `auto` then goes by the evidence for pools, and not by the working set */
	bool fresh;    /* time again, even if rows were timed a moment ago */
};

/* Read-only for its users, and for one thread at a time. */
struct nuca_steering {
	const struct nuca_machine *machine;
	enum nuca_policy policy; /* never `auto`; `spread` when it does not steer */
	enum nuca_layout layout; /* the setting; for `auto`, what won the pool trial, if known */
	char reason[NUCA_REASON_MAX]; /* why it does not steer */
	struct nuca_profile *profile; /* NULL if there is none, but never while it steers */
	bool by_patterns; /* slices are found by page patterns, not by a hash of addresses */
	bool unverified;  /* it trusts a named profile that a guest's physical addresses are real */
	unsigned slices;  /* 0 when it does not steer */
	size_t slice_capacity; /* bytes: measured, or else an equal part of the LLC */
	struct nuca_coloring coloring;
	uint64_t colors; /* those allowed, never 0 */
	bool confined;	 /* `colors` is not all of the colours */
	int *cpus;
	unsigned cpu_count;
	unsigned known_count; /* the first so many will use the memory, and the rest may */
	float *rows;	      /* [index in cpus][slice] */
	uint64_t rows_ns;     /* when page patterns timed them */
	int locate_error;     /* of the last nuca_steering_slices() */
	unsigned timing_ms;   /* what is left of NUCASLICE_TIMING_MS */
};

/*
 * Fails only for a bad setting or profile, or lack of memory. On a machine that cannot be steered,
 * the result has the policy `spread` and the reason. Timed rows are reused for a short while, so
 * that pools which are created together time each CPU once.
 */
struct nuca_steering *nuca_steering_open(const struct nuca_steering_conf *conf);
void nuca_steering_close(struct nuca_steering *steering);

static inline bool
nuca_steering_active(const struct nuca_steering *steering)
{
	return steering->policy != NUCA_POLICY_SPREAD;
}

/* Turns steering off, and records why. */
void nuca_steering_stop(struct nuca_steering *steering, const char *reason);

/*
 * Both describe `count` resident lines from the aligned `start`, one byte each, and give
 * NUCA_SLICE_UNKNOWN or NUCA_COLOR_UNKNOWN where they cannot tell. By page patterns the lines
 * must be writable, and a call takes milliseconds: ask for a hugepage or more at once.
 */
void nuca_steering_slices(struct nuca_steering *steering, const void *start, size_t count,
			  uint8_t *slices);
void nuca_steering_colors(const struct nuca_steering *steering, const void *start, size_t count,
			  uint8_t *colors);

/*
 * Placing a large pool by page patterns takes seconds, in which a host may move its guest's CPUs.
 * This times the rows again if that may have happened. They stay as they were if it fails.
 */
void nuca_steering_refresh_rows(struct nuca_steering *steering);

/* The slices of made-up memory, as `count` lines of this machine's might have them. */
void nuca_steering_typical_slices(const struct nuca_steering *steering, uint64_t address,
				  size_t count, uint8_t *slices);

/* The reason to give when nuca_steering_slices() could place none of some memory. */
const char *nuca_steering_why_unplaced(const struct nuca_steering *steering);

/* A follower (timing/follow.h) whose rows number the slices as `rows` does. NULL with errno. */
struct nuca_follower *nuca_steering_follower(const struct nuca_steering *steering,
					     unsigned max_steps);

/* The colours that this process can tell apart on `machine`. */
struct nuca_coloring nuca_machine_coloring(const struct nuca_machine *machine);

#endif
