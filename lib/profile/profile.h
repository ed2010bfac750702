/* SPDX-License-Identifier: BSD-3-Clause */
/* A profile: what is known about the slices of one machine, or of one kind of CPU. */
#ifndef NUCA_PROFILE_H
#define NUCA_PROFILE_H

#include <jansson.h>
#include <string.h>

#include <nucaslice/profile.h>

#include "machine/machine.h"
#include "profile/hash.h"

#define NUCA_PROFILE_FORMAT 1
#define NUCA_PROFILE_FOLDER "profiles"	  /* of imported ones, inside a configuration folder */
#define NUCA_POOL_TRIAL_NOTE "pool_trial" /* the member with the probe's figures for pools */
#define NUCA_MAX_MATCHES 16
#define NUCA_MAX_WINDOWS 16
#define NUCA_PROFILE_MAX_BYTES (32 * NUCA_MIB)

/* A range of working sets, per CPU, in which a policy measured faster than ordinary memory. */
struct nuca_window {
	enum nuca_policy policy;
	size_t min_bytes, max_bytes;
	double speedup;
};

/* The machine that a probe measured. */
struct nuca_origin {
	struct nuca_cpu_id id; /* an empty vendor: the profile did not come from a probe */
	bool guest;
	unsigned cpu_count;
	size_t llc_bytes;
	uint64_t host; /* a hash of /etc/machine-id; 0 if there is none */
};

struct nuca_profile {
	char name[64];
	struct nuca_hash hash;
	float *latency[NUCA_MAX_CPUS]; /* by CPU: cycles to each slice, from malloc, or NULL */
	struct nuca_cpu_id matches[NUCA_MAX_MATCHES]; /* CPUs on which the hash is worth trying */
	unsigned match_count;
	struct nuca_origin origin;
	bool ranking_moves;    /* latencies change, as when a host moves its guests' CPUs */
	size_t slice_capacity; /* bytes that one slice holds in practice; 0 if not measured */
	struct nuca_window windows[NUCA_MAX_WINDOWS];
	unsigned window_count;
	enum nuca_policy pool_policy; /* one that won on the packet path; `auto` if none has */
	enum nuca_layout pool_layout; /* the one that `pool_policy` won with; `auto` if unknown */
	json_t *notes; /* an object with every other member of the file, kept as it is */
};

/* An empty profile, with no hash. */
struct nuca_profile *nuca_profile_create(const char *name);

/* Reads a profile from JSON text. `source` names it in errors. Its hash may lack the table. */
struct nuca_profile *nuca_profile_parse(const char *source, const char *text);
/* -ENODATA unless it has a hash with its table, or learnt patterns. The message gives advice. */
int nuca_profile_check_table(const struct nuca_profile *profile);

/* A string in the notes, inside the object `group` unless that is NULL; "" if there is none. */
const char *nuca_profile_note(const struct nuca_profile *profile, const char *group,
			      const char *key);

/* The profiles that are built into the library. One imported under the same name replaces it. */
unsigned nuca_shipped_count(void);
const char *nuca_shipped_name(unsigned index);
struct nuca_profile *nuca_shipped_load(unsigned index);
/* As nuca_shipped_load(), but ignores an imported profile of the same name. */
struct nuca_profile *nuca_shipped_original(unsigned index);
/* Whether the profile lists this CPU model among those that its hash is worth trying on. */
bool nuca_profile_matches(const struct nuca_profile *profile, const struct nuca_cpu_id *id);

static inline bool
nuca_same_cpu(const struct nuca_cpu_id *a, const struct nuca_cpu_id *b)
{
	return strcasecmp(a->vendor, b->vendor) == 0 && a->family == b->family &&
	       a->model == b->model;
}

void nuca_origin_of(const struct nuca_machine *machine, struct nuca_origin *origin);

/* A walk through the configuration folders, the user's first. Start it zeroed. */
struct nuca_config_search {
	char path[4096];
	const char *rest; /* of XDG_CONFIG_DIRS */
	bool ended;
};

/* Sets `search->path` to `file` in the next folder, whether or not it exists. */
bool nuca_config_next(struct nuca_config_search *search, const char *file);

/* Where a probe writes by default: the system's configuration folder, or the user's. */
int nuca_profile_default_path(bool system, char *path, size_t room);
/* Where an imported profile must be for `name` to find it. */
int nuca_profile_named_path(bool system, const char *name, char *path, size_t room);

/*
 * The probed profile of this machine, from the user's folder or else the system's. A profile of
 * another machine is logged and skipped. NULL with ENOENT if there is none, and with another errno
 * for a file that cannot be read.
 */
struct nuca_profile *nuca_profile_find(const struct nuca_machine *machine);

#endif
