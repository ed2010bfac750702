/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_SETTINGS_H
#define NUCASLICE_SETTINGS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NUCA_LINE 64
#define NUCA_MAX_CPUS 1024
#define NUCA_MAX_SLICES 250
#define NUCA_MAX_COLORS 64
#define NUCA_HOT_LINES 3

enum nuca_policy {
	NUCA_POLICY_AUTO,
	NUCA_POLICY_CLOSEST_ONE,
	NUCA_POLICY_CLOSEST_TWO,
	NUCA_POLICY_CLOSEST_HALF,
	NUCA_POLICY_DYNAMIC,
	NUCA_POLICY_SPREAD,
	NUCA_POLICY_FARTHEST,
};

enum nuca_layout {
	NUCA_LAYOUT_AUTO,
	NUCA_LAYOUT_CARVED,
	NUCA_LAYOUT_DENSE,
};

enum nuca_handoff {
	NUCA_HANDOFF_AUTO,
	NUCA_HANDOFF_HOT,
	NUCA_HANDOFF_COOL,
	NUCA_HANDOFF_FLUSH,
	NUCA_HANDOFF_FIFO,
};

enum nuca_track {
	NUCA_TRACK_OFF,
	NUCA_TRACK_ON,
	NUCA_TRACK_SAMPLED,
};

struct nuca_settings {
	char profile[4096];
	enum nuca_policy policy;
	enum nuca_layout layout;
	unsigned weights[NUCA_HOT_LINES];
	unsigned budget_percent;
	unsigned timing_ms;
	unsigned follow_ms;
	enum nuca_handoff handoff;
	uint64_t colors;
	char tenant[64];
	enum nuca_track track;
	uint32_t padding;
	uint64_t reserved[7];
};

void nuca_settings_default(struct nuca_settings *settings);

int nuca_settings_from_env(struct nuca_settings *settings);

int nuca_settings_for_pool(struct nuca_settings *settings, const char *pool_name);

int nuca_settings_set(struct nuca_settings *settings, const char *name, const char *value);

int nuca_settings_check(const struct nuca_settings *settings);

const char *nuca_policy_name(enum nuca_policy policy);
const char *nuca_layout_name(enum nuca_layout layout);
const char *nuca_handoff_name(enum nuca_handoff handoff);
const char *nuca_track_name(enum nuca_track track);

#ifdef __cplusplus
}
#endif

#endif
