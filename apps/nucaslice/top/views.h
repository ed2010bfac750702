/* SPDX-License-Identifier: BSD-3-Clause */
/* What is made of a survey. */
#ifndef TOP_VIEWS_H
#define TOP_VIEWS_H

#include "top/survey.h"

/* Fewer samples cannot tell a climb from noise. */
#define TOP_MIN_SAMPLES 12

/* Adds rates and a trend to each pool. `history` is an object that it keeps samples in. */
void top_add_trends(json_t *survey, json_t *history);
void top_draw(FILE *stream, const json_t *survey, bool colored);
void top_write_prometheus(FILE *stream, const json_t *survey);
/* Writes the oldest packets of the tracked pools as a capture, and returns how many. */
int top_write_oldest(const json_t *survey, const char *path);

#endif
