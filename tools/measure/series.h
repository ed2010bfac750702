/* SPDX-License-Identifier: BSD-3-Clause */
/* Measured curves as JSON. A profile's notes and a benchmark's results hold them in one form. */
#ifndef NUCA_SERIES_H
#define NUCA_SERIES_H

#include <jansson.h>

#include "util/quartiles.h"

/* {"median", "low", "high"}. NULL for NULL, or without memory. */
json_t *nuca_quartiles_json(const struct nuca_quartiles *spread);

/*
 * Adds a point to the series `name` of the array `all`, starting it if need be. A NULL member is
 * omitted. So is the whole point if a figure is not finite, which JSON cannot hold.
 */
int nuca_series_add(json_t *all, const char *name, const double *x,
		    const struct nuca_quartiles *value, const struct nuca_quartiles *speedup);

#endif
