/* SPDX-License-Identifier: BSD-3-Clause */
/* A plan's JSON form. Readers skip fields that they do not know, so format 1 can grow. */
#include <nucaslice/settings.h>

#include "partition/fields.h"

static int
read_bits(const json_t *entry, const char *key, uint64_t *bits)
{
	cpu_set_t set = {0};
	int status = nuca_field_set(entry, key, 64, &set);

	for (unsigned bit = 0; bit < 64; bit++)
		*bits |= (uint64_t)(CPU_ISSET(bit, &set) != 0) << bit;
	return status;
}

static unsigned
bit_length(uint64_t bits)
{
	return 64 - (unsigned)__builtin_clzll(bits | 1);
}

/* A plan that does not state its grid has the smallest that holds its rectangles. */
static int
read_plan(const json_t *document, struct nuca_plan *plan)
{
	const json_t *tenants = json_object_get(document, "tenants");

	for (; plan->count < json_array_size(tenants); plan->count++) {
		const json_t *entry = json_array_get(tenants, plan->count);
		struct nuca_grant *tenant = &plan->tenants[plan->count];

		if (nuca_field_name(entry, plan->count, tenant->name) < 0)
			return -EINVAL;
		if (nuca_plan_find(plan, tenant->name) != NULL)
			return nuca_fail(EINVAL, "two tenants are named '%s'", tenant->name);
		if (read_bits(entry, "colors", &tenant->rect.colors) < 0 ||
		    read_bits(entry, "ways", &tenant->rect.ways) < 0 ||
		    nuca_field_set(entry, "cpus", NUCA_MAX_CPUS, &tenant->cpus) < 0)
			return nuca_fail(EINVAL, "tenant '%s': %s", tenant->name,
					 nuca_last_error());
		plan->colors = NUCA_MAX(plan->colors, bit_length(tenant->rect.colors));
		plan->ways = NUCA_MAX(plan->ways, bit_length(tenant->rect.ways));
	}
	if (nuca_field_uint(document, "colors", 1, NUCA_MAX_COLORS, &plan->colors) < 0 ||
	    nuca_field_uint(document, "ways", 1, NUCA_MAX_WAYS, &plan->ways) < 0)
		return -EINVAL;
	return nuca_plan_check(plan);
}

int
nuca_plan_read(const char *path, struct nuca_plan *plan)
{
	json_t *document = nuca_read_tenants_json(path);
	int status;

	if (document == NULL)
		return nuca_set_errno(errno);
	status = read_plan(document, plan);
	json_decref(document);
	return status < 0 ? nuca_fail(-status, "%s: %s", path, nuca_last_error()) : 0;
}

json_t *
nuca_json_appended(json_t *list, json_t *item)
{
	if (json_array_append_new(list, item) == 0)
		return list;
	json_decref(list);
	return NULL;
}

json_t *
nuca_bits_to_json(uint64_t bits)
{
	json_t *list = json_array();

	for (; bits != 0; bits &= bits - 1)
		list = nuca_json_appended(list, json_integer(__builtin_ctzll(bits)));
	return list;
}

static json_t *
tenant_to_json(const struct nuca_plan *plan, unsigned index)
{
	const struct nuca_grant *tenant = &plan->tenants[index];
	unsigned group = nuca_plan_group(plan, index);
	json_t *cpus = CPU_COUNT(&tenant->cpus) > 0 ? json_array() : NULL;

	for (unsigned cpu = 0; cpus != NULL && cpu < NUCA_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, &tenant->cpus))
			cpus = nuca_json_appended(cpus, json_integer(cpu));
	return json_pack("{ss so so so* so*}", "name", tenant->name, "colors",
			 nuca_bits_to_json(tenant->rect.colors), "ways",
			 nuca_bits_to_json(tenant->rect.ways), "group",
			 group != 0 ? json_integer(group) : NULL, "cpus", cpus);
}

json_t *
nuca_plan_to_json(const struct nuca_plan *plan)
{
	json_t *tenants = json_array();

	for (unsigned i = 0; i < plan->count; i++)
		tenants = nuca_json_appended(tenants, tenant_to_json(plan, i));
	return json_pack("{si si si so}", "format", NUCA_PLAN_FORMAT, "colors", plan->colors,
			 "ways", plan->ways, "tenants", tenants);
}
