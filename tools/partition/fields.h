/* SPDX-License-Identifier: BSD-3-Clause */
/* The JSON fields that tenants files and plans have in common. An absent field changes nothing. */
#ifndef NUCA_FIELDS_H
#define NUCA_FIELDS_H

#include "partition/plan.h"

int nuca_field_real(const json_t *object, const char *key, double min, double max, double *out);
int nuca_field_uint(const json_t *object, const char *key, unsigned min, unsigned max,
		    unsigned *out);
/* A list of numbers below `limit`, which is at most CPU_SETSIZE. */
int nuca_field_set(const json_t *object, const char *key, unsigned limit, cpu_set_t *out);

/*
 * Reads a document whose "tenants" has 1 to NUCA_MAX_TENANTS entries. One tenant alone, as
 * `nucaslice curve` writes it, becomes a list of one.
 */
json_t *nuca_read_tenants_json(const char *path);
/* The checked name of an entry of "tenants", trimmed as NUCASLICE_TENANT is. */
int nuca_field_name(const json_t *entry, size_t index, char name[NUCA_TENANT_NAME_MAX]);

#endif
