/* SPDX-License-Identifier: BSD-3-Clause */
/* `report --measure`: the probe and the benchmarks, each in a process of its own. */
#ifndef MEASURE_H
#define MEASURE_H

#include <jansson.h>

/*
 * With a `profile` to use, nothing is probed. Adds each benchmark's document to `results`, and a
 * sentence to `problems` for each step that fails. Only an interruption is an error.
 */
int measure_all(const char *profile, json_t *results, json_t *problems);

#endif
