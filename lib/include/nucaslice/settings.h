/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that pools and arenas share. Plain data: copy it freely. */
#ifndef NUCASLICE_SETTINGS_H
#define NUCASLICE_SETTINGS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes in a cache line. */
#define NUCA_LINE 64
/* The kernel's CPU numbers must be below this. */
#define NUCA_MAX_CPUS 1024
/* The most slices that a hash may have. */
#define NUCA_MAX_SLICES 250
/* The bits in a mask of colours. A machine has fewer colours than this. */
#define NUCA_MAX_COLORS 64
/* An mbuf's hot lines: the two of its header, and the first of its packet. */
#define NUCA_HOT_LINES 3

/* Which slices a CPU's memory should be in. */
enum nuca_policy {
	NUCA_POLICY_AUTO,	  /* steer only where measurements show a gain */
	NUCA_POLICY_CLOSEST_ONE,  /* the CPU's nearest slice */
	NUCA_POLICY_CLOSEST_TWO,  /* its nearest two, in turn */
	NUCA_POLICY_CLOSEST_HALF, /* its nearer half of the slices, in turn */
	NUCA_POLICY_DYNAMIC,	  /* fill the nearest slice, then the next */
	NUCA_POLICY_SPREAD,	  /* no steering */
	NUCA_POLICY_FARTHEST,	  /* its farthest slice: the control for experiments */
};

/* How a steered pool arranges its objects in memory. */
enum nuca_layout {
	NUCA_LAYOUT_AUTO,
	NUCA_LAYOUT_CARVED,  /* leave gaps, so that objects start at cheap addresses */
	NUCA_LAYOUT_DENSE,   /* keep DPDK's stride, and only sort objects into homes */
	NUCA_LAYOUT_STRIDED, /* keep DPDK's stride within groups that start cheaply */
};

/* Which of the objects that one CPU has freed an unsteered pool gives to another CPU next. */
enum nuca_handoff {
	NUCA_HANDOFF_AUTO,  /* `cool`, or `hot` while that is clearly faster; see also `fifo` */
	NUCA_HANDOFF_HOT,   /* the lowest addresses, so that the fewest objects are in use */
	NUCA_HANDOFF_COOL,  /* the next addresses, going round the whole pool */
	NUCA_HANDOFF_FLUSH, /* the same as `cool` */
	NUCA_HANDOFF_FIFO,  /* the ring's order, unsteered; the default for uncached pcap-* pools */
};

/* Whether a pool looks for leaks, double frees and writes after free. */
enum nuca_track {
	NUCA_TRACK_OFF,
	NUCA_TRACK_ON,	    /* in every get and put, which then bypass DPDK's caches */
	NUCA_TRACK_SAMPLED, /* in one object of every 31, for its whole life */
};

/* Start from nuca_settings_default() or nuca_settings_from_env(). Comments name the variables. */
struct nuca_settings {
	char profile[4096];		  /* PROFILE: path, shipped name or "none"; "" searches */
	enum nuca_policy policy;	  /* POLICY */
	enum nuca_layout layout;	  /* LAYOUT */
	unsigned weights[NUCA_HOT_LINES]; /* WEIGHTS: how much each hot line of an mbuf counts */
	unsigned budget_percent;	  /* BUDGET: the extra memory that `carved` may take */
	unsigned timing_ms;	   /* TIMING_MS: the most time for timing memory; 0 forbids */
	unsigned follow_ms;	   /* FOLLOW_MS: re-time and re-pair this often; 0 never */
	enum nuca_handoff handoff; /* HANDOFF */
	uint64_t colors;	   /* COLORS: bit c allows colour c; 0 allows all */
	char tenant[64];	   /* TENANT: the name under which a governor recolours it */
	enum nuca_track track;	   /* TRACK */
	uint32_t padding;
	uint64_t reserved[7]; /* zero */
};

/* Fills in every member with its default, and reads no variable. */
void nuca_settings_default(struct nuca_settings *settings);

/* The defaults, then every NUCASLICE_ variable that is set and not blank. -EINVAL for a bad one. */
int nuca_settings_from_env(struct nuca_settings *settings);

/*
 * Overrides `settings` with the first entry of NUCASLICE_POOLS whose pattern matches the pool's
 * name. -EINVAL if any entry is wrong, whether or not it matches; `settings` is then unchanged.
 */
int nuca_settings_for_pool(struct nuca_settings *settings, const char *pool_name);

/* Sets one from text, by its variable's name without the prefix, in any letter case. -EINVAL. */
int nuca_settings_set(struct nuca_settings *settings, const char *name, const char *value);

/* -EINVAL if a field that was filled in by hand is out of range. */
int nuca_settings_check(const struct nuca_settings *settings);

/* The name by which the settings know a policy, as a static string. */
const char *nuca_policy_name(enum nuca_policy policy);
/* As nuca_policy_name(), for a layout. */
const char *nuca_layout_name(enum nuca_layout layout);
/* As nuca_policy_name(), for a handoff. */
const char *nuca_handoff_name(enum nuca_handoff handoff);
/* As nuca_policy_name(), for a mode of tracking. */
const char *nuca_track_name(enum nuca_track track);

#ifdef __cplusplus
}
#endif

#endif
