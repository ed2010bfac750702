/* SPDX-License-Identifier: BSD-3-Clause */
/* The answers to telemetry's questions about a tracked pool, and what all answers are made with. */
#ifndef NUCA_TRACK_TELEMETRY_H
#define NUCA_TRACK_TELEMETRY_H

#include <rte_telemetry.h>

#include "track.h"

struct nuca_reply_text {
	char text[RTE_TEL_MAX_STRING_LEN];
};

/* Telemetry carries only printable ASCII. Other bytes, and % " \ and the comma, become %XX. */
struct nuca_reply_text nuca_reply_text(const char *text);
/* Adds an empty array to the dictionary `reply`, which owns it. NULL if there is no room. */
struct rte_tel_data *nuca_reply_array(struct rte_tel_data *reply, const char *name,
				      enum rte_tel_value_type type);

/* Fills the dictionary `reply`. `number` is the packet's, for /nucaslice/packet. */
int nuca_track_answer(const struct nuca_tracking *tracking, const char *command, size_t number,
		      struct rte_tel_data *reply);

#endif
